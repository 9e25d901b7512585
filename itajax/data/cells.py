"""What a cell may hold, and the byte that stands for it."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from itajax.display import quoted
from itajax.errors import InputError, option

WRONG, RIGHT, MISSING, INVALID = range(4)

_WORDS = {"false": WRONG, "true": RIGHT} | dict.fromkeys(
    ["", ".", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none"], MISSING
)
_ZERO_OR_ONE = re.compile(r"([01])([.,]0+)?(e[+-]?0+|(?<=0)e-\d+)?")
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

    def rows(self, rows: slice | np.ndarray) -> "Batch":
        parts = {k: x[rows] for k, x in vars(self).items() if k != "complete" and x is not None}
        return Batch(complete=self.complete, **parts)


class Codebook:
    """Turns cells into codes, knowing the user's own values for a missing answer."""

    def __init__(self, missing: object = ()) -> None:
        several = isinstance(missing, Iterable) and not isinstance(missing, str)
        values: Any = missing if several else [missing]
        self._texts = {str(value).strip().lower() for value in values}
        self.numbers = tuple(x for x in map(as_number, self._texts) if x is not None)
        if {0, 1} & set(self.numbers) or {"true", "false"} & self._texts:
            raise InputError(f"0 and 1 are answers, so {option('missing')} cannot name them.")

    def of_text(self, text: str) -> int:
        text = text.strip().lower()
        if digit := _ZERO_OR_ONE.fullmatch(text):
            return int(digit[1])
        if text in self._texts or as_number(text) in self.numbers:
            return MISSING
        return _WORDS.get(text, INVALID)

    def of_array(self, values: np.ndarray) -> tuple[np.ndarray, int]:
        """Give the codes and the highest of them. Bytes that are all 0 or 1 are not copied."""
        if isinstance(values, np.ma.MaskedArray):
            codes = np.where(np.ma.getmaskarray(values), MISSING, self.of_array(values.data)[0])
        elif values.dtype.kind not in "biuf":
            texts, index = np.unique(values.astype(str), return_inverse=True)
            codes = np.array([self.of_text(text) for text in texts], np.uint8)[index]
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
    with suppress(ValueError):
        return float(text.replace(",", "."))
    return None


def first_invalid(codes: np.ndarray) -> tuple[int, int]:
    row = int(np.argmax(codes.max(axis=1) == INVALID))
    return row, int(np.argmax(codes[row] == INVALID))


def column_place(row: str, column: object) -> str:
    return f"{row}, column {quoted(column) if isinstance(column, str) else column}"


def invalid_answer(place: str, value: object, advice: str = "") -> InputError:
    value = value.item() if isinstance(value, np.generic) else value
    is_number = as_number(str(value)) is not None
    found = str(value).strip() if is_number else quoted(value)
    if not advice and len(str(value)) < 30 and str(value).isprintable():
        advice = f"To treat it as missing, pass {option('missing', [value])}."
    return InputError(
        f"{place}: found {found}, but answers must be 0, 1 or empty. {advice}".strip()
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
