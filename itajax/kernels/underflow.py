"""Taking a quick way that may underflow, and paying for a safe way only when it does."""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp

Result = TypeVar("Result")


@jax.custom_batching.custom_vmap
def _all(flags: jax.Array) -> jax.Array:
    return flags.all()


@_all.def_vmap
def _all_of_the_batch(size: int, is_batched: Any, flags: jax.Array) -> tuple[jax.Array, bool]:
    """With one decision for the whole batch, `vmap` keeps the branches and does not run both."""
    return _all(flags), False


def is_safe(total: jax.Array) -> jax.Array:
    """Tell where a sum of scaled terms leaves room below it for the terms that matter."""
    return total > jnp.finfo(total.dtype).tiny ** 0.4


def unless_underflowed(
    total: jax.Array, quickly: Callable[[], Result], safely: Callable[[], Result]
) -> Result:
    return jax.lax.cond(_all(is_safe(total)), quickly, safely)


def where_not_underflowed(total: jax.Array, quick: Result, safely: Callable[[], Result]) -> Result:
    """Decide for each row, along the last axes, so that no row's result depends on the others."""

    def choose(quick: jax.Array, safe: jax.Array) -> jax.Array:
        return jnp.where(jnp.broadcast_to(is_safe(total), quick.shape), quick, safe)

    return unless_underflowed(total, lambda: quick, lambda: jax.tree.map(choose, quick, safely()))
