"""Tables with named columns: which column is what."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Literal

import numpy as np
import pyarrow as pa

from itajax.data import cells
from itajax.data.arrow import column_codes, numbers_if_possible, table_codes
from itajax.data.cells import Batch, Codebook, Locate
from itajax.data.items import as_names
from itajax.display import listing, quoted
from itajax.errors import InputError, option

_ID_NAME = re.compile(r"(?i:|unnamed: 0|__index_level_0__|(.*[ _.-])?id)|.*[a-z]I[Dd]")
_PERSON_NAME = re.compile(
    r"(student|learner|pupil|respondent|participant|person|subject|user|case|index|row)"
    r"[ _.-]?(id|name|code)?",
    re.I,
)
_ITEM_NAME = re.compile(r"(item|question|problem|task|exercise|variable)[ _.-]?(id|name)?", re.I)
_WEIGHT_NAME = re.compile(r"weights?|freq(uency)?", re.I)
_TOTAL = re.compile(r"(grand )?total|sum|mean|average", re.I)
_KEY = re.compile(r"points possible|max(imum)?\.? (points|score)|answer key", re.I)
_COUNT_NAME = re.compile(r"freq|count|weight|^(n|w|wt|num)(?![a-z])", re.I)
# With fewer rows, distinct whole numbers could as well be an item's mistyped answers.
_ROWS_TO_TELL_AN_ID = 12
SAMPLE_ROWS = 4096


@dataclass(frozen=True)
class Roles:
    """What the user said about the columns."""

    items: Sequence[object] | None = None
    ids: str | None = None
    weights: str | None = None
    ignore: Sequence[object] = ()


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
        """Blank rows, which spreadsheets save as separators alone, have no ID and no weight."""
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
                f"{origin}: column {quoted(self._names[long])} suggests a row for each "
                "answer. Pivot "
                f"it to a row for each respondent, or pass {option('ignore', [self._names[long]])}."
            )
        for index in range(len(self._names)):
            if index not in taken and not (roles.items is not None and index in self._items):
                self._settle(index, head.column(index), open_to_items=roles.items is None)
        first_ids = [] if self._id is None else head.column(self._id)[:5].to_pylist()
        if keys := [name for name in first_ids if _KEY.fullmatch(str(name).strip())]:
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
        kind = _kind(name, column, column_codes(column, self._codebook), is_first=index == 0)
        if open_to_items and self._weight is None and kind == "weight":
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
        if highest == cells.INVALID:
            raise self._invalid(table, codes, locate)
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
        marks = [table.column(index) for index in (self._id, self._weight) if index is not None]
        if highest == cells.MISSING and marks and self._drops_blank_rows:
            empty = np.flatnonzero(codes.min(axis=1) == cells.MISSING)
            blank = (
                empty[np.all([_is_blank(mark.take(empty)) for mark in marks], axis=0)]
                if len(empty)
                else empty
            )
            if len(blank):
                kept = np.delete(np.arange(len(codes)), blank)
                return self.decode(table.take(kept), lambda row: locate(kept[row]))
        weights = None
        if self._weight is not None:
            name = self._names[self._weight]
            weights = cells.checked_weights(
                numbers_if_possible(table.column(self._weight)),
                lambda row: cells.column_place(locate(row), name),
            )
        ids = None if self._id is None else table.column(self._id)
        return Batch(codes, highest < cells.MISSING, weights, ids)

    def _invalid(self, table: pa.RecordBatch, codes: np.ndarray, locate: Locate) -> InputError:
        """Name the first fault, and the options that would settle all of this batch's."""
        row, item = cells.first_invalid(codes)
        strangers, values = [], dict[object, None]()
        for index in np.flatnonzero(codes.max(axis=0) == cells.INVALID):
            is_invalid = codes[:, index] == cells.INVALID
            found = dict.fromkeys(
                map(
                    _hashable, table.column(self._items[index]).filter(is_invalid)[:999].to_pylist()
                )
            )
            never_wrong = cells.WRONG not in codes[:, index]
            is_common = is_invalid.sum() > max(1, 0.4 * len(codes))
            if _TOTAL.fullmatch(self.items[index]) or (
                is_common and (never_wrong or len(found) > 3)
            ):
                strangers.append(self.items[index])
            else:
                values |= found
        advice = []
        if strangers:
            first = strangers[0]
            advice.append(
                f"For columns that are no items, pass {option('ignore', strangers[:12])} (or, for "
                f"instance, {option('ids', first)} or {option('weights', first)})."
            )
        if len(values) > 1 or (strangers and values):
            advice.append(
                f"For values that stand for no answer, pass {option('missing', list(values)[:6])}."
            )
        if self._id is not None and _TOTAL.fullmatch(
            str(table.column(self._id)[row].as_py()).strip()
        ):
            advice = ["This looks like a row of totals: delete it."]
        value = table.column(self._items[item])[row].as_py()
        return cells.invalid_answer(
            cells.column_place(locate(row), self.items[item]), value, " ".join(advice)
        )


def find_columns(asked: object, names: list[str], origin: str) -> list[int]:
    """Find columns by name; in any letter case, where that is not ambiguous."""
    position = {name: index for index, name in enumerate(names)}
    folded = Counter(name.casefold() for name in names)
    loosely = {name.casefold(): k for name, k in position.items() if folded[name.casefold()] == 1}
    found = {name: position.get(name, loosely.get(name.casefold(), -1)) for name in as_names(asked)}
    if absent := [name for name, index in found.items() if index < 0]:
        raise InputError(
            f"{origin}: no column is named {listing(map(quoted, absent))}. "
            f"The columns are {listing(names)}."
        )
    return list(found.values())


def is_id_name(name: str, people_only: bool = False) -> bool:
    return bool(_PERSON_NAME.fullmatch(name) or (not people_only and _ID_NAME.fullmatch(name)))


def long_item_column(head: pa.RecordBatch, roles: Roles, codebook: Codebook) -> int | None:
    """Find the column that names items, if the table has a row for each answer."""
    spoken_for = {name.casefold() for name in (*as_names(roles.ignore), *as_names(roles.ids))}
    for index, name in enumerate(head.schema.names):
        if _ITEM_NAME.fullmatch(name) and name.casefold() not in spoken_for:
            others = column_codes(head.column(index), codebook) == cells.INVALID
            if 4 * others.sum() > len(others):
                return index
    return None


def _is_blank(column: pa.Array) -> np.ndarray:
    return np.array([not str(cell).strip() or cell is None for cell in column.to_pylist()], bool)


def _kind(
    name: str, column: pa.Array, codes: np.ndarray, is_first: bool
) -> Literal["item", "id", "repeating id", "label", "weight"]:
    """Tell plain IDs and labels from the rest, which must then hold nothing but answers."""
    n_invalid = np.count_nonzero(codes == cells.INVALID)
    has_answers = codes.min(initial=cells.MISSING) < cells.MISSING
    if not (name or n_invalid or has_answers):
        return "label"  # Separators at the ends of the lines
    if not n_invalid and name and name.lower() != "id":
        return "item"
    if _WEIGHT_NAME.fullmatch(name):
        return "weight"
    given = ~_is_blank(column)
    texts, codes = (
        [str(value).strip() for value in compress(column.to_pylist(), given)],
        codes[given],
    )
    distinct = len(set(texts)) == len(texts)
    if is_id_name(name) and (distinct or 2 * n_invalid > len(texts)):
        return "id" if distinct else "repeating id"
    others = compress(texts, codes == cells.INVALID)
    if not has_answers and any(cells.as_number(text) is None for text in others):
        return "id" if is_first and distinct else "label"
    numbered = distinct and len(texts) >= _ROWS_TO_TELL_AN_ID and all(map(str.isdecimal, texts))
    numbered = numbered and sorted(texts, key=int) == texts  # Counts come in any order.
    return "id" if is_first and numbered and not _COUNT_NAME.search(name) else "item"


def _hashable(value: object) -> object:
    return (
        value.strip()
        if isinstance(value, str)
        else value
        if isinstance(value, int | float)
        else str(value)
    )
