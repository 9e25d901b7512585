"""A log's rows in batches, with a number for each respondent, item, skill and value."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import NamedTuple
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from itajax.data import cells
from itajax.data.arrow import as_text, out_of, sort_keys
from itajax.data.cells import INVALID, MISSING, Locate
from itajax.data.schema import names
from itajax.data.schema.log import (
    doubt_about_blank_items,
    doubt_about_blank_skills,
    doubt_about_id_case,
)
from itajax.data.schema.roles import Schema
from itajax.data.schema.shape import judge_again
from itajax.data.tabular import Chunk, Tabular
from itajax.display import counted, quoted
from itajax.errors import InputError, TooLarge, option
from itajax.runtime.threads import parallel_map

MOST_VALUES = 2**16  # So that an answer's value takes two bytes
_ROWS_AT_ONCE = 2**21  # Numbering labels goes through all known ones, so it is done seldom.


class Numbered(NamedTuple):
    """The rows of a batch that are used"""

    person: np.ndarray
    item: np.ndarray
    skill: np.ndarray | None  # If the log has a column of skills beside its items
    value: np.ndarray
    times: tuple[np.ndarray, ...]  # One for each column of the order
    row: np.ndarray  # The place in the table


class _Parsed(NamedTuple):
    """The rows of a chunk that are used"""

    person: pa.Array
    item: pa.Array
    skill: pa.Array | None
    values: pa.Array  # The distinct ones
    value_index: np.ndarray
    times: tuple[np.ndarray, ...]
    carried: pa.RecordBatch | None
    is_used: np.ndarray  # For all rows of the chunk, but a file's blank lines
    n_left_out: int


class _Numbering:
    """Numbers labels in the order in which they first appear."""

    def __init__(self) -> None:
        self.labels = pa.array([], pa.string())

    def __call__(self, parts: Sequence[pa.Array]) -> np.ndarray:
        n_known = len(self.labels)
        parts = [self.labels, *parts] if n_known else parts
        if len({part.type for part in parts}) > 1:
            parts = list(map(as_text, parts))
        encoded = pa.chunked_array(parts).dictionary_encode().combine_chunks()
        self.labels = encoded.dictionary
        return np.asarray(encoded.indices)[n_known:]


class LogRows:
    """Once `batches` has ended, `ids`, `items`, `skills` and `values` hold the numbers' labels."""

    def __init__(self, table: Tabular, schema: Schema, most_rows: int, most_items: int) -> None:
        if schema.one("weight") is not None:
            raise InputError(
                f"{table.origin} has a row for each answer, so it cannot take weights."
            )
        if table.is_shared:
            raise InputError("Several processes need parts with a row for each respondent.")
        self.table = table
        self.schema = schema
        self._options = schema.options
        self._most_rows = most_rows
        self._most_items = most_items
        self._carried_columns = names.find(self._options.carry, schema.names, table.origin)
        self._people = _Numbering()
        self._items = _Numbering()
        self._skills = _Numbering()
        self._values = _Numbering()
        # From each respondent's first row
        self._first_spellings: list[pa.Array] = []
        self._first_carried: list[pa.Table] = []
        self.n_rows = 0
        self.n_left_out = 0

    def batches(self) -> Iterator[Numbered]:
        held: list[_Parsed] = []
        first_row = 0
        for parsed in parallel_map(self._parse, self.table.chunks()):
            self.n_left_out += parsed.n_left_out
            self.n_rows += len(parsed.is_used)
            held.append(parsed)
            if sum(len(part.person) for part in held) >= _ROWS_AT_ONCE:
                yield self._numbered(held, first_row)
                held = []
                first_row = self.n_rows
        if any(len(part.person) for part in held):
            yield self._numbered(held, first_row)
        if not len(self._people.labels):
            raise InputError(f"{self.table.origin} holds no answers.")
        self.ids = pa.concat_arrays(self._first_spellings or [self._people.labels])
        self.items = self._checked_names(self._items.labels, "items")
        self.skills = self._checked_names(self._skills.labels, "skills")
        self.values: list[str] = self._values.labels.to_pylist()
        self.carried = pa.concat_tables(self._first_carried) if self._carried_columns else None
        self._check_case_of_ids()

    def notes(self) -> list[str]:
        notes = []
        if self._options.id_case == "ignore":
            notes.append("IDs that differ only in letter case are one respondent.")
        if self.n_left_out:
            lack = "an item or a skill" if self._options.skip_blank_skills else "an item"
            notes.append(f"Left out {counted(self.n_left_out, 'row')} without {lack} or as asked.")
        return notes

    def _parse(self, chunk: Chunk) -> _Parsed:
        batch, locate = chunk()
        schema = self.schema
        person = label(batch.column(schema.one("id")))
        item = label(batch.column(schema.one("items")))
        skill = None if (at := schema.one("skills")) is None else label(batch.column(at))
        values, value_index = self._distinct_answers(batch)
        book = schema.coding.codebook("")
        codes = np.array(list(map(book.of_text, values.to_pylist())), np.uint8)[value_index]
        no_person = _is_blank(person)
        no_item = _is_blank(item)
        no_skill = np.zeros(len(batch), bool) if skill is None else _is_blank(skill)
        is_skipped = no_item & (self._options.skip_blank_items | (codes == MISSING))
        is_skipped |= no_skill & (self._options.skip_blank_skills | (codes == MISSING))
        is_used = ~schema.rows_left_out(batch) & ~is_skipped
        if not schema.judges_values_last and len(
            bad := np.flatnonzero(is_used & (codes == INVALID))
        ):
            judge_again(self.table, self._options, batch, locate, bad)
            place = cells.column_place(locate(bad.item(0)), schema.names[schema.all("answers")[0]])
            raise cells.invalid_answer(place, values[value_index[bad[0]]].as_py())
        if len(bad := np.flatnonzero(is_used & no_item)):
            raise doubt_about_blank_items(locate(bad.item(0)))
        if len(bad := np.flatnonzero(is_used & no_skill)):
            raise doubt_about_blank_skills(locate(bad.item(0)))
        if len(bad := np.flatnonzero(is_used & no_person)):
            raise InputError(f"{locate(bad.item(0))}: this answer has no respondent.")

        def used(column: pa.Array) -> pa.Array:
            return column if is_used.all() else column.filter(is_used)

        # Only an attempt needs a time.
        is_attempt = is_used & (codes != MISSING)
        times = (self._times(batch, k, is_attempt, locate)[is_used] for k in schema.all("order"))
        is_blank = no_person & no_item
        return _Parsed(
            used(person),
            used(item),
            None if skill is None else used(skill),
            values,
            value_index[is_used],
            tuple(times),
            used(batch.select(self._carried_columns)) if self._carried_columns else None,
            is_used[~is_blank] if self.table.drops_blank_rows else is_used,
            n_left_out=int(np.count_nonzero(~is_used & ~is_blank)),
        )

    def _distinct_answers(self, batch: pa.RecordBatch) -> tuple[pa.Array, np.ndarray]:
        """Give the distinct texts in the column of answers, and each row's place among them."""
        answers = batch.column(self.schema.one("answers"))
        if (full_marks := self.schema.one("full marks")) is not None:
            answers = out_of(answers, batch.column(full_marks))
        encoded = answers.dictionary_encode(null_encoding="encode")
        texts = as_text(encoded.dictionary)
        index = np.asarray(encoded.indices.fill_null(len(texts)))
        return pa.concat_arrays([texts, pa.array([""])]), index

    def _times(
        self, batch: pa.RecordBatch, column: int, is_attempt: np.ndarray, locate: Locate
    ) -> np.ndarray:
        given = batch.column(column).filter(is_attempt)
        if (keys := sort_keys(given, self._options.time_format)) is None:
            formats = self._options.time_format
            bad = bisect_left(
                range(len(given)),
                True,
                key=lambda row: sort_keys(given[: row + 1], formats) is None,
            )
            place = locate(np.flatnonzero(is_attempt).item(bad))
            raise InputError(
                f"{place}: found {quoted(as_text(given[bad:][:1])[0].as_py())}, but "
                f"{quoted(self.schema.names[column])} gives the order, so each answer needs a "
                "number there, or a time such as 2030-01-31 14:05:00. For other times, pass "
                f"{option('time_format', '%d/%m/%Y %H:%M')} or the like."
            )
        times = np.zeros(len(batch), keys.dtype)
        times[is_attempt] = keys
        return times

    def _numbered(self, held: list[_Parsed], first_row: int) -> Numbered:
        rows = np.flatnonzero(np.concatenate([part.is_used for part in held])) + first_row
        held = [part for part in held if len(part.person)]
        person = self._numbered_people(held)
        item = self._items([part.item for part in held])
        skill = None if held[0].skill is None else self._skills([part.skill for part in held])
        value = np.concatenate([self._values([part.values])[part.value_index] for part in held])
        n_names = max(len(self._items.labels), len(self._skills.labels))
        if (
            self.n_rows > self._most_rows
            or n_names > self._most_items
            or value.max() >= MOST_VALUES
        ):
            raise TooLarge(
                f"{self.table.origin} is too large: a log may have {self._most_rows:,} rows, "
                f"{self._most_items:,} items and {MOST_VALUES:,} different answers. Split it by "
                "topic."
            )
        times = tuple(map(np.concatenate, zip(*(part.times for part in held), strict=True)))
        return Numbered(person, item, skill, value.astype(np.uint16), times, rows.astype(np.int32))

    def _numbered_people(self, held: list[_Parsed]) -> np.ndarray:
        """Also keep what is needed of each new respondent's first row."""
        n_known = len(self._people.labels)
        spelled = [part.person for part in held]
        ignores_case = self._options.id_case == "ignore" and pa.types.is_string(spelled[0].type)
        person = self._people([pc.utf8_lower(x) for x in spelled] if ignores_case else spelled)
        if ignores_case or self._carried_columns:
            numbers, first_rows = np.unique(person, return_index=True)
            first_rows = first_rows[numbers >= n_known]
        if ignores_case:
            self._first_spellings += pa.chunked_array(spelled).take(first_rows).chunks
        if self._carried_columns:
            carried = pa.Table.from_batches([part.carried for part in held])
            self._first_carried.append(carried.take(first_rows))
        return person

    def _checked_names(self, labels: pa.Array, plural: str) -> list[str]:
        spelled: list[str] = labels.cast(pa.string()).to_pylist()
        if pa.types.is_string(labels.type):
            names.check_spellings(spelled, self.table.origin, plural)
        return spelled

    def _check_case_of_ids(self) -> None:
        if self._options.id_case or not pa.types.is_string(self.ids.type):
            return
        lower = pc.utf8_lower(self.ids)
        if not lower.equals(self.ids):
            numbers = np.asarray(lower.dictionary_encode().indices)
            # Until an ID repeats another, each has its own position as its number.
            if len(repeats := np.flatnonzero(numbers != np.arange(len(numbers)))):
                spellings = self.ids.take([numbers[repeats[0]], repeats[0]]).to_pylist()
                raise doubt_about_id_case(self.table.origin, *spellings)


def label(column: pa.Array) -> pa.Array:
    """An accent may be stored with its letter or after it."""
    if pa.types.is_integer(column.type):
        return column
    texts = as_text(column)
    if pc.all(pc.string_is_ascii(texts)).as_py() is not False:
        return texts
    encoded = texts.dictionary_encode()
    composed = pa.array([normalize("NFC", name) for name in encoded.dictionary.to_pylist()])
    return composed.take(encoded.indices)


def _is_blank(labels: pa.Array) -> np.ndarray:
    return np.asarray(
        labels.is_null() if pa.types.is_integer(labels.type) else pc.equal(labels, "")
    )
