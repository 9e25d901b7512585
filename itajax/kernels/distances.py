"""Hamming distances between answers and states. Only answered items count."""

from __future__ import annotations

from typing import TYPE_CHECKING

import jax.numpy as jnp
from jax import lax

from itajax.kernels import circuits
from itajax.kernels.arrays import dot, spread

if TYPE_CHECKING:
    from jaxtyping import Array, Float, Int


def distances_to_list(
    states: Float[Array, "state item"], answers: Int[Array, "chunk item row"]
) -> tuple[Float[Array, "chunk row"], Float[Array, " state"]]:
    """Give the distance from each row to its nearest state, and the other way round.

    Rows without any answers are nobody's nearest.
    """

    def look(nearest: Array, chunk: Array) -> tuple[Array, Array]:
        solved = (chunk > 0).sum(0, keepdims=True).astype(states.dtype)
        distances = solved - dot(states, chunk.astype(states.dtype))
        to_rows = jnp.where((chunk != 0).any(0, keepdims=True), distances, jnp.inf).min(1)
        return jnp.minimum(nearest, to_rows), distances.min(0)

    of_states, of_rows = lax.scan(look, jnp.full(len(states), jnp.inf, states.dtype), answers)
    return of_rows, of_states


def distance_by_circuit(circuit: circuits.Circuit, answers: Int[Array, "item row"]) -> Array:
    """Give the distance from each row to its nearest state.

    The circuit must have room for a class for each item.
    """
    agreement = spread(answers.astype(jnp.float32), circuit.class_index, len(answers))
    inputs = circuits.log_inputs(agreement, jnp.zeros_like(agreement))
    best, _ = circuits.evaluate(circuits.LOG_MAX, circuit, inputs)
    return (answers > 0).sum(0) - best
