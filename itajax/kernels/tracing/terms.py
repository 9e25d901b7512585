"""The five log-odds of an attempt, each a sum of terms.

A term is a weight times a covariate. Its weight is a mean, to which the skill and the item may add
effects of their own. The ability is a covariate too, but it enters no answer's chance: a right
answer then multiplies the odds of mastery by the same factor above 1 at every ability.
"""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from itajax.kernels.arrays import Planned

ABILITY = "ability"


class Term(NamedTuple):
    logit: str  # "start", "learn", "forget", "level" or "gap"
    covariate: str = ""  # Empty for an intercept
    is_by_skill: bool = False
    is_by_item: bool = False

    @property
    def name(self) -> str:
        return f"{self.logit}_{self.covariate}" if self.covariate else self.logit


Terms = tuple[Term, ...]


class Weights(NamedTuple):
    """Each has a row for each of the terms that it applies to."""

    mean: Planned
    by_skill: Planned
    by_item: Planned


class Context(NamedTuple):
    """What is known of each attempt before its answer, as steps × lanes"""

    skill: Planned
    item: Planned
    covariates: Planned  # With a first axis for those of `covariates_of`
    is_new: Planned  # Whether it is the learner's very first at the skill


class Logits(NamedTuple):
    """Each is steps × 1 × lanes. To have a skill at the start is like learning it just before."""

    learn: Array  # Since the last attempt,
    forget: Array  # and after that
    learn_slope: Array  # Those two are at the ability 0, and rise by these with it.
    forget_slope: Array
    level: Array  # Midway between the log-odds of a right answer with mastery and without
    gap: Array  # Its softplus is the distance between those two.


def covariates_of(terms: Terms) -> list[str]:
    """List those that are known from the learner's earlier attempts."""
    return list(dict.fromkeys(x.covariate for x in terms if x.covariate not in ("", ABILITY)))


def logits(terms: Terms, weights: Weights, context: Context) -> Logits:
    covariates = dict(zip(covariates_of(terms), context.covariates, strict=True))
    by_skill = iter(weights.by_skill)
    by_item = iter(weights.by_item)
    zeros = jnp.zeros(context.skill.shape, weights.mean.dtype)
    sums = defaultdict[str, Array](lambda: zeros)
    slopes = defaultdict[str, Array](lambda: zeros)
    for term, weight in zip(terms, weights.mean, strict=True):
        if term.is_by_skill:
            weight += _looked_up(next(by_skill), context.skill)
        if term.is_by_item:
            weight += _looked_up(next(by_item), context.item)
        if term.covariate == ABILITY:
            slopes[term.logit] += weight
        else:
            sums[term.logit] += weight * covariates.get(term.covariate, 1)
    is_new = context.is_new
    values = Logits(
        learn=jnp.where(is_new, sums["start"], sums["learn"]),
        forget=jnp.where(is_new, -jnp.inf, sums.get("forget", zeros - jnp.inf)),
        learn_slope=jnp.where(is_new, slopes["start"], slopes["learn"]),
        forget_slope=jnp.where(is_new, 0, slopes["forget"]),
        level=sums["level"],
        gap=sums["gap"],
    )
    return Logits._make(x[:, None] for x in values)


def _looked_up(effects: Array, numbers: Planned) -> Array:
    return effects.at[numbers].get(mode="promise_in_bounds", wrap_negative_indices=False)
