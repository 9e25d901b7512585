"""Choosing the next question."""

import numpy as np

_ROUNDING = 1e-12  # Worths that differ by less are equal.


def most_telling(
    worth: np.ndarray, is_open: np.ndarray, variety: float = 0, draws: np.ndarray | None = None
) -> np.ndarray:
    """Choose an open item for each row, or -1.

    Of those within the share `variety` of the best, take the first, or the one of the highest draw.
    """
    worth = np.where(is_open, np.maximum(worth, 0), -1)
    least = (1 - variety) * worth.max(axis=1, keepdims=True) - _ROUNDING
    is_near = is_open & (worth >= least)
    preference = is_near if draws is None else is_near * (1 + draws)
    return np.where(is_open.any(axis=1), preference.argmax(axis=1), -1)
