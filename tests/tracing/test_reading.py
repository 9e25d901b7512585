"""Practice logs as platforms export them."""

import numpy as np
import pandas as pd
import pytest

import itajax
from itajax import InputError
from itajax.data.practice import decoding
from tests import naive_tracing as naive
from tests.advice import calls_in, in_one_line

LOG = naive.random_log(2, n_learners=6, n_rows=120)
# The items of skill "a" also need "b".
BOTH = LOG.assign(skill=LOG["skill"].replace({"a": "a + b"}))
ROW_FOR_EACH_SKILL = BOTH.assign(skill=BOTH["skill"].str.split(r" \+ ")).explode("skill")


def understood(attempts):
    table = attempts.to_frame().drop(columns="time", errors="ignore")
    return table.sort_values("learner", kind="stable").to_numpy().tolist()


def expected(log=LOG):
    return log.drop(columns="time").sort_values("learner", kind="stable").to_numpy().tolist()


def offered(table, match, **options):
    with pytest.raises(InputError, match=match) as error:
        itajax.Attempts(table, **options)
    names = {"itajax": itajax, "table": table, "skills": options.get("skills")}
    return [eval(call, names) for call in calls_in(error.value)]


@pytest.mark.parametrize(
    "names",
    [
        ["user_id", "problem_id", "skill_name", "correct", "timestamp"],
        ["Anon Student Id", "Step Name", "KC (Default)", "Correct First Attempt", "Start Time"],
        ["studentId", "questionId", "topic", "isCorrect", "createdAt"],
    ],
)
def test_columns_are_found_by_their_names_and_rows_by_their_times(names, tmp_path):
    table = LOG.set_axis(names, axis=1).sample(frac=1, random_state=0)
    table.to_csv(tmp_path / "log.csv", index=False)
    for attempts in itajax.Attempts(table), itajax.read_attempts(tmp_path / "log.csv"):
        assert understood(attempts) == expected()
        assert attempts.has_times


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_times_since_1970_are_seconds_in_any_unit(unit):
    numbers = LOG.assign(time=LOG["time"].dt.as_unit(unit).astype("int64"))
    assert itajax.Attempts(numbers).to_frame().equals(itajax.Attempts(LOG).to_frame())


def test_a_column_that_may_not_be_the_order_is_a_question():
    plain = LOG.drop(columns="time")
    for column in (
        {"attempt": plain.groupby(["learner", "item"]).cumcount() + 1},
        {"time": np.random.default_rng(0).integers(5, 200, len(LOG))},
    ):
        readings = offered(plain.assign(**column), "could give the order")
        assert expected() in map(understood, readings)


def test_ties_in_a_log_with_the_newest_first_are_a_question():
    by_hour = LOG.assign(time=LOG["time"].dt.floor("2h"))
    assert understood(itajax.Attempts(by_hour, duplicates="keep")) == expected()
    assert understood(offered(by_hour[::-1], "same time", duplicates="keep")[0]) == expected()


@pytest.mark.parametrize("is_by_skill", [False, True])
def test_an_attempt_with_a_row_for_each_skill_counts_once(is_by_skill):
    table = ROW_FOR_EACH_SKILL.sort_values("skill") if is_by_skill else ROW_FOR_EACH_SKILL
    attempts = itajax.Attempts(table)
    assert understood(attempts) == expected(BOTH)
    assert 'one of their own, such as "a + b"' in in_one_line(attempts.summary())
    model = naive.random_model()
    assert model.predict(attempts) == pytest.approx(model.predict(BOTH)[table.index])


def test_without_times_such_rows_are_merged_if_adjacent_and_else_a_question():
    table = ROW_FOR_EACH_SKILL.drop(columns="time")
    assert understood(itajax.Attempts(table)) == expected(BOTH)
    merged, separate = offered(table.sort_values("skill", kind="stable"), "at several skills")
    assert len(merged) == len(LOG) < len(separate) == len(table)


def test_items_that_are_numbered_within_their_skills_are_not_merged():
    table = LOG.assign(item="first").drop(columns="time")
    (attempts,) = offered(table, "rightly for one skill and wrongly for another")
    assert len(attempts) == len(LOG)


def test_duplicate_rows_are_a_question():
    dropped, kept = offered(pd.concat([LOG, LOG[:30]]), "twice at the same time")
    assert understood(dropped) == expected()
    assert len(kept) == len(LOG) + 30


def test_skills_may_come_from_a_map_or_be_the_items(tmp_path):
    table = LOG.drop(columns="skill")
    by_item = {item: ["b", "a"] if item[0] == "a" else item[0] for item in LOG["item"]}
    table.to_csv(tmp_path / "log.csv", index=False)
    pd.Series(by_item, name="skill").explode().to_csv(tmp_path / "map.csv", index_label="item")
    skill_map = itajax.SkillMap({k: list(x) for k, x in by_item.items()}, relation=[("b", "c")])
    for attempts in (
        itajax.Attempts(table, skills=by_item),
        itajax.read_attempts(tmp_path / "log.csv", skills=tmp_path / "map.csv"),
        itajax.Attempts(table, skills=skill_map),
    ):
        assert understood(attempts) == expected(BOTH)
    assert attempts.relation == [("b", "c")]
    assert understood(itajax.Attempts(table)) == expected(LOG.assign(skill=LOG["item"]))
    (some,) = offered(table, "no skill for", skills={"a1": "a"})
    assert some.skills == ("a",)


def test_a_column_that_groups_the_items_is_a_question():
    first, second = offered(
        LOG.rename(columns={"skill": "chapter"}), "could hold the items' skills"
    )
    assert understood(first) == expected()
    assert len(second.skills) == LOG["item"].nunique()


def test_rows_without_an_answer_or_a_skill_keep_their_place(tmp_path):
    table = LOG.astype({"correct": "Int8"})
    table.loc[3, ["correct", "time"]] = None
    table.loc[7, "skill"] = None
    (attempts,) = offered(table, "Row 7: this answer has no skill")
    model = naive.random_model()
    chances = model.predict(attempts)
    assert np.flatnonzero(np.isnan(chances)).tolist() == [3, 7]
    assert np.delete(chances, [3, 7]) == pytest.approx(model.predict(LOG.drop([3, 7])))


def test_marks_are_a_question_and_the_model_keeps_their_full_marks():
    table = LOG.rename(columns={"correct": "score"}).assign(score=1 + LOG["correct"])
    table.loc[table.query("score == 1").index[::2], "score"] = 0
    assert expected() in map(understood, offered(table, "found 2"))
    attempts = itajax.Attempts(table, full_marks=2)
    model = itajax.fit_tracing(attempts, ability=False, forgetting=False, item_effects=False).model
    assert model.predict(table) == pytest.approx(model.predict(attempts))
    with pytest.raises(InputError, match="fitted to marks"):
        model.predict(itajax.Attempts(table[table["score"] < 2]))


def test_the_question_about_repeats_offers_tracing_first(tmp_path):
    LOG.drop(columns="skill").to_csv(tmp_path / "log.csv", index=False)
    with pytest.raises(InputError, match="more than once") as error:
        itajax.read_responses(tmp_path / "log.csv")
    traced, static, *_ = (eval(call) for call in calls_in(error.value))
    assert len(traced) == len(LOG)
    assert "describe no learning" in in_one_line(static.summary())


def test_what_is_no_practice_log_or_too_large_is_refused(monkeypatch):
    wide = pd.DataFrame(np.eye(8, dtype=int), columns=list("abcdefgh")).assign(learner=range(8))
    for table, options, message in [
        (wide, {}, "a column for each item"),
        (np.eye(3), {}, "named columns"),
        (LOG, {"skills": {"a1": "add", "a2": "Add"}}, "spell them alike"),
        (LOG, {"repeats": "first"}, "takes no repeats"),
    ]:
        with pytest.raises(InputError, match=message):
            itajax.Attempts(table, **options)
    for limit in ("MAX_ROWS", "MAX_ITEMS", "MAX_SKILLS", "MAX_ATTEMPTS_OF_LEARNER"):
        with monkeypatch.context() as patch, pytest.raises(InputError, match=r" 3\b"):
            patch.setattr(decoding, limit, 3)
            itajax.Attempts(LOG)


def test_a_clock_that_was_found_stays_in_the_order_when_ties_are_settled():
    by_day = LOG.assign(time=LOG["time"].dt.floor("6h"))
    newest_day_first = by_day.sort_values("time", ascending=False, kind="stable")
    _, oldest_first = offered(newest_day_first, "same time", duplicates="keep")
    assert oldest_first.has_times
    assert understood(oldest_first) == expected()


def test_without_items_a_row_for_each_skill_is_a_question():
    merged, separate = offered(ROW_FOR_EACH_SKILL.drop(columns="item"), "and another skill")
    assert understood(merged) == expected(BOTH.drop(columns="item"))
    assert len(separate) == len(ROW_FOR_EACH_SKILL)


def test_times_are_not_misread():
    compact = LOG.assign(time=LOG["time"].dt.strftime("%Y%m%d%H%M%S").astype(int))
    (dates,) = offered(compact, "looks like a date")
    assert dates.to_frame().equals(itajax.Attempts(LOG).to_frame())
    seconds = LOG["time"].dt.as_unit("s").astype("int64")
    for times, message in [
        (seconds.mask(LOG.index == 70, 1000 * seconds), "different units"),
        (LOG["time"].mask(LOG.index == 70), "Row 70: found"),
    ]:
        with pytest.raises(InputError, match=message):
            itajax.Attempts(LOG.assign(time=times), order="time")
