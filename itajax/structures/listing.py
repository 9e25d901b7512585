"""Listing states as rows of packed words, in time proportional to their number."""

import numpy as np

from itajax.data.rows import distinct_rows, row_flags, row_words
from itajax.errors import TooLarge
from itajax.structures.relation import SurmiseRelation

MAX_STATES = 1_000_000
MAX_STATE_CELLS = 100_000_000


def check_count(n_states: int, n_items: int) -> None:
    if n_states > (limit := min(MAX_STATES, MAX_STATE_CELLS // n_items)):
        raise TooLarge(
            f"The structure has more than {limit:,} states, the most that are listed for "
            f"{n_items:,} items."
        )


def down_sets(relation: SurmiseRelation) -> np.ndarray:
    """Take the classes from the bottom up, and add each to all states that are ready for it."""
    n_items, n_classes = len(relation.items), len(relation.class_covers)
    depth = relation.class_order.sum(axis=0)
    # Classes with equally many prerequisites are unrelated, so any choice of them gives a state.
    check_count(2 ** int(np.bincount(depth).max()), n_items)
    members = row_words(relation.class_index == np.arange(n_classes)[:, None])
    needs = row_words(relation.class_covers.T[:, relation.class_index])
    states, count = np.zeros((1, members.shape[1]), np.uint64), 1
    for learnt in np.argsort(depth):
        ready = np.ones(count, bool)
        for word in np.flatnonzero(needs[learnt]):
            ready &= (states[:count, word] & needs[learnt, word]) == needs[learnt, word]
        end = count + int(np.count_nonzero(ready))
        check_count(end, n_items)
        if end > len(states):
            states = np.vstack([states, np.empty_like(states)])
        states[count:end] = states[np.flatnonzero(ready)] | members[learnt]
        count = end
    return row_flags(states[:count], n_items)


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
    order = np.argsort(solves, kind="stable")
    is_open = ~unions(needs[order].T)
    states = np.logical_or.reduceat(is_open, np.unique(solves[order], return_index=True)[1], axis=1)
    return row_flags(distinct_rows(row_words(states))[0], states.shape[1])


def by_size(states: np.ndarray) -> np.ndarray:
    """Order states by their size, and then by their first items."""
    first_items = (~row_words(states)).view(">u8").astype(np.uint64)
    return states[np.lexsort([*first_items.T[::-1], states.sum(axis=1)])]
