"""What a learner's earlier attempts say before each one, apart from the hidden states."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from itajax.data.practice.pieces import Piece
from itajax.data.sorting import changes, place_in_group, stable_order
from itajax.kernels.tracing.terms import Terms, covariates_of
from itajax.models.tracing import catalogue
from itajax.models.tracing.state import Learners, Pairs, State, pair_keys

_TYPICAL_EXPERIENCE = 4  # The logarithm of about 50 attempts, at which that covariate is 0


class Past(NamedTuple):
    """Before each of some attempts"""

    n_attempts: np.ndarray  # The learner's,
    n_at_skill: np.ndarray  # and of those at this skill
    n_elsewhere: np.ndarray  # At other skills, since the last at this one
    pause: np.ndarray  # The time since then
    # As forms × 2 × attempts, the fading sums of the answers' residuals and of their variances
    sums: np.ndarray | None

    @classmethod
    def at_present(cls, learners: Learners, pairs: Pairs, now: float | None) -> Past:
        """Before a further attempt at each of the pairs' skills"""
        n_attempts = learners.n_attempts[pairs.learner]
        time = learners.time[pairs.learner]
        is_started = pairs.n_attempts > 0
        n_elsewhere = is_started * (n_attempts - pairs.position - 1)
        pause = np.where(is_started, (time if now is None else time.clip(now)) - pairs.time, 0)
        sums = learners.sums[pairs.learner].transpose(1, 2, 0)
        return cls(n_attempts, pairs.n_attempts, n_elsewhere, pause, sums)

    def covariates(self, terms: Terms, time_unit: float) -> np.ndarray:
        def form(number: int) -> np.ndarray:
            """One Newton step for a shift of all log-odds, under a standard normal prior."""
            assert self.sums is not None
            return self.sums[number, 0] / (self.sums[number, 1] + 1)

        makers: dict[str, Callable[[], np.ndarray]] = {
            catalogue.RECENT: lambda: form(0),
            catalogue.LASTING: lambda: form(1),
            catalogue.PRACTICE: lambda: np.log(np.maximum(self.n_at_skill, 1)),
            catalogue.EXPERIENCE: lambda: np.log1p(self.n_attempts) - _TYPICAL_EXPERIENCE,
            catalogue.ELSEWHERE: lambda: np.log1p(self.n_elsewhere),
            catalogue.PAUSE: lambda: np.log1p(self.pause.clip(0) / time_unit),
        }
        rows = [makers[name]() for name in covariates_of(terms)]
        return np.array(rows).reshape(len(rows), len(self.n_attempts))


def form_terms(is_right: np.ndarray | bool, usual: np.ndarray) -> np.ndarray:
    """Give what answers add to the forms' two sums: their residuals and their variances."""
    return np.array([is_right - usual, usual * (1 - usual)])


class History:
    """A piece's attempts as runs. Its `learner` are rows of the `start`, and its `skill` too.

    Arrays for the attempts are in the order of runs: by learner, then by skill, then by time.
    """

    def __init__(self, piece: Piece, start: State) -> None:
        self.piece = piece
        self._start = start
        self.is_learners_first = changes(piece.learner)
        self.learner = self.is_learners_first.cumsum() - 1  # Counting those of the piece
        self.rows = piece.learner[self.is_learners_first]  # Theirs in the start
        self.by_run = stable_order(self.learner * (int(piece.skill.max()) + 1) + piece.skill)
        self.skill = piece.skill[self.by_run]
        self.is_first = changes(self.learner, self.skill)
        self.firsts = np.flatnonzero(self.is_first)
        # What was known of each run before, and where that stands in the start, or -1
        keys = pair_keys(piece.learner[self.firsts], self.skill[self.firsts])
        self.before, self.places = start.pairs.at(keys)
        self._run = self.is_first.cumsum() - 1
        self.n_at_skill = place_in_group(self.is_first) + self.before.n_attempts[self._run]

    @cached_property
    def ends(self) -> np.ndarray:
        """Of each learner's attempts"""
        return np.append(np.flatnonzero(self.is_learners_first)[1:], len(self.learner))

    @cached_property
    def lasts(self) -> np.ndarray:
        """Of each run"""
        return np.append(self.firsts[1:], len(self.learner)) - 1

    @cached_property
    def _position(self) -> np.ndarray:
        earlier = self._start.learners.n_attempts[self.piece.learner]
        return (place_in_group(self.is_learners_first) + earlier)[self.by_run]

    @cached_property
    def _time(self) -> np.ndarray:
        time = self.piece.time
        return np.zeros(len(self.learner)) if time is None else time[self.by_run]

    def _since_last(self, values: np.ndarray, before: np.ndarray) -> np.ndarray:
        last = np.empty_like(values)
        last[1:] = values[:-1]
        last[self.firsts] = before
        return values - last

    def past(self, sums: np.ndarray | None) -> Past:
        """`sums` are those after each attempt, from `fading_sums`."""
        is_started = self.n_at_skill > 0
        n_elsewhere = is_started * (self._since_last(self._position, self.before.position) - 1)
        pause = is_started * self._since_last(self._time, self.before.time)
        if sums is not None:
            sums = sums.take(self.by_run - 1, axis=-1)
            sums[..., self.is_learners_first[self.by_run]] = self._first_sums
        return Past(self._position, self.n_at_skill, n_elsewhere, pause, sums)

    @property
    def _first_sums(self) -> np.ndarray:
        return self._start.learners.sums[self.rows].transpose(1, 2, 0)

    def fading_sums(self, usual: np.ndarray) -> np.ndarray:
        """Give the forms' sums after each attempt, in the order of time.

        `usual` is the usual share of right answers at each attempt's skill.
        """
        from scipy.linalg.blas import dtbsv

        sums = np.empty((len(catalogue.FADING), 2, len(usual)))
        sums[:] = form_terms(self.piece.is_right, usual)
        # The recurrence is a system of equations with two diagonals.
        bands = np.ones((2, len(usual)), order="F")
        for own, first, fading in zip(
            sums, self._first_sums, catalogue.FADING.values(), strict=True
        ):
            own[:, self.is_learners_first] += fading * first
            bands[1, :-1] = -fading * ~self.is_learners_first[1:]
            for row in own:
                row[:] = dtbsv(1, bands, row, lower=1, diag=1, overwrite_x=1)
        return sums

    def after(self, sums: np.ndarray | None, odds: np.ndarray, evidence: np.ndarray) -> State:
        """Give the new state, from each run's last `odds` and each learner's `evidence`."""
        learners = self._start.learners.copy()
        learners.n_attempts[self.rows] += np.bincount(self.learner)
        learners.evidence[self.rows] += evidence
        if self.piece.time is not None:
            learners.time[self.rows] = self.piece.time[self.ends - 1]
        if sums is not None:
            learners.sums[self.rows] = sums[..., self.ends - 1].transpose(2, 0, 1)
        n_right = np.add.reduceat(self.piece.is_right[self.by_run], self.firsts, dtype=np.int64)
        runs = self.before._replace(
            n_attempts=self.n_at_skill[self.lasts] + 1,
            n_right=self.before.n_right + n_right,
            position=self._position[self.lasts],
            time=self._time[self.lasts],
            odds=odds,
        )
        return self._start._replace(
            learners=learners, pairs=self._start.pairs.updated(runs, self.places)
        )
