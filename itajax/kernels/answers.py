"""What answers say about mastery, whatever the distribution of the states.

Kernels take answers as signs: 1 for right, -1 for wrong and 0 for missing, so that padding with
zeros adds nothing.
"""

from __future__ import annotations

import math
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jax import lax

from itajax.kernels.bits import pad_to_multiples

if TYPE_CHECKING:
    from jaxtyping import Array, Float, Int

Sums = TypeVar("Sums")


class Evidence(NamedTuple):
    """log P(answers | state) is `base` plus the `gain` of each item in the state."""

    base: Float[Array, " row"]
    gain: Float[Array, "item row"]


def signs(responses: Float[Array, "*cell"]) -> Int[Array, "*cell"]:
    responses = jnp.asarray(responses)
    return (responses == 1).astype(jnp.int8) - (responses == 0).astype(jnp.int8)


def chunked(rows: Array, size: int) -> Array:
    """Cut the first axis into chunks, and move the rows of each to its last axis."""
    padded = pad_to_multiples(rows, size)
    return jnp.moveaxis(padded.reshape(-1, size, *rows.shape[1:]), 1, -1)


def column_sums(values: Float[Array, "item row"]) -> Float[Array, " row"]:
    """Sum over the items. On a CPU, XLA's own sum is slower when it fuses with a product."""
    return jnp.matmul(jnp.ones(len(values), values.dtype), values, precision=lax.Precision.HIGHEST)


def lifted(probability: Array) -> Array:
    """Keep a probability just above 0, whose logarithm would give NaN in the products."""
    # Not a plain sum, which XLA would fold into the 1 of 1 - p; nor a maximum, which has no slope.
    lift = jnp.maximum(jnp.finfo(probability.dtype).tiny ** 0.4 - probability, 0)
    return probability + lax.stop_gradient(lift)


def safe_log(probability: Array) -> Array:
    return jnp.log(lifted(probability))


def floored_log(probability: Array) -> Array:
    """Give float64's `safe_log` in any precision, where no slope is needed."""
    return jnp.maximum(jnp.log(probability), 0.4 * math.log(sys.float_info.min))


def evidence(
    beta: Float[Array, " item"],
    eta: Float[Array, " item"],
    answers: Int[Array, "item row"],
    log: Callable[[Array], Array] = safe_log,
) -> Evidence:
    def by_sign(if_right: Array, if_wrong: Array) -> Array:
        return jnp.where(
            answers > 0, if_right[:, None], jnp.where(answers < 0, if_wrong[:, None], 0)
        )

    guess, fail = log(eta), log(1 - eta)
    return Evidence(by_sign(guess, fail).sum(0), by_sign(log(1 - beta) - guess, log(beta) - fail))


def by_answer(
    answers: Array, has: Array, lacks: Array, weights: Array
) -> tuple[Array, Array, Array, Array]:
    """Sum the chances of mastering and not mastering into slips, solves, guesses and fails."""

    def total(where: Array, chances: Array) -> Array:
        return jnp.matmul(jnp.where(where, chances, 0), weights, precision=lax.Precision.HIGHEST)

    right, wrong = answers > 0, answers < 0
    return total(wrong, has), total(right, has), total(right, lacks), total(wrong, lacks)


def sum_over_chunks(
    count: Callable[[Array, Array], tuple[Array, Sums]],
    answers: Int[Array, "chunk item row"],
    weights: Float[Array, "chunk row"],
    n_chunks: Int[Array, ""] | None,
) -> tuple[Float[Array, "chunk row"], Sums]:
    """Keep the first result of `count` for each chunk, and add up its others."""
    # Reverse mode would otherwise keep every chunk. This also traces `count` only once.
    count = jax.checkpoint(count)

    def add_chunk(index: Array, so_far: tuple[Array, Sums]) -> tuple[Array, Sums]:
        rows, sums = count(answers[index], weights[index])
        return so_far[0].at[index].set(rows), jax.tree.map(jnp.add, so_far[1], sums)

    zeros = jax.tree.map(jnp.zeros_like, jax.eval_shape(count, answers[0], weights[0])[1])
    end = len(answers) if n_chunks is None else n_chunks
    return lax.fori_loop(0, end, add_chunk, (jnp.zeros_like(weights), zeros))


def map_chunks(
    describe: Callable[[Array], Sums],
    answers: Int[Array, "chunk item row"],
    n_chunks: Int[Array, ""] | int,
) -> Sums:
    """Apply `describe` to the first `n_chunks`, and join its results along their last axes."""
    size, describe = answers.shape[-1], jax.jit(describe)  # So that it is traced only once

    def fill(index: Array, found: Sums) -> Sums:
        def place(whole: Array, part: Array) -> Array:
            return lax.dynamic_update_slice_in_dim(whole, part, index * size, part.ndim - 1)

        return jax.tree.map(place, found, describe(answers[index]))

    def room(part: Array) -> Array:
        return jnp.zeros((*part.shape[:-1], len(answers) * size), part.dtype)

    return lax.fori_loop(
        0, n_chunks, fill, jax.tree.map(room, jax.eval_shape(describe, answers[0]))
    )


def correct_rates(
    beta: Float[Array, " item"],
    eta: Float[Array, " item"],
    pi: Float[Array, " state"],
    states: Float[Array, "state item"],
) -> Float[Array, " item"]:
    """The correct response model: each item's chance of a right answer."""
    return eta + (1 - beta - eta) * jnp.matmul(pi, states, precision=lax.Precision.HIGHEST)
