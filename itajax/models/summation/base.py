"""What a way of summing over the states offers, in the standard sizes of its kernels."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from itajax.kernels.likelihood import Evaluation
from itajax.models.parameters.blocks import Block, Parameters
from itajax.models.units import Units
from itajax.runtime.devices import chosen_precision
from itajax.runtime.programs import row_program
from itajax.runtime.shapes import fine_bucket, model_width

_BY_ITEM = ("mastery", "ready", "state", "outer_fringe")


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

    def __init__(self, units: Units, kernels: Any, blocks: Iterable[Block]) -> None:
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
        found = {}
        for name, values in parameters.items():
            (*points, size), over = values.shape, self._over[name]
            room, fill = model_width(len(self.units.names(over))), rate
            if over == "states":
                room, fill = fine_bucket(size), 0
            found[name] = np.full((*points, room), fill, float)
            found[name][..., :size] = values
        return found

    def scores(
        self, parameters: Any, answers: np.ndarray, n_rows: int, is_quick: bool = True
    ) -> dict[str, np.ndarray]:
        """Give the fields of `Scores` for the first rows of these chunks of signs.

        The quick kernel compiles sooner, but a row that underflows makes it compile another.
        """
        posterior = row_program(self.posterior, self.kernels, is_quick=is_quick)
        model, m = (self.padded(parameters), self.constants), len(self.units.items)
        found = posterior(model, answers, n_rows, chosen_precision())._asdict()
        found = {k: x[:, :m] if k in _BY_ITEM else x for k, x in found.items() if x is not None}
        return self._completed(found)

    @abstractmethod
    def _completed(self, found: dict[str, Any]) -> dict[str, np.ndarray]:
        """Turn the kernel's results into fields."""
