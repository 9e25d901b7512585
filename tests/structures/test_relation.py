import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from itajax import InputError, SurmiseRelation
from tests import naive
from tests.samples import matrices, quasi_orders


@given(st.integers(1, 8).flatmap(matrices))
def test_closure(matrix):
    before = matrix.copy()
    np.testing.assert_array_equal(SurmiseRelation.closure(matrix).matrix, naive.closure(matrix))
    np.testing.assert_array_equal(matrix, before)


@given(quasi_orders())
def test_classes_and_covering_pairs(matrix):
    relation = SurmiseRelation(matrix)
    strict, same = matrix & ~matrix.T, matrix & matrix.T
    assert set(relation.classes) == {tuple(np.flatnonzero(row)) for row in same}
    covers = [(i, j) for i, j in np.argwhere(strict) if not (strict[i] & strict[:, j]).any()]
    assert relation.covering_pairs == covers
    assert SurmiseRelation.from_pairs(relation.pairs, relation.items) == relation
    assert relation.n_pairs == len(relation.pairs)


@pytest.mark.parametrize(
    ("matrix", "items", "message"),
    [
        ([[1, 1, 0], [0, 1, 1], [0, 0, 1]], list("abc"), r'not transitive.*\("a", "c"\)'),
        ([[1, 0], [0, 0]], list("ab"), 'not reflexive.*"b"'),
        ([[1, 0, 0], [0, 1, 0]], None, "square"),
        ([[1, 0.5], [0, 1]], None, 'row 0, column 1 holds "0.5"'),
        ([[1, np.nan], [0, 1]], None, "only 0 and 1"),
        (np.eye(2), ["a", "a"], "repeat: a"),
        (np.eye(2), ["a"], "1 item name for 2 items"),
    ],
)
def test_refusals(matrix, items, message):
    with pytest.raises(InputError, match=message):
        SurmiseRelation(matrix, items)


def test_csv_round_trip(tmp_path):
    relation = SurmiseRelation.from_pairs([("Úloha 3", 'a"b'), ('a"b', "x,y")])
    relation.to_csv(tmp_path / "relation.csv")
    assert SurmiseRelation(pd.read_csv(tmp_path / "relation.csv")) == relation
    assert [path.name for path in tmp_path.iterdir()] == ["relation.csv"]


def test_names_stay_text():
    names = ["=1+1", 'a"]; x -> y [\\N', "<script>&amp;", "\x1b[2J"]
    relation = SurmiseRelation.from_pairs([names[:2], names[1::-1], names[1:3]], names)
    assert relation.to_csv().startswith('"\'=1+1",')
    assert '  n0 [label="=1+1\\na\\"]; x -> y [\\\\N"];' in relation.to_dot()
    assert '"<script>&amp;amp;"' in relation.to_dot()
    assert "  n0 -> n1;" in relation.to_dot()
    assert "<script>" not in relation._repr_html_()
    assert "\x1b" not in relation.summary()
