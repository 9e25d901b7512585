"""The log-posterior that a search maximises, as a function of points.

A point is a row of the free parameters, in the order of a `Layout`.
"""

from typing import NamedTuple

import numpy as np

from itajax.models.fitting.expectation import Pass, Totals
from itajax.models.parameters.layout import Layout

# A probability that an EM step would raise by more than this share is not at a maximum.
GROWTH = 3e-3
# Points that differ by a smaller share are one: a change of coordinates rounds so much.
_SAME_POINT = 1e-14
_NOBODY = 1e-7  # As a share of the respondents
_TRACE = 1e-4  # Of probability, in all the entries of a point together


class Measured(NamedTuple):
    """The derivatives are the log-posterior's, in the free parameters."""

    log_likelihood: np.ndarray
    log_posterior: np.ndarray  # Up to a constant
    gradient: np.ndarray
    information: np.ndarray


class Objective:
    def __init__(self, one_pass: Pass, layout: Layout, n_respondents: float) -> None:
        self.one_pass = one_pass
        self.layout = layout
        self.n = n_respondents + layout.n_prior_states
        self._last: tuple[np.ndarray, np.ndarray, Totals] | None = None

    def totals(self, points: np.ndarray, datasets: np.ndarray) -> Totals:
        """A search starts and ends where it has just been, and a pass can take seconds."""
        if self._last is not None:
            last_points, last_datasets, totals = self._last
            if np.array_equal(last_datasets, datasets):
                has_moved = np.abs(last_points - points) > _SAME_POINT * np.abs(points)
                if not has_moved.any():
                    return totals
        totals = self.one_pass(self.layout.parameters(points), datasets)
        self._last = points.copy(), datasets, totals
        return totals

    def at(self, points: np.ndarray, datasets: np.ndarray | None = None) -> Measured:
        datasets = np.arange(len(points)) if datasets is None else datasets
        return self.with_priors(points, self.totals(points, datasets))

    def with_priors(self, points: np.ndarray, totals: Totals) -> Measured:
        log_posterior = totals.log_likelihood
        gradient = self.layout.summed(totals.gradient)
        information = self.layout.summed(totals.information)
        if self.layout.has_priors:
            prior = self.layout.prior(points)
            log_posterior = log_posterior + prior.density
            gradient = gradient + prior.gradient
            information = information + prior.information
        return Measured(totals.log_likelihood, log_posterior, gradient, information)

    def em_step(self, points: np.ndarray, measured: Measured, edge: float) -> np.ndarray:
        """The new rates keep the distance `edge` from 0 and 1."""
        return self.layout.map(
            lambda transform, *pieces: transform.em_step(*pieces, edge),
            points,
            measured.gradient,
            measured.information,
        )

    def is_informed(self, measured: Measured) -> np.ndarray:
        """Tell which parameters apply to anybody. η does not if all master the item."""
        return measured.information > _NOBODY * self.n

    def growth(self, points: np.ndarray, measured: Measured) -> np.ndarray:
        """Give the factors by which EM would raise each parameter's distance from its boundary."""
        distance = points - self.layout.boundary(points)
        change = (self.em_step(points, measured, 0) - points) / distance
        return 1 + np.where(self.is_informed(measured), change, 0)

    def is_saddle(self, points: np.ndarray, measured: Measured) -> np.ndarray:
        is_tiny = np.abs(points - self.layout.boundary(points)) < _TRACE / max(points.shape[1], 1)
        return (is_tiny & (self.growth(points, measured) > 1 + GROWTH)).any(axis=1)
