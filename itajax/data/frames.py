"""pandas, Polars and Arrow tables as sources of answers."""

import sys
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from itajax.data.arrow import without_run_ends
from itajax.data.cells import Batch, checked_weights
from itajax.data.decoding import table_source
from itajax.data.items import item_names
from itajax.data.options import Options
from itajax.data.schema.roles import row_labels
from itajax.data.sources import PendingBatch, Source, kind_of_whole, one_for_each_row, row_slices
from itajax.data.tabular import InMemory
from itajax.data.weights import SURVEY
from itajax.errors import InputError


class _Frame(InMemory):
    drops_blank_rows = False

    def locate(self, row: int) -> str:
        return f"Row {row}"

    def slices(self) -> Iterator[slice]:
        return row_slices(*self.table.shape)


def frame_source(frame: Any, ids: Any, weights: Any, options: Options) -> Source:
    """`ids` and `weights` each name a column or give a value for each row."""
    is_pandas = _is_pandas(frame)
    if is_pandas and options.turned:
        frame = frame if _is_plain_index(frame.index) else frame.reset_index()
    table = _as_table(frame, is_pandas)
    given, n_rows = dict[str, Any](), table.table.num_rows
    for name, values in {"ids": ids, "weights": weights}.items():
        if isinstance(values, str):
            options = replace(options, **{name: values})  # type: ignore[arg-type]
        elif values is not None:
            is_series = is_pandas and isinstance(values, type(frame.dtypes))
            if is_series and not values.index.equals(frame.index):
                raise InputError(
                    "A Series of IDs or weights must have the same index as the table."
                )
            given[name] = one_for_each_row(values, n_rows, "ID" if name == "ids" else "weight")
    table.has_own_ids = "ids" in given
    if is_pandas and ids is None and not _is_plain_index(frame.index):
        table.table = _with_index(table.table, frame.index)
    source = table_source(table, options)
    if is_pandas and options.items is None and len(source.items) == frame.shape[1]:
        source = replace(source, items=item_names(frame.columns, frame.shape[1]))
    if given and (source.is_log or options.turned or row_labels(options)):
        raise InputError("These options change the rows, so the IDs and weights must be columns.")
    if "weights" in given:
        has_ids = "ids" in given or source.kind_if_whole == SURVEY
        source = replace(source, kind_if_whole=kind_of_whole(weights, has_ids))
    return _with_given(source, table, given) if given else source


def log_table(frame: Any) -> InMemory:
    """A named index is a column like any other, and an unnamed one is not used."""
    is_pandas = _is_pandas(frame)
    if is_pandas and (levels := [x for x in frame.index.names if x and x not in frame.columns]):
        frame = frame.reset_index(levels)
    return _as_table(frame.collect() if hasattr(type(frame), "collect") else frame, is_pandas)


def _is_pandas(frame: object) -> bool:
    return "pandas" in sys.modules and isinstance(frame, sys.modules["pandas"].DataFrame)


def _as_table(frame: Any, is_pandas: bool) -> _Frame:
    try:
        columns = _from_pandas(frame) if is_pandas else pa.table(frame)
        return _Frame(without_run_ends(columns), "The table")
    except pa.ArrowException as error:
        raise InputError(f"The table has a column of a type that cannot be used: {error}") from None


def _with_given(source: Source, table: _Frame, given: dict[str, Any]) -> Source:
    if "weights" in given:
        given["weights"] = checked_weights(given["weights"], table.locate)

    def decode(pending: PendingBatch, rows: slice) -> Batch:
        return replace(pending(), **{field: values[rows] for field, values in given.items()})

    def batches() -> Iterator[PendingBatch]:
        return (partial(decode, *x) for x in zip(source.batches(), table.slices(), strict=True))

    id_name = "id" if "ids" in given else source.id_name
    weight_name = "" if "weights" in given else source.weight_name
    return replace(source, batches=batches, id_name=id_name, weight_name=weight_name)


def _is_plain_index(index: Any) -> bool:
    return index.name is None and index.equals(sys.modules["pandas"].RangeIndex(len(index)))


def _with_index(table: pa.Table, index: Any) -> pa.Table:
    """Put the index first. Several levels become one text."""
    name = "/".join(str(level) for level in index.names if level is not None)
    if index.nlevels > 1:
        index = index.map(lambda levels: "/".join(map(str, levels)))
    if name in table.schema.names:
        return table
    is_plain = isinstance(index.dtype, np.dtype) and index.dtype.kind in "iufM"
    cells = pa.array(index.to_numpy() if is_plain else index.astype("string"))
    return table.add_column(0, pa.field(name, cells.type, metadata={"index": ""}), cells)


def _from_pandas(frame: Any) -> pa.Table:
    def to_arrow(column: Any) -> pa.Array:
        if column.dtype == object:  # It may mix types, which Arrow cannot hold.
            return pa.array(column.astype("string"))
        if hasattr(column, "sparse"):
            column = column.sparse.to_dense()
        cells = pa.array(column.values, from_pandas=False)
        is_foreign = isinstance(cells.type, pa.BaseExtensionType)  # Such as periods
        return pa.array(column.astype("string")) if is_foreign else cells

    columns = [to_arrow(column) for _, column in frame.items()]
    return pa.Table.from_arrays(columns, names=[str(name) for name in frame.columns])
