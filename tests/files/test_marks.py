"""Full marks come from the table, the user or the model, and never from the other rows."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import itajax
from itajax import InputError, read_responses
from tests.advice import asked, in_one_line, readings
from tests.samples import answers

OPEN = Path(__file__).with_name("inputs") / "open"
NAN = np.nan


@pytest.mark.parametrize(
    ("name", "n_right"),
    [
        ("marks_one_bonus", [14, 16, 12, 9]),
        ("marks_nobody_full", [14, 16, 12, 0]),
        ("marks_nine", [14, 16, 12, 0]),
    ],
)
def test_the_header_gives_the_full_marks(name, n_right, save_as):
    path = save_as(*(OPEN / f"{name}.csv").read_text().splitlines())
    assert asked(path, "right='max'")[0].to_numpy().sum(axis=0).tolist() == n_right


def test_the_summary_gives_them_by_item(save_as):
    data = read_responses(save_as("id,a /2.00,b [3 marks],c (2 pts)", "x,2,1,0"), right="max")
    assert data.full_marks == {"a /2.00": 2, "b [3 marks]": 3, "c (2 pts)": 2}
    assert "Full marks: 2 for a /2.00, c (2 pts); 3 for b [3 marks]." in in_one_line(data.summary())


def test_the_highest_marks_are_only_offered(save_as):
    path = save_as("id,a,b,c", "x,2,0.5,10", "y,1,1,0", "z,0,0,10")
    first = asked(path, "does not state the full marks", right="max")[0]
    assert first.full_marks == {"a": 2, "b": 1, "c": 10}
    np.testing.assert_array_equal(first, [[1, 0, 1], [0, 1, 0], [0, 0, 1]])
    by_wildcard = read_responses(path, full_marks={"*": 2, "c": 10})
    np.testing.assert_array_equal(by_wildcard, [[1, 0, 1], [0, 0, 0], [0, 0, 1]])


def test_one_stray_mark_costs_nobody_their_right_answer():
    truth = answers(60, 4)
    table = pd.DataFrame(truth.copy(), columns=list("abcd"))
    table.loc[truth[:, 1].argmax(), "b"] = 2
    np.testing.assert_array_equal(readings(lambda: itajax.Responses(table), table=table)[0], truth)


def test_marks_of_zero_and_one_are_not_taken_for_answers(save_as):
    as_answers, as_marks = asked(save_as("id,a (3 pts),b (3 pts)", "x,1,0", "y,1,1"), "all 0 or 1")
    assert (as_answers.to_numpy().sum(), as_marks.to_numpy().sum()) == (3, 0)


def test_a_row_or_a_column_gives_the_full_marks(save_as):
    row = save_as("name,a,b", "Points Possible,2,5", "ann,2,4", "bob,0,3")
    np.testing.assert_array_equal(asked(row, "is no respondent")[0], [[1, 0], [0, 0]])
    log = save_as("user,item,points,max_points", "x,a,1,1", "x,b,1,3", "y,a,0,1", "y,b,,3")
    np.testing.assert_array_equal(data := asked(log, "full marks of")[0], [[1, 0], [0, NAN]])
    assert data.full_marks == {"a": 1, "b": 3}
    cells = save_as("id,a,b", "x,1 / 2,3 / 3", "y,2 / 2,0 / 3")
    np.testing.assert_array_equal(data := read_responses(cells, right="max"), [[0, 1], [1, 0]])
    assert data.full_marks == {"a": 2, "b": 3}


@pytest.mark.parametrize("label", ["Max marks", "Marks available", "Max"])
def test_a_row_of_full_marks_is_no_learner(label, save_as):
    path = save_as("id,a,b", f"{label},1,1", "s1,1,0", "s2,0,0", "s3,1,1")
    assert asked(path, "is no respondent")[0].n_rows == 3


def test_codes_are_never_marks(save_as):
    path = save_as("id,a,b", "x,2,1", "y,1,9", "z,0,0")
    first = asked(path, "found 9, which is above", full_marks={"a": 2, "b": 1}, bonus=True)[0]
    np.testing.assert_array_equal(first, [[1, 1], [0, NAN], [0, 0]])
    late = pd.DataFrame({"a": [0, 1, 2] * 2000 + [99], "b": 1, "c": 0})
    with pytest.raises(InputError, match="found 99"):
        itajax.Responses(late, full_marks=2)


def test_arrays_of_marks():
    np.testing.assert_array_equal(
        itajax.Responses([[2, 1], [1, 0]], full_marks=2), [[1, 0], [0, 0]]
    )
    np.testing.assert_array_equal(itajax.Responses([[2, 1]], right=2, wrong=1), [[1, 0]])
    for faulty in (0, "many", {"a": -1}, NAN):
        with pytest.raises(InputError, match="number above 0"):
            itajax.Responses([[2, 1]], full_marks=faulty)


@pytest.fixture(scope="module")
def model():
    marks = pd.DataFrame(1 + 2 * answers(200, 4), columns=list("abcd"))
    return itajax.fit_slm(itajax.Responses(marks, full_marks=3), None, 1).model


def test_a_model_keeps_its_full_marks(model, tmp_path):
    model.save(tmp_path / "m.json")
    copies = itajax.load_model(tmp_path / "m.json"), pickle.loads(pickle.dumps(model))
    for other in (model, *copies, model.to_blim()):
        assert other.full_marks == dict.fromkeys("abcd", 3)
    assert "Full marks: 3 for every item" in model.summary()
    refit = itajax.fit_slm(pd.DataFrame({"a": [3, 1], "b": [2, 3]}), start=model)
    assert refit.model.full_marks == model.full_marks


def test_a_score_does_not_depend_on_the_other_rows(model):
    weak = pd.DataFrame([[1] * 4, [0] * 4], columns=list("abcd"))
    expected = model.score(np.zeros(4)).mastery[0]
    for strongest in (2, 3):
        with_strong = pd.concat([weak, weak * strongest], ignore_index=True)
        np.testing.assert_allclose(model.score(with_strong).mastery[0], expected)
    as_marks = itajax.Responses(weak, full_marks=model.full_marks)
    np.testing.assert_allclose(model.score(as_marks).mastery[0], expected)
    for unclear in (weak, itajax.Responses(weak), itajax.Responses(weak, full_marks=1)):
        with pytest.raises(InputError, match="full marks of 3"):
            model.score(unclear)
    assert (model.score(itajax.Responses(weak, right=1)).mastery[0] > expected).all()
