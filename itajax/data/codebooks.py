"""Turning cells into codes: plain answers, marks, and chosen options."""

import math
import re
from collections.abc import Iterable
from contextlib import suppress

import numpy as np

from itajax.data.cells import INVALID, MISSING, RIGHT, WRONG, as_number
from itajax.data.options import MAX, as_tuple
from itajax.errors import InputError, option

OUT_OF = " / "  # In a cell that states its own full marks, such as "1 / 2"
# A higher mark than so many times the full marks is rather a code than a bonus.
MOST_WITH_BONUS = 2
_MISSING_WORDS = {"", ".", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none"}
# As programs write them. Other spellings, such as "None" and "Na", can be an item's options.
_MISSING_AMONG_OPTIONS = {"", ".", "NA", "N/A", "#N/A", "<NA>", "NaN", "nan", "NULL", "null"}


class Codebook:
    """Takes 0 and 1, and the values that the user calls right, wrong or missing."""

    def __init__(self, missing: object = (), right: object = (), wrong: object = ()) -> None:
        self._named: dict[float | str, int] = {}
        for code, values in ((MISSING, missing), (RIGHT, right), (WRONG, wrong)):
            for value in map(meaning, as_tuple(values)):
                if self._named.setdefault(value, code) != code:
                    raise InputError(f"The value {value} was given two meanings.")
        self._named.pop(MAX, None)
        numbers = {x: code for x, code in self._named.items() if isinstance(x, float)}
        self.numbers = tuple(x for x, code in numbers.items() if code == MISSING)
        self.is_plain = set(self._named.values()) <= {MISSING}
        if not as_tuple(right) and not as_tuple(wrong) and {0, 1} & set(self.numbers):
            raise InputError(f"0 and 1 are answers, so {option('missing')} cannot name them.")
        self.is_plain &= not {0, 1} & set(self.numbers)
        self._of_one = INVALID if RIGHT in numbers.values() else RIGHT

    def named(self, text: str) -> int | None:
        """Give the code that the user has given to this value, if any."""
        return self._named.get(meaning(text))

    def of_text(self, text: str) -> int:
        text = text.strip()
        if (code := self.named(text)) is not None:
            return code
        if text.lower() in _MISSING_WORDS:
            return MISSING
        value = meaning(text)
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
            texts = (
                str(cell) if cell == cell else "" for cell in distinct
            )  # NaN is an empty cell.
            codes = np.array(list(map(self.of_text, texts)), np.uint8)[index]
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


class MarkBook(Codebook):
    """An item's full marks are right, and lower marks are wrong."""

    is_plain = False

    def __init__(self, general: Codebook, full_marks: float | None, has_bonus: bool) -> None:
        self._general = general
        self._full_marks = full_marks
        self._has_bonus = has_bonus

    def named(self, text: str) -> int | None:
        return self._general.named(text)

    def share(self, text: str) -> float | None:
        """Give a mark as a share of the full marks, if it is a number and they are known."""
        mark = meaning(text)
        if isinstance(mark, str):
            return None
        if OUT_OF in text or mark <= 0:
            return mark
        return None if self._full_marks is None else mark / self._full_marks

    def of_text(self, text: str) -> int:
        mark = text.partition(OUT_OF)[0].strip()
        if (code := self.named(mark)) is not None:
            return code
        if mark.lower() in _MISSING_WORDS:
            return MISSING
        share = self.share(text)
        if share is None:
            code = self.named(text)
            return INVALID if code is None else code
        # Float32 keeps about seven digits.
        if math.isclose(share, 1, rel_tol=1e-6):
            return RIGHT
        if 0 <= share < 1:
            return WRONG
        if self._has_bonus and 1 < share <= MOST_WITH_BONUS:
            return RIGHT
        code = self.named(text)
        return INVALID if code is None else code


class KeyBook(Codebook):
    """An item's options in the key are right, and all others are wrong."""

    is_plain = False

    def __init__(self, general: Codebook, right_options: Iterable[str]) -> None:
        self._general = general
        self._right_options = set(map(as_option, right_options)) - {""}

    def named(self, text: str) -> int | None:
        return RIGHT if as_option(text) in self._right_options else self._general.named(text)

    def of_text(self, text: str) -> int:
        if (code := self.named(text)) is not None:
            return code
        return MISSING if text.strip() in _MISSING_AMONG_OPTIONS else WRONG


def as_option(text: str) -> str:
    """Undo only what saving a file changes: 2 becomes 2.0, and True becomes TRUE.

    A single letter labels an option in either case.
    """
    text = text.strip()
    if len(text) == 1 or text.lower() in ("true", "false"):
        return text.upper()
    return text.removesuffix(".0") if re.fullmatch(r"-?\d+\.0", text) else text


def meaning(value: object) -> float | str:
    """Give the number that a value stands for, or else its text in lower case."""
    text = str(value).strip().lower()
    with suppress(KeyError):
        return {"false": 0.0, "true": 1.0}[text]
    number = as_number(text)
    return text if number is None else number


def _all_zero_or_one(integers: np.ndarray) -> bool:
    # As unsigned numbers the negative ones are large, so one pass finds both kinds.
    unsigned = np.dtype(f"u{integers.itemsize}").newbyteorder(integers.dtype.byteorder)
    return bool(integers.view(unsigned).max(initial=0) <= 1)
