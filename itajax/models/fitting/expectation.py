"""One pass over the data for a batch of parameter points, spread over the rows and the points."""

from collections.abc import Sequence
from functools import partial
from itertools import product
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from itajax.data.patterns import Patterns
from itajax.data.signs import chunks_of_signs
from itajax.kernels.likelihood import Evaluation, Slope
from itajax.models.parameters.blocks import Parameters
from itajax.models.summation.base import Summation
from itajax.runtime.devices import accelerator_cells, local_devices, on_cpu
from itajax.runtime.programs import sharded_program
from itajax.runtime.shapes import bucket, chunk_bucket, fine_bucket, padded
from itajax.runtime.sharding import replicate, shard
from itajax.runtime.threads import CELLS_WORTH_A_THREAD, n_threads, side_by_side

_CELLS_ON_A_CPU = 2**15
_MOST_POINTS_PER_CALL, _ROWS_OF_LONE_POINT = 512, 256


def _evaluate_points(static: Any, constants: Any, answers: Any, weights: Any, *more: Any) -> Any:
    """Evaluate the first `n_points` of the points, `width` at a time."""
    (evaluate, kernels, options, width), (n_chunks, points, n_points) = static, more
    evaluate = partial(evaluate, kernels, **dict(options))

    def one(at: Parameters, dataset: jax.Array) -> Evaluation:
        return evaluate(at, constants, answers[dataset], weights[dataset], n_chunks)

    def fill(step: jax.Array, found: Evaluation) -> Evaluation:
        group = jax.tree.map(lambda x: jax.lax.dynamic_slice_in_dim(x, step * width, width), points)
        if width > 1:
            more = jax.vmap(one)(*group)
        else:  # XLA's CPU code for a batch of one is slower than for none.
            more = jax.tree.map(lambda x: x[None], one(*jax.tree.map(lambda x: x[0], group)))
        update = partial(jax.lax.dynamic_update_slice_in_dim, start_index=step * width, axis=0)
        return jax.tree.map(update, found, more)

    like = Evaluation(points[0]["beta"][:, 0], {k: Slope(x, x) for k, x in points[0].items()})
    return jax.lax.fori_loop(0, -(-n_points // width), fill, jax.tree.map(jnp.zeros_like, like))


_evaluate = sharded_program(_evaluate_points, n_static=1, may_underflow=True)


class Expectation:
    """Holds data sets on the device. With one, all points share it; with more, each has its own."""

    def __init__(
        self,
        summation: Summation,
        datasets: Sequence[Patterns],
        n_points: int = 1,
        precision: str = "float64",
        **options: bool,
    ) -> None:
        self._summation, self._is_common, self._precision = summation, len(datasets) == 1, precision
        n_rows, n_devices = max(1, *(len(each.codes) for each in datasets)), len(local_devices())
        self._cells = n_rows * summation.cells_per_row
        # A lone CPU device gets a share of the rows for each thread. Several devices shard one.
        threads = n_threads() if on_cpu() and n_devices == 1 else 1
        n_shares = min(threads, -(-self._cells // CELLS_WORTH_A_THREAD)) if self._is_common else 1
        share_rows = -(-n_rows // n_shares)
        # A lone point is cheap on few rows anyway, so all such data share one program.
        least = _ROWS_OF_LONE_POINT if n_points == 1 and self._is_common else 16
        size, n_chunks, room = _chunking(
            -(-share_rows // n_devices), summation, self._is_common, least
        )
        constants, n_chunks = replicate((summation.constants, n_chunks))
        shares = (slice(start, start + share_rows) for start in range(0, n_rows, share_rows))
        self.shares = [
            (constants, *_share(datasets, rows, size, room * n_devices), n_chunks)
            for rows in shares
        ]
        self._threads = threads // len(self.shares)
        self._group = min(bucket(n_points), _MOST_POINTS_PER_CALL)
        width = _side_by_side(self._group, size * bucket(summation.cells_per_row))
        options |= summation.options_for(all(each.complete for each in datasets))
        self._static = summation.evaluate, summation.kernels, tuple(options.items()), width

    def __call__(self, parameters: Parameters, problems: np.ndarray) -> Evaluation:
        """The parameters have a row for each point, and `problems` numbers its data set."""
        points = self._summation.padded(parameters), problems * (not self._is_common)
        n_points, n_shares = len(problems), len(self.shares)
        threaded = self._threads * n_shares > 1 and n_points * self._cells > CELLS_WORTH_A_THREAD
        size = min(self._group, -(-n_points // (self._threads if threaded else 1)))
        totals = Evaluation(
            np.zeros(n_points), {k: Slope(*np.zeros((2, *x.shape))) for k, x in parameters.items()}
        )

        def evaluate(task: tuple[int, Any]) -> Evaluation:
            start, share = task
            group = jax.tree.map(lambda x: padded(x[start : start + size], self._group), points)
            count = min(size, n_points - start)
            return _evaluate(self._static, *share, group, count, precision=self._precision)

        tasks = list(product(range(0, n_points, size), self.shares))
        parts = side_by_side(evaluate, tasks) if threaded else map(evaluate, tasks)
        for (start, _), part in zip(tasks, parts, strict=True):
            for total, shards in zip(*map(jax.tree.leaves, (totals, part)), strict=True):
                rows = total[start : start + size]
                for values in shards:
                    rows += values[tuple(map(slice, rows.shape))]
        return totals


def _chunking(
    n_rows: int, summation: Summation, is_common: bool, least: int
) -> tuple[int, int, int]:
    """Give the rows in a chunk, the chunks in use, and those that there is room for."""
    # Many data sets repay a closer fit, and the compiling that comes with it.
    size = min(summation.chunk_rows, bucket(n_rows, least) if is_common else fine_bucket(n_rows))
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
    return replicate([shard(padded(array, bucket(len(datasets))), 1) for array in arrays])
