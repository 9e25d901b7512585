"""Transitivity and contradictions for all tolerance levels at once."""

from __future__ import annotations

from functools import reduce
from operator import or_
from typing import TYPE_CHECKING

import jax.numpy as jnp
from jax import lax

from itajax.kernels.bits import gathered, pad_to_multiples, unpack

if TYPE_CHECKING:
    from jaxtyping import Array, Int32, UInt8

NEVER = 2**31 - 1
_PIVOTS = 8  # For each pass over the matrix, which is bound by memory
_BLOCK_PAIRS = 32  # Each respondent searches one block, and all go through the blocks together.


def minimax_closure(entry: Int32[Array, "item item"]) -> Int32[Array, "item item"]:
    """Give the level at which each pair enters the transitive closure.

    That is the least, over the paths from i to k, of the path's latest `entry`: Floyd and
    Warshall's algorithm, with several pivots to each pass over the matrix.
    """

    def through_pivots(block: Array, closure: Array) -> Array:
        start = block * _PIVOTS
        rows = lax.dynamic_slice_in_dim(closure, start, _PIVOTS, axis=0)
        columns = lax.dynamic_slice_in_dim(closure, start, _PIVOTS, axis=1)
        rows = lax.fori_loop(
            0,
            _PIVOTS,
            lambda k, rows: jnp.minimum(rows, jnp.maximum(rows[:, start + k, None], rows[None, k])),
            rows,
        )
        detours = (jnp.maximum(columns[:, k, None], rows[None, k]) for k in range(_PIVOTS))
        return reduce(jnp.minimum, detours, closure)

    padded = pad_to_multiples(entry, _PIVOTS, _PIVOTS, fill=NEVER)
    closure = lax.fori_loop(0, len(padded) // _PIVOTS, through_pivots, padded)
    return closure[: len(entry), : len(entry)]


def first_contradiction(
    right: UInt8[Array, "byte item"],
    wrong: UInt8[Array, "byte item"],
    entry: Int32[Array, "item item"],
    order: Int32[Array, " pair"],
) -> Int32[Array, "8 byte"]:
    """Give each respondent's least `entry[i, j]` with i wrong and j right, or `NEVER`.

    `order` is the argsort of the flattened `entry`.
    """
    return lax.platform_dependent(
        right, wrong, entry, order, cpu=first_by_running_or, default=first_by_minimum
    )


def first_by_minimum(right: Array, wrong: Array, entry: Array, order: Array) -> Array:
    """The GPU lowering: every respondent looks at every pair, one prerequisite at a time."""
    solved = unpack(right) > 0

    def look(first: Array, item: tuple[Array, Array]) -> tuple[Array, None]:
        failed, entries = item
        least = jnp.where(solved, entries[None, None, :], NEVER).min(-1)
        return jnp.where(unpack(failed) > 0, jnp.minimum(first, least), first), None

    return lax.scan(look, jnp.full((8, len(right)), NEVER, jnp.int32), (wrong.T, entry))[0]


def first_by_running_or(right: Array, wrong: Array, entry: Array, order: Array) -> Array:
    """The CPU lowering: find each respondent's block of pairs on the bits, then search it."""
    # Pair 0 is an item with itself, which nobody contradicts.
    blocks = pad_to_multiples(order, _BLOCK_PAIRS).reshape(-1, _BLOCK_PAIRS)
    prerequisites, dependents = jnp.divmod(blocks, len(entry))
    right_columns = right.T
    wrong_columns = wrong.T

    def try_block(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        block, consistent, survived = state
        clashes = gathered(wrong_columns, prerequisites[block]) & gathered(
            right_columns, dependents[block]
        )
        # Without the barrier XLA fuses the gathers into one scalar loop.
        consistent &= ~reduce(or_, jnp.unstack(lax.optimization_barrier(clashes)))
        return block + 1, consistent, survived + unpack(consistent).astype(jnp.int32)

    mixed = lax.reduce_or(right, (1,)) & lax.reduce_or(wrong, (1,))
    _, _, survived = lax.while_loop(
        lambda state: (state[0] < len(blocks) - 1) & (state[1].max() > 0),
        try_block,
        (jnp.int32(0), mixed, jnp.zeros((8, len(right)), jnp.int32)),
    )
    i, j = gathered(prerequisites, survived), gathered(dependents, survived)
    byte = jnp.arange(len(right), dtype=jnp.int32)[None, :, None]
    bit = jnp.arange(8, dtype=jnp.uint8)[:, None, None]
    clash = ((gathered(wrong, (byte, i)) & gathered(right, (byte, j))) >> bit) & 1
    return jnp.where(clash > 0, gathered(entry.ravel()[blocks], survived), NEVER).min(-1)
