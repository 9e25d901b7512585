"""Gathering a log's rows into a few bytes for each, in blocks of respondents."""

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
from itajax.data.schema.log import doubt_about_blank_items, doubt_about_id_case
from itajax.data.schema.roles import Schema
from itajax.data.schema.shape import judge_again
from itajax.data.tabular import Chunk, Tabular
from itajax.display import quoted
from itajax.errors import InputError, TooLarge, option
from itajax.runtime.threads import parallel_map

MAX_ANSWERS = 200_000_000
# These three let an answer's item, value and respondent take two bytes each.
MAX_ITEMS = 50_000
MOST_VALUES = 2**16
BLOCK = 2**15
_ROWS_AT_ONCE = 2**22  # Numbering labels goes through all known ones, so it is done seldom.


class Answers(NamedTuple):
    """Numbers for each answer's respondent, item and value, and for its place in time."""

    person: np.ndarray  # Within the block
    item: np.ndarray
    value: np.ndarray
    times: tuple[np.ndarray, ...]  # One for each column of the order


class _Parsed(NamedTuple):
    """The rows of a chunk that are used"""

    person: pa.Array
    item: pa.Array
    values: pa.Array  # The distinct ones
    value_index: np.ndarray
    times: tuple[np.ndarray, ...]
    carried: pa.RecordBatch | None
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


class GatheredLog:
    """`ids`, `items` and `values` hold the labels that the numbers in its `Answers` stand for."""

    def __init__(self, table: Tabular, schema: Schema) -> None:
        self._table = table
        self._schema = schema
        self._options = schema.options
        self._carried_columns = names.find(self._options.carry, schema.names, table.origin)
        self._people = _Numbering()
        self._items = _Numbering()
        self._values = _Numbering()
        self._blocks: list[list[Answers]] = []  # Of consecutive respondents
        # From each respondent's first row
        self._first_spellings: list[pa.Array] = []
        self._first_carried: list[pa.Table] = []
        self._n_rows = 0
        self.n_left_out = 0
        self._gather()
        self.ids = pa.concat_arrays(self._first_spellings or [self._people.labels])
        self.items = list(map(str, self._items.labels.to_pylist()))
        self.values: list[str] = self._values.labels.to_pylist()
        self.carried = pa.concat_tables(self._first_carried) if self._carried_columns else None
        self._check_spellings()

    @property
    def n_blocks(self) -> int:
        return len(self._blocks)

    def parts(self) -> Iterator[Answers]:
        return (part for block in self._blocks for part in block)

    def take_block(self, number: int) -> Answers:
        """Hand over a block's answers in the order of the file, and free their memory here."""
        people, items, values, times = zip(*self._blocks[number], strict=True)
        self._blocks[number] = []
        joined_times = tuple(map(np.concatenate, zip(*times, strict=True)))
        return Answers(
            np.concatenate(people), np.concatenate(items), np.concatenate(values), joined_times
        )

    def _gather(self) -> None:
        held: list[_Parsed] = []
        for parsed in parallel_map(self._parse, self._table.chunks()):
            self.n_left_out += parsed.n_left_out
            if len(parsed.person):
                held.append(parsed)
            if sum(len(part.person) for part in held) >= _ROWS_AT_ONCE:
                self._add_to_blocks(held)
                held = []
        if held:
            self._add_to_blocks(held)
        if not self._n_rows:
            raise InputError(f"{self._table.origin} holds no answers.")

    def _parse(self, chunk: Chunk) -> _Parsed:
        batch, locate = chunk()
        schema = self._schema
        person = _label(batch.column(schema.one("id")))
        item = _label(batch.column(schema.one("items")))
        values, value_index = self._distinct_answers(batch)
        book = schema.coding.codebook("")
        codes = np.array(list(map(book.of_text, values.to_pylist())), np.uint8)[value_index]
        no_person = _is_blank(person)
        no_item = _is_blank(item)
        is_skipped = no_item & (self._options.skip_blank_items | (codes == MISSING))
        is_used = ~schema.rows_left_out(batch) & ~is_skipped
        if not schema.judges_values_last and len(
            bad := np.flatnonzero(is_used & (codes == INVALID))
        ):
            judge_again(self._table, self._options, batch, locate, bad)
            place = cells.column_place(locate(bad[0]), schema.names[schema.all("answers")[0]])
            raise cells.invalid_answer(place, values[value_index[bad[0]]].as_py())
        if len(bad := np.flatnonzero(is_used & no_item)):
            raise doubt_about_blank_items(locate(bad[0]))
        if len(bad := np.flatnonzero(is_used & no_person)):
            raise InputError(f"{locate(bad[0])}: this answer has no respondent.")

        def used(column: pa.Array) -> pa.Array:
            return column if is_used.all() else column.filter(is_used)

        # Only an attempt needs a time.
        is_attempt = is_used & (codes != MISSING)
        times = (self._times(batch, k, is_attempt, locate)[is_used] for k in schema.all("order"))
        return _Parsed(
            used(person),
            used(item),
            values,
            value_index[is_used],
            tuple(times),
            used(batch.select(self._carried_columns)) if self._carried_columns else None,
            n_left_out=int(np.count_nonzero(~is_used & ~(no_person & no_item))),
        )

    def _distinct_answers(self, batch: pa.RecordBatch) -> tuple[pa.Array, np.ndarray]:
        """Give the distinct texts in the column of answers, and each row's place among them."""
        answers = batch.column(self._schema.one("answers"))
        if (full_marks := self._schema.one("full marks")) is not None:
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
            raise InputError(
                f"{locate(0)} and on: {quoted(self._schema.names[column])} gives the order, so "
                "each answer needs a number there, or a time such as 2030-01-31 14:05:00. For "
                f"other times, pass {option('time_format', '%d/%m/%Y %H:%M')} or the like."
            )
        times = np.zeros(len(batch), keys.dtype)
        times[is_attempt] = keys
        return times

    def _add_to_blocks(self, held: list[_Parsed]) -> None:
        person = self._numbered_people(held)
        item = self._items([part.item for part in held])
        value = np.concatenate([self._values([part.values])[part.value_index] for part in held])
        self._n_rows += len(person)
        if self._n_rows > MAX_ANSWERS or item.max() >= MAX_ITEMS or value.max() >= MOST_VALUES:
            raise TooLarge(
                f"{self._table.origin} is too large: a log may have {MAX_ANSWERS:,} rows, "
                f"{MAX_ITEMS:,} items and {MOST_VALUES:,} different answers. Split it by topic."
            )
        times = [np.concatenate(x) for x in zip(*(part.times for part in held), strict=True)]
        block = (person // BLOCK).astype(np.uint16)
        ends = np.bincount(block).cumsum()
        self._blocks += [[] for _ in range(len(ends) - len(self._blocks))]
        by_block = np.split(np.argsort(block, kind="stable"), ends[:-1])
        for own, rows in zip(self._blocks, by_block, strict=False):
            own.append(
                Answers(
                    (person[rows] % BLOCK).astype(np.uint16),
                    item[rows].astype(np.uint16),
                    value[rows].astype(np.uint16),
                    tuple(time[rows] for time in times),
                )
            )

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

    def _check_spellings(self) -> None:
        """Two spellings of one item or ID would silently become two."""
        origin = self._table.origin
        first: dict[str, str] = {}
        for item in self.items:
            if (other := first.setdefault(names.folded(item), item)) != item:
                raise InputError(
                    f"{origin} has both the items {quoted(other)} and {quoted(item)}. "
                    "If they are one, spell them alike; if not, give them clearly different names."
                )
        if self._options.id_case or not pa.types.is_string(self.ids.type):
            return
        lower = pc.utf8_lower(self.ids)
        if not lower.equals(self.ids):
            numbers = np.asarray(lower.dictionary_encode().indices)
            # Until an ID repeats another, each has its own position as its number.
            if len(repeats := np.flatnonzero(numbers != np.arange(len(numbers)))):
                spellings = self.ids.take([numbers[repeats[0]], repeats[0]]).to_pylist()
                raise doubt_about_id_case(origin, *spellings)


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
