"""Streaming tables to CSV or Parquet."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from itajax.data.items import as_names
from itajax.data.responses import Responses
from itajax.errors import InputError
from itajax.models.model import Model
from itajax.models.scoring.scores import Scores
from itajax.models.scoring.totals import ScoreTotals
from itajax.output import FORMULA, FilePath, atomic_file, check_not_inputs, csv_text

NOTE = "itajax"
Encoded = tuple[pa.Schema, pa.Table | pa.Buffer]


class TableWriter:
    """`encode` may run on any thread. `write` then puts its results in the file, all or nothing."""

    def __init__(self, path: FilePath) -> None:
        self._path, suffix = path, Path(path).suffix.lower()
        if suffix not in (".csv", ".parquet"):
            raise InputError(f"Cannot tell how to write {path}: end its name in .csv or .parquet.")
        self._is_csv = suffix == ".csv"

    def encode(self, table: pa.Table) -> Encoded:
        if not self._is_csv:
            return table.schema, table
        import pyarrow.csv

        text = pa.BufferOutputStream()
        inert = pa.table(list(map(_inert, table.columns)), table.column_names)
        pyarrow.csv.write_csv(inert, text, pyarrow.csv.WriteOptions(include_header=False))
        return table.schema, text.getvalue()

    def write(self, encoded: Iterable[Encoded], note: Callable[[], Any] | None = None) -> None:
        """A Parquet file ends with what `note` gives then, as JSON."""
        with self._opened(note) as add:
            for each in encoded:
                add(each)

    @contextmanager
    def adding(self) -> Iterator[Callable[[pa.Table], None]]:
        """Give a function that adds a table to the file."""
        with self._opened(None) as add:
            yield lambda table: add(self.encode(table))

    @contextmanager
    def _opened(self, note: Callable[[], Any] | None) -> Iterator[Callable[[Encoded], None]]:
        writer = None

        def add(encoded: Encoded) -> None:
            nonlocal writer
            schema, part = encoded
            if self._is_csv:
                file.writelines([b"" if file.tell() else csv_text(schema.names, []).encode(), part])
            else:
                writer = writer or open_files.enter_context(_parquet_writer(file, schema))
                writer.write_table(part)

        with atomic_file(self._path) as file, ExitStack() as open_files:
            yield add
            if note and writer:
                writer.add_key_value_metadata({NOTE: json.dumps(note())})


def _parquet_writer(file: BinaryIO, schema: pa.Schema) -> "pa.parquet.ParquetWriter":
    import pyarrow.parquet as pq

    # Dictionaries and compression gain next to nothing on floats, and take most of the time.
    others = [field.name for field in schema if not pa.types.is_floating(field.type)]
    options = {"use_dictionary": others, "write_statistics": others, "store_schema": False}
    return pq.ParquetWriter(file, schema, compression=dict.fromkeys(others, "snappy"), **options)


def write_scores(
    model: Model,
    data: Responses,
    path: FilePath,
    stamp: str | None = None,
    skip_unknown: bool = False,
    columns: Any = None,
    scores: Scores | None = None,
) -> ScoreTotals:
    """Stream the scores to a file, or write those at hand. Rows without IDs count from 1."""
    check_not_inputs([path], data.files)
    writer, totals = TableWriter(path), list[ScoreTotals]()
    columns = as_names(columns)
    is_numbered = data.id_name is None

    def prepare(scores: Scores) -> tuple[ScoreTotals, Any]:
        table = scores.to_arrow(columns)
        return scores.totals(), table if is_numbered else writer.encode(table)

    def encoded() -> Iterator[Any]:
        parts = (
            model.scorer.map(prepare, data, skip_unknown) if scores is None else [prepare(scores)]
        )
        for more, table in parts:
            totals[:] = [sum(totals, more)]
            if is_numbered:
                numbers = pa.array(np.arange(totals[0].n_rows - more.n_rows, totals[0].n_rows) + 1)
                table = writer.encode(table.add_column(0, "row", numbers))
            yield table

    def note() -> dict[str, Any]:
        sums = {name: values.tolist() for name, values in totals[0].sums.items()}
        return {"stamp": stamp, "n_rows": totals[0].n_rows, "sums": sums}

    writer.write(encoded(), note if stamp else None)
    return totals[0]


def _inert(column: pa.ChunkedArray) -> pa.Array:
    """Keep a spreadsheet from running text as a formula. Negative numbers are no formulas."""
    column = column.combine_chunks()
    if pa.types.is_dictionary(column.type):
        return _inert(pa.chunked_array([column.dictionary])).take(column.indices)
    if column.type not in (pa.string(), pa.large_string(), pa.string_view()):
        return column
    column = column.cast(pa.large_string())
    is_number = pc.match_substring_regex(column, r"^-[0-9]+(\.[0-9]+)?$")
    return pc.if_else(is_number, column, pc.replace_substring_regex(column, FORMULA, r"'\1"))
