"""The inductive construction of quasi orders: the level at which each pair enters.

At each level the new pairs that break transitivity are removed, all at once and again until none is
left. The first round of that looks only at the level's own pairs, so sorting settles it for all
levels beforehand. The later rounds concern few pairs, and only levels where those change.
"""

from collections import defaultdict

import numpy as np

from itajax.runtime import progress

_CELLS_AT_ONCE = 2**18


def entry_levels(available: np.ndarray, n_levels: int) -> np.ndarray:
    """Give the index of each pair's level, or `n_levels` if it never enters.

    `available[i, j]` is the first level that offers the pair.
    """
    m = len(available)
    entry = np.full((m, m), n_levels, np.int32)
    np.fill_diagonal(entry, 0)
    # The relation plus the waiting pairs, as sets of bits: each item's successors and predecessors
    above, below = [1 << item for item in range(m)], [1 << item for item in range(m)]
    waiting: set[tuple[int, int]] = set()
    entered: set[tuple[int, int]] = set()
    for level, pairs in sorted(_first_round_changes(available, n_levels).items()):
        if not (pairs := [pair for pair in pairs if pair not in entered]):
            continue
        _toggle(pairs, above, below)
        waiting.symmetric_difference_update(pairs)
        for pair in _survivors(list(waiting), above.copy(), below.copy()):
            entry[pair] = level
            entered.add(pair)
            waiting.remove(pair)
    return entry


def _toggle(pairs: list[tuple[int, int]], above: list[int], below: list[int]) -> None:
    for i, j in pairs:
        above[i] ^= 1 << j
        below[j] ^= 1 << i


def _survivors(
    new: list[tuple[int, int]], above: list[int], below: list[int]
) -> list[tuple[int, int]]:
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


def _first_round_changes(available: np.ndarray, n_levels: int) -> dict[int, list[tuple[int, int]]]:
    """List, by level, the pairs that begin or cease to survive the first round.

    Each item h makes (i, j) offend from the level of (j, h) until that of (i, h), and from that of
    (h, i) until that of (h, j). The pair survives in the gaps between these intervals.
    """
    m = len(available)
    changes = defaultdict(list)
    size = max(1, _CELLS_AT_ONCE // m**2)
    # With this, both kinds of interval run from a cell of row j to the same cell of row i.
    sides = np.hstack([available, -available.T])
    for first in range(0, m, size):
        of_i, of_j = sides[first : first + size, None], sides[None]
        is_open = of_j < of_i
        starts, ends = np.abs(of_j) * is_open, np.abs(of_i) * is_open
        starts[..., m:], ends[..., m:] = ends[..., m:].copy(), starts[..., m:].copy()
        starts.sort()
        ends.sort()
        following = np.concatenate(
            [starts[..., 1:], np.full((*starts.shape[:2], 1), n_levels, np.int32)], 2
        )
        gaps = np.flatnonzero(ends < following)
        i, j = np.divmod(gaps // (2 * m), m)
        found = (x.tolist() for x in (i + first, j, ends.ravel()[gaps], following.ravel()[gaps]))
        for prerequisite, item, begin, end in zip(*found, strict=True):
            if prerequisite != item:
                changes[begin].append((prerequisite, item))
                changes[end].append((prerequisite, item))
        progress.report("Building candidates", min(1, (first + size) / m))
    changes.pop(n_levels, None)
    return changes
