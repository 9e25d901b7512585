"""Listed states that are cut in halves give the results of the literal sum."""

import jax
import numpy as np
import pytest
from jax.test_util import check_grads
from scipy.special import logsumexp

import itajax
from itajax import BLIM, KnowledgeStructure, SurmiseRelation, kernels
from itajax.data.patterns import Patterns
from itajax.kernels import halves
from itajax.models.inference.derivatives import observed_information
from tests import naive_models as naive
from tests.samples import ml_blim, simulated


def chains(n_chains, length):
    return SurmiseRelation(np.kron(np.eye(n_chains), np.tri(length))).structure()


def crossed(n_items):
    """Two long chains, of which the second may be at most a few items behind or ahead."""
    steps = np.arange(n_items // 2 + 1)
    pairs = np.argwhere(abs(steps[:, None] - steps[None]) < 20)
    return KnowledgeStructure((steps[None, None, 1:] <= pairs[..., None]).reshape(len(pairs), -1))


def skill_map():
    needs = np.vstack([np.eye(8), np.eye(8) + np.eye(8, k=1)])
    return KnowledgeStructure.from_skill_map(needs)


def model_on(structure, low=0.03, high=0.2):
    rng = np.random.default_rng(0)
    errors = rng.uniform(low, high, (2, len(structure.items)))
    model = BLIM(structure, *errors, rng.dirichlet(np.ones(len(structure))))
    assert model.summation.mixture.parts[0].halves is not None
    return model


def log_joint(model, data):
    right = np.where(model.structure.states, 1 - model.beta, model.eta)
    wrong = np.where(model.structure.states, model.beta, 1 - model.eta)
    return (data == 1) @ np.log(right).T + (data == 0) @ np.log(wrong).T + np.log(model.pi)[None]


def with_strangers(model):
    """Add rows far from every state: random ones, and each half of the items solved alone."""
    m = len(model.items)
    one_half = np.arange(m) < m // 2
    random = np.random.default_rng(1).random((20, m)) < 0.5
    return np.vstack([simulated(model, 300, missing=0.2), random, one_half, ~one_half])


CASES = {
    "chains": lambda: model_on(chains(4, 3)),
    "skills": lambda: model_on(skill_map()),
    "200 items": lambda: model_on(crossed(200)),
    "rates near 0": lambda: model_on(crossed(200), 1e-12, 1e-9),
}


@pytest.mark.exhaustive
@pytest.mark.parametrize("name", CASES)
def test_scores_and_gradients_are_the_literal_ones(name):
    model = CASES[name]()
    data, states = with_strangers(model), model.structure.states
    logs, scores = log_joint(model, data), model.score(data)
    totals = logsumexp(logs, axis=1)
    posterior = np.exp(logs - totals[:, None])
    np.testing.assert_allclose(scores.log_likelihood, totals, rtol=1e-11, atol=1e-9)
    np.testing.assert_allclose(scores.mastery, posterior @ states, atol=1e-9)
    np.testing.assert_allclose(scores.probability, posterior.max(axis=1), atol=1e-9)
    np.testing.assert_allclose(scores.entropy, naive.entropy(posterior), atol=1e-8)
    np.testing.assert_array_equal(scores.state, states[logs.argmax(axis=1)])
    np.testing.assert_array_equal(model.score(data[:5]).mastery, scores.mastery[:5])

    weights = np.linspace(0, 2, len(data))
    with jax.enable_x64(True):
        value, (by_beta, by_eta, by_pi) = jax.value_and_grad(
            kernels.blim_log_likelihood, (0, 1, 2)
        )(model.beta, model.eta, model.pi, states, data, weights)
    has, lacks = posterior @ states, posterior @ ~states
    assert float(value) == pytest.approx(weights @ totals)
    np.testing.assert_allclose(by_pi, weights @ posterior / model.pi, rtol=1e-8, atol=1e-9)
    for found, rate, chance, event in (
        (by_beta, model.beta, has, 0),
        (by_eta, model.eta, lacks, 1),
    ):
        hits, misses = (weights @ (chance * (data == answer)) for answer in (event, 1 - event))
        np.testing.assert_allclose(found, hits / rate - misses / (1 - rate), rtol=1e-7, atol=1e-6)


def test_float32_survives_sums_that_underflow():
    model = CASES["200 items"]()
    data = with_strangers(model)
    with itajax.using(precision="float32"):
        narrow = model.score(data)
    np.testing.assert_allclose(narrow.mastery, model.score(data).mastery, atol=1e-3)


@pytest.mark.parametrize("precision", ["float32", "float64"])
def test_of_tied_states_the_first_is_the_likeliest(precision):
    model = BLIM(skill_map(), 0.1, 0.1)
    data = simulated(model, 300, missing=0.4)
    logs = log_joint(model, data)
    first = np.argmax(logs > logs.max(axis=1, keepdims=True) - 1e-9, axis=1)
    with itajax.using(precision=precision):
        np.testing.assert_array_equal(model.score(data).state, model.structure.states[first])


@pytest.mark.exhaustive
def test_the_public_kernel_under_jit_hessian_and_vmap():
    model = CASES["chains"]()
    data = simulated(model, 100, missing=0.2)

    def value(beta, states=model.structure.states):
        return kernels.blim_log_likelihood(beta, model.eta, model.pi, states, data)

    with jax.enable_x64(True):
        check_grads(jax.jit(value), (model.beta,), 2, ["rev"], eps=1e-6, atol=1e-4, rtol=1e-5)
        # Traced states cannot be cut.
        betas, hessians = np.array([model.beta, model.eta]), jax.vmap(jax.hessian(value), (0, None))
        plain = jax.jit(hessians)(betas, model.structure.states)
        np.testing.assert_allclose(hessians(betas, model.structure.states), plain, atol=1e-8)


@pytest.mark.exhaustive
def test_fits_and_their_information_are_those_of_the_plain_list(monkeypatch):
    model = CASES["chains"]()
    data = itajax.Responses(simulated(model, 600, missing=0.1), weights=np.linspace(1, 3, 600))

    def results():
        fit = ml_blim(data, model.structure, starts=2, pi_prior=2)
        information = observed_information(
            fit.model.with_parameters(**model.parameters), fit.problem.layout, Patterns.of(data)
        )
        return fit.pi, fit.goodness_of_fit(3).replicates, information

    by_halves = results()
    monkeypatch.setattr(halves, "_LEAST_STATES", 10**6)
    for found, expected in zip(by_halves, results(), strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-3, atol=1e-6)


def test_the_halves_need_no_more_memory_than_the_list():
    model = model_on(chains(3, 12))
    data = simulated(model, 600)

    def value(beta, states=model.structure.states):
        return kernels.blim_log_likelihood(beta, model.eta, model.pi, states, data)

    def scratch_bytes(*arguments):
        compiled = jax.jit(jax.hessian(value)).lower(*arguments).compile()
        return compiled.memory_analysis().temp_size_in_bytes

    assert scratch_bytes(model.beta) < 3 * scratch_bytes(model.beta, model.structure.states)


def test_random_states_are_not_cut():
    assert halves.halves_of(np.random.default_rng(0).random((500, 30)) < 0.5) is None
