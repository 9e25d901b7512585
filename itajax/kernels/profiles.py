"""Profiles of skills. Answers depend on a profile only through the items that it masters."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import jax.numpy as jnp

from itajax.kernels import blim
from itajax.kernels.answers import floored_log, lifted
from itajax.kernels.halves import StateList

if TYPE_CHECKING:
    from jaxtyping import Array, Bool, Float, Int

# Profiles of one state whose probabilities differ by a smaller share than this are tied.
_TIE = 5e-3


class Posterior(NamedTuple):
    likeliest: Int[Array, " row"]  # Of the states
    probability: Float[Array, " row"]
    mastery: Float[Array, "item row"]
    entropy: Float[Array, " row"]
    log_likelihood: Float[Array, " row"]
    skills: Float[Array, "unit row"]
    skills_ready: Float[Array, "unit row"]
    profile: Bool[Array, "unit row"]
    profile_probability: Float[Array, " row"]
    ability: Float[Array, " row"] | None = None
    ability_se: Float[Array, " row"] | None = None


def by_state(
    chances: Float[Array, " profile"], flags: Any, listed: StateList
) -> tuple[Float[Array, " state"], Float[Array, " profile"]]:
    """Give each state's probability, and each profile's share of its state's."""
    chances = flags.is_state * lifted(chances)
    pi = jax.ops.segment_sum(chances, flags.state_of, len(listed.states))
    return pi, chances / pi[flags.state_of]


def posterior(
    beta: Float[Array, " item"],
    eta: Float[Array, " item"],
    chances: Float[Array, " profile"],
    moments: Float[Array, "profile 2"] | None,
    flags: Any,
    listed: StateList,
) -> Callable[[Int[Array, "item row"]], Posterior]:
    """`moments` are the means of an ability and of its square."""
    (pi, shares), n_units = by_state(chances, flags, listed), flags.learnt.shape[1]
    grouping = {"segment_ids": flags.state_of, "num_segments": len(pi)}
    values = jnp.hstack([flags.learnt, flags.ready, *([] if moments is None else [moments])])
    features = jax.ops.segment_sum(shares[:, None] * values, **grouping)
    largest = jnp.maximum(jax.ops.segment_max(shares, **grouping), 0)
    # Each state stands for its likeliest profile, and of tied ones for the first by `rank`.
    is_tied = flags.is_state & (shares >= (1 - _TIE) * largest[flags.state_of])
    least_rank = jax.ops.segment_min(jnp.where(is_tied, flags.rank, len(shares)), **grouping)
    is_chosen = is_tied & (flags.rank == least_rank[flags.state_of])
    chosen = jax.ops.segment_sum(is_chosen[:, None] * flags.learnt, **grouping) > 0
    describe = blim.posterior(beta, eta, pi, pi > 0, listed, features, floored_log(largest))

    def with_skills(answers: Array) -> Posterior:
        found = describe(answers)._asdict()
        means, (state, probability) = found.pop("means"), found.pop("favoured")
        skills, ready = jnp.split(jnp.clip(means[: 2 * n_units], 0, 1), 2)
        if moments is not None:
            found["ability"] = means[-2]
            found["ability_se"] = jnp.sqrt(jnp.maximum(means[-1] - means[-2] ** 2, 0))
        best = {"profile": chosen[state].T, "profile_probability": probability}
        return Posterior(skills=skills, skills_ready=ready, **best, **found)

    return with_skills
