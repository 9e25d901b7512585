"""One table, saved in the ways that people save it."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

import itajax
from itajax import InputError, read_responses
from tests.samples import NINE_STATES, answers, structure_of

DATA = answers(24, 4, seed=1).astype(int)
ITEMS, IDS = ["add", "größer", "multiply", "divide"], [f"{k:03}" for k in range(7, 31)]
WIDE = pd.DataFrame(DATA, pd.Index(IDS, name="id"), ITEMS)
LONG = WIDE.stack().rename_axis(["user_id", "item_id"]).rename("correct").reset_index()
PATTERNS = ["".join(map(str, row)) for row in DATA]


@pytest.fixture
def save(tmp_path):
    def save(text, name="answers.csv", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return save


def assert_same(responses, named=True, ids=True):
    np.testing.assert_array_equal(responses.to_numpy(), DATA)
    assert list(responses.items) == (ITEMS if named else [0, 1, 2, 3])
    assert not ids or responses.ids.tolist() == IDS


@pytest.mark.exhaustive
@pytest.mark.parametrize("table", [WIDE.reset_index(), LONG], ids=["wide", "long"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_separators_encodings_line_ends_titles_and_blank_rows(save, table, encoding):
    for separator, end, title, blank in product(",;\t| ", ["\n", "\r\n", "\r"], range(4), range(3)):
        empty = separator * (table.shape[1] - 1)
        titles = [
            [],
            ["Quiz, März 2026"],
            [f"Quiz{empty}", empty],
            ["sep=x", f"Version{separator}1", ""],
        ]
        lines = table.to_csv(sep=separator, index=False).splitlines()
        lines[5:5] = blanks = [[], ["", " "], [empty, empty]][blank]
        text = end.join([*titles[title], *lines, *blanks, ""])
        if not (separator == " " and title == 1 and table is LONG):  # Three words, three columns
            assert_same(read_responses(save(text, encoding=encoding)))


def test_letter_case(save):
    text = (
        LONG.replace({"correct": {0: "False", 1: "TRUE"}})
        .rename(columns=str.upper)
        .to_csv(index=False)
    )
    assert_same(read_responses(save(text), ids="user_id"))


def test_r_write_table(save):
    rows = (f'"{name}"  {" ".join(map(str, row))} ' for name, row in zip(IDS, DATA, strict=True))
    assert_same(read_responses(save("\n".join([" ".join(f'"{item}"' for item in ITEMS), *rows]))))


def test_no_header(save):
    assert_same(read_responses(save(WIDE.to_csv(header=False))), named=False)
    assert_same(
        read_responses(save(WIDE.to_csv(header=False, index=False))), named=False, ids=False
    )
    sparse = read_responses(save("s0,,\ns1,1,\ns2,1,0\ns3,0,0\n"))
    assert sparse.ids.tolist() == ["s0", "s1", "s2", "s3"]


def test_items_named_by_number(save):
    responses = read_responses(save(WIDE.set_axis([1, 2, 3, 4], axis=1).to_csv(index=False)))
    assert (responses.items, responses.n_rows) == (("1", "2", "3", "4"), 24)


def test_pattern_counts_and_weight_columns(save):
    expected = itajax.contingency(DATA).a
    counts = pd.Series(PATTERNS).value_counts().rename_axis("pattern")
    by_row = WIDE.value_counts().rename("Freq").reset_index()
    for text in (counts.to_csv(), counts.to_csv(sep=";") + ";\n", by_row.to_csv(index=False)):
        responses = read_responses(save(text))
        np.testing.assert_array_equal(itajax.contingency(responses).a, expected)
        assert "Weights: " in responses.summary()
    with pytest.raises(InputError, match=r'line 3: found "11", .*leading zeros'):
        read_responses(save("pattern,count\n1011,3\n11,2\n"))


@pytest.mark.parametrize("head", ["", "4\n24\n", "#SRBT v2.0 data ASCII\n4\n24\n# a note\n"])
def test_the_fields_formats(save, head):
    assert_same(read_responses(save(head + "\n".join(PATTERNS), "a.txt")), named=False, ids=False)


def test_counts_that_look_like_rows(save):
    assert read_responses(save("10\n11\n" + "0101010101\n" * 11)).to_numpy().shape == (11, 10)
    assert read_responses(save("10\n11\n01\n")).to_numpy().shape == (3, 2)
    with pytest.raises(InputError, match="states 11 rows but holds 9"):
        read_responses(save("10\n11\n" + "0101010101\n" * 9)).to_numpy()


@pytest.mark.parametrize("format", ["csv", "matrix", "kst", "srbt"])
def test_writing_and_reading_back(tmp_path, format):
    path, structure = tmp_path / "file.txt", structure_of(NINE_STATES)
    itajax.write(WIDE, path, format)
    assert_same(read_responses(path), named=format == "csv", ids=False)
    itajax.write(structure, path, format)
    np.testing.assert_array_equal(itajax.read_structure(path).states, structure.states)
    itajax.write(structure, path, format, basis=True)
    assert itajax.read_structure(path, "states" if format == "srbt" else "basis") == structure
    if format != "kst":
        itajax.write(structure.relation(), path, format)
        assert itajax.read_relation(path) == structure.relation()


def test_an_srbt_basis_marks_minimal_states(tmp_path):
    itajax.write(structure_of(["", "a", "ab", "abc"]), tmp_path / "b", "srbt", basis=True)
    assert (tmp_path / "b").read_text() == "#SRBT v2.0 basis\n3\n3\n100\n210\n221\n"


def test_files_of_knowledgespaces(save):
    states = "state_size,state_id,a,b\n0,0,0,0\n1,1,1,0\n2,2,1,1\n"
    assert itajax.read_structure(save(states)) == structure_of(["", "a", "ab"])
    assert itajax.read_relation(save(",a,b,c\na,0,1,0\nb,0,0,1\nc,0,0,0\n")).n_pairs == 3


def test_excel(tmp_path):
    pytest.importorskip("openpyxl")
    pytest.importorskip("python_calamine")
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        WIDE.to_excel(book, sheet_name="quiz", startrow=2, startcol=1)
        book.sheets["quiz"]["B1"] = "Arithmetic quiz"
        WIDE.replace(1, 0.5).to_excel(book, sheet_name="partial")
    assert_same(read_responses(tmp_path / "a.xlsx", sheet="quiz"))
    with pytest.raises(InputError, match='sheets "quiz", "partial"'):
        read_responses(tmp_path / "a.xlsx")
    with pytest.raises(InputError, match=r"line 3, column .*found 0.5"):
        read_responses(tmp_path / "a.xlsx", sheet="partial").to_numpy()


def test_spss_with_declared_missing_values(tmp_path):
    pyreadstat = pytest.importorskip("pyreadstat")
    table = pd.DataFrame({"id": [7.0, 8, 9], "a": [1.0, 9, 0], "b": [0.0, 1, np.nan]})
    pyreadstat.write_sav(table, tmp_path / "a.sav", missing_ranges={"a": [9]})
    responses = read_responses(tmp_path / "a.sav")
    np.testing.assert_array_equal(responses.to_numpy(), [[1, 0], [np.nan, 1], [0, np.nan]])
    assert list(map(str, responses.ids)) == ["7", "8", "9"]


def test_repeated_attempts(save):
    path = save("user_id,item_id,correct\nu1,a,0\nu1,a,1\nu1,b,1\nu1,a,0\nu1,b,0\nu1,b,\nu2,b,1\n")
    with pytest.raises(InputError, match=r'(?s)"u1" answered "a" more.*first.*last.*best'):
        read_responses(path)
    for repeats, row in {"first": [0, 1], "last": [0, 0], "best": [1, 1]}.items():
        np.testing.assert_array_equal(read_responses(path, repeats=repeats), [row, [np.nan, 1]])


def test_one_message_settles_all_strange_columns_and_codes(save):
    table = WIDE.astype(object).assign(grade=[7, 8, 9] * 8, booklet=np.repeat([1, 2, 3], 8))
    table.iloc[:8, 3], table.iloc[20, 0] = 9999, 666
    with pytest.raises(
        InputError, match=r"ignore=\['grade', 'booklet'\], missing=\['666', '9999'\]"
    ):
        read_responses(save(table.to_csv())).to_numpy()
    settled = read_responses(save(table.to_csv()), ignore=["grade", "booklet"], missing=[9999, 666])
    assert np.isnan(settled.to_numpy()).sum() == 9


@pytest.mark.parametrize(
    ("text", "items", "first_row", "n_rows"),
    [
        ('"a" "b"/"ann" NA 0/"bob" 0 0/"cy" 1 1', ("a", "b"), [np.nan, 0], 3),
        ('"a" "b"/"1" NA NA/"2" 0 0/"3" 1 1', ("a", "b"), [np.nan, np.nan], 3),
        ('"a","b"/"ann",1,/"bob",0,/"cy",1,', ("a",), [1], 3),
        ("zed,1,NA/ann,1,0/bob,0,1", (0, 1), [1, np.nan], 3),
        ("/".join(f"{k},1,0" for k in range(2, 20)), (0, 1), [1, 0], 18),
        ("id,item,correct/a,\u00e4,1/b,a\u0308,0/a,x,0", ("\u00e4", "x"), [1, 0], 2),
        ("Quiz 1, May/a,b/1,0/0,1", ("a", "b"), [1, 0], 2),
        ("Version;1;/id;a;b/x;1;0/y;0;1", ("a", "b"), [1, 0], 2),
        ("id,variable,value/a,q1,1/a,q2,0/b,q1,0", ("q1", "q2"), [1, 0], 2),
    ],
)
def test_no_first_row_is_mistaken_for_a_header(save, text, items, first_row, n_rows):
    responses = read_responses(save(text.replace("/", "\n")))
    assert (responses.items, responses.n_rows) == (items, n_rows)
    np.testing.assert_array_equal(responses.to_numpy()[0], first_row)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name,a,b/ann,1,0,1/bob,0,0,1/cy,1,1,1", "found 4 fields"),
        ("id,item,correct/a,Add,1/a,add,0", 'both the items "Add" and "add"'),
        ("name,a,b/Points Possible,1,1/ann,1,0", "is no respondent"),
        ("name,a,b,Total/ann,1,1,2/bob,0,1,1", r"ignore=\['Total'\]"),
        ("Anzahl,a,b/" + "/".join(f"{7 * k % 16 + 2},1,0" for k in range(16)), "weights='Anzahl'"),
    ],
)
def test_what_could_be_misread_is_refused(save, text, message):
    with pytest.raises(InputError, match=message):
        read_responses(save(text.replace("/", "\n"))).to_numpy()


def test_counts_of_patterns_under_any_name(save):
    assert itajax.contingency(read_responses(save("pattern,students\n000,12\n100,5\n"))).n == 17


def test_two_unnamed_items_round_trip(tmp_path):
    itajax.write([[0, 0], [1, 0]], tmp_path / "a.csv")
    responses = read_responses(tmp_path / "a.csv")
    assert (responses.items, responses.to_numpy().tolist()) == ((0, 1), [[0, 0], [1, 0]])


def test_choosing_items_keeps_the_weights(save):
    assert read_responses(save("a,b,freq\n1,0,5\n0,1,2\n"), items=["a"]).weights.tolist() == [5, 2]
