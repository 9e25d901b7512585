import jax
import numpy as np
import pytest

from itajax.kernels import levels
from tests import naive
from tests.samples import answers, pack


@pytest.mark.parametrize("n_items", [1, 8, 19])
def test_minimax_closure_is_the_closure_at_every_level(n_items):
    entry = np.random.default_rng(0).integers(1, 60, (n_items, n_items), np.int32)
    np.fill_diagonal(entry, 0)
    implied = np.asarray(jax.jit(levels.minimax_closure)(entry))
    for level in range(15):
        np.testing.assert_array_equal(implied <= level, naive.closure(entry <= level))


@pytest.mark.parametrize("lowering", [levels.first_by_running_or, levels.first_by_minimum])
@pytest.mark.parametrize("n_items", [2, 8, 23])
def test_each_lowering_finds_the_first_contradiction(lowering, n_items):
    data = answers(400, n_items, missing=0.1)
    entry = np.random.default_rng(0).permutation(n_items**2).reshape(n_items, -1).astype(np.int32)
    i, j = np.unravel_index(np.argmax(entry - n_items**2 * np.eye(n_items)), entry.shape)
    data[0] = np.nan
    data[0, [i, j]] = 0, 1  # This respondent holds out until the very last pair.
    order = np.argsort(entry.ravel()).astype(np.int32)
    first = jax.jit(lowering)(pack(data == 1), pack(data == 0), entry, order)
    expected = [entry[np.ix_(row == 0, row == 1)].min(initial=levels.NEVER) for row in data]
    assert np.ravel(first).tolist() == expected
