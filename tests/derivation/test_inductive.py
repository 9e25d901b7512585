import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import itajax
from itajax import InputError, SurmiseRelation, iita
from itajax.derivation.induction import entry_levels
from tests import naive
from tests.samples import answers, counted, tiny_answers

METHODS = ["minimized", "corrected", "original"]


def all_candidates(result):
    return [result.candidate(row).matrix for row in range(len(result.candidates))]


@given(
    st.integers(2, 7).flatmap(
        lambda m: arrays(np.int32, (m, m), elements=st.integers(0, 9), fill=st.nothing())
    )
)
def test_the_construction_is_the_definition_for_any_counts(c):
    np.fill_diagonal(c, 0)
    expected = np.where(np.eye(len(c)), 0, 10)
    for level, relation in naive.inductive_candidates(c):
        expected = np.minimum(expected, np.where(relation, level, 10))
    np.testing.assert_array_equal(entry_levels(c, 10), expected)


@pytest.mark.slow
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("missing", [0, 0.15])
def test_every_candidate_is_the_naive_one(method, missing):
    data, weights = answers(300, 9, missing=missing), np.random.default_rng(0).uniform(1, 2, 300)
    result = iita(counted(data, weights), method)
    levels, relations = zip(
        *naive.inductive_candidates(naive.rescaled_counterexamples(data, weights)), strict=True
    )
    np.testing.assert_array_equal(all_candidates(result), relations)
    expected = np.array([naive.diff(relation, data, method, weights) for relation in relations])
    np.testing.assert_allclose(result.candidates[["diff", "error_rate"]], expected)
    np.testing.assert_allclose(result.candidates["level"], levels)
    np.testing.assert_allclose(
        result.candidates["ca"], [naive.ca(r, data, weights) for r in relations]
    )
    np.testing.assert_array_equal(result.relation.matrix, relations[expected[:, 0].argmin()])
    np.testing.assert_allclose(itajax.diff(list(relations), result.tables, method), expected[:, 0])


@given(tiny_answers(values=(0.0, 1.0, 0.0, 1.0, np.nan)), st.integers(1, 6), st.randoms())
def test_candidates_are_transitive_rest_on_evidence_and_ignore_column_order(
    data, min_overlap, random
):
    frame = pd.DataFrame(np.vstack([data[:1]] * (min_overlap - 1) + [data])).add_prefix("q")
    min_overlap += len(data) // 2 * (not np.isnan(data[:, :2]).any())
    result = iita(frame, min_overlap=min_overlap)
    evidence = result.tables.evidence(min_overlap)
    for matrix in all_candidates(result):
        np.testing.assert_array_equal(matrix, naive.closure(matrix & evidence))
    shuffled = iita(frame[random.sample(list(frame), frame.shape[1])], min_overlap=min_overlap)
    assert shuffled.relation == result.relation
    pd.testing.assert_frame_equal(shuffled.candidates, result.candidates)
    json.dumps(result.to_dict(), allow_nan=False)
    assert "nan" not in result.summary() + result.details()


def test_booklets_are_linked_only_through_chains():
    data = answers(3000, 12)
    data[:1500, :4] = data[1500:, 8:] = np.nan
    result = iita(data)
    evidence = result.tables.evidence()
    assert (result.relation.matrix & ~evidence).any()
    for matrix in all_candidates(result):
        np.testing.assert_array_equal(matrix, naive.closure(matrix & evidence))


def test_deleting_cells_at_random_changes_little():
    whole, gappy = (iita(answers(50_000, 15, missing=share)).relation for share in (0, 0.2))
    assert whole.n_pairs > 30
    assert np.sum(whole.matrix != gappy.matrix) <= 3


@pytest.mark.parametrize("method", METHODS)
def test_constant_items_change_nothing_among_the_others(method):
    data = answers(300, 6)
    plain = iita(data, method)
    padded = iita(np.c_[data, np.ones(300), np.zeros(300), np.full(300, np.nan)], method)
    assert (padded.diff, padded.error_rate) == (plain.diff, plain.error_rate)
    np.testing.assert_array_equal(padded.relation.matrix[:6, :6], plain.relation.matrix)
    assert padded.relation.matrix[6, :8].all() and padded.relation.matrix[:8, 7].all()
    assert padded.relation.n_pairs == plain.relation.n_pairs + 13
    assert padded.constant_items == (6, 7, 8)


@pytest.mark.parametrize("method", METHODS)
def test_independent_items_give_no_findings(method):
    rng = np.random.default_rng(0)
    results = [iita(rng.random((400, 8)) < rng.uniform(0.1, 0.9, 8), method) for _ in range(100)]
    assert all(result.best_candidate.n_pairs for result in results)
    empty = [result for result in results if not result.relation.n_pairs]
    assert len(empty) >= 92
    assert empty[0].diff == empty[0].baseline_diff
    assert "No structure was found" in empty[0].summary()


def test_refusals():
    with pytest.raises(InputError, match="one of minimized, corrected, original"):
        iita(answers(9, 3), "best")
    with pytest.raises(InputError, match="at most 1,000"):
        iita(np.zeros((2, 1001)))


@pytest.mark.exhaustive
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("missing", [0, 0.2])
def test_the_delta_method_agrees_with_the_bootstrap(method, missing):
    data, rng = answers(20_000, 6, missing=missing), np.random.default_rng(1)
    result = iita(data, method)
    relations = [result.candidate(3), result.candidate(4)]
    patterns, counts = np.unique(np.nan_to_num(data, nan=9), axis=0, return_counts=True)
    resampled = (
        itajax.Responses(patterns, weights=w, weight_kind="counts", missing=9)
        for w in rng.multinomial(20_000, counts / 20_000, 400)
    )
    drawn = np.array([itajax.diff(relations, sample, method) for sample in resampled])
    assert itajax.diff_error(relations[0], data, method) == pytest.approx(
        drawn[:, 0].std(), rel=0.15
    )
    test = itajax.diff_test(*relations, data, method)
    assert test.standard_error == pytest.approx((drawn @ [1, -1]).std(), rel=0.15)
    assert test.difference == pytest.approx(result.candidates["diff"][3:5] @ [1, -1])
    assert itajax.diff_test(relations[0], relations[0], data, method).p_value == 1


def test_the_kernel_gives_the_same_diff():
    data, relation = answers(200, 4), SurmiseRelation.from_pairs([(0, 1), (1, 2)], range(4)).matrix
    tables = itajax.contingency(data)
    found = itajax.kernels.diff(
        relation, 1.0 * tables.c, 1.0 * (tables.a + tables.b), 200, ~np.eye(4, dtype=bool)
    )
    assert np.array(found) == pytest.approx(naive.diff(relation, data, "minimized"), rel=1e-4)


def test_reference_results_in_any_column_order(reference):
    for name, by_method in json.loads((reference / "expected_iita.json").read_text()).items():
        frame = pd.read_csv(reference / name)
        for method, expected in by_method.items():
            for data in (frame, frame.sample(frac=1, axis=1, random_state=0)):
                result = iita(data, method)
                assert set(result.relation.pairs) == set(map(tuple, expected["pairs"])), (
                    name,
                    method,
                )
                found = result.diff, result.error_rate
                assert found == pytest.approx((expected["diff"], expected["error_rate"]), rel=1e-10)
