"""Maximising an objective from a batch of starting points: by gradients, or by EM.

The search by gradients runs in each block's own coordinates, scaled so that the complete data's
Fisher information is the identity.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from itajax.models.fitting import lbfgs
from itajax.models.fitting.curvature import DAMPING, Curvature
from itajax.models.fitting.objective import Measured, Objective
from itajax.models.fitting.status import Status
from itajax.models.parameters.blocks import ERRORS
from itajax.models.parameters.transforms import UNIT_INFORMATION
from itajax.runtime import progress


class Resolution(NamedTuple):
    edge: float  # Rates keep this far from 0 and 1, where rounding would swamp their gradients.
    gradient: float  # The least that can be followed, for one respondent
    noise: float  # In the log-likelihood, relative to it


EDGE = 1e-11
RESOLUTIONS = {
    "float64": Resolution(EDGE, 1e-7, lbfgs.NOISE),
    "float32": Resolution(1e-6, 1e-5, 1e-6),
}
_WARM_UP_STEPS = 5  # Of EM, which is quick far from a maximum and slow near one
_MOST_RESTARTS = 4  # From saddle points
_MARGIN = 1e-4  # This far from a boundary, gradients in the search's coordinates can be followed.
# A parameter that few respondents inform is scaled as if this share did, so that it takes no leaps.
_LEAST_SHARE = 1e-2
# Those of R's pks, whose estimates by minimum discrepancy are then reproduced
_MINIMUM_DISCREPANCY_EDGE = 1e-6
_MINIMUM_DISCREPANCY_CHANGE = 1e-7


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
        objective: Objective,
        least_gradient: float,
        resolution: Resolution,
        curvature: Curvature | None,
    ) -> None:
        """A search has converged when its gradient for one respondent is below `least_gradient`."""
        self._objective = objective
        self._layout = objective.layout
        self._least_gradient = max(least_gradient, resolution.gradient)
        self._resolution = resolution
        self._curvature = curvature

    def _inside(self, points: np.ndarray) -> np.ndarray:
        return self._layout.map(lambda transform, x: transform.inside(x, _MARGIN), points)

    def _coordinates(self, points: np.ndarray, edge: float) -> np.ndarray:
        return self._layout.map(lambda transform, x: transform.coordinates(x, edge), points)

    def _points(self, coordinates: np.ndarray, edge: float) -> np.ndarray:
        return self._layout.map(lambda transform, x: transform.values(x, edge), coordinates)

    def _by_coordinates(self, coordinates: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        """Apply the chain rule to a gradient in the parameters."""
        return self._layout.map(lambda transform, *x: transform.gradient(*x), coordinates, gradient)

    def evaluate(self, points: np.ndarray, status: np.ndarray, passes: np.ndarray) -> Estimates:
        measured = self._objective.at(points)
        return Estimates(points, measured.log_likelihood, measured.log_posterior, status, passes)

    def by_gradients(self, start: np.ndarray, most_passes: int, warm_up: bool = True) -> Estimates:
        edge = self._resolution.edge
        points = start.copy()
        n_steps = min(_WARM_UP_STEPS, most_passes) if warm_up and not self._curvature else 0
        for _ in range(n_steps):
            points = self._objective.em_step(points, self._objective.at(points), edge)
        points = self._inside(points) if n_steps else points
        problems = np.arange(len(start))
        estimates = self._descend(points, problems, np.full(len(start), n_steps), most_passes)
        for _ in range(_MOST_RESTARTS):
            problems = np.flatnonzero(estimates.status == Status.SADDLE)
            if not len(problems):
                break
            points = self._inside(estimates.points[problems])
            again = self._descend(points, problems, estimates.passes[problems], most_passes)
            for whole, part in zip(estimates, again, strict=True):
                whole[problems] = part
        if edge == EDGE:
            return estimates
        # A rate at this precision's edge is on the boundary, and must look so.
        coordinates = self._coordinates(estimates.points, edge)
        return estimates._replace(points=self._points(coordinates, EDGE))

    def _descend(
        self, start: np.ndarray, problems: np.ndarray, passes: np.ndarray, most_passes: int
    ) -> Estimates:
        minimum = self._minimum(start, problems, most_passes - passes.min())
        measured = self._objective.at(minimum.x, problems)
        is_saddle = self._objective.is_saddle(minimum.x, measured)
        passes = passes + minimum.evaluations
        endings = {
            Status.CONVERGED: minimum.converged & ~is_saddle,
            Status.OUT_OF_PASSES: passes >= most_passes,
            Status.SADDLE: is_saddle,
        }
        status = np.select(list(endings.values()), list(endings), Status.STALLED).astype(object)
        values = measured.log_likelihood.copy(), measured.log_posterior.copy()
        return Estimates(minimum.x, *values, status, passes)

    def _minimum(self, start: np.ndarray, problems: np.ndarray, most_passes: int) -> lbfgs.Minimum:
        """Run L-BFGS in the scaled coordinates, and give its result as points."""
        edge = self._resolution.edge
        information = self._objective.at(start, problems).information / self._objective.n
        scale = np.sqrt(np.maximum(information, _LEAST_SHARE))
        divisor = -UNIT_INFORMATION * self._objective.n

        def loss(scaled: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            x = scaled / scale[rows]
            measured = self._objective.at(self._points(x, edge), problems[rows])
            gradient = self._by_coordinates(x, measured.gradient) / (divisor * scale[rows])
            self._report(gradient)
            return measured.log_posterior / divisor, gradient

        minimum = lbfgs.minimise(
            loss,
            self._coordinates(start, edge) * scale,
            self._least_gradient,
            most_passes,
            self._resolution.noise,
            self._preconditioner(start, problems, information, scale),
        )
        return minimum._replace(x=self._points(minimum.x / scale, edge))

    def _preconditioner(
        self, start: np.ndarray, problems: np.ndarray, information: np.ndarray, scale: np.ndarray
    ) -> lbfgs.Preconditioner | None:
        curvature = self._curvature
        if curvature is None:
            return None
        n = self._objective.n
        by_block = self._objective.totals(start, problems).information
        answered = sum(by_block[name] for name in ERRORS) / (UNIT_INFORMATION * n)
        of_prior = self._layout.prior(start).information / n
        floor = (of_prior + DAMPING * information + 1e-9) / scale**2

        def guess(scaled: np.ndarray, rows: np.ndarray) -> lbfgs.Division:
            x = scaled / scale[rows]
            points = self._points(x, self._resolution.edge)
            derivatives = self._by_coordinates(x, 1 / scale[rows])
            return curvature.inverse(points, np.asarray(answered)[rows], derivatives, floor[rows])

        return guess

    def _report(self, gradient: np.ndarray) -> None:
        """The logarithm of the gradient falls about evenly, from that of a tenth."""
        if progress.listener.get():
            norm = np.linalg.norm(gradient, axis=1).max() + self._least_gradient
            done = np.log(10 * norm) / np.log(10 * self._least_gradient)
            progress.report("Fitting", np.clip(done, 0, 0.99))

    def by_em(self, start: np.ndarray, most_passes: int) -> Estimates:
        def has_converged(before: np.ndarray, after: np.ndarray, measured: Measured) -> np.ndarray:
            # In the search's coordinates an EM step is as long as the gradient.
            step = self._coordinates(after, 0) - self._coordinates(before, 0)
            step *= np.sqrt(measured.information / self._objective.n)
            self._report(step)
            is_short = np.linalg.norm(step, axis=1) < self._least_gradient
            if not is_short.any():
                return is_short
            return is_short & ~self._objective.is_saddle(before, measured)

        return self._iterate(start, most_passes, self._resolution.edge, has_converged)

    def by_minimum_discrepancy(self, start: np.ndarray, most_passes: int) -> Estimates:
        """Take EM steps, with an objective that is confined to the nearest states."""

        def has_converged(before: np.ndarray, after: np.ndarray, measured: Measured) -> np.ndarray:
            return np.abs(after - before).max(axis=1) < _MINIMUM_DISCREPANCY_CHANGE

        estimates = self._iterate(start, most_passes, _MINIMUM_DISCREPANCY_EDGE, has_converged)
        is_informed = self._objective.is_informed(self._objective.at(estimates.points))
        # A rate that applies to nobody is 0 in this method.
        estimates.points[~is_informed] = _MINIMUM_DISCREPANCY_EDGE
        return estimates

    def equal_shares(self, n_points: int) -> Estimates:
        """Take one such step from where all states explain any answers equally well."""
        objective = self._objective
        is_state = np.tile(self._layout.is_state, (n_points, 1))
        points = np.where(is_state, 1 / self._layout.is_state.sum(), 0.5)
        totals = objective.one_pass(self._layout.parameters(points, fixed=0.5), np.arange(n_points))
        measured = objective.with_priors(points, totals)
        points = objective.em_step(points, measured, _MINIMUM_DISCREPANCY_EDGE)
        points[measured.information == 0] = _MINIMUM_DISCREPANCY_EDGE
        return self.evaluate(points, np.full(n_points, Status.CONVERGED), np.ones(n_points, int))

    def _iterate(
        self,
        start: np.ndarray,
        most_passes: int,
        edge: float,
        has_converged: Callable[[np.ndarray, np.ndarray, Measured], np.ndarray],
    ) -> Estimates:
        points = start.copy()
        problems = np.arange(len(start))
        status = np.full(len(start), Status.OUT_OF_PASSES, object)
        passes = np.zeros(len(start), int)
        while len(problems) and passes.max() < most_passes:
            before = points[problems]
            measured = self._objective.at(before, problems)
            after = self._objective.em_step(before, measured, edge)
            is_done = has_converged(before, after, measured)
            points[problems] = after
            status[problems[is_done]] = Status.CONVERGED
            passes[problems] += 1
            problems = problems[~is_done]
        return self.evaluate(points, status, passes)
