import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import itajax
from itajax.runtime import spool
from tests import naive
from tests.samples import answers, counted, tiny_answers


def assert_is_naive(data, weights=None, min_overlap=1):
    result = itajax.ita(counted(data, weights), min_overlap=min_overlap)
    expected = pd.DataFrame(naive.ita_levels(data, weights, min_overlap)).drop(columns="relation")
    pd.testing.assert_frame_equal(result.levels, expected, check_dtype=False, atol=1e-8, rtol=0)
    best = naive.ita(data, weights, min_overlap)
    assert result.level == pytest.approx(best["level"])
    np.testing.assert_array_equal(result.relation.matrix, best["relation"])
    json.dumps(result.to_dict(), allow_nan=False)
    assert "nan" not in result.summary() + result.details()
    return result


def assert_same(left, right):
    pd.testing.assert_frame_equal(left.levels, right.levels, atol=1e-12, rtol=1e-12)
    assert left.relation == right.relation
    for field in ("share", "bias", "level_without"):
        assert getattr(left.trivial, field) == pytest.approx(getattr(right.trivial, field))


@given(tiny_answers())
def test_complete_answers(data):
    assert_is_naive(data)


@given(tiny_answers(values=(0.0, 1.0, np.nan)))
def test_missing_answers(data):
    assert_is_naive(data)


@given(tiny_answers(values=(0.0, 1.0, 0.0, 1.0, np.nan)), st.integers(0, 99))
def test_fractional_weights(data, seed):
    assert_is_naive(data, np.random.default_rng(seed).choice([1.1, 1.2, 2.3], len(data)))


def test_pairs_without_evidence_enter_only_by_transitivity():
    chain = np.tril(np.ones((4, 3)), -1).repeat(20, axis=0)
    data = np.vstack([chain * [1, 1, np.nan], chain * [np.nan, 1, 1], [[0, np.nan, 1]] * 3])
    result = assert_is_naive(data, min_overlap=30)
    assert result.relation.pairs == [(0, 1), (0, 2), (1, 2)]
    assert result.n_pairs_without_evidence == 1
    assert result.consistent == pytest.approx(160 / 163)
    assert "No evidence on 1 pair" in result.summary()


@pytest.mark.slow
def test_booklets():
    data = answers(400, 12)
    data[:200, :4] = data[200:, 8:] = np.nan
    assert assert_is_naive(data, min_overlap=30).n_pairs_without_evidence == 16


@pytest.mark.parametrize("missing", [0, 0.1])
def test_order_batches_and_whole_weights_change_nothing(small_batches, monkeypatch, missing):
    frame = pd.DataFrame(answers(300, 9, missing=missing), columns=list("abcdefghi"))
    weights = np.random.default_rng(0).integers(0, 4, 300)
    repeated = frame.iloc[np.repeat(np.arange(300), weights)]
    result = itajax.ita(repeated)
    assert result.relation.n_pairs
    assert_same(result, itajax.ita(counted(frame, weights)))
    assert_same(result, itajax.ita(repeated.sample(frac=1, random_state=0)))
    assert_same(result, itajax.ita(repeated.sample(frac=1, axis=1, random_state=0)))
    small_batches()
    monkeypatch.setattr(spool, "_BYTES_IN_MEMORY", 100)
    assert_same(result, itajax.ita(repeated))
    assert_same(result, itajax.ita(counted(frame, weights)))


@pytest.mark.parametrize("scale", [1e-9, 1 / 300, 0.1, 1e100])
def test_the_scale_of_the_weights_changes_nothing(scale):
    data = answers(300, 7)
    plain, scaled = itajax.ita(data), itajax.ita(itajax.Responses(data, weights=[scale] * 300))
    assert scaled.relation == plain.relation
    np.testing.assert_allclose(scaled.levels["level"], plain.levels["level"])
    np.testing.assert_allclose(scaled.levels["ca"], plain.levels["ca"])


def test_rows_without_any_answer_change_nothing():
    data = answers(100, 5)
    assert_same(itajax.ita(data), itajax.ita(np.vstack([data, np.full((9, 5), np.nan)])))


@pytest.mark.parametrize("least", [0.3, 0.8, 1])
def test_min_consistent(least):
    data = answers(200, 7)
    result = itajax.ita(data, min_consistent=least)
    assert result.level == naive.ita(data, min_consistent=least)["level"]
    assert result.consistent >= least


def test_a_level_of_the_users_choice():
    data = answers(200, 7, missing=0.05)
    result = itajax.ita(data)
    for row in naive.ita_levels(data):
        if row["transitive"]:
            printed = float(f"{row['level']:.6g}")
            np.testing.assert_array_equal(result.relation_at(printed).matrix, row["relation"])
        else:
            with pytest.raises(itajax.InputError, match=r"not transitive\. Nearest"):
                result.relation_at(row["level"] + 1e-6)
    assert itajax.ita(data, level=10**6).relation.n_pairs == 42


def test_one_row():
    result = itajax.ita([[1, 0, 1]])
    assert (result.level, result.ca, result.consistent) == (0, 1, 1)
    assert result.constant_items == (0, 1, 2)


def test_constant_and_duplicate_items_are_named():
    frame = pd.DataFrame({"easy": 1, "x": [0, 1, 1], "copy": [0, 1, 1], "hard": 0, "skipped": None})
    result = itajax.ita(itajax.Responses(frame, items="*"))
    assert result.relation.classes == [("easy",), ("x", "copy"), ("hard",), ("skipped",)]
    assert result.constant_items == ("easy", "hard", "skipped")
    summary = " ".join(result.summary().split())
    assert "every other item: easy." in summary
    assert "their prerequisite: hard." in summary
    assert "no answer at all: skipped." in summary


def test_an_empty_relation_is_said_plainly():
    data = np.random.default_rng(0).integers(0, 2, (500, 5))
    assert "The relation is empty" in itajax.ita(data).summary()


def test_an_intransitive_level_zero_is_flagged():
    x = np.nan
    data = np.array([[1, 0, x], [x, 1, 0], [0, x, 1]] * 30)
    assert "Even level 0 is not transitive" in itajax.ita(data).summary()
    with pytest.raises(itajax.InputError, match="No transitive level is consistent"):
        itajax.ita(data, min_consistent=0.5)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ([[1], [0]], {}, "need two items"),
        (np.empty((0, 3)), {}, "no respondents"),
        ([[1, np.nan], [np.nan, 0]], {}, "No two items were answered together"),
        ([[1, 0]], {"min_consistent": 0}, "above 0 and at most 1"),
        ([[1, 0]], {"min_consistent": 80}, "above 0 and at most 1"),
        ([[1, 0]], {"level": -1}, "0 or more"),
        ([[1, 0]], {"level": 1, "min_consistent": 1}, "not both"),
        ("answers.csv", {}, "read_responses"),
    ],
)
def test_refusals(data, options, message):
    with pytest.raises(itajax.InputError, match=message):
        itajax.ita(data, **options)


def test_reference_levels(reference):
    for name, expected in json.loads((reference / "expected_ita.json").read_text()).items():
        result = itajax.ita(itajax.read_responses(reference / name))
        found, wanted = result.to_frame(), pd.DataFrame(expected["transitive_levels"])
        for column in ("level", "ca", "consistent", "n_pairs"):
            np.testing.assert_allclose(found[column], wanted[column], atol=1e-10, rtol=0)
        assert result.level == expected["best_level"]


def test_chess_gives_the_published_structure(reference):
    result = itajax.ita(itajax.read_responses(reference / "chess.csv"))
    states = pd.read_csv(reference / "chess.dst1.states.csv").to_numpy(float)
    assert (result.level, round(result.ca, 4)) == (6, 0.9529)
    np.testing.assert_array_equal(result.relation.matrix, naive.tables(states)[2] == 0)


def test_selection_by_distance():
    data = answers(150, 6)
    result = itajax.ita(data, select="distance")
    levels = result.to_frame()["level"]
    totals = [result.relation_at(level).structure().distances(data).total for level in levels]
    assert result.level == levels.iloc[np.argmin(totals)]
    assert "least fit + complexity" in result.summary()
    json.dumps(result.to_dict(), allow_nan=False)


def test_reference_distances(reference):
    for name, expected in json.loads((reference / "expected_ita.json").read_text()).items():
        wanted = pd.DataFrame(expected["transitive_levels"])
        if "fit" in wanted:
            found = itajax.ita(
                itajax.read_responses(reference / name), select="distance"
            ).to_frame()
            known = wanted["fit"].notna().to_numpy()
            for column in ("n_states", "fit", "complexity"):
                np.testing.assert_allclose(found[column][known], wanted[column][known], atol=1e-10)
