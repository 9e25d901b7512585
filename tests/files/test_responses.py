import gzip

import numpy as np
import pandas as pd
import pytest

from itajax import InputError, read_responses
from itajax.files import delimited, parquet
from tests.samples import answers

CLEAN = "id,add,subtract\n007,1,0\n008,,1\n009,1,1\n"
ANSWERS = [[1, 0], [np.nan, 1], [1, 1]]


@pytest.fixture
def read(tmp_path):
    def read(content, name="answers.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        responses = read_responses(tmp_path / name, **options)
        assert responses.n_rows >= 0
        return responses

    return read


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(delimited, "_HEAD_BYTES", 200)
    for module in (delimited, parquet):
        monkeypatch.setattr(module, "batch_rows", lambda n_items: 16)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.rstrip(),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\n" + CLEAN.replace("\n", "\n\n"),
        CLEAN.replace(",", ";").replace(";1", ";1,0"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace("\n", "\n  \n"),
        CLEAN.replace(",1", ",1.000e+00"),
        CLEAN.replace(",", ", "),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace(",1", ",TRUE").replace(",0", ",False").replace(",,", ",NA,"),
        '"id","add","subtract"\n"007","1.0","0.0"\n"008",".","1"\n"009","1","1"\n',
    ],
)
def test_spellings_of_one_table(read, content):
    responses = read(content)
    assert responses.items == ("add", "subtract")
    assert responses.ids.tolist() == ["007", "008", "009"]
    np.testing.assert_array_equal(responses.to_numpy(), ANSWERS)


def test_gzip(read):
    np.testing.assert_array_equal(
        read(gzip.compress(CLEAN.encode()), "a.csv.gz").to_numpy(), ANSWERS
    )


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_files_stream_in_order(tmp_path, small_chunks, suffix):
    data = answers(500, 4, missing=0.05)
    table = pd.DataFrame(data, columns=list("abcd")).astype("Int8")
    table.insert(0, "name", [f'Lee "{k}",\nJr' for k in range(500)])
    table["w"] = np.arange(500) / 4
    getattr(table, f"to_{suffix}")(tmp_path / f"answers.{suffix}", index=False)
    responses = read_responses(tmp_path / f"answers.{suffix}", weights="w")
    assert len(list(responses.map(id))) > 20
    np.testing.assert_array_equal(responses.to_numpy(), data)
    assert responses.ids.tolist() == table["name"].tolist()
    assert responses.weights.tolist() == table["w"].tolist()


def test_a_saved_pandas_index_is_no_item(read):
    for n_rows in (2, 30):
        assert read(pd.DataFrame({"a": [1] * n_rows, "b": 0}).to_csv()).items == ("a", "b")


def test_a_late_fault_is_found_in_its_line(read, small_chunks):
    rows = "a,b\n" + "1,0\n\n" * 400
    with pytest.raises(
        InputError, match=r'(?s)line 802, column "b": found 0.5, .*missing=\[.0.5.\]'
    ):
        read(rows + "1,0.5\n")
    assert np.isnan(read(rows + "1,0.50\n", missing=[0.5]).to_numpy()[-1, 1])


def test_a_fault_in_parquet_is_found_in_its_row(tmp_path, small_chunks):
    pd.DataFrame({"a": 1, "b": [0] * 99 + [3]}).to_parquet(tmp_path / "answers.parquet")
    with pytest.raises(InputError, match='row 100, column "b": found 3'):
        read_responses(tmp_path / "answers.parquet").to_numpy()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a,b\n1,0\n1\n", "line 3: found 1 field, but the table has 2 columns"),
        ("a,b\n1,0,1\n", "line 2: found 3 fields"),
        ("a,a\n1,0\n", 'more than one column is named "a"'),
        ('a,b,note\n1,0,"x\n1,1,y\n', "line 2: a quote is not closed"),
        ('a,b,note\n1,0,"x\n1,1,y\n0,0,"z\n', "line 2: a quote is not closed"),
        ("1,0,9\n0,1,1\n", "line 1, column .2.: found 9"),
        ("count,a,b\n" + "".join(f"{10 + k},1,0\n" for k in range(16)), "weights='count'"),
        ("student,item,first,hint\ns1,a,1,0\ns1,b,0,1\n", "unclear which .* holds the answers"),
        ("a,b\nyes,no\nyes,no\n", r"right=\['yes'\], wrong=\['no'\]"),
        ("a,,b\n1,0,1\n1,0,1\n", "column 2 has values but no name"),
        (bytes(range(256)) * 9, "not text in a known encoding"),
        ("id,a,b\n" + "s,1,0\n" * 2 + "Total,2,0\n", '"Total" is no respondent'),
    ],
)
def test_refusals(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_unreadable_files(read, tmp_path):
    with pytest.raises(InputError, match="No such file"):
        read_responses(tmp_path / "absent.csv")
    with pytest.raises(InputError, match="Cannot read"):
        read(b"PAR1 cut short", "answers.parquet")
    with pytest.raises(InputError, match="Cannot read"):
        read(gzip.compress(CLEAN.encode() * 50)[:-12], "answers.csv.gz")


def test_ids_that_pandas_stores_as_a_range(tmp_path, small_chunks):
    index = pd.RangeIndex(100, 140, name="student")
    pd.DataFrame({"a": 1, "b": 0}, index).to_parquet(tmp_path / "answers.parquet")
    assert read_responses(tmp_path / "answers.parquet").ids.tolist() == list(index)
