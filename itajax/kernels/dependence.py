"""What a model with an ability leaves unexplained between items, and what its pairs explain."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple, cast

import jax.numpy as jnp

from itajax.kernels.answers import by_sign
from itajax.kernels.circuits import MASTERED
from itajax.kernels.distributions import Parameters
from itajax.kernels.mixture import Answered, Mixture, Prepared, added
from itajax.kernels.parts.base import Mode
from itajax.kernels.parts.linked import AnsweredLinkedUnits

if TYPE_CHECKING:
    from jaxtyping import Array, Float, Int

_TINY = 1e-300  # Keeps a quotient of two zeros at 0


class RowDependence(NamedTuple):
    # Each answer less its chance given the ability and the other answers: the posterior mean,
    residual: Float[Array, "item row"]
    # and how that changes with one standard error of the ability
    drift: Float[Array, "item row"]
    # Each answer's log-probability given all the others
    log_prediction: Float[Array, "item row"]
    evidence: Float[Array, "pair row"]


def dependence_kernel(
    mixture: Mixture,
    parameters: Parameters,
    pairs: Int[Array, "2 pair"] | None,
    marks_underflow: bool = False,
) -> Callable[[Int[Array, "item row"]], RowDependence]:
    """`pairs` holds prerequisites and their items, by their places in the linked part.

    That is the second part, if there are any pairs. Those who guess at random count for nothing.
    """
    log_chances = mixture.log_chances(parameters)
    prepared = Prepared(mixture, log_chances, Mode(marks_underflow=marks_underflow))
    population = mixture.population
    slips, solves, guesses, fails = (jnp.exp(x)[:, None] for x in log_chances.outcomes)

    def describe(answered: Answered) -> RowDependence:
        answers = answered.answers
        posterior = answered.posterior
        earnest = answered.earnest[None]
        offsets = population.nodes[:, None] - population.mean(posterior)[None]
        standardised = offsets / (population.deviation(posterior)[None] + 1e-12)
        level = added([part.mastery_from_others(posterior) for part in answered.parts])
        trend = added([x.mastery_from_others(posterior * standardised) for x in answered.parts])
        reach = solves - guesses
        counts = earnest * (answers != 0)

        # 1 / P(an answer | the others) is the posterior mean of 1 / P(that answer | the state).
        mastery = added([part.marginals(posterior).mastery for part in answered.parts])
        inverse = mastery / by_sign(answers, solves, slips, 1)
        inverse += (1 - mastery) / by_sign(answers, guesses, fails, 1)
        if (guessers := log_chances.guessers) is not None:
            if_guessed = by_sign(answers, jnp.exp(guessers.right), jnp.exp(guessers.wrong), 1)
            inverse = earnest * inverse + (1 - earnest) / if_guessed

        evidence = jnp.zeros((0, answers.shape[1]))
        if pairs is not None:
            linked = cast(AnsweredLinkedUnits, answered.parts[1])
            evidence = earnest * _evidence(linked, posterior, pairs)
        residual = (answers > 0) - guesses - reach * level
        return RowDependence(counts * residual, counts * reach * trend, -jnp.log(inverse), evidence)

    return lambda answers: prepared.applied(describe, answers)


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
