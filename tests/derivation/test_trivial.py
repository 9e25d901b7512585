import numpy as np
import pytest

import itajax
from tests import naive
from tests.samples import answers, counted


def with_trivial_rows(data, all_wrong, all_right):
    m = data.shape[1]
    return np.vstack([data, np.zeros((all_wrong, m)), np.ones((all_right, m))])


def test_trivial_rows_leave_c_alone_yet_move_ca_and_the_level():
    data = answers(200, 6, seed=3, noise=0.2)
    plain, padded = itajax.ita(data), itajax.ita(with_trivial_rows(data, 150, 90))
    np.testing.assert_array_equal(padded.tables.c, plain.tables.c)
    np.testing.assert_array_equal(padded.tables.a, plain.tables.a + 90)
    np.testing.assert_array_equal(padded.tables.d, plain.tables.d + 150)
    assert padded.level > plain.level
    assert itajax.ca(plain.relation, padded.tables) != pytest.approx(plain.ca)


@pytest.mark.parametrize("missing", [0, 0.2])
@pytest.mark.parametrize("min_consistent", [None, 0.8])
def test_bias_and_level_are_those_of_the_data_without_trivial_rows(missing, min_consistent):
    data = answers(300, 6, missing=missing)
    weights = np.random.default_rng(0).uniform(1, 2, 300)
    result = itajax.ita(counted(data, weights), min_consistent)
    some_right, some_wrong = (data == 1).any(axis=1), (data == 0).any(axis=1)
    rest = data[some_right & some_wrong], weights[some_right & some_wrong]
    trivial = result.trivial
    assert trivial.all_wrong == pytest.approx(weights[some_wrong & ~some_right].sum())
    assert trivial.all_right == pytest.approx(weights[some_right & ~some_wrong].sum())
    assert trivial.share == pytest.approx(1 - rest[1].sum() / result.tables.n)
    assert trivial.bias == pytest.approx(result.ca - naive.ca(result.relation.matrix, *rest))
    best = naive.ita(*rest, min_consistent=min_consistent or 0)
    assert (trivial.level_without, trivial.n_pairs_without) == pytest.approx(
        (best["level"], best["n_pairs"])
    )


def test_the_grid_is_ca_of_the_padded_data():
    data = answers(100, 5)
    result = itajax.ita(data)
    grid = result.trivial.grid([0, 7, 300], [0, 50])
    for (all_wrong, all_right), ca in grid.stack().items():
        padded = with_trivial_rows(data, all_wrong, all_right)
        assert ca == pytest.approx(naive.ca(result.relation.matrix, padded))


def test_nothing_but_trivial_rows():
    result = itajax.ita([[0, 0], [1, 1]])
    assert (result.trivial.share, result.trivial.bias) == (1, None)
    assert "nothing is left" in " ".join(result.summary().split())
