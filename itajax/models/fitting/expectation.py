"""One pass over the data for a batch of parameter points, spread over the rows and the points."""

from collections.abc import Callable, Sequence
from itertools import product
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from itajax.data.patterns import Patterns
from itajax.data.signs import chunks_of_signs
from itajax.kernels import distributions
from itajax.kernels.mixture import Evaluation, Mixture, evaluate
from itajax.kernels.parts.base import Mode
from itajax.models.parameters.blocks import Parameters
from itajax.models.summation import Summation
from itajax.runtime.devices import accelerator_cells, local_devices, on_cpu
from itajax.runtime.programs import sharded_program
from itajax.runtime.shapes import bucket, chunk_bucket, fine_bucket, padded
from itajax.runtime.sharding import replicate, shard
from itajax.runtime.threads import CELLS_WORTH_A_THREAD, n_threads, side_by_side

_CELLS_ON_A_CPU = 2**15  # Fewer in a step would not make up for the cost of taking it.
_MOST_POINTS_PER_CALL = 512  # More would only take memory.
_LEAST_ROWS = 16
# A lone point is cheap on so many rows, so all smaller data share one compiled program.
_LEAST_ROWS_OF_LONE_POINT = 256


class Totals(NamedTuple):
    """An `Evaluation` on the host, with a row for each point. The dicts are by block."""

    log_likelihood: np.ndarray
    gradient: dict[str, np.ndarray]
    information: dict[str, np.ndarray]


class Settings(NamedTuple):
    n_points: int = 1  # The most that one call will ask for
    precision: str = "float64"
    nearest_only: bool = False


# From parameters with a row for each point, and the number of each point's data set
Pass = Callable[[Parameters, np.ndarray], Totals]
PassMaker = Callable[[Summation, Sequence[Patterns], Settings], Pass]


class RowBlock(NamedTuple):
    """The rows that one thread works on, of each data set."""

    mixture: Mixture
    answers: Array  # data sets × chunks × items × rows
    weights: Array
    n_chunks: Array  # Those in use


def _evaluate_points(
    mode: Mode,
    width: int,
    mixture: Mixture,
    answers: Array,
    weights: Array,
    n_chunks: Array,
    points: tuple[distributions.Parameters, Array],
    n_points: Array,
    marks_underflow: bool,
) -> Evaluation:
    """Evaluate the first `n_points`, `width` at a time. Each has parameters and a data set."""
    mode = mode._replace(marks_underflow=marks_underflow)

    def at_point(parameters: distributions.Parameters, dataset: Array) -> Evaluation:
        return evaluate(mixture, mode, parameters, answers[dataset], weights[dataset], n_chunks)

    def fill(step: Array, results: Evaluation) -> Evaluation:
        start = step * width
        group = jax.tree.map(lambda x: lax.dynamic_slice_in_dim(x, start, width), points)
        if width > 1:
            more = jax.vmap(at_point)(*group)
        else:  # XLA's CPU code for a batch of one is slower than for none.
            more = jax.tree.map(lambda x: x[None], at_point(*jax.tree.map(lambda x: x[0], group)))
        return jax.tree.map(
            lambda whole, part: lax.dynamic_update_slice_in_dim(whole, part, start, 0),
            results,
            more,
        )

    zeros = jax.tree.map(jnp.zeros_like, points[0])
    by_block = {name: distributions.Derivatives(x, x) for name, x in zeros.items()}
    empty = Evaluation(zeros["beta"][:, 0], by_block)
    return lax.fori_loop(0, -(-n_points // width), fill, empty)


_evaluate = sharded_program(_evaluate_points, n_static=2, may_underflow=True)


class Expectation:
    """Holds data sets on the device. With one, all points share it; with more, each has its own."""

    def __init__(
        self, summation: Summation, datasets: Sequence[Patterns], settings: Settings
    ) -> None:
        self._summation = summation
        self._precision = settings.precision
        self._has_one_dataset = len(datasets) == 1
        n_rows = max(1, *(len(each.codes) for each in datasets))
        self._cells = n_rows * summation.cells_per_row
        # A lone CPU device gets a block of the rows for each thread. Several devices shard one.
        threads = n_threads() if on_cpu() and len(local_devices()) == 1 else 1
        n_blocks = 1
        if self._has_one_dataset:
            n_blocks = min(threads, -(-self._cells // CELLS_WORTH_A_THREAD))
        self.row_blocks = _row_blocks(summation, datasets, n_rows, n_blocks, settings.n_points)
        self._threads_per_block = threads // len(self.row_blocks)
        self._points_per_call = min(bucket(settings.n_points), _MOST_POINTS_PER_CALL)
        cells_per_chunk = self.row_blocks[0].answers.shape[-1] * bucket(summation.cells_per_row)
        self._points_per_step = _side_by_side(self._points_per_call, cells_per_chunk)
        is_complete = all(each.complete for each in datasets)
        self._mode = Mode(
            complete=is_complete and all(x.gains_if_complete for x in summation.mixture.parts),
            nearest_only=settings.nearest_only,
        )

    def __call__(self, parameters: Parameters, datasets: np.ndarray) -> Totals:
        n_points = len(datasets)
        if self._has_one_dataset:
            datasets = np.zeros_like(datasets)
        points = self._summation.padded(parameters), datasets
        has_threads = self._threads_per_block * len(self.row_blocks) > 1
        is_threaded = has_threads and n_points * self._cells > CELLS_WORTH_A_THREAD
        n_groups = self._threads_per_block if is_threaded else 1
        size = min(self._points_per_call, -(-n_points // n_groups))

        def run(task: tuple[int, RowBlock]) -> Evaluation:
            start, block = task
            rows = slice(start, start + size)
            group = jax.tree.map(lambda x: padded(x[rows], self._points_per_call), points)
            count = min(size, n_points - start)
            return _evaluate(
                self._mode, self._points_per_step, *block, group, count, precision=self._precision
            )

        tasks = list(product(range(0, n_points, size), self.row_blocks))
        results = side_by_side(run, tasks) if is_threaded else map(run, tasks)
        totals = Totals(np.zeros(n_points), _zeros_like(parameters), _zeros_like(parameters))
        for (start, _), result in zip(tasks, results, strict=True):
            rows = slice(start, start + size)
            _add_shards(totals.log_likelihood[rows], result.log_likelihood)
            for name, (gradient, information) in result.derivatives.items():
                _add_shards(totals.gradient[name][rows], gradient)
                _add_shards(totals.information[name][rows], information)
        return totals


def _zeros_like(parameters: Parameters) -> dict[str, np.ndarray]:
    return {name: np.zeros(values.shape) for name, values in parameters.items()}


def _add_shards(total: np.ndarray, shards: Array) -> None:
    """Add each device's result, without its padding."""
    for values in shards:
        total += values[tuple(map(slice, total.shape))]


def _row_blocks(
    summation: Summation, datasets: Sequence[Patterns], n_rows: int, n_blocks: int, n_points: int
) -> list[RowBlock]:
    n_devices = len(local_devices())
    block_rows = -(-n_rows // n_blocks)
    device_rows = -(-block_rows // n_devices)
    if len(datasets) == 1:
        least = _LEAST_ROWS_OF_LONE_POINT if n_points == 1 else _LEAST_ROWS
        size = min(summation.chunk_rows, bucket(device_rows, least))
        room = chunk_bucket(device_rows, size)
    else:  # Many data sets repay a closer fit, and the compiling that comes with it.
        size = min(summation.chunk_rows, fine_bucket(device_rows))
        room = bucket(-(-device_rows // size))
    mixture, n_chunks = replicate((summation.mixture, -(-device_rows // size)))
    rows = (slice(start, start + block_rows) for start in range(0, n_rows, block_rows))
    on_devices = (_on_devices(datasets, each, size, room * n_devices) for each in rows)
    return [RowBlock(mixture, answers, weights, n_chunks) for answers, weights in on_devices]


def _on_devices(datasets: Sequence[Patterns], rows: slice, size: int, n_chunks: int) -> list[Array]:
    """Give these rows' answers and weights, as data sets × chunks × ..."""
    answers = np.stack([chunks_of_signs(each.codes[rows], size, n_chunks) for each in datasets])
    weights = np.stack([padded(each.weights[rows], n_chunks * size) for each in datasets])
    arrays = answers, weights.reshape(-1, n_chunks, size)
    return replicate([shard(padded(array, bucket(len(datasets))), 1) for array in arrays])


def _side_by_side(n_points: int, cells_per_chunk: int) -> int:
    """Give a divisor of the points that fills a GPU, or makes up for a CPU's cost of each step."""
    most = max(1, (accelerator_cells() or _CELLS_ON_A_CPU) // cells_per_chunk)
    return max(k for k in range(1, min(n_points, most) + 1) if n_points % k == 0)
