"""Hamming distances between answers and states."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from itajax.data.cells import Batch, chunks_of_signs
from itajax.data.items import Items, match
from itajax.data.patterns import Patterns
from itajax.data.responses import Data, as_responses
from itajax.kernels import circuits
from itajax.kernels.answers import map_chunks
from itajax.kernels.blim import chunk_rows, nearest_distances
from itajax.kernels.circuits import Circuit
from itajax.runtime.devices import accelerator_cells, on_device
from itajax.runtime.programs import program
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
    size = chunk_rows(len(repeated), accelerator_cells())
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


def _by_elimination(circuit: Circuit, answers: Any, n_chunks: Any, n_classes: int) -> Any:
    return map_chunks(
        partial(circuits.nearest_distance, circuit, n_classes=n_classes), answers, n_chunks
    )


_run_by_elimination = program(_by_elimination, threaded=True, static_argnums=3)


def distance_by_elimination(circuit: Circuit, items: Items, data: Data) -> np.ndarray:
    responses = as_responses(data)
    order = match(items, responses.items, "the relation", "the data")
    size, n_classes = (
        circuits.chunk_rows(circuit, accelerator_cells()),
        int(circuit.class_index.max()) + 1,
    )

    def measure(batch: Batch) -> np.ndarray:
        n_chunks = -(-len(batch.codes) // size)
        answers = chunks_of_signs(batch.codes[:, order], size, bucket(n_chunks))
        return _run_by_elimination(circuit, answers, n_chunks, n_classes)[: len(batch.codes)]

    return np.concatenate([np.empty(0), *responses.map(measure)]).astype(int)
