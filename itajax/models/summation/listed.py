"""Summing over a list of the states, for any distribution that gives each a probability."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import jax
import numpy as np

from itajax.kernels import blim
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


class StateFlags(NamedTuple):
    is_state: Any  # Or padding
    learnt: Any = None  # states × units
    ready: Any = None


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
        point = at["beta"], at["eta"], kernels.probabilities(at, constants.flags)
        rows, counts = blim.expected_counts(
            *point, constants.listed, answers, weights, n_chunks, **options
        )
        slopes = error_slopes(at, counts) | kernels.slopes(at, constants.flags, counts.states)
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
        first = self.units.relation.first_of_classes
        flags = structure.states, structure.fringes()[1]
        return StateFlags(is_state, *(self._padded_states(x[:, first]) for x in flags))

    @cached_property
    def constants(self) -> Any:
        states = self.units.structure.states
        with scope():  # Tied to no device, so that later calls may choose any.
            listed = state_list(self._padded_states(states), len(states))
            return jax.device_put(Constants(listed, self.flags))

    def _padded_states(self, flags: np.ndarray) -> np.ndarray:
        """Further states repeat the first, so that none is ever nearer to the answers."""
        width = model_width(len(self.units.items))
        found = padded(flags.astype(np.float64), fine_bucket(len(flags)), width)
        found[len(flags) :] = found[0]
        return found

    @property
    def chunk_rows(self) -> int:
        is_cut = self.constants.listed.halves is not None
        return blim.chunk_rows(len(self.units.structure), accelerator_cells(), is_cut)

    @property
    def cells_per_row(self) -> int:
        return sum(self.units.structure.states.shape)

    def probabilities(self, parameters: Any) -> np.ndarray:
        if not self.kernels.needs_units:
            return self.kernels.probabilities(parameters, None)
        pi = program(self.kernels.probabilities)(self.padded(parameters), self.flags)
        return pi[: len(self.units.structure)].clip(max=1)

    def draw_states(self, parameters: Any, rng: np.random.Generator, n: int) -> np.ndarray:
        ends = self.probabilities(parameters).cumsum()
        return self.units.structure.states[ends.searchsorted(ends[-1] * rng.random(n), "right")]

    def probing_states(self, rng: np.random.Generator) -> np.ndarray:
        return self.units.structure.states

    def stored(self) -> dict[str, list[str]]:
        return {"states": digit_rows(self.units.structure.states)}

    def scores(self, parameters: Any, answers: np.ndarray, n_rows: int) -> dict[str, np.ndarray]:
        found, structure = super().scores(parameters, answers, n_rows), self.units.structure
        if "means" in found:
            found["ready"] = found.pop("means").clip(max=1)[:, self.units.relation.class_index]
        likeliest = found.pop("likeliest")
        found["inner_fringe"], found["outer_fringe"] = structure.steps.fringes(likeliest)
        return found | {"state": structure.states.take(likeliest, axis=0)}
