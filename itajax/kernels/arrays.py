"""Small operations on arrays that several kernels share."""

import math
import sys

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

# An array that the host has planned. It is a NumPy array until `jit` takes it in.
Planned = Array | np.ndarray
Dtype = jax.typing.DTypeLike

# This stands for log 0. Infinity would give NaN in products with 0, and in differences.
LOG_ZERO = -1e30
# Log-probabilities this close are tied, so that rounding never picks the likeliest state.
TIE = 1e-9
# Probabilities are kept above this power of the least float, so that two can still be multiplied.
_FLOOR_POWER = 0.4


def dot(left: Planned, right: Planned) -> Array:
    """Multiply matrices in full precision. A GPU's default would round float32 to ten bits."""
    return jnp.matmul(left, right, precision=lax.Precision.HIGHEST)


def column_sums(values: Array) -> Array:
    """Sum over the first axis. On a CPU, XLA's own sum is slower when it fuses with a product."""
    return dot(jnp.ones(len(values), values.dtype), values)


def floor_of(dtype: Dtype) -> float:
    return float(jnp.finfo(dtype).tiny) ** _FLOOR_POWER


def lifted(probability: Array) -> Array:
    """Keep a probability just above 0, whose logarithm would give NaN in the products."""
    # Not a plain sum, which XLA would fold into the 1 of 1 - p; nor a maximum, which has no slope.
    lift = jnp.maximum(floor_of(probability.dtype) - probability, 0)
    return probability + lax.stop_gradient(lift)


def safe_log(probability: Array) -> Array:
    return jnp.log(lifted(probability))


def floored_log(probability: Array) -> Array:
    """Give float64's `safe_log` in any precision. Its gradient at 0 is 0."""
    is_zero = probability == 0
    floor = _FLOOR_POWER * math.log(sys.float_info.min)
    logarithm = jnp.log(jnp.where(is_zero, 1, probability))
    return jnp.where(is_zero, floor, jnp.maximum(logarithm, floor))


def taken(values: Array, places: Planned | None) -> Array:
    """Take some rows, or all if `places` is None. A place past the end gives zeros."""
    if places is None:
        return values
    return values.at[places].get(mode="fill", fill_value=0, wrap_negative_indices=False)


def spread(values: Array, places: Planned | None, n_rows: int) -> Array:
    """Undo `taken`: put each row at its place among zeros. Rows of one place are added."""
    if places is None:
        return values
    zeros = jnp.zeros((n_rows, *values.shape[1:]), values.dtype)
    if values.dtype == bool:
        return zeros.at[places].set(values, mode="drop", wrap_negative_indices=False)
    return zeros.at[places].add(values, mode="drop", wrap_negative_indices=False)


def first_true(flags: Array, dtype: Dtype, axis: int = 0) -> Array:
    """Find the first true flag, counting in floats: `argmax` is several times as slow on a CPU."""
    numbers = lax.broadcasted_iota(dtype, flags.shape, axis)
    return jnp.where(flags, numbers, flags.shape[axis] - 1).min(axis).astype(jnp.int32)


def next_power_of_two(number: int) -> int:
    return 1 << (number - 1).bit_length()
