"""Settling the ridge of equally likely BLIM parameters that graded items leave.

If q can be added to any state, a lucky guess on q cannot be told from mastering q: lowering η and
moving probability from each K to K ∪ {q} changes no prediction. Likewise for β if q can be removed.
The rule: start these rates at 0 and raise them together towards the mean of the other rates of
their kind. A rate stops early where going on would make some state's probability negative.
"""

import numpy as np

from itajax.models.constraints import Constraints
from itajax.models.estimation import EDGE
from itajax.structures.structure import KnowledgeStructure

_WITHOUT_OTHERS = 0.1
_BISECTIONS, _PROBE = 30, 1e-3


def graded_rates(structure: KnowledgeStructure) -> np.ndarray:
    graded = (structure.backward_graded, structure.forward_graded)
    return np.array([item in items for items in graded for item in structure.items])


def settle(
    structure: KnowledgeStructure,
    constraints: Constraints,
    rates: np.ndarray,
    pi: np.ndarray,
    idle: np.ndarray,
    n: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Give the rates and pi at the rule's point of the ridge, and which rates the rule has set.

    `idle` rates apply to nobody, so they go straight to the mean.
    """
    loose = constraints.wholly(graded_rates(structure))
    means = typical_rates(rates, loose | idle)
    rates, loose = np.where(idle, means, rates), loose & ~idle
    start, end = _course(rates, loose, means, constraints)
    move = _Move(structure, rates, pi, loose)
    # The optimiser leaves impossible states a trace of probability, which must not block a rate.
    slack = 1e-5 / max(n, 100)

    def is_possible(way: np.ndarray) -> bool:
        return bool(move(start + way * (end - start)).min() >= -slack)

    way, moving = np.zeros(len(rates)), loose.copy()
    while moving.any() and not is_possible(np.where(moving, 1, way)):
        low, high = way[moving].max(), 1.0
        for _ in range(_BISECTIONS):
            middle = (low + high) / 2
            low, high = (
                (middle, high) if is_possible(np.where(moving, middle, way)) else (low, middle)
            )
        way[moving] = low
        groups = (constraints.group == group for group in np.unique(constraints.group[moving]))
        blocked = [group for group in groups if not is_possible(way + _PROBE * group)]
        moving &= ~np.any(blocked, axis=0) if blocked else False
    settled = start + np.where(moving, 1, way) * (end - start)
    moved = np.maximum(move(settled), 0)
    return settled, moved / moved.sum(), loose | idle


def typical_rates(rates: np.ndarray, unknown: np.ndarray) -> np.ndarray:
    """Give, for each rate, the mean of the known ones of its kind on items with β + η below 1."""
    by_kind = rates.reshape(2, -1)
    usable = ~unknown.reshape(2, -1) & (by_kind.sum(axis=0) < 1 - 1e-6)
    count = usable.sum(axis=1)
    means = np.where(count, (by_kind * usable).sum(axis=1) / np.maximum(count, 1), _WITHOUT_OTHERS)
    return np.repeat(means.clip(EDGE), by_kind.shape[1])


def _course(
    rates: np.ndarray, loose: np.ndarray, target: np.ndarray, constraints: Constraints
) -> tuple[np.ndarray, np.ndarray]:
    """Give where each rate starts and where it is headed. The others stay as they are."""
    by_kind, is_loose = rates.reshape(2, -1), loose.reshape(2, -1)
    # An item that is loose in both rates shares the room between them.
    partner, partner_loose = by_kind[::-1].ravel(), is_loose[::-1].ravel()
    room = np.where(partner_loose, 0.5, 1 - partner)
    # With β + η above 1 the ridge runs the other way, from 1 down.
    reverse = ~partner_loose & (rates > room)
    start = np.where(reverse, 1 - EDGE, EDGE)
    end = np.where(reverse, np.maximum(target, 1 - 0.9 * partner), np.minimum(target, 0.9 * room))
    for group in np.unique(constraints.group[loose]):
        tied = constraints.group == group
        if tied.sum() > 1:
            start[tied], end[tied] = (
                (rates[tied],) * 2 if reverse[tied].any() else (EDGE, end[tied].min())
            )
    # With β + η at 1 an answer says nothing about the state, and no probability has to move.
    stays = ~loose | (~partner_loose & (np.abs(rates - room) < 1e-6))
    return np.where(stays, rates, start), np.where(stays, rates, np.clip(end, EDGE, 1 - EDGE))


class _Move:
    """Gives the pi that keeps every prediction when the loose rates take other values."""

    def __init__(
        self, structure: KnowledgeStructure, rates: np.ndarray, pi: np.ndarray, loose: np.ndarray
    ) -> None:
        self._rates, self._pi, steps = rates.reshape(2, -1), pi, structure.steps
        self._pairs = {}
        for item in np.flatnonzero(loose.reshape(2, -1).any(axis=0)):
            without = np.flatnonzero(~structure.states[:, item])
            added = steps.find(steps.words[without] | steps.item_words[item])
            self._pairs[item] = without[added >= 0], added[added >= 0]

    def __call__(self, rates: np.ndarray) -> np.ndarray:
        pi = self._pi.copy()
        for item, (without, with_it) in self._pairs.items():
            beta, eta = rates.reshape(2, -1)[:, item]
            more_beta, more_eta = np.array([beta, eta]) - self._rates[:, item]
            if more_beta or more_eta:
                gained = (more_beta * pi[with_it] - more_eta * pi[without]) / (1 - beta - eta)
                pi[with_it] += gained
                pi[without] -= gained
        return pi
