"""Cutting the items in two, so that a list of states becomes a small matrix.

If the states have a distinct pieces in one half and b in the other, π is an a × b matrix, with 0
where a combination is no state. A row then needs a + b exponentials in place of one for each state.
The cut is planned once, on the host.
"""

import hashlib
from typing import NamedTuple

import numpy as np

from itajax.kernels.arrays import Planned

# The cost of an exponential and what goes with it, in multiplications
_EXPONENTIAL = 25
# A shorter list takes less time than a call. A cut must be so many times as cheap as the list, for
# the costs are rough.
_LEAST_STATES = 128
_LEAST_SAVING = 1.5
# More starts or rounds found no cheaper cuts. The rounds sort about so many keys at most.
_STARTS = 3
_TRIAL_ROUNDS = 2
_MOST_ROUNDS = 12
_MOST_KEYS = 2**24
_SAMPLED_STATES = 2**13  # Enough for the items' correlations
_PIECE_STEP = 4  # A vector of float64


class Halves(NamedTuple):
    order: Planned  # The items of the left half, and then those of the right
    place: Planned  # Of each item in that order
    left: Planned  # a × the left half's items, as floats
    right: Planned  # b × the right half's items
    cell: Planned  # Each state's position in the flattened a × b matrix


class _Cut(NamedTuple):
    cost: int
    is_left: np.ndarray


# By the states' digest, for a user's loop makes model after model of one structure
_cuts: dict[tuple[tuple[int, ...], bytes], np.ndarray | None] = {}


def halves_of(states: np.ndarray, n_states: int | None = None) -> Halves | None:
    """Cut these rows of flags, if that pays. Any rows past the first `n_states` repeat others."""
    distinct = states[:n_states]
    is_left = _known_cut(distinct) if len(distinct) >= _LEAST_STATES else None
    if is_left is None:
        return None
    left, row = _pieces(states[:, is_left])
    right, column = _pieces(states[:, ~is_left])
    if len(left) < len(right):
        is_left = ~is_left
        left, right = right, left
        row, column = column, row
    order = np.argsort(~is_left, kind="stable")
    return Halves(order, np.argsort(order), left, right, row * len(right) + column)


def _pieces(flags: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give the distinct rows, repeated up to a whole number of vectors, and each row's position."""
    packed = np.ascontiguousarray(np.packbits(flags, axis=1))
    keys = packed.view(f"V{packed.shape[1]}")[:, 0]
    _, first, position = np.unique(keys, return_index=True, return_inverse=True)
    n_pieces = len(first) + -len(first) % _PIECE_STEP
    return flags[np.resize(first, n_pieces)].astype(float), position


def _known_cut(states: np.ndarray) -> np.ndarray | None:
    key = states.shape, hashlib.sha256(np.packbits(states).tobytes()).digest()
    if key not in _cuts:
        _cuts[key] = _best_cut(states)
    return _cuts[key]


def _best_cut(states: np.ndarray) -> np.ndarray | None:
    """Flag the items of one half, or give None if no cut is clearly better than the plain list."""
    n_states, n_items = states.shape
    search = _CutSearch(states)
    n_rounds = min(_MOST_KEYS // states.size, _MOST_ROUNDS)
    nothing = np.zeros(n_items, bool)
    starts = [search.best_run(nothing, order) for order in _spectral_orders(states)[:_STARTS]]
    # A few rounds mostly show which start will end best.
    if n_rounds > _STARTS:
        starts = [search.descend(start, _TRIAL_ROUNDS) for start in starts]
    cut = search.descend(min(starts, key=lambda start: start.cost), n_rounds)
    cost_of_list = n_states * (2 * n_items + _EXPONENTIAL)
    has_two_halves = 0 < cut.is_left.sum() < n_items
    return cut.is_left if has_two_halves and cut.cost * _LEAST_SAVING < cost_of_list else None


def _spectral_orders(states: np.ndarray) -> np.ndarray:
    """Order the items in ways that keep together those that depend on each other directly.

    The small numbers keep constant and equivalent items from making the matrices singular.
    """
    sample = states[:: -(-len(states) // _SAMPLED_STATES)].astype(np.float32)
    sample -= sample.mean(axis=0)
    sample /= np.linalg.norm(sample, axis=0) + 1e-3
    links = np.square(np.linalg.inv(sample.T @ sample + 0.05 * np.eye(states.shape[1])))
    np.fill_diagonal(links, 0)
    scale = 1 / np.sqrt(links.sum(axis=1) + 1e-9)
    vectors = np.linalg.eigh(links * np.outer(scale, scale)).eigenvectors.T * scale
    # The leading vector is constant, so it goes last.
    return np.argsort(np.roll(vectors[::-1], -1, axis=0), axis=1, kind="stable")


class _CutSearch:
    """Counts distinct pieces by a hash: the XOR of a random key for each item of the piece."""

    def __init__(self, states: np.ndarray) -> None:
        item_keys = np.random.default_rng(0).integers(2**32, size=(states.shape[1], 1))
        self._keys = np.ascontiguousarray(states.T) * item_keys.astype(np.uint32)
        self._whole = np.bitwise_xor.reduce(self._keys)

    def _hashes(self, is_left: np.ndarray) -> np.ndarray:
        return np.bitwise_xor.reduce(self._keys[is_left])

    def _costs(self, hashes: np.ndarray, n_left: np.ndarray) -> np.ndarray:
        """Give the multiplications for a row, for each cut's hashes of its left pieces."""
        a = _count_distinct(hashes)
        b = _count_distinct(hashes ^ self._whole)
        n_right = len(self._keys) - n_left
        return 3 * a * b + a * (2 * n_left + _EXPONENTIAL) + b * (2 * n_right + _EXPONENTIAL)

    def best_run(self, is_left: np.ndarray, moves: np.ndarray) -> _Cut:
        """Move these items to the other half, one after another, and stop where it is best."""
        hashes: np.ndarray = self._hashes(is_left) ^ np.bitwise_xor.accumulate(self._keys[moves])
        costs = self._costs(hashes, is_left.sum() + np.where(is_left, -1, 1)[moves].cumsum())
        is_moved = np.isin(np.arange(len(is_left)), moves[: costs.argmin() + 1])
        return _Cut(costs.min(), is_left ^ is_moved)

    def descend(self, cut: _Cut, n_rounds: int) -> _Cut:
        """In each round, line up the moves that help alone, and make the best run of them."""
        for _ in range(n_rounds):
            sizes = cut.is_left.sum() + np.where(cut.is_left, -1, 1)
            costs = self._costs(self._hashes(cut.is_left) ^ self._keys, sizes)
            n_helpful = np.count_nonzero(costs < cut.cost)
            if not n_helpful:
                break
            cut = self.best_run(cut.is_left, np.argsort(costs, kind="stable")[:n_helpful])
        return cut


def _count_distinct(rows: np.ndarray) -> np.ndarray:
    ordered = np.sort(rows)
    is_step = ordered[:, 1:] != ordered[:, :-1]
    n_steps = [np.count_nonzero(row) for row in is_step]
    return 1 + np.array(n_steps)
