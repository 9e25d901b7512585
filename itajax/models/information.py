"""How much the answer to each item would tell about a learner."""

import numpy as np


def mutual_information(mastery: np.ndarray, beta: np.ndarray, eta: np.ndarray) -> np.ndarray:
    """Give each answer's mutual information with the state."""
    noise = _entropy(eta) + (_entropy(beta) - _entropy(eta)) * mastery
    return _entropy(eta + (1 - beta - eta) * mastery) - noise


def _entropy(chance: np.ndarray) -> np.ndarray:
    chance = np.clip(chance, 1e-300, 1 - 1e-16)
    return -chance * np.log(chance) - (1 - chance) * np.log1p(-chance)


def explained_variance(
    mastery: np.ndarray, trend: np.ndarray, beta: np.ndarray, eta: np.ndarray, order: np.ndarray
) -> np.ndarray:
    """Estimate how much of the variance of all items' mastery each answer would explain.

    Under an ability, an item without pairs can tell much about itself and nothing about the rest,
    which the mutual information with the state would not notice.

    Args:
        trend: How each item's mastery changes with one standard error of the ability.
        order: The matrix of the items' relation.
    """
    lacks = 1 - mastery
    # A prerequisite and its item have the covariance lacks × mastery. The ability links the rest.
    is_below = order & ~order.T
    squares = lacks**2 * (mastery**2 @ order.T) + mastery**2 * (lacks**2 @ is_below)
    squares += trend**2 * (trend**2 @ ~(order | order.T))
    reach = 1 - beta - eta
    right = eta + reach * mastery
    return reach**2 * squares / (right * (1 - right) + 1e-12)
