"""The E-step of any model, for a batch of parameter points: spread over rows and over points."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import cycle, product
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from itajax.data.cells import chunks_of_signs
from itajax.data.patterns import Patterns
from itajax.runtime import hosts
from itajax.runtime.devices import accelerator_cells, local_devices, on_cpu, on_device
from itajax.runtime.programs import program
from itajax.runtime.shapes import bucket, padded
from itajax.runtime.threads import n_threads, parallel_map

_CELLS_WORTH_THREADS = 2**19
_CELLS_ON_A_CPU = 2**15
_MOST_POINTS_PER_CALL = 512


class Expected(NamedTuple):
    """A row for each point. Each count is a probability times the log-likelihood's slope in it."""

    log_likelihood: Any
    hits: Any  # How often the event of each rate happens, such as a slip
    misses: Any  # How often it could and does not
    states: Any


@dataclass(frozen=True)
class Engine:
    """A model's kernels. Each takes (rates, pi, constants, ...) and must be hashable."""

    expect: Callable[..., Expected]  # ... chunks of answers, of weights, and their number
    log_likelihood: Callable[..., jax.Array]  # ... rows of 1, 0 and NaN, weights; differentiable
    constants: Any
    chunk_rows: int
    cells_per_row: int


def _expect_points(
    expect: Callable[..., Expected],
    width: int,
    constants: Any,
    data: Any,
    points: Any,
    n_points: Any,
) -> Expected:
    """Evaluate the first `n_points` of the points, `width` at a time."""

    def one(rates: jax.Array, pi: jax.Array, dataset: jax.Array) -> Expected:
        answers, weights, n_chunks = data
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


_expect = program(_expect_points, threaded=True, static_argnums=(0, 1))


class Expectation:
    """Holds data sets on the device. With one, all points share it; with more, each has its own."""

    def __init__(self, engine: Engine, datasets: Sequence[Patterns], n_points: int) -> None:
        self._engine, self._shared = engine, len(datasets) == 1
        devices, self._is_spread = local_devices(), datasets[0].is_shared and self._shared
        if self._is_spread:
            own, first = hosts.own_share(), datasets[0]
            datasets = [replace(first, codes=first.codes[own], weights=first.weights[own])]
        n_rows = max(1, *(len(dataset.codes) for dataset in datasets))
        self._cells = n_rows * engine.cells_per_row
        threads = max(n_threads() if on_cpu() else 1, len(devices))
        n_shares = min(threads, -(-self._cells // _CELLS_WORTH_THREADS)) if self._shared else 1
        share_rows = -(-n_rows // n_shares)
        size = min(engine.chunk_rows, -(-share_rows // 16) * 16)
        self._shares = [
            on_device(
                (
                    engine.constants,
                    _share(
                        datasets, slice(start, start + share_rows), size, -(-share_rows // size)
                    ),
                ),
                device,
            )
            for start, device in zip(range(0, n_rows, share_rows), cycle(devices))
        ]
        self._threads = threads // len(self._shares)
        self._group = min(bucket(n_points), _MOST_POINTS_PER_CALL)
        # As many points side by side as fill a GPU, or as make up for a CPU's cost of each step
        room = (accelerator_cells() or _CELLS_ON_A_CPU) // (size * engine.cells_per_row)
        self._width = max(
            k for k in range(1, self._group + 1) if k == 1 or (k <= room and self._group % k == 0)
        )

    def __call__(self, rates: np.ndarray, pi: np.ndarray, problems: np.ndarray) -> Expected:
        points = rates, pi, problems * (not self._shared)
        threaded = len(rates) * self._cells > _CELLS_WORTH_THREADS
        size = min(self._group, -(-len(rates) // (self._threads if threaded else 1)))

        def evaluate(task: tuple[int, Any]) -> Expected:
            start, share = task
            count = min(size, len(rates) - start)
            group = tuple(padded(x[start : start + count], self._group) for x in points)
            found = _expect(self._engine.expect, self._width, *share, group, count)
            return Expected(*(values[:count] for values in found))

        tasks = product(range(0, len(rates), size), self._shares)
        parts = list(parallel_map(evaluate, tasks) if threaded else map(evaluate, tasks))
        n = len(self._shares)
        groups = [map(sum, zip(*parts[k : k + n], strict=True)) for k in range(0, len(parts), n)]
        found = Expected(*map(np.concatenate, zip(*groups, strict=True)))
        if not self._is_spread:
            return found
        summed, n_rates = hosts.total(np.column_stack(found)), rates.shape[1]
        return Expected(summed[:, 0], *np.hsplit(summed[:, 1:], [n_rates, 2 * n_rates]))


def _share(datasets: Sequence[Patterns], rows: slice, size: int, n_chunks: int) -> Any:
    room = bucket(n_chunks)
    answers = np.stack([chunks_of_signs(each.codes[rows], size, room) for each in datasets])
    weights = np.stack([padded(each.weights[rows], room * size) for each in datasets])
    return answers, weights.reshape(-1, room, size), np.int64(n_chunks)
