import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from itajax import InputError, Responses, contingency
from tests.samples import answers

NAMES = ["a", "b", "c"]
COMPLETE, GAPPY = answers(100, 3), answers(100, 3, missing=0.2)


def frame(data):
    return pd.DataFrame(data, columns=NAMES)


def polars(data):
    return pytest.importorskip("polars").DataFrame(data, schema=NAMES, orient="row").fill_nan(None)


FORMS = {
    "float64": lambda data: data,
    "float16, Fortran order": lambda data: np.asfortranarray(data, np.float16),
    "strided": lambda data: data.repeat(2, axis=1)[:, ::2],
    "masked": lambda data: np.ma.array(np.nan_to_num(data, nan=7).astype(int), mask=np.isnan(data)),
    "lists": lambda data: np.where(np.isnan(data), None, data).tolist(),
    "jax": jnp.asarray,
    "pandas": frame,
    "pandas Int8": lambda data: frame(data).astype("Int8"),
    "pandas boolean": lambda data: frame(data).astype("boolean"),
    "pandas object": lambda data: frame(data).astype(object).replace({1: True}),
    "pandas text": lambda data: frame(data).astype("Int8").astype("string"),
    "pandas category": lambda data: frame(data).astype("category"),
    "pandas sparse": lambda data: frame(data).astype(pd.SparseDtype(float, 0)),
    "pandas Arrow": lambda data: frame(data).astype("int8[pyarrow]"),
    "pandas mixed": lambda data: frame(data).astype({"a": "Int64", "b": "float32"}),
    "polars": polars,
    "polars text": lambda data: polars(data).cast(str),
    "arrow in chunks": lambda data: pa.concat_tables(
        [pa.table(frame(data[:13])), pa.table(frame(data[13:]))]
    ),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("data", [COMPLETE, GAPPY], ids=["complete", "gappy"])
def test_every_form_gives_the_same_answers(small_batches, form, data):
    small_batches()
    np.testing.assert_array_equal(Responses(FORMS[form](data)).to_numpy(), data)


@pytest.mark.parametrize("dtype", [bool, np.int8, np.uint16, np.int64, ">i4"])
def test_integer_arrays(dtype):
    np.testing.assert_array_equal(Responses(COMPLETE.astype(dtype)).to_numpy(), COMPLETE)


@pytest.mark.parametrize(
    "wrap", [lambda data: Responses(data, NAMES), lambda d: contingency(frame(d))]
)
@pytest.mark.parametrize(
    ("dtype", "value"),
    [("i1", -1), ("i1", 2), ("i8", 256), ("f8", 0.5), ("f4", np.inf), (object, "x")],
)
def test_other_values_are_named_with_row_and_column(small_batches, wrap, dtype, value):
    data = COMPLETE.astype(dtype)
    data[83, 1] = data[90, 0] = value
    small_batches()
    with pytest.raises(InputError, match=f'Row 83, column "b": found "?{value}"?, but answers'):
        wrap(data)


def test_missing_codes():
    data = np.nan_to_num(GAPPY, nan=-9).astype(np.int8)
    for form in (data, frame(data), frame(data).astype(str)):
        np.testing.assert_array_equal(Responses(form, missing=-9).to_numpy(), GAPPY)
    with pytest.raises(InputError, match="0 and 1 are answers"):
        Responses(data, missing=[0])


def test_ids_labels_and_weights_of_a_frame():
    table = frame(GAPPY).assign(student_id=range(100), school="north", w=2.5, age=11)
    responses = Responses(table, weights="w", ignore=["age"])
    assert responses.items == tuple(NAMES)
    assert responses.ids.tolist() == list(range(100))
    assert responses.weights.tolist() == [2.5] * 100
    assert responses.labels == ("school",)
    assert Responses(table, items=["c", "a"]).items == ("c", "a")
    with pytest.raises(InputError, match=r'(?s)"w" \(2.5\).*weights=.w.'):
        Responses(table)


def test_the_index_of_a_frame_gives_the_ids():
    table = frame(COMPLETE).set_axis(pd.Index([f"s{k}" for k in range(100)], name="who"))
    pd.testing.assert_frame_equal(Responses(table).to_frame(), table)
    assert Responses(frame(COMPLETE)).ids is None
    assert Responses(pd.DataFrame(COMPLETE)).items == (0, 1, 2)


def test_a_column_that_mixes_answers_and_text_is_never_dropped():
    late = pd.DataFrame({"a": 1, "b": ["absent"] * 5000 + ["1"]})
    with pytest.raises(InputError, match='Row 5000, column "b": found an answer'):
        Responses(late)
    with pytest.raises(InputError, match='Row 0, column "b": found "absent"'):
        Responses(late[-5:])


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ([1, 0, 1], {}, "must be a table"),
        ([[1, 0], [1]], {}, "rows of one length"),
        (np.empty((3, 0)), {}, "no items"),
        ([[1, 0]], {"weights": [1, 2]}, "one weight for each row"),
        ([[1, 0]], {"weights": [-1]}, 'Row 0: found the weight "-1"'),
        ([[1, 0]], {"weights": [np.nan]}, "weights must be"),
        ([[1, 0]], {"ids": [1, 2]}, "one ID for each row"),
        (frame(COMPLETE), {"weights": "w"}, 'no column is named "w"'),
        (frame(COMPLETE)[["a", "a"]], {}, 'more than one column is named "a"'),
    ],
)
def test_refusals(data, options, message):
    with pytest.raises(InputError, match=message):
        Responses(data, **options)


def test_tracers_are_sent_to_the_kernels():
    with pytest.raises(InputError, match=r"itajax\.kernels"):
        jax.jit(lambda data: contingency(data).a)(COMPLETE)


def test_distinct_ids_are_preferred_to_repeating_ones():
    table = pd.DataFrame({"class_id": list("AAB"), "student_id": list("xyz"), "a": 1})
    assert Responses(table).ids.tolist() == list("xyz")
    by_index = Responses(table.set_index("student_id"))
    assert (by_index.ids.tolist(), by_index.labels) == (list("xyz"), ("class_id",))


def test_long_integer_ids_with_gaps_stay_exact():
    ids = [2**60 + 1, 2**60 + 2, None]
    assert Responses(pa.table({"id": ids, "a": [1, 0, 1]})).ids.tolist() == ids


def test_a_series_of_weights_must_line_up():
    table = pd.DataFrame({"a": [1, 0]}, index=["x", "y"])
    assert Responses(table, weights=pd.Series({"x": 1, "y": 9})).weights.tolist() == [1, 9]
    with pytest.raises(InputError, match="same index"):
        Responses(table, weights=pd.Series({"y": 9, "x": 1}))


def test_a_column_has_one_role():
    with pytest.raises(InputError, match='"c" cannot be an item and something else'):
        Responses(frame(COMPLETE), items=NAMES, weights="c")
