import jax
import numpy as np
import pytest
from jax.test_util import check_grads

from itajax import kernels
from tests import naive_models as naive
from tests.samples import NINE_STATES, blim, simulated

MODEL = blim(NINE_STATES)
STATES, POINT = MODEL.structure.states, (MODEL.beta, MODEL.eta, MODEL.pi)
DATA, WEIGHTS = simulated(MODEL, 600, missing=0.2), np.linspace(0, 2, 600)


@pytest.fixture(autouse=True)
def float64():
    with jax.enable_x64(True):
        yield


def log_likelihood(beta, eta, pi, weights=WEIGHTS):
    return kernels.blim_log_likelihood(beta, eta, pi, STATES, DATA, weights)


def test_thirty_items_against_the_definition():
    rng = np.random.default_rng(0)
    states, data = rng.random((300, 30)) < 0.5, rng.choice([0, 1, np.nan], (700, 30))
    point = *rng.uniform(0.01, 0.3, (2, 30)), rng.dirichlet(np.ones(300))
    found = jax.jit(kernels.blim_log_likelihood)(*point, states, data)
    assert float(found) == pytest.approx(naive.log_likelihood(states, *point, data), rel=1e-13)


@pytest.mark.slow
def test_first_and_second_derivatives_match_finite_differences():
    point = *POINT, WEIGHTS + 0.1  # A step from a weight of 0 could make it negative.
    check_grads(jax.jit(log_likelihood), point, order=2, eps=1e-6, atol=1e-4, rtol=1e-5)


def test_hessian_and_vmap():
    hessian = jax.jit(jax.hessian(log_likelihood))(*POINT)
    steps = 1e-6 * np.eye(5)
    slopes = jax.vmap(jax.grad(log_likelihood), (0, None, None))
    expected = (
        slopes(MODEL.beta + steps, *POINT[1:]) - slopes(MODEL.beta - steps, *POINT[1:])
    ) / 2e-6
    np.testing.assert_allclose(hessian, expected, atol=1e-4)


def test_gradients_on_the_boundary():
    point = [values.copy() for values in POINT]
    point[0][4] = point[1][2] = point[2][3] = 0
    point[2] /= point[2].sum()
    slopes = jax.grad(log_likelihood, (0, 1, 2))(*point)
    for which, index in enumerate([4, 2, 3]):
        moved = [values.copy() for values in point]
        moved[which][index] = 1e-8
        change = [naive.log_likelihood(STATES, *at, DATA, WEIGHTS) for at in (point, moved)]
        assert float(slopes[which][index]) == pytest.approx(np.diff(change)[0] / 1e-8, rel=1e-4)


def test_float32_without_x64():
    with jax.enable_x64(False):
        value, slope = jax.value_and_grad(log_likelihood)(*POINT)
    assert value.dtype == np.float32
    assert float(value) == pytest.approx(float(log_likelihood(*POINT)), rel=1e-5)
    np.testing.assert_allclose(slope, jax.grad(log_likelihood)(*POINT), rtol=1e-3, atol=1e-2)


@pytest.mark.parametrize("transform", [jax.grad, jax.hessian])
def test_memory_does_not_grow_with_rows_times_states(transform):
    def scratch_bytes(n_rows):
        shapes = [(4,), (4,), (4096,), (4096, 4), (n_rows, 4)]
        arguments = [jax.ShapeDtypeStruct(shape, float) for shape in shapes]
        compiled = jax.jit(transform(kernels.blim_log_likelihood)).lower(*arguments).compile()
        return compiled.memory_analysis().temp_size_in_bytes

    assert scratch_bytes(2**19) - scratch_bytes(2**18) < 2**18 * 4096 / 10
