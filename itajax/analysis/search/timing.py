"""Noticing that learners ran out of time, and got wrong answers for the rest of the test.

The last items then go together. Unlike items that share a
passage or need each other, they no longer do among those who solved a still later one.
"""

import numpy as np

from itajax.analysis.search.trials import Rough
from itajax.data.cells import MISSING, RIGHT
from itajax.data.patterns import Patterns

_LAST = 5  # The columns in which it shows most
_LEAST_ITEMS = 2 * _LAST  # The others must measure the ability.


def rushed_items(factors: Rough, least_z: float) -> np.ndarray:
    """Flag the last items if many learners seem not to have reached them."""
    patterns = factors.fit.patterns
    n_items = len(patterns.items)
    z = factors.dependence.association
    is_rushed = np.zeros(n_items, bool)
    if not factors.model.related or n_items < _LEAST_ITEMS or _combined(z[-_LAST:-1, -1]) < least_z:
        return is_rushed
    first, second = np.add(np.triu_indices(_LAST - 1, 1), n_items - _LAST)
    if _combined(z[first, second]) < least_z:
        return is_rushed
    reached = _surely_reached(patterns)
    z_if_reached = Rough.of(factors.model, reached).dependence.association
    # A z-score grows with the root of the number of respondents.
    kept = reached.weights @ (reached.codes[:, second] != MISSING)
    expected = z[first, second] * np.sqrt(kept / patterns.n)
    if z_if_reached[first, second].sum() > expected.sum() / 3:
        return is_rushed
    # Earlier items belong to them for as long as they go with the later ones.
    start = n_items - _LAST
    while start > n_items // 3 and _combined(z[start - 1, start:]) > 1:
        start -= 1
    is_rushed[start:] = True
    return is_rushed


def _combined(z: np.ndarray) -> float:
    return z.sum() / np.sqrt(len(z))


def _surely_reached(patterns: Patterns) -> Patterns:
    """Keep the answers that come before a right one."""
    n_right_after = np.cumsum(patterns.codes[:, :0:-1] == RIGHT, axis=1)[:, ::-1]
    codes = np.full_like(patterns.codes, MISSING)
    codes[:, :-1] = np.where(n_right_after > 0, patterns.codes[:, :-1], MISSING)
    return Patterns(patterns.items, codes, patterns.weights, patterns.squares)
