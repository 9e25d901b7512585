"""A fit by several processes: rank 0 searches, and all compute their share of each E-step.

Searches of their own would part ways, for processors and libraries round differently.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np

from itajax.data.patterns import Patterns
from itajax.errors import InputError
from itajax.models.engine import Expected
from itajax.models.expectation import Expectation
from itajax.runtime import hosts

# Whole numbers from which each process can build the same `Expectation`
Recipe = tuple[int, int, int]
_DONE, _FAILED = 0, -1


def own_share(patterns: Patterns) -> Patterns:
    own = hosts.own_share()
    return replace(
        patterns, codes=patterns.codes[own], weights=patterns.weights[own], is_shared=False
    )


def leading(local: Expectation, recipe: Recipe) -> Callable[..., Expected]:
    """Give rank 0 an E-step over all shares."""

    def expect(rates: np.ndarray, pi: np.ndarray, problems: np.ndarray) -> Expected:
        _order(len(rates), recipe)
        return _together(local, np.hstack([rates, pi]), rates.shape[1])

    return expect


def lead_or_follow(
    search: Callable[[], list[np.ndarray]],
    like: list[np.ndarray],
    local: Callable[..., Expectation],
    sizes: tuple[int, int],
) -> list[np.ndarray]:
    """Run `search` on rank 0 while the others serve it, and give all its result.

    Args:
        search: It evaluates through `leading`.
        like: Arrays with the shapes and types of its result.
        local: Builds this process's `Expectation` from a recipe.
        sizes: How many rates and state probabilities a point has.
    """
    if hosts.is_first():
        try:
            like = search()
        except InputError:
            _order(_FAILED)
            raise
        _order(_DONE)
    else:
        local = cache(local)
        while (order := _order(_DONE))[0] > 0:
            _together(local(*order[1:]), np.zeros((order[0], sum(sizes))), sizes[0])
        if order[0] == _FAILED:
            raise InputError("The fit was refused: see the message of rank 0.")
    return [hosts.of_first(array) if array.size else array for array in like]


def _order(n_points: int, recipe: Recipe = (0, 0, 0)) -> list[int]:
    return hosts.of_first(np.array([n_points, *recipe], np.int64)).tolist()


def _together(local: Expectation, points: np.ndarray, n_rates: int) -> Expected:
    rates, pi = np.hsplit(hosts.of_first(points), [n_rates])
    summed = hosts.total(np.column_stack(local(rates, pi, np.zeros(len(rates), int))))
    return Expected(summed[:, 0], *np.hsplit(summed[:, 1:], [n_rates, 2 * n_rates]))
