"""Tables in which one cell holds a whole row of answers, such as `0011`."""

from collections.abc import Iterator
from functools import cached_property, partial

import numpy as np
import pyarrow as pa

from itajax.data.arrow import as_text
from itajax.data.cells import Locate
from itajax.data.tabular import Chunk, Tabular
from itajax.display import counted, quoted
from itajax.errors import InputError
from itajax.files.kst import Stated


class PatternFile(Tabular):
    """Spreads the patterns over a column for each item. A point stands for a missing answer."""

    has_patterns = True
    marks = "01."  # In a basis, 2 stands for 1 too.

    def __init__(self, file: Tabular, column: int) -> None:
        self._file, self._column, self.stated = (
            file,
            column,
            getattr(file, "stated", None) or Stated(),
        )
        self.origin, self.notes, self.is_shared = file.origin, file.notes, file.is_shared
        first = next(filter(None, as_text(file.head().column(column)).to_pylist()), "")
        self._n_items = self.stated.n_items or len(first)
        if not 0 < self._n_items <= 100_000:
            raise InputError(f"{self.origin} has no patterns of a usable length.")

    def head(self) -> pa.RecordBatch:
        return self._head[0]

    def locate(self, row: int) -> str:
        return self._head[1](row)

    @cached_property
    def _head(self) -> tuple[pa.RecordBatch, Locate]:
        return self._spread(lambda: (self._file.head(), self._file.locate))

    def chunks(self) -> Iterator[Chunk]:
        if self.stated.n_rows is None:
            yield from (partial(self._spread, chunk) for chunk in self._file.chunks())
            return
        n_rows = 0
        for spread in map(self._spread, self._file.chunks()):
            n_rows += spread[0].num_rows
            yield partial(tuple, spread)  # type: ignore[misc]
        if n_rows != self.stated.n_rows:
            raise InputError(
                f"{self.origin} states {counted(self.stated.n_rows, 'row')} but holds {n_rows:,}."
            )

    def _spread(self, chunk: Chunk) -> tuple[pa.RecordBatch, Locate]:
        import pyarrow.compute as pc

        table, locate = chunk()
        texts = as_text(table.column(self._column))
        others = table.remove_column(self._column)
        is_used = np.asarray(pc.binary_length(texts)) > 0
        for column in others.columns:
            is_used |= np.asarray(pc.binary_length(as_text(column))) > 0
        kept = np.flatnonzero(is_used)
        texts = texts.take(kept)
        fits = np.asarray(pc.match_substring_regex(texts, f"^[{self.marks}]*$"))
        if len(
            bad := np.flatnonzero(~fits | (np.asarray(pc.binary_length(texts)) != self._n_items))
        ):
            raise InputError(
                f"{locate(kept.item(bad.item(0)))}: found {quoted(texts[bad[0]].as_py())}, but a "
                "pattern must "
                f"be {counted(self._n_items, 'digit')} of 0 and 1, leading zeros included."
            )
        digits = np.frombuffer(texts.buffers()[2] or b"", np.uint8, len(kept) * self._n_items)
        by_item = digits.reshape(-1, self._n_items).T.copy()
        items = [pa.array(row != ord("0"), mask=row == ord(".")) for row in by_item]
        names = [*others.schema.names, *map(str, range(self._n_items))]
        columns = [column.take(kept) for column in others.columns]
        return pa.record_batch([*columns, *items], names), lambda row: locate(kept.item(row))
