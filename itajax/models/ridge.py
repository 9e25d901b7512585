"""Settling the ridge of equally likely parameters that graded items leave.

If q can be added to any state, a lucky guess on q cannot be told from mastering q: lowering η and
moving probability from each K to K ∪ {q} changes no prediction. Likewise for β if q can be removed.
The rule: start these rates at 0 and raise them together towards the mean of the other rates of
their kind. A rate stops early where going on would make some probability leave [0, 1].
"""

import numpy as np

from itajax.models.constraints import Constraints
from itajax.models.estimation import EDGE
from itajax.models.model import Model

_WITHOUT_OTHERS = 0.1
_BISECTIONS, _PROBE = 30, 1e-3


def settle(
    model: Model, constraints: Constraints, idle: np.ndarray, n: float
) -> tuple[Model, np.ndarray]:
    """Give the model at the rule's point of the ridge, and which error rates the rule has set.

    `idle` rates apply to nobody, so they go straight to the mean.
    """
    for on_ridge in (model.ridge_rates(), model.graded_rates):
        if found := _settle(model, constraints, constraints.wholly(on_ridge), idle, n):
            return found
    return model, np.zeros(len(idle), bool)


def _settle(
    model: Model, constraints: Constraints, loose: np.ndarray, idle: np.ndarray, n: float
) -> tuple[Model, np.ndarray] | None:
    """Give None if the loose rates cannot all be lowered at once."""
    errors = slice(2 * len(model.items))
    rates, pi = model.parameters
    group, idle, loose = constraints.group[errors], idle[errors], (loose & ~idle)[errors]
    means = _typical_rates(rates[errors], loose | idle)
    rates[errors] = np.where(idle, means, rates[errors])
    model = model.with_parameters(rates, pi)
    settled = np.r_[loose | idle, np.zeros(len(rates) - len(loose), bool)]
    if not loose.any():
        return model, settled
    start, end = _course(rates[errors], loose, means, group)
    move = model.ridge(loose)
    # The optimiser leaves impossible states a trace of probability, which must not block a rate.
    slack = 1e-5 / max(n, 100)

    def is_possible(way: np.ndarray) -> bool:
        return bool(np.abs(move(start + way * (end - start)) - 0.5).max() <= 0.5 + slack)

    way, moving = np.zeros(len(loose)), loose.copy()
    if not is_possible(way):
        return None
    while moving.any() and not is_possible(np.where(moving, 1, way)):
        low, high = way[moving].max(), 1.0
        for _ in range(_BISECTIONS):
            middle = (low + high) / 2
            low, high = (
                (middle, high) if is_possible(np.where(moving, middle, way)) else (low, middle)
            )
        way[moving] = low
        groups = (group == one for one in np.unique(group[moving]))
        blocked = [tied for tied in groups if not is_possible(way + _PROBE * tied)]
        moving &= ~np.any(blocked, axis=0) if blocked else False
    final = start + np.where(moving, 1, way) * (end - start)
    moved = move(final).clip(0, 1)
    if len(pi):
        return model.with_parameters(final, moved / moved.sum()), settled
    return model.with_parameters(np.r_[final, moved.clip(EDGE, 1 - EDGE)], pi), settled


def _typical_rates(rates: np.ndarray, unknown: np.ndarray) -> np.ndarray:
    """Give, for each rate, the mean of the known ones of its kind on items with β + η below 1."""
    by_kind = rates.reshape(2, -1)
    usable = ~unknown.reshape(2, -1) & (by_kind.sum(axis=0) < 1 - 1e-6)
    count = usable.sum(axis=1)
    means = np.where(count, (by_kind * usable).sum(axis=1) / np.maximum(count, 1), _WITHOUT_OTHERS)
    return np.repeat(means.clip(EDGE), by_kind.shape[1])


def _course(
    rates: np.ndarray, loose: np.ndarray, target: np.ndarray, group: np.ndarray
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
    for one in np.unique(group[loose]):
        tied = group == one
        if tied.sum() > 1:
            start[tied], end[tied] = (
                (rates[tied],) * 2 if reverse[tied].any() else (EDGE, end[tied].min())
            )
    # With β + η at 1 an answer says nothing about the state, and no probability has to move.
    stays = ~loose | (~partner_loose & (np.abs(rates - room) < 1e-6))
    return np.where(stays, rates, start), np.where(stays, rates, np.clip(end, EDGE, 1 - EDGE))
