"""What a way of summing over the states offers, in the standard sizes of its kernels."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from itajax.kernels.likelihood import Evaluation
from itajax.models.parameters.blocks import Block, Parameters
from itajax.models.units import ItemUnits
from itajax.runtime.devices import chosen_precision
from itajax.runtime.programs import row_program
from itajax.runtime.shapes import fine_bucket, model_width


class Summation(ABC):
    """`kernels` are the distribution's pure functions for this way of summing.

    `evaluate` takes them, `padded` parameters, the `constants`, chunks of answers and of weights,
    and their number. `posterior` takes the first three, and gives a function of one chunk.
    """

    evaluate: Callable[..., Evaluation]
    posterior: Callable[..., Any]
    constants: Any
    chunk_rows: Any
    cells_per_row: Any  # A measure of what one row costs

    def __init__(self, units: ItemUnits, kernels: Any, blocks: Iterable[Block]) -> None:
        self.units, self.kernels = units, kernels
        self._over = {block.name: block.over for block in blocks}

    @abstractmethod
    def draw_states(self, parameters: Any, rng: np.random.Generator, n: int) -> np.ndarray: ...

    @abstractmethod
    def probing_states(self, rng: np.random.Generator) -> np.ndarray:
        """Give states near which, between them, every parameter shows its effect."""

    @abstractmethod
    def stored(self) -> dict[str, list[str]]:
        """Give the structure as the model file holds it."""

    def options_for(self, is_complete: bool) -> dict[str, bool]:
        """Give keywords of `evaluate` that save more on such data than their compiling costs."""
        return {}

    def padded(self, parameters: Mapping[str, np.ndarray], rate: float = 0.5) -> Parameters:
        """Add items that nobody answers and states that nobody is in, along the last axes."""
        found, width = {}, model_width(len(self.units.items))
        for name, values in parameters.items():
            *points, size = values.shape
            room, fill = (fine_bucket(size), 0) if self._over[name] == "states" else (width, rate)
            found[name] = np.full((*points, room), fill, float)
            found[name][..., :size] = values
        return found

    def scores(self, parameters: Any, answers: np.ndarray, n_rows: int) -> dict[str, np.ndarray]:
        """Give the fields of `Scores` for the first rows of these chunks of signs."""
        posterior, m = row_program(self.posterior, self.kernels), len(self.units.items)
        model = self.padded(parameters), self.constants
        found = posterior(model, answers, n_rows, chosen_precision())._asdict()
        return {name: x[:, :m] if x.ndim > 1 else x for name, x in found.items() if x is not None}
