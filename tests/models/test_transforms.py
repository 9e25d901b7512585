"""Models as pytrees: `log_prob`, `posterior` and `replace` under JAX's transformations."""

import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

import itajax
from itajax import BLIM, SLM, AbilitySLM, InputError, SkillMap, SurmiseRelation
from tests import samples

RELATION = SurmiseRelation.from_pairs(map(tuple, ["ab", "bc", "cb", "ad"]), list("abcdef"))
SKILLS = SkillMap({"a": "x", "b": "y", "c": {"x", "y"}, "d": "z"}, relation=[("x", "z")])
SEPARATE = SkillMap(np.vstack([np.eye(14), np.eye(14)[:3] + np.eye(14)[1:4]]), relation=[(5, 6)])
HALVED = SurmiseRelation(np.kron(np.eye(4), np.tri(3)))


def uneven(model):
    """Give every parameter its own value, so that no two states are tied."""
    layout = model.layout({})
    return model.with_parameters(**layout.parameters(layout.drawn(rng(), 1, generic=True)[0]))


def rng():
    return np.random.default_rng(0)


MODELS = {
    "blim": lambda: samples.blim(),
    "blim in halves": lambda: uneven(BLIM.initial(HALVED)),
    "blim on skills": lambda: uneven(BLIM.initial(SKILLS)),
    "slm": lambda: uneven(SLM.initial(RELATION)),
    "slm on a learning space": lambda: uneven(
        SLM.initial(samples.structure_of(["", "a", "b", "ab", "ac", "bc", "abc"]))
    ),
    "ability alone": lambda: uneven(AbilitySLM.initial(SurmiseRelation.empty(range(5)))),
    "ability": lambda: uneven(AbilitySLM.initial(RELATION)),
    "ability on skills": lambda: uneven(AbilitySLM.initial(SKILLS)),
    "ability on separate skills": lambda: uneven(AbilitySLM.initial(SEPARATE)),
}
SOME = ["blim in halves", "ability", "ability on separate skills"]


@pytest.fixture(autouse=True)
def float64():
    with jax.enable_x64(True):
        yield


def model_and_answers(kind, n=37):
    model = MODELS[kind]()
    return model, samples.simulated(model, n, missing=0.2)


@pytest.mark.exhaustive
@pytest.mark.parametrize("kind", MODELS)
def test_a_jitted_posterior_equals_the_scores(kind):
    model, answers = model_and_answers(kind, 300)
    scores = model.score(answers)
    posterior = jax.jit(lambda model, answers: model.posterior(answers))(model, answers)
    for name, values in posterior._asdict().items():
        if name == "state_index":
            assert values is None or (model.structure.states[values] == scores.state).all()
        elif values is None:
            assert getattr(scores, name) is None
        else:
            np.testing.assert_allclose(values, getattr(scores, name), atol=1e-9, err_msg=name)


@pytest.mark.exhaustive
@pytest.mark.parametrize("kind", MODELS)
def test_the_gradient_of_each_row_is_that_of_finite_differences(kind):
    model, answers = model_and_answers(kind)
    weights = rng().random(len(answers))
    value, gradient = jax.value_and_grad(lambda m: m.log_prob(answers) @ weights)(model)
    assert value == pytest.approx(model.score(answers).log_likelihood @ weights)
    for name, values in model.parameters.items():
        step = rng().normal(size=len(values)) * values
        step -= values * step.sum() / values.sum()
        moved = (model.with_parameters(**{name: values + h * step}) for h in (1e-6, -1e-6))
        above, below = (each.score(answers).log_likelihood @ weights for each in moved)
        assert gradient.parameters[name] @ step == pytest.approx((above - below) / 2e-6, 1e-5, 1e-6)


@pytest.mark.exhaustive
@pytest.mark.parametrize("kind", SOME)
def test_hessians_and_batches_of_models(kind):
    model, answers = model_and_answers(kind, 9)

    def total(beta):
        return model.replace(beta=beta).log_prob(answers).sum()

    above, below = jax.vmap(jax.grad(total))(jnp.array([0.1 + 1e-6, 0.1 - 1e-6]))
    assert float(jax.hessian(total)(0.1)) == pytest.approx(float(above - below) / 2e-6, rel=1e-5)


@pytest.mark.exhaustive
@pytest.mark.parametrize("kind", SOME)
def test_parameters_that_differ_by_row(kind):
    model, answers = model_and_answers(kind, 3)
    beta = rng().uniform(0.05, 0.3, answers.shape)
    by_row = model.replace(beta=beta).posterior(answers)
    for row, (own, cells) in enumerate(zip(beta, answers, strict=True)):
        scores = model.replace(beta=own).score(cells)
        assert by_row.log_likelihood[row] == pytest.approx(scores.log_likelihood[0])
        assert by_row.mastery[row] == pytest.approx(scores.mastery[0])
    with pytest.raises(InputError, match="Only log_prob and posterior"):
        model.replace(beta=beta).score(answers)
    with pytest.raises(InputError, match="a row for each of the 2 rows"):
        model.replace(beta=beta).log_prob(answers[:2])


@pytest.mark.exhaustive
@pytest.mark.parametrize("kind", SOME)
def test_one_export_takes_any_number_of_rows(kind):
    model, answers = model_and_answers(kind, 700)
    shape = jax.export.symbolic_shape(f"rows, {len(model.items)}")
    exported = jax.export.export(jax.jit(model.posterior))(jax.ShapeDtypeStruct(shape, float))
    mastery = model.score(answers).mastery
    for n_rows in (1, 700):
        assert exported.call(answers[:n_rows]).mastery == pytest.approx(mastery[:n_rows])


def test_bad_cells_and_impossible_parameters_give_nan():
    model, answers = model_and_answers("blim")
    answers[3, 0] = 2
    is_bad = np.arange(len(answers)) == 3
    assert (np.isnan(model.log_prob(answers)) == is_bad).all()
    assert (np.isnan(model.posterior(answers).mastery).all(axis=1) == is_bad).all()
    assert np.isnan(jax.grad(lambda m: m.log_prob(answers).sum())(model).beta).any()
    for impossible in (model.replace(beta=1.2), model.replace(pi=0.9), model.replace(eta=np.nan)):
        assert np.isnan(impossible.log_prob(answers)).all()
        assert np.isnan(impossible.posterior(answers).mastery).all()
        with pytest.raises(InputError):
            impossible.score(answers[:2])


@pytest.mark.exhaustive
@pytest.mark.parametrize("kind", ["blim in halves", "ability"])
def test_memory_does_not_grow_with_rows_times_states(kind):
    model = MODELS[kind]()
    step = jax.jit(jax.value_and_grad(lambda model, answers: model.log_prob(answers).sum()))

    def scratch(n_rows):
        answers = jax.ShapeDtypeStruct((n_rows, len(model.items)), float)
        return step.lower(model, answers).compile().memory_analysis().temp_size_in_bytes

    assert (scratch(110_000) - scratch(10_000)) / 100_000 < 8 * len(model.items)


def test_replace_takes_names_and_keeps_the_rest():
    model = MODELS["ability"]()
    changed = model.replace(slope={"b": 2.0}, eta=0.2)
    assert changed.slope[1] == changed.slope[2] == 2
    assert (changed.eta == 0.2).all()
    assert changed.slope[0] == model.slope[0] and (changed.beta == model.beta).all()
    assert pickle.loads(pickle.dumps(changed)).to_json() == changed.to_json()
    with pytest.raises(TypeError, match="no g"):
        model.replace(g=0.5)
    with pytest.raises(InputError, match="must share slope"):
        model.replace(slope=np.arange(6))
    with pytest.raises(AttributeError, match="replace"):
        model.beta = 0


def test_frames_are_matched_by_name():
    model, answers = model_and_answers("slm")
    frame = pd.DataFrame(answers, columns=list(model.items))
    assert model.log_prob(frame.iloc[:, ::-1]) == pytest.approx(model.log_prob(answers))


def test_equal_models_share_a_compiled_program(tmp_path):
    model = itajax.fit_slm(samples.simulated(MODELS["slm"](), 200), RELATION, 1).model
    model.save(tmp_path / "model.json")
    traces = []
    mean = jax.jit(lambda model: traces.append(1) or model.beta.mean())
    assert mean(model) == mean(itajax.load_model(tmp_path / "model.json"))
    assert len(traces) == 1


def test_scoring_under_jit_names_the_remedy():
    model, answers = model_and_answers("slm")
    with pytest.raises(InputError, match="posterior"):
        jax.jit(model.score)(answers)
    with pytest.raises(InputError, match="posterior"):
        jax.grad(lambda model: model.score(answers).log_likelihood.sum())(model)
