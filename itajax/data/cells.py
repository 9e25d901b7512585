"""What a cell may hold, and the byte that stands for it."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from itajax.display import quoted
from itajax.errors import InputError, option

WRONG, RIGHT, MISSING, INVALID = range(4)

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


def as_number(text: str) -> float | None:
    """Take a decimal comma too, and a mark out of a maximum, such as "1 / 2"."""
    mark, slash, most = text.replace(",", ".").partition(" / ")
    with suppress(ValueError, ZeroDivisionError):
        number = float(mark) / float(most) if slash else float(mark)
        return number if math.isfinite(number) and "_" not in text else None
    return None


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
        f"{found_text(place, value)} If the cells are marks, give the "
        f"{option('full_marks')}; if this is a wrong answer, {option('wrong', [value])}; and if it "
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
            f"{locate(bad.item(0))}: found the weight {quoted(cells[bad[0]])}, but weights must be "
            f"numbers from 0 to {_LARGEST_WEIGHT:g}, with a point for decimals."
        )
    return weights


def _weight(cell: object) -> float:
    with suppress(ValueError):
        return float(str(cell))
    return np.nan
