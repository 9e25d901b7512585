"""Where a block's values may lie, and coordinates in which a search needs no bounds.

In these coordinates an optimum on the boundary is an ordinary point, and one observation has an
information of 4. Arrays have a row for each point.
"""

import numpy as np
from numpy import ndarray as Array


class Transform:
    """Probabilities of events: sin²(x). The prior is a Beta, as pseudo-counts of both outcomes."""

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
        """Give a start for similar data, from which no value is stuck on the boundary."""
        return 0.02 + 0.96 * values

    def prior(self, values: Array, prior: Array) -> tuple[Array, ...]:
        """Give the log-density up to a constant, its gradient, information and curvature."""
        hits, misses = prior[0] / values, prior[1] / (1 - values)
        density = np.log(values) @ prior[0] + np.log1p(-values) @ prior[1]
        return density, hits - misses, prior.sum(axis=0), hits / values + misses / (1 - values)

    def interval(self, estimate: Array, margin: Array) -> Array:
        """Give Wilson's ends, for as many trials as would give this margin of error."""
        spread = np.square(margin) / np.maximum(estimate * (1 - estimate), 1e-100)
        half = np.hypot(margin, spread / 2)
        return np.clip((estimate + spread / 2 + np.array([-half, half])) / (1 + spread), 0, 1)


class Simplex(Transform):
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
        return _shares(np.maximum(values, margin / max(values.shape[1], 10) * 10))

    def blurred(self, values: Array) -> Array:
        return 0.9 * values + 0.1 / values.shape[1]

    def prior(self, values: Array, prior: Array) -> tuple[Array, ...]:
        counts, values = prior[0], values + 1e-100
        return np.log(values) @ counts, counts / values, counts.sum(), counts / values**2


def _shares(weights: Array) -> Array:
    return weights / weights.sum(axis=-1, keepdims=True)


RATE, SIMPLEX = Transform(), Simplex()
