"""Simulated learners whose true prerequisites are known, for the recovery study."""

from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

import itajax

STATES = ("uniform", "dirichlet", "ability")
_MOST_DIRICHLET_STATES = 50_000
_GIBBS_SWEEPS = 400


class World(NamedTuple):
    truth: np.ndarray
    answers: np.ndarray
    beta: np.ndarray
    eta: np.ndarray


@dataclass(frozen=True)
class Design:
    n_items: int
    states: str  # One of STATES
    equal_rates: bool = False
    missing: float = 0
    twins: bool = False  # Whether a fifth of the items are equivalent to another

    def draw(self, n: int, seed: int) -> World:
        """One seed gives the same relation and rates at every n."""
        choices = self.n_items, STATES.index(self.states), self.equal_rates, self.twins
        rng = np.random.default_rng([seed, *choices, round(100 * self.missing)])
        n_classes = self.n_items - self.n_items // 5 * self.twins
        doubled = rng.integers(n_classes, size=self.n_items - n_classes)
        classes = rng.permutation(np.r_[np.arange(n_classes), doubled])
        beta, eta = rng.uniform(0.03, 0.15, (2, self.n_items))
        if self.equal_rates:
            beta[:] = eta[:] = beta[0]
        order = _random_order(rng, n_classes, listable=self.states == "dirichlet")
        draw = {"uniform": uniform, "dirichlet": dirichlet, "ability": _by_ability}[self.states]
        world = answered(rng, order, draw(rng, order, n), classes, beta, eta)
        world.answers[rng.random(world.answers.shape) < self.missing] = np.nan
        return world


def answered(
    rng: np.random.Generator,
    order: itajax.SurmiseRelation,
    states: np.ndarray,
    classes: np.ndarray,
    beta: np.ndarray,
    eta: np.ndarray,
) -> World:
    """`classes` names each column's element of the order, which shuffles and repeats them."""
    states = states[:, classes]
    answers = states ^ (rng.random(states.shape) < np.where(states, beta, eta))
    return World(order.matrix[np.ix_(classes, classes)], answers.astype(np.float32), beta, eta)


def _random_order(rng: np.random.Generator, size: int, listable: bool) -> itajax.SurmiseRelation:
    """Close a random graph of 1 to 2.5 edges an item, or of more if its states are to be listed."""
    draws, chance = rng.random((size, size)), 2 * rng.uniform(1, 2.5) / max(size - 1, 14)
    while True:
        order = itajax.SurmiseRelation.closure(np.triu(draws < chance))
        with suppress(itajax.InputError):
            if not listable or order.n_states <= _MOST_DIRICHLET_STATES:
                return order
        chance *= 1.1


def curriculum(
    rng: np.random.Generator, size: int, reach: int, most: int, least: int = 0
) -> itajax.SurmiseRelation:
    """Each item needs from `least` to `most` of the `reach` items before it."""
    edges = np.zeros((size, size), bool)
    for item in range(1, size):
        before = np.arange(max(item - reach, 0), item)
        edges[rng.permutation(before)[: rng.integers(least, most + 1)], item] = True
    return itajax.SurmiseRelation.closure(edges)


def uniform(rng: np.random.Generator, order: itajax.SurmiseRelation, n: int) -> np.ndarray:
    """Run a Gibbs chain for each learner, 64 to a word, for the states may be too many to list."""
    covers, shape = order.class_covers, (len(order.items), -(-n // 64))
    needs, needed_by = ([np.flatnonzero(row) for row in x] for x in (covers.T, covers))
    mastered = np.zeros(shape, np.uint64)
    for _ in range(_GIBBS_SWEEPS):
        for item, coins in enumerate(rng.integers(2**64, size=shape, dtype=np.uint64)):
            ready = np.bitwise_and.reduce(mastered[needs[item]])
            mastered[item] = ready & coins | np.bitwise_or.reduce(mastered[needed_by[item]])
    return np.unpackbits(mastered.view(np.uint8), axis=1, count=n).T.astype(bool)


def dirichlet(rng: np.random.Generator, order: itajax.SurmiseRelation, n: int) -> np.ndarray:
    states = order.structure().states
    return states[rng.choice(len(states), n, p=rng.dirichlet(np.ones(len(states))))]


def _by_ability(rng: np.random.Generator, order: itajax.SurmiseRelation, n: int) -> np.ndarray:
    """Who is ready for an item learns it with a chance that rises with a normal ability."""
    size = len(order.items)
    slope, ease = rng.uniform(1, 2), rng.normal(rng.uniform(0.5, 1.5), 0.7, size)
    return when_ready(order, rng.logistic(size=(n, size)) < slope * rng.normal(size=(n, 1)) + ease)


def when_ready(order: itajax.SurmiseRelation, would_learn: np.ndarray) -> np.ndarray:
    return (~would_learn).astype(np.float32) @ order.matrix == 0
