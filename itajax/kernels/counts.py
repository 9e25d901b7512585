"""DᵀD from bit-packed answers."""

from __future__ import annotations

from functools import reduce
from itertools import accumulate
from operator import add, or_, xor
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from itajax.kernels.bits import pad_to_multiples, unpack

if TYPE_CHECKING:
    from jaxtyping import Array, Float, Int32, UInt8

# XLA vectorises the tile update only from about this many unrolled words. It must be odd.
_GROUP_WORDS = 17
_LARGEST_TILE = 64
_WEIGHTED_CHUNK_BYTES = 128


def gram(bits: UInt8[Array, "byte item"]) -> Int32[Array, "item item"]:
    """Count, for each pair of items, the respondents who solved both. Exact below 2**31 rows."""
    return lax.platform_dependent(bits, cpu=gram_by_popcount, default=gram_by_product)


def gram_by_product(bits: UInt8[Array, "byte item"]) -> Int32[Array, "item item"]:
    """The GPU lowering: one int8 matrix product."""
    answers = unpack(bits).astype(jnp.int8).reshape(-1, bits.shape[1])
    return jnp.matmul(answers.T, answers, preferred_element_type=jnp.int32)


def gram_by_popcount(bits: UInt8[Array, "byte item"]) -> Int32[Array, "item item"]:
    """The CPU lowering: Hamming distances between columns, one cache-sized tile at a time."""
    n_items = bits.shape[1]
    n_tiles = -(-n_items // _LARGEST_TILE)
    tile = -(-n_items // (8 * n_tiles)) * 8
    words = _word_groups(pad_to_multiples(bits, 1, n_tiles * tile))
    solved = lax.population_count(words).sum((0, 1), dtype=jnp.int32)
    # Groups of padding at the end cost nothing.
    n_groups = jnp.max(jnp.where(words.max((1, 2)) > 0, jnp.arange(len(words)) + 1, 0))
    parities = jnp.stack(list(accumulate(jnp.unstack(words, axis=1), xor)), axis=1)
    tiles = parities.reshape(-1, _GROUP_WORDS, n_tiles, tile).transpose(2, 0, 1, 3)

    def fill_tile(distances: Array, position: Array) -> tuple[Array, None]:
        row, column = position
        block = lax.fori_loop(
            0,
            n_groups,
            lambda group, total: total + _distances(tiles[row, group], tiles[column, group]),
            jnp.zeros((tile, tile), words.dtype),
        ).astype(jnp.int32)
        distances = lax.dynamic_update_slice(distances, block, (row * tile, column * tile))
        return lax.dynamic_update_slice(distances, block.T, (column * tile, row * tile)), None

    upper = jnp.asarray(np.transpose(np.triu_indices(n_tiles)), jnp.int32)
    distances, _ = lax.scan(fill_tile, jnp.zeros((n_tiles * tile,) * 2, jnp.int32), upper)
    return ((solved[:, None] - distances + solved[None, :]) >> 1)[:n_items, :n_items]


def _word_groups(bits: UInt8[Array, "byte item"]) -> Array:
    """Join bytes into the widest words that the current precision allows."""
    word = jax.dtypes.canonicalize_dtype(np.uint64)
    padded = pad_to_multiples(bits, word.itemsize * _GROUP_WORDS)
    slabs = padded.reshape(-1, word.itemsize, _GROUP_WORDS, bits.shape[1])
    return reduce(or_, (slabs[:, k].astype(word) << 8 * k for k in range(word.itemsize)))


def _distances(left: Array, right: Array) -> Array:
    """Count the differing bits of each pair of columns, given the running parities of their words.

    A binary counter's total is its last parity plus twice its carries, and a carry is a fall of
    the parity from 1 to 0. Two steps hold at most one fall, so one popcount serves two words.
    """
    parity = [left[k][:, None] ^ right[k][None, :] for k in range(_GROUP_WORDS)]
    carries = (
        lax.population_count((before & ~between) | (between & ~after))
        for before, between, after in zip(parity[::2], parity[1::2], parity[2::2], strict=False)
    )
    return 2 * reduce(add, carries) + lax.population_count(parity[-1])


def weighted_gram(
    bits: UInt8[Array, "byte item"], weights: Float[Array, "8 byte"]
) -> Float[Array, "item item"]:
    """Sum, for each pair of items, the weights of the respondents who solved both."""
    n_items = bits.shape[1]
    chunk = min(len(bits), _WEIGHTED_CHUNK_BYTES)

    def add_chunk(total: Array, rows: tuple[Array, Array]) -> tuple[Array, None]:
        answers = unpack(rows[0]).astype(weights.dtype).reshape(-1, n_items)
        weighted = answers * rows[1].T.reshape(-1, 1)
        return total + jnp.matmul(weighted.T, answers, precision=lax.Precision.HIGHEST), None

    chunks = (
        pad_to_multiples(bits, chunk).reshape(-1, chunk, n_items),
        pad_to_multiples(weights.T, chunk).reshape(-1, chunk, 8),
    )
    return lax.scan(add_chunk, jnp.zeros((n_items, n_items), weights.dtype), chunks)[0]
