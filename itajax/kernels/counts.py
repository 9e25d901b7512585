"""DᵀD from bit-packed answers."""

from __future__ import annotations

from functools import reduce
from operator import add, or_
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from itajax.kernels.bits import pad_to_multiples, unpack
from itajax.kernels.tiles import GROUP_WORDS, tiling

if TYPE_CHECKING:
    from jaxtyping import Array, Float, Int32, UInt8

_WEIGHTED_CHUNK_BYTES = 128  # A thousand rows: enough for the product to run at full speed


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
    n_tiles, tile = tiling(n_items)
    parities, solved, n_groups = _running_parities(pad_to_multiples(bits, 1, n_tiles * tile))

    def fill_tile(both: Array, corner: Array) -> tuple[Array, None]:
        row, column = corner

        def add_group(group: Array, total: Array) -> Array:
            words = lax.dynamic_index_in_dim(parities, group, axis=1, keepdims=False)
            left, right = (lax.dynamic_slice_in_dim(words, at, tile, 1) for at in (row, column))
            # With the slices fused into it, the update is not vectorised.
            return total + _distances(*lax.optimization_barrier((left, right)))

        zeros = jnp.zeros((tile, tile), parities.dtype)
        distances = lax.fori_loop(jnp.int32(0), n_groups, add_group, zeros).astype(jnp.int32)
        left, right = (lax.dynamic_slice_in_dim(solved, start, tile) for start in (row, column))
        block = (left[:, None] - distances + right[None, :]) >> 1
        both = lax.dynamic_update_slice(both, block, (row, column))
        return lax.dynamic_update_slice(both, block.T, (column, row)), None

    corners = jnp.asarray(tile * np.transpose(np.triu_indices(n_tiles)), jnp.int32)
    both, _ = lax.scan(fill_tile, jnp.zeros((n_tiles * tile,) * 2, jnp.int32), corners)
    return both[:n_items, :n_items]


def _running_parities(bits: UInt8[Array, "byte item"]) -> tuple[Array, Array, Array]:
    """Join the bytes into groups of words, and XOR each word with those before it in its group.

    Also count each column's bits, and the groups up to the last with any: padding costs nothing.
    """
    word = jax.dtypes.canonicalize_dtype(np.uint64)  # 32 bits unless x64 is on
    n_items = bits.shape[1]
    padded = pad_to_multiples(bits, word.itemsize * GROUP_WORDS)

    slabs = padded.reshape(-1, word.itemsize, GROUP_WORDS, n_items).transpose(1, 2, 0, 3)
    words = reduce(or_, (slabs[k].astype(word) << 8 * k for k in range(word.itemsize)))

    def add_words(so_far: tuple[Array, Array], words: Array) -> tuple[tuple[Array, Array], Array]:
        parity = so_far[0] ^ words
        return (parity, so_far[1] + lax.population_count(words)), parity

    (_, counts), parities = lax.scan(add_words, (jnp.zeros_like(words[0]),) * 2, words)
    numbers = jnp.arange(1, len(counts) + 1, dtype=jnp.int32)
    return parities, counts.sum(0, dtype=jnp.int32), jnp.where(counts.any(1), numbers, 0).max()


def _distances(left: Array, right: Array) -> Array:
    """Count the differing bits of each pair of columns, given the running parities of their words.

    A binary counter's total is its last parity plus twice its carries, and a carry is a fall of
    the parity from 1 to 0. Two steps hold at most one fall, so one word marks the carries of two.
    """
    parity = [left[k][:, None] ^ right[k][None, :] for k in range(GROUP_WORDS)]
    steps = zip(parity[::2], parity[1::2], parity[2::2], strict=False)
    carries = [(before | between) ^ (between & after) for before, between, after in steps]
    return 2 * _count_bits(carries) + lax.population_count(parity[-1])


def _count_bits(words: list[Array]) -> Array:
    """Add up the words' popcounts. Full adders turn three words into two, and cost less."""
    carries = []
    while len(words) >= 3:
        a, b, c, *words = words
        words.append(a ^ b ^ c)
        carries.append((a & b) | ((a ^ b) & c))
    count = reduce(add, map(lax.population_count, words))
    return count + 2 * _count_bits(carries) if carries else count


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
