"""The evidence for each pair of a model with an ability, and for the pairs that it lacks."""

from functools import partial
from typing import NamedTuple

import numpy as np

from itajax.data.patterns import Patterns
from itajax.data.signs import chunks_of_signs
from itajax.kernels.dependence import dependence
from itajax.models.distributions.ability import AbilitySLM
from itajax.runtime.programs import row_program
from itajax.runtime.shapes import padded
from itajax.runtime.threads import parallel_map

_ROWS_AT_ONCE = 512
_dependence = row_program(lambda *constants: partial(dependence, *constants))


class Dependence(NamedTuple):
    pairs: np.ndarray  # The relation's `direct_pairs`
    evidence: np.ndarray  # For each, the log-likelihood that its two items lose without it
    association: np.ndarray  # For all pairs of items, a z-score of what the model leaves over

    @classmethod
    def of(cls, model: AbilitySLM, patterns: Patterns) -> "Dependence":
        sums, pairs, m = model.summation, model.relation.direct_pairs, len(model.items)
        room = 1 if sums.constants.circuit is None else 2 * len(sums.constants.items)
        room *= 1 << (max(len(pairs) - 1, 0) // room).bit_length()
        places = padded(np.cumsum(model.relation.is_linked)[pairs] - 1, room).T
        constants, size = (sums.padded(model.parameters), sums.constants, places), sums.chunk_rows
        n_chunks = -(-_ROWS_AT_ONCE // size)

        def summed(start: int) -> list[np.ndarray]:
            codes, weights = (
                x[start:][: n_chunks * size] for x in (patterns.codes, patterns.weights)
            )
            found = _dependence(constants, chunks_of_signs(codes, size, n_chunks), len(codes))
            residual, drift = found.residual[:, :m], found.drift[:, :m]
            products = (residual.T * weights) @ residual + (drift.T * weights) @ drift
            return [weights @ found.evidence, products, (residual.T**2 * weights) @ residual**2]

        evidence, products, squares = np.zeros(room), np.zeros((m, m)), np.full((m, m), 0.25)
        for parts in parallel_map(summed, range(0, len(patterns.codes), n_chunks * size), m * m):
            for total, part in zip((evidence, products, squares), parts, strict=True):
                total += part
        return cls(pairs, evidence[: len(pairs)], products / np.sqrt(squares))
