"""Decoding tables with a row for each respondent, chunk by chunk."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa

from itajax.data import cells, coding
from itajax.data.arrow import (
    as_ids,
    as_text,
    column_codes,
    numbers_if_possible,
    rows_named,
    table_codes,
)
from itajax.data.cells import Batch, Codebook, Locate
from itajax.data.items import item_names, items_of_header
from itajax.data.schema import names
from itajax.data.schema.questions import ask_about_rows
from itajax.data.schema.roles import Schema, codebook_of, left_out
from itajax.data.sources import PendingBatch, Source
from itajax.data.tabular import Chunk, Tabular
from itajax.display import counted, listing
from itajax.errors import InputError, option
from itajax.runtime.threads import parallel_map


class WideDecoder:
    def __init__(self, table: Tabular, schema: Schema, drops_blank_rows: bool) -> None:
        self._table, self._schema, self._drops_blank_rows = table, schema, drops_blank_rows
        self._id, self._weight = schema.one("id"), schema.one("weight")
        self._carried = names.find(schema.options.carry, schema.names, table.origin)
        values, self._n_left_out = self._survey()
        # Without names, an empty column still holds a place.
        is_named = table.has_header and not all(schema.names[k].isdecimal() for k in values)
        self._empty = [k for k in schema.all("empty") if is_named and not values[k]]
        self._items = [k for k in values if k not in self._empty]
        self._items = sorted(self._items) if schema.all("empty") else self._items
        if not self._items:
            raise InputError(f"{table.origin} holds no answers.")
        own = {schema.names[k]: values[k] for k in self._items}
        self._books = coding.codebooks(table, schema, own)
        self.coding_note = coding.note(schema, self._books)

    def _survey(self) -> tuple[dict[int, set[str]], int]:
        """Go through all rows, if the first ones leave an item's values or a count open."""
        schema, book = self._schema, codebook_of(self._schema.options)
        values: dict[int, set[str]] = {k: set() for k in schema.all("item", "empty")}
        wanted = list(values) if coding.depends_on_values(schema) else schema.all("empty")

        def look(chunk: Chunk) -> tuple[list[list[str]], int]:
            batch = chunk()[0]
            is_left_out = rows_named(batch, left_out(schema.options))
            columns = (batch.column(k).filter(~is_left_out) for k in wanted)
            return [as_text(x.unique()).to_pylist() for x in columns], int(is_left_out.sum())

        n_left_out = 0
        for found, more in (
            parallel_map(look, self._table.all_chunks())
            if wanted or left_out(schema.options)
            else ()
        ):
            n_left_out += more
            for index, texts in zip(wanted, found, strict=True):
                values[index].update(x for x in texts if book.of_text(x) != cells.MISSING)
        return values, n_left_out

    def source(self, part: Tabular | None = None) -> Source:
        """Give the answers of the table, or of a `part` of it."""

        def batches() -> Iterator[PendingBatch]:
            return (partial(lambda chunk: self.decode(*chunk()), chunk) for chunk in table.chunks())

        table, header = part or self._table, self._schema.names
        items = (
            items_of_header(self._books) if table.has_header else item_names(None, len(self._books))
        )
        empty = tuple(header[k] for k in self._empty)
        notes = [*table.notes, self.coding_note]
        notes += [f"Left out {counted(self._n_left_out, 'row')}."] if self._n_left_out else []
        notes += [f"Empty columns, which are no items: {listing(empty)}."] if empty else []
        return Source(
            items,
            batches,
            None if self._id is None else header[self._id].strip("_") or "id",
            tuple(filter(None, (header[k] for k in sorted(self._schema.all("label", "text"))))),
            None if self._weight is None else header[self._weight],
            tuple(notes),
            table.is_shared,
            ids_are_positions=self._id is not None
            and names.is_row_number(header[self._id])
            and all(map(str.isdecimal, as_text(table.head().column(self._id)[:5]).to_pylist())),
            empty_columns=empty,
        )

    def decode(self, table: pa.RecordBatch, locate: Locate) -> Batch:
        schema = self._schema
        codes, highest = table_codes(table.select(self._items), list(self._books.values()))
        is_dropped = rows_named(table, left_out(schema.options))
        if highest >= cells.MISSING:
            is_dropped |= self._are_blank(table, codes)
        if is_dropped.any():
            kept = np.flatnonzero(~is_dropped)
            return self.decode(table.take(kept), lambda row: locate(kept[row]))
        if highest == cells.INVALID:
            rows = np.flatnonzero(codes.max(axis=1) == cells.INVALID)
            ask_about_rows(self._table, schema.options, table, locate, rows)
            row, item = cells.first_invalid(codes)
            place = cells.column_place(locate(row), schema.names[self._items[item]])
            raise cells.invalid_answer(place, table.column(self._items[item])[row].as_py())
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

    def _check_text(self, column: pa.Array, name: str, locate: Locate) -> None:
        if len(answers := np.flatnonzero(column_codes(column, Codebook()) < cells.MISSING)):
            raise InputError(
                f"{cells.column_place(locate(answers[0]), name)}: found an answer in a column that "
                f"began without any. If it is no item, pass {option('ignore', [name])}; if it is "
                f"one, name its other values with {option('right')}, {option('wrong')} or "
                f"{option('missing')}."
            )

    def _are_blank(self, table: pa.RecordBatch, codes: np.ndarray) -> np.ndarray:
        """Flag rows of separators alone, as spreadsheets save them: no answer, ID or weight."""
        marks = [table.column(index) for index in (self._id, self._weight) if index is not None]
        if not (marks and self._drops_blank_rows):
            return np.zeros(len(codes), bool)
        flags = codes.min(axis=1) == cells.MISSING
        if len(rows := np.flatnonzero(flags)):
            flags[rows] = np.all(
                [np.asarray(as_text(mark.take(rows))) == "" for mark in marks], axis=0
            )
        return flags
