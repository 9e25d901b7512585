import jax
import numpy as np
import pytest
from hypothesis import given

import itajax
from tests import naive
from tests.samples import answers, counted, tiny_answers


def cells(tables):
    return np.stack([tables.a, tables.b, tables.c, tables.d])


@given(tiny_answers(values=(0.0, 1.0, np.nan)))
def test_tables_are_the_naive_counts(data):
    tables = itajax.contingency(data)
    np.testing.assert_array_equal(cells(tables), naive.tables(data))
    assert cells(tables).dtype == np.int64


@pytest.mark.parametrize("missing", [0, 0.002, 0.4])
@pytest.mark.parametrize("weighting", ["none", "whole", "fractional", "whole, then fractional"])
def test_batches_add_up(small_batches, missing, weighting):
    data = answers(300, 11, missing=missing)
    rng = np.random.default_rng(0)
    whole, fractional = rng.integers(0, 5, 300), rng.random(300)
    weights = {"none": None, "whole": whole, "fractional": fractional}.get(
        weighting, np.r_[whole[:200], fractional[200:]]
    )
    small_batches()
    found = cells(itajax.contingency(counted(data, weights)))
    np.testing.assert_allclose(found, naive.tables(data, weights), rtol=1e-12)
    assert found.dtype.kind == ("f" if "fractional" in weighting else "i")


def test_tables_merge_by_item_name():
    data = answers(90, 4)
    data[70:, 1] = np.nan
    first = itajax.contingency(itajax.Responses(data[:50], list("abcd")))
    second = itajax.contingency(itajax.Responses(data[50:, [2, 0, 3, 1]], list("cadb")))
    np.testing.assert_array_equal(cells(first + second), naive.tables(data))
    np.testing.assert_array_equal(cells(sum([first, second])), naive.tables(data))
    np.testing.assert_array_equal(cells(first), naive.tables(data[:50]))
    with pytest.raises(itajax.InputError, match=r"Only in the first tables: d\. Only in .*: x"):
        first + itajax.contingency(itajax.Responses(data, list("abcx")))


def test_counts_are_exact_past_float32():
    n = 2**24 + 3
    data = np.ones((n, 2), np.int8)
    data[-1, 1] = 0
    tables = itajax.contingency(data)
    assert tables.a.tolist() == [[n, n - 1], [n - 1, n - 1]]
    assert tables.b.tolist() == [[0, 1], [0, 0]]


def test_weighted_counts_are_exact_past_int32():
    tables = itajax.contingency(
        itajax.Responses([[1, 1], [0, 1]], weights=[2**35 + 1, 1], weight_kind="counts")
    )
    assert tables.a.tolist() == [[2**35 + 1, 2**35 + 1], [2**35 + 1, 2**35 + 2]]


def test_no_rows_give_zeros():
    assert not cells(itajax.contingency(np.empty((0, 3)))).any()


def test_default_evidence_is_thirty_respondents_or_half_of_all():
    data = np.zeros((100, 3))
    data[30:, 1] = data[29:, 2] = np.nan
    assert itajax.contingency(data).evidence()[0].tolist() == [True, True, False]
    shares = itajax.Responses(data, weights=np.full(100, 0.01))
    assert itajax.contingency(shares).evidence()[0].tolist() == [True, True, False]
    assert itajax.contingency(data[25:35]).evidence()[0].tolist() == [True, True, False]


def test_too_many_items_are_refused():
    with pytest.raises(itajax.InputError, match="at most 5,000"):
        itajax.contingency(np.zeros((2, 5001), np.int8))


def test_global_jax_settings_stay_as_they_are():
    before = dict(jax.config.values)
    itajax.ita(answers(40, 4))
    assert dict(jax.config.values) == before
    assert jax.numpy.ones(1).dtype == np.float32
