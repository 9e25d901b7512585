"""Parquet files, streamed in batches of rows."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from itajax.data.tabular import HEAD_ROWS, Chunk, Tabular
from itajax.files.failures import reading
from itajax.runtime import progress
from itajax.runtime.shapes import batch_rows

INDEX = "__index_level_0__"


class ParquetFile(Tabular):
    def __init__(self, path: Path) -> None:
        self.path, self.origin = path, str(path)

    def _open(self) -> pq.ParquetFile:
        # Unbuffered, a whole row group is loaded at once, and some files are one row group.
        return pq.ParquetFile(pa.OSFile(str(self.path)), buffer_size=2**16, pre_buffer=False)

    def stores(self, name: str) -> bool:
        with reading(self.path), self._open() as file:
            return name in file.schema_arrow.names

    def head(self) -> pa.RecordBatch:
        with reading(self.path), self._open() as file:
            for batch in file.iter_batches(HEAD_ROWS):
                return _with_index(batch, 0)
            return pa.RecordBatch.from_pylist([], schema=file.schema_arrow)

    def chunks(self) -> Iterator[Chunk]:
        with reading(self.path), self._open() as file:
            done = 0
            for batch in file.iter_batches(batch_rows(file.metadata.num_columns)):
                yield partial(self.numbered, _with_index(batch, done), done)
                done += batch.num_rows
                progress.report("Reading", done / file.metadata.num_rows)


def _with_index(batch: pa.RecordBatch, first_row: int) -> pa.RecordBatch:
    """Restore IDs that count up evenly: pandas stores such an index as a note, not as a column."""
    for index in (batch.schema.pandas_metadata or {}).get("index_columns", []):
        if isinstance(index, dict) and (index["name"] or index["start"] or index["step"] != 1):
            ids = index["start"] + index["step"] * np.arange(first_row, first_row + batch.num_rows)
            name = str(index["name"] or INDEX)
            if name not in batch.schema.names:
                return batch.add_column(0, name, pa.array(ids))
    return batch
