"""Which question would tell most about a learner."""

import numpy as np

from itajax.models.scoring.scores import Scores


def information(mastery: np.ndarray, beta: np.ndarray, eta: np.ndarray) -> np.ndarray:
    """Give each answer's mutual information with the state."""
    noise = _entropy(eta) + (_entropy(beta) - _entropy(eta)) * mastery
    return _entropy(eta + (1 - beta - eta) * mastery) - noise


def _entropy(chance: np.ndarray) -> np.ndarray:
    chance = np.clip(chance, 1e-300, 1 - 1e-16)
    return -chance * np.log(chance) - (1 - chance) * np.log1p(-chance)


def explained_variance(
    scores: Scores, beta: np.ndarray, eta: np.ndarray, slope: np.ndarray, order: np.ndarray
) -> np.ndarray:
    """Estimate how much of the variance of all items' mastery each answer would explain.

    Under an ability, an item without pairs can tell much about itself and nothing about the rest,
    which the mutual information with the state would not notice. `order` is the items' relation.
    """
    has, lacks, reach = scores.mastery, 1 - scores.mastery, 1 - beta - eta
    # A prerequisite and its item have the covariance lacks × has. The ability links the rest.
    below = order & ~order.T
    trend = np.square(slope * has * lacks * scores.ability_se[:, None])  # type: ignore[index]
    squares = lacks**2 * (has**2 @ order.T) + has**2 * (lacks**2 @ below)
    squares += trend * (trend @ ~(order | order.T))
    right = eta + reach * has
    return reach**2 * squares / (right * (1 - right) + 1e-12)


def most_telling(
    worth: np.ndarray, is_open: np.ndarray, variety: float = 0, draws: np.ndarray | None = None
) -> np.ndarray:
    """Choose an open item for each row, or -1.

    Of those within the share `variety` of the best, take the first, or the one of the highest draw.
    """
    worth = np.where(is_open, np.maximum(worth, 0), -1)
    is_near = is_open & (worth >= (1 - variety) * worth.max(axis=1, keepdims=True) - 1e-12)
    return np.where(
        is_open.any(axis=1), np.argmax(is_near * (1 if draws is None else 1 + draws), axis=1), -1
    )
