import jax
import numpy as np
import pytest

from itajax.kernels import counts
from tests.samples import pack


@pytest.mark.parametrize("lowering", [counts.gram_by_popcount, counts.gram_by_product, counts.gram])
@pytest.mark.parametrize(
    ("shape", "x64"), [((8, 1), True), ((4000, 131), True), ((1600, 9), False)]
)
def test_each_lowering_is_the_matrix_product(lowering, shape, x64):
    rng = np.random.default_rng(0)
    data = rng.random(shape) < np.linspace(1, 0, shape[1])
    with jax.enable_x64(x64):
        both = np.asarray(jax.jit(lowering)(pack(data)))
    np.testing.assert_array_equal(both, data.T.astype(int) @ data)


def test_empty_rows_in_the_middle_do_not_end_the_count():
    bits = np.zeros((2000, 3), np.uint8)
    bits[[0, -1]] = [255, 1, 0]
    assert counts.gram_by_popcount(bits).tolist() == [[16, 2, 0], [2, 2, 0], [0, 0, 0]]


def test_weighted_gram_and_its_gradient():
    rng = np.random.default_rng(1)
    data, weights = rng.random((2400, 5)) < 0.5, rng.random(2400)
    with jax.enable_x64(True):
        both = np.asarray(counts.weighted_gram(pack(data), weights.reshape(8, -1)))
        slope = jax.grad(lambda w: counts.weighted_gram(pack(data), w)[0, 1])(
            weights.reshape(8, -1)
        )
    np.testing.assert_allclose(both, data.T * weights[None] @ data)
    np.testing.assert_array_equal(np.ravel(slope), data[:, 0] & data[:, 1])
