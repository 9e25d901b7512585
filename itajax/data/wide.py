"""Decoding tables with a row for each respondent, chunk by chunk."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa

from itajax.data import cells
from itajax.data.arrow import (
    as_ids,
    as_text,
    column_codes,
    numbers_if_possible,
    overridden,
    table_codes,
)
from itajax.data.cells import Batch, Locate
from itajax.data.codebooks import Codebook
from itajax.data.items import item_names, items_of_header
from itajax.data.schema import names
from itajax.data.schema.roles import Schema, row_labels
from itajax.data.schema.shape import judge_again
from itajax.data.sources import PendingBatch, Source
from itajax.data.tabular import Chunk, Tabular
from itajax.data.weights import COUNTS, SURVEY
from itajax.display import counted, listing, printable
from itajax.errors import InputError, option
from itajax.runtime.threads import parallel_map


class WideDecoder:
    def __init__(self, table: Tabular, schema: Schema) -> None:
        self._table = table
        self._schema = schema
        self._id = schema.one("id")
        self._weight = schema.one("weight")
        self._carried = names.find(schema.options.carry, schema.names, table.origin)
        filled, self._n_left_out = self._survey()
        columns = schema.all("item", "empty")
        # Without names, an empty column still holds a place.
        is_named = table.has_header and not all(schema.names[k].isdecimal() for k in columns)
        self._empty = [k for k in schema.all("empty") if is_named and k not in filled]
        self._items = [k for k in columns if k not in self._empty]
        self._items = sorted(self._items) if schema.all("empty") else self._items
        if not self._items:
            raise InputError(f"{table.origin} holds no answers.")
        self._names = [schema.names[k] for k in self._items]
        self._books = list(map(schema.coding.codebook, self._names))

    def _survey(self) -> tuple[set[int], int]:
        """Find the columns that are empty only in the first rows, and count the rows left out."""
        schema = self._schema
        empty = schema.all("empty")
        filled: set[int] = set()
        n_left_out = 0
        if not empty and not row_labels(schema.options):
            return filled, n_left_out

        def look(chunk: Chunk) -> tuple[pa.RecordBatch, Locate, dict[int, np.ndarray], int]:
            batch, locate = chunk()
            is_kept = ~schema.rows_left_out(batch)
            codes = {k: column_codes(batch.column(k), schema.coding.general) for k in empty}
            rows = {k: np.flatnonzero(is_kept & (x != cells.MISSING)) for k, x in codes.items()}
            return batch, locate, rows, int(np.count_nonzero(~is_kept))

        for batch, locate, rows, more in parallel_map(look, self._table.all_chunks()):
            n_left_out += more
            if new := {k: own[0] for k, own in rows.items() if len(own) and k not in filled}:
                # Columns that fill late may turn out to be the companions of others.
                judge_again(self._table, schema.options, batch, locate, np.unique([*new.values()]))
                filled |= set(new)
        return filled, n_left_out

    def source(self, part: Tabular | None = None) -> Source:
        """Give the answers of the table, or of a `part` of it."""

        def batches() -> Iterator[PendingBatch]:
            return (partial(lambda chunk: self.decode(*chunk()), chunk) for chunk in table.chunks())

        table = part or self._table
        schema = self._schema
        header = schema.names
        items = (
            items_of_header(self._names) if table.has_header else item_names(None, len(self._names))
        )
        kind_if_whole = COUNTS if schema.are_counts else SURVEY if schema.has_ids else None
        return Source(
            items,
            batches,
            id_name=None if self._id is None else header[self._id].strip("_") or "id",
            labels=tuple(filter(None, (header[k] for k in sorted(schema.all("label", "text"))))),
            weight_name=None if self._weight is None else header[self._weight],
            notes=(*table.notes, *self._notes()),
            is_shared=table.is_shared,
            weight_kind=schema.options.weight_kind,
            kind_if_whole=kind_if_whole,
            empty_columns=tuple(header[k] for k in self._empty),
            full_marks=schema.coding.full_marks_of(self._names),
            presumed_items=schema.coding.presumed(self._names),
            files=table.files,
        )

    def _notes(self) -> list[str]:
        header = self._schema.names
        notes = self._schema.coding.notes(self._names)
        if overrides := self._schema.overrides.items():
            pairs = (f"{printable(header[k])} overrides {header[item]}" for k, item in overrides)
            notes.append(f"Where it is not empty, {listing(pairs, 4)}.")
        if self._n_left_out:
            notes.append(f"Left out {counted(self._n_left_out, 'row')}.")
        if empty := listing(header[k] for k in self._empty):
            notes.append(f"Empty columns, which are no items: {empty}.")
        return notes

    def decode(self, table: pa.RecordBatch, locate: Locate) -> Batch:
        schema = self._schema
        answers = self._corrected(table).select(self._items)
        codes, highest = table_codes(answers, self._books)
        is_dropped = schema.rows_left_out(table)
        if highest >= cells.MISSING:
            is_dropped |= self._are_blank(table, codes)
        if is_dropped.any():
            kept = np.flatnonzero(~is_dropped)
            return self.decode(table.take(kept), lambda row: locate(kept.item(row)))
        if highest == cells.INVALID:
            rows = np.flatnonzero(codes.max(axis=1) == cells.INVALID)
            judge_again(self._table, schema.options, table, locate, rows)
            row, item = cells.first_invalid(codes)
            place = cells.column_place(locate(row), self._names[item])
            raise cells.invalid_answer(place, answers.column(item)[row].as_py())
        for index in schema.all("text"):
            self._check_text(table.column(index), schema.names[index], locate)
        weights = None
        if self._weight is not None:
            weights = cells.checked_weights(
                numbers_if_possible(table.column(self._weight)),
                lambda row: cells.column_place(locate(row), schema.names[self._weight]),  # type: ignore[index]
            )
        ids = None if self._id is None else as_ids(table.column(self._id))
        carried = table.select(self._carried) if self._carried else None
        return Batch(codes, highest < cells.MISSING, weights, ids, carried=carried)

    def _corrected(self, table: pa.RecordBatch) -> pa.RecordBatch:
        for index, item in self._schema.overrides.items():
            column = overridden(
                table.column(item), table.column(index), self._schema.coding.general
            )
            table = table.set_column(item, self._schema.names[item], column)
        return table

    def _check_text(self, column: pa.Array, name: str, locate: Locate) -> None:
        if len(answers := np.flatnonzero(column_codes(column, Codebook()) < cells.MISSING)):
            place = cells.column_place(locate(answers.item(0)), name)
            raise InputError(
                f"{place}: found an answer in a column that "
                f"began without any. If it is no item, pass {option('ignore', [name])}; if it is "
                f"one, name its other values with {option('right')}, {option('wrong')} or "
                f"{option('missing')}."
            )

    def _are_blank(self, table: pa.RecordBatch, codes: np.ndarray) -> np.ndarray:
        """Flag rows of separators alone, as spreadsheets save them: no answer, ID or weight."""
        marks = [table.column(index) for index in (self._id, self._weight) if index is not None]
        if not (marks and self._table.drops_blank_rows):
            return np.zeros(len(codes), bool)
        flags = codes.min(axis=1) == cells.MISSING
        if len(rows := np.flatnonzero(flags)):
            flags[rows] = np.all(
                [np.asarray(as_text(mark.take(rows))) == "" for mark in marks], axis=0
            )
        return flags
