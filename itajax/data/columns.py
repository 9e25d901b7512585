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
    r"(student|learner|pupil|respondent|participant|person|subject|user|case|index|row)s?(id)?",
    re.I,
)
_ITEM_NAME = re.compile(r"(item|question|problem|task|exercise)[ _.-]?(id|name)?", re.I)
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

    def __init__(self, head: pa.RecordBatch, roles: Roles, codebook: Codebook, origin: str) -> None:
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
        for index in range(len(self._names)):
            if index not in taken and not (roles.items is not None and index in self._items):
                self._settle(index, head.column(index), open_to_items=roles.items is None)
        self.items = tuple(self._names[index] for index in self._items)
        self.id_name = None if self._id is None else self._names[self._id].strip("_") or "id"
        self.labels = tuple(filter(None, (self._names[index] for index in self._labels)))
        if not self.items:
            raise InputError(
                f"{origin}: no column holds answers of 0 and 1. The columns are "
                f"{listing(map(quoted, self._names))}."
            )

    def _find(self, names: Sequence[object]) -> list[int]:
        asked = as_names(names)
        position = {name: index for index, name in enumerate(self._names)}
        if absent := [name for name in asked if name not in position]:
            raise InputError(
                f"{self._origin}: no column is named {listing(map(quoted, absent))}. "
                f"The columns are {listing(self._names)}."
            )
        return [position[name] for name in asked]

    def _settle(self, index: int, column: pa.Array, open_to_items: bool) -> None:
        name = self._names[index]
        kind = _kind(name, column, column_codes(column, self._codebook), is_first=index == 0)
        if open_to_items and kind != "item" and _ITEM_NAME.fullmatch(name):
            raise InputError(
                f"{self._origin}: column {quoted(name)} suggests a row for each answer, but the "
                "table must have a row for each respondent and a column for each item. If it does, "
                f"pass {option('ignore', [name])}."
            )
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
        row, item = cells.first_invalid(codes)
        name, advice = self.items[item], ""
        if np.count_nonzero(codes[:, item] == cells.INVALID) > max(2, 0.4 * len(codes)):
            advice = (
                f"If this column is no item, pass {option('ignore', [name])}, "
                f"{option('ids', name)} or {option('weights', name)}. "
                f"If the value stands for no answer, name it with {option('missing')}."
            )
        value = table.column(self._items[item])[row].as_py()
        return cells.invalid_answer(cells.column_place(locate(row), name), value, advice)


def _kind(
    name: str, column: pa.Array, codes: np.ndarray, is_first: bool
) -> Literal["item", "id", "repeating id", "label"]:
    """Tell plain IDs and labels from the rest, which must then hold nothing but answers."""
    n_invalid = np.count_nonzero(codes == cells.INVALID)
    has_answers = codes.min(initial=cells.MISSING) < cells.MISSING
    if not (name or n_invalid or has_answers):
        return "label"  # Separators at the ends of the lines
    if not n_invalid and name and name.lower() != "id":
        return "item"
    texts = [str(value).strip() for value in column.to_pylist()]
    distinct = len(set(texts)) == len(texts)
    named_so = _ID_NAME.fullmatch(name) or _PERSON_NAME.fullmatch(name)
    if named_so and (distinct or 2 * n_invalid > len(texts)):
        return "id" if distinct else "repeating id"
    others = compress(texts, codes == cells.INVALID)
    if not has_answers and any(cells.as_number(text) is None for text in others):
        return "id" if is_first and distinct else "label"
    numbered = distinct and len(texts) >= _ROWS_TO_TELL_AN_ID and all(map(str.isdigit, texts))
    return "id" if is_first and numbered and not _COUNT_NAME.search(name) else "item"
