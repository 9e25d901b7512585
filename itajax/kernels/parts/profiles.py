"""A list of profiles: sets of skills, or the states of a learning space.

Answers depend on a profile only through the state that it gives. So the chances of the profiles
are first summed over the nodes and by state, and only the distinct states meet the data.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import jax
import jax.numpy as jnp

from itajax.kernels.arrays import Planned, dot, floored_log, lifted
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
from itajax.kernels.parts.listed import AnsweredList, ListedStates, PreparedStates
from itajax.kernels.population import Population

if TYPE_CHECKING:
    from jaxtyping import Array, Bool, Float, Int

# Profiles of one state are tied if their chances differ by a smaller share. A fit stops there.
PROFILE_TIE = 5e-3


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class ListedProfiles(Part):
    sums_nodes: ClassVar[bool] = True
    scores_safely: ClassVar[bool] = True

    listed: ListedStates
    is_profile: Planned  # Or padding
    learnt: Planned  # profiles × units, as floats
    ready: Planned
    unit_of_topic: Planned
    state_of: Planned  # Each profile's place in the list of states
    rank: Planned  # Of tied profiles, the one of the lowest rank is the likeliest.
    shares: Planned | None = None  # Under a free π, each profile's share of its state

    def at(self, log_chances: Events, population: Population, mode: Mode) -> PreparedProfiles:
        return PreparedProfiles(self, log_chances, population, mode)

    def chunk_rows(self, n_nodes: int, room: int | None, safely: bool) -> int:
        return self.listed.chunk_rows(n_nodes, room, safely)

    def joint(self, log_chances: Events, population: Population) -> Float[Array, "profile node"]:
        """Give the chance of each profile together with each node."""
        if self.shares is not None:
            return (jnp.exp(log_chances.states)[self.state_of] * self.shares)[:, None]
        stands = jnp.hstack([self.learnt, self.ready])
        log_prior = dot(stands, jnp.vstack([log_chances.learnt, log_chances.only_ready]))
        joint = jnp.exp(log_prior + population.log_weights[None])
        return lifted(joint) * self.is_profile[:, None]

    def sum_by_state(self, by_profile: Planned) -> Array:
        return jax.ops.segment_sum(by_profile, self.state_of, len(self.listed.states))


class PreparedProfiles(PreparedPart):
    def __init__(
        self, part: ListedProfiles, log_chances: Events, population: Population, mode: Mode
    ) -> None:
        self.part = part
        self.population = population
        self._log_chances = log_chances
        if part.shares is None:
            joint = part.joint(log_chances, population)
            pi = jnp.where(part.listed.is_state, part.sum_by_state(joint.sum(1)), 1)
            log_chances = log_chances._replace(states=jnp.log(pi))
            self._given_state = joint / pi[part.state_of][:, None]
        else:
            self._given_state = jnp.asarray(part.shares)[:, None]
        self._scores = mode.scores
        features = self._features() if mode.scores else None
        self.states = PreparedStates(part.listed, log_chances, mode, features)
        if mode.scores:
            self.best_profile, self.log_best_share = self._best_profiles()

    def _features(self) -> Float[Array, "state feature"]:
        """Give each state's chances of having and of being ready for each unit, and its ability."""
        shares = self._given_state.sum(1, keepdims=True)
        columns = [shares * self.part.learnt, shares * self.part.ready]
        if self.population.has_ability:
            nodes = self.population.nodes
            columns.append(dot(self._given_state, jnp.stack([nodes, nodes**2], axis=1)))
        return self.part.sum_by_state(jnp.hstack(columns))

    def _best_profiles(self) -> tuple[Bool[Array, "state unit"], Float[Array, " state"]]:
        """Give each state's likeliest profile, and the logarithm of its share."""
        part = self.part
        n_states = len(part.listed.states)
        shares = self._given_state.sum(1)
        largest = jnp.maximum(jax.ops.segment_max(shares, part.state_of, n_states), 0)
        is_tied = part.is_profile & (shares >= (1 - PROFILE_TIE) * largest[part.state_of])
        ranks = jnp.where(is_tied, part.rank, len(shares))
        least_rank = jax.ops.segment_min(ranks, part.state_of, n_states)
        is_chosen = is_tied & (part.rank == least_rank[part.state_of])
        return part.sum_by_state(is_chosen[:, None] * part.learnt) > 0, floored_log(largest)

    def given(self, answers: Int[Array, "item row"], safely: bool) -> AnsweredPart:
        if not self._scores:
            return self.states.given(answers, safely)
        return _AnsweredProfiles(self, AnsweredList(self.states, answers))

    def counts(self, sums: Sums) -> Events:
        counts = self.states.counts(sums)
        if self.part.shares is not None:
            return counts
        by_profile = self._given_state * counts.states[self.part.state_of][:, None]
        return self._log_chances.zeros()._replace(
            outcomes=counts.outcomes,
            learnt=dot(self.part.learnt.T, by_profile),
            only_ready=dot(self.part.ready.T, by_profile),
        )


class _AnsweredProfiles(AnsweredPart):
    def __init__(self, prepared: PreparedProfiles, states: AnsweredList) -> None:
        self._prepared = prepared
        self._states = states
        self.log_likelihood = states.log_likelihood

    def sums(self, posterior: Float[Array, "node row"], weights: Float[Array, " row"]) -> Sums:
        return self._states.sums(posterior, weights)

    def marginals(self, posterior: Float[Array, "node row"]) -> Marginals:
        part = self._prepared.part
        n_units = part.learnt.shape[1]
        known, ready, moments = jnp.split(self._states.feature_means, [n_units, 2 * n_units])
        ability = None
        if self._prepared.population.has_ability:
            mean, mean_square = moments
            ability = mean, jnp.sqrt(jnp.maximum(mean_square - mean**2, 0))
        return self._states.marginals(posterior)._replace(
            known=known[part.unit_of_topic], ready=ready[part.unit_of_topic], ability=ability
        )

    def best(self, curves: Curves, abilities: Array, n_starts: int, of_topics: bool) -> Choice:
        if not of_topics:
            return self._states.best(curves, abilities, n_starts, of_topics)
        prepared = self._prepared
        state, log_joint = self._states.best_with(prepared.log_best_share)
        return Choice(prepared.best_profile[state].T[prepared.part.unit_of_topic], log_joint)
