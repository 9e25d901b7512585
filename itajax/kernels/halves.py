"""Cutting the items in two, so that a list of states becomes a small matrix.

If the states have a distinct parts in one half and b in the other, π is an a × b matrix, with 0
where a combination is no state. A row then needs a + b exponentials in place of one for each state.
The cut is planned once, on the host.
"""

import hashlib
from typing import Any, NamedTuple

import numpy as np

# The cost of an exponential and what goes with it, in multiplications
_EXPONENTIAL = 25
_LEAST_STATES, _LEAST_GAIN = 128, 1.5
_STARTS, _MOST_ROUNDS = 3, 12
# The rounds of the search sort about this many keys at most.
_KEYS = 2**24
# Its cost, and which items are in the left half
_Cut = tuple[int, np.ndarray]
_cuts: dict[Any, np.ndarray | None] = {}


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
    is_left = _known_cut(flags[:n_states]) if len(flags[:n_states]) >= _LEAST_STATES else None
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


def _known_cut(states: np.ndarray) -> np.ndarray | None:
    """Remember the cuts, for a user's loop makes model after model of one structure."""
    key = states.shape, hashlib.sha256(np.packbits(states).tobytes()).digest()
    if key not in _cuts:
        _cuts[key] = _best_cut(states)
    return _cuts[key]


def _best_cut(states: np.ndarray) -> np.ndarray | None:
    """Flag the items of one half, or give None if no cut is clearly better than the plain list."""
    search, n_rounds = _Search(states), min(_KEYS // states.size, _MOST_ROUNDS)
    nothing = np.zeros(states.shape[1], bool)
    starts = (search.best_run(nothing, order) for order in _spectral_orders(states)[:_STARTS])
    # Two rounds mostly show which start will end best.
    tried = (search.descend(start, 2 if n_rounds > _STARTS else 0) for start in starts)
    cost, is_left = search.descend(min(tried, key=lambda cut: cut[0]), n_rounds)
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
        item_keys: Any = (
            np.random.default_rng(0).integers(2**32, size=states.shape[1]).astype(np.uint32)
        )
        self._keys = np.ascontiguousarray(states.T) * item_keys[:, None]
        self._whole = np.bitwise_xor.reduce(self._keys)

    def _hashes(self, is_left: np.ndarray) -> np.ndarray:
        return np.bitwise_xor.reduce(self._keys[is_left])

    def _costs(self, hashes: np.ndarray, n_left: np.ndarray) -> np.ndarray:
        """Give the multiplications for a row, for each cut's hashes of its left parts."""
        sides = np.sort(hashes), np.sort(hashes ^ self._whole)
        a, b = (
            1 + np.array([np.count_nonzero(row) for row in x[:, 1:] != x[:, :-1]]) for x in sides
        )
        n_right = len(self._keys) - n_left
        return 3 * a * b + a * (2 * n_left + _EXPONENTIAL) + b * (2 * n_right + _EXPONENTIAL)

    def best_run(self, is_left: np.ndarray, moves: np.ndarray) -> _Cut:
        """Move these items to the other half, one after another, and stop where it is best."""
        hashes: np.ndarray = self._hashes(is_left) ^ np.bitwise_xor.accumulate(self._keys[moves])
        costs = self._costs(hashes, is_left.sum() + np.where(is_left, -1, 1)[moves].cumsum())
        moved = np.isin(np.arange(len(is_left)), moves[: costs.argmin() + 1])
        return costs.min(), is_left ^ moved

    def descend(self, cut: _Cut, n_rounds: int) -> _Cut:
        """In each round, line up the moves that help alone, and make the best run of them."""
        for _ in range(n_rounds):
            cost, is_left = cut
            sizes = is_left.sum() + np.where(is_left, -1, 1)
            alone = self._costs(self._hashes(is_left) ^ self._keys, sizes)
            if alone.min() >= cost:
                break
            cut = self.best_run(is_left, np.argsort(alone, kind="stable")[: np.sum(alone < cost)])
        return cut
