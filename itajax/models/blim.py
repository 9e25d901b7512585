"""The basic local independence model (Doignon & Falmagne 1999)."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from itajax.display import counted, listing
from itajax.errors import TooLarge, on_command_line, option
from itajax.kernels import blim as kernels
from itajax.models.engine import Engine, Expected, padded_states
from itajax.models.model import Model, distribution, rates_by_item
from itajax.runtime.devices import accelerator_cells, scope
from itajax.runtime.programs import row_program
from itajax.structures.matrices import frozen
from itajax.structures.structure import KnowledgeStructure, as_structure

# A probability that is 0 but for the tolerance of the search
_NOBODY = 1e-6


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
_posterior = row_program(kernels.posterior)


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
        self.structure = listed(structure)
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
        size = kernels.chunk_rows(n_states, accelerator_cells())
        return Engine(
            _expect, _log_likelihood, self._states, size, n_states + n_items, n_items, 2 * n_items
        )

    @property
    def nearest_engine(self) -> Engine:
        return replace(self.engine, expect=_expect_nearest)

    @cached_property
    def _states(self) -> jax.Array:
        with scope():  # Tied to no device, so that later calls may choose any.
            return jax.device_put(padded_states(self.structure.states))

    def __getstate__(self) -> dict[str, Any]:
        # Unpickled outside a float64 scope, an array on the device would lose its precision.
        return {name: value for name, value in vars(self).items() if name != "_states"}

    def draw_states(self, rng: np.random.Generator, n: int) -> np.ndarray:
        ends = self.pi.cumsum()
        return self.structure.states[ends.searchsorted(ends[-1] * rng.random(n), side="right")]

    def probing_states(self, rng: np.random.Generator) -> np.ndarray:
        return self.structure.states

    @property
    def graded_rates(self) -> np.ndarray:
        graded = (self.structure.backward_graded, self.structure.forward_graded)
        return np.array([item in items for items in graded for item in self.items])

    def partners(self, item: Any) -> np.ndarray:
        """For each state, the one that differs in just this item, or -1."""
        steps = self.structure.steps
        return steps.find(steps.words ^ steps.item_words[item])

    def ridge_rates(self) -> np.ndarray:
        """States that nobody is in do not stand in the way of gradedness."""
        stranded = np.zeros((2, len(self.items)))
        for item, has in enumerate(self.structure.states.T):
            alone = self.partners(item) < 0
            stranded[:, item] = self.pi[alone & has].sum(), self.pi[alone & ~has].sum()
        return stranded.ravel() < _NOBODY

    def ridge(self, loose: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        sides = {}
        for item in np.flatnonzero(loose.reshape(2, -1).any(axis=0)):
            partners, has = self.partners(item), self.structure.states[:, item]
            without = np.flatnonzero(~has & (partners >= 0))
            sides[item] = without, partners[without], has & (partners < 0), ~has & (partners < 0)

        def move(errors: np.ndarray) -> np.ndarray:
            pi = self.pi.copy()
            for item, (without, with_it, cannot_lose, cannot_gain) in sides.items():
                beta, eta = errors.reshape(2, -1)[:, item]
                more_beta, more_eta = beta - self.beta[item], eta - self.eta[item]
                if (
                    abs(more_beta * pi[cannot_lose].sum()) + abs(more_eta * pi[cannot_gain].sum())
                    > _NOBODY
                ):
                    return pi - 1
                if more_beta or more_eta:
                    gained = (more_beta * pi[with_it] - more_eta * pi[without]) / (1 - beta - eta)
                    pi[with_it] += gained
                    pi[without] -= gained
            return pi

        return move

    def _score_chunks(
        self, answers: np.ndarray, n_rows: int, ready: np.ndarray | None = None
    ) -> dict[str, np.ndarray]:
        rates, pi = self.engine.padded(*self.parameters)
        pi = np.where(np.arange(len(pi)) < len(self.pi), pi, kernels.NO_STATE)
        model = *rates.reshape(2, -1), pi, self._states, ready
        fields = self._described(_posterior, model, answers, n_rows)
        likeliest = fields.pop("likeliest")
        if ready is not None:
            fields["ready"] = fields.pop("flags")
        inner, outer = self.structure.steps.fringes(likeliest)
        state = self.structure.states[likeliest]
        return fields | {"state": state, "inner_fringe": inner, "outer_fringe": outer}

    def _stored(self) -> dict[str, Any]:
        return {"states": digit_rows(self.structure.states), "pi": self.pi.tolist()}

    def describe(self) -> str:
        return f"BLIM: {counted(len(self.items), 'item')}, {counted(len(self.pi), 'state')}"


def listed(structure: Any) -> KnowledgeStructure:
    try:
        return as_structure(structure)
    except TooLarge as limit:
        other = option("model", "slm") if on_command_line.get() else "fit_slm"
        raise TooLarge(f"{limit} For a relation use {other}, which lists no states.") from None


def digit_rows(flags: np.ndarray) -> list[str]:
    digits = np.ascontiguousarray(flags.view(np.uint8) + np.uint8(ord("0")))
    return digits.view(f"S{flags.shape[1]}")[:, 0].astype(str).tolist()
