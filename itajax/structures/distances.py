"""Hamming distances between answers and states."""

from dataclasses import dataclass

import numpy as np

from itajax.data.cells import chunks_of_signs
from itajax.data.items import Items
from itajax.data.patterns import Patterns
from itajax.data.responses import Data
from itajax.kernels.blim import chunk_rows, nearest_distances
from itajax.runtime.programs import on_cpu, on_device, program
from itajax.runtime.shapes import bucket
from itajax.runtime.threads import parallel_map

_CHUNKS_PER_TASK = 32
_nearest_distances = program(nearest_distances, threaded=True)


@dataclass(frozen=True)
class Distances:
    """Missing answers add nothing to a distance."""

    fit: float  # From a respondent's answers to the nearest state, on average
    complexity: float  # From a state to the nearest observed pattern, on average

    @property
    def total(self) -> float:
        return self.fit + self.complexity


def distances(states: np.ndarray, items: Items, data: Data) -> Distances:
    patterns = Patterns.of(data, items, "the structure")
    # Repeating states up to a standard size changes no minimum. float32 holds these sums exactly.
    repeated = on_device(
        np.resize(states, (bucket(len(states), 64), len(items))).astype(np.float32)
    )
    size = chunk_rows(len(repeated), on_cpu())
    n_chunks = min(bucket(-(-len(patterns.codes) // size)), _CHUNKS_PER_TASK)

    def measure(start: int) -> tuple[float, np.ndarray]:
        rows = slice(start, start + size * n_chunks)
        answers, weights = (
            chunks_of_signs(patterns.codes[rows], size, n_chunks),
            patterns.weights[rows],
        )
        of_rows, of_states = _nearest_distances(repeated, answers)
        return weights @ of_rows.ravel()[: len(weights)], of_states[: len(states)]

    total, nearest = 0.0, np.full(len(states), np.inf)
    for part, of_states in parallel_map(measure, range(0, len(patterns.codes), size * n_chunks)):
        total, nearest = total + part, np.minimum(nearest, of_states)
    return Distances(float(total / patterns.n), float(nearest.mean()))
