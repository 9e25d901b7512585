"""What a mixture says about each learner."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple, cast

import jax
import jax.numpy as jnp
from jax import Array, lax

from itajax.kernels.answers import item_terms
from itajax.kernels.arrays import TIE
from itajax.kernels.distributions import Curves, Parameters
from itajax.kernels.mixture import Answered, Mixture, Prepared, added
from itajax.kernels.parts.base import Choice, Marginals, Mode
from itajax.kernels.parts.listed import AnsweredList, PreparedStates
from itajax.kernels.parts.profiles import ListedProfiles
from itajax.kernels.population import Population

if TYPE_CHECKING:
    from jaxtyping import Float, Int

# The search for the likeliest state starts so many standard errors from the mean ability, and
# takes so many steps from each start.
_STARTS = (-2.0, 0.0, 2.0)
_STEPS = 2


class Posterior(NamedTuple):
    """The fields of `Scores` with these names. Those that a model does not have are None."""

    log_likelihood: Array
    mastery: Array
    state: Array
    probability: Array
    entropy: Array
    state_index: Array | None = None  # The state's row in `model.structure.states`, if listed
    ready: Array | None = None
    ability: Array | None = None
    ability_se: Array | None = None
    guessing: Array | None = None
    skills: Array | None = None
    skills_ready: Array | None = None
    profile: Array | None = None
    profile_probability: Array | None = None


jax.export.register_namedtuple_serialization(Posterior, serialized_name="itajax.Posterior")


class _Likeliest(NamedTuple):
    flags: Array
    log_joint: Float[Array, " row"]  # Summed over the nodes
    place: Array | None


def posterior_kernel(
    mixture: Mixture, parameters: Parameters, marks_underflow: bool = False
) -> Callable[[Int[Array, "item row"]], Posterior]:
    """Give a function of one chunk of answers. Its results have the rows last."""
    log_chances = mixture.log_chances(parameters, scores=True)
    prepared = Prepared(mixture, log_chances, Mode(scores=True, marks_underflow=marks_underflow))
    curves = mixture.distribution.curves(parameters, log_chances)
    population = prepared.population

    def summed(answered: Answered) -> tuple[Array, Array, Array | None, Marginals]:
        marginals = added([part.marginals(answered.posterior) for part in answered.parts])
        if population.has_ability:
            ability = population.mean(answered.posterior), population.deviation(answered.posterior)
            marginals = marginals._replace(ability=ability)
        return answered.log_likelihood, answered.log_if_earnest, answered.guessing, marginals

    def of_chunk(answers: Array) -> Posterior:
        answered = prepared.given(answers)
        described = prepared.applied(summed, answers, answered)
        log_likelihood, log_if_earnest, guessing, marginals = described
        log_total = log_if_earnest - item_terms(log_chances.outcomes, answers).base

        def likeliest(of_topics: bool) -> tuple[_Likeliest, Array]:
            best = _likeliest(answered, population, curves, marginals.ability, of_topics)
            return best, _chance(jnp.exp(best.log_joint - log_total))

        state, probability = likeliest(of_topics=False)
        ability, ability_se = marginals.ability or (None, None)
        known, ready = jax.tree.map(_chance, (marginals.known, marginals.ready))
        posterior = Posterior(
            log_likelihood=log_likelihood,
            mastery=_chance(marginals.mastery),
            state=state.flags,
            probability=probability,
            entropy=jnp.maximum(marginals.entropy, 0) / math.log(2),
            state_index=state.place,
            ability=ability,
            ability_se=ability_se,
            guessing=guessing,
        )
        if not mixture.has_skills:
            return posterior._replace(ready=ready)
        profile, probability = likeliest(of_topics=True)
        return posterior._replace(
            skills=known, skills_ready=ready, profile=profile.flags, profile_probability=probability
        )

    return of_chunk


def feature_means_kernel(
    mixture: Mixture, parameters: Parameters, features: Float[Array, "state feature"]
) -> Callable[[Int[Array, "item row"]], Float[Array, "feature row"]]:
    """For free states under a skill map: each row's posterior means of some features of them."""
    listed = cast(ListedProfiles, mixture.parts[0]).listed
    log_chances = mixture.log_chances(parameters, scores=True)
    prepared = PreparedStates(listed, log_chances, Mode(scores=True), features)
    return lambda answers: AnsweredList(prepared, answers).feature_means


def _chance(value: Array) -> Array:
    """Rounding can take a chance just past 0 or 1."""
    return jnp.clip(value, 0, 1)


def _likeliest(
    answered: Answered,
    population: Population,
    curves: Curves,
    ability: tuple[Array, Array] | None,
    of_topics: bool,
) -> _Likeliest:
    """Alternate between the best state at an ability and the mean ability in that state.

    Without an ability to sum over, the parts' own best states are the answer.
    """
    settled = [part.settled_choice(answered.posterior) for part in answered.parts]

    def choose(abilities: Array, n_starts: int) -> tuple[Array, _Likeliest]:
        choices = [
            part.best(curves, abilities, n_starts, of_topics)
            if own is None
            else jax.tree.map(lambda values: jnp.tile(values, (1, n_starts)), own)
            for part, own in zip(answered.parts, settled, strict=True)
        ]
        choice: Choice = added(choices)
        log_joint, posterior = population.given(choice.log_joint)
        mean_ability = lax.stop_gradient(population.mean(posterior))
        return mean_ability, _Likeliest(choice.flags, log_joint, choice.place)

    if ability is None or not population.has_ability:
        return choose(jnp.asarray(population.nodes), 1)[1]
    mean, deviation = lax.stop_gradient(ability)
    starts = mean[None] + jnp.array(_STARTS, mean.dtype)[:, None] * deviation[None]
    _, met = lax.scan(lambda at, _: choose(at, len(_STARTS)), starts.ravel(), length=_STEPS)
    return _best_of(met, len(mean))


def _best_of(met: _Likeliest, n_rows: int) -> _Likeliest:
    """Take each row's best of all steps and starts, and of tied ones the first."""

    def candidate(step: int, start: int) -> _Likeliest:
        rows = slice(start * n_rows, (start + 1) * n_rows)
        return jax.tree.map(lambda values: values[step, ..., rows], met)

    best, *others = (candidate(i, k) for i in range(_STEPS) for k in range(len(_STARTS)))
    for other in others:
        is_better = other.log_joint > best.log_joint + TIE
        best = _Likeliest(
            jnp.where(is_better[None], other.flags, best.flags),
            jnp.where(is_better, other.log_joint, best.log_joint),
            None,
        )
    return best
