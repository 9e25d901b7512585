"""What statistics packages, JSON Lines and Arrow can hold, and CSV cannot."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyreadstat
import pytest

import itajax
from itajax import InputError, read_responses
from tests.advice import asked

NAN = np.nan


@pytest.fixture
def labelled(tmp_path):
    def save(values, labels, suffix="sav", **more):
        table = pd.DataFrame({"id": [7, 8, 9], "a": values, "b": values})
        write = getattr(pyreadstat, f"write_{suffix}")
        path = tmp_path / f"a.{suffix}"
        write(table, path, variable_value_labels={"a": labels, "b": labels}, **more)
        return path

    return save


def first_item(data):
    return data.to_numpy()[:, 0]


@pytest.mark.parametrize("suffix", ["sav", "dta"])
@pytest.mark.parametrize(("right", "wrong"), [(0, 1), (1, 2), (1, 0)])
def test_labels_say_what_is_right(right, wrong, suffix, labelled):
    path = labelled(
        [right, wrong, right], {right: "Correct", wrong: f"{wrong} = Wrong answer"}, suffix
    )
    np.testing.assert_array_equal(first_item(read_responses(path)), [1, 0, 1])
    by_options = read_responses(path, right=[wrong], wrong=[right])
    np.testing.assert_array_equal(first_item(by_options), [0, 1, 0])


def test_labels_that_leave_something_open(labelled):
    credit = labelled([0, 1, 2], {0: "No credit", 1: "Partial credit", 2: "Full credit"})
    np.testing.assert_array_equal(first_item(asked(credit, "Partial credit")[0]), [0, 0, 1])
    for labels in ({0: "True", 1: "False"}, {0: "no error", 1: "error"}, {1: "Incorrect"}):
        path = labelled([0, 1, 0], labels)
        assert [first_item(x).tolist() for x in asked(path, "is labelled")] == [
            [0, 1, 0],
            [1, 0, 1],
        ]
    assert first_item(asked(path, "found 1", right=[0])[0]).tolist() == [1, 0, 1]


def test_options_win_over_declared_missing_values(labelled):
    declared = {"a": [{"lo": 7, "hi": 9}], "b": [8, 9]}
    path = labelled([1, 9, 8], {8: "Not reached", 9: "Omitted"}, missing_ranges=declared)
    np.testing.assert_array_equal(first_item(read_responses(path)), [1, NAN, NAN])
    for omitted in (9, "Omitted"):
        np.testing.assert_array_equal(
            first_item(read_responses(path, wrong=[omitted])), [1, 0, NAN]
        )


def test_the_encoding_reaches_a_statistics_file(tmp_path):
    table = pd.DataFrame({"name": ["JosX", "Ann"], "a": [1, 0], "b": [0, 0]})
    pyreadstat.write_xport(table, path := tmp_path / "a.xpt")
    path.write_bytes(path.read_bytes().replace(b"JosX", "José".encode("cp1252")))
    with pytest.raises(InputError, match="encoding='cp1252'"):
        read_responses(path)
    assert read_responses(path, encoding="cp1252").ids.tolist() == ["José", "Ann"]


def test_json_lines_read_as_csv_does(tmp_path):
    path, ids = tmp_path / "a.jsonl", [2**63, 2**63 + 1, 2**64 + 5]
    for last, notes in ((0, [1, 2, 3]), ("NA", [1, 2, 3]), (0, [1, "late", {"why": [2]}])):
        rows = zip(ids, [1, 0, last], notes, strict=True)
        records = ({"id": x, "answers": {"a": a, "b": True}, "note": note} for x, a, note in rows)
        path.write_text("\n".join(map(json.dumps, records)))
        data = read_responses(path, items=["a", "b"])
        assert data.ids.tolist() == list(map(str, ids))
        np.testing.assert_array_equal(data, [[1, 1], [0, 1], [NAN if last else 0, 1]])
    path.write_text('{"a": 1}\n{"a": \n')
    with pytest.raises(InputError, match="line 2: this is not one JSON object"):
        read_responses(path)


def test_columns_that_store_runs():
    runs = [pc.run_end_encode(pa.array(x)) for x in (["x", "y", "z"], [1, 1, 0])]
    data = itajax.Responses(pa.table([*runs, pa.array([0, 1, 0])], ["id", "a", "b"]))
    assert (data.ids.tolist(), data.to_numpy().tolist()) == (list("xyz"), [[1, 0], [1, 1], [0, 0]])
