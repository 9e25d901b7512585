"""All that is kept of learners' attempts so far. It is enough to go on from, exactly."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from itajax.data.sorting import stable_order
from itajax.kernels.population import Population
from itajax.models.tracing.catalogue import FADING

_SKILL_BITS = 24  # Room for far more skills than a log may have


def pair_keys(learner: np.ndarray, skill: np.ndarray) -> np.ndarray:
    return learner.astype(np.int64) << _SKILL_BITS | skill


class Learners(NamedTuple):
    n_attempts: np.ndarray
    time: np.ndarray  # Of the last one
    sums: np.ndarray  # Learners × forms × 2, as in `Past`
    evidence: np.ndarray  # Learners × nodes: the log-likelihood of all their answers
    digest: np.ndarray  # Of their attempts in the last log that had any

    @classmethod
    def new(cls, n: int, n_nodes: int) -> Learners:
        sums = np.zeros((n, len(FADING), 2))
        n_attempts, digest = np.zeros((2, n), np.int64)
        return cls(n_attempts, np.full(n, -np.inf), sums, np.zeros((n, n_nodes)), digest)

    def copy(self) -> Learners:
        return Learners._make(column.copy() for column in self)


class Pairs(NamedTuple):
    """Pairs of a learner and a skill. A state has them in that order."""

    learner: np.ndarray
    skill: np.ndarray
    n_attempts: np.ndarray
    n_right: np.ndarray
    # Of the last attempt: its place among all the learner's, its time, and at each node the odds
    # of mastery once its answer was known
    position: np.ndarray
    time: np.ndarray
    odds: np.ndarray

    @classmethod
    def new(cls, keys: np.ndarray, n_nodes: int) -> Pairs:
        n_attempts, n_right, position = np.zeros((3, len(keys)), np.int64)
        odds = np.zeros((len(keys), n_nodes))
        learner, skill = np.divmod(keys, 1 << _SKILL_BITS)
        return cls(learner, skill, n_attempts, n_right, position, np.zeros(len(keys)), odds)

    @property
    def keys(self) -> np.ndarray:
        return pair_keys(self.learner, self.skill)

    def taken(self, rows: np.ndarray | slice) -> Pairs:
        return Pairs._make(column[rows] for column in self)

    def at(self, keys: np.ndarray) -> tuple[Pairs, np.ndarray]:
        """Give these pairs, new where they are not known, and their places here or else -1."""
        pairs = Pairs.new(keys, self.odds.shape[1])
        own = self.keys
        if not len(own):
            return pairs, np.full(len(keys), -1)
        places = own.searchsorted(keys).clip(max=len(own) - 1)
        is_known = own[places] == keys
        for column, known in zip(pairs, self.taken(places[is_known]), strict=True):
            column[is_known] = known
        return pairs, np.where(is_known, places, -1)

    def updated(self, pairs: Pairs, places: np.ndarray) -> Pairs:
        """Put the `pairs` in their `places`, as `at` gave them."""
        is_kept = np.ones(len(self.learner), bool)
        is_kept[places[places >= 0]] = False
        return Pairs.joined([self.taken(is_kept), pairs] if is_kept.any() else [pairs])

    @staticmethod
    def joined(parts: Sequence[Pairs]) -> Pairs:
        pairs = (
            parts[0]
            if len(parts) == 1
            else Pairs._make(map(np.concatenate, zip(*parts, strict=True)))
        )
        keys = pairs.keys
        return pairs if np.all(keys[1:] > keys[:-1]) else pairs.taken(stable_order(keys))


class State(NamedTuple):
    ids: pa.Array
    learners: Learners
    pairs: Pairs
    new_skills: tuple[str, ...]  # Those that the model lacks, numbered after its own
    carried: Mapping[str, pa.Array]  # The user's columns, with a cell for each learner

    @classmethod
    def new(cls, ids: pa.Array, n_nodes: int) -> State:
        no_pairs = Pairs.new(np.zeros(0, np.int64), n_nodes)
        return cls(ids, Learners.new(len(ids), n_nodes), no_pairs, (), {})

    def log_likelihood(self, population: Population) -> np.ndarray:
        log_joint = self.learners.evidence + np.asarray(population.log_weights)
        return np.logaddexp.reduce(log_joint, axis=1)

    def taken(self, rows: np.ndarray) -> State:
        """Keep these learners, in this order."""
        starts, ends = (self.pairs.learner.searchsorted(rows, side) for side in ("left", "right"))
        sizes = ends - starts
        places = np.repeat(starts - (sizes.cumsum() - sizes), sizes) + np.arange(sizes.sum())
        pairs = self.pairs.taken(places)._replace(learner=np.arange(len(rows)).repeat(sizes))
        learners = Learners._make(column[rows] for column in self.learners)
        carried = {name: column.take(rows) for name, column in self.carried.items()}
        return State(self.ids.take(rows), learners, pairs, self.new_skills, carried)

    def with_new_skills(self, names: Sequence[str], n_known: int) -> State:
        """Number the new skills as in `names`, which must hold them all."""
        if tuple(names[: len(self.new_skills)]) == self.new_skills:
            return self._replace(new_skills=tuple(names))
        place = {name: n_known + number for number, name in enumerate(names)}
        numbers = np.array([*range(n_known), *map(place.get, self.new_skills)])
        pairs = Pairs.joined([self.pairs._replace(skill=numbers[self.pairs.skill])])
        return self._replace(pairs=pairs, new_skills=tuple(names))

    @staticmethod
    def joined(states: Sequence[State], n_known: int) -> State:
        """Join the states of different learners."""
        names = sorted({name for state in states for name in state.new_skills})
        states = [state.with_new_skills(names, n_known) for state in states]
        if len(states) == 1:
            return states[0]
        offsets = np.cumsum([0, *(len(state.ids) for state in states[:-1])])
        pairs = [
            state.pairs._replace(learner=state.pairs.learner + offset)
            for state, offset in zip(states, offsets, strict=True)
        ]
        columns = zip(*(state.learners for state in states), strict=True)
        carried = {
            name: concatenated([x.carried.get(name, pa.nulls(len(x.ids))) for x in states])
            for name in dict.fromkeys(name for state in states for name in state.carried)
        }
        ids = concatenated([state.ids for state in states])
        learners = Learners._make(map(np.concatenate, columns))
        return State(ids, learners, Pairs.joined(pairs), tuple(names), carried)


def in_one_type(columns: Sequence[pa.Array]) -> list[pa.Array]:
    """The number 7 in one file and the text "7" in another are one ID."""
    kinds = {column.type for column in columns if len(column) > column.null_count}
    kind = pa.string() if len(kinds) > 1 else next(iter(kinds), columns[0].type)
    return [column.cast(kind) for column in columns]


def concatenated(columns: Sequence[pa.Array]) -> pa.Array:
    return pa.concat_arrays(in_one_type(columns))
