"""Taking a quick way that may underflow, and paying for a safe way only when it does."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array

from itajax.kernels.arrays import floor_of

# A sum is raised to this share of the floor at least. Its square is still above the least float.
_BELOW_FLOOR = 1e-3


def is_clear_of_underflow(total: Array) -> Array:
    """Tell where a sum of scaled terms leaves room below it for the terms that matter."""
    return total > floor_of(total.dtype)


def above_underflow(total: Array) -> Array:
    """Keep a sum that has underflowed above 0, so that no derivative of the quick way is NaN."""
    return jnp.maximum(total, _BELOW_FLOOR * floor_of(total.dtype))


def marked[Result](quick: Result, is_safe: Array) -> Result:
    """Give NaN where the quick way was not safe, so that the caller can take the safe way later."""

    def mark(values: Array) -> Array:
        if not jnp.issubdtype(values.dtype, jnp.floating):
            return values
        factor = jnp.where(is_safe, 1, jnp.nan).astype(values.dtype)
        return values * jnp.broadcast_to(factor, values.shape)

    return jax.tree.map(mark, quick)


def unless_underflowed[Result](
    is_safe: Array, quickly: Callable[[], Result], safely: Callable[[], Result]
) -> Result:
    """Decide for all rows at once."""
    return jax.lax.cond(_all(is_safe), quickly, safely)


def where_not_underflowed[Result](
    is_safe: Array, quick: Result, safely: Callable[[], Result]
) -> Result:
    """Decide for each row, along the last axes, so that no row's result depends on the others."""

    def choose(quick: Array, safe: Array) -> Array:
        return jnp.where(jnp.broadcast_to(is_safe, quick.shape), quick, safe)

    return unless_underflowed(is_safe, lambda: quick, lambda: jax.tree.map(choose, quick, safely()))


@jax.custom_batching.custom_vmap
def _all(flags: Array) -> Array:
    return flags.all()


@_all.def_vmap
def _all_of_the_batch(size: int, is_batched: list[bool], flags: Array) -> tuple[Array, bool]:
    """With one decision for the whole batch, `vmap` keeps the branches and does not run both."""
    return _all(flags), False
