"""Steering the search by a model's guess of each item's curvature.

An item's error rates, slope and intercept trade off against each other so closely that a search
which takes them as independent needs ten times the passes.
"""

from collections.abc import Callable

import numpy as np

from itajax.models.model import Model
from itajax.models.parameters.layout import Layout

# This share of the complete data's information keeps flat directions from taking huge steps.
DAMPING = 0.02


class Curvature:
    def __init__(self, model: Model, layout: Layout) -> None:
        self._model, self._layout, size = model, layout, len(layout.is_state)
        # Where each item's entry of each block lies in the vector; a fixed one just past its end
        columns = model.tables(layout.parameters(np.arange(size), fixed=size))["item"]
        self._places = np.column_stack(list(columns.values()))
        self._sharers = np.bincount(self._places.ravel(), minlength=size + 1)[self._places]

    def inverse(
        self, at: np.ndarray, answered: np.ndarray, slopes: np.ndarray, diagonal: np.ndarray
    ) -> Callable[[np.ndarray], np.ndarray]:
        """Give a function that divides gradients by the curvature, in the search's coordinates.

        Args:
            at: A row for each point, as in all arguments.
            answered: How many answered each item.
            slopes: The derivative of each parameter in its coordinate.
            diagonal: Further curvature in each coordinate.
        """
        slopes = self._by_item(slopes)
        blocks = self._model.curvature(self._layout.parameters(at), answered)
        blocks *= slopes[..., None] * slopes[..., None, :]
        # An entry that several items share takes the mean of their steps.
        own = np.einsum("...ii->...i", blocks)
        own[:] = own * self._sharers**2 + self._by_item(diagonal, 1) * self._sharers
        inverses, size = np.linalg.inv(blocks), at.shape[1] + 1
        places = (self._places[None] + size * np.arange(len(at))[:, None, None]).ravel()

        def divided(vectors: np.ndarray) -> np.ndarray:
            steps = inverses @ self._by_item(vectors)[..., None]
            return np.bincount(places, steps.ravel(), size * len(at)).reshape(-1, size)[:, :-1]

        return divided

    def _by_item(self, vectors: np.ndarray, fixed: float = 0) -> np.ndarray:
        return np.column_stack([vectors, np.full(len(vectors), fixed)])[:, self._places]
