"""pandas, Polars and Arrow tables as sources of answers."""

import sys
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import pyarrow as pa

from itajax.data.arrow import one_batch
from itajax.data.cells import Batch, Codebook, checked_weights
from itajax.data.columns import Columns
from itajax.data.items import item_names
from itajax.data.roles import SAMPLE_ROWS, Roles
from itajax.data.sources import PendingBatch, Source, one_for_each_row, row_slices
from itajax.errors import InputError


def frame_source(
    frame: Any, items: Any, ids: Any, weights: Any, ignore: Any, codebook: Codebook
) -> Source:
    """`ids` and `weights` each name a column or give a value for each row."""
    id_column, weight_column = (v if isinstance(v, str) else None for v in (ids, weights))
    is_pandas = "pandas" in sys.modules and isinstance(frame, sys.modules["pandas"].DataFrame)
    try:
        table = _from_pandas(frame) if is_pandas else pa.table(frame)
    except pa.ArrowException as error:
        raise InputError(f"The table has a column of a type that cannot be used: {error}") from None
    n_rows = table.num_rows
    roles = Roles(items, id_column, weight_column, ignore)
    columns = Columns(one_batch(table.slice(0, SAMPLE_ROWS)), roles, codebook, "The table")
    id_name, labels = columns.id_name, columns.labels
    for values in (ids, weights):
        if (
            is_pandas
            and isinstance(values, type(frame.dtypes))
            and not values.index.equals(frame.index)
        ):
            raise InputError("A Series of IDs or weights must have the same index as the table.")
    given, are_positions = dict[str, Any](), False
    if ids is not None and id_column is None:
        id_name, given["ids"] = "id", one_for_each_row(ids, n_rows, "ID")
    elif is_pandas and (id_name is None or columns.id_repeats) and not _is_plain_index(frame.index):
        labels += () if id_name is None else (id_name,)
        id_name, given["ids"] = str(frame.index.name or "id"), frame.index.to_numpy()
        are_positions = frame.index.name is None and frame.index.dtype.kind in "iu"
    if weights is not None and weight_column is None:
        weights = one_for_each_row(weights, n_rows, "weight")
        given["weights"] = checked_weights(weights, "Row {}".format)

    def decode(rows: slice) -> Batch:
        batch = columns.decode(one_batch(table[rows]), lambda row: f"Row {rows.start + row}")
        return replace(batch, **{field: values[rows] for field, values in given.items()})

    def batches() -> Iterator[PendingBatch]:
        return (partial(decode, rows) for rows in row_slices(n_rows, len(columns.items)))

    n_items = len(columns.items)
    as_given = is_pandas and n_items == frame.shape[1] and items is None
    names = item_names(frame.columns if as_given else columns.items, n_items)
    weight_name = "" if "weights" in given else columns.weight_name
    return Source(names, batches, id_name, labels, weight_name, ids_are_positions=are_positions)


def _is_plain_index(index: Any) -> bool:
    return index.name is None and index.equals(sys.modules["pandas"].RangeIndex(len(index)))


def _from_pandas(frame: Any) -> pa.Table:
    def to_arrow(column: Any) -> pa.Array:
        if column.dtype == object:  # It may mix types, which Arrow cannot hold.
            return pa.array(column.astype("string"))
        if hasattr(column, "sparse"):
            column = column.sparse.to_dense()
        return pa.array(column.values, from_pandas=False)

    columns = [to_arrow(column) for _, column in frame.items()]
    return pa.Table.from_arrays(columns, names=[str(name) for name in frame.columns])
