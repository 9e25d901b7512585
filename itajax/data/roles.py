"""Telling from a column's name and first cells what it is for."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Literal

import numpy as np
import pyarrow as pa

from itajax.data import cells
from itajax.data.arrow import column_codes
from itajax.data.cells import Codebook
from itajax.data.items import as_names
from itajax.display import listing, quoted
from itajax.errors import InputError

_ID_NAME = re.compile(r"(?i:|unnamed: 0|__index_level_0__|(.*[ _.-])?id)|.*[a-z]I[Dd]")
_PERSON_NAME = re.compile(
    r"(student|learner|pupil|respondent|participant|person|subject|user|case|index|row)"
    r"[ _.-]?(id|name|code)?",
    re.I,
)
_ITEM_NAME = re.compile(r"(item|question|problem|task|exercise|variable)[ _.-]?(id|name)?", re.I)
_WEIGHT_NAME = re.compile(r"weights?|freq(uency)?", re.I)
TOTAL_NAME = re.compile(r"(grand )?total|sum|mean|average", re.I)
KEY_NAME = re.compile(r"points possible|max(imum)?\.? (points|score)|answer key", re.I)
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
    weight_kind: str | None = None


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


def is_blank(column: pa.Array) -> np.ndarray:
    return np.array([not str(cell).strip() or cell is None for cell in column.to_pylist()], bool)


def kind_of(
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
    given = ~is_blank(column)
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
