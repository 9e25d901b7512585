"""Maximising a likelihood, or a posterior, from a batch of starting points.

The search runs in coordinates in which the complete data's Fisher information is the identity, and
optima on the boundary are ordinary points: pi = u² / |u|², and rate = sin²(x / √w), where w is the
share of the respondents who inform that rate.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import astuple, dataclass
from typing import NamedTuple

import numpy as np

from itajax.models import lbfgs
from itajax.models.constraints import Constraints
from itajax.models.engine import Expected
from itajax.runtime import progress


class _Resolution(NamedTuple):
    edge: float  # Rates keep this far from 0 and 1, where rounding would swamp their gradients.
    gradient: float  # The least that can be followed, for one respondent
    noise: float  # In the log-likelihood, relative to it


EDGE = 1e-11
RESOLUTIONS = {
    "float64": _Resolution(EDGE, 1e-7, lbfgs.NOISE),
    "float32": _Resolution(1e-6, 1e-5, 1e-6),
}
# Converged: a full step of the complete-data Newton method would gain less log-likelihood.
GAIN = 1e-7
_WARM_UP_STEPS = 5
# A probability that an EM step would raise by more than this share is not at a maximum.
_GROWTH = 3e-3
_MOST_RESTARTS = 4
_MINIMUM_DISCREPANCY_EDGE, _MINIMUM_DISCREPANCY_CHANGE = 1e-6, 1e-7


@dataclass
class Points:
    """A row for each problem."""

    groups: np.ndarray  # The free rates
    pi: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> Points:
        return Points(self.groups[rows], self.pi[rows])

    def __setitem__(self, rows: np.ndarray, other: Points) -> None:
        self.groups[rows], self.pi[rows] = other.groups, other.pi

    def __len__(self) -> int:
        return len(self.pi)

    def inside(self, margin: float) -> Points:
        """Move away from the boundary, where gradients in the search's coordinates vanish."""
        pi = np.maximum(self.pi, margin / max(self.pi.shape[1], 10) * 10)
        return Points(np.clip(self.groups, margin, 1 - margin), pi / pi.sum(axis=1, keepdims=True))


@dataclass(frozen=True)
class Estimates:
    points: Points
    log_likelihood: np.ndarray
    log_posterior: np.ndarray  # Up to a constant
    converged: np.ndarray
    passes: np.ndarray

    def followed_by(self, other: Estimates) -> Estimates:
        points = Points(
            *map(np.vstack, zip(astuple(self.points), astuple(other.points), strict=True))
        )
        return Estimates(
            points, *map(np.hstack, zip(astuple(self)[1:], astuple(other)[1:], strict=True))
        )


class Estimator:
    def __init__(
        self,
        expectation: Callable[..., Expected],
        constraints: Constraints,
        n: float,
        n_rows: int,
        gain: float,
        precision: str,
    ) -> None:
        self._expectation, self._constraints = expectation, constraints
        self._has_priors = constraints.has_priors
        self._prior = constraints.prior[:, constraints.first_rates]
        self._n = n + constraints.state_prior.sum()
        self._edge, least, self._noise = RESOLUTIONS[precision]
        # On the gradient for one respondent. Weights that are shares must not loosen it.
        self._tolerance = max(np.sqrt(gain / max(n, n_rows, 100)), least)

    def _by_group(self, found: Expected) -> Expected:
        """Add up the counts of tied rates, and add those that the priors imagine."""
        hits, misses = (self._constraints.summed(np.maximum(counts, 0)) for counts in found[1:3])
        states = found.states + self._constraints.state_prior
        return Expected(
            found.log_likelihood, hits + self._prior[0], misses + self._prior[1], states
        )

    def _counts(self, at: Points, problems: np.ndarray) -> tuple[Expected, np.ndarray]:
        """Give the counts by group, and the log-posterior."""
        found = self._expectation(self._constraints.rates(at.groups), at.pi, problems)
        value = found.log_likelihood
        if self._has_priors:
            value = (
                value + np.log(at.groups) @ self._prior[0] + np.log1p(-at.groups) @ self._prior[1]
            )
            value = value + np.log(at.pi + 1e-300) @ self._constraints.state_prior
        return self._by_group(found), value

    def _em_step(self, at: Points, counts: Expected, edge: float) -> Points:
        informed = counts.hits + counts.misses
        groups = np.divide(counts.hits, informed, out=at.groups.copy(), where=informed > 0)
        pi = counts.states / counts.states.sum(axis=1, keepdims=True)
        return Points(np.clip(groups, edge, 1 - edge), pi)

    def _growth(self, at: Points, counts: Expected) -> tuple[np.ndarray, np.ndarray]:
        """Give the factors by which EM would raise each rate's lesser side, and each pi."""
        stepped = self._em_step(at, counts, 0)
        low = at.groups < 0.5
        rates = np.where(low, stepped.groups / at.groups, (1 - stepped.groups) / (1 - at.groups))
        # A rate that informs nobody has no meaningful step.
        rates = np.where(self._is_informed(counts), rates, 1)
        return rates, stepped.pi / (at.pi + 1e-100)

    def _is_informed(self, counts: Expected) -> np.ndarray:
        return counts.hits + counts.misses > 1e-7 * self._n

    def informed(self, at: Points) -> np.ndarray:
        """Tell which rates apply to anybody. η does not if all master the item, for instance."""
        return self._is_informed(self._counts(at, np.arange(len(at)))[0])

    def growth(self, at: Points) -> tuple[np.ndarray, np.ndarray]:
        return self._growth(at, self._counts(at, np.arange(len(at)))[0])

    def _is_rising(self, at: Points, counts: Expected) -> np.ndarray:
        """Find saddles: probabilities that sit at 0 though the likelihood would have them grow."""
        sizes = np.hstack([np.minimum(at.groups, 1 - at.groups), at.pi])
        rising = np.hstack(self._growth(at, counts)) > 1 + _GROWTH
        return (rising & (sizes < 1e-4 / sizes.shape[1])).any(axis=1)

    def evaluate(self, at: Points, converged: np.ndarray, passes: np.ndarray) -> Estimates:
        counts, value = self._counts(at, np.arange(len(at)))
        return Estimates(at, counts.log_likelihood, value, converged, passes)

    def by_gradients(self, start: Points, most_passes: int, warm_up: bool = True) -> Estimates:
        problems = np.arange(len(start))
        at, passes = start[problems], np.zeros(len(start), int)
        if warm_up:
            for _ in range(steps := min(_WARM_UP_STEPS, most_passes)):
                at = self._em_step(at, self._counts(at, problems)[0], self._edge)
            at, passes = at.inside(1e-4), passes + steps
        found = Estimates(at, np.zeros(len(at)), np.zeros(len(at)), np.zeros(len(at), bool), passes)
        for _ in range(_MOST_RESTARTS + 1):
            ended, minimum = self._descend(at, problems, most_passes - passes[problems].min())
            counts, value = self._counts(ended, problems)
            rising = self._is_rising(ended, counts)
            found.points[problems] = ended
            found.log_likelihood[problems], found.log_posterior[problems] = counts[0], value
            found.converged[problems] = minimum.converged & ~rising
            passes[problems] += minimum.evaluations
            again = rising & (passes[problems] < most_passes)
            if not again.any():
                break
            at, problems = ended[again].inside(1e-4), problems[again]
        # A rate at this precision's edge is on the boundary, and must look so.
        found.points.groups += (self._edge - EDGE) * (2 * found.points.groups - 1)
        found.points.groups = found.points.groups.clip(EDGE, 1 - EDGE)
        return found

    def _descend(
        self, start: Points, problems: np.ndarray, most_passes: int
    ) -> tuple[Points, lbfgs.Minimum]:
        counts, _ = self._counts(start, problems)
        stretch = np.sqrt(np.maximum((counts.hits + counts.misses) / self._n, 1e-2))
        n_groups, edge = stretch.shape[1], self._edge

        def point(x: np.ndarray, rows: np.ndarray) -> Points:
            squares = np.square(x[:, n_groups:])
            groups = edge + (1 - 2 * edge) * np.square(np.sin(x[:, :n_groups] / stretch[rows]))
            return Points(groups, squares / squares.sum(axis=1, keepdims=True))

        def objective(x: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            at, u = point(x, rows), x[:, n_groups:]
            counts, value = self._counts(at, problems[rows])
            by_rate = counts.hits / at.groups - counts.misses / (1 - at.groups)
            by_angle = by_rate * np.sin(2 * x[:, :n_groups] / stretch[rows]) / stretch[rows]
            by_pi = counts.states / (at.pi + 1e-100) - counts.states.sum(axis=1, keepdims=True)
            by_u = 2 * by_pi * u / np.square(u).sum(axis=1, keepdims=True)
            gradient = np.hstack([by_angle, by_u]) / (-4 * self._n)
            self._report(gradient)
            return value / (-4 * self._n), gradient

        angles = np.arcsin(np.sqrt(np.clip((start.groups - edge) / (1 - 2 * edge), 0, 1)))
        x = np.hstack([angles * stretch, np.sqrt(start.pi)])
        minimum = lbfgs.minimise(objective, x, self._tolerance, most_passes, self._noise)
        return point(minimum.x, np.arange(len(x))), minimum

    def _report(self, gradient: np.ndarray) -> None:
        if progress.listener.get():
            norm = np.linalg.norm(gradient, axis=1).max() + self._tolerance
            progress.report(
                "Fitting", np.clip(np.log(10 * norm) / np.log(10 * self._tolerance), 0, 0.99)
            )

    def by_em(self, start: Points, most_passes: int) -> Estimates:
        def has_converged(before: Points, after: Points, counts: Expected) -> np.ndarray:
            # In the search's coordinates an EM step is as long as the gradient.
            turn = np.arcsin(np.sqrt(after.groups)) - np.arcsin(np.sqrt(before.groups))
            turn *= np.sqrt((counts.hits + counts.misses) / self._n)
            step = np.hstack([turn, np.sqrt(after.pi) - np.sqrt(before.pi)])
            self._report(step)
            done = np.linalg.norm(step, axis=1) < self._tolerance
            return done & ~self._is_rising(before, counts) if done.any() else done

        return self._iterate(start, most_passes, self._edge, has_converged)

    def by_minimum_discrepancy(self, start: Points, most_passes: int) -> Estimates:
        """Take EM steps with an expectation that is confined to the nearest states."""

        def has_converged(before: Points, after: Points, counts: Expected) -> np.ndarray:
            changes = np.hstack([after.groups - before.groups, after.pi - before.pi])
            return np.abs(changes).max(axis=1) < _MINIMUM_DISCREPANCY_CHANGE

        found = self._iterate(start, most_passes, _MINIMUM_DISCREPANCY_EDGE, has_converged)
        found.points.groups[~self.informed(found.points)] = _MINIMUM_DISCREPANCY_EDGE
        return found

    def equal_shares(self, start: Points) -> Points:
        """Take one such step from where all states explain any answers equally well."""
        problems = np.arange(len(start))
        uniform = np.full_like(start.pi, 1 / start.pi.shape[1])
        halves = np.full((len(start), len(self._constraints.group)), 0.5)
        counts = self._by_group(self._expectation(halves, uniform, problems))
        return self._em_step(Points(0 * start.groups, uniform), counts, _MINIMUM_DISCREPANCY_EDGE)

    def _iterate(
        self, start: Points, most_passes: int, edge: float, has_converged: Callable[..., np.ndarray]
    ) -> Estimates:
        problems = np.arange(len(start))
        at, converged, passes = (
            start[problems],
            np.zeros(len(start), bool),
            np.zeros(len(start), int),
        )
        while len(problems) and passes.max() < most_passes:
            before = at[problems]
            counts, _ = self._counts(before, problems)
            at[problems] = after = self._em_step(before, counts, edge)
            done = has_converged(before, after, counts)
            converged[problems] = done
            passes[problems] += 1
            problems = problems[~done]
        return self.evaluate(at, converged, passes)
