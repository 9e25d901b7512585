import json
import pickle
from pathlib import Path

import jax
import numpy as np
import pytest

import itajax
from itajax import SLM, InputError, SurmiseRelation, kernels
from tests.samples import blim, simulated

RELEASED = Path(__file__).parents[1] / "released"
EXPECTED = json.loads((RELEASED / "expected.json").read_text())
TWINS = SLM(SurmiseRelation([[1, 1, 1], [1, 1, 1], [0, 0, 1]]), 0.1, 0.2, [0.8, 0.8, 0.4])


@pytest.mark.parametrize("name", EXPECTED)
def test_released_files_load_whole_and_score_as_recorded(name):
    model, expected = itajax.load_model(RELEASED / name), dict(EXPECTED[name])
    assert json.loads(model.to_json()) == json.loads((RELEASED / name).read_text())
    scores = model.score(np.array(expected.pop("answers"), float))
    tolerance = expected.pop("tolerance", 0)
    for field, values in expected.items():
        np.testing.assert_allclose(getattr(scores, field), values, 1e-9, tolerance, err_msg=field)


def test_a_released_adaptive_test_goes_on():
    state = json.loads((RELEASED / "adaptive_state.json").read_text())
    test = itajax.load_model(RELEASED / "ability_pairs.json").adaptive_test(state=state)
    assert json.loads(json.dumps(test.state)) == state
    assert test.next_item() not in (None, "add", "divide")


@pytest.mark.parametrize("model", [blim(), TWINS])
def test_models_are_frozen_also_after_pickling(model):
    for each in (model, pickle.loads(pickle.dumps(model))):
        assert each.to_json() == model.to_json()
        for name in each.parameters:
            with pytest.raises(AttributeError, match="cannot be changed"):
                setattr(each, name, 0.5)
            with pytest.raises(TypeError):
                each.parameters[name] = 0.5
            for values in (getattr(each, name), each.parameters[name]):
                with pytest.raises(ValueError, match="read-only"):
                    values[0] = 0.5


def test_the_slms_kernel_takes_g_by_item_or_by_class():
    data, circuit = simulated(TWINS, 50), TWINS.relation.circuit
    with jax.enable_x64(True):
        for g in (TWINS.g, np.array([0.8, 0.4])):
            value = jax.jit(kernels.slm_log_likelihood)(0.1, 0.2, g, circuit, data)
            assert float(value) == pytest.approx(TWINS.score(data).log_likelihood.sum())


def test_the_kernels_check_their_shapes():
    model, circuit = blim(), TWINS.relation.circuit
    states = model.structure.states
    for kernel, arguments, message in [
        (kernels.slm_log_likelihood, (np.ones(4) / 2, circuit, np.ones((5, 3))), "g needs"),
        (kernels.slm_log_likelihood, (TWINS.g, circuit, np.ones((5, 4))), "responses needs"),
        (kernels.blim_log_likelihood, (np.ones(1), states, np.ones((5, 6))), "pi needs"),
        (kernels.blim_log_likelihood, (model.pi, states, np.ones((5, 1))), "responses needs"),
    ]:
        with pytest.raises(InputError, match=message):
            kernel(0.1, 0.1, *arguments)


def test_whether_a_relation_is_within_a_budget_does_not_depend_on_earlier_calls():
    matrix = SurmiseRelation.closure(
        np.triu(np.random.default_rng(0).random((40, 40)) < 0.1)
    ).matrix
    budgets, planned = (50, 500, 1000, 2000, 10**5), SurmiseRelation(matrix)
    gates, fresh = planned.circuit.gates, [SurmiseRelation(matrix) for _ in budgets]
    answers = [relation.is_within(most) for relation, most in zip(fresh, budgets, strict=True)]
    assert answers == [planned.is_within(most) for most in budgets]
    assert set(answers) == {False, True}
    for relation in fresh:
        np.testing.assert_array_equal(relation.circuit.gates, gates)
