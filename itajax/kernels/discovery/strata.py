"""Each pair's 2 × 2 table, split by what each row's other answers predict for its two items."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax

if TYPE_CHECKING:
    from jaxtyping import Array, Float, Int

# Predictions are rounded to these many standard deviations from their mean.
CENTRES = np.linspace(-1.8, 1.8, 7)
N_BINS = len(CENTRES)


class Predictor(NamedTuple):
    """Ridge regressions of each item on all others, with missing answers at their item's mean."""

    mean: Any
    precision: Any  # The inverse of the cross-products plus the ridge
    spread: Any  # For each (i, j), of the prediction of i from all items but j


def stratified_tables(
    predictor: Predictor,
    answers: Int[Array, "chunk item row"],
    weights: Float[Array, "chunk row"],
    left_out: Float[Array, "chunk row"],
    n_chunks: Int[Array, ""],
) -> Float[Array, "pair bin bin 2 2"]:
    """For the pairs i < j, weigh the rows by their bins for i and j, and their answers to them.

    A row's bins must not depend on its own answers to the pair, or errors would leak into them. So
    both items are taken out of the regression, and so is the weight `left_out` of the row, each
    in closed form.
    """
    mean, precision, spread = predictor
    i, j = np.triu_indices(len(mean), 1)
    step = CENTRES[1] - CENTRES[0]

    def add_chunk(chunk: Array, tables: Array) -> Array:
        signs = answers[chunk]
        weight = weights[chunk]
        centred = jnp.where(signs != 0, (signs > 0) - mean[:, None], 0)
        pulls = jnp.matmul(precision, centred, precision=lax.Precision.HIGHEST)
        own = left_out[chunk][None]
        residuals = pulls / (1 - own * (pulls * centred).sum(0, keepdims=True))
        pulls *= own
        diagonal = jnp.diagonal(precision)[:, None] + pulls * residuals
        between = precision[i, j][:, None] + pulls[i] * residuals[j]
        determinant = diagonal[i] * diagonal[j] - between**2

        def bin_of(item: np.ndarray, other: np.ndarray) -> Array:
            miss = (diagonal[other] * residuals[item] - between * residuals[other]) / determinant
            steps = (centred[item] - miss) * (1 / (step * spread[item, other]))[:, None]
            return jnp.clip(steps + N_BINS / 2, 0, N_BINS - 1).astype(jnp.int32)

        pair = jnp.arange(len(i), dtype=jnp.int32)[:, None]
        stratum = (pair * N_BINS + bin_of(i, j)) * N_BINS + bin_of(j, i)
        # A missing answer sends the row to a cell past the end, which drops it.
        cell = jnp.where(signs == 0, jnp.int32(tables.size), (signs > 0).astype(jnp.int32))
        places = 4 * stratum + 2 * cell[i] + cell[j]
        return tables.at[places].add(jnp.broadcast_to(weight, places.shape), mode="drop")

    tables = jnp.zeros(len(i) * N_BINS**2 * 4, weights.dtype)
    return lax.fori_loop(0, n_chunks, add_chunk, tables).reshape(-1, N_BINS, N_BINS, 2, 2)
