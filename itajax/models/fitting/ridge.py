"""Settling the ridge of equally likely parameters that graded items leave.

If q can be added to any state, a lucky guess on q cannot be told from mastering q: lowering η and
moving probability from each K to K ∪ {q} changes no prediction. Likewise for β if q can be removed.
The rule: start these rates at 0 and raise them together towards the mean of the other rates of
their kind. A rate stops early where going on would make some probability leave [0, 1].
"""

from collections.abc import Callable, Mapping

import numpy as np

from itajax.models.fitting.optimiser import EDGE
from itajax.models.model import Model
from itajax.models.parameters.blocks import ERRORS
from itajax.models.parameters.layout import Layout

_RATE_WITHOUT_OTHERS = 0.1  # The usual start of a fit, where no other rate of its kind is known
_BISECTIONS = 30  # These find where a rate must stop to nine digits.
_PROBE = 1e-3  # A rate that cannot go this much further has stopped.
_OF_THE_ROOM = 0.9  # A rate stays this far short of making β + η equal 1.


def errors_of(by_block: Mapping[str, np.ndarray]) -> np.ndarray:
    """Stack a row for β and a row for η, as all arrays here have them."""
    return np.array([by_block[name] for name in ERRORS])


def settle(model: Model, layout: Layout, idle: np.ndarray, n: float) -> tuple[Model, np.ndarray]:
    """Give the model at the rule's point of the ridge, and which error rates the rule has set.

    `idle` rates apply to nobody, so they go straight to the mean. A prior decides its own rates.
    """
    blocks = [layout.blocks[name] for name in ERRORS]
    group = np.array([block.group + kind * len(block.group) for kind, block in enumerate(blocks)])
    for on_ridge in (model.ridge_errors(), model.graded_errors()):
        pairs = zip(blocks, on_ridge, strict=True)
        loose = np.array([b.free_groups_within(row & ~b.prior.any()) for b, row in pairs])
        if moved := _settle(model, np.where(loose, group, -1), loose & ~idle, idle, n):
            return moved, loose | idle
    return model, np.zeros_like(idle)


def _settle(
    model: Model, group: np.ndarray, loose: np.ndarray, idle: np.ndarray, n: float
) -> Model | None:
    """Give None if the loose rates cannot all be lowered at once."""
    means = _typical_rates(errors_of(model.parameters), loose | idle)
    errors = np.where(idle, means, errors_of(model.parameters))
    model = model.with_parameters(beta=errors[0], eta=errors[1])
    if not loose.any():
        return model
    start, end = _course(errors, loose, means, group)
    move = model.ridge(loose)
    # The optimiser leaves impossible states a trace of probability, which must not block a rate.
    slack = 1e-5 / max(n, 100)

    def is_possible(way: np.ndarray) -> bool:
        moved = move(start + way * (end - start)).values()
        return all(np.abs(values - 0.5).max() <= 0.5 + slack for values in moved)

    if not is_possible(np.zeros(loose.shape)):
        return None
    final = start + _furthest(is_possible, loose, group) * (end - start)
    transforms = {block.name: block.transform for block in model.blocks}
    moved = {name: transforms[name].inside(x[None], EDGE)[0] for name, x in move(final).items()}
    return model.with_parameters(beta=final[0], eta=final[1], **moved)


def _furthest(
    is_possible: Callable[[np.ndarray], bool], loose: np.ndarray, group: np.ndarray
) -> np.ndarray:
    """Give the share of its way that each rate goes. All go on together, until some must stop."""
    way = np.zeros(loose.shape)
    is_moving = loose.copy()
    while is_moving.any() and not is_possible(np.where(is_moving, 1, way)):
        low = way[is_moving].max()
        high = 1.0
        for _ in range(_BISECTIONS):
            middle = (low + high) / 2
            if is_possible(np.where(is_moving, middle, way)):
                low = middle
            else:
                high = middle
        way[is_moving] = low
        groups = (group == one for one in np.unique(group[is_moving]))
        blocked = [tied for tied in groups if not is_possible(way + _PROBE * tied)]
        if not blocked:
            return way
        is_moving &= ~np.any(blocked, axis=0)
    return np.where(is_moving, 1, way)


def _typical_rates(rates: np.ndarray, unknown: np.ndarray) -> np.ndarray:
    """Give the mean of the known rates of each kind, on items with β + η below 1."""
    usable = ~unknown & (rates.sum(axis=0) < 1 - 1e-6)
    count = usable.sum(axis=1)
    means = (rates * usable).sum(axis=1) / np.maximum(count, 1)
    return np.where(count, means, _RATE_WITHOUT_OTHERS).clip(EDGE)[:, None]


def _course(
    rates: np.ndarray, loose: np.ndarray, target: np.ndarray, group: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Give where each rate starts and where it is headed. The others stay as they are."""
    # An item that is loose in both rates shares the room between them.
    partner = rates[::-1]
    partner_loose = loose[::-1]
    room = np.where(partner_loose, 0.5, 1 - partner)
    # With β + η above 1 the ridge runs the other way, from 1 down.
    reverse = ~partner_loose & (rates > room)
    start = np.where(reverse, 1 - EDGE, EDGE)
    end_if_reverse = np.maximum(target, 1 - _OF_THE_ROOM * partner)
    end = np.where(reverse, end_if_reverse, np.minimum(target, _OF_THE_ROOM * room))
    for one in np.unique(group[loose]):
        tied = group == one
        if tied.sum() > 1:
            can_move = not reverse[tied].any()
            start[tied] = EDGE if can_move else rates[tied]
            end[tied] = end[tied].min() if can_move else rates[tied]
    # With β + η at 1 an answer says nothing about the state, and no probability has to move.
    stays = ~loose | (~partner_loose & (np.abs(rates - room) < 1e-6))
    return np.where(stays, rates, start), np.where(stays, rates, np.clip(end, EDGE, 1 - EDGE))
