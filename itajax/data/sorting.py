"""Sorting and grouping long arrays of whole numbers."""

import numpy as np


def stable_order(keys: np.ndarray) -> np.ndarray:
    """Give a stable `argsort` of keys that are 0 or more."""
    n_bits = len(keys).bit_length()
    if int(keys.max(initial=0)).bit_length() + n_bits > 63:
        return np.argsort(keys, kind="stable")
    # With the place in the low bits, a plain sort is stable, and far quicker.
    return np.sort(keys.astype(np.int64) << n_bits | np.arange(len(keys))) & (1 << n_bits) - 1


def changes(*columns: np.ndarray) -> np.ndarray:
    """Flag the first row, and each that differs in some column from the row before."""
    flags = np.zeros(len(columns[0]), bool)
    flags[:1] = True
    for column in columns:
        flags[1:] |= column[1:] != column[:-1]
    return flags


def place_in_group(is_first: np.ndarray) -> np.ndarray:
    """Count the rows from 0 at each flag."""
    places = np.arange(len(is_first))
    return places - np.maximum.accumulate(places * is_first)


def cuts(ends: np.ndarray, size: int) -> list[slice]:
    """Cut rows into slices of at most `size`, only at group `ends`. A larger group stands alone."""
    slices: list[slice] = []
    start = 0
    while len(ends) and start < ends[-1]:
        first, after_last = ends.searchsorted([start, start + size], "right")
        end = int(ends[max(first, after_last - 1)])
        slices.append(slice(start, end))
        start = end
    return slices
