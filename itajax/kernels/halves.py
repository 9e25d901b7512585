"""Cutting the items in two, so that a list of states becomes a small matrix.

If the states have a distinct parts in one half and b in the other, π is an a × b matrix, with 0
where a combination is no state. A row then needs a + b exponentials in place of one for each state.
The cut is planned once, on the host.
"""

from typing import Any, NamedTuple

import numpy as np

# The cost of an exponential and what goes with it, in multiplications
_EXPONENTIAL = 25
_LEAST_STATES, _LEAST_GAIN = 128, 1.5
_MOST_STARTS, _MOST_ROUNDS = 3, 12
# The search sorts about this many keys at most, after its first start.
_KEYS = 2**24


class Halves(NamedTuple):
    order: Any  # The items of the left half, and then those of the right
    place: Any  # Of each item in that order
    left: Any  # a × the left half's items
    right: Any  # b × the right half's items
    cell: Any  # Each state's position in the flattened a × b matrix


class StateList(NamedTuple):
    states: Any  # states × items
    halves: Halves | None = None


def state_list(states: np.ndarray, n_states: int | None = None) -> StateList:
    """Plan sums over these rows of flags. Any rows past the first `n_states` repeat others."""
    flags = np.asarray(states, bool)
    is_left = _best_cut(flags[:n_states]) if len(flags[:n_states]) >= _LEAST_STATES else None
    if is_left is None:
        return StateList(states)
    (left, row), (right, column) = (
        _parts(flags[:, side], states.dtype) for side in (is_left, ~is_left)
    )
    if len(left) < len(right):
        is_left, left, row, right, column = ~is_left, right, column, left, row
    order, cell = np.argsort(~is_left, kind="stable"), row * len(right) + column
    return StateList(states, Halves(order, np.argsort(order), left, right, cell))


def _parts(flags: np.ndarray, dtype: Any) -> tuple[np.ndarray, np.ndarray]:
    """Give the distinct rows, repeated up to a multiple of four, and each row's position."""
    packed = np.ascontiguousarray(np.packbits(flags, axis=1))
    keys = packed.view(f"V{packed.shape[1]}")[:, 0]
    _, first, position = np.unique(keys, return_index=True, return_inverse=True)
    return flags[np.resize(first, -(-len(first) // 4) * 4)].astype(dtype), position


def _best_cut(states: np.ndarray) -> np.ndarray | None:
    """Flag the items of one half, or give None if no cut is clearly better than the plain list."""
    search = _Search(states)
    n_starts = int(np.clip(_KEYS // (_MOST_ROUNDS * states.size), 1, _MOST_STARTS))
    n_rounds = min(_KEYS // states.size, _MOST_ROUNDS)
    cuts = [search.descend(order, n_rounds) for order in _spectral_orders(states)[:n_starts]]
    cost, is_left = min(cuts, key=lambda cut: cut[0])
    plain = len(states) * (2 * states.shape[1] + _EXPONENTIAL)
    return is_left if cost * _LEAST_GAIN < plain and 0 < is_left.sum() < len(is_left) else None


def _spectral_orders(states: np.ndarray) -> np.ndarray:
    """Order the items in ways that keep together those that depend on each other directly."""
    sample = states[:: -(-len(states) // 2**13)].astype(np.float32)
    sample -= sample.mean(axis=0)
    sample /= np.linalg.norm(sample, axis=0) + 1e-3
    links = np.square(np.linalg.inv(sample.T @ sample + 0.05 * np.eye(states.shape[1])))
    np.fill_diagonal(links, 0)
    scale = 1 / np.sqrt(links.sum(axis=1) + 1e-9)
    vectors = np.linalg.eigh(links * np.outer(scale, scale)).eigenvectors.T * scale
    # The leading vector is constant.
    return np.argsort(np.roll(vectors[::-1], -1, axis=0), axis=1, kind="stable")


class _Search:
    """Counts distinct parts by a hash: the XOR of a random key for each item of the part."""

    def __init__(self, states: np.ndarray) -> None:
        item_keys = np.random.default_rng(0).integers(2**32, size=states.shape[1], dtype=np.uint32)
        self._keys = np.ascontiguousarray(states.T) * item_keys[:, None]
        self._whole: np.ndarray = np.bitwise_xor.reduce(self._keys)

    def _costs(self, hashes: np.ndarray, n_left: np.ndarray) -> np.ndarray:
        """Give the multiplications for a row, for each cut's hashes of its left parts."""
        a, b = (
            1 + np.count_nonzero(np.diff(np.sort(side)), axis=1)
            for side in (hashes, hashes ^ self._whole)
        )
        n_right = len(self._keys) - n_left
        return 3 * a * b + a * (2 * n_left + _EXPONENTIAL) + b * (2 * n_right + _EXPONENTIAL)

    def descend(self, moves: np.ndarray, n_rounds: int) -> tuple[int, np.ndarray]:
        """Make the best run of `moves`. Then line up the moves that help alone, and repeat."""
        is_left, hashes = np.zeros(len(self._keys), bool), np.zeros_like(self._whole)
        while True:
            runs = hashes ^ np.bitwise_xor.accumulate(self._keys[moves])
            costs = self._costs(runs, is_left.sum() + np.where(is_left, -1, 1)[moves].cumsum())
            best = int(costs.argmin())
            is_left[moves[: best + 1]] ^= True
            hashes, n_rounds = runs[best], n_rounds - 1
            if n_rounds < 0:
                return costs[best], is_left
            alone = self._costs(hashes ^ self._keys, is_left.sum() + np.where(is_left, -1, 1))
            moves = np.argsort(alone, kind="stable")[: np.count_nonzero(alone < costs[best])]
            if not len(moves):
                return costs[best], is_left
