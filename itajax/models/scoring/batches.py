"""Cutting answers into the batches that the kernels score."""

from collections.abc import Iterator

import numpy as np

from itajax.data.cells import Batch
from itajax.data.responses import Responses
from itajax.models.summation import Summation
from itajax.runtime.devices import local_devices, on_cpu
from itajax.runtime.shapes import FEW_ROWS, bucket, model_width
from itajax.runtime.threads import CELLS_WORTH_A_THREAD, n_threads

# The most cells of the sums, and of the answers, in one batch. On a CPU its results should still
# be in the cache when they are copied. A GPU needs large batches to be busy.
_MOST_ON_A_CPU = 2**23, 2**19
_MOST_ON_A_GPU = 2**32, 2**21


def batches_with_room(summation: Summation, responses: Responses) -> Iterator[tuple[Batch, int]]:
    """Yield each batch with the number of chunks that it is to be padded to.

    Each number needs a compiled program. So there are only three, and the number never shrinks.
    """
    chunk_rows = summation.scoring_rows
    most_chunks = _most_chunks(summation)
    rooms = min(-(-FEW_ROWS // chunk_rows), most_chunks), most_chunks
    n_chunks = min(
        _chunks_for_each_thread(summation, responses.known_rows) or most_chunks, most_chunks
    )
    room = 1
    for batch in _pieces(responses, n_chunks * chunk_rows):
        if len(batch.codes) > 1:
            room = max(room, next(n for n in rooms if len(batch.codes) <= n * chunk_rows))
        yield batch, room


def _most_chunks(summation: Summation) -> int:
    most_cells, most_answers = _MOST_ON_A_CPU if on_cpu() else _MOST_ON_A_GPU
    most_rows = min(
        most_cells // bucket(summation.cells_per_row),
        most_answers // model_width(len(summation.units.items)),
    )
    return max(1, most_rows // summation.scoring_rows) * len(local_devices())


def _chunks_for_each_thread(summation: Summation, n_rows: int | None) -> int | None:
    """A small table is cut too, if each core then gets a millisecond of work."""
    if n_rows is None or not on_cpu():
        return None
    least_rows = CELLS_WORTH_A_THREAD // bucket(summation.cells_per_row)
    return max(n_rows // n_threads(), least_rows) // summation.scoring_rows + 1


def _pieces(responses: Responses, most_rows: int) -> Iterator[Batch]:
    """A table without rows gives one empty batch, so that its scores still have their columns."""
    is_empty = True
    batch = Batch(np.empty((0, len(responses.items)), np.uint8), True, ids=np.empty(0, str))
    for batch in responses.batches():
        for start in range(0, len(batch.codes), most_rows):
            is_empty = False
            yield batch.rows(slice(start, start + most_rows))
    if is_empty:
        yield batch
