"""Going on from earlier scores, and what to practise next."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import itajax
from itajax import InputError, TracingModel
from itajax.data import log_rows, tabular
from itajax.data.practice import decoding, pieces
from itajax.models.tracing import batches, stored
from tests import naive_tracing as naive

MODEL = naive.random_model()
LOG = naive.random_log(1, n_learners=12, n_rows=150)
CHAIN = TracingModel.from_chances(list("abcd"), 0.2, [0.1, 0.2, 0.3, 0.4], 0.1, 0.2)


@pytest.fixture(autouse=True, scope="module")
def short_lanes():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(batches, "_ON_A_CPU", (3, 8))
        patch.setattr(batches, "_ON_A_GPU", (3, 8))
        yield


def assert_same(scores, expected):
    pd.testing.assert_frame_equal(scores.to_frame(), expected.to_frame(), rtol=1e-10)


@pytest.mark.slow
@settings(max_examples=10)
@given(st.sets(st.integers(1, len(LOG) - 1), min_size=1, max_size=4))
def test_continued_scores_are_those_of_the_whole_log(cuts):
    scores = None
    for rows in np.split(np.arange(len(LOG)), sorted(cuts)):
        assert MODEL.predict(LOG.iloc[rows], scores) == pytest.approx(MODEL.predict(LOG)[rows])
        scores = MODEL.score(LOG.iloc[rows], start=scores)
    assert_same(scores, MODEL.score(LOG))


def test_a_service_goes_on_one_attempt_at_a_time_through_json():
    own = LOG[LOG["learner"] == "L3"]
    text = MODEL.new_learner("L3").to_json()
    for row in own.itertuples():
        scores = MODEL.scores_from_json(text)
        text = scores.after(row.item, row.correct, skill=row.skill, time=row.time).to_json()
    assert_same(MODEL.scores_from_json(text), MODEL.score(own))


def test_a_log_and_a_state_in_many_pieces_give_the_same(tmp_path, monkeypatch):
    log = LOG.assign(room="r" + LOG["learner"].str[-1])
    whole = MODEL.score(itajax.Attempts(log, carry="room"))
    MODEL.score(itajax.Attempts(log[:130], carry="room")).save(tmp_path / "state.parquet")
    log.to_parquet(tmp_path / "log.parquet")
    monkeypatch.setattr(tabular, "batch_rows", lambda n_columns: 5)
    monkeypatch.setattr("itajax.files.parquet.batch_rows", lambda n_columns: 5)
    monkeypatch.setattr(
        "itajax.data.frames.row_slices", lambda n, _: (slice(k, k + 5) for k in range(0, n, 5))
    )
    for module, name in [
        (log_rows, "_ROWS_AT_ONCE"),
        (pieces, "PIECE_ROWS"),
        (decoding, "_ROWS_IN_MEMORY"),
        (stored, "_PAIRS_AT_ONCE"),
    ]:
        monkeypatch.setattr(module, name, 7)
    streamed = itajax.read_attempts(tmp_path / "log.parquet", carry="room")
    assert len(streamed.decoded.pieces) > 5
    assert_same(MODEL.score(streamed), whole)
    later = itajax.Attempts(log[130:])
    assert len(later.decoded.pieces) > 1
    assert_same(MODEL.score(later, start=MODEL.load_scores(tmp_path / "state.parquet")), whole)


def test_ids_are_matched_as_within_one_log():
    numbered = LOG.assign(learner=LOG["learner"].str[1:].astype(int))
    start = MODEL.score(numbered[:100])
    assert len(MODEL.score(numbered[100:].astype({"learner": str}), start).ids) == 12
    for spelling in ("{:03}", "{}.0"):
        with pytest.raises(InputError, match="spell them alike"):
            MODEL.score(
                numbered[100:].assign(learner=numbered["learner"].map(spelling.format)), start
            )
    lower = LOG[100:].assign(learner=LOG["learner"].str.lower())
    with pytest.raises(InputError, match="id_case='ignore'"):
        MODEL.score(lower, MODEL.score(LOG[:100]))
    joined = MODEL.score(itajax.Attempts(lower, id_case="ignore"), MODEL.score(LOG[:100]))
    assert_same(joined, MODEL.score(LOG))


def test_what_cannot_be_continued_is_refused(tmp_path):
    scores = MODEL.score(LOG)
    scores.save(tmp_path / "state.parquet")
    scores.to_frame().to_parquet(tmp_path / "table.parquet")
    other = naive.random_model(1)
    for call, message in [
        (lambda: MODEL.score(LOG, start=scores), "scored already"),
        (lambda: other.score(LOG, start=scores), "another model"),
        (lambda: other.load_scores(tmp_path / "state.parquet"), "another model"),
        (lambda: MODEL.load_scores(tmp_path / "table.parquet"), "holds no state"),
        (lambda: MODEL.load_scores(tmp_path / "none.parquet"), "Cannot read"),
        (lambda: MODEL.scores_from_json(scores.to_json()[:-40]), "is damaged"),
        (lambda: scores.after("a1", 1, time=2e9), "one learner's"),
        (lambda: scores.of("L1").after("a1", 0.5, time=2e9), "must be 1 or 0"),
        (lambda: scores.of("L1").after("a1", 1), "pass time="),
        (lambda: scores.of("L1").after("a1", 1, time=pd.NaT), "must be a date"),
        (lambda: scores.of("L1").after("a1", 1, time=47_000), "fitted to times that are dates"),
        (lambda: scores.of("L1").after(None, 1, skill=np.nan, time=2e9), "Name the item"),
        (lambda: MODEL.score(LOG, now=pd.Timestamp("2001")), "before every learner"),
        (lambda: MODEL.score(LOG[-1:], MODEL.score(LOG[-1:], MODEL.score(LOG[:-1]))), "took last"),
        (lambda: MODEL.score(LOG[:0]), "holds no answers"),
        (lambda: scores.of("nobody"), "no learner"),
    ]:
        with pytest.raises(InputError, match=message):
            call()


def test_an_empty_night_changes_nothing_and_late_rows_can_be_taken_in():
    scores = MODEL.score(LOG)
    for empty in LOG[:0], LOG[:1].assign(correct=None):
        assert_same(MODEL.score(empty, start=scores), scores)
    is_late = LOG.index == LOG.index[LOG["learner"] == "L3"][2]
    start = MODEL.score(LOG[~is_late]).without(["L3"])
    assert_same(MODEL.score(LOG[LOG["learner"] == "L3"], start=start), scores)


def test_a_log_without_times_that_is_fed_twice_is_refused():
    log = pd.DataFrame({"learner": range(30), "skill": "a", "correct": 1})
    with pytest.raises(InputError, match="scored already"):
        CHAIN.score(log, CHAIN.score(log))
    again = CHAIN.score(itajax.Attempts(log, duplicates="keep"), CHAIN.score(log))
    assert set(again.to_frame()["n_attempts"]) == {2}


def advice(answers, **options):
    rows = [("x", skill, int(answer)) for skill, own in answers.items() for answer in own]
    table = CHAIN.score(pd.DataFrame(rows, columns=["learner", "skill", "correct"]), **options)
    return table.to_frame().query("recommended > 0").sort_values("recommended")["skill"].tolist()


def test_without_a_relation_the_begun_skills_are_ranked_by_the_chance_to_learn_them():
    assert advice({"a": "00", "b": "00", "c": "1111"}) == ["b", "a"]
    assert advice({"a": "1111"}) == []
    assert advice({"a": "1111"}, threshold=0.9999) == ["a"]


def test_no_skill_is_recommended_before_its_prerequisites():
    chain = {"relation": [("a", "b"), ("b", "c"), ("a", "d")]}
    assert advice({"a": "00", "b": "1111", "c": "00"}, **chain) == ["a"]
    assert advice({"c": "00"}, **chain) == ["a"]
    assert advice({"a": "1111", "b": "0"}, **chain) == ["b", "d"]
    assert advice({"a": "1111", "c + d": "0"}, **chain) == ["d", "b"]
    assert advice({"a": "1111", "b + d": "0"}, **chain)[0] == "b + d"
    assert advice({"b": "0"}, relation=[("misspelt", "b")]) == ["b"]
