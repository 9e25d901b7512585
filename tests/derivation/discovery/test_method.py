import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import itajax
from benchmarks.worlds import STATES, Design
from itajax import InputError, SurmiseRelation, discover
from itajax.derivation.discovery import evidence

WORLD = Design(12, "ability", missing=0.1, twins=True).draw(3000, seed=7)
FORK = SurmiseRelation.from_pairs(zip("aabcc", "bcdde", strict=True), list("abcdef"))


def wrong_pairs(method, world):
    return np.sum(method(world.answers).relation.matrix != world.truth)


def test_unequal_rates_do_not_hide_the_relation():
    beta, eta = [0.03, 0.15, 0.05, 0.12, 0.08, 0.1], [0.14, 0.04, 0.12, 0.03, 0.15, 0.06]
    found = discover(itajax.SLM(FORK, beta, eta, 0.7).simulate(30_000))
    assert found.relation == FORK
    assert found.confidence[FORK.matrix].min() > 0.9 > 0.1 > found.confidence[~FORK.matrix].max()
    np.testing.assert_allclose(found.beta[:3], beta[:3], atol=0.01)
    np.testing.assert_allclose(found.eta[1:5], eta[1:5], atol=0.01)


@pytest.mark.slow
@pytest.mark.parametrize("states", STATES)
def test_errors_fall_with_n_and_stay_below_half_of_the_other_methods(states):
    designs = [Design(20, states), Design(20, states, True, 0.2, True)]
    small, large = ([design.draw(n, seed=50) for design in designs] for n in (500, 20_000))
    ours = [sum(wrong_pairs(discover, world) for world in worlds) for worlds in (small, large)]
    theirs = sum(min(wrong_pairs(itajax.ita, w), wrong_pairs(itajax.iita, w)) for w in large)
    assert ours[1] < ours[0]
    assert ours[1] <= theirs / 2


@pytest.mark.parametrize("slope", [0, 1])
def test_no_pairs_among_items_that_are_independent_or_merely_correlate(slope):
    rng, n_found = np.random.default_rng(0), 0
    for _ in range(20):
        odds = rng.uniform(-1.5, 1.5, 10) + slope * rng.normal(size=(3000, 1))
        n_found += discover(rng.logistic(size=odds.shape) < odds).relation.n_pairs > 0
    assert n_found <= 1


def test_easy_and_hard_items_are_no_reason_for_pairs_in_a_small_sample():
    found = discover(np.random.default_rng(0).random((100, 10)) < np.linspace(0.05, 0.95, 10))
    assert (found.relation.n_pairs, found.relation_at(0.01).n_pairs) == (0, 0)
    assert "more than chance" in " ".join(found.summary().split())


def chain(n):
    rng = np.random.default_rng(0)
    return (np.arange(6) < rng.integers(7, size=(n, 1))) ^ (rng.random((n, 6)) < 0.1)


@pytest.mark.parametrize(("answer", "word"), [(0, "wrong"), (1, "right")])
def test_a_surplus_of_rows_that_are_all_alike_is_left_out(answer, word):
    found = discover(np.r_[chain(50_000), np.full((5_000, 6), answer)])
    assert found.relation == SurmiseRelation(np.triu(np.ones((6, 6))))
    assert f"More rows are all {word}" in found.summary()
    assert "More rows" not in discover(chain(50_000)).summary()


@pytest.mark.parametrize("copied", [1, 0.6])
def test_an_item_that_repeats_anothers_errors_keeps_its_place(copied):
    rng = np.random.default_rng(0)
    place = np.array([0, 1, 2, 3, 4, 5, 2])
    data = (place < rng.integers(7, size=(5000, 1))) ^ (rng.random((5000, 7)) < 0.1)
    data[:, 6] = np.where(rng.random(5000) < copied, data[:, 2], data[:, 6])
    found = discover(data)
    assert found.relation == SurmiseRelation(place[:, None] <= place)
    assert "share their errors" in found.summary()


def test_survey_weights_count_for_their_effective_size():
    rng, n_found = np.random.default_rng(0), 0
    for _ in range(20):
        weights, data = (
            rng.lognormal(0, 1.2, 1000),
            rng.random((1000, 12)) < np.linspace(0.2, 0.8, 12),
        )
        n_found += (
            discover(itajax.Responses(data, weights=weights / weights.mean())).relation.n_pairs > 0
        )
    assert n_found <= 1


def test_a_reversed_key_is_pointed_out():
    assert "Check the key of 3:" in discover(chain(2000) ^ (np.arange(6) == 3)).summary()


def test_the_order_of_columns_and_rows_does_not_matter():
    rng, table = np.random.default_rng(0), pd.DataFrame(WORLD.answers).add_prefix("q")
    order = rng.permutation(12)
    found, shuffled = discover(table), discover(table.iloc[rng.permutation(3000), order])
    assert found.relation == shuffled.relation
    np.testing.assert_allclose(
        shuffled.confidence, found.confidence[np.ix_(order, order)], atol=1e-9
    )


def test_weights_count_as_repeated_rows_and_shares_as_the_rows(small_batches):
    weights = np.random.default_rng(0).integers(0, 4, 3000)
    repeated, plain = discover(WORLD.answers.repeat(weights, axis=0)), discover(WORLD.answers)
    small_batches()
    for expected, given_weights in ((repeated, weights), (plain, np.full(3000, 1 / 3000))):
        kind = "counts" if expected is repeated else None
        found = discover(itajax.Responses(WORLD.answers, weights=given_weights, weight_kind=kind))
        np.testing.assert_allclose(found.confidence, expected.confidence, atol=1e-6)


def test_tests_get_no_sharper_past_a_size():
    def at(n):
        return discover(itajax.Responses(WORLD.answers, weights=np.full(3000, n / 3000))).confidence

    np.testing.assert_allclose(
        at(1e4 * evidence.MOST_RESPONDENTS), at(1e6 * evidence.MOST_RESPONDENTS), atol=0.02
    )


def test_pairs_without_evidence_are_related_only_through_others():
    chain = SurmiseRelation(np.triu(np.ones((4, 4))))
    data = itajax.SLM(chain, 0.05, 0.05, 0.75).simulate(8000).to_numpy()
    data[::2, 0] = data[1::2, 3] = np.nan
    found = discover(np.c_[data, np.full(8000, np.nan)])
    assert found.relation.pairs == chain.pairs
    assert "No evidence on 5 pairs" in found.summary()
    assert found.confidence[4].sum() == found.confidence[:, 4].sum() == 1


@given(arrays(np.int8, st.tuples(st.integers(1, 9), st.integers(2, 4)), elements=st.integers(0, 2)))
def test_any_small_table_gives_confidences(codes):
    codes[0] %= 2
    found = discover(itajax.Responses(codes, missing=2), min_overlap=1)
    assert np.all((found.confidence >= 0) & (found.confidence <= 1))
    SurmiseRelation(found.relation.matrix)
    json.dumps(found.to_dict(), allow_nan=False)
    assert "peer reviewed" in " ".join(found.summary().split())


def test_a_pair_enters_only_if_what_it_implies_is_likely_too():
    found = discover(WORLD.answers[:, [0, 0, 0]])
    confidence = np.array([[1, 0.95, 0.1], [0, 1, 0.7], [0, 0, 1]])
    assert replace(found, confidence=confidence).relation.pairs == [(0, 1)]
    confidence[0, 2] = 0.4
    found = replace(found, confidence=confidence)
    assert found.relation.pairs == [(0, 1), (0, 2), (1, 2)]
    assert found.expected_errors == pytest.approx((0.95, 0))
    assert found.relation_at(0.9).pairs == [(0, 1)]
    assert found.pairs["confidence"].tolist() == [0.95, 0.7, 0.4]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: discover(itajax.contingency(WORLD.answers)), "the answers themselves"),
        (lambda: discover(np.zeros((5, 301))), "at most 300"),
        (lambda: discover(np.zeros((5, 1))), "need two items"),
        (lambda: discover(WORLD.answers, 90), "between 0 and 1"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_pairs_that_the_design_hides_are_counted_as_unknown():
    order = itajax.SurmiseRelation(np.tri(6).T)
    answers = itajax.SLM(order, 0.08, 0.08, 0.85).simulate(3000).to_numpy()
    for item in range(1, 6):  # It is shown only after its prerequisite was solved.
        answers[answers[:, item - 1] != 1, item] = np.nan
    found = discover(answers)
    n_missed = np.sum(order.matrix & ~found.relation.matrix)
    assert not found.has_evidence[order.matrix & ~found.relation.matrix].any()
    assert found.expected_errors[1] >= n_missed / 2
    assert any("No evidence on 15 pairs" in caution for caution in found.to_dict()["cautions"])
