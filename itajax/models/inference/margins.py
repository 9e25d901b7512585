"""The margins of items and pairs, as observed and as a model predicts them."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from itajax.data.cells import MISSING, RIGHT
from itajax.data.responses import Responses
from itajax.data.screening import correlations, selection
from itajax.data.tables import Tables
from itajax.models.model import Model

# Beyond this z-score a residual counts linearly: among rare answers, chance gives some large ones.
_BEND = 3


class Predicted(NamedTuple):
    both: np.ndarray  # The chance of solving both items; on the diagonal, of solving the one

    @classmethod
    def of(cls, model: Model) -> "Predicted":
        """Ask what the model expects after one right answer, and after none."""
        m = len(model.items)
        codes = np.where(np.eye(m + 1, m, dtype=bool), RIGHT, MISSING).astype(np.uint8)
        chances = model.predict(Responses(codes, model.items, missing=MISSING))
        return cls(np.where(np.eye(m, dtype=bool), 1, chances[:-1]) * chances[-1][:, None])

    @property
    def right(self) -> np.ndarray:
        return self.both.diagonal()

    @property
    def correlations(self) -> np.ndarray:
        spread = np.sqrt(self.right * (1 - self.right) + 1e-12)
        return (self.both - np.outer(self.right, self.right)) / np.outer(spread, spread)


class Residuals:
    def __init__(self, tables: Tables, predicted: Predicted) -> None:
        self.tables = tables
        self.predicted = predicted
        both_vary = np.outer(~tables.constant, ~tables.constant)
        self.is_pair = tables.evidence() & both_vary & ~np.eye(len(both_vary), dtype=bool)
        self.observed = self.is_pair * correlations(tables)
        self.of_pairs = self.is_pair * (self.observed - predicted.correlations)

    @cached_property
    def is_selective(self) -> bool:
        """Whether the answers decided which items were shown, so that the margins mislead."""
        return bool(np.abs(selection(self.tables)).max() > 1)

    def root_mean_square(self, values: np.ndarray) -> float:
        return float(np.sqrt(np.sum(values**2) / max(self.is_pair.sum(), 1)))

    @property
    def srmsr(self) -> float:
        return self.root_mean_square(self.of_pairs)

    @cached_property
    def z(self) -> np.ndarray:
        """For each pair's correlation, and on the diagonal for each item's right answers."""
        n = self.tables.overlap.diagonal()
        right = self.predicted.right
        of_items = (self.tables.a.diagonal() - n * right) / np.sqrt(n * right * (1 - right) + 0.25)
        return self.of_pairs * np.sqrt(self.tables.overlap) + np.diag(of_items)

    @property
    def squares(self) -> np.ndarray:
        size = np.abs(self.z)
        return np.where(size < _BEND, size**2, _BEND * (2 * size - _BEND))

    @property
    def statistic(self) -> float:
        return float(np.triu(self.squares).sum())
