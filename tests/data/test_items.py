"""Items must find their own columns, however they were labelled or reordered."""

import numpy as np
import pandas as pd
import pytest

import itajax
from tests.samples import answers

DATA = answers(200, 6)


def test_positions_stay_with_their_columns():
    result, reversed_frame = itajax.ita(DATA), pd.DataFrame(DATA).iloc[:, ::-1]
    assert result.relation.n_pairs
    assert itajax.ca(result.relation, reversed_frame) == pytest.approx(result.ca)
    assert itajax.ita(reversed_frame).relation == result.relation
    doubled = itajax.contingency(DATA) + itajax.contingency(reversed_frame)
    np.testing.assert_array_equal(doubled.c, 2 * result.tables.c)


def test_pairs_of_positions_name_those_positions():
    assert itajax.SurmiseRelation.from_pairs([(1, 0), (0, 2)]).pairs == [(0, 2), (1, 0), (1, 2)]


def test_a_copied_relation_keeps_its_names():
    relation = itajax.SurmiseRelation.from_pairs([("b", "a")])
    assert itajax.SurmiseRelation(relation).pairs == [("b", "a")]
    assert itajax.SurmiseRelation.closure(relation).pairs == [("b", "a")]
