"""Items that are in no pair. Given the ability they are independent, and cost one product."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jax.scipy.special import entr

from itajax.kernels.answers import Outcomes, by_sign, item_terms
from itajax.kernels.arrays import Planned, column_sums, dot, spread
from itajax.kernels.chunks import rows_within
from itajax.kernels.distributions import Curves, Events
from itajax.kernels.parts.base import (
    AnsweredPart,
    Choice,
    Marginals,
    Mode,
    Part,
    PreparedPart,
    Sums,
)
from itajax.kernels.population import Population

if TYPE_CHECKING:
    from jaxtyping import Array, Float, Int

_CHUNK_ROWS_ON_A_CPU = 256  # Enough for the products to run at full speed


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class LoneItems(Part):
    gains_if_complete: ClassVar[bool] = True

    is_lone: Planned  # For each of the model's items
    unit_of_item: Planned

    def at(self, log_chances: Events, population: Population, mode: Mode) -> PreparedLoneItems:
        return PreparedLoneItems(self, log_chances, population, mode.complete)

    def chunk_rows(self, n_nodes: int, room: int | None, safely: bool) -> int:
        return _CHUNK_ROWS_ON_A_CPU if room is None else rows_within(room, len(self.is_lone) + 1)


class AnswerTables(NamedTuple):
    """Each has a row for each item's right answer, and then one for each wrong answer."""

    log_answer: Float[Array, "answer node"]
    # The chances of mastery and of none, given the answer and the node
    has: Float[Array, "answer node"]
    lacks: Float[Array, "answer node"]

    @classmethod
    def of(
        cls, log_g: Array, log_not_g: Array, outcomes: Outcomes, is_own: Planned
    ) -> AnswerTables:
        """The items that are not flagged as the part's own get 0."""
        slip, solve, guess, fail = (values[:, None] for values in outcomes)
        log_has = jnp.vstack([log_g + solve, log_g + slip])
        log_lacks = jnp.vstack([log_not_g + guess, log_not_g + fail])
        top = jax.lax.stop_gradient(jnp.maximum(log_has, log_lacks))
        has = jnp.exp(log_has - top)
        lacks = jnp.exp(log_lacks - top)
        total = has + lacks
        counts = jnp.tile(is_own, 2)[:, None]
        return cls(counts * (jnp.log(total) + top), counts * has / total, counts * lacks / total)


class PreparedLoneItems(PreparedPart):
    def __init__(
        self, part: LoneItems, log_chances: Events, population: Population, is_complete: bool
    ) -> None:
        self.part = part
        self.log_chances = log_chances
        self.population = population
        self.is_complete = is_complete
        log_g = log_chances.learnt[part.unit_of_item]
        log_not_g = log_chances.only_ready[part.unit_of_item]
        self.g = jnp.exp(log_g) * part.is_lone[:, None]
        self.log_not_g = jnp.where(part.is_lone[:, None], log_not_g, 0).sum(0)
        tables = AnswerTables.of(log_g, log_not_g, log_chances.outcomes, part.is_lone)
        self.log_answer, self.has, self.lacks = tables

    def given(self, answers: Int[Array, "item row"], safely: bool) -> AnsweredLoneItems:
        return AnsweredLoneItems(self, answers)

    def counts(self, sums: Sums) -> Events:
        by_answer, everyone = map(jnp.asarray, sums)
        if self.is_complete:
            by_answer = jnp.vstack([by_answer, everyone[None] - by_answer])
        solves, slips = jnp.split(by_answer * self.has, 2)
        guesses, fails = jnp.split(by_answer * self.lacks, 2)
        n_units = len(self.log_chances.learnt)
        return self.log_chances.zeros()._replace(
            outcomes=Outcomes(slips.sum(1), solves.sum(1), guesses.sum(1), fails.sum(1)),
            learnt=spread(solves + slips, self.part.unit_of_item, n_units),
            only_ready=spread(guesses + fails, self.part.unit_of_item, n_units),
        )


class AnsweredLoneItems(AnsweredPart):
    def __init__(self, prepared: PreparedLoneItems, answers: Int[Array, "item row"]) -> None:
        self.prepared = prepared
        self._answers = answers
        log_answer = prepared.log_answer
        signs = jnp.array([1] if prepared.is_complete else [1, -1], answers.dtype)
        is_given = answers[None] == signs[:, None, None]
        self._one_hot = is_given.reshape(-1, answers.shape[1]).astype(log_answer.dtype)
        if prepared.is_complete:
            right, wrong = jnp.split(log_answer, 2)
            self.log_likelihood = dot((right - wrong).T, self._one_hot) + wrong.sum(0)[:, None]
        else:
            self.log_likelihood = dot(log_answer.T, self._one_hot)

    def sums(self, posterior: Float[Array, "node row"], weights: Float[Array, " row"]) -> Sums:
        """Count those at each node who gave each answer, and all of them."""
        return dot(self._one_hot, (posterior * weights[None]).T), dot(posterior, weights)

    def marginals(self, posterior: Float[Array, "node row"]) -> Marginals:
        # Each item's chance of mastery at each node: after a right answer, a wrong one, and none
        has = self.prepared.has
        g = self.prepared.g
        if_right, if_wrong, if_missing = jnp.split(dot(jnp.vstack([has, g]), posterior), 3)
        mastery = by_sign(self._answers, if_right, if_wrong, if_missing)
        # Each answer changes its item's entropy from what it would be without one.
        change = entropy_of(has) - entropy_of(jnp.vstack([g, g]))
        at_nodes = dot(change.T, self._one_hot) + entropy_of(g).sum(0)[:, None]
        ready = (1 - mastery) * self.prepared.part.is_lone[:, None]
        return Marginals(mastery, (posterior * at_nodes).sum(0), known=mastery, ready=ready)

    def mastery_from_others(self, posterior: Float[Array, "node row"]) -> Float[Array, "item row"]:
        return dot(self.prepared.g, posterior)

    def best(self, curves: Curves, abilities: Array, n_starts: int, of_topics: bool) -> Choice:
        prepared = self.prepared
        terms = item_terms(prepared.log_chances.outcomes, self._answers)
        log_ratio = jnp.tile(terms.log_ratio, (1, n_starts))
        curves = curves.taken(prepared.part.unit_of_item)
        has = (curves.logits(abilities) + log_ratio > 0) & prepared.part.is_lone[:, None]
        # log g is log(1 - g) plus the logit, and the logits are linear in the ability.
        slope, intercept = dot(jnp.stack(curves), has.astype(log_ratio.dtype))
        level = intercept + column_sums(jnp.where(has, log_ratio, 0))
        logits = Curves(slope, level).logits(prepared.population.nodes)
        return Choice(has, prepared.log_not_g[:, None] + logits.T)


def entropy_of(chance: Array) -> Array:
    """A chance of 0 or 1 adds nothing, but would make the gradient infinite."""
    is_certain = (chance <= 0) | (chance >= 1)
    chance = jnp.where(is_certain, 0.5, chance)
    return jnp.where(is_certain, 0, entr(chance) + entr(1 - chance))
