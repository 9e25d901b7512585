"""Taking a quick way that may underflow, and paying for a safe way only when it does."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

import jax
import jax.numpy as jnp

Result = TypeVar("Result")

_is_marking = ContextVar("is_marking", default=False)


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


@contextmanager
def marking(is_on: bool) -> Iterator[None]:
    """Trace kernels that give NaN where a sum underflows, and so compile no safe way at all."""
    token = _is_marking.set(is_on)
    try:
        yield
    finally:
        _is_marking.reset(token)


def _marked(quick: Result, safe: jax.Array) -> Result:
    def mark(x: jax.Array) -> jax.Array:
        factor = jnp.broadcast_to(jnp.where(safe, 1, jnp.nan), x.shape)
        return x * factor.astype(x.dtype) if jnp.issubdtype(x.dtype, jnp.floating) else x

    return jax.tree.map(mark, quick)


def unless_underflowed(
    total: jax.Array, quickly: Callable[[], Result], safely: Callable[[], Result]
) -> Result:
    if _is_marking.get():
        return _marked(quickly(), is_safe(total).all())
    return jax.lax.cond(_all(is_safe(total)), quickly, safely)


def where_not_underflowed(total: jax.Array, quick: Result, safely: Callable[[], Result]) -> Result:
    """Decide for each row, along the last axes, so that no row's result depends on the others."""

    def choose(quick: jax.Array, safe: jax.Array) -> jax.Array:
        return jnp.where(jnp.broadcast_to(is_safe(total), quick.shape), quick, safe)

    if _is_marking.get():
        return _marked(quick, is_safe(total))
    return unless_underflowed(total, lambda: quick, lambda: jax.tree.map(choose, quick, safely()))
