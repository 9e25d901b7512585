"""Tables with named columns: each column's role, and the rows as batches."""

from collections import Counter

import numpy as np
import pyarrow as pa

from itajax.data import cells
from itajax.data.advice import invalid_cells
from itajax.data.arrow import column_codes, numbers_if_possible, table_codes
from itajax.data.cells import Batch, Codebook, Locate
from itajax.data.roles import (
    KEY_NAME,
    SAMPLE_ROWS,
    Roles,
    find_columns,
    is_blank,
    kind_of,
    long_item_column,
)
from itajax.display import listing, quoted
from itajax.errors import InputError, option


class Columns:
    """The role of each column, settled on a table's first rows."""

    def __init__(
        self,
        head: pa.RecordBatch,
        roles: Roles,
        codebook: Codebook,
        origin: str,
        drop_blank_rows: bool = False,
    ) -> None:
        self._drops_blank_rows = drop_blank_rows
        self._names: list[str] = head.schema.names
        self._codebook = codebook
        self._origin = origin
        if twice := [name for name, n in Counter(self._names).items() if n > 1 and name]:
            raise InputError(f"{origin}: more than one column is named {quoted(twice[0])}.")
        self._id, self._weight = (
            None if name is None else self._find(str(name))[0]
            for name in (roles.ids, roles.weights)
        )
        taken = {self._id, self._weight, *self._find(roles.ignore)}
        self._labels: list[int] = []
        self.id_repeats = False
        self._answerless: list[int] = []
        self._items = [] if roles.items is None else self._find(roles.items)
        if clash := taken.intersection(self._items):
            name = quoted(self._names[min(clash)])  # type: ignore[type-var]
            raise InputError(f"{origin}: column {name} cannot be an item and something else too.")
        head = head.slice(0, SAMPLE_ROWS)
        if roles.items is None and (long := long_item_column(head, roles, codebook)) is not None:
            raise InputError(
                f"{origin}: column {quoted(self._names[long])} suggests a row for each answer. "
                "Pivot it to a row for each respondent, or pass "
                f"{option('ignore', [self._names[long]])}."
            )
        for index in range(len(self._names)):
            if index not in taken and not (roles.items is not None and index in self._items):
                self._settle(index, head.column(index), open_to_items=roles.items is None)
        first_ids = [] if self._id is None else head.column(self._id)[:5].to_pylist()
        if keys := [name for name in first_ids if KEY_NAME.fullmatch(str(name).strip())]:
            raise InputError(f"{origin}: the row {quoted(keys[0])} is no respondent. Delete it.")
        self.items = tuple(self._names[index] for index in self._items)
        self.id_name = None if self._id is None else self._names[self._id].strip("_") or "id"
        self.weight_name = None if self._weight is None else self._names[self._weight]
        self.labels = tuple(filter(None, (self._names[index] for index in self._labels)))
        if not self.items:
            raise InputError(
                f"{origin}: no column holds answers of 0 and 1. The columns are "
                f"{listing(map(quoted, self._names))}."
            )

    def _find(self, names: object) -> list[int]:
        return find_columns(names, self._names, self._origin)

    def _settle(self, index: int, column: pa.Array, open_to_items: bool) -> None:
        name = self._names[index]
        kind = kind_of(name, column, column_codes(column, self._codebook), is_first=index == 0)
        if self._weight is None and kind == "weight":
            self._weight = index
            return
        kind = "item" if kind == "weight" else kind
        if kind == "id" and self.id_repeats:  # A class or a school, it turns out
            self._labels.append(self._id)  # type: ignore[arg-type]
            self._id = None
        if kind in ("id", "repeating id") and self._id is None:
            self._id, self.id_repeats = index, kind != "id"
        elif not open_to_items:
            return
        elif kind != "item":
            self._labels.append(index)
            if kind == "label":
                self._answerless.append(index)
        elif name:
            self._items.append(index)
        else:
            raise InputError(
                f"{self._origin}: column {index + 1} has values but no name. "
                "The first row must name the items."
            )

    def decode(self, table: pa.RecordBatch, locate: Locate) -> Batch:
        codes, highest = table_codes(table.select(self._items), self._codebook)
        ids = None if self._id is None else table.column(self._id)
        if highest == cells.INVALID:
            raise invalid_cells(table.select(self._items), codes, ids, locate)
        for index in self._answerless:
            answers = np.flatnonzero(
                column_codes(table.column(index), self._codebook) < cells.MISSING
            )
            if len(answers):
                name = self._names[index]
                raise InputError(
                    f"{cells.column_place(locate(answers[0]), name)}: found an answer in a column "
                    f"that began without any. If it is no item, pass {option('ignore', [name])}; "
                    f"if it is one, name its other values with {option('missing')}."
                )
        if highest == cells.MISSING and len(blank := self._blank_rows(table, codes)):
            kept = np.delete(np.arange(len(codes)), blank)
            return self.decode(table.take(kept), lambda row: locate(kept[row]))
        weights = None
        if self._weight is not None:
            name = self._names[self._weight]
            weights = cells.checked_weights(
                numbers_if_possible(table.column(self._weight)),
                lambda row: cells.column_place(locate(row), name),
            )
        return Batch(codes, highest < cells.MISSING, weights, ids)

    def _blank_rows(self, table: pa.RecordBatch, codes: np.ndarray) -> np.ndarray:
        """Find rows of separators alone, as spreadsheets save them: no answer, ID or weight."""
        marks = [table.column(index) for index in (self._id, self._weight) if index is not None]
        if not (marks and self._drops_blank_rows):
            return np.empty(0, int)
        rows = np.flatnonzero(codes.min(axis=1) == cells.MISSING)
        return rows[np.all([is_blank(mark.take(rows)) for mark in marks], axis=0)]
