"""The evidence for each pair of a model with an ability, and for the pairs that it lacks."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from itajax.data.patterns import Patterns
from itajax.data.signs import chunks_of_signs
from itajax.kernels.arrays import next_power_of_two
from itajax.kernels.dependence import dependence_kernel
from itajax.models.model import Model
from itajax.runtime.programs import row_program
from itajax.runtime.shapes import padded
from itajax.runtime.threads import parallel_map

_ROWS_AT_ONCE = 512  # Enough for the products over pairs of items to run at full speed
_LEAST_PAIR_ROOM = 64  # A search tries many relations, which should share a few compiled programs.
_PRIOR_SQUARE = 0.25  # Of one answer, so that a pair that nobody answered gets a z-score of 0
_dependence = row_program(dependence_kernel, may_underflow=True)


class Dependence(NamedTuple):
    pairs: np.ndarray  # The relation's `direct_pairs`
    evidence: np.ndarray  # For each, the log-likelihood that its two items lose without it
    association: np.ndarray  # For all pairs of items, a z-score of what the model leaves over
    log_prediction: np.ndarray  # For each pattern and item, of that answer given the others

    @classmethod
    def of(cls, model: Model, patterns: Patterns) -> Dependence:
        summation = model.summation
        pairs = model.relation.direct_pairs
        n_items = len(model.items)
        n_linked = int(model.relation.is_linked.sum())
        room = next_power_of_two(max(_LEAST_PAIR_ROOM, 2 * n_linked, len(pairs)))
        places = padded(np.cumsum(model.relation.is_linked)[pairs] - 1, room).T
        constants = summation.mixture, summation.padded(model.parameters)
        n_chunks = -(-_ROWS_AT_ONCE // summation.chunk_rows)
        step = n_chunks * summation.chunk_rows

        evidence = np.zeros(room if n_linked else 0)
        products = np.zeros((n_items, n_items))
        squares = np.full((n_items, n_items), _PRIOR_SQUARE)
        log_prediction = np.empty(patterns.codes.shape, np.float32)

        def sums(start: int) -> tuple[np.ndarray, ...]:
            batch = slice(start, start + step)
            weights = patterns.weights[batch]
            signs = chunks_of_signs(patterns.codes[batch], summation.chunk_rows, n_chunks)
            rows = _dependence((*constants, places if n_linked else None), signs, len(weights))
            log_prediction[batch] = rows.log_prediction[:, :n_items]
            residual = rows.residual[:, :n_items]
            drift = rows.drift[:, :n_items]
            both = (residual.T * weights) @ residual + (drift.T * weights) @ drift
            return weights @ rows.evidence, both, (residual.T**2 * weights) @ residual**2

        for parts in parallel_map(sums, range(0, len(patterns.codes), step), n_items**2):
            for total, part in zip((evidence, products, squares), parts, strict=True):
                total += part
        return cls(pairs, evidence[: len(pairs)], products / np.sqrt(squares), log_prediction)
