"""Batches as bits, in the layout of `itajax.kernels.bits`, padded to standard sizes."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from itajax.data.cells import MISSING, RIGHT, Batch
from itajax.kernels.tiles import GROUP_ROWS
from itajax.runtime.shapes import bucket, item_bucket, padded


@dataclass(frozen=True)
class PackedRows:
    right: np.ndarray  # bytes × items
    answered: np.ndarray  # bytes × items, or bytes × 1 where the rows are complete
    weights: np.ndarray | None  # 8 × bytes

    @classmethod
    def of(cls, batch: Batch) -> PackedRows:
        n_rows, n_items = batch.codes.shape
        shape = bucket(-(-n_rows // GROUP_ROWS)) * GROUP_ROWS // 8, item_bucket(n_items)
        if batch.complete:
            right = _pack(batch.codes)
            answered = padded(_pack(np.ones((n_rows, 1), np.uint8)), shape[0])
        else:
            right = _pack((batch.codes == RIGHT).view(np.uint8))
            answered = padded(_pack((batch.codes != MISSING).view(np.uint8)), *shape)
        weights = None if batch.weights is None else laid_out(batch.weights, shape[0])
        return cls(padded(right, *shape), answered, weights)

    @property
    def complete(self) -> bool:
        return self.answered.shape[1] == 1

    @property
    def planes(self) -> np.ndarray:
        """The right answers, and beside them which are given unless all are."""
        if self.complete:
            return self.right
        # They may lie on a device.
        return self.right.__array_namespace__().concat([self.right, self.answered], axis=1)

    def wrong(self, n_items: int) -> np.ndarray:
        wrong = np.asarray(self.answered) & ~np.asarray(self.right)
        wrong[:, n_items:] = 0
        return wrong

    def only(self, rows: np.ndarray) -> PackedRows:
        """Blank all rows but those whose bit is set in `rows`."""
        return PackedRows(self.right & rows[:, None], self.answered & rows[:, None], self.weights)

    def size(self, rows: np.ndarray) -> tuple[float, int]:
        """Give the total weight of some rows, and how many of them have any."""
        if self.weights is None:
            count = int(np.bitwise_count(rows).sum())
            return count, count
        weights = self.weights[np.unpackbits(rows[None], axis=0, bitorder="little").view(bool)]
        total = float(weights.sum())
        # Whole weights give exact integer counts, just as repeated rows do.
        is_whole = total < 2**40 and np.array_equal(weights, np.rint(weights))
        return int(total) if is_whole else total, int(np.count_nonzero(weights))


def laid_out(weights: np.ndarray, n_bytes: int) -> np.ndarray:
    """Put each row's weight at the place of its bit."""
    used = -(-len(weights) // 8)
    return padded(padded(weights, 8 * used).reshape(8, used), 8, n_bytes)


def any_item(bits: np.ndarray) -> np.ndarray:
    """Set the bit of each row that has it set for any item."""
    return np.bitwise_or.reduce(np.asarray(bits), axis=1)


def _pack(flags: np.ndarray) -> np.ndarray:
    n_bytes = -(-len(flags) // 8)
    packed = np.zeros_like(flags[:n_bytes])
    for bit in reversed(range(8)):
        slab = flags[bit * n_bytes : (bit + 1) * n_bytes]
        packed += packed
        packed[: len(slab)] += slab
    return packed
