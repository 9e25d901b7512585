"""Listing states as rows of packed words, in time proportional to their number."""

from typing import cast

import numpy as np

from itajax.data.rows import distinct_rows, row_flags, row_words
from itajax.errors import TooLarge

MAX_STATES = 1_000_000
MAX_STATE_CELLS = 100_000_000


def most_states(n_items: int) -> int:
    return min(MAX_STATES, MAX_STATE_CELLS // n_items)


def check_count(n_states: float, n_items: int) -> None:
    if n_states > most_states(n_items):
        raise TooLarge(
            f"The structure has more than {most_states(n_items):,} states, the most that are "
            f"listed for {n_items:,} items."
        )


def down_sets(order: np.ndarray, class_index: np.ndarray) -> np.ndarray:
    n_items = len(class_index)
    states = order_ideals(order, class_index, most_states(n_items))
    check_count(np.inf if states is None else len(states), n_items)
    return cast(np.ndarray, states)


def order_ideals(order: np.ndarray, class_index: np.ndarray, most: int) -> np.ndarray | None:
    """List the down-sets of a strict order on classes as sets of items, unless there are too many.

    The classes are taken from the bottom up, and each is added to all states that are ready for it.
    """
    depth = order.sum(axis=0)
    # Classes with equally many prerequisites are unrelated, so any choice of them gives a state.
    if 2 ** int(np.bincount(depth).max()) > most:
        return None
    members = row_words(class_index == np.arange(len(order))[:, None])
    needs = row_words(order.T[:, class_index])
    states, count = np.zeros((1, members.shape[1]), np.uint64), 1
    for learnt in np.argsort(depth):
        ready = np.flatnonzero(((states[:count] & needs[learnt]) == needs[learnt]).all(axis=1))
        if (end := count + len(ready)) > most:
            return None
        if end > len(states):
            states = np.vstack([states, np.empty_like(states)])
        states[count:end] = states[ready] | members[learnt]
        count = end
    return row_flags(states[:count], len(class_index))


def unions(sets: np.ndarray) -> np.ndarray:
    """List all unions of some of the rows, the empty one included."""
    generators = row_words(sets)
    states = np.zeros((1, generators.shape[1]), np.uint64)
    for generator in generators:
        states = distinct_rows(np.vstack([states, states | generator]))[0]
        check_count(len(states), sets.shape[1])
    return row_flags(states, sets.shape[1])


def delineated(needs: np.ndarray, solves: np.ndarray) -> np.ndarray:
    """List the states of a skill map, given each way's skills and the item that it solves.

    Each absent skill closes the ways that need it, so the sets of closed ways are unions. Sets of
    skills, which can be far more, are never listed.
    """
    states = solved(~unions(needs.T), solves)
    return row_flags(distinct_rows(row_words(states))[0], states.shape[1])


def solved(is_open: np.ndarray, solves: np.ndarray) -> np.ndarray:
    """Turn a column for each way to solve an item into a column for each item."""
    order = np.argsort(solves, kind="stable")
    starts = np.unique(solves[order], return_index=True)[1]
    return np.logical_or.reduceat(is_open[:, order], starts, axis=1)


def by_size(states: np.ndarray) -> np.ndarray:
    """Order states by their size, and then by their first items."""
    first_items = (~row_words(states)).view(">u8").astype(np.uint64)
    return states[np.lexsort([*first_items.T[::-1], states.sum(axis=1)])]
