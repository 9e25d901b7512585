"""What a model with an ability leaves unexplained between items, and what its pairs explain."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple, cast

import jax.numpy as jnp

from itajax.kernels.arrays import dot, spread
from itajax.kernels.circuits import MASTERED
from itajax.kernels.distributions import Parameters
from itajax.kernels.mixture import Answered, Mixture, Prepared
from itajax.kernels.parts.base import Mode
from itajax.kernels.parts.linked import AnsweredLinkedUnits
from itajax.kernels.parts.lone import AnsweredLoneItems

if TYPE_CHECKING:
    from jaxtyping import Array, Float, Int

_TINY = 1e-300  # Keeps a quotient of two zeros at 0


class RowDependence(NamedTuple):
    # Each answer less its chance given the ability and the other answers: the posterior mean,
    residual: Float[Array, "item row"]
    # and how that changes with one standard error of the ability
    drift: Float[Array, "item row"]
    evidence: Float[Array, "pair row"]


def dependence_kernel(
    mixture: Mixture,
    parameters: Parameters,
    pairs: Int[Array, "2 pair"],
    marks_underflow: bool = False,
) -> Callable[[Int[Array, "item row"]], RowDependence]:
    """The parts are the lone items and, if there are any, the linked ones.

    `pairs` holds prerequisites and their items, by their places among the linked items.
    """
    mode = Mode(marks_underflow=marks_underflow)
    prepared = Prepared(mixture, mixture.log_chances(parameters), mode)
    population = mixture.population
    eta = parameters["eta"][:, None]
    reach = 1 - parameters["beta"][:, None] - eta

    def describe(answered: Answered) -> tuple[Array, Array, Array]:
        """Average each item's chance of mastery without its own answer, also against ability."""
        posterior = answered.posterior
        offsets = population.nodes[:, None] - population.mean(posterior)[None]
        standardised = offsets / (population.deviation(posterior)[None] + 1e-12)
        g = cast(AnsweredLoneItems, answered.parts[0]).prepared.g
        mastery = dot(g, posterior)
        trend = dot(g, posterior * standardised)
        if len(answered.parts) == 1:
            return mastery, trend, jnp.zeros((pairs.shape[1], posterior.shape[1]))
        linked = cast(AnsweredLinkedUnits, answered.parts[1])
        weighed = posterior[None] * _without_own_answer(linked)
        mastery += spread(weighed.sum(1), linked.part.items, len(g))
        trend += spread((weighed * standardised[None]).sum(1), linked.part.items, len(g))
        return mastery, trend, _evidence(linked, posterior, pairs)

    def of_chunk(answers: Array) -> RowDependence:
        mastery, trend, evidence = prepared.describe(describe, answers)
        is_answered = answers != 0
        residual = (answers > 0) - eta - reach * mastery
        return RowDependence(is_answered * residual, is_answered * reach * trend, evidence)

    return of_chunk


def _without_own_answer(linked: AnsweredLinkedUnits) -> Float[Array, "item node row"]:
    has = linked.flows[MASTERED][linked.part.class_of_item]
    unbiased = has * jnp.exp(-linked.terms.log_ratio)[:, None]
    return unbiased / (unbiased + _rest(1, has) + _TINY)


def _evidence(linked: AnsweredLinkedUnits, posterior: Array, pairs: Array) -> Array:
    """Give the log-likelihood that is lost if a pair's two classes are made independent.

    That is given the ability and all other answers, with each class keeping its own chance of
    mastery. Two equivalent items stand for the second one and the rest of their class.
    """
    classes = linked.part.class_of_item[pairs]
    is_one_class = (classes[0] == classes[1])[:, None]
    log_lower, log_upper = linked.log_ratio[classes]
    log_upper = jnp.where(is_one_class, linked.terms.log_ratio[pairs[1]], log_upper)
    log_lower = jnp.where(is_one_class, log_lower - log_upper, log_lower)
    # The likelihood ratios of the two classes' answers
    lower = jnp.exp(log_lower)[:, None]
    upper = jnp.exp(log_upper)[:, None]
    # The posterior of the pair's three states, with those answers taken out
    has_lower, has_upper = linked.flows[MASTERED][classes] * posterior[None, None]
    neither = _rest(posterior[None], has_lower)
    only_lower = _rest(has_lower, has_upper) / lower
    both = has_upper / (lower * upper)
    of_lower = neither + (only_lower + both) * lower
    of_upper = neither + only_lower + both * upper
    return -jnp.log((of_lower * of_upper / (neither + only_lower + both + _TINY)).sum(1))


def _rest(whole: Array | int, part: Array) -> Array:
    return jnp.maximum(whole - part, 0)
