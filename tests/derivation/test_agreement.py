"""CA against its definition, and the properties that Ünlü & Albert (2004) prove."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import itajax
from tests import naive
from tests.samples import answers, matrices, tiny_answers


def with_relation(datasets):
    return datasets.flatmap(lambda data: st.tuples(st.just(data), matrices(data.shape[1])))


@given(with_relation(tiny_answers(values=(0.0, 1.0, 0.0, 1.0, np.nan))))
def test_ca_of_any_relation_is_the_definition(case):
    data, relation = case
    assert itajax.ca(relation, data, min_overlap=1) == pytest.approx(naive.ca(relation, data))


@given(tiny_answers())
def test_uncontradicted_pairs_have_the_implied_correlation(data):
    pairs = itajax.ca_decomposition(naive.tables(data)[2] == 0, data).pairs
    related = pairs[pairs["kind"] != "unrelated"]
    np.testing.assert_allclose(related["r"], related["r_star"])


@given(with_relation(tiny_answers()))
def test_bounds(case):
    data, relation = case
    n, found = len(data), itajax.ca_decomposition(relation, data)
    assert found.pairs["r_star"].between(0, n - 1 + 1e-9).all()
    assert 1 - n**2 - 1e-9 <= found.ca <= 1


@pytest.mark.parametrize("n", [2, 7, 1000])
def test_complementary_items_reach_the_lower_bound(n):
    data = np.array([[1, 0]] + [[0, 1]] * (n - 1))
    found = itajax.ca_decomposition([[1, 1], [0, 1]], data)
    assert found.pairs.loc[0, ["r", "r_star"]].tolist() == pytest.approx([-1, n - 1])
    assert found.ca == pytest.approx(1 - n**2)


def test_an_uncontradicted_relation_can_fall_short_of_one():
    data = np.array([[0, 0]] * 3 + [[1, 1]] * 3 + [[0, 1], [1, 0]], float)
    assert naive.consistent(np.eye(2), data) == 1
    assert itajax.ca(np.eye(2), data) == pytest.approx(0.75)


def test_a_contradicted_relation_can_reach_one():
    data, relation = np.array([[0.0, 1], [1, 1]]), np.array([[1, 1], [0, 1]])
    assert naive.consistent(relation, data) == 0.5
    assert itajax.ca(relation, data) == 1


@given(tiny_answers(most_items=3))
def test_ca_of_one_leaves_only_constant_items_to_contradict(data):
    m = data.shape[1]
    relations = (np.arange(2 ** (m * m))[:, None] >> np.arange(m * m) & 1).reshape(-1, m, m)
    varies = data.std(axis=0) > 0
    contradicted = (naive.tables(data)[2] > 0) & np.outer(varies, varies)
    perfect = relations[itajax.ca(relations, data) > 1 - 1e-12]
    assert not (perfect & contradicted).any()


def test_stacks_lists_and_dicts_of_relations():
    data = pd.DataFrame(answers(80, 3), columns=list("abc"))
    chain = itajax.SurmiseRelation.from_pairs([("c", "b"), ("b", "a")])
    matrix = np.tri(3)
    expected = [naive.ca(matrix, data.to_numpy()), naive.ca(np.eye(3), data.to_numpy())]
    assert itajax.ca([chain, np.eye(3)], data) == pytest.approx(expected)
    assert itajax.ca(np.stack([matrix, np.eye(3)]), itajax.contingency(data)) == pytest.approx(
        expected
    )
    shuffled = chain.to_frame().iloc[[1, 2, 0]]
    by_name = itajax.ca({"chain": shuffled, "none": np.eye(3).tolist()}, data)
    assert by_name.to_dict() == pytest.approx({"chain": expected[0], "none": expected[1]})


def test_decomposition_adds_up_and_ranks_pairs():
    data = answers(200, 4)
    relation = np.array([[1, 1, 0, 0], [1, 1, 0, 0], [0, 0, 1, 1], [1, 0, 0, 1]])
    found = itajax.ca_decomposition(relation, data)
    costs = [(r - r_star) ** 2 / 6 for r, r_star in naive.correlations(relation, data)]
    assert found.parts["n_pairs"].tolist() == [3, 1, 1, 1]
    unrelated = costs[1] + costs[3] + costs[4]
    assert found.parts["cost"].tolist() == pytest.approx([unrelated, costs[5], costs[2], costs[0]])
    assert found.pairs["cost"].tolist() == pytest.approx(sorted(costs, reverse=True))
    assert f"CA {1 - sum(costs):.4f}" in found.summary()


def test_a_relation_on_other_items_is_refused():
    with pytest.raises(itajax.InputError, match="3 items in the data, but 2 in the relation"):
        itajax.ca(np.eye(2), answers(10, 3))
