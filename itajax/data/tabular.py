"""Tables with named columns, from a file or in memory, as a stream of chunks."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import pyarrow as pa

from itajax.data.arrow import as_text, one_batch
from itajax.data.cells import Locate
from itajax.errors import InputError
from itajax.runtime.shapes import batch_rows

HEAD_ROWS = 4096

# Some rows, parsed when called, and the means to name any of them in a message.
Chunk = Callable[[], tuple[pa.RecordBatch, Locate]]


class Tabular:
    origin: str  # Its name in messages
    # The function that opened it, its first argument, and those of its options that come before
    call: tuple[str, str, dict[str, Any]] = "Responses", "table", {}
    notes: tuple[str, ...] = ()  # On how it was opened
    has_header = True
    labels: tuple[str, ...] = ()  # Columns that are no answers by their nature
    has_patterns = False  # Its items were spread from one column.
    has_own_ids = False  # They come beside the table.
    is_shared = False  # Its chunks are one process's share.

    def head(self) -> pa.RecordBatch:
        """Give the first rows, up to about `HEAD_ROWS`."""
        raise NotImplementedError

    def chunks(self) -> Iterator[Chunk]:
        raise NotImplementedError

    def all_chunks(self) -> Iterator[Chunk]:
        """Give those of the other processes too."""
        return self.chunks()

    def locate(self, row: int) -> str:
        """Name a row of the head."""
        return f"{self.origin}, row {row + 1}"

    def numbered(self, batch: pa.RecordBatch, start: int) -> tuple[pa.RecordBatch, Locate]:
        return batch, lambda row: self.locate(start + row)


class InMemory(Tabular):
    def __init__(self, table: pa.Table, origin: str) -> None:
        self.table, self.origin = table, origin

    def head(self) -> pa.RecordBatch:
        return one_batch(self.table.slice(0, HEAD_ROWS))

    def slices(self) -> Iterator[slice]:
        size = batch_rows(self.table.num_columns)
        return (slice(start, start + size) for start in range(0, self.table.num_rows, size))

    def chunks(self) -> Iterator[Chunk]:
        def chunk(rows: slice) -> tuple[pa.RecordBatch, Locate]:
            return self.numbered(one_batch(self.table[rows]), rows.start)

        return (partial(chunk, rows) for rows in self.slices())


def turned(table: Tabular) -> Tabular:
    """Turn a table whose first column names the items and whose header names the respondents."""
    batches = [chunk()[0] for chunk in table.all_chunks()]
    rows = (zip(*(as_text(x).to_pylist() for x in batch.columns), strict=True) for batch in batches)
    used = [row for some in rows for row in some if any(row)]
    people = table.head().schema.names[1:]
    if not used or not table.has_header:
        raise InputError(f"{table.origin}: a turned table needs a header and a row for each item.")
    columns = [pa.array(people), *(pa.array(row[1:], pa.string()) for row in used)]
    found = InMemory(pa.table(columns, ["id", *(row[0] for row in used)]), table.origin)
    found.call, found.notes = table.call, (*table.notes, "Read with a column for each respondent.")
    return found
