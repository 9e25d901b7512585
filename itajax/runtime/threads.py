"""Spreading batches over cores. NumPy, Arrow and XLA all release the GIL."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from functools import cache
from itertools import chain, islice
from typing import cast

from itajax.runtime.devices import local_devices, using

CELLS_WORTH_A_THREAD = 2**19  # About a millisecond of a kernel
_MOST_THREADS = 16
_CELLS_IN_FLIGHT = 2**28


def n_threads(cells_per_task: int = 1) -> int:
    """The usable cores, or fewer where that many tasks at once would take much memory."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _MOST_THREADS, max(2, _CELLS_IN_FLIGHT // cells_per_task))


def parallel_map[Task, Result](
    function: Callable[[Task], Result], tasks: Iterable[Task], cells_per_task: int = 1
) -> Iterator[Result]:
    """Like `map`, in order, on threads, drawing only a few tasks ahead of the results."""
    tasks = iter(tasks)
    head = list(islice(tasks, 2))
    if len(head) < 2:
        yield from map(function, head)
        return
    devices = local_devices()

    def run(task: Task) -> Result:
        with using(devices):  # JAX's default device is set for each thread.
            return function(task)

    threads = max(n_threads(cells_per_task), len(devices))
    pending: deque[Future[Result]] = deque()
    pool = ThreadPoolExecutor(threads)
    try:
        for task in chain((head.pop(0) for _ in range(2)), tasks):
            pending.append(pool.submit(copy_context().run, run, task))
            if len(pending) > threads + 1:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def both[Result, Other](
    first: Callable[[], Result], second: Callable[[], Other]
) -> tuple[Result, Other]:
    """Run two different jobs, together if there are threads."""
    results = list(parallel_map(lambda job: job(), [first, second]))
    return cast(Result, results[0]), cast(Other, results[1])


def side_by_side[Task, Result](
    function: Callable[[Task], Result], tasks: Sequence[Task]
) -> list[Result]:
    """Like `parallel_map`, for tasks of milliseconds that start no others: its threads stay."""
    devices, results = local_devices(), dict[int, Result]()
    numbered = iter(list(enumerate(tasks)))

    def work() -> None:
        for number, task in numbered:
            results[number] = function(task)

    def help_out() -> None:
        with using(devices):
            work()

    n_helpers = min(n_threads(), len(tasks)) - 1
    helpers = [_helpers(os.getpid()).submit(copy_context().run, help_out) for _ in range(n_helpers)]
    work()
    for helper in helpers:
        if not helper.cancel():
            helper.result()
    return [results[number] for number in range(len(tasks))]


@cache
def _helpers(process: int) -> ThreadPoolExecutor:
    """A forked process has none of its parent's threads, and so gets a pool of its own."""
    return ThreadPoolExecutor(_MOST_THREADS, "itajax")
