"""The basic local independence model (Doignon & Falmagne 1999)."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from itajax.display import counted, listing
from itajax.kernels import blim as kernels
from itajax.kernels.answers import map_chunks
from itajax.models import ridge
from itajax.models.expectation import Engine, Expected
from itajax.models.model import Model, distribution, rates_by_item
from itajax.runtime.programs import on_cpu, on_device, program
from itajax.structures.matrices import frozen
from itajax.structures.structure import KnowledgeStructure, as_structure


def _expect(
    rates: Any, pi: Any, states: Any, answers: Any, weights: Any, n_chunks: Any, **options: bool
) -> Expected:
    beta, eta = rates.reshape(2, -1)
    rows, counts = kernels.expected_counts(
        beta, eta, pi, states, answers, weights, n_chunks, **options
    )
    hits, misses = jnp.r_[counts.slips, counts.guesses], jnp.r_[counts.solves, counts.fails]
    return Expected((rows * weights).sum(), hits, misses, counts.states)


def _log_likelihood(rates: Any, pi: Any, states: Any, responses: Any, weights: Any) -> jax.Array:
    beta, eta = rates.reshape(2, -1)
    return kernels.blim_log_likelihood(beta, eta, pi, states, responses, weights)


_expect_nearest = partial(_expect, nearest_only=True)
_posterior = program(
    lambda model, *chunks: map_chunks(partial(kernels.posterior, *model), *chunks), threaded=True
)


class BLIM(Model):
    """A probability for each state, and errors that are independent given the state.

    Args:
        structure: A `KnowledgeStructure`, or a `SurmiseRelation` whose states are then listed.
        beta: The chance of failing a mastered item: one for all, one for each, or a dict by item.
        eta: The chance of solving an item that is not mastered, likewise.
        pi: The probability of each state, in the structure's order. By default all are equal.
    """

    kind = "BLIM"
    structure: KnowledgeStructure
    pi: np.ndarray

    def __init__(self, structure: Any, beta: Any, eta: Any, pi: Any = None) -> None:
        self.structure = as_structure(structure)
        self.items, n_states = self.structure.items, len(self.structure)
        self.beta = rates_by_item(beta, self.items, "beta")
        self.eta = rates_by_item(eta, self.items, "eta")
        self.pi = frozen(
            distribution(np.full(n_states, 1 / n_states) if pi is None else pi, n_states)
        )

    @property
    def parameters(self) -> tuple[np.ndarray, np.ndarray]:
        return np.r_[self.beta, self.eta], self.pi

    def with_parameters(self, rates: np.ndarray, pi: np.ndarray) -> BLIM:
        beta, eta = rates.reshape(2, -1)
        return BLIM(self.structure, beta, eta, np.minimum(pi, 1))

    def parameter_names(self) -> list[str]:
        states = (self.structure.items_of(index) for index in range(len(self.pi)))
        return self.rate_names() + [f"pi[{listing(state, len(state), ',')}]" for state in states]

    @property
    def engine(self) -> Engine:
        n_states, n_items = self.structure.states.shape
        size = kernels.chunk_rows(n_states, on_cpu())
        return Engine(_expect, _log_likelihood, self._states, size, n_states + n_items)

    @property
    def nearest_engine(self) -> Engine:
        return replace(self.engine, expect=_expect_nearest)

    @cached_property
    def _states(self) -> jax.Array:
        return on_device(self.structure.states.astype(np.float64))

    def __getstate__(self) -> dict[str, Any]:
        # Unpickled outside a float64 scope, an array on the device would lose its precision.
        return {name: value for name, value in vars(self).items() if name != "_states"}

    def draw_states(self, rng: np.random.Generator, n: int) -> np.ndarray:
        return self.structure.states[rng.choice(len(self.pi), n, p=self.pi)]

    def probing_states(self, rng: np.random.Generator) -> np.ndarray:
        return self.structure.states

    @property
    def graded_rates(self) -> np.ndarray:
        return ridge.graded_rates(self.structure)

    def _score_chunks(self, answers: np.ndarray, n_rows: int) -> dict[str, np.ndarray]:
        model = self.beta, self.eta, self.pi, self._states
        found = _posterior(model, answers, -(-n_rows // answers.shape[-1]))._asdict()
        fields = {name: values[..., :n_rows].T for name, values in found.items()}
        likeliest = fields.pop("likeliest")
        inner, outer = self.structure.steps.fringes(likeliest)
        state = self.structure.states[likeliest]
        return fields | {"state": state, "inner_fringe": inner, "outer_fringe": outer}

    def _stored(self) -> dict[str, Any]:
        return {"states": digit_rows(self.structure.states), "pi": self.pi.tolist()}

    def describe(self) -> str:
        return f"BLIM: {counted(len(self.items), 'item')}, {counted(len(self.pi), 'state')}"


def digit_rows(flags: np.ndarray) -> list[str]:
    digits = np.ascontiguousarray(flags.view(np.uint8) + np.uint8(ord("0")))
    return digits.view(f"S{flags.shape[1]}")[:, 0].astype(str).tolist()
