"""A log of any size as pieces of whole learners, of which only one need be in memory."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import jax.tree
import numpy as np

from itajax.data.sorting import cuts
from itajax.runtime.spool import Spool

# The work on a piece takes about 200 bytes for each row.
PIECE_ROWS = 2**21
# A learner's share is the remainder of their number. A share of the largest log fills two pieces.
N_SHARES = 256


class Piece(NamedTuple):
    """Some learners' attempts, each learner's together and in the order of time."""

    learner: np.ndarray
    item: np.ndarray
    skill: np.ndarray
    is_right: np.ndarray
    time: np.ndarray | None
    row: np.ndarray  # In the table


def taken[Rows](rows: Rows, places: np.ndarray | slice) -> Rows:
    return jax.tree.map(lambda column: column[places], rows)


def joined[Rows](parts: Sequence[Rows]) -> Rows:
    return parts[0] if len(parts) == 1 else jax.tree.map(lambda *x: np.concatenate(x), *parts)


class Shares[Rows]:
    """Rows that arrive in any order, and leave by shares of learners."""

    def __init__(self) -> None:
        self._spool = Spool[Rows]()
        self._places: list[list[int]] = [[] for _ in range(N_SHARES)]
        self._sizes = np.zeros(N_SHARES, int)

    def add(self, learner: np.ndarray, rows: Rows) -> None:
        share = (learner % N_SHARES).astype(np.uint8)
        sizes = np.bincount(share, minlength=N_SHARES)
        by_share = np.split(np.argsort(share, kind="stable"), sizes.cumsum()[:-1])
        for number in np.flatnonzero(sizes):
            self._places[number].append(len(self._spool))
            self._spool.append(taken(rows, by_share[number]))
        self._sizes += sizes

    def parts(self, shares: np.ndarray) -> list[Rows]:
        return [self._spool[place] for share in shares for place in self._places[share]]

    def pieces(self) -> Iterator[Rows]:
        used = np.flatnonzero(self._sizes)
        ends = self._sizes[used].cumsum()
        for rows in cuts(ends, PIECE_ROWS):
            yield joined(self.parts(used[(rows.start < ends) & (ends <= rows.stop)]))


def by_learners[Rows](
    batches: Iterator[Rows], learner_of: Callable[[Rows], np.ndarray]
) -> Iterator[Rows]:
    """Read all batches now, and then give each learner's rows in one piece, in their order."""
    held = [next(batches)]
    if (second := next(batches, None)) is None:
        return iter(held)
    held.append(second)
    del second
    shares = Shares[Rows]()
    while held:
        shares.add(learner_of(held[0]), held.pop(0))
    for batch in batches:
        shares.add(learner_of(batch), batch)
    return shares.pieces()
