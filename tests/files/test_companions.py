"""Exports with several columns for each question, and other layouts that invite a wrong guess."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import itajax
from itajax import InputError, read_responses
from tests.advice import asked, in_one_line, of_file, readings
from tests.samples import answers

OPEN = Path(__file__).with_name("inputs") / "open"
RIGHT = [14, 16, 12, 9]
DATA = answers(24, 4, seed=3).astype(int)
IDS = [f"s{k:02}" for k in range(24)]


def lines(columns):
    return pd.DataFrame({"id": IDS} | columns).to_csv(index=False).splitlines()


@pytest.mark.parametrize(
    "name", ["true_false_answers", "earned_possible", "auto_and_manual", "stacked_header"]
)
def test_the_first_call_gives_the_true_table(name, save_as):
    path = save_as(*(OPEN / f"{name}.csv").read_text().splitlines())
    assert asked(path, "several columns|do not look like")[0].to_numpy().sum(0).tolist() == RIGHT


def test_an_override_is_named_in_the_question_and_in_the_summary():
    data = asked(OPEN / "auto_and_manual.csv", r'"Auto Score \*"; "Manual Score \*"')[0]
    assert "Manual Score 2 overrides Auto Score 2" in in_one_line(data.summary())


@pytest.mark.parametrize("companion", [lambda x: x, lambda x: 1 - x, np.ones_like])
@pytest.mark.parametrize(
    "names",
    [
        "add north sub south mul east div west",
        "q1 z1 q2 z2 q3 z3 q4 z4",
        "1a 1b 2a 2b 3a 3b 4a 4b",
    ],
)
def test_twins_and_constant_columns_under_any_names(names, companion, save_as):
    columns = (x for own in DATA.T for x in (own, companion(own)))
    path = save_as(*lines(dict(zip(names.split(), columns, strict=True))))
    np.testing.assert_array_equal(asked(path, "several columns")[0], DATA)


@pytest.mark.parametrize(
    "names",
    [
        "1a 1b 2a 2b 3a 3b 4a 4b",
        "1.1 1.2 2.1 2.2 3.1 3.2 4.1 4.2",
        "add1 add2 add3 add4 sub1 sub2 sub3 sub4",
        "R040Q03A R040Q03B R055Q01 R055Q02 R055Q03 R067Q01 R067Q04 R102Q07",
    ],
)
def test_series_of_real_items_need_no_question(names, save_as):
    table = answers(24, 8, seed=5).astype(int)
    path = save_as(*lines(dict(zip(names.split(), table.T, strict=True))))
    np.testing.assert_array_equal(read_responses(path), table)


def test_parts_with_partial_credit_stay_items():
    names = [
        "R040Q03A",
        "R040Q03B",
        "R055Q01",
        "R055Q02",
        "R055Q03",
        "R067Q01",
        "R067Q04",
        "R102Q07",
    ]
    table = pd.DataFrame(answers(60, 8).astype(int), columns=names)
    table[names[:2]] *= 2
    table.iloc[::3, :2], table.iloc[1::3, :2] = 2, 8
    first = readings(lambda: itajax.Responses(table), table=table)[0]
    assert first.items == tuple(names)


def test_equal_series_are_first_offered_as_items(save_as):
    table = answers(24, 6, seed=5).astype(int)
    names = [f"{topic} {level}" for topic in ("add", "sub", "mul") for level in ("easy", "hard")]
    path = save_as(*lines(dict(zip(names, table.T, strict=True))))
    np.testing.assert_array_equal(asked(path, "several columns")[0], table)


def test_a_companion_that_fills_only_after_the_first_rows():
    auto = answers(5000, 3)
    table = pd.DataFrame(
        {
            f"{kind} {k}": own if kind == "auto" else np.nan
            for k, own in enumerate(auto.T)
            for kind in ("auto", "manual")
        }
    )
    table.loc[4999, "manual 1"] = auto[-1, 1] = 1 - auto[-1, 1]
    np.testing.assert_array_equal(readings(lambda: itajax.Responses(table), table=table)[0], auto)


def test_two_lines_of_a_header_name_each_column(save_as):
    rows = (f"{who},B,{a},C,{b}" for who, (a, b, *_) in zip(IDS, DATA, strict=True))
    data = of_file(save_as(",Q1,,Q2,", "Student,choice,score,choice,score", *rows))[0]
    assert data.items == ("Q1 score", "Q2 score")
    np.testing.assert_array_equal(data, DATA[:, :2])


def test_text_that_is_named_like_a_workbook():
    with pytest.raises(InputError, match=r"no workbook.*end its name in \.txt"):
        read_responses(OPEN / "text_named.xls")


def test_a_hidden_sheet_is_read_only_if_named(tmp_path):
    book = pytest.importorskip("openpyxl").Workbook()
    hidden = book.create_sheet("lists", 0)
    hidden.sheet_state = "hidden"
    for row in (["a", "b"], [1, 0], [0, 0]):
        book["Sheet"].append(row)
        hidden.append([*row, row[0] if row[0] != "a" else "c"])
    book.active = 1
    book.save(tmp_path / "a.xlsx")
    assert read_responses(tmp_path / "a.xlsx").items == ("a", "b")
    assert read_responses(tmp_path / "a.xlsx", sheet="lists").items == ("a", "b", "c")


def test_decimal_commas_between_semicolons(tmp_path):
    rows = (
        f"{who};{4 * a},0;{3 * b},0;{2 + c},0" for who, (a, b, c, _) in zip(IDS, DATA, strict=True)
    )
    (path := tmp_path / "a.csv").write_text("\n".join(["id;a (4 pts);b (3 pts);c (3 pts)", *rows]))
    np.testing.assert_array_equal(read_responses(path, right="max"), DATA[:, :3])


def test_only_the_row_with_that_id_is_left_out(save_as):
    wide = save_as("id,a,b", "1,1,0", "2,1,1", "3,0,1", "4,1,0")
    assert read_responses(wide, ignore_rows=["1"]).ids.tolist() == ["2", "3", "4"]
    for header, row in (("user,item", "{0},{1}"), ("item,user", "{1},{0}")):
        rows = (f"{row.format(user, item)},1" for user in (1, 2, 3) for item in (1, 2, 3, 4))
        log = save_as(f"{header},correct", *rows)
        data = read_responses(log, ids="user", item_column="item", ignore_rows=[1])
        assert (data.ids.tolist(), data.items) == (["2", "3"], ("1", "2", "3", "4"))
    options = save_as("id,Q1,Q2", "A,B,A", "B,A,A", "C,A,B")
    assert read_responses(options, key={"Q1": "A", "Q2": "A"}, ignore_rows="A").n_rows == 2
    with pytest.raises(InputError, match="has no IDs"):
        read_responses(save_as("a,b", "1,0", "1,1", "0,0"), ignore_rows=["1"])


def test_an_empty_cell_can_be_wrong_in_a_frame_too():
    table = pd.DataFrame(np.where(DATA, 1, np.nan), columns=list("abcd"))
    np.testing.assert_array_equal(readings(lambda: itajax.Responses(table), table=table)[0], DATA)


@pytest.mark.parametrize(
    "names",
    [
        "Q1_correct Q2_correct Q3_correct Q4_correct Q1_hint Q2_hint Q3_hint Q4_hint",
        "Q1_ok Q2_ok Q3_ok Q4_ok Q1_incorrect Q2_incorrect Q3_incorrect Q4_incorrect",
    ],
)
def test_series_that_stand_in_blocks(names, save_as):
    table = np.c_[DATA, np.random.default_rng(0).integers(2, size=DATA.shape)]
    path = save_as(*lines(dict(zip(names.split(), table.T, strict=True))))
    np.testing.assert_array_equal(asked(path, "several columns")[0], DATA)


@pytest.mark.parametrize("heading", ["Points", ""])
def test_one_heading_after_every_question(heading, save_as):
    header = ",".join(["id", *(f"Claim {k},{heading}" for k in "ABCD")])
    rows = (
        [who, *(f"{x == k % 2},{x}" for k, x in enumerate(row))]
        for who, row in zip(IDS, DATA, strict=True)
    )
    path = save_as(header, *map(",".join, rows))
    np.testing.assert_array_equal(asked(path, "several columns")[0], DATA)
