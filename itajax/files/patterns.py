"""Tables in which one cell holds a whole row of answers, such as `0011`."""

import re
from collections.abc import Iterator
from functools import cached_property, partial

import numpy as np
import pyarrow as pa

from itajax.data.cells import INVALID, MISSING, Codebook, Locate
from itajax.data.roles import is_id_name
from itajax.display import counted, quoted
from itajax.errors import InputError
from itajax.files.chunks import Chunk, TableFile
from itajax.files.layout import PATTERN

_COUNT_NAMES = re.compile(r"counts?|freq(uency)?|weights?|n|n\.r", re.I)


def pattern_column(file: TableFile) -> int | None:
    """Find the column of patterns in a table that has no columns of single answers."""
    head = file.head().slice(0, 200)
    if head.schema.names == [PATTERN]:
        return 0
    if head.num_columns > 8:
        return None
    columns = [
        [str(cell).strip() for cell in column.to_pylist() if cell] for column in head.columns
    ]
    code, found = Codebook().of_text, None
    for index, (name, cells) in enumerate(zip(head.schema.names, columns, strict=True)):
        if _COUNT_NAMES.fullmatch(name) or not cells:
            continue
        if any(code(cell) == INVALID for cell in cells) and all(
            re.fullmatch("[01.]+", c) for c in cells
        ):
            found = index
        elif 2 * sum(code(cell) < MISSING for cell in cells) > len(cells) and head.num_columns > 2:
            return None
    is_named = found is not None and re.match(
        "pattern|response|answers", head.schema.names[found], re.I
    )
    has_counts = any(map(_COUNT_NAMES.fullmatch, head.schema.names))
    return found if is_named or has_counts else None


class PatternFile(TableFile):
    """Spreads the patterns over a column for each item. A point stands for a missing answer."""

    def __init__(self, file: TableFile, column: int) -> None:
        self._file, self._column = file, column
        self.path, self.layout, self.is_shared = file.path, file.layout, file.is_shared
        head = file.head()
        first = next(
            filter(None, (str(cell or "").strip() for cell in head.column(column).to_pylist())), ""
        )
        self._n_items = self.layout.n_items or len(first)
        if not 0 < self._n_items <= 100_000:
            raise InputError(f"{self.path} has no patterns of a usable length.")
        others = [name for index, name in enumerate(head.schema.names) if name and index != column]
        self.weights = next(filter(_COUNT_NAMES.fullmatch, others), None)
        if len(others) == 1 and not is_id_name(others[0]):
            # Beside patterns, a lone column of numbers counts them, whatever its name.
            cells = [str(cell).strip() for cell in head.column(others[0]).to_pylist() if cell]
            self.weights = others[0] if all(map(str.isdigit, cells)) else self.weights

    def head(self) -> pa.RecordBatch:
        return self._head

    @cached_property
    def _head(self) -> pa.RecordBatch:
        return self._spread(next(self._file.chunks(), lambda: (self._file.head(), str)))[0]

    def chunks(self) -> Iterator[Chunk]:
        if self.layout.n_rows is None:
            yield from (partial(self._spread, chunk) for chunk in self._file.chunks())
            return
        n_rows = 0
        for spread in map(self._spread, self._file.chunks()):
            n_rows += spread[0].num_rows
            yield partial(tuple, spread)  # type: ignore[misc]
        if n_rows != self.layout.n_rows:
            raise InputError(
                f"{self.path} states {counted(self.layout.n_rows, 'row')} but holds {n_rows:,}."
            )

    def _spread(self, chunk: Chunk) -> tuple[pa.RecordBatch, Locate]:
        import pyarrow.compute as pc

        table, locate = chunk()
        texts = pc.utf8_trim_whitespace(table.column(self._column).cast(pa.string())).fill_null("")
        others = table.remove_column(self._column)
        is_used = np.asarray(pc.binary_length(texts)) > 0
        for column in others.columns:
            is_used |= np.asarray(pc.binary_length(column.cast(pa.string()).fill_null(""))) > 0
        kept = np.flatnonzero(is_used)
        texts = texts.take(kept)
        # In an SRBT basis, 1 and 2 both mean that the item is in the state.
        marks = "012" if self.layout.kind == "basis" else "01."
        fits = np.asarray(pc.match_substring_regex(texts, f"^[{marks}]*$"))
        if len(
            bad := np.flatnonzero(~fits | (np.asarray(pc.binary_length(texts)) != self._n_items))
        ):
            raise InputError(
                f"{locate(kept[bad[0]])}: found {quoted(texts[bad[0]].as_py())}, but a "
                "pattern must "
                f"be {counted(self._n_items, 'digit')} of 0 and 1, leading zeros included."
            )
        digits = np.frombuffer(texts.buffers()[2] or b"", np.uint8, len(kept) * self._n_items)
        digits = digits.reshape(-1, self._n_items).T.copy()
        items = [pa.array(row != ord("0"), mask=row == ord(".")) for row in digits]
        names = [*others.schema.names, *map(str, range(self._n_items))]
        columns = [column.take(kept) for column in others.columns]
        return pa.record_batch([*columns, *items], names), lambda row: locate(kept[row])
