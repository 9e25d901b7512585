"""Units that are linked by prerequisites: a Bayesian network on their Hasse diagram.

Its circuit sums over all states without a list of them, once at each node. Each item belongs to
one unit: the class of its equivalent items, or the one skill that it needs.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
from jax import lax

from itajax.kernels import circuits
from itajax.kernels.answers import Outcomes, count_outcomes, item_terms
from itajax.kernels.arrays import Planned, column_sums, dot, next_power_of_two, spread, taken
from itajax.kernels.circuits import BLOCKED, MASTERED, READY, Circuit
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
from itajax.kernels.underflow import above_underflow

if TYPE_CHECKING:
    from jaxtyping import Array, Float, Int

# A circuit's lanes are its rows times its nodes. A CPU runs best on so many, in multiples of 4.
_LANES_ON_A_CPU = 128
_ROW_STEP = 4


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class LinkedUnits(Part):
    """`items`, `topics` and `units` say which of the model's are the part's; None means all."""

    circuit: Circuit  # Its classes are the part's units, and its "items" the part's topics.
    class_of_item: Planned
    n_topics: int = jax.tree.static()  # Of the model
    items: Planned | None = None
    topics: Planned | None = None
    units: Planned | None = None

    @classmethod
    def of(cls, circuit: Circuit) -> LinkedUnits:
        """Give the part for all the items of a relation."""
        return cls(circuit, circuit.class_index, len(circuit.class_index))

    def at(self, log_chances: Events, population: Population, mode: Mode) -> PreparedLinkedUnits:
        return PreparedLinkedUnits(self, log_chances)

    def chunk_rows(self, n_nodes: int, room: int | None, safely: bool) -> int:
        rows = circuits.chunk_rows(self.circuit, room)
        if n_nodes == 1:
            return rows
        lanes = _LANES_ON_A_CPU if room is None else _ROW_STEP * rows
        return max(lanes // next_power_of_two(n_nodes) // _ROW_STEP, 1) * _ROW_STEP


class PreparedLinkedUnits(PreparedPart):
    def __init__(self, part: LinkedUnits, log_chances: Events) -> None:
        self.part = part
        self._all_chances = log_chances
        self.n_items = len(log_chances.outcomes.slips)
        self.outcomes = log_chances.outcomes.taken(part.items)
        self.log_g = taken(log_chances.learnt, part.units)
        self.log_not_g = taken(log_chances.only_ready, part.units)
        self.g = jnp.exp(self.log_g)
        self.not_g = jnp.exp(self.log_not_g)

    def given(self, answers: Int[Array, "item row"], safely: bool) -> AnsweredLinkedUnits:
        return AnsweredLinkedUnits(self, taken(answers, self.part.items), safely)

    def counts(self, sums: Sums) -> Events:
        outcomes, learning = sums
        n_units = len(self._all_chances.learnt)
        return self._all_chances.zeros()._replace(
            outcomes=Outcomes(*outcomes).spread(self.part.items, self.n_items),
            learnt=spread(learning[MASTERED], self.part.units, n_units),
            only_ready=spread(learning[READY], self.part.units, n_units),
        )


class AnsweredLinkedUnits(AnsweredPart):
    # Given the node, the chance that each class is mastered, ready or blocked
    flows: Float[Array, "3 class node row"]

    def __init__(self, prepared: PreparedLinkedUnits, answers: Array, safely: bool) -> None:
        self.part = prepared.part
        self._prepared = prepared
        self._answers = answers
        self.terms = item_terms(prepared.outcomes, answers)
        self.log_ratio = spread(self.terms.log_ratio, self.part.class_of_item, len(prepared.g))
        self._log_total = self._sum_in_logarithms() if safely else self._sum_scaled()
        self.log_likelihood = self._log_total + self.terms.base[None]

    def _sum_scaled(self) -> Float[Array, "node row"]:
        """Scale each class's likelihoods, of mastery and of none, so that the larger is 1."""
        favours_mastery = self.log_ratio > 0
        lesser = jnp.exp(jnp.where(favours_mastery, -self.log_ratio, self.log_ratio))
        has = jnp.where(favours_mastery, 1, lesser)[:, None]
        lacks = jnp.where(favours_mastery, lesser, 1)[:, None]
        learnt = has * self._prepared.g[..., None]
        only_ready = lacks * self._prepared.not_g[..., None]
        total = self._evaluate(circuits.SUM, learnt, only_ready, lacks)
        self.scaled_total = above_underflow(total)
        log_scale = jnp.where(favours_mastery, self.log_ratio, 0).sum(0)
        return jnp.log(self.scaled_total) + log_scale[None]

    def _sum_in_logarithms(self) -> Float[Array, "node row"]:
        learnt = self.log_ratio[:, None] + self._prepared.log_g[..., None]
        only_ready = self._prepared.log_not_g[..., None]
        return self._evaluate(circuits.LOG_SUM, learnt, only_ready, jnp.zeros_like(learnt))

    def _evaluate(self, semiring: circuits.Semiring, *stands: Array) -> Float[Array, "node row"]:
        """Run the circuit at all nodes side by side. Keep its flows, and give its root."""
        inputs = jnp.stack(jnp.broadcast_arrays(*stands))
        lanes = inputs.reshape(*inputs.shape[:2], -1)
        total, flows = circuits.evaluate(semiring, self.part.circuit, lanes)
        self.flows = flows.reshape(inputs.shape)
        return total.reshape(inputs.shape[2:])

    def sums(self, posterior: Float[Array, "node row"], weights: Float[Array, " row"]) -> Sums:
        joint = self.flows * posterior[None, None]
        stands = joint.sum(2)
        has = stands[MASTERED][self.part.class_of_item]
        lacks = (stands[READY] + stands[BLOCKED])[self.part.class_of_item]
        return count_outcomes(self._answers, has, lacks, weights), dot(joint[:BLOCKED], weights)

    def marginals(self, posterior: Float[Array, "node row"]) -> Marginals:
        prepared = self._prepared
        joint = self.flows * posterior[None, None]
        stands = joint.sum(2)
        # The entropy is the mean of log P(answers | node) - log P(answers, state | node).
        log_prior = joint[MASTERED] * prepared.log_g[..., None]
        log_prior += joint[READY] * prepared.log_not_g[..., None]
        log_joint = column_sums(log_prior.sum(1) + stands[MASTERED] * self.log_ratio)
        return Marginals(
            mastery=self._by_item(stands[MASTERED]),
            entropy=(posterior * self._log_total).sum(0) - log_joint,
            known=self._by_topic(stands[MASTERED]),
            ready=self._by_topic(stands[READY]),
        )

    def mastery_from_others(self, posterior: Float[Array, "node row"]) -> Float[Array, "item row"]:
        has = self.flows[MASTERED][self.part.class_of_item]
        unbiased = has * jnp.exp(-self.terms.log_ratio)[:, None]
        chances = unbiased / (unbiased + jnp.maximum(1 - has, 0) + 1e-300)
        return spread((chances * posterior[None]).sum(1), self.part.items, self._prepared.n_items)

    def best(self, curves: Curves, abilities: Array, n_starts: int, of_topics: bool) -> Choice:
        prepared = self._prepared
        log_ratio = jnp.tile(self.log_ratio, (1, n_starts))
        logits = curves.taken(self.part.units).logits(abilities)
        log_not_g = jax.nn.log_sigmoid(-logits)
        inputs = circuits.log_inputs(log_ratio + logits + log_not_g, log_not_g)
        _, flows = circuits.evaluate(circuits.LOG_MAX, self.part.circuit, lax.stop_gradient(inputs))
        has = flows[MASTERED] > 0
        chosen = flows[:BLOCKED].astype(log_ratio.dtype)
        log_joint = dot(prepared.log_g.T, chosen[MASTERED]) + dot(
            prepared.log_not_g.T, chosen[READY]
        )
        log_joint += column_sums(jnp.where(has, log_ratio, 0))[None]
        return Choice(self._by_topic(has) if of_topics else self._by_item(has), log_joint)

    def _by_item(self, by_class: Array) -> Array:
        return spread(by_class[self.part.class_of_item], self.part.items, self._prepared.n_items)

    def _by_topic(self, by_class: Array) -> Array:
        return spread(by_class[self.part.circuit.class_index], self.part.topics, self.part.n_topics)
