"""Summing over a list of the states, for any distribution that gives each a probability."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import jax
import numpy as np

from itajax.kernels import blim, profiles
from itajax.kernels.halves import StateList, state_list
from itajax.kernels.likelihood import Evaluation, Slope, error_slopes
from itajax.models.summation.base import Summation
from itajax.runtime.devices import accelerator_cells, scope
from itajax.runtime.programs import program
from itajax.runtime.shapes import fine_bucket, model_width, padded
from itajax.structures.matrices import digit_rows


class ListedKernels(NamedTuple):
    """Each takes the parameters and the `StateFlags`."""

    probabilities: Callable[..., jax.Array]
    slopes: Callable[..., dict[str, Slope]]  # Also takes the states' expected counts
    needs_units: bool = True
    ability_moments: Callable[..., jax.Array] | None = None  # Of each state


class StateFlags(NamedTuple):
    """The states as the distribution sees them. Under a skill map they are the profiles."""

    is_state: Any  # Or padding
    learnt: Any = None  # states × units
    ready: Any = None
    nodes: Any = None  # Of an ability
    state_of: Any = None  # Each profile's place in the list of the items' states
    shares: Any = None  # Of that state, under a free π
    rank: np.ndarray | None = None  # Settles ties between profiles


class Constants(NamedTuple):
    listed: StateList
    flags: StateFlags


class ListedSum(Summation):
    @staticmethod
    def evaluate(
        kernels: ListedKernels,
        at: dict,
        constants: Constants,
        answers: Any,
        weights: Any,
        n_chunks: Any,
        **options: Any,
    ) -> Evaluation:
        (listed, flags), chances = constants, kernels.probabilities(at, constants.flags)
        is_shared = kernels.needs_units and flags.state_of is not None
        pi, shares = profiles.by_state(chances, flags, listed) if is_shared else (chances, 1)
        rows, counts = blim.expected_counts(
            at["beta"], at["eta"], pi, listed, answers, weights, n_chunks, **options
        )
        own = counts.states[flags.state_of] * shares if is_shared else counts.states
        slopes = error_slopes(at, counts) | kernels.slopes(at, flags, own)
        return Evaluation((rows * weights).sum(), slopes)

    @staticmethod
    def posterior(kernels: ListedKernels, at: dict, constants: Constants) -> Callable:
        listed, flags = constants
        pi = kernels.probabilities(at, flags)
        return blim.posterior(at["beta"], at["eta"], pi, flags.is_state, listed, flags.ready)

    @cached_property
    def flags(self) -> StateFlags:
        structure = self.units.structure
        is_state = np.arange(fine_bucket(len(structure))) < len(structure)
        if not self.kernels.needs_units:
            return StateFlags(is_state)
        return StateFlags(is_state, *self._unit_flags())

    def _unit_flags(self) -> list[np.ndarray]:
        first, width = self.units.order.first_of_classes, len(self.units.order.items)
        return [_padded_states(x[:, first], width) for x in self.units.profiles()]

    @cached_property
    def constants(self) -> Any:
        states = self.units.structure.states
        with scope():  # Tied to no device, so that later calls may choose any.
            listed = state_list(_padded_states(states, states.shape[1]), len(states))
            return jax.device_put(Constants(listed, self.flags))

    @property
    def chunk_rows(self) -> int:
        is_cut = self.constants.listed.halves is not None
        return blim.chunk_rows(len(self.units.structure), accelerator_cells(), is_cut)

    @property
    def cells_per_row(self) -> int:
        return sum(self.units.structure.states.shape)

    def probabilities(self, parameters: Any) -> np.ndarray:
        """Give one for each of the units' profiles."""
        if not self.kernels.needs_units:
            return self.kernels.probabilities(parameters, None)
        pi = program(self.kernels.probabilities)(self.padded(parameters), self.flags)
        return pi[: np.count_nonzero(self.flags.is_state)].clip(max=1)

    def draw_states(self, parameters: Any, rng: np.random.Generator, n: int) -> np.ndarray:
        return self.units.structure.states[self._draw(parameters, rng, n)]

    def _draw(self, parameters: Any, rng: np.random.Generator, n: int) -> np.ndarray:
        ends = self.probabilities(parameters).cumsum()
        return ends.searchsorted(ends[-1] * rng.random(n), "right")

    def probing_states(self, rng: np.random.Generator) -> np.ndarray:
        return self.units.structure.states

    def stored(self) -> dict[str, list[str]]:
        return {"states": digit_rows(self.units.structure.states)}

    def _completed(self, found: dict[str, Any]) -> dict[str, np.ndarray]:
        structure = self.units.structure
        if "means" in found:
            found["ready"] = found.pop("means").clip(max=1)[:, self.units.relation.class_index]
        likeliest = found.pop("likeliest")
        found["inner_fringe"], found["outer_fringe"] = structure.steps.fringes(likeliest)
        return found | {"state": structure.states.take(likeliest, axis=0)}


def _padded_states(flags: np.ndarray, width: int) -> np.ndarray:
    """Further states repeat the first, so that none is ever nearer to the answers."""
    found = padded(flags.astype(np.float64), fine_bucket(len(flags)), model_width(width))
    found[len(flags) :] = found[0]
    return found
