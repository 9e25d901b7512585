"""The inductive construction of quasi orders: the level at which each pair enters.

A new pair offends if it breaks transitivity. At each level the offenders are removed, all at once
and again until none is left. The first round of that looks only at the level's own pairs, so
sorting settles it for all levels beforehand. Its survivors wait for the later rounds, which run
only at levels where they change.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from itajax.runtime import progress

_CELLS_AT_ONCE = 2**17
# The two items, and the bit that the pair sets in the row of each
Pair = tuple[int, int, int, int]


def entry_levels(available: np.ndarray, n_levels: int) -> np.ndarray:
    """Give the index of each pair's level, or `n_levels` if it never enters.

    `available[i, j]` is the first level that offers the pair.
    """
    m, is_same = len(available), np.eye(len(available), dtype=bool)
    offered = np.flatnonzero((available < n_levels) & ~is_same)
    # A row of bits for each item, of the relation plus the waiting pairs: the items above it, and
    # those that are not below it. A pair (i, j) offends unless the row of i covers that of j.
    bits = [1 << place for place in range(2 * m)]
    none_below = sum(bits[m:])
    rows = [none_below ^ bits[m + item] ^ bits[item] for item in range(m)]
    pairs: list[Any] = [None] * m**2
    for key in offered.tolist():
        i, j = divmod(key, m)
        pairs[key] = i, j, bits[j], bits[m + i]
    entry = np.where(is_same, 0, n_levels).astype(np.int32)
    cells, waiting = entry.ravel().data, dict[int, Pair]()
    for level, changed in _first_round_changes(available, offered, n_levels):
        if not (due := [key for key in changed if cells[key] > level]):
            continue
        for key in due:
            i, j, bit_of_j, bit_of_i = pair = pairs[key]
            rows[i] ^= bit_of_j
            rows[j] ^= bit_of_i
            if waiting.pop(key, None) is None:
                waiting[key] = pair
        for i, j, _, _ in _survivors(list(waiting.values()), rows.copy()):
            cells[i * m + j] = level
            del waiting[i * m + j]
    return entry


def _survivors(new: list[Pair], rows: list[int]) -> list[Pair]:
    while True:
        kept, offenders = [], []
        for pair in new:
            if (row := rows[pair[0]]) | rows[pair[1]] == row:
                kept.append(pair)
            else:
                offenders.append(pair)
        if not offenders or not kept:
            return kept
        for i, j, bit_of_j, bit_of_i in offenders:
            rows[i] ^= bit_of_j
            rows[j] ^= bit_of_i
        new = kept


def _first_round_changes(
    available: np.ndarray, offered: np.ndarray, n_levels: int
) -> Iterator[tuple[int, memoryview]]:
    """Yield each level with the offered pairs that begin or cease to survive the first round there.

    Each item h makes (i, j) offend from the level of (j, h) until that of (i, h), and from that of
    (h, i) until that of (h, j). The pair survives in the gaps between these intervals.
    """
    m, size = len(available), max(1, _CELLS_AT_ONCE // len(available))
    rows = available.astype(np.min_scalar_type(n_levels))
    columns = np.ascontiguousarray(rows.T)
    keys, levels = [offered[:0]], [rows[0, :0]]
    for first in range(0, len(offered), size):
        i, j = np.divmod(pairs := offered[first : first + size], m)
        # The pairs' levels lie end to end on one line, so that one sort serves them all.
        own, origins = rows[i, j], np.arange(len(pairs), dtype=np.int32) * (n_levels + 1)
        starts, ends = [origins, origins + n_levels], [origins + own, origins + n_levels + 1]
        for start, end in ((rows[j], rows[i]), (columns[i], columns[j])):
            cells = np.flatnonzero(np.maximum(start, own[:, None]) < end)
            origin = origins[cells // m]
            starts.append(origin + start.ravel()[cells])
            ends.append(origin + end.ravel()[cells])
        opening, closing = (np.sort(np.concatenate(x, dtype=np.int32)) for x in (starts, ends))
        gaps = np.flatnonzero(closing[:-1] < opening[1:])
        pair, level = np.divmod(np.c_[closing[gaps], opening[gaps + 1]].ravel(), n_levels + 1)
        keys.append(pairs[pair])
        levels.append(level.astype(rows.dtype))
        progress.report("Building candidates", min(1, (first + size) / len(offered)))
    all_levels = np.concatenate(levels)
    in_order = np.concatenate(keys)[np.argsort(all_levels, kind="stable")].data
    bounds = np.r_[0, np.cumsum(np.bincount(all_levels, minlength=n_levels))].tolist()
    for index in range(n_levels):
        yield index, in_order[bounds[index] : bounds[index + 1]]
