"""A few standard sizes, so that inputs that differ a little share one compiled program."""

import numpy as np

from itajax.kernels.tiles import GROUP_ROWS, tiling

FEW_ROWS = 4096


def bucket(size: int, least: int = 1) -> int:
    """Round up to a power of two, or to one and a half times one."""
    power = 1 << (max(size, least) - 1).bit_length()
    return power * 3 // 4 if max(size, least) <= power * 3 // 4 else power


def fine_bucket(size: int) -> int:
    """Round up by at most a sixteenth, or to a multiple of 16: for padding that costs time."""
    step = max(16, 1 << (size - 1).bit_length() >> 5)
    return -(-size // step) * step


def chunk_bucket(n_rows: int, size: int) -> int:
    """Room for so many rows, in chunks. Small inputs get the same: unused chunks cost no time."""
    return bucket(-(-max(n_rows, FEW_ROWS) // size))


def model_width(n_items: int) -> int:
    """The number of items that the models' kernels see."""
    return -(-n_items // 4) * 4


def item_bucket(n_items: int) -> int:
    n_tiles, tile = tiling(n_items)
    return n_tiles * tile


def padded(array: np.ndarray, *shape: int, fill: float = 0) -> np.ndarray:
    """Extend the leading axes of `array` to `shape`."""
    if array.shape[: len(shape)] == shape:
        return array
    result = np.full(shape + array.shape[len(shape) :], fill, array.dtype)
    result[tuple(map(slice, array.shape))] = array
    return result


def batch_rows(n_items: int) -> int:
    """Rows to a batch: a few million cells, but enough rows to outweigh an m × m result."""
    return GROUP_ROWS * min(max(3 * 2**11 >> (n_items - 1).bit_length(), 24), 192)
