"""Which of a log's items are kept, and what each of their values means."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from itajax.data.cells import MISSING
from itajax.data.log_rows import MOST_VALUES, LogRows
from itajax.data.schema import names
from itajax.data.schema.doubts import Values
from itajax.data.schema.values import checked_coding
from itajax.display import quoted
from itajax.errors import InputError


def count_values(item: np.ndarray, value: np.ndarray, counts: Counter[int]) -> None:
    """Add how often each item has each value to the `counts`."""
    pairs, numbers = pc.value_counts(_pairs(item, value)).flatten()
    counts.update(dict(zip(pairs.to_pylist(), numbers.to_pylist(), strict=True)))


class LogCodes:
    def __init__(self, log: LogRows, counts: Counter[int]) -> None:
        self._log = log
        self._counts = counts
        self.kept = self._kept_items()
        self.coding = checked_coding(log.schema.coding, self._values())
        books = {item: self.coding.codebook(log.items[item]) for item in self.kept}
        self._codes = np.full(len(counts), MISSING, np.uint8)
        for place, pair in enumerate(counts):
            item, number = divmod(pair, MOST_VALUES)
            if item in books:
                self._codes[place] = books[item].of_text(log.values[number])
        self._met = pa.array(counts, pa.int64())

    def of(self, item: np.ndarray, value: np.ndarray) -> np.ndarray:
        """The answers to items that are not kept are missing."""
        return self._codes[np.asarray(pc.index_in(_pairs(item, value), self._met))]

    def _kept_items(self) -> list[int]:
        items = self._log.items
        schema = self._log.schema
        origin = self._log.table.origin
        if schema.options.items is not None:
            kept = names.find(schema.options.items, items, origin, "item")
        else:
            kept = sorted({item for item, _, _ in self._answered()})
        ignored = set(names.find(schema.ignored_items, items, origin, "column or item"))
        if not (kept := [item for item in kept if item not in ignored]):
            raise InputError(f"{origin} holds no answers.")
        return kept

    def _answered(self) -> Iterator[tuple[int, str, int]]:
        """Yield each item with each value that is not missing, and their count."""
        log = self._log
        for pair, count in self._counts.items():
            item, number = divmod(pair, MOST_VALUES)
            value = log.values[number]
            if log.schema.coding.codebook(log.items[item]).of_text(value) != MISSING:
                yield item, value, count

    def _values(self) -> Values:
        counts = {item: Counter[str]() for item in self.kept}
        for item, value, count in self._answered():
            if item in counts:
                counts[item][value] = count
        by_name = {self._log.items[item]: own for item, own in counts.items()}
        return Values(by_name, lambda item, _: f"{self._log.table.origin}, item {quoted(item)}")


def _pairs(item: np.ndarray, value: np.ndarray) -> np.ndarray:
    return item.astype(np.int64) * MOST_VALUES + value
