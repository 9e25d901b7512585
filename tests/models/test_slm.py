import json

import jax
import numpy as np
import pytest
from hypothesis import given
from jax.test_util import check_grads

import itajax
from itajax import SLM, InputError, SurmiseRelation
from itajax.models.fitting import ridge
from itajax.models.parameters.tables import entry_names
from tests import naive_models as naive
from tests.samples import counted, flat, ml_slm, quasi_orders, simulated, structure_of

# Either a or b opens c: a learning space that no relation describes.
EITHER = structure_of(["", "a", "b", "ab", "ac", "bc", "abc", "abcd"])


def random_model(seed, n_items, density, twins=2):
    rng = np.random.default_rng(seed)
    pairs = np.triu(rng.random((n_items, n_items)) < density)
    for i in rng.integers(0, n_items - 1, twins):
        pairs[i, i + 1] = pairs[i + 1, i] = True
    order = rng.permutation(n_items)
    relation = SurmiseRelation.closure(pairs[np.ix_(order, order)])
    g = rng.uniform(0.5, 0.95, n_items)[relation.class_index]
    return SLM(relation, *rng.uniform(0.03, 0.2, (2, n_items)), g)


def layers(*sizes):
    depth = np.repeat(np.arange(len(sizes)), sizes)
    return SurmiseRelation.closure(depth[:, None] < depth[None])


MODELS = {
    "sparse": lambda: random_model(0, 14, 0.12),
    "medium": lambda: random_model(1, 14, 0.25),
    "dense": lambda: random_model(2, 13, 0.5),
    "twins": lambda: random_model(3, 9, 0.2, twins=5),
    "unrelated": lambda: random_model(4, 5, 0, twins=0),
    "many prerequisites": lambda: SLM(layers(10, 3, 1), 0.1, 0.15, np.linspace(0.95, 0.6, 14)),
    "one item": lambda: SLM(layers(1), 0.1, 0.2, 0.6),
    "learning space": lambda: SLM(EITHER, 0.1, 0.2, [0.6, 0.7, 0.8, 0.55]),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", MODELS)
def test_every_quantity_equals_enumeration(name, tmp_path):
    model = MODELS[name]()
    listed = name == "learning space"
    states = EITHER.states if listed else naive.down_sets(model.relation.matrix)
    pi, ready = naive.learning_probabilities(states, model.g)
    data = simulated(model, 150, missing=0.25)
    together, scores = naive.joint(states, model.beta, model.eta, pi, data), model.score(data)
    posterior = together / together.sum(axis=1, keepdims=True)
    structure = itajax.KnowledgeStructure(states)
    found = [structure.index(np.flatnonzero(state)) for state in scores.state]
    expected = {
        "log_likelihood": np.log(together.sum(axis=1)),
        "probability": posterior.max(axis=1),
        "mastery": posterior @ states,
        "ready": posterior @ ready,
        "entropy": naive.entropy(posterior),
        "inner_fringe": structure.fringes()[0][found],
        "outer_fringe": ready[found],
    }
    for field, values in expected.items():
        np.testing.assert_allclose(getattr(scores, field), values, atol=1e-11, err_msg=field)
    np.testing.assert_allclose(posterior[np.arange(150), found], posterior.max(axis=1))
    np.testing.assert_allclose(model.to_blim().score(data).mastery, scores.mastery, atol=1e-11)
    assert model.next_item(data).tolist() == model.to_blim().next_item(data).tolist()
    drawn = model.simulate(20_000, return_states=True)[1]
    np.testing.assert_allclose(drawn.mean(axis=0), pi @ states, atol=0.015)
    if not listed:
        assert model.relation.n_states == len(states)
        apart = (data[:, None] == ~states[None]).sum(axis=2)
        np.testing.assert_array_equal(model.relation.distance_to_states(data), apart.min(axis=1))
    model.save(tmp_path / "model.json")
    loaded = itajax.load_model(tmp_path / "model.json")
    np.testing.assert_array_equal(flat(loaded), flat(model))
    assert (loaded.relation, loaded.structure) == (model.relation, model.structure)


@given(quasi_orders(9))
def test_states_are_counted_without_a_list(matrix):
    assert SurmiseRelation(matrix).n_states == len(naive.down_sets(matrix))


@pytest.mark.parametrize("seed", range(12))
def test_counts_where_prerequisites_must_be_joined(seed):
    rng = np.random.default_rng(seed)
    pairs = np.zeros((18, 18), bool)
    pairs[:9, 9:15], pairs[9:15, 15:] = rng.random((9, 6)) < 0.7, rng.random((6, 3)) < 0.7
    relation = SurmiseRelation.closure(pairs)
    assert relation.n_states == len(relation.structure())


def test_many_prerequisites_stay_cheap_and_counts_stay_exact():
    relation = layers(100, 60, 1)
    assert relation.n_states == 2**100 + 2**60
    assert relation.circuit.gates.size // 4 < 10_000
    assert "e+" in SLM(SurmiseRelation(np.eye(1100)), 0.1, 0.1, 0.5).describe()


def test_a_wide_diagram_is_refused_with_its_items():
    pairs = np.zeros((130, 130), bool)
    pairs[:60, 60:120] = np.random.default_rng(0).random((60, 60)) < 0.15
    relation = SurmiseRelation.closure(
        pairs, [f"wide{k}" if k < 120 else f"lone{k}" for k in range(130)]
    )
    with pytest.raises(InputError, match=r"too wide.*: wide\d+, wide") as refusal:
        ml_slm(np.zeros((3, 130)), relation)
    assert "lone" not in str(refusal.value)
    assert not relation.is_within(10_000)


def test_the_blim_points_to_the_slm():
    with pytest.raises(InputError, match="use fit_slm"):
        itajax.fit_blim(np.zeros((3, 30)), SurmiseRelation(np.eye(30)))


def test_answers_too_unlikely_for_plain_floats():
    chain = SLM(layers(*[1] * 200), 1e-9, 1e-9, 0.99)
    data = np.array([np.arange(200) % 2, np.ones(200)])
    scores, listed = chain.score(data), chain.to_blim().score(data)
    assert scores.log_likelihood[0] < -1500
    np.testing.assert_allclose(scores.log_likelihood, listed.log_likelihood)
    np.testing.assert_allclose(scores.mastery, listed.mastery, atol=1e-9)
    np.testing.assert_array_equal(chain.score(data[1:]).mastery, scores.mastery[1:])


@pytest.mark.exhaustive
def test_the_kernel_under_jit_grad_and_hessian():
    model = random_model(5, 6, 0.3, twins=1)
    data, g = simulated(model, 200, missing=0.2), model.g[model.relation.first_of_classes]

    def value(beta, eta, g):
        return itajax.kernels.slm_log_likelihood(beta, eta, g, model.relation.circuit, data)

    with jax.enable_x64(True):
        assert float(value(model.beta, model.eta, g)) == pytest.approx(
            model.score(data).log_likelihood.sum()
        )
        check_grads(jax.jit(value), (model.beta, model.eta, g), 1, eps=1e-6, atol=1e-5, rtol=1e-5)
        check_grads(
            jax.jit(jax.grad(value, 2)), (model.beta, model.eta, g), 1, ["fwd"], eps=1e-6, atol=1e-4
        )


@pytest.mark.exhaustive
@pytest.mark.parametrize("name", ["twins", "learning space"])
def test_identified_parameters_are_recovered(name, optimised):
    model = MODELS[name]()
    fit = ml_slm(simulated(model, 30_000, missing=0.1), model.structure, starts=3)
    table = fit.standard_errors()
    errors = (table["estimate"] - flat(model)) / table["se"]
    assert fit.converged
    assert errors.count() >= 6
    assert errors.abs().max() < 4
    assert fit.goodness_of_fit(20).p_value > 0.04
    assert json.loads(json.dumps(fit.to_dict(), allow_nan=False))["g"] == fit.g.tolist()


@pytest.mark.slow
def test_the_fit_shares_constraints_weights_and_em():
    model = MODELS["twins"]()
    data, weights = simulated(model, 500, missing=0.1), np.linspace(0.5, 2, 500)
    options = {"tied_beta": True, "fixed_eta": 0.1}
    fits = [
        ml_slm(counted(data, weights), model.relation, method=m, **options) for m in ("ml", "em")
    ]
    assert fits[0].log_likelihood == pytest.approx(
        weights @ fits[0].model.score(data).log_likelihood
    )
    assert fits[0].log_likelihood == pytest.approx(fits[1].log_likelihood, abs=1e-3)
    assert fits[0].n_parameters == 1 + len(model.relation.classes)


def test_the_ridge_changes_no_prediction():
    relation = SurmiseRelation.from_pairs([(0, 2), (1, 2), (2, 3), (2, 4), (4, 5)], range(7))
    model = SLM(relation, np.linspace(0.05, 0.2, 7), np.linspace(0.2, 0.05, 7), 0.6)
    data = simulated(model, 300)
    rules = ml_slm(data, relation, starts=1).problem.layout
    moved, settled = ridge.settle(model, rules, np.zeros((2, 7), bool), 300)
    names = ridge.errors_of(entry_names(model.blocks, model.units))[settled].tolist()
    assert names == ["beta[3]", "beta[5]", "beta[6]", "eta[0]", "eta[1]", "eta[6]"]
    assert names == itajax.identifiability(model).to_fix
    np.testing.assert_allclose(moved.beta[[3, 5, 6]], model.beta[[0, 1, 2, 4]].mean())
    np.testing.assert_allclose(moved.score(data).log_likelihood, model.score(data).log_likelihood)


def test_refusals():
    with pytest.raises(InputError, match="must share g"):
        SLM(SurmiseRelation(np.ones((2, 2))), 0.1, 0.1, [0.5, 0.6])
    with pytest.raises(InputError, match="relation or a learning space"):
        SLM(structure_of(["", "a", "b", "abc"]), 0.1, 0.1, 0.5)


def test_format_version_1_opens(tmp_path):
    stored = {"format": "itajax-model", "version": 1, "model": "slm", "items": ["a", "b"]}
    stored |= {"beta": [0, 0], "eta": [0, 0], "g": [0.5, 0.2], "relation": ["11", "01"]}
    (tmp_path / "model.json").write_text(json.dumps(stored))
    assert itajax.load_model(tmp_path / "model.json").score({}).mastery[0] == pytest.approx(
        [0.5, 0.1]
    )


@pytest.mark.slow
def test_reference_fit(reference):
    expected = json.loads((reference / "expected_blim.json").read_text())[0]
    data = itajax.read_responses(reference / expected["data"])
    fit = ml_slm(data, itajax.read_structure(reference / expected["states"]))
    assert fit.log_likelihood == pytest.approx(expected["SLM_ML"]["log_likelihood"], abs=1e-3)
    np.testing.assert_allclose(fit.g[:3], expected["SLM_ML"]["g"][:3], atol=1e-3)


def test_parameters_of_exactly_one():
    model, data = SLM(layers(1, 1, 1), [0, 1, 0.1], 0.1, [1, 0.5, 1]), naive.all_sets(3)[4:]
    for scores in (model.score(data), model.to_blim().score(data)):
        np.testing.assert_allclose(scores.mastery[:, 0], 1)
        assert np.isfinite(scores.entropy).all()
