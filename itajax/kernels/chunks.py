"""Working through many rows a chunk at a time, so that memory does not grow with them.

Within a chunk the rows lie along the last axis, where XLA vectorises.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
from jax import lax

from itajax.kernels.arrays import next_power_of_two
from itajax.kernels.bits import pad_to_multiples

if TYPE_CHECKING:
    from jaxtyping import Array, Float, Int


# Each cell takes a few arrays of eight bytes, and the data need room too.
_BYTES_PER_CELL = 128
_USUAL_DEVICE_BYTES = 2**33  # For a device that does not tell its memory
# Fewer rows than this leave vector units idle, and a GPU gains nothing from more.
LEAST_CHUNK_ROWS = 32
MOST_CHUNK_ROWS = 2**15


def chunk_room(device: jax.Device | None = None) -> int | None:
    """Tell how many cells a chunk may have in an accelerator's memory; None on a CPU."""
    device = device or jax.local_devices()[0]
    if device.platform == "cpu":
        return None
    memory = (device.memory_stats() or {}).get("bytes_limit", _USUAL_DEVICE_BYTES)
    return next_power_of_two(memory // _BYTES_PER_CELL + 1) // 2


def rows_within(room: int, cells_per_row: int, most: int = MOST_CHUNK_ROWS) -> int:
    """Tell how many rows of a chunk fit into so many cells."""
    return min(max(room // next_power_of_two(cells_per_row), LEAST_CHUNK_ROWS), most)


def chunked(rows: Array, size: int) -> Array:
    """Cut the first axis into chunks, and move the rows of each to its last axis."""
    padded = pad_to_multiples(rows, size)
    return jnp.moveaxis(padded.reshape(-1, size, *rows.shape[1:]), 1, -1)


def sum_over_chunks[Tree](
    count: Callable[[Array, Array], tuple[Array, Tree]],
    answers: Int[Array, "chunk item row"],
    weights: Float[Array, "chunk row"],
    n_chunks: Int[Array, ""] | None = None,
) -> tuple[Float[Array, "chunk row"], Tree]:
    """Keep the first result of `count` for each of the first `n_chunks`, and add up its others."""
    # Reverse mode would otherwise keep every chunk. This also traces `count` only once.
    count = jax.checkpoint(count)

    def add_chunk(index: Array, so_far: tuple[Array, Tree]) -> tuple[Array, Tree]:
        all_rows, totals = so_far
        rows, sums = count(answers[index], weights[index])
        return all_rows.at[index].set(rows), jax.tree.map(jnp.add, totals, sums)

    _, shapes = jax.eval_shape(count, answers[0], weights[0])
    start = jnp.zeros_like(weights), jax.tree.map(jnp.zeros_like, shapes)
    return lax.fori_loop(0, len(answers) if n_chunks is None else n_chunks, add_chunk, start)


def map_chunks[Result](
    describe: Callable[[Array], Result],
    answers: Int[Array, "chunk item row"],
    n_chunks: Int[Array, ""] | int,
) -> Result:
    """Apply `describe` to the first `n_chunks`, and join its results along their last axes."""
    size = answers.shape[-1]
    describe = jax.jit(describe)  # So that it is traced only once

    def fill(index: Array, results: Result) -> Result:
        def place(whole: Array, part: Array) -> Array:
            return lax.dynamic_update_slice_in_dim(whole, part, index * size, part.ndim - 1)

        return jax.tree.map(place, results, describe(answers[index]))

    def room_for(part: Array) -> Array:
        return jnp.zeros((*part.shape[:-1], len(answers) * size), part.dtype)

    shapes = jax.eval_shape(describe, answers[0])
    return lax.fori_loop(0, n_chunks, fill, jax.tree.map(room_for, shapes))


def map_rows[Tree, Result](describe: Callable[[Tree], Result], rows: Tree, size: int) -> Result:
    """Apply `describe` to `size` rows at a time. Here all arrays have their rows first.

    The number of rows may be symbolic, as under `jax.export`.
    """
    n_rows = jax.tree.leaves(rows)[0].shape[0]
    if not jax.export.is_symbolic_dim(n_rows):
        size = max(min(size, n_rows), 1)
    n_padded = jax.core.max_dim(n_rows, size)
    padded = jax.tree.map(lambda array: _with_rows(array, n_padded), rows)
    # Reverse mode would otherwise keep every chunk.
    describe = jax.checkpoint(describe)

    def chunk_at(start: Array | int) -> Tree:
        return jax.tree.map(lambda array: lax.dynamic_slice_in_dim(array, start, size), padded)

    def fill(results: Result, start: Array) -> tuple[Result, None]:
        """JAX moves a last chunk that would overhang back, so it overlaps the one before."""

        def place(whole: Array, part: Array) -> Array:
            return lax.dynamic_update_slice_in_dim(whole, part, start, 0)

        return jax.tree.map(place, results, describe(chunk_at(start))), None

    def room_for(part: Array) -> Array:
        return jnp.zeros((n_padded, *part.shape[1:]), part.dtype)

    starts = size * jnp.arange((n_padded + size - 1) // size)
    shapes = jax.eval_shape(describe, chunk_at(0))
    results, _ = lax.scan(fill, jax.tree.map(room_for, shapes), starts)
    return jax.tree.map(lambda array: array[:n_rows], results)


def _with_rows(array: Array, n_rows: int) -> Array:
    ends = [(0, n_rows - array.shape[0])] + [(0, 0)] * (array.ndim - 1)
    return jnp.pad(array, ends)
