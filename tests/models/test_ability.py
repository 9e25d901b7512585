import json

import jax
import numpy as np
import pytest
from jax.test_util import check_grads

import itajax
from itajax import AbilitySLM, InputError, SurmiseRelation, fit_slm, kernels
from itajax.data.patterns import Patterns
from itajax.models.inference.dependence import Dependence
from tests import naive_models as naive
from tests.samples import flat, simulated, structure_of

# A diamond, two equivalent items that need nothing, and two lone items
PAIRS = [(0, 2), (0, 3), (2, 5), (3, 5), (4, 7), (7, 4)]


def model_on(pairs, n_items=8, nodes=16, seed=0):
    relation, rng = SurmiseRelation.from_pairs(pairs, range(n_items)), np.random.default_rng(seed)
    slope, intercept = rng.uniform([[0.7], [-0.5]], 2, (2, n_items))[:, relation.class_index]
    return AbilitySLM(relation, *rng.uniform(0.03, 0.2, (2, n_items)), slope, intercept, nodes)


@pytest.mark.slow
@pytest.mark.parametrize("pairs", [PAIRS, []], ids=["pairs", "no pairs"])
def test_every_quantity_equals_the_sum_over_states_and_nodes(pairs, tmp_path):
    model = model_on(pairs)
    data = simulated(model, 200, missing=0.25)
    states, ready, nodes, together = naive.ability_joint(model, data)
    totals, scores = together.sum(axis=(1, 2)), model.score(data)
    by_node, by_state = (together.sum(axis=axis) / totals[:, None] for axis in (2, 1))
    found = [np.flatnonzero((states == state).all(axis=1))[0] for state in scores.state]
    expected = {
        "log_likelihood": np.log(totals),
        "mastery": by_state @ states,
        "ready": by_state @ ready,
        "ability": by_node @ nodes,
        "ability_se": np.sqrt(by_node @ nodes**2 - (by_node @ nodes) ** 2),
        "entropy": (by_node * naive.entropy(together / together.sum(axis=2, keepdims=True))).sum(1),
        "probability": by_state[np.arange(200), found],
        "outer_fringe": ready[found],
    }
    for field, values in expected.items():
        np.testing.assert_allclose(getattr(scores, field), values, atol=1e-10, err_msg=field)
    assert np.mean(found == by_state.argmax(axis=1)) >= 0.99
    right = np.where(states, 1 - model.beta, model.eta)
    np.testing.assert_allclose(model.predict(data), by_state @ right)
    assert {"ability", "ability_se"} <= set(scores.to_frame())
    drawn = model.simulate(40_000, return_states=True)[1]
    np.testing.assert_allclose(drawn.mean(axis=0), model.score({}).mastery[0], atol=0.01)
    model.save(tmp_path / "model.json")
    loaded = itajax.load_model(tmp_path / "model.json")
    assert (json.loads(loaded.to_json())["version"], loaded.nodes) == (2, 16)
    np.testing.assert_array_equal(loaded.score(data).ability, scores.ability)


def test_with_slopes_of_zero_it_is_the_slm():
    given = model_on(PAIRS)
    model, data = (
        given.with_parameters(slope=0 * given.parameters["slope"]),
        simulated(given, 50, missing=0.2),
    )
    plain = itajax.SLM(model.relation, model.beta, model.eta, 1 / (1 + np.exp(-model.intercept)))
    for field in ("log_likelihood", "entropy", "state", "probability", "inner_fringe"):
        np.testing.assert_allclose(*(getattr(m.score(data), field) for m in (model, plain)))
    assert model.next_item(data).tolist() == plain.next_item(data).tolist()


@pytest.mark.slow
def test_answers_too_unlikely_for_plain_floats():
    chain = SurmiseRelation(np.triu(np.ones((60, 60))))
    data = np.array([np.arange(60) % 2, np.ones(60)])
    scores = AbilitySLM(chain, 1e-12, 1e-12, 0, 2).score(data)
    plain = itajax.SLM(chain, 1e-12, 1e-12, 1 / (1 + np.exp(-2))).score(data)
    assert scores.log_likelihood[0] < -750
    np.testing.assert_allclose(scores.log_likelihood, plain.log_likelihood)
    np.testing.assert_allclose(scores.mastery, plain.mastery, atol=1e-9)


@pytest.mark.exhaustive
@pytest.mark.parametrize("pairs", [PAIRS, []], ids=["pairs", "no pairs"])
def test_the_public_kernel(pairs):
    model = model_on(pairs)
    data, weights = simulated(model, 40, missing=0.2), np.linspace(0, 2, 40)
    point, circuit = (model.beta, model.eta, model.slope, model.intercept), model.relation.circuit

    @jax.jit
    def value(*point):
        return kernels.ability_log_likelihood(*point, circuit if pairs else None, data, weights, 16)

    with jax.enable_x64(True):
        assert float(value(*point)) == pytest.approx(weights @ model.score(data).log_likelihood)
        check_grads(value, point, 1, ["rev"], eps=1e-6, atol=1e-5, rtol=1e-5)
        check_grads(jax.grad(value, 2), point, 1, ["fwd"], eps=1e-6, atol=1e-4)


def test_doubling_the_nodes_changes_next_to_nothing_at_300_items():
    rng = np.random.default_rng(0)
    slope = rng.uniform(1, 2.5, 300)
    model = AbilitySLM(
        SurmiseRelation(np.eye(300)), 0.02, 0.05, slope, slope * rng.normal(size=300)
    )
    data = simulated(model, 250)
    coarse, fine = (m.score(data) for m in (model, model.with_nodes(2 * model.nodes)))
    assert np.abs(coarse.log_likelihood - fine.log_likelihood).max() < 1e-3


@pytest.mark.exhaustive
def test_simulated_parameters_are_recovered(optimised):
    model = model_on(PAIRS, nodes=None)
    data = simulated(model, 30_000, missing=0.05)
    fit = fit_slm(data, model.relation, 1, ability=True)
    table = fit.standard_errors()
    errors = (table["estimate"] - flat(model)) / table["se"]
    assert fit.converged
    assert fit.log_likelihood == pytest.approx(fit.model.score(data).log_likelihood.sum())
    assert errors.count() == 30
    assert errors.abs().max() < 3.5
    assert table["se"].filter(like="slope").median() < 0.25
    assert json.loads(json.dumps(fit.to_dict(), allow_nan=False))["slope"] == fit.slope.tolist()
    assert "intercept (SE)" in fit.summary()


def test_constraints_and_weights_give_the_rasch_model():
    rng = np.random.default_rng(0)
    truth = AbilitySLM(SurmiseRelation(np.eye(8)), 0, 0, 1.3, rng.normal(size=8))
    data = simulated(truth, 4000)
    options = {"fixed_beta": 0, "fixed_eta": 0, "tied_slope": True, "method": "ml", "starts": 2}
    fit = fit_slm(
        itajax.Responses(data, weights=[2] * 4000, weight_kind="counts"), ability=True, **options
    )
    table = fit.standard_errors()
    assert (fit.n_parameters, fit.converged, len(set(fit.slope))) == (9, True, 1)
    assert fit.log_likelihood == pytest.approx(2 * fit.model.score(data).log_likelihood.sum())
    np.testing.assert_allclose(np.r_[fit.slope, fit.intercept], flat(truth)[16:], atol=0.15)
    bootstrap = fit.standard_errors("bootstrap", replicates=100)
    np.testing.assert_allclose(bootstrap["se"], table["se"], rtol=0.3)


def test_small_samples_get_finite_slopes_by_default():
    data = simulated(model_on([]), 30)
    data[:, 0], data[:, 1] = 1, np.nan
    fit = fit_slm(data, ability=True)
    assert fit.converged
    assert np.abs(fit.slope).max() < 5
    assert "nan" not in fit.summary()


def test_a_pairs_evidence_is_its_definition():
    model = model_on(PAIRS)
    data = simulated(model, 60, missing=0.2)
    found = Dependence.of(model, Patterns.of(data))
    assert len(found.pairs) == 5
    for pair, evidence in zip(found.pairs, found.evidence, strict=True):
        others = np.where(np.isin(np.arange(8), pair), np.nan, data)
        states, _, _, without = naive.ability_joint(model, others)
        apart = at_nodes = without.sum(axis=2)
        for item in pair:
            alone = np.where(np.arange(8) == item, data, np.nan)
            own = naive.joint(states, model.beta, model.eta, 1, alone)
            apart = apart * (without * own[:, None]).sum(axis=2) / at_nodes
        expected = model.score(data).log_likelihood - np.log(apart.sum(axis=1))
        assert evidence == pytest.approx(expected.sum())


def test_refusals():
    either = structure_of(["", "a", "b", "ab", "ac", "bc", "abc"])
    with pytest.raises(InputError, match="needs a relation"):
        fit_slm(np.eye(3), either, ability=True)
    with pytest.raises(InputError, match="must share slope"):
        AbilitySLM(SurmiseRelation(np.ones((2, 2))), 0.1, 0.1, [1, 2], 0)
    with pytest.raises(InputError, match="must be numbers"):
        AbilitySLM(SurmiseRelation(np.eye(2)), 0.1, 0.1, np.nan, 0)
    with pytest.raises(InputError, match="one of map, ml"):
        fit_slm(np.eye(3), ability=True, method="em")


def test_a_smoothed_fit_and_a_plain_one_have_the_same_maximum():
    names = tuple(f"q{k}" for k in range(12))
    truth = AbilitySLM(SurmiseRelation.empty(names), 0.05, 0.1, 1.3, np.linspace(-1.5, 1.5, 12))
    data = truth.simulate(5_000)
    fits = [fit_slm(data, None, 1, ability=True, method=method) for method in ("map", "ml")]
    table = itajax.compare_models(fits)
    assert table["converged"].all()
    assert table["delta_aic"].max() < 0.02
    hurried = fit_slm(data, None, 1, ability=True, max_passes=3)
    assert "without smoothing did not converge" in hurried.summary()
