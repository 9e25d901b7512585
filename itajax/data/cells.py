"""What a cell may hold, and the byte that stands for it."""

import math
import re
from collections.abc import Callable
from contextlib import suppress
from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np

from itajax.data.options import MAX, as_tuple
from itajax.display import quoted
from itajax.errors import InputError, option

WRONG, RIGHT, MISSING, INVALID = range(4)

_MISSING_WORDS = {"", ".", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none"}
_LARGEST_WEIGHT = 1e100

# Names a row of a batch as the user would look for it: "answers.csv, line 21".
Locate = Callable[[int], str]


@dataclass(frozen=True)
class Batch:
    """Consecutive rows of checked answers."""

    codes: np.ndarray  # rows × items, of WRONG, RIGHT and MISSING
    complete: bool
    weights: np.ndarray | None = None
    ids: Any = None  # A NumPy or an Arrow array
    squares: np.ndarray | None = None  # Of survey weights, summed over each row's respondents
    carried: Any = None  # Arrow columns that go along into the scores

    def rows(self, rows: slice | np.ndarray) -> "Batch":
        parts = {k: x[rows] for k, x in vars(self).items() if k != "complete" and x is not None}
        return Batch(complete=self.complete, **parts)


class Codebook:
    """Turns cells into codes, knowing the user's own right, wrong and missing values."""

    full_mark: float | None = None  # With it, lower marks are wrong.
    _key: float | str | None = None  # With it, other options are wrong.

    def __init__(self, missing: object = (), right: object = (), wrong: object = ()) -> None:
        self._named: dict[float | str, int] = {}
        for code, values in ((MISSING, missing), (RIGHT, right), (WRONG, wrong)):
            for value in map(_meaning, as_tuple(values)):
                if self._named.setdefault(value, code) != code:
                    raise InputError(f"The value {value} was given two meanings.")
        if self._named.pop(MAX, None) == RIGHT:
            self.full_mark = math.inf  # Until an item's own is known
        numbers = {x: code for x, code in self._named.items() if isinstance(x, float)}
        self.numbers = tuple(x for x, code in numbers.items() if code == MISSING)
        self.is_plain = not as_tuple(right) and not as_tuple(wrong)
        if self.is_plain and {0, 1} & set(self.numbers):
            raise InputError(f"0 and 1 are answers, so {option('missing')} cannot name them.")
        self._of_one = INVALID if RIGHT in numbers.values() else RIGHT

    def of_item(self, full_mark: float | None = None, key: str | None = None) -> "Codebook":
        own = copy(self)
        own.full_mark = self.full_mark if full_mark is None else full_mark
        if key is not None:
            own._key, own.is_plain = _meaning(key), False
        return own

    def names(self, text: str) -> bool:
        """Tell whether the user has said what this value means."""
        return _meaning(text) in self._named or _meaning(text) == self._key

    def of_text(self, text: str) -> int:
        text = text.strip().lower()
        value = _meaning(text)
        if text and value == self._key:
            return RIGHT
        if value in self._named:
            return self._named[value]
        if text in _MISSING_WORDS:
            return MISSING
        if self._key is not None:
            return WRONG
        if isinstance(value, str) or value < 0:
            return INVALID
        if self.full_mark is not None:
            return RIGHT if value == self.full_mark > 0 else WRONG
        if value not in (0, 1) or re.match(r"\+|0\d", text):  # "001" is rather an ID or a pattern.
            return INVALID
        return self._of_one if value else WRONG

    def of_array(self, values: np.ndarray) -> tuple[np.ndarray, int]:
        """Give the codes and the highest of them. Bytes that are all 0 or 1 are not copied."""
        if isinstance(values, np.ma.MaskedArray):
            codes = np.where(np.ma.getmaskarray(values), MISSING, self.of_array(values.data)[0])
        elif values.dtype.kind not in "biuf" or not self.is_plain:
            cells = values if values.dtype.kind in "biuf" else values.astype(str)
            distinct, index = np.unique(cells, return_inverse=True)
            codes = np.array([self.of_text(str(cell)) for cell in distinct], np.uint8)[index]
        elif values.dtype.kind != "f" and _all_zero_or_one(values):
            return values.view(np.uint8) if values.itemsize == 1 else values.astype("u1"), RIGHT
        else:
            codes = self._of_numbers(values)
        return codes, int(codes.max(initial=0))

    def _of_numbers(self, values: np.ndarray) -> np.ndarray:
        codes = (values != 0).view(np.uint8)
        other = values != 1
        other &= codes.view(bool)
        if other.any():
            codes += other
            other &= values == values
            for number in self.numbers:
                other &= values != number
            codes += other
        return codes


def _all_zero_or_one(integers: np.ndarray) -> bool:
    # As unsigned numbers the negative ones are large, so one pass finds both kinds.
    unsigned = np.dtype(f"u{integers.itemsize}").newbyteorder(integers.dtype.byteorder)
    return bool(integers.view(unsigned).max(initial=0) <= 1)


def as_number(text: str) -> float | None:
    """Take a decimal comma too, and a mark out of a maximum, such as "1 / 2"."""
    mark, slash, most = text.replace(",", ".").partition(" / ")
    with suppress(ValueError, ZeroDivisionError):
        number = float(mark) / float(most) if slash else float(mark)
        return number if math.isfinite(number) and "_" not in text else None
    return None


def _meaning(value: object) -> float | str:
    text = str(value).strip().lower()
    number = {"false": 0.0, "true": 1.0}.get(text, as_number(text))
    return text if number is None else number


def first_invalid(codes: np.ndarray) -> tuple[int, int]:
    row = int(np.argmax(codes.max(axis=1) == INVALID))
    return row, int(np.argmax(codes[row] == INVALID))


def column_place(row: str, column: object) -> str:
    return f"{row}, column {quoted(column) if isinstance(column, str) else column}"


def found_text(place: str, value: object) -> str:
    found = str(value).strip() if as_number(str(value)) is not None else quoted(value)
    return f"{place}: found {found}, but answers must be 0, 1 or empty."


def invalid_answer(place: str, value: object) -> InputError:
    value = value.item() if isinstance(value, np.generic) else value
    if len(str(value)) >= 30 or not str(value).isprintable():
        return InputError(found_text(place, value))
    return InputError(
        f"{found_text(place, value)} If only an item's highest mark is right, pass "
        f"{option('right', MAX)}; if this is a wrong answer, {option('wrong', [value])}; and if it "
        f"stands for no answer, {option('missing', [value])}."
    )


def checked_weights(values: Any, locate: Locate) -> np.ndarray:
    cells = (
        np.where(np.ma.getmask(values), np.nan, values)
        if np.ma.is_masked(values)
        else np.asarray(values)
    )
    if cells.dtype.kind in "biuf":
        weights = cells.astype(np.float64)
    else:
        weights = np.array([_weight(cell) for cell in cells], np.float64)
    if len(bad := np.flatnonzero(~((weights >= 0) & (weights <= _LARGEST_WEIGHT)))):
        raise InputError(
            f"{locate(bad[0])}: found the weight {quoted(cells[bad[0]])}, but weights must be "
            f"numbers from 0 to {_LARGEST_WEIGHT:g}, with a point for decimals."
        )
    return weights


def _weight(cell: object) -> float:
    with suppress(ValueError):
        return float(str(cell))
    return np.nan
