"""Sets of related items: each shares a factor of its own beside the ability.

This is the testlet, or bifactor, model (Gibbons & Hedeker 1992). Given the ability the sets are
independent, so each costs one product at the nodes of its factor. The sets lie side by side along
a first axis, and hold no pairs.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
from jax import lax

from itajax.kernels.answers import Outcomes, by_sign, item_terms
from itajax.kernels.arrays import Planned, spread, taken
from itajax.kernels.chunks import rows_within
from itajax.kernels.distributions import Events
from itajax.kernels.parts.base import (
    AnsweredPart,
    Choice,
    Marginals,
    Mode,
    Part,
    PreparedPart,
    Sums,
)
from itajax.kernels.parts.lone import AnswerTables, entropy_of
from itajax.kernels.population import Population, n_factor_nodes

if TYPE_CHECKING:
    from jaxtyping import Array, Float, Int

_CELLS_ON_A_CPU = 2**17  # About what its second cache holds
_MOST_ROWS_ON_A_CPU = 256

# In the subscripts: s for set, k for an item of it, a for an answer, n for node, u for the
# factor's node, r for row
_sum = partial(jnp.einsum, precision=lax.Precision.HIGHEST)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class RelatedSets(Part):
    """Both arrays are sets × items. A place past the model's items stands for none."""

    items: Planned
    units: Planned

    def at(self, log_chances: Events, population: Population, mode: Mode) -> PreparedRelatedSets:
        return PreparedRelatedSets(self, log_chances, population)

    def chunk_rows(self, n_nodes: int, room: int | None, safely: bool) -> int:
        cells = len(self.items) * n_nodes * n_factor_nodes(n_nodes)
        if room is None:
            return rows_within(_CELLS_ON_A_CPU, cells, _MOST_ROWS_ON_A_CPU)
        return rows_within(room, cells)


class PreparedRelatedSets(PreparedPart):
    def __init__(self, part: RelatedSets, log_chances: Events, population: Population) -> None:
        self.part = part
        self._all_chances = log_chances
        self.n_items = len(log_chances.outcomes.slips)
        self.log_weights = population.factor.log_weights
        self.outcomes = log_chances.outcomes.taken(part.items.ravel())
        is_item = part.items.ravel() < self.n_items
        learnt, only_ready = (taken(x, part.units.ravel()) for x in log_chances.given_factor)
        log_g, log_not_g = (x.reshape(len(x), -1) for x in (learnt, only_ready))
        tables = AnswerTables.of(log_g, log_not_g, self.outcomes, is_item)
        shape = *part.items.shape, *learnt.shape[1:]
        self.tables = AnswerTables._make(x.reshape(2, *shape) for x in tables)
        self.log_g = learnt.reshape(shape)
        self.log_not_g = only_ready.reshape(shape)
        self.g = (jnp.exp(learnt) * is_item[:, None, None]).reshape(shape)

    def given(self, answers: Int[Array, "item row"], safely: bool) -> AnsweredRelatedSets:
        return AnsweredRelatedSets(self, taken(answers, self.part.items.ravel()))

    def counts(self, sums: Sums) -> Events:
        (by_answer,) = map(jnp.asarray, sums)
        shape = 2, self.part.items.size, *by_answer.shape[-2:]
        solves, slips = (by_answer * self.tables.has).reshape(shape)
        guesses, fails = (by_answer * self.tables.lacks).reshape(shape)
        outcomes = Outcomes._make(x.sum((1, 2)) for x in (slips, solves, guesses, fails))
        by_unit = partial(spread, places=self.part.units.ravel(), n_rows=self.n_items)
        return self._all_chances.zeros()._replace(
            outcomes=outcomes.spread(self.part.items.ravel(), self.n_items),
            given_factor=(by_unit(solves + slips), by_unit(guesses + fails)),
        )


class AnsweredRelatedSets(AnsweredPart):
    def __init__(self, prepared: PreparedRelatedSets, answers: Int[Array, "item row"]) -> None:
        self._prepared = prepared
        self._answers = answers
        by_set = answers.reshape(*prepared.part.items.shape, -1)
        self._one_hot = jnp.stack([by_set > 0, by_set < 0]).astype(prepared.g.dtype)
        log_answers = _sum("asknu,askr->snur", prepared.tables.log_answer, self._one_hot)
        of_sets, self._factors = self._over_factor(log_answers)
        self.log_likelihood = of_sets.sum(0)

    def _over_factor(self, logs: Float[Array, "set node factor row"]) -> tuple[Array, Array]:
        """Sum over each set's factor. Give the logarithm, and the factor's posterior."""
        logs = logs + self._prepared.log_weights[None, None, :, None]
        top = lax.stop_gradient(logs.max(2))
        joint = jnp.exp(logs - top[:, :, None])
        total = joint.sum(2)
        return jnp.log(total) + top, joint * (1 / total)[:, :, None]

    def _joint(self, posterior: Float[Array, "node row"]) -> Float[Array, "set node factor row"]:
        return self._factors * posterior[None, :, None]

    def _means(self, table: Array, joint: Array) -> Float[Array, "item row"]:
        return _sum("sknu,snur->skr", table, joint).reshape(self._answers.shape)

    def _by_item(self, values: Array) -> Array:
        return spread(values, self._prepared.part.items.ravel(), self._prepared.n_items)

    def sums(self, posterior: Float[Array, "node row"], weights: Float[Array, " row"]) -> Sums:
        joint = self._joint(posterior * weights[None])
        return (_sum("askr,snur->asknu", self._one_hot, joint),)

    def _by_answer(self, if_given: Array, if_missing: Array, joint: Array) -> Array:
        means = (self._means(table, joint) for table in (*if_given, if_missing))
        return by_sign(self._answers, *means)

    def marginals(self, posterior: Float[Array, "node row"]) -> Marginals:
        """The entropy is given the factors too."""
        has = self._prepared.tables.has
        g = self._prepared.g
        joint = self._joint(posterior)
        mastery = self._by_answer(has, g, joint)
        entropy = self._by_answer(entropy_of(has), entropy_of(g), joint).sum(0)
        known = self._by_item(mastery)
        return Marginals(known, entropy, known=known, ready=self._by_item(1 - mastery))

    def mastery_from_others(self, posterior: Float[Array, "node row"]) -> Float[Array, "item row"]:
        """The factor is left out, so that the residuals show what it explains."""
        g = _sum("sknu,u->skn", self._prepared.g, jnp.exp(self._prepared.log_weights))
        return self._by_item(_sum("skn,nr->skr", g, posterior).reshape(self._answers.shape))

    def settled_choice(self, posterior: Float[Array, "node row"]) -> Choice:
        """Take the items that are likelier mastered than not."""
        prepared = self._prepared
        has = self._by_answer(prepared.tables.has, prepared.g, self._joint(posterior)) > 0.5
        by_set = has.reshape(self._one_hot.shape[1:]).astype(posterior.dtype)
        logs = _sum("sknu,skr->snur", prepared.log_g - prepared.log_not_g, by_set)
        log_prior, _ = self._over_factor(logs + prepared.log_not_g.sum(1)[..., None])
        log_ratio = jnp.where(has, item_terms(prepared.outcomes, self._answers).log_ratio, 0)
        return Choice(self._by_item(has), log_prior.sum(0) + log_ratio.sum(0)[None])
