"""What the first rows of each column hold."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np
import pyarrow as pa

from itajax.data.arrow import as_text, column_codes
from itajax.data.cells import INVALID, MISSING, RIGHT, WRONG, Locate, as_number, column_place
from itajax.data.codebooks import Codebook

_PLAIN = Codebook()
_OPPOSITE = bytes.maketrans(bytes([WRONG, RIGHT]), bytes([RIGHT, WRONG]))
# With fewer rows, a column may well be constant, or equal to another, by chance.
ROWS_TO_TELL = 10


@dataclass(frozen=True, eq=False)
class Column:
    index: int
    name: str
    cells: pa.Array
    locate: Locate
    codebook: Codebook

    @cached_property
    def codes(self) -> np.ndarray:
        return column_codes(self.cells, self.codebook)

    @cached_property
    def texts(self) -> list[str]:
        return as_text(self.cells).to_pylist()

    @cached_property
    def values(self) -> Counter[str]:
        """Those of the cells that are not missing."""
        return Counter(compress(self.texts, (self.codes != MISSING).tolist()))

    @cached_property
    def unknown(self) -> list[str]:
        """The values that are neither right, wrong nor missing."""
        rows = np.flatnonzero(self.codes == INVALID)
        return list(dict.fromkeys(self.texts[row] for row in rows))

    @property
    def first_unknown_row(self) -> int:
        return int(np.argmax(np.append(self.codes == INVALID, True)))

    @cached_property
    def n_given(self) -> int:
        return int(np.count_nonzero(self.codes != MISSING))

    @cached_property
    def share_of_answers(self) -> float:
        return np.count_nonzero(self.codes < MISSING) / max(self.n_given, 1)

    @cached_property
    def is_binary(self) -> bool:
        """Whether it holds nothing but 0, 1 and missing answers, whatever the options say."""
        codes = self.codes if self.codebook.is_plain else column_codes(self.cells, _PLAIN)
        return not np.any((codes == INVALID) & (self.codes != MISSING))

    @cached_property
    def numbers(self) -> list[float]:
        return sorted({x for x in map(as_number, self.values) if x is not None})

    @property
    def is_text(self) -> bool:
        """Many different texts may hold one, such as "-", that the user calls a wrong answer."""
        n_words = sum(as_number(value) is None for value in self.unknown)
        if not self.share_of_answers:
            return n_words > 0
        return n_words > 3 and RIGHT not in self.codes and not self.numbers

    @property
    def is_distinct(self) -> bool:
        return len(self.values) == self.n_given > len(self.cells) / 2

    @cached_property
    def is_constant(self) -> bool:
        first = self.codes[np.argmax(self.codes != MISSING)]
        if self.n_given < ROWS_TO_TELL or np.count_nonzero(self.codes == first) < self.n_given:
            return False
        return first != INVALID or len(self.values) == 1

    def is_twin_of(self, other: "Column") -> bool:
        """Tell whether the two vary, and are the same or opposite in every row."""
        if self.n_given < ROWS_TO_TELL or self.is_constant:
            return False
        if not (self.is_binary and other.is_binary):
            return self.cells.equals(other.cells)
        own = self.codes.tobytes()
        return other.codes.tobytes() in (own, own.translate(_OPPOSITE))

    def place(self, value: str) -> str:
        return column_place(self.locate(self.texts.index(value)), self.name)


def n_pairs(first: Column, second: Column) -> int:
    return len(set(zip(first.texts, second.texts, strict=True)))
