"""Where a block's values may lie, and coordinates in which a search needs no bounds.

In these coordinates an optimum on the boundary is an ordinary point, and every observation has the
same information. Arrays have a row for each point.
"""

from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

UNIT_INFORMATION = 4  # Of one observation of a rate p, in arcsin √p
# A start for similar data is mixed with so much of the uniform distribution.
_BLUR_OF_RATES = 0.04
_BLUR_OF_STATES = 0.1


class Prior(NamedTuple):
    density: Array  # Its logarithm, up to a constant
    gradient: Array
    information: Array


class Real:
    """Any numbers. The prior, given by its precision, is normal about their own mean.

    That mean has a normal prior too, with this `centre` and `spread`.
    """

    def __init__(self, centre: float, spread: float) -> None:
        self._centre = centre
        self._spread = spread

    def coordinates(self, values: Array, edge: float) -> Array:
        return values

    def values(self, x: Array, edge: float) -> Array:
        """Undo `coordinates`. The values keep the distance `edge` from a boundary."""
        return x

    def gradient(self, x: Array, by_values: Array) -> Array:
        return by_values

    def em_step(self, values: Array, gradient: Array, information: Array, edge: float) -> Array:
        return values + np.clip(gradient / (UNIT_INFORMATION * information + 1e-300), -1, 1)

    def boundary(self, values: Array) -> Array:
        return np.full_like(values, np.inf)

    def inside(self, values: Array, margin: float) -> Array:
        return values

    def blurred(self, values: Array) -> Array:
        """Give a start for similar data, from which no value is stuck on the boundary."""
        return values

    def prior(self, values: Array, prior: Array) -> Prior:
        if not prior.any():
            return Prior(np.zeros(values.shape[:-1]), 0 * values, prior[0])
        mean = values.mean(axis=-1, keepdims=True)
        own = (values - mean) * prior[0]
        shared = (mean - self._centre) / self._spread**2
        density = -(np.vecdot(own, values - mean) + np.vecdot(shared, mean - self._centre)) / 2
        return Prior(density, -own - shared / values.shape[-1], prior[0] / UNIT_INFORMATION)

    def prior_curvature(self, values: Array, prior: Array) -> Array:
        size = max(len(values), 1)
        return np.diag(prior[0]) - prior[0] / size + prior.any() / (size * self._spread) ** 2

    def interval(self, estimate: Array, margin: Array) -> Array:
        return np.array([estimate - margin, estimate + margin])


class Rate:
    """Probabilities of events: sin²(x).

    The prior is a Beta, as rows of pseudo-counts: of hits, of misses, and of both in the proportion
    that is typical of all the block's values.
    """

    def coordinates(self, values: Array, edge: float) -> Array:
        return np.arcsin(np.sqrt(np.clip((values - edge) / (1 - 2 * edge), 0, 1)))

    def values(self, x: Array, edge: float) -> Array:
        return edge + (1 - 2 * edge) * np.square(np.sin(x))

    def gradient(self, x: Array, by_values: Array) -> Array:
        return by_values * np.sin(2 * x)

    def em_step(self, values: Array, gradient: Array, information: Array, edge: float) -> Array:
        step = values * (1 - values) * gradient / information.clip(1e-300)
        return self.inside(values + step, edge)

    def boundary(self, values: Array) -> Array:
        return np.rint(values)

    def inside(self, values: Array, margin: float) -> Array:
        return np.clip(values, margin, 1 - margin)

    def blurred(self, values: Array) -> Array:
        return (1 - _BLUR_OF_RATES) * values + _BLUR_OF_RATES / 2

    def _pseudo_counts(self, values: Array, prior: Array) -> tuple[Array, Array, Array]:
        """Also give the centre of the pooling: the one that suits these values best."""
        logit = np.log(values / (1 - values)) @ prior[2] / max(prior[2].sum(), 1)
        centre = 1 / (1 + np.exp(-logit[..., None]))
        return prior[0] + prior[2] * centre, prior[1] + prior[2] * (1 - centre), centre

    def prior(self, values: Array, prior: Array) -> Prior:
        hits, misses, centre = self._pseudo_counts(values, prior)
        entropy = -centre * np.log(centre) - (1 - centre) * np.log1p(-centre)
        density = hits * np.log(values) + misses * np.log1p(-values) + prior[2] * entropy
        return Prior(density.sum(axis=-1), hits / values - misses / (1 - values), prior.sum(axis=0))

    def prior_curvature(self, values: Array, prior: Array) -> Array:
        hits, misses, centre = self._pseudo_counts(values, prior)
        shared = prior[2] * np.sqrt(centre * (1 - centre) / max(prior[2].sum(), 1))
        shared /= values * (1 - values)
        return np.diag(hits / values**2 + misses / (1 - values) ** 2) - np.outer(shared, shared)

    def interval(self, estimate: Array, margin: Array) -> Array:
        """Give Wilson's ends, for as many trials as would give this margin of error."""
        variance = estimate * (1 - estimate)
        spread = np.square(margin) / variance.clip(1e-100)
        half = np.hypot(margin, spread / 2)
        return np.clip((estimate + spread / 2 + np.array([-half, half])) / (1 + spread), 0, 1)


class Simplex(Rate):
    """Probabilities that sum to 1: x² / |x|². The prior is a Dirichlet, as pseudo-counts."""

    def coordinates(self, values: Array, edge: float) -> Array:
        return np.sqrt(values)

    def values(self, x: Array, edge: float) -> Array:
        return _shares(np.square(x))

    def gradient(self, x: Array, by_values: Array) -> Array:
        length = np.vecdot(x, x)[:, None]
        return 2 * x * (by_values - np.vecdot(x * x, by_values)[:, None] / length) / length

    def em_step(self, values: Array, gradient: Array, information: Array, edge: float) -> Array:
        return _shares(values * gradient)

    def boundary(self, values: Array) -> Array:
        return np.full_like(values, -1e-100)

    def inside(self, values: Array, margin: float) -> Array:
        """However many the states are, they take no more than ten margins together."""
        return _shares(np.maximum(values, margin * min(1, 10 / values.shape[1])))

    def blurred(self, values: Array) -> Array:
        return (1 - _BLUR_OF_STATES) * values + _BLUR_OF_STATES / values.shape[1]

    def prior(self, values: Array, prior: Array) -> Prior:
        counts = prior[0]
        values = values + 1e-100
        return Prior(np.log(values) @ counts, counts / values, counts.sum())

    def prior_curvature(self, values: Array, prior: Array) -> Array:
        return np.diag(prior[0] / (values + 1e-100) ** 2)


def _shares(weights: Array) -> Array:
    return weights / weights.sum(axis=-1, keepdims=True)


Transform = Real | Rate
RATE = Rate()
SIMPLEX = Simplex()
