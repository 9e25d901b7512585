"""The simple learning model (Doignon & Falmagne 1999)."""

from __future__ import annotations

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from functools import cached_property
from itertools import compress
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from itajax.display import counted, listing
from itajax.errors import InputError
from itajax.kernels import blim as listed_kernels
from itajax.kernels import circuits
from itajax.kernels import slm as kernels
from itajax.kernels.answers import safe_log
from itajax.models.blim import BLIM, digit_rows
from itajax.models.engine import Engine, Expected, padded_states
from itajax.models.model import Model, rates_by_item
from itajax.runtime.devices import accelerator_cells
from itajax.runtime.programs import program, row_program
from itajax.runtime.shapes import model_width, padded
from itajax.structures.gates import standardised
from itajax.structures.relation import SurmiseRelation
from itajax.structures.structure import KnowledgeStructure, as_structure


class SLM(Model):
    """A learner who masters an item's prerequisites masters it with chance g, and no other does.

    Args:
        structure: A `SurmiseRelation`, whose states are never listed, or a learning space.
        beta: The chance of failing a mastered item: one for all, one for each, or a dict by item.
        eta: The chance of solving an item that is not mastered, likewise.
        g: The chance of learning each item, likewise. Equivalent items must share theirs.
    """

    kind = "SLM"
    relation: SurmiseRelation
    g: np.ndarray

    def __new__(cls, structure: Any = None, *arguments: Any, **keywords: Any) -> SLM:
        if cls is SLM:
            is_order = (
                isinstance(structure, SurmiseRelation) or as_structure(structure).is_quasi_ordinal
            )
            cls = NetworkSLM if is_order else ListedSLM
        return super().__new__(cls)

    def __init__(self, structure: Any, beta: Any, eta: Any, g: Any) -> None:
        self._given = (
            structure if isinstance(structure, SurmiseRelation) else as_structure(structure)
        )
        is_relation = isinstance(self._given, SurmiseRelation)
        self.relation = structure if is_relation else as_structure(self._given).relation()
        self.items = self.relation.items
        self.beta = rates_by_item(beta, self.items, "beta")
        self.eta = rates_by_item(eta, self.items, "eta")
        self.g = rates_by_item(g, self.items, "g")
        self._class_g = self.g[self.relation.first_of_classes]
        if differing := list(
            compress(self.items, self._class_g[self.relation.class_index] != self.g)
        ):
            raise InputError(
                f"Equivalent items are learnt together and must share g: {listing(differing)}."
            )

    @property
    def structure(self) -> KnowledgeStructure:
        """The states, listed if need be."""
        return as_structure(self._given)

    def to_blim(self) -> BLIM:
        """Give the same model with a probability for each listed state."""
        structure = self.structure
        g = padded(self._class_g, model_width(len(self._class_g)), fill=0.5)
        pi = _run_state_probabilities(g, *_learning(structure, self.relation))[: len(structure)]
        return BLIM(structure, self.beta, self.eta, np.minimum(pi, 1))

    @property
    def parameters(self) -> tuple[np.ndarray, np.ndarray]:
        return np.r_[self.beta, self.eta, self._class_g], np.empty(0)

    def with_parameters(self, rates: np.ndarray, pi: np.ndarray) -> Any:
        beta, eta, g = np.split(rates, [len(self.items), 2 * len(self.items)])
        model = copy(self)  # It shares the relation, and with that the plan of elimination.
        model.beta, model.eta, model._class_g, model.g = beta, eta, g, g[self.relation.class_index]
        return model

    def rate_names(self) -> list[str]:
        names = (listing(members, len(members), ",") for members in self.relation.classes)
        return super().rate_names() + [f"g[{name}]" for name in names]

    def rates_by_column(self, rates: np.ndarray) -> dict[str, np.ndarray]:
        g = rates[2 * len(self.items) :][self.relation.class_index]
        return super().rates_by_column(rates) | {"g": g}


def _expected(
    rows: jax.Array, weights: jax.Array, counts: Any, learning: Any, pi: jax.Array
) -> Expected:
    hits = jnp.r_[counts.slips, counts.guesses, learning[0]]
    misses = jnp.r_[counts.solves, counts.fails, learning[1]]
    return Expected((rows * weights).sum(), hits, misses, pi)


def _expect(
    rates: Any, pi: Any, circuit: Any, answers: Any, weights: Any, n_chunks: Any
) -> Expected:
    beta, eta, g = rates.reshape(3, -1)
    rows, counts = kernels.expected_counts(beta, eta, g, circuit, answers, weights, n_chunks)
    return _expected(rows, weights, counts, counts[-2:], pi)


def _log_likelihood(rates: Any, pi: Any, circuit: Any, responses: Any, weights: Any) -> jax.Array:
    beta, eta, g = rates.reshape(3, -1)
    return kernels.slm_log_likelihood(beta, eta, g, circuit, responses, weights)


_posterior = row_program(kernels.posterior)


class NetworkSLM(SLM):
    """On a relation: by variable elimination."""

    def __init__(self, structure: Any, beta: Any, eta: Any, g: Any) -> None:
        super().__init__(structure, beta, eta, g)
        # This refuses a diagram that is too wide, before any data.
        self._circuit = standardised(self.relation.circuit)

    @property
    def engine(self) -> Engine:
        circuit, n_items = self._circuit, len(self.items)
        size = circuits.chunk_rows(circuit, accelerator_cells())
        cells, n_rates = (
            self.relation.circuit.gates.size // 4 + 2 * n_items,
            len(self.parameters[0]),
        )
        return Engine(_expect, _log_likelihood, circuit, size, cells, n_items, n_rates)

    @cached_property
    def _parents(self) -> list[np.ndarray]:
        return list(map(np.flatnonzero, self.relation.class_covers.T))

    def _draw(self, learns: np.ndarray) -> np.ndarray:
        """Turn whether each class would be learnt, a row for each class, into states."""
        for learnt in np.argsort(self.relation.class_order.sum(axis=0)):
            learns[learnt] &= learns[self._parents[learnt]].all(axis=0)
        return np.ascontiguousarray(learns[self.relation.class_index].T)

    def draw_states(self, rng: np.random.Generator, n: int) -> np.ndarray:
        return self._draw(rng.random((len(self._class_g), n)) < self._class_g[:, None])

    def probing_states(self, rng: np.random.Generator) -> np.ndarray:
        relation, n_classes = self.relation, len(self._class_g)
        least = relation.matrix.T[relation.first_of_classes]
        just_ready = relation.class_order.T[:, relation.class_index]
        drawn = self._draw(rng.random((n_classes, n_classes)) < rng.uniform(0.6, 1, n_classes))
        return np.vstack([least, just_ready, least | drawn])

    @property
    def graded_rates(self) -> np.ndarray:
        """β of a lone item at the top, and η of one at the bottom with one successor at most."""
        covers, index = self.relation.class_covers, self.relation.class_index
        alone, n_children = np.bincount(index) == 1, covers.sum(axis=1)
        by_beta, by_eta = (
            alone & (n_children == 0),
            alone & (n_children <= 1) & (covers.sum(axis=0) == 0),
        )
        return np.r_[by_beta[index], by_eta[index], np.zeros(len(alone), bool)]

    def ridge(self, loose: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        relation, index = self.relation, self.relation.class_index
        solved_if_ready = self.eta + self.g * (1 - self.beta - self.eta)

        def move(errors: np.ndarray) -> np.ndarray:
            beta, eta = errors.reshape(2, -1)
            moved = np.flatnonzero((beta != self.beta) | (eta != self.eta))
            g = self._class_g.copy()
            g[index[moved]] = (solved_if_ready - eta)[moved] / (1 - beta - eta)[moved]
            # A bottom item's successor must be mastered as often as before.
            for root, child in np.argwhere(relation.class_covers[index[moved]]):
                g[child] *= self.g[moved[root]] / max(g[index[moved[root]]], 1e-100)
            return g

        return move

    def _score_chunks(self, answers: np.ndarray, n_rows: int) -> dict[str, np.ndarray]:
        relation = self.relation
        rates, _ = self.engine.padded(*self.parameters)
        found = self._described(_posterior, (*rates.reshape(3, -1), self._circuit), answers, n_rows)
        learnt = found["state"].T[relation.first_of_classes]
        last = learnt.copy()
        for child, parents in enumerate(self._parents):
            last[parents] &= ~learnt[child]
        return found | {"inner_fringe": last[relation.class_index].T}

    def _stored(self) -> dict[str, Any]:
        return {"relation": digit_rows(self.relation.matrix), "g": self.g.tolist()}

    def describe(self) -> str:
        return (
            f"SLM: {counted(len(self.items), 'item')}, {counted(self.relation.n_states, 'state')}"
        )


def _learning(structure: KnowledgeStructure, relation: SurmiseRelation) -> tuple[np.ndarray, ...]:
    """Give the classes in each state, those in its outer fringe, and which rows are states."""
    first = relation.first_of_classes
    learnt, ready = (padded_states(x[:, first]) for x in (structure.states, structure.fringes()[1]))
    return learnt, ready, np.arange(len(learnt)) < len(structure)


def _state_probabilities(g: Any, learnt: Any, ready: Any, is_state: Any) -> jax.Array:
    return is_state * jnp.exp(jnp.hstack([learnt, ready]) @ safe_log(jnp.r_[g, 1 - g]))


_run_state_probabilities = program(_state_probabilities)


def _expect_listed(
    rates: Any, pi: Any, learning: Any, answers: Any, weights: Any, n_chunks: Any
) -> Expected:
    beta, eta, g = rates.reshape(3, -1)
    rows, counts = listed_kernels.expected_counts(
        beta, eta, _state_probabilities(g, *learning), learning[0], answers, weights, n_chunks
    )
    return _expected(rows, weights, counts, [counts.states @ flags for flags in learning[:2]], pi)


def _listed_log_likelihood(
    rates: Any, pi: Any, learning: Any, responses: Any, weights: Any
) -> jax.Array:
    beta, eta, g = rates.reshape(3, -1)
    probabilities = _state_probabilities(g, *learning)
    return listed_kernels.blim_log_likelihood(
        beta, eta, probabilities, learning[0], responses, weights
    )


class ListedSLM(SLM):
    """On any other learning space: as a BLIM whose probabilities follow from g."""

    def __init__(self, structure: Any, beta: Any, eta: Any, g: Any) -> None:
        super().__init__(structure, beta, eta, g)
        if not self.structure.is_learning_space:
            raise InputError(
                "The SLM needs a relation or a learning space: in this structure its probabilities "
                "would not sum to 1. Fit the BLIM instead."
            )
        self._learning = _learning(self.structure, self.relation)

    @cached_property
    def _blim(self) -> BLIM:
        return self.to_blim()

    def with_parameters(self, rates: np.ndarray, pi: np.ndarray) -> Any:
        model = super().with_parameters(rates, pi)
        vars(model).pop("_blim", None)
        return model

    @property
    def engine(self) -> Engine:
        return replace(
            self._blim.engine,
            expect=_expect_listed,
            log_likelihood=_listed_log_likelihood,
            constants=self._learning,
            n_rates=3 * len(self.items),
        )

    def draw_states(self, rng: np.random.Generator, n: int) -> np.ndarray:
        return self._blim.draw_states(rng, n)

    def probing_states(self, rng: np.random.Generator) -> np.ndarray:
        return self.structure.states

    def _score_chunks(self, answers: np.ndarray, n_rows: int) -> dict[str, np.ndarray]:
        return self._blim._score_chunks(answers, n_rows, self._learning[1])

    def _stored(self) -> dict[str, Any]:
        return {"states": digit_rows(self.structure.states), "g": self.g.tolist()}

    def describe(self) -> str:
        return f"SLM: {counted(len(self.items), 'item')}, {counted(len(self.structure), 'state')}"
