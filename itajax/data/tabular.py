"""Tables with named columns, from a file or in memory, as a stream of chunks."""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, partial
from pathlib import Path
from types import MappingProxyType
from typing import Any

import pyarrow as pa

from itajax.data.arrow import as_text, one_batch
from itajax.data.cells import Locate
from itajax.errors import InputError
from itajax.runtime.shapes import batch_rows

HEAD_ROWS = 4096
# A question tries its calls on so many cells: all of an ordinary file, in well under a second each.
_CELLS_TO_TRY = 2**23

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
    drops_blank_rows = True  # Files have rows of separators alone, but a frame's rows all count.
    full_marks: Mapping[str, float] = MappingProxyType({})  # That a line of the header gives
    # By column, the value labels of 0 and 1 in words, if they leave open which is right
    unclear_labels: Mapping[str, str] = MappingProxyType({})
    files: tuple[Path, ...] = ()  # From which it, and its key, are read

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


class Beginning(Tabular):
    """The first chunks of a table, kept in memory to be read in many ways."""

    def __init__(self, table: Tabular) -> None:
        self._table = table
        self.origin = table.origin
        self.has_header = table.has_header
        self.labels = table.labels
        self.has_patterns = table.has_patterns
        self.has_own_ids = table.has_own_ids
        self.drops_blank_rows = table.drops_blank_rows
        self.full_marks = table.full_marks
        self.unclear_labels = table.unclear_labels

    def head(self) -> pa.RecordBatch:
        return self._head

    @cached_property
    def _head(self) -> pa.RecordBatch:
        return self._table.head()

    def locate(self, row: int) -> str:
        return self._table.locate(row)

    def chunks(self) -> Iterator[Chunk]:
        return (partial(tuple, parsed) for parsed in self._parsed)  # type: ignore[misc]

    @cached_property
    def _parsed(self) -> list[tuple[pa.RecordBatch, Locate]]:
        parsed = []
        n_cells = 0
        for chunk in self._table.all_chunks():
            parsed.append(chunk())
            n_cells += parsed[-1][0].num_rows * parsed[-1][0].num_columns
            if n_cells >= _CELLS_TO_TRY:
                break
        return parsed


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
    found.files = table.files
    return found
