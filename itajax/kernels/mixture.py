"""The one form of all models: given the ability, the answers fall into independent parts.

P(answers) = Σ over nodes θ of w(θ) · Π over parts P(the part's answers | θ)
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp

from itajax.kernels import underflow
from itajax.kernels.arrays import Dtype, floored_log, safe_log
from itajax.kernels.chunks import chunk_room, chunked, map_chunks, sum_over_chunks
from itajax.kernels.distributions import Derivatives, Distribution, Events, Parameters
from itajax.kernels.guessers import Guessers
from itajax.kernels.parts.base import AnsweredPart, Mode, Part, Sums
from itajax.kernels.population import Population

if TYPE_CHECKING:
    from jaxtyping import Array, Float, Int

AllSums = tuple[list[Sums], Guessers | None]


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Mixture:
    """All of a model but its parameters."""

    population: Population
    parts: tuple[Part, ...]
    distribution: Distribution = jax.tree.static()
    has_skills: bool = jax.tree.static(default=False)

    def chunk_rows(self, room: int | None, safely: bool = False) -> int:
        n_nodes = len(self.population.nodes)
        return min(part.chunk_rows(n_nodes, room, safely) for part in self.parts)

    def scoring_rows(self, room: int | None) -> int:
        return self.chunk_rows(room, safely=any(part.scores_safely for part in self.parts))

    def log_chances(self, parameters: Parameters, scores: bool = False) -> Events:
        """Scores need no gradient at a chance of 0, and so get the same floor in any precision."""
        log = floored_log if scores else safe_log
        return self.distribution.log_chances(parameters, self.population, log)


class Evaluation(NamedTuple):
    log_likelihood: Array
    derivatives: dict[str, Derivatives]  # By block of parameters


class Answered(NamedTuple):
    """What the answers of one chunk of rows say."""

    answers: Int[Array, "item row"]
    parts: list[AnsweredPart]
    log_likelihood: Float[Array, " row"]
    # These two are for a learner who does not guess at random.
    log_if_earnest: Float[Array, " row"]
    posterior: Float[Array, "node row"]
    guessing: Float[Array, " row"] | None = None  # The chance that they do, if the model allows it

    @property
    def earnest(self) -> Float[Array, " row"]:
        return jnp.ones_like(self.log_likelihood) if self.guessing is None else 1 - self.guessing

    @property
    def is_safe(self) -> Array | None:
        """Tell for each row whether no part underflowed where it matters; None if none could.

        Under the posterior, the harmonic mean of a part's totals is their mean under the others.
        """
        totals = [part.scaled_total for part in self.parts if part.scaled_total is not None]
        means = (1 / (self.posterior / total).sum(0) for total in totals)
        return (
            reduce(jnp.logical_and, map(underflow.is_clear_of_underflow, means)) if totals else None
        )

    def sums(self, weights: Float[Array, " row"]) -> AllSums:
        if self.guessing is None:
            return [part.sums(self.posterior, weights) for part in self.parts], None
        of_parts = [part.sums(self.posterior, weights * self.earnest) for part in self.parts]
        return of_parts, Guessers.counted(self.guessing, self.answers, weights)


class Prepared:
    """A mixture with its chances, ready for any answers."""

    def __init__(self, mixture: Mixture, log_chances: Events, mode: Mode) -> None:
        self.log_chances = log_chances
        self._mode = mode
        self._parts = [part.at(log_chances, mixture.population, mode) for part in mixture.parts]
        self._safe_rows = mixture.chunk_rows(chunk_room(), safely=True)
        # Over these nodes, the likelihoods that the parts give are still to be summed.
        self.population = mixture.population
        if any(part.sums_nodes for part in mixture.parts):
            self.population = in_precision(Population.normal(1), log_chances.learnt.dtype)

    def given(self, answers: Int[Array, "item row"], safely: bool = False) -> Answered:
        parts = [part.given(answers, safely) for part in self._parts]
        log_if_earnest, posterior = self.population.given(added([p.log_likelihood for p in parts]))
        log_likelihood = log_if_earnest
        guessing = None
        if (guessers := self.log_chances.guessers) is not None:
            log_likelihood, guessing = guessers.mixed(log_if_earnest, answers)
        return Answered(answers, parts, log_likelihood, log_if_earnest, posterior, guessing)

    def applied[Tree](
        self, function: Callable[[Answered], Tree], answers: Array, quick: Answered | None = None
    ) -> Tree:
        """Apply a `function` whose results have the rows last, safely to the rows that need it."""
        quick = quick or self.given(answers)
        is_safe = quick.is_safe
        if is_safe is None:  # No part can underflow.
            return function(quick)
        if self._mode.marks_underflow:
            return underflow.marked(function(quick), is_safe)

        def safely() -> Tree:
            n_rows = answers.shape[1]
            if n_rows <= self._safe_rows:
                return function(self.given(answers, safely=True))
            pieces = chunked(answers.T, self._safe_rows)
            results = map_chunks(lambda x: function(self.given(x, True)), pieces, len(pieces))
            return jax.tree.map(lambda result: result[..., :n_rows], results)

        return underflow.where_not_underflowed(is_safe, function(quick), safely)

    def chunk_sums(self, answers: Array, weights: Array) -> tuple[Array, AllSums]:
        """Give each row's log-likelihood, and each part's sums over the rows."""
        quick = self.given(answers)
        is_safe = quick.is_safe

        def quickly() -> tuple[Array, AllSums]:
            return quick.log_likelihood, quick.sums(weights)

        if is_safe is None:
            return quickly()
        if self._mode.marks_underflow:
            return underflow.marked(quickly(), is_safe.all())
        return underflow.unless_underflowed(
            is_safe, quickly, lambda: self._safe_sums(answers, weights)
        )

    def _safe_sums(self, answers: Array, weights: Array) -> tuple[Array, AllSums]:
        def of_piece(answers: Array, weights: Array) -> tuple[Array, AllSums]:
            answered = self.given(answers, safely=True)
            return answered.log_likelihood, answered.sums(weights)

        if len(weights) <= self._safe_rows:
            return of_piece(answers, weights)
        pieces = chunked(answers.T, self._safe_rows), chunked(weights, self._safe_rows)
        rows, sums = sum_over_chunks(of_piece, *pieces)
        return rows.ravel()[: len(weights)], sums

    def counts(self, sums: AllSums) -> Events:
        of_parts, guessers = sums
        counts = [part.counts(own) for part, own in zip(self._parts, of_parts, strict=True)]
        return added(counts)._replace(guessers=guessers)

    def expected_counts(
        self,
        answers: Int[Array, "chunk item row"],
        weights: Float[Array, "chunk row"],
        n_chunks: Int[Array, ""] | None = None,
    ) -> tuple[Float[Array, "chunk row"], Events]:
        """Give each row's log-likelihood and the counts, in one pass over the first `n_chunks`."""
        rows, sums = sum_over_chunks(self.chunk_sums, answers, weights, n_chunks)
        return rows, self.counts(sums)


def evaluate(
    mixture: Mixture,
    mode: Mode,
    parameters: Parameters,
    answers: Int[Array, "chunk item row"],
    weights: Float[Array, "chunk row"],
    n_chunks: Int[Array, ""] | None = None,
) -> Evaluation:
    """Give what each step of a fit needs."""
    prepared = Prepared(mixture, mixture.log_chances(parameters), mode)
    rows, counts = prepared.expected_counts(answers, weights, n_chunks)
    derivatives = mixture.distribution.derivatives(parameters, mixture.population, counts)
    return Evaluation((rows * weights).sum(), derivatives)


def added[Tree](trees: list[Tree]) -> Tree:
    """Add the parts' results. For flags, this joins them."""
    return jax.tree.map(lambda *leaves: reduce(jnp.add, leaves), *trees)


def in_precision[Tree](tree: Tree, dtype: Dtype) -> Tree:
    """Make JAX arrays of all leaves, with the floats in one precision."""

    def converted(leaf: Array) -> Array:
        return jnp.asarray(leaf, dtype if jnp.issubdtype(leaf.dtype, jnp.floating) else None)

    return jax.tree.map(converted, tree)
