"""Steering the search by a model's guess of each item's curvature.

An item's error rates, slope and intercept trade off against each other so closely that a search
which takes them as independent needs ten times the passes.
"""

import numpy as np

from itajax.models.fitting.lbfgs import Division
from itajax.models.model import ItemCurvature
from itajax.models.parameters.layout import Layout
from itajax.models.parameters.tables import by_noun
from itajax.models.units.base import Units

# This share of the complete data's information keeps flat directions from taking huge steps.
DAMPING = 0.02


class Curvature:
    def __init__(self, of_items: ItemCurvature, units: Units, layout: Layout) -> None:
        self._of_items = of_items
        self._layout = layout
        # Where each item's entry of each block lies in the vector; a fixed one just past its end
        places = layout.parameters(np.arange(layout.size), fixed=layout.size)
        blocks = [block.declared for block in layout.blocks.values()]
        self._places = np.column_stack(list(by_noun(places, blocks, units)["item"].values()))
        self._n_sharers = np.bincount(self._places.ravel())[self._places]
        self._is_of_item = np.isin(np.arange(layout.size), self._places)

    def inverse(
        self,
        points: np.ndarray,
        answered: np.ndarray,
        derivatives: np.ndarray,
        diagonal: np.ndarray,
    ) -> Division:
        """Give a function that divides gradients by the curvature, in the search's coordinates.

        Args:
            points: A row for each, as in all arguments.
            answered: The share who answered each item.
            derivatives: That of each parameter in its coordinate.
            diagonal: Further curvature in each coordinate.
        """
        derivatives = self._by_item(derivatives)
        matrices = self._of_items(self._layout.parameters(points), answered)
        by_row = derivatives[..., None]
        products = by_row * by_row.mT
        matrices *= products
        # An entry that several items share takes the mean of their steps.
        own = np.einsum("...ii->...i", matrices)
        own[:] = own * self._n_sharers**2 + self._by_item(diagonal, 1) * self._n_sharers
        inverses = np.linalg.inv(matrices)
        size = self._layout.size + 1
        places = (self._places[None] + size * np.arange(len(points))[:, None, None]).ravel()

        def divided(vectors: np.ndarray) -> np.ndarray:
            steps = inverses @ self._by_item(vectors)[..., None]
            sums = np.bincount(places, steps.ravel(), size * len(points)).reshape(-1, size)
            return np.where(self._is_of_item, sums[:, :-1], vectors)

        return divided

    def _by_item(self, vectors: np.ndarray, fixed: float = 0) -> np.ndarray:
        return np.column_stack([vectors, np.full(len(vectors), fixed)])[:, self._places]
