"""Kernels as host functions: NumPy in and out, in float64, with no global setting changed."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from itajax.runtime.devices import scoring_precision

# XLA would split each small loop body over its own threads, which only gets in the way of ours.
_ONE_THREAD = {"xla_disable_hlo_passes": "cpu-parallel-task-assigner"}


def program(
    kernel: Callable[..., Any], *, threaded: bool = False, scores: bool = False, **jit: Any
) -> Callable[..., Any]:
    """Compile `kernel` on first use. Pass `threaded` if `parallel_map` spreads its calls.

    A kernel that `scores` gets its floats in the precision that the user has chosen.
    """

    def narrowed(*arguments: Any) -> Any:
        def narrow(x: jax.Array) -> jax.Array:
            return x.astype(np.float32) if x.dtype == np.float64 else x

        return kernel(*jax.tree.map(narrow, arguments))

    options = _ONE_THREAD if threaded else None
    wide = jax.jit(kernel, compiler_options=options, **jit)
    narrow = jax.jit(narrowed, compiler_options=options)

    def run(*arguments: Any, **keywords: Any) -> Any:
        compiled = narrow if scores and scoring_precision() == "float32" else wide
        with jax.enable_x64(True), jax.numpy_dtype_promotion("standard"):
            return jax.tree.map(np.asarray, compiled(*arguments, **keywords))

    return run
