"""Answers as bits: eight respondents share a byte.

Bit k of `bits[g, i]` is the answer of respondent `k * len(bits) + g` to item i. Packing is then
eight additions of contiguous slabs, whatever the memory layout of the answers.
"""

from __future__ import annotations

from functools import reduce
from operator import or_
from typing import TYPE_CHECKING

import jax.numpy as jnp

from itajax.kernels.arrays import Planned

if TYPE_CHECKING:
    from jaxtyping import Array, Bool, UInt8


def pack(flags: Bool[Array, "row item"]) -> UInt8[Array, "byte item"]:
    slabs = pad_to_multiples(flags, 8).reshape(8, -1, flags.shape[1]).astype(jnp.uint8)
    return reduce(or_, (slab << bit for bit, slab in enumerate(slabs)))


def unpack(bits: UInt8[Array, "byte *rest"]) -> UInt8[Array, "8 byte *rest"]:
    shifts = jnp.arange(8, dtype=jnp.uint8).reshape(8, *[1] * bits.ndim)
    return (bits[None] >> shifts) & 1


def pad_to_multiples(array: Array, *multiples: int, fill: float = 0) -> Array:
    """Pad the leading axes at their ends, each to a multiple of its own number."""
    ends = [(0, -size % multiple) for size, multiple in zip(array.shape, multiples, strict=False)]
    return jnp.pad(array, ends + [(0, 0)] * (array.ndim - len(ends)), constant_values=fill)


def gathered(array: Planned, index: Planned | tuple[Array, ...]) -> Array:
    """Index without checks, by positions that are known to be within the array."""
    return jnp.asarray(array).at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)
