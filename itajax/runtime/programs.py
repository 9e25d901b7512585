"""Kernels as host functions: NumPy in and out, in float64, with no global setting changed."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache, partial
from threading import Lock
from typing import Any

import jax
import numpy as np

from itajax.kernels.chunks import map_chunks
from itajax.runtime.devices import on_cpu, scope
from itajax.runtime.sharding import joined, layout_of, per_shard, shard

# XLA would split each small loop body over its own threads, which only gets in the way of ours.
_ONE_THREAD = {"xla_disable_hlo_passes": "cpu-parallel-task-assigner"}
# This saves about a fifth of the time to compile for a CPU, and makes the programs slower.
_HASTY: dict[str, Any] = {"xla_backend_optimization_level": 1}
_UNOPTIMISED = "jax_disable_most_optimizations"

_is_hasty = ContextVar("is_hasty", default=False)


@contextmanager
def compiling_hastily(is_on: bool) -> Iterator[None]:
    """For jobs so small that compiling takes most of their time."""
    token = _is_hasty.set(is_on and on_cpu() and not jax.config.values[_UNOPTIMISED])
    try:
        yield
    finally:
        _is_hasty.reset(token)


@cache
def program(
    kernel: Callable[..., Any], *, threaded: bool = False, **jit: Any
) -> Callable[..., Any]:
    """Compile `kernel` on first use. Pass `threaded` if `parallel_map` spreads its calls."""
    options = _ONE_THREAD if threaded else {}
    variants = [
        jax.jit(kernel, compiler_options=x or None, **jit) for x in (options, options | _HASTY)
    ]
    locks: dict[int, Lock] = {}
    known: set[int] = set()

    def run(*arguments: Any) -> Any:
        # Threads that met a new shape together would each compile it.
        is_hasty = _is_hasty.get()
        shapes = hash((is_hasty, *(getattr(x, "shape", None) for x in jax.tree.leaves(arguments))))
        with scope():
            with locks.setdefault(shapes, Lock()) if shapes not in known else nullcontext():
                found = variants[is_hasty](*arguments)
                known.add(shapes)
            return jax.tree.map(np.asarray, found)

    return run


def sharded_program(
    kernel: Callable[..., Any], n_static: int = 0, may_underflow: bool = False
) -> Callable[..., Any]:
    """Like `program`, for arguments that may be sharded. Results have a first axis of shards.

    The call takes a `precision` for its floats. Underflow is rare, so a kernel's safe way is
    compiled only once some result needs it. Such a kernel takes the keyword `marks_underflow`.
    """

    def whole(layouts: tuple[Any, ...], precision: str, is_quick: bool, *arguments: Any) -> Any:
        def cast(x: jax.Array) -> jax.Array:
            return x.astype(precision) if x.dtype == np.float64 else x

        keywords = {"marks_underflow": is_quick} if may_underflow else {}
        bound = partial(kernel, *arguments[:n_static], **keywords)
        on_shards = per_shard(bound, layouts) if any(layouts) else bound
        return on_shards(*jax.tree.map(cast, arguments[n_static:]))

    whole.__name__ = kernel.__name__
    compiled = program(whole, threaded=True, static_argnums=range(3 + n_static))

    def mended(quick: np.ndarray, safe: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(quick), safe, quick) if quick.dtype.kind == "f" else safe

    def run(*arguments: Any, precision: str = "float64") -> Any:
        layouts = tuple(map(layout_of, arguments[n_static:]))
        found = compiled(layouts, precision, may_underflow, *arguments)
        if may_underflow and _is_marked(jax.tree.leaves(found)):
            found = jax.tree.map(mended, found, compiled(layouts, precision, False, *arguments))
        return found if any(layouts) else jax.tree.map(lambda x: x[None], found)

    return run


def _is_marked(results: list[np.ndarray]) -> bool:
    """Look for the NaN of an underflow. It must reach a float result with the fewest axes."""
    floats = [x for x in results if x.dtype.kind == "f"]
    return any(np.isnan(x).any() for x in floats if x.ndim == min(map(np.ndim, floats)))


@cache
def row_program(prepare: Callable[..., Any], may_underflow: bool = False) -> Callable[..., Any]:
    """Turn a kernel on one chunk of signs into a call on many, whose results have rows first.

    `prepare` makes that kernel from the call's constants.
    """

    def on_chunks(constants: Any, answers: Any, n_chunks: Any, **keywords: bool) -> Any:
        return map_chunks(prepare(*constants, **keywords), answers, n_chunks)

    compiled = sharded_program(on_chunks, may_underflow=may_underflow)

    def run(constants: Any, answers: Any, n_rows: int, precision: str = "float64") -> Any:
        size, answers = answers.shape[-1], shard(answers)
        layout = layout_of(answers)
        n_shards = layout.mesh.size if layout else 1

        def in_order(shards: np.ndarray) -> np.ndarray:
            by_chunk = shards.reshape(*shards.shape[:-1], len(answers) // n_shards, size)
            rows = joined(by_chunk, shards.ndim - 2)
            return rows.reshape(*rows.shape[:-2], len(answers) * size)[..., :n_rows].T

        found = compiled(constants, answers, -(-n_rows // (size * n_shards)), precision=precision)
        return jax.tree.map(in_order, found)

    return run
