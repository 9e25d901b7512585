"""Maximising a likelihood, or a posterior, from a batch of starting points.

The search runs in each block's own coordinates, scaled so that the complete data's Fisher
information is the identity. A point is a row in the order of a `Layout`.
"""

from __future__ import annotations

from collections.abc import Callable
from enum import StrEnum
from typing import Any, NamedTuple

import numpy as np

from itajax.errors import option
from itajax.kernels.likelihood import Evaluation, Slope
from itajax.models.fitting import lbfgs
from itajax.models.fitting.curvature import DAMPING, Curvature
from itajax.models.parameters.blocks import ERRORS
from itajax.models.parameters.layout import Layout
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
# A probability that an EM step would raise by more than this share is not at a maximum.
GROWTH = 3e-3
_WARM_UP_STEPS, _MOST_RESTARTS = 5, 4
_MINIMUM_DISCREPANCY_EDGE, _MINIMUM_DISCREPANCY_CHANGE = 1e-6, 1e-7


class Status(StrEnum):
    """Why a search ended."""

    CONVERGED = "converged"  # The gradient vanishes, and no probability is stuck at 0.
    OUT_OF_PASSES = "out_of_passes"
    STALLED = "stalled"  # No step improves the likelihood, although the gradient is not 0.
    SADDLE = "saddle"  # A probability stays at 0, although the likelihood would have it grow.

    @property
    def advice(self) -> str:
        if self is Status.OUT_OF_PASSES:
            return f"The fit did not converge: allow more passes with {option('max_passes')}."
        return f"The fit did not converge ({self}): try more {option('starts')}, or a prior."


class Estimates(NamedTuple):
    """A row for each problem."""

    points: np.ndarray
    log_likelihood: np.ndarray
    log_posterior: np.ndarray  # Up to a constant
    status: np.ndarray
    passes: np.ndarray


class Optimiser:
    def __init__(
        self,
        expectation: Callable[..., Evaluation],
        layout: Layout,
        n: float,
        n_rows: int,
        gain: float,
        precision: str,
        curvature: Curvature | None,
    ) -> None:
        self._curvature = curvature
        self._last: tuple[np.ndarray, np.ndarray, Evaluation] | None = None
        self._expectation, self._layout, self._n = expectation, layout, n + layout.n_prior_states
        self._edge, least, self._noise = RESOLUTIONS[precision]
        # On the gradient for one respondent. Fractional weights must not loosen it.
        self._tolerance = max(np.sqrt(gain / max(n, n_rows, 100)), least)

    def _pass(self, at: np.ndarray, problems: np.ndarray) -> tuple[Slope, np.ndarray, np.ndarray]:
        """Give the log-posterior's slope in the groups, the log-likelihood and log-posterior."""
        return self._by_group(at, self._evaluated(at, problems))

    def _evaluated(self, at: np.ndarray, problems: np.ndarray) -> Evaluation:
        """A search starts and ends where it has just been, and a pass can take seconds."""
        last = self._last
        if (
            last is None
            or not np.array_equal(last[0], problems)
            or np.any(np.abs(last[1] - at) > 1e-14 * np.abs(at))
        ):
            self._last = last = (
                problems,
                at.copy(),
                self._expectation(self._layout.parameters(at), problems),
            )
        return last[2]

    def _by_group(self, at: np.ndarray, found: Evaluation) -> tuple[Slope, np.ndarray, np.ndarray]:
        slope = Slope(
            *(self._layout.summed({k: x[i] for k, x in found.slopes.items()}) for i in (0, 1))
        )
        if not self._layout.has_priors:
            return slope, found.log_likelihood, found.log_likelihood
        density, gradient, information = self._layout.prior(at)
        slope = Slope(slope.gradient + gradient, slope.information + information)
        return slope, found.log_likelihood, found.log_likelihood + density

    def _em_step(self, at: np.ndarray, slope: Slope, edge: float) -> np.ndarray:
        return self._layout.map(lambda form, x, *parts: form.em_step(x, *parts, edge), at, *slope)

    def _inside(self, at: np.ndarray) -> np.ndarray:
        """Move away from the boundary, where gradients in the search's coordinates vanish."""
        return self._layout.map(lambda form, x: form.inside(x, 1e-4), at)

    def _coordinates(self, at: np.ndarray, edge: float) -> np.ndarray:
        return self._layout.map(lambda form, x: form.coordinates(x, edge), at)

    def _is_informed(self, slope: Slope) -> np.ndarray:
        return slope.information > 1e-7 * self._n

    def informed(self, at: np.ndarray) -> np.ndarray:
        """Tell which parameters apply to anybody. η does not if all master the item."""
        return self._is_informed(self._pass(at, np.arange(len(at)))[0])

    def growth(self, at: np.ndarray, slope: Slope | None = None) -> np.ndarray:
        """Give the factors by which EM would raise each parameter's distance from its boundary."""
        slope = slope or self._pass(at, np.arange(len(at)))[0]
        boundary = self._layout.boundary(at)
        change = (self._em_step(at, slope, 0) - at) / (at - boundary)
        return 1 + np.where(self._is_informed(slope), change, 0)

    def _is_saddle(self, at: np.ndarray, slope: Slope) -> np.ndarray:
        is_tiny = np.abs(at - self._layout.boundary(at)) < 1e-4 / max(at.shape[1], 1)
        return (is_tiny & (self.growth(at, slope) > 1 + GROWTH)).any(axis=1)

    def evaluate(self, at: np.ndarray, status: np.ndarray, passes: np.ndarray) -> Estimates:
        return Estimates(at, *self._pass(at, np.arange(len(at)))[1:], status, passes)

    def by_gradients(self, start: np.ndarray, most_passes: int, warm_up: bool = True) -> Estimates:
        at, problems, steps = start.copy(), np.arange(len(start)), 0
        if warm_up and not self._curvature:
            for _ in range(steps := min(_WARM_UP_STEPS, most_passes)):
                at = self._em_step(at, self._pass(at, problems)[0], self._edge)
            at = self._inside(at)
        found = Estimates(at, *np.zeros((2, len(at))), *_unfinished(len(at), steps))  # type: ignore[call-arg]
        for _ in range(_MOST_RESTARTS + 1):
            passes = found.passes[problems]
            ended, minimum = self._descend(at, problems, most_passes - passes.min())
            slope, *values = self._pass(ended, problems)
            is_saddle, passes = self._is_saddle(ended, slope), passes + minimum.evaluations
            endings = [minimum.converged & ~is_saddle, passes >= most_passes, is_saddle]
            reasons = [Status.CONVERGED, Status.OUT_OF_PASSES, Status.SADDLE]
            status = np.select(endings, reasons, Status.STALLED)
            for whole, part in zip(found, (ended, *values, status, passes), strict=True):
                whole[problems] = part
            if not (again := status == Status.SADDLE).any():
                break
            at, problems = self._inside(ended[again]), problems[again]
        if self._edge == EDGE:
            return found
        # A rate at this precision's edge is on the boundary, and must look so.
        x = self._coordinates(found.points, self._edge)
        return found._replace(points=self._layout.map(lambda form, x: form.values(x, EDGE), x))

    def _descend(
        self, start: np.ndarray, problems: np.ndarray, most_passes: int
    ) -> tuple[np.ndarray, lbfgs.Minimum]:
        layout, edge = self._layout, self._edge
        first = self._evaluated(start, problems)
        information = self._by_group(start, first)[0].information / self._n
        scale = np.sqrt(np.maximum(information, 1e-2))
        answered = np.add(*(first.slopes[name].information for name in ERRORS)) / (4 * self._n)
        floor = (
            layout.prior(start).information / self._n + DAMPING * information + 1e-9
        ) / scale**2

        def point(x: np.ndarray) -> np.ndarray:
            return layout.map(lambda form, part: form.values(part, edge), x)

        def objective(scaled: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            x = scaled / scale[rows]
            slope, _, value = self._pass(point(x), problems[rows])
            gradient = layout.map(lambda form, *parts: form.gradient(*parts), x, slope.gradient)
            gradient /= -4 * self._n * scale[rows]
            self._report(gradient)
            return value / (-4 * self._n), gradient

        def guess(scaled: np.ndarray, rows: np.ndarray) -> Any:
            x = scaled / scale[rows]
            slopes = layout.map(lambda form, *parts: form.gradient(*parts), x, 1 / scale[rows])
            return self._curvature.inverse(point(x), answered[rows], slopes, floor[rows])  # type: ignore[union-attr]

        x, limits = (
            self._coordinates(start, edge) * scale,
            (self._tolerance, most_passes, self._noise),
        )
        minimum = lbfgs.minimise(objective, x, *limits, guess if self._curvature else None)
        return point(minimum.x / scale), minimum

    def _report(self, gradient: np.ndarray) -> None:
        if progress.listener.get():
            norm = np.linalg.norm(gradient, axis=1).max() + self._tolerance
            done = np.log(10 * norm) / np.log(10 * self._tolerance)
            progress.report("Fitting", np.clip(done, 0, 0.99))

    def by_em(self, start: np.ndarray, most_passes: int) -> Estimates:
        def has_converged(before: np.ndarray, after: np.ndarray, slope: Slope) -> np.ndarray:
            # In the search's coordinates an EM step is as long as the gradient.
            step = self._coordinates(after, 0) - self._coordinates(before, 0)
            step *= np.sqrt(slope.information / self._n)
            self._report(step)
            done = np.linalg.norm(step, axis=1) < self._tolerance
            return done & ~self._is_saddle(before, slope) if done.any() else done

        return self._iterate(start, most_passes, self._edge, has_converged)

    def by_minimum_discrepancy(self, start: np.ndarray, most_passes: int) -> Estimates:
        """Take EM steps with an expectation that is confined to the nearest states."""

        def has_converged(before: np.ndarray, after: np.ndarray, slope: Slope) -> np.ndarray:
            return np.abs(after - before).max(axis=1) < _MINIMUM_DISCREPANCY_CHANGE

        found = self._iterate(start, most_passes, _MINIMUM_DISCREPANCY_EDGE, has_converged)
        found.points[~self.informed(found.points)] = _MINIMUM_DISCREPANCY_EDGE
        return found

    def equal_shares(self, n_points: int) -> Estimates:
        """Take one such step from where all states explain any answers equally well."""
        is_state = np.tile(self._layout.is_state, (n_points, 1))
        at = np.where(is_state, 1 / self._layout.is_state.sum(), 0.5)
        found = self._expectation(self._layout.parameters(at, fixed=0.5), np.arange(n_points))
        slope = self._by_group(at, found)[0]
        at = self._em_step(at, slope, _MINIMUM_DISCREPANCY_EDGE)
        at[slope.information == 0] = _MINIMUM_DISCREPANCY_EDGE
        return self.evaluate(at, np.full(n_points, Status.CONVERGED), np.ones(n_points, int))

    def _iterate(
        self, start: np.ndarray, most_passes: int, edge: float, has_converged: Callable
    ) -> Estimates:
        at, problems = start.copy(), np.arange(len(start))
        status, passes = _unfinished(len(start), 0)
        while len(problems) and passes.max() < most_passes:
            before = at[problems]
            slope = self._pass(before, problems)[0]
            at[problems] = after = self._em_step(before, slope, edge)
            done = has_converged(before, after, slope)
            status[problems[done]] = Status.CONVERGED
            passes[problems] += 1
            problems = problems[~done]
        return self.evaluate(at, status, passes)


def _unfinished(n_points: int, passes: int) -> tuple[np.ndarray, np.ndarray]:
    return np.full(n_points, Status.OUT_OF_PASSES, object), np.full(n_points, passes)
