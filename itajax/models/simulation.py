"""Learners who are drawn from a model, a batch at a time."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from itajax.data.cells import Batch
from itajax.data.responses import Responses
from itajax.data.sources import PendingBatch, Source
from itajax.errors import whole_number
from itajax.models.core import ModelCore
from itajax.runtime import progress

_CELLS_PER_BATCH = 2**21  # Its random numbers take 16 MB.


class Learners:
    """Each batch depends only on the seed and on its first row, so it can be drawn again."""

    def __init__(self, model: ModelCore, n: int, seed: int) -> None:
        self._model = model
        self._n = whole_number("n", n, 0)
        self._seed = whole_number("seed", seed, 0)
        self._size = max(1, _CELLS_PER_BATCH // len(model.items))

    def _draw(self, start: int) -> tuple[np.ndarray, np.ndarray]:
        rng = np.random.default_rng([self._seed, start])
        return self._model.draw(rng, min(self._size, self._n - start))

    def _batch(self, start: int) -> Batch:
        _, codes = self._draw(start)
        return Batch(codes, complete=True)

    def _batches(self) -> Iterator[PendingBatch]:
        for start in range(0, self._n, self._size):
            yield partial(self._batch, start)
            progress.report("Simulating", min(1, (start + self._size) / self._n))

    def answers(self) -> Responses:
        return Responses.from_source(Source(self._model.items, self._batches))

    def states(self) -> np.ndarray:
        starts = range(0, max(self._n, 1), self._size)
        return np.concatenate([self._draw(start)[0] for start in starts])
