"""Hamming distances between answers and states."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from itajax.data.cells import Batch
from itajax.data.items import Items, match
from itajax.data.patterns import Patterns
from itajax.data.responses import Data, as_responses
from itajax.data.signs import chunks_of_signs
from itajax.kernels import circuits
from itajax.kernels.circuits import Circuit
from itajax.kernels.distances import distance_by_circuit, distances_to_list
from itajax.kernels.parts.listed import list_chunk_rows
from itajax.runtime.devices import accelerator_cells
from itajax.runtime.programs import row_program, sharded_program
from itajax.runtime.shapes import bucket, chunk_bucket, model_width, padded
from itajax.runtime.sharding import joined, replicate, shard
from itajax.runtime.threads import parallel_map
from itajax.structures.gates import standardised

_CHUNKS_PER_TASK = 32
_nearest_distances = sharded_program(distances_to_list)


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
    repeated = np.resize(states, (bucket(len(states), 64), len(items))).astype(np.float32)
    repeated = replicate(padded(repeated, len(repeated), model_width(len(items))))
    size = list_chunk_rows(len(repeated), accelerator_cells())
    n_chunks = min(bucket(-(-len(patterns.codes) // size)), _CHUNKS_PER_TASK)

    def measure(start: int) -> tuple[float, np.ndarray]:
        rows = slice(start, start + size * n_chunks)
        answers, weights = (
            chunks_of_signs(patterns.codes[rows], size, n_chunks),
            patterns.weights[rows],
        )
        of_rows, of_states = _nearest_distances(repeated, shard(answers))
        return weights @ joined(of_rows).ravel()[: len(weights)], of_states.min(0)[: len(states)]

    total, nearest = 0.0, np.full(len(states), np.inf)
    for part, of_states in parallel_map(measure, range(0, len(patterns.codes), size * n_chunks)):
        total, nearest = total + part, np.minimum(nearest, of_states)
    return Distances(float(total / patterns.n), float(nearest.mean()))


_by_elimination = row_program(lambda circuit: partial(distance_by_circuit, circuit))


def distance_by_elimination(circuit: Circuit, items: Items, data: Data) -> np.ndarray:
    responses = as_responses(data)
    order = match(items, responses.items, "the relation", "the data")
    circuit = standardised(circuit)
    size = circuits.chunk_rows(circuit, accelerator_cells())

    def measure(batch: Batch) -> np.ndarray:
        n_rows = len(batch.codes)
        answers = chunks_of_signs(batch.codes[:, order], size, chunk_bucket(n_rows, size))
        return _by_elimination([circuit], answers, n_rows)

    return np.concatenate([np.empty(0), *responses.map(measure)]).astype(int)
