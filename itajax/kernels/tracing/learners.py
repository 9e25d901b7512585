"""Given the ability, a learner's runs are independent parts. The population joins them."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp

from itajax.kernels.arrays import Planned
from itajax.kernels.mixture import in_precision
from itajax.kernels.population import Population
from itajax.kernels.tracing.lanes import Affine, states_before
from itajax.kernels.tracing.runs import Runs, Transition, answer_chances, mastery_after
from itajax.kernels.tracing.terms import ABILITY, Context, Logits, Terms, Weights, logits

if TYPE_CHECKING:
    from jaxtyping import Array, Float

N_NODES = 7  # Nine predict real logs no better, and five would leave the abilities coarse.
# A batch has room for one learner to so many attempts.
ATTEMPTS_PER_LEARNER = 8


class Batch(NamedTuple):
    """Some learners' runs, end to end. All arrays are steps × lanes."""

    context: Context
    signs: Planned  # 1 for a right answer, −1 for a wrong one and 0 for padding
    learner: Planned  # Counting from 0


class Resumed(NamedTuple):
    """What scoring needs beside a batch. The tables have nodes × places."""

    is_first: Planned  # Whether an attempt is the first of its run in this batch
    is_learners_first: Planned
    # For each place in the order of time, that in the order of runs, both flattened; and back
    by_time: Planned
    by_run: Planned
    # From earlier attempts: the odds at each run's first place, and each learner's log-likelihood
    odds: Planned | None
    evidence: Planned | None


class Prediction(NamedTuple):
    mastery: Array
    p_right: Array


class Traced(NamedTuple):
    before: Prediction  # Of each attempt, in the order of time, from the earlier ones
    odds: Float[Array, "step node lane"]  # After each attempt, in the order of runs
    evidence: Float[Array, "node learner"]  # The log-likelihood of these attempts


def population_of(terms: Terms, like: Planned) -> Population:
    has_ability = any(term.covariate == ABILITY for term in terms)
    return in_precision(Population.normal(N_NODES if has_ability else 1), like.dtype)


def log_likelihoods(terms: Terms, weights: Weights, batch: Batch) -> Float[Array, " learner"]:
    population = population_of(terms, weights.mean)
    runs = _new_runs(logits(terms, weights, batch.context), population, batch)
    return population.given(_by_learner(runs.log_likelihood, batch))[0]


def evaluate(terms: Terms, weights: Weights, batch: Batch) -> tuple[Array, Weights]:
    """Give each learner's log-likelihood, and the gradient of their sum."""
    population = population_of(terms, weights.mean)
    values, chain_rule = jax.vjp(lambda weights: logits(terms, weights, batch.context), weights)
    runs = _new_runs(values, population, batch)
    by_learner, posterior = population.given(_by_learner(runs.log_likelihood, batch))
    (gradient,) = chain_rule(runs.gradient(_at(posterior, batch.learner)))
    return by_learner, gradient


def trace(terms: Terms, weights: Weights, batch: Batch, resumed: Resumed) -> Traced:
    population = population_of(terms, weights.mean)
    values = logits(terms, weights, batch.context)
    signs = jnp.asarray(batch.signs, weights.mean.dtype)[:, None]
    runs = Runs(values, population.nodes, signs, resumed.is_first[:, None], resumed.odds)
    goes_on = ~jnp.asarray(resumed.is_learners_first)[:, None]
    in_time = _reordered(runs.log_likelihood, resumed.by_time)
    earlier = goes_on * states_before(Affine(goes_on.astype(in_time.dtype), in_time))
    if resumed.evidence is not None:
        earlier += _at(resumed.evidence, batch.learner)
    before = _prediction(population, values, runs.mastery.yes, _reordered(earlier, resumed.by_run))
    in_order = Prediction._make(x.ravel()[resumed.by_time] for x in before)
    return Traced(in_order, runs.odds, _by_learner(runs.log_likelihood, batch))


def one_attempt(terms: Terms, weights: Weights, values: Array) -> Float[Array, "2 node"]:
    """Give a run's odds after one more attempt, and that attempt's log-likelihood.

    Each array that a call takes costs more than all its sums, so `values` holds everything: the
    skill, the item, whether the run is new, the answer's sign, the covariates and the last odds.
    """
    nodes = population_of(terms, weights.mean).nodes
    skill, item, is_new, sign = values[:4, None, None]
    covariates = values[4 : -len(nodes), None, None]
    context = Context(skill.astype("int32"), item.astype("int32"), covariates, is_new > 0)
    odds = values[None, -len(nodes) :, None]
    runs = Runs(logits(terms, weights, context), nodes, sign[None], jnp.array(True), odds)
    return jnp.stack([runs.odds.ravel(), runs.log_likelihood.ravel()])


def present(
    terms: Terms, weights: Weights, context: Context, odds: Array, evidence: Array
) -> Prediction:
    """Predict attempts that are not made yet, from the `odds` after the last and the `evidence`."""
    population = population_of(terms, weights.mean)
    values = logits(terms, weights, context)
    step = Transition.of(values, population.nodes).of_odds
    return _prediction(population, values, mastery_after(step, odds).yes, evidence)


def _prediction(
    population: Population, values: Logits, mastery: Array, evidence: Array
) -> Prediction:
    posterior = jax.vmap(population.given)(evidence)[1]
    mastery = (posterior * mastery).sum(1).clip(max=1)
    guess, solve = (each.yes[:, 0] for each in answer_chances(values))
    return Prediction(mastery, guess + mastery * (solve - guess))


def _new_runs(values: Logits, population: Population, batch: Batch) -> Runs:
    signs = jnp.asarray(batch.signs, values.level.dtype)[:, None]
    return Runs(values, population.nodes, signs, batch.context.is_new[:, None])


def _as_rows(values: Float[Array, "step node lane"]) -> Float[Array, "place node"]:
    return values.swapaxes(1, 2).reshape(-1, values.shape[1])


def _by_learner(values: Array, batch: Batch) -> Float[Array, "node learner"]:
    n_learners = -(-batch.learner.size // ATTEMPTS_PER_LEARNER)
    # One number at a time is quicker than a row of nodes, for which XLA would turn the array.
    places = (
        jnp.arange(values.shape[1], dtype="int32")[None, :, None] * n_learners
        + batch.learner[:, None]
    )
    size = values.shape[1] * n_learners
    sums = jax.ops.segment_sum(values.ravel(), places.ravel(), size, mode="promise_in_bounds")
    return sums.reshape(-1, n_learners)


def _at(table: Planned, places: Planned) -> Float[Array, "step node lane"]:
    """Look up a table of nodes × places."""
    rows = (
        jnp.transpose(table).at[places].get(mode="promise_in_bounds", wrap_negative_indices=False)
    )
    return jnp.swapaxes(rows, 1, 2)


def _reordered(values: Array, places: Planned) -> Array:
    return _at(_as_rows(values).T, places)
