"""Gathering a log, which has a row for each answer, into a few bytes for each."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from itajax.data import cells, coding
from itajax.data.arrow import as_text, rows_named, sort_keys
from itajax.data.cells import INVALID, MISSING, Batch
from itajax.data.schema import names
from itajax.data.schema.log import doubt_about_blank_items, doubt_about_repeats
from itajax.data.schema.questions import ask, ask_about_rows
from itajax.data.schema.roles import (
    Schema,
    codebook_of,
    left_out,
)
from itajax.data.sources import PendingBatch, Source
from itajax.data.tabular import Chunk, Tabular
from itajax.display import counted, quoted
from itajax.errors import InputError, TooLarge, option
from itajax.runtime import progress
from itajax.runtime.shapes import batch_rows
from itajax.runtime.threads import parallel_map

MAX_ANSWERS, MAX_ITEMS = 200_000_000, 50_000
_ROWS_AT_ONCE, _BLOCK, _CELLS_PER_BATCH = 2**22, 2**15, 2**26
_MOST_VALUES = 2**16


class _Answers(NamedTuple):
    """Numbers for each answer's respondent, item and value, and its place in time."""

    person: Any
    item: Any
    value: Any
    time: Any


class _Numbering:
    """Numbers labels in the order in which they first appear."""

    def __init__(self) -> None:
        self.labels: Any = None

    def __call__(self, parts: tuple[pa.Array, ...]) -> np.ndarray:
        known = [] if self.labels is None else [self.labels]
        if len({part.type for part in (*known, *parts)}) > 1:
            known, parts = list(map(as_text, known)), tuple(map(as_text, parts))
        encoded = pa.chunked_array([*known, *parts]).dictionary_encode().combine_chunks()
        self.labels = encoded.dictionary
        return np.asarray(encoded.indices)[sum(map(len, known)) :]


class LongDecoder:
    def __init__(self, table: Tabular, schema: Schema) -> None:
        if schema.one("weight") is not None:
            raise InputError(
                f"{table.origin} has a row for each answer, so it cannot take weights."
            )
        if table.is_shared:
            raise InputError("Several processes need parts with a row for each respondent.")
        self._table, self._schema, self._options = table, schema, schema.options
        self._columns: Any = [schema.one(role) for role in ("id", "items", "answers")]
        self._carried = names.find(self._options.carry, schema.names, table.origin)
        self._numberings = _Numbering(), _Numbering(), _Numbering()
        self._blocks: list[list[_Answers]] = []  # Of consecutive respondents
        self._labels: list[pa.RecordBatch] = []  # From each respondent's first row
        self._n_rows = self._n_left_out = self._n_repeated = 0

    def source(self) -> Source:
        held: list[Any] = []
        for parsed in parallel_map(self._parse, self._table.chunks()):
            held.append(parsed)
            if sum(len(part[0]) for part in held) >= _ROWS_AT_ONCE:
                self._file(held)
        self._file(held)
        if not self._n_rows:
            raise InputError(f"{self._table.origin} holds no answers.")
        ids, items, values = (numbering.labels for numbering in self._numberings)
        items, values = list(map(str, items.to_pylist())), values.to_pylist()
        self._check_spellings(items)
        code_of, books = self._coding(items, values)
        blocks = []
        for number in range(len(self._blocks)):
            blocks.append(self._one_each(number, code_of, items))
            progress.report("Gathering", (number + 1) / len(self._blocks))
        kept = [k for k, item in enumerate(items) if item in books]
        if self._options.items is not None:
            kept = names.find(self._options.items, items, self._table.origin, "item")
        place = np.full(len(items), len(kept))
        place[kept] = np.arange(len(kept))
        labels = pa.Table.from_batches(self._labels) if self._carried else None
        size = max(1, min(batch_rows(len(kept)), _CELLS_PER_BATCH // (len(kept) + 1)))

        def batch(first: int, start: int, end: int) -> Batch:
            cell, code = blocks[first // _BLOCK]
            rows = slice(*cell.searchsorted(np.array([start, end], cell.dtype) * len(items)))
            person, item = np.divmod(cell[rows], len(items))
            codes = np.full((end - start, len(kept) + 1), MISSING, np.uint8)
            codes[person - start, place[item]] = code[rows]
            codes, own = np.ascontiguousarray(codes[:, :-1]), slice(first + start, first + end)
            carried = labels[own] if labels else None
            return Batch(codes, bool(codes.max() < MISSING), None, ids[own], carried=carried)

        def batches() -> Iterator[PendingBatch]:
            for first in range(0, len(ids), _BLOCK):
                for start in range(0, n := min(_BLOCK, len(ids) - first), size):
                    yield partial(batch, first, start, min(start + size, n))
                progress.report("Reading", (first + n) / len(ids))

        header = self._schema.names
        unused = tuple(filter(None, (header[k] for k in self._schema.all("label"))))
        notes = *self._table.notes, self._note(), coding.note(self._schema, books)
        return Source(
            tuple(items[k] for k in kept), batches, header[self._columns[0]], unused, notes=notes
        )

    def _parse(self, chunk: Chunk) -> tuple[Any, ...]:
        (batch, locate), options = chunk(), self._options
        person, item = (_label(batch.column(k)) for k in self._columns[:2])
        encoded = batch.column(self._columns[2]).dictionary_encode(null_encoding="encode")
        texts = as_text(encoded.dictionary)
        indices = np.asarray(encoded.indices.fill_null(len(texts)))
        texts = pa.concat_arrays([texts, pa.array([""])])
        book = codebook_of(options).of_item(key="" if options.key else None)
        codes = np.array(list(map(book.of_text, texts.to_pylist())), np.uint8)[indices]
        no_person, no_item = (_is_blank(x) for x in (person, item))
        is_used = ~rows_named(batch, left_out(options)) & ~(
            no_item & (options.skip_blank_items | (codes == MISSING))
        )
        n_left_out = np.count_nonzero(~is_used & ~(no_person & no_item))
        if len(bad := np.flatnonzero(is_used & (codes == INVALID))):
            ask_about_rows(self._table, options, batch, locate, bad)
            place = cells.column_place(locate(bad[0]), self._schema.names[self._columns[2]])
            raise cells.invalid_answer(place, texts[indices[bad[0]]].as_py())
        if len(bad := np.flatnonzero(is_used & no_item)):
            raise ask(self._table, options, doubt_about_blank_items(locate(bad[0])))
        if len(bad := np.flatnonzero(is_used & no_person)):
            raise InputError(f"{locate(bad[0])}: this answer has no respondent.")
        time = None
        if (order := self._schema.one("order")) is not None and (
            time := sort_keys(batch.column(order).filter(is_used))
        ) is None:
            raise InputError(
                f"{locate(0)} and on: {option('order')} needs a number, or a time such as "
                "2030-01-31 14:05:00, in every row."
            )
        carried = batch.select(self._carried).filter(is_used) if self._carried else None
        person, item = (x if is_used.all() else x.filter(is_used) for x in (person, item))
        return person, item, (texts, indices[is_used]), time, carried, n_left_out

    def _file(self, held: list[Any]) -> None:
        """Number the labels of the chunks that are `held`, and move their rows to the blocks."""
        people, items, values, times, carried, n_left_out = (
            zip(*held, strict=True) if held else [()] * 6
        )
        self._n_left_out += sum(n_left_out)
        held.clear()
        if not sum(map(len, people)):
            return
        n_known = len(self._numberings[0].labels or ())
        person, item = self._numberings[0](people), self._numberings[1](items)
        value = np.concatenate([self._numberings[2]((texts,))[own] for texts, own in values])
        self._n_rows += len(person)
        if self._n_rows > MAX_ANSWERS or item.max() >= MAX_ITEMS or value.max() >= _MOST_VALUES:
            raise TooLarge(
                f"{self._table.origin} is too large: a log may have {MAX_ANSWERS:,} rows, "
                f"{MAX_ITEMS:,} items and {_MOST_VALUES:,} different answers. Split it by topic."
            )
        if self._carried:
            numbers, first = np.unique(person, return_index=True)
            self._labels += (
                pa.Table.from_batches(carried).take(first[numbers >= n_known]).to_batches()
            )
        block = (person // _BLOCK).astype(np.uint16)
        order, ends = np.argsort(block, kind="stable"), np.bincount(block).cumsum()
        time = None if times[0] is None else np.concatenate(times)
        self._blocks += [[] for _ in range(len(ends) - len(self._blocks))]
        for own, rows in zip(self._blocks, np.split(order, ends[:-1]), strict=False):
            small: Any = (
                x.astype(np.uint16) for x in (person[rows] % _BLOCK, item[rows], value[rows])
            )
            own.append(_Answers._make([*small, None if time is None else time[rows]]))

    def _coding(self, items: list[str], values: list[str]) -> tuple[Any, dict[str, cells.Codebook]]:
        """Give a function from items and values to codes, and the books of the answered items."""
        parts = (part for block in self._blocks for part in block)
        met = np.unique(
            np.concatenate([pc.unique(_pairs(part.item, part.value)) for part in parts])
        )
        book, pairs = codebook_of(self._options), [divmod(x, _MOST_VALUES) for x in met.tolist()]
        own: dict[str, list[str]] = {}
        for item, value in pairs:
            if book.of_text(values[value]) != MISSING:
                own.setdefault(items[item], []).append(values[value])
        books = coding.codebooks(self._table, self._schema, own)
        codes = np.array([books.get(items[k], book).of_text(values[x]) for k, x in pairs], np.uint8)
        return lambda item, value: codes[
            np.asarray(pc.index_in(_pairs(item, value), pa.array(met)))
        ], books

    def _one_each(
        self, number: int, code_of: Any, items: list[str]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Give a block's cells in order, each with the code of the attempt that counts."""
        parts, self._blocks[number], repeats = self._blocks[number], [], self._options.repeats
        person, item, value, time = _Answers._make(
            None if x[0] is None else np.concatenate(x) for x in zip(*parts, strict=True)
        )
        code = code_of(item, value)
        rows, cell = np.flatnonzero(code != MISSING), person.astype(np.int32) * len(items) + item
        if (rank := code if repeats == "best" else time) is not None:
            rows = rows[np.argsort(rank[rows], kind="stable")]
        # With the place in the low bits, a plain sort is stable, and far quicker.
        rows = rows[np.sort(cell[rows].astype(np.int64) << 32 | np.arange(len(rows))) & 2**32 - 1]
        again = np.diff(cell[rows]) == 0
        if repeats is None and again.any():
            row = rows[1:][again].min()
            who = self._numberings[0].labels[number * _BLOCK + int(person[row])].as_py()
            doubt = doubt_about_repeats(self._table.origin, who, items[item[row]])
            raise ask(self._table, self._options, doubt)
        self._n_repeated += int(again.sum())
        rows = np.delete(rows, np.flatnonzero(again) + (repeats == "first"))
        return cell[rows], code[rows]

    def _note(self) -> str:
        item, answer = (quoted(self._schema.names[k]) for k in self._columns[1:])
        note = f"Read with a row for each answer: items from {item}, answers from {answer}."
        if self._n_repeated:
            order = self._schema.one("order")
            by = (
                "in the file's order"
                if order is None
                else f"by {quoted(self._schema.names[order])}"
            )
            which = "best" if self._options.repeats == "best" else f"{self._options.repeats} {by}"
            note += f" Of several attempts the {which} counts, which leaves out "
            note += f"{counted(self._n_repeated, 'row')}."
        if self._n_left_out:
            note += f" Left out {counted(self._n_left_out, 'row')} without an item or as asked."
        return note

    def _check_spellings(self, items: list[str]) -> None:
        """Two spellings of one item would silently become two items."""
        first: dict[str, str] = {}
        for item in items:
            other = first.setdefault(normalize("NFKC", item).casefold().rstrip("."), item)
            if other != item:
                raise InputError(
                    f"{self._table.origin} has both the items {quoted(other)} and {quoted(item)}. "
                    "If they are one, spell them alike; if not, give them clearly different names."
                )


def _pairs(item: np.ndarray, value: np.ndarray) -> np.ndarray:
    return item.astype(np.uint32) * _MOST_VALUES + value


def _label(column: pa.Array) -> pa.Array:
    """An accent may be stored with its letter or after it."""
    if pa.types.is_integer(column.type):
        return column
    texts = as_text(column)
    if pc.all(pc.string_is_ascii(texts)).as_py() is not False:
        return texts
    encoded = texts.dictionary_encode()
    composed = pa.array([normalize("NFC", label) for label in encoded.dictionary.to_pylist()])
    return composed.take(encoded.indices)


def _is_blank(labels: pa.Array) -> np.ndarray:
    return np.asarray(
        labels.is_null() if pa.types.is_integer(labels.type) else pc.equal(labels, "")
    )
