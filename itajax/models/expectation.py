"""The E-step of any model, for a batch of parameter points: spread over rows and over points."""

from collections.abc import Callable, Sequence
from itertools import product
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from itajax.data.patterns import Patterns
from itajax.data.signs import chunks_of_signs
from itajax.models.engine import Engine, Expected
from itajax.runtime.devices import accelerator_cells, local_devices, on_cpu
from itajax.runtime.programs import sharded_program
from itajax.runtime.shapes import bucket, chunk_bucket, fine_bucket, padded
from itajax.runtime.sharding import kept, spread
from itajax.runtime.threads import n_threads, parallel_map

_CELLS_WORTH_THREADS = 2**19
_CELLS_ON_A_CPU = 2**15
_MOST_POINTS_PER_CALL = 512


def _expect_points(
    expect: Callable[..., Expected],
    width: int,
    constants: Any,
    answers: Any,
    weights: Any,
    n_chunks: Any,
    points: Any,
    n_points: Any,
) -> Expected:
    """Evaluate the first `n_points` of the points, `width` at a time."""

    def one(rates: jax.Array, pi: jax.Array, dataset: jax.Array) -> Expected:
        return expect(rates, pi, constants, answers[dataset], weights[dataset], n_chunks)

    def fill(step: jax.Array, found: Expected) -> Expected:
        group = [jax.lax.dynamic_slice_in_dim(values, step * width, width) for values in points]
        if width > 1:
            more = jax.vmap(one)(*group)
        else:  # XLA's CPU code for a batch of one is slower than for none.
            more = jax.tree.map(lambda x: x[None], one(*(values[0] for values in group)))
        return jax.tree.map(
            lambda old, new: jax.lax.dynamic_update_slice_in_dim(old, new, step * width, 0),
            found,
            more,
        )

    rates, pi, _ = points
    zeros = Expected(*map(jnp.zeros_like, (rates[:, 0], rates, rates, pi)))
    return jax.lax.fori_loop(0, -(-n_points // width), fill, zeros)


_expect = sharded_program(_expect_points, n_static=2)


class Expectation:
    """Holds data sets on the device. With one, all points share it; with more, each has its own."""

    def __init__(
        self,
        engine: Engine,
        datasets: Sequence[Patterns],
        n_points: int,
        precision: str = "float64",
    ) -> None:
        self._engine, self._is_common, self._precision = engine, len(datasets) == 1, precision
        n_rows, n_devices = max(1, *(len(each.codes) for each in datasets)), len(local_devices())
        self._cells = n_rows * engine.cells_per_row
        # A lone CPU device gets a share of the rows for each thread. Several devices shard one.
        threads = n_threads() if on_cpu() and n_devices == 1 else 1
        n_shares = min(threads, -(-self._cells // _CELLS_WORTH_THREADS)) if self._is_common else 1
        share_rows = -(-n_rows // n_shares)
        size, n_chunks, room = _chunking(-(-share_rows // n_devices), engine, self._is_common)
        self._constants, self._n_chunks = kept((engine.constants, n_chunks))
        self._shares = [
            _share(datasets, slice(start, start + share_rows), size, room * n_devices)
            for start in range(0, n_rows, share_rows)
        ]
        self._threads = threads // len(self._shares)
        self._group = min(bucket(n_points), _MOST_POINTS_PER_CALL)
        self._width = _side_by_side(self._group, size * bucket(engine.cells_per_row))

    def __call__(self, rates: np.ndarray, pi: np.ndarray, problems: np.ndarray) -> Expected:
        engine = self._engine
        points = *engine.padded(rates, pi), problems * (not self._is_common)
        threaded = (
            self._threads * len(self._shares) > 1
            and len(rates) * self._cells > _CELLS_WORTH_THREADS
        )
        size = min(self._group, -(-len(rates) // (self._threads if threaded else 1)))

        def evaluate(task: tuple[int, Any]) -> Expected:
            start, share = task
            count = min(size, len(rates) - start)
            group = tuple(padded(x[start : start + count], self._group) for x in points)
            data = self._constants, *share, self._n_chunks
            shards = _expect(
                engine.expect, self._width, *data, group, count, precision=self._precision
            )
            return Expected(*(values[:, :count].sum(0, dtype=float) for values in shards))

        tasks = product(range(0, len(rates), size), self._shares)
        parts = list(parallel_map(evaluate, tasks) if threaded else map(evaluate, tasks))
        n = len(self._shares)
        groups = [map(sum, zip(*parts[k : k + n], strict=True)) for k in range(0, len(parts), n)]
        value, hits, misses, states = map(np.concatenate, zip(*groups, strict=True))
        places = engine.rate_places
        return Expected(value, hits[:, places], misses[:, places], states[:, : pi.shape[1]])


def _chunking(n_rows: int, engine: Engine, is_common: bool) -> tuple[int, int, int]:
    """Give the rows in a chunk, the chunks in use, and those that there is room for."""
    # Many data sets repay a closer fit, and the compiling that comes with it.
    size = min(engine.chunk_rows, bucket(n_rows, 16) if is_common else fine_bucket(n_rows))
    n_chunks = -(-n_rows // size)
    return size, n_chunks, chunk_bucket(n_rows, size) if is_common else bucket(n_chunks)


def _side_by_side(n_points: int, cells_per_chunk: int) -> int:
    """Give a divisor of the points that fills a GPU, or makes up for a CPU's cost of each step."""
    most = (accelerator_cells() or _CELLS_ON_A_CPU) // cells_per_chunk
    return max(k for k in range(1, n_points + 1) if k == 1 or (k <= most and n_points % k == 0))


def _share(datasets: Sequence[Patterns], rows: slice, size: int, n_chunks: int) -> Any:
    """Put these rows' answers and weights on the devices, as data sets × chunks × ..."""
    answers = np.stack([chunks_of_signs(each.codes[rows], size, n_chunks) for each in datasets])
    weights = np.stack([padded(each.weights[rows], n_chunks * size) for each in datasets])
    arrays = answers, weights.reshape(-1, n_chunks, size)
    return kept([spread(padded(array, bucket(len(datasets))), 1) for array in arrays])
