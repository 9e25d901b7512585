"""The inductive construction of quasi orders: the level at which each pair enters.

At each level the new pairs that break transitivity are removed, all at once and again until none is
left. The first round of that looks only at the level's own pairs, so sorting settles it for all
levels beforehand. The later rounds concern few pairs, and only levels where those change.
"""

import numpy as np

from itajax.runtime import progress

_CELLS_AT_ONCE = 2**17
Pair = tuple[int, int]


def entry_levels(available: np.ndarray, n_levels: int) -> np.ndarray:
    """Give the index of each pair's level, or `n_levels` if it never enters.

    `available[i, j]` is the first level that offers the pair.
    """
    m = len(available)
    entry = np.full((m, m), n_levels, np.int32)
    np.fill_diagonal(entry, 0)
    # The relation plus the waiting pairs, as sets of bits: each item's successors and predecessors
    above, below = [1 << item for item in range(m)], [1 << item for item in range(m)]
    waiting: set[Pair] = set()
    # Each pair has a run of changes, and only the next of them is on the agenda.
    keys, levels = _first_round_changes(available, n_levels)
    first = np.flatnonzero(np.diff(keys, prepend=-1))
    # Every run ends at `n_levels`, whose changes are never made.
    levels = np.insert(levels, np.r_[first[1:], len(keys)][: len(first)], n_levels)
    keys, first = keys[first], first + np.arange(len(first))
    following, places = levels.data, dict[Pair, int]()
    agenda: list[list[Pair]] = [[] for _ in range(n_levels + 1)]
    for i, j, place in zip(*(x.tolist() for x in (*np.divmod(keys, m), first)), strict=True):
        places[pair := (i, j)] = place
        agenda[following[place]].append(pair)
    for level, due in enumerate(agenda[:-1]):
        if not (pairs := [pair for pair in due if pair in places]):
            continue
        _toggle(pairs, above, below)
        waiting.symmetric_difference_update(pairs)
        for pair in _survivors(list(waiting), above.copy(), below.copy()):
            entry[pair] = level
            waiting.remove(pair)
            del places[pair]
        for pair in pairs:
            if pair in places:
                places[pair] += 1
                agenda[following[places[pair]]].append(pair)
    return entry


def _toggle(pairs: list[Pair], above: list[int], below: list[int]) -> None:
    for i, j in pairs:
        above[i] ^= 1 << j
        below[j] ^= 1 << i


def _survivors(new: list[Pair], above: list[int], below: list[int]) -> list[Pair]:
    while True:
        kept, offenders = [], []
        for pair in new:
            i, j = pair
            if above[j] & above[i] == above[j] and below[i] & below[j] == below[i]:
                kept.append(pair)
            else:
                offenders.append(pair)
        if not offenders or not kept:
            return kept
        _toggle(offenders, above, below)
        new = kept


def _first_round_changes(available: np.ndarray, n_levels: int) -> tuple[np.ndarray, np.ndarray]:
    """List, pair by pair, the levels at which it begins and ceases to survive the first round.

    Each item h makes (i, j) offend from the level of (j, h) until that of (i, h), and from that of
    (h, i) until that of (h, j). The pair survives in the gaps between these intervals.
    """
    m, keys, levels = len(available), [], []
    size, by_column = max(1, _CELLS_AT_ONCE // m**2), np.ascontiguousarray(available.T)
    for first in range(0, m, size):
        rows = slice(first, first + size)
        starts, ends = np.empty((2, len(available[rows]), m, 2 * m + 1), np.int32)
        starts[..., :m], starts[..., m:-1], starts[..., -1] = available, by_column[rows, None], 0
        ends[..., :m], ends[..., m:-1], ends[..., -1] = available[rows, None], by_column, 0
        is_open = starts < ends
        starts *= is_open
        ends *= is_open
        starts[..., -1], ends[..., -1] = n_levels, n_levels
        starts.sort()
        ends.sort()
        starts, ends = starts.ravel(), ends.ravel()
        gaps = np.flatnonzero(ends[:-1] < starts[1:])
        pairs = gaps // (2 * m + 1) + first * m
        gaps, pairs = gaps[is_pair := pairs % (m + 1) > 0], pairs[is_pair]
        keys.append(pairs.repeat(2))
        levels.append(np.c_[ends[gaps], starts[gaps + 1]].ravel())
        progress.report("Building candidates", min(1, (first + size) / m))
    return np.concatenate(keys), np.concatenate(levels)
