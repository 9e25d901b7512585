"""Likenesses of what quiz tools and platforms export. Each reads, or its advice makes it read."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from typer.testing import CliRunner

import itajax
from itajax import InputError, read_responses
from itajax.cli import app
from itajax.data import gathering, log_rows, long

INPUTS = Path(__file__).with_name("inputs")
EXPORTS = INPUTS / "exports"
TRUTH = pd.read_csv(EXPORTS / "truth.csv", index_col="id")
NAN = np.nan


def following_advice(read, condition=""):
    """Read without options; if refused, run the call under the first line that has `condition`."""
    try:
        (found := read()).to_numpy()
        return found
    except InputError as error:
        after = str(error)[str(error).index(condition) :]
        return eval(re.search(r"^  (itajax\.(?!\w*ttempts).*)", after, re.M)[1])


def advised(path, condition=""):
    return following_advice(lambda: read_responses(path), condition)


@pytest.fixture
def save(tmp_path):
    def save(text, name="a.csv"):
        (tmp_path / name).write_text(text.replace("/", "\n") if "\n" not in text else text)
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    ("name", "n_rows"),
    [
        *((f"{name}.csv", 20) for name in ("moodle_scaled_marks", "moodle_average_row")),
        *((f"{name}.csv", 20) for name in ("google_forms_quiz", "words_wide", "zipgrade_export")),
        *((f"{name}.csv", 20) for name in ("canvas_student_analysis", "survey_columns")),
        *((f"{name}.csv", 20) for name in ("numeric_labels_unsorted", "items_in_rows")),
        ("answers.dta", 20),
        ("responses.jsonl", 20),
        ("datashop_row_as_student.txt", 8),
        ("datashop_words.txt", 8),
        ("riiid_log.csv", 8),
    ],
)
def test_the_first_reading_gives_the_true_table(name, n_rows):
    found = advised(EXPORTS / name).to_numpy()
    found = found[~np.isnan(found).all(axis=1)]
    expected = pd.read_csv(EXPORTS / name, nrows=20).iloc[:, -4:] if "average" in name else TRUTH
    np.testing.assert_array_equal(found, expected[:n_rows])


@pytest.mark.parametrize("path", sorted(INPUTS.glob("same_*")), ids=lambda path: path.name)
def test_the_same_table_in_other_forms(path):
    expected = itajax.contingency(read_responses(INPUTS / "clean.csv"))
    np.testing.assert_array_equal(itajax.contingency(read_responses(path)).c, expected.c)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("bad_duplicate_name.csv", 'more than one column is named "add"'),
        ("bad_extra_field.csv", "line 26: found 6 fields"),
        ("bad_short_row.csv", "line 3: found 3 fields"),
        ("bad_partial_credit.csv", 'line 21, column "subtract": found 0.5'),
        ("exports/sequences_three_lines.csv", "a row for each respondent, for each answer or"),
        (
            "exports/points_0_1_2.csv",
            r"(?s)full_marks=.*'divide': 2.*right=\['1', '2'\].*missing=\['2'\]",
        ),
        ("exports/item_named_weight.csv", 'column "weight": found 9'),
    ],
)
def test_refusals(name, message):
    with pytest.raises(InputError, match=message):
        read_responses(INPUTS / name).to_numpy()


def test_logs():
    assert advised(EXPORTS / "long_numbered_items.csv").to_numpy().shape == (6, 2)
    first_missing = read_responses(EXPORTS / "long_first_missing.csv")
    np.testing.assert_array_equal(first_missing, [[NAN, 1], [1, 0]])
    np.testing.assert_array_equal(advised(EXPORTS / "long_unsorted_attempts.csv"), [[0, 0], [1, 0]])
    by_skill = advised(EXPORTS / "long_blank_skill.csv", "skill_name")
    n_blank = pd.read_csv(EXPORTS / "long_blank_skill.csv")["skill_name"].isna().sum()
    assert by_skill.items == tuple(TRUTH)
    assert f"Left out {n_blank} row" in " ".join(by_skill.summary().split())


@pytest.mark.parametrize("repeats", ["first", "last", "best"])
def test_a_log_in_many_blocks_equals_its_pivot(monkeypatch, small_batches, repeats):
    monkeypatch.setattr(long, "BLOCK", 16)
    monkeypatch.setattr(gathering, "BLOCK", 16)
    monkeypatch.setattr(log_rows, "_ROWS_AT_ONCE", 100)
    small_batches()
    rng = np.random.default_rng(0)
    log = pd.DataFrame(rng.integers([70, 9, 2], size=(900, 3)), columns=["user", "item", "correct"])
    log = log.assign(time=rng.permutation(900), school=log["user"] // 10)
    found = itajax.Responses(log, repeats=repeats, order="time", carry="school")
    pick = {"best": "max"}.get(repeats, repeats)
    expected = log.sort_values("time").pivot_table("correct", "user", "item", pick)
    np.testing.assert_array_equal(found, expected.loc[found.ids, list(map(int, found.items))])
    schools = np.concatenate(list(found.map(lambda batch: batch.carried["school"])))
    np.testing.assert_array_equal(schools, found.ids // 10)


def test_a_log_past_the_limit(monkeypatch):
    monkeypatch.setattr(gathering, "MAX_ANSWERS", 50)
    with pytest.raises(InputError, match="a log may have 50 rows"):
        read_responses(INPUTS / "same_long.csv")


def test_the_scores_carry_the_learner(tmp_path):
    itajax.SLM(itajax.SurmiseRelation(np.eye(2), ["add", "subtract"]), 0.1, 0.1, 0.5).save(
        tmp_path / "m"
    )
    (tmp_path / "bare.csv").write_text("add,subtract\n1,0\n0,0\n")
    for path, more, columns in (
        (EXPORTS / "index_then_id.csv", [], ["student_id", "state"]),
        (EXPORTS / "class_then_email.csv", ["--carry", "class_id"], ["email", "class_id"]),
        (tmp_path / "bare.csv", [], ["row", "state"]),
    ):
        arguments = "score", path, tmp_path / "m", "--out", tmp_path / "s.csv", *more
        assert CliRunner().invoke(app, list(map(str, arguments))).exit_code == 0
        assert list(pd.read_csv(tmp_path / "s.csv"))[:2] == columns


def test_the_advised_command_runs_as_printed():
    refused = CliRunner().invoke(app, ["inspect", str(EXPORTS / "moodle_scaled_marks.csv")])
    assert "--missing" not in refused.output
    command = shlex.split(re.search(r"^  itajax (.*)", refused.output, re.M)[1])
    found = json.loads(CliRunner().invoke(app, [*command, "--json"]).output)
    assert found["question"] is None
    assert [column["role"] for column in found["columns"]].count("item") == 4


def test_keys(save):
    path, expected = save("id,Q1,Q2/x,B,a/y,C,/z,b,D"), [[1, 1], [0, NAN], [1, 0]]
    keys = {"Q1": "B", "Q2": "A"}, save("item,key/Q1,B/Q2,A", "k.csv"), save("Q1,Q2/B,A", "r.csv")
    for key in keys:
        np.testing.assert_array_equal(read_responses(path, key=key), expected)
    np.testing.assert_array_equal(advised(save("id,Q1,Q2/KEY,B,A/x,B,a/y,C,/z,b,D")), expected)
    log = save("user,item,response/x,Q1,B/x,Q2,A/y,Q1,C/z,Q1,B/z,Q2,D")
    np.testing.assert_array_equal(read_responses(log, key=keys[0]), expected)
    by_choice = read_responses(
        EXPORTS / "zipgrade_export.csv", key={f"Stu{k}": "A" for k in "1234"}
    )
    np.testing.assert_array_equal(by_choice, TRUTH)


def test_headers_and_wildcards(save):
    path = save("id,Q1,Q2,Q3/ID,What is two and two?,And three?,And four?/x,1,0,1/y,0,0,1")
    assert (read_responses(path).items, read_responses(path).n_rows) == (("Q1", "Q2", "Q3"), 2)
    assert read_responses(path, header=2).items[1] == "And three?"
    assert read_responses(path, items="q*", ignore="Q2").items == ("Q1", "Q3")
    assert read_responses(save("1,0/1,1/0,0"), header=True).items == ("1", "0")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("student,a,b/x,1,0/x,1,1/y,0,0", 'the IDs in "student" repeat'),
        ("student_id,user_id,a/x,p,1/y,q,0", "unclear which column holds the respondents"),
        ("user,item,correct/x,a,1/y,b,0", "no ID repeats"),
        ("id,gender,a,b/x,1,0,1/y,0,1,1", r"ignore=\['gender'\]"),
        ("pattern,age/0011,12/0111,14", r"ignore=\['age'\]"),
    ],
)
def test_what_has_two_readings_is_a_question(save, text, message):
    with pytest.raises(InputError, match=message):
        read_responses(save(text))


def test_a_column_is_empty_only_if_it_stays_so():
    table = pd.DataFrame({"a": 0, "late": [NAN] * 5000 + [1], "never": NAN})
    found = itajax.Responses(table)
    assert (found.items, found.empty_columns) == (("a", "late"), ("never",))


def test_structure_files(save):
    assert len(itajax.read_structure(EXPORTS / "qmatrix_no_item_names.csv", "skills")) == 6
    assert itajax.read_structure(EXPORTS / "numeric_labels_states.csv").items == (
        "10",
        "2",
        "1",
        "3",
    )
    with pytest.raises(InputError, match="a column of 0 and 1 for each skill"):
        itajax.read_structure(EXPORTS / "qmatrix_skill_lists.csv", "skills")
    srbt = "#SRBT v2.0 basis/3/3/" + "# a remark/" * 70 + "100/210/221"
    for text in ("3/3/100/210/221", "a,b,c/1,0,0/2,1,0/2,2,1", srbt):
        assert len(itajax.read_structure(save(text), "basis")) == 4
    assert itajax.contingency(read_responses(save('"","x"/"000",5/"100",7/"110",1'))).n == 13


def test_folders(tmp_path):
    (parts := tmp_path / "parts").mkdir()
    names = [
        f"part.{k}.{'parq' if k == 3 else 'PARQUET' if k == 4 else 'parquet'}" for k in range(12)
    ]
    frame = TRUTH.reset_index(drop=True)
    for k, name in enumerate(names):
        frame[k : k + 1 if k < 11 else None].to_parquet(parts / name)
    (parts / "README.txt").write_text("Twelve parts")
    np.testing.assert_array_equal(read_responses(parts), TRUTH)
    (parts / "_delta_log").mkdir()
    with pytest.raises(InputError, match="Delta"):
        read_responses(parts)
    log = TRUTH.stack().rename_axis(["user_id", "item"]).rename("correct").reset_index()
    log.to_parquet(tmp_path / "log", partition_cols=["item"])
    np.testing.assert_array_equal(read_responses(tmp_path / "log").to_frame()[list(TRUTH)], TRUTH)


def test_an_error_in_a_workbook_is_no_missing_answer(tmp_path):
    book = pytest.importorskip("openpyxl").Workbook()
    for row in (["a", "b"], [1, 0], [0, "#DIV/0!"], [1, 1], [1, 0]):
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(InputError, match='line 3, column "b": found "#DIV/0!"'):
        read_responses(tmp_path / "a.xlsx")


def test_unusual_ids_reach_the_scores():
    pl, plain = pytest.importorskip("polars"), pd.DataFrame({"a": [1, 0], "b": [0, 0]})
    model = itajax.SLM(itajax.SurmiseRelation(np.eye(2), ["a", "b"]), 0.1, 0.1, 0.5)
    lazy = pl.LazyFrame({"id": pl.Series(["x", "y"], dtype=pl.Categorical), **plain})
    frames = {
        "x/1": plain.set_axis(pd.MultiIndex.from_tuples([("x", 1), ("y", 2)])),
        "2030-01": plain.set_axis(pd.period_range("2030-01", periods=2, freq="M")),
        "x": lazy,
        "ff": pa.table({"id": [b"\xff", b"\xfe"], **plain}),
        "v": pa.table({"id": pa.array(["v", "w"], pa.string_view()), **plain}),
    }
    for first, frame in frames.items():
        assert model.score(frame).to_frame().iloc[0, 0] == first


def test_other_kinds_are_named(save):
    with pytest.raises(InputError, match=r"an R data file.*write\.csv"):
        read_responses(save("x", "a.rds"))


@pytest.mark.parametrize(
    "text",
    [
        "student,question,points,max_points/A,q1,1,1/A,q2,0,1/B,q1,0,1/B,q2,1,1",
        "student,question,correct_answer,score/A,q1,1,1/A,q2,0,0/B,q1,1,0/B,q2,0,1",
        "user_id,item_id,grade,used_hint/A,q1,100,0/A,q2,0,1/B,q1,0,0/B,q2,100,0",
        "participant,item,response,accuracy/A,q1,0,1/A,q2,0,0/B,q1,1,0/B,q2,1,1",
        "name,subject,question,correct/A,Math,q1,1/A,Math,q2,0/B,Math,q1,0/B,Math,q2,1",
        "Schüler;Aufgabe;Richtig/A;q1;1/A;q2;0/B;q1;0/B;q2;1",
        "Question Number,Player,Correct/1 Quiz,A,1/1 Quiz,B,0/2 Quiz,A,0/2 Quiz,B,1",
        "User,Possible Points 1,Auto Score 1,Possible Points 2,Auto Score 2/A,1,1,1,0/B,1,0,1,1",
        "Name,Subject,1.1,1.2/A,Math,1,0/B,Math,0,1",
        "id,q1,q2/A,1,incorrect/B,0,correct",
        "id;q1;q2/A;WAHR;FALSCH/B;FALSCH;WAHR",
        "id,q1,q2/A,x,/B,,x",
        "id,q1,q2/A,1,-1/B,-1,1",
        "id;q1;q2/A;1;0/B;0;1/Mittelwert;0,5;0,5",
        "id,q1,q2,class_id/A,1,0,7/B,0,1,8",
    ],
)
def test_neither_silence_nor_the_first_advice_gives_other_answers(save, text):
    np.testing.assert_array_equal(advised(save(text)), np.eye(2))


def test_a_column_beside_a_series_of_items_is_a_question(save):
    assert advised(save("id,treatment,q1,q2,q3/A,1,1,0,0/B,0,0,1,0")).items == ("q1", "q2", "q3")


def test_a_long_log_whose_first_rows_repeat_nobody(tmp_path):
    users = np.arange(70_000)
    log = {"user_id": np.tile(users, 2), "item_id": np.repeat(["a", "b"], len(users))}
    pd.DataFrame(log | {"correct": np.r_[users % 2, users % 3 > 0]}).to_parquet(
        tmp_path / "log.parquet"
    )
    found = itajax.read_responses(tmp_path / "log.parquet")
    assert (found.items, found.n_rows) == (("a", "b"), len(users))
