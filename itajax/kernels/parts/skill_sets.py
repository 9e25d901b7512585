"""Sets of skills that no item or pair joins, and that are independent given the ability.

Each set lists its own profiles. Sets of about one size lie side by side along a first axis, so
that hundreds of them compile as one.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
from jax import lax

from itajax.kernels.answers import Outcomes, count_outcomes, item_terms
from itajax.kernels.arrays import LOG_ZERO, TIE, Planned, first_true, lifted, spread, taken
from itajax.kernels.bits import pad_to_multiples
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
from itajax.kernels.parts.profiles import PROFILE_TIE
from itajax.kernels.population import Population
from itajax.kernels.underflow import above_underflow

if TYPE_CHECKING:
    from jaxtyping import Array, Float, Int

_CELLS_ON_A_CPU = 2**18  # About what its caches hold
_MOST_ROWS_ON_A_CPU = 256
# The likelihoods of so many sets are multiplied before a logarithm, which costs far more, is taken.
_SETS_PER_LOGARITHM = 16

# In the subscripts: s for set, p for profile, k for kind of item, u for unit, n for node, f for the
# node of a factor, r for row
_sum = partial(jnp.einsum, precision=lax.Precision.HIGHEST)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class SkillSets(Part):
    """Items that the same profiles of a set master are of one kind.

    Of tied profiles the first is the likeliest. A place past an array's end stands for none.
    """

    items: Planned  # Which of the model's are the part's
    kind_of_item: Planned  # For each of those, its place among the sets × kinds
    place_of_topic: Planned  # For each of the model's skills, its place among the sets × units
    units: Planned  # sets × units: their numbers in the model
    is_profile: Planned  # sets × profiles
    state_of: Planned  # sets × profiles: a number that profiles share if they master the same items
    masters: Planned  # sets × profiles × kinds, as floats
    learnt: Planned  # sets × profiles × units, as floats
    ready: Planned
    has_factor: bool = jax.tree.static(default=False)  # Each set's units then share one.

    def at(self, log_chances: Events, population: Population, mode: Mode) -> PreparedSkillSets:
        return PreparedSkillSets(self, log_chances, population)

    def chunk_rows(self, n_nodes: int, room: int | None, safely: bool) -> int:
        n_sets, n_profiles = self.is_profile.shape
        cells = n_sets * (n_profiles + n_nodes)
        if room is None:
            return rows_within(_CELLS_ON_A_CPU, cells, _MOST_ROWS_ON_A_CPU)
        return rows_within(room, cells)


class PreparedSkillSets(PreparedPart):
    def __init__(self, part: SkillSets, log_chances: Events, population: Population) -> None:
        self.part = part
        self.population = population
        self._all_chances = log_chances
        self.n_items = len(log_chances.outcomes.slips)
        self.outcomes = log_chances.outcomes.taken(part.items)
        # Without a factor, its axis has one node.
        learning = log_chances.learnt[..., None], log_chances.only_ready[..., None]
        learnt, only_ready = log_chances.given_factor if part.has_factor else learning
        log_prior = _sum("spu,sunf->spnf", part.learnt, taken(learnt, part.units))
        log_prior += _sum("spu,sunf->spnf", part.ready, taken(only_ready, part.units))
        if part.has_factor:
            log_prior += population.factor.log_weights[None, None, None]
        self._with_factor = lifted(jnp.exp(log_prior)) * part.is_profile[..., None, None]
        self.prior = self._with_factor.sum(3)
        self.log_state_prior = self._log(self._by_state(jax.ops.segment_sum))
        largest = self._by_state(jax.ops.segment_max)
        is_tied = self.prior >= (1 - PROFILE_TIE) * largest
        self.log_profile_prior = self._log(jnp.where(is_tied, largest, self.prior))

    def _by_state(self, combine: Callable[[Array, Planned, int], Array]) -> Array:
        """Combine the priors of the profiles of each state, and give the result to each of them."""

        def of_set(prior: Array, state_of: Planned) -> Array:
            return combine(prior, state_of, len(prior))[state_of]

        return jax.vmap(of_set)(self.prior, self.part.state_of)

    def _log(self, prior: Array) -> Array:
        is_profile = self.part.is_profile[..., None]
        return jnp.where(is_profile, jnp.log(jnp.where(is_profile, prior, 1)), LOG_ZERO)

    def given(self, answers: Int[Array, "item row"], safely: bool) -> AnsweredSkillSets:
        return AnsweredSkillSets(self, taken(answers, self.part.items), safely)

    def counts(self, sums: Sums) -> Events:
        outcomes, by_prior = sums
        part = self.part
        profiles = self._with_factor * jnp.asarray(by_prior)[..., None]

        def by_unit(stands: Planned) -> Array:
            counts = _sum("spu,spnf->sunf", stands, profiles)
            counts = counts.reshape(part.units.size, *counts.shape[2:])
            return spread(counts, part.units.ravel(), len(self._all_chances.learnt))

        learnt = by_unit(part.learnt)
        only_ready = by_unit(part.ready)
        counts = self._all_chances.zeros()
        counts = counts._replace(outcomes=Outcomes(*outcomes).spread(part.items, self.n_items))
        if part.has_factor:
            return counts._replace(given_factor=(learnt, only_ready))
        return counts._replace(learnt=learnt[..., 0], only_ready=only_ready[..., 0])


class AnsweredSkillSets(AnsweredPart):
    def __init__(self, prepared: PreparedSkillSets, answers: Array, safely: bool) -> None:
        self._prepared = prepared
        self._part = part = prepared.part
        self._answers = answers
        terms = item_terms(prepared.outcomes, answers)
        n_sets, _, n_kinds = part.masters.shape
        by_kind = spread(terms.log_ratio, part.kind_of_item, n_sets * n_kinds)
        self._log_ratio = _sum("spk,skr->spr", part.masters, by_kind.reshape(n_sets, n_kinds, -1))
        top = lax.stop_gradient(self._log_ratio.max(1))
        # Each profile's likelihood and each set's, relative to the set's likeliest profile
        self._of_profiles = jnp.exp(self._log_ratio - top[:, None])
        self._of_sets = _sum("spn,spr->snr", prepared.prior, self._of_profiles)
        factors = self._of_sets
        if not safely:
            blocks = pad_to_multiples(factors, min(_SETS_PER_LOGARITHM, n_sets), fill=1)
            factors = blocks.reshape(min(_SETS_PER_LOGARITHM, n_sets), -1, *blocks.shape[1:])
            factors = above_underflow(factors.prod(0))
            self.scaled_total = factors.min(0)
        self._log_total = jnp.log(factors).sum(0) + top.sum(0)[None]
        self.log_likelihood = self._log_total + terms.base[None]

    def _profiles(self, by_node: Float[Array, "set node row"]) -> Float[Array, "set profile row"]:
        """Give the posterior of the profiles, from the nodes' divided by each set's likelihood."""
        return self._of_profiles * _sum("spn,snr->spr", self._prepared.prior, by_node)

    def _by_item(self, flags: Planned, profiles: Array) -> Array:
        by_kind = _sum("spk,spr->skr", flags, profiles)
        return by_kind.reshape(-1, profiles.shape[-1])[self._part.kind_of_item]

    def _by_topic(self, flags: Planned, profiles: Array) -> Array:
        by_unit = _sum("spu,spr->sur", flags, profiles)
        return taken(by_unit.reshape(-1, profiles.shape[-1]), self._part.place_of_topic)

    def sums(self, posterior: Float[Array, "node row"], weights: Float[Array, " row"]) -> Sums:
        by_node = posterior[None] / self._of_sets
        profiles = self._profiles(by_node)
        has = self._by_item(self._part.masters, profiles)
        lacks = self._by_item(1 - self._part.masters, profiles)
        by_prior = _sum("spr,snr->spn", self._of_profiles * weights[None, None], by_node)
        return count_outcomes(self._answers, has, lacks, weights), by_prior

    def marginals(self, posterior: Float[Array, "node row"]) -> Marginals:
        part = self._part
        prepared = self._prepared
        by_node = posterior[None] / self._of_sets
        profiles = self._profiles(by_node)
        # The entropy is the mean of log P(answers | node) - log P(answers, state | node).
        log_prior = _sum("spn,snr->spr", prepared.prior * prepared.log_state_prior, by_node)
        log_joint = (self._of_profiles * log_prior + profiles * self._log_ratio).sum((0, 1))
        return Marginals(
            mastery=spread(self._by_item(part.masters, profiles), part.items, prepared.n_items),
            entropy=(posterior * self._log_total).sum(0) - log_joint,
            known=self._by_topic(part.learnt, profiles),
            ready=self._by_topic(part.ready, profiles),
        )

    def best(self, curves: Curves, abilities: Array, n_starts: int, of_topics: bool) -> Choice:
        """The priors are tabled by node, so each ability is rounded to its nearest node."""
        part = self._part
        prepared = self._prepared
        log_prior = prepared.log_profile_prior if of_topics else prepared.log_state_prior
        log_ratio = jnp.tile(self._log_ratio, (1, 1, n_starts))
        nearest = jnp.abs(prepared.population.nodes[:, None] - abilities[None]).argmin(0)
        logits = log_prior[..., nearest] + log_ratio
        best = first_true(logits >= logits.max(1, keepdims=True) - TIE, logits.dtype, axis=1)
        chosen = jax.nn.one_hot(best, logits.shape[1], axis=1, dtype=logits.dtype)
        log_joint = _sum("spn,spr->nr", log_prior, chosen) + (chosen * log_ratio).sum((0, 1))[None]
        if of_topics:
            return Choice(self._by_topic(part.learnt, chosen) > 0, log_joint)
        state = self._by_item(part.masters, chosen) > 0
        return Choice(spread(state, part.items, prepared.n_items), log_joint)
