"""The five log-odds of an attempt, each a sum of terms.

A term is a weight times a covariate. Its weight is a mean, to which the skill and the item may add
effects of their own. The ability is a covariate too, but it enters no answer's chance: a right
answer then multiplies the odds of mastery by the same factor above 1 at every ability.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import jax.numpy as jnp

from itajax.kernels.arrays import Planned

if TYPE_CHECKING:
    from jaxtyping import Array, Float

ABILITY = "ability"


class Term(NamedTuple):
    logit: str  # A field of `Logits`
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
    """Each is steps × nodes × lanes, with one node if the ability does not enter."""

    start: Array  # Of mastery before the first attempt
    learn: Array  # Since the last attempt,
    forget: Array  # and after that
    level: Array  # Midway between the log-odds of a right answer with mastery and without
    gap: Array  # Its softplus is the distance between those two.


def covariates_of(terms: Terms) -> list[str]:
    """List those that are known from the learner's earlier attempts."""
    return list(dict.fromkeys(x.covariate for x in terms if x.covariate not in ("", ABILITY)))


def logits(
    terms: Terms, weights: Weights, context: Context, nodes: Float[Array, " node"]
) -> Logits:
    known = zip(covariates_of(terms), context.covariates, strict=True)
    covariates = {name: values[:, None] for name, values in known} | {ABILITY: nodes[None, :, None]}
    by_skill = iter(weights.by_skill)
    by_item = iter(weights.by_item)
    zeros = jnp.zeros(context.skill.shape, nodes.dtype)[:, None]
    sums = dict.fromkeys(Logits._fields, zeros)
    # The ability comes last, so that the other terms are added once for all nodes.
    of_ability = {}
    for term, mean in zip(terms, weights.mean, strict=True):
        weight = mean
        if term.is_by_skill:
            weight += _looked_up(next(by_skill), context.skill)
        if term.is_by_item:
            weight += _looked_up(next(by_item), context.item)
        if term.covariate == ABILITY:
            of_ability[term.logit] = weight * covariates[ABILITY]
        else:
            sums[term.logit] += weight * covariates[term.covariate] if term.covariate else weight
    if not any(term.logit == "forget" for term in terms):
        sums["forget"] -= jnp.inf
    return Logits(**sums | {name: sums[name] + x for name, x in of_ability.items()})


def _looked_up(effects: Array, numbers: Planned) -> Array:
    return effects.at[numbers].get(mode="promise_in_bounds", wrap_negative_indices=False)[:, None]
