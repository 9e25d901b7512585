"""Cutting answers into the batches that the kernels score."""

from collections.abc import Callable, Iterator, Mapping
from itertools import compress
from typing import Any, TypeVar

import numpy as np

from itajax.data.cells import MISSING, Batch
from itajax.data.items import Items, best_names, match, positions_of
from itajax.data.options import Purpose
from itajax.data.responses import Data, Responses, as_responses, is_frame
from itajax.data.signs import chunks_of_signs
from itajax.data.sources import as_array
from itajax.display import quoted
from itajax.errors import InputError, on_command_line, option
from itajax.models.scoring.scores import Scored, Scores
from itajax.models.summation.base import Summation
from itajax.runtime.devices import local_devices, on_cpu
from itajax.runtime.shapes import FEW_ROWS, bucket, model_width
from itajax.runtime.threads import CELLS_WORTH_A_THREAD, n_threads, parallel_map

Result = TypeVar("Result")


def map_scores(
    summation: Summation,
    parameters: Any,
    scored: Scored,
    function: Callable[[Scores], Result],
    responses: Responses,
    skip_unknown: bool,
) -> Iterator[Result]:
    own = summation.units.items
    order = item_places(own, responses.items, skip_unknown)
    items = best_names(own, responses.items)
    absent = tuple(compress(items, order < 0))
    about = scored._replace(
        items=items, id_name=responses.id_name, absent_items=absent, weighting=responses.weighting
    )
    size, (n_chunks, most_chunks) = summation.chunk_rows, _chunks(summation, responses.known_rows)
    step, rooms = size * n_chunks, (min(-(-FEW_ROWS // size), most_chunks), most_chunks)

    def pieces() -> Iterator[Batch]:
        is_empty = True
        batch = Batch(np.empty((0, len(responses.items)), np.uint8), True, ids=np.empty(0, str))
        for batch in responses.batches():
            for start in range(0, len(batch.codes), step):
                is_empty = False
                yield batch.rows(slice(start, start + step))
        if is_empty:
            yield batch

    def with_rooms() -> Iterator[tuple[Batch, int]]:
        """The room never shrinks, or a short last batch would need a program of its own."""
        room = 1
        for batch in pieces():
            if len(batch.codes) > 1:
                room = max(room, next(n for n in rooms if len(batch.codes) <= n * size))
            yield batch, room

    def score(task: tuple[Batch, int]) -> Result:
        batch, room = task
        codes = batch.codes[:, order]
        if absent:
            codes = np.where(order < 0, np.uint8(MISSING), codes)
        # The chunks always have one size, so that rounding is the same in any batch.
        found = summation.scores(parameters, chunks_of_signs(codes, size, room), len(codes))
        ids = None if responses.id_name is None else batch.ids
        return function(
            Scores(about, ids, np.asarray(codes), batch.weights, carried=batch.carried, **found)
        )

    return parallel_map(score, with_rooms())


def item_places(own: Items, offered: Items, skip_unknown: bool) -> np.ndarray:
    """Find each of a model's items among the data's, or give -1."""
    return match(own, offered, "the model", "the data", may_lack=True, may_add=skip_unknown)


def _chunks(summation: Summation, n_rows: int | None) -> tuple[int, int]:
    """Count the chunks in a batch of a table of so many rows, and in the largest batch."""
    size, cells = summation.chunk_rows, bucket(summation.cells_per_row)
    most_work, most_answers = (2**23, 2**19) if on_cpu() else (2**32, 2**21)
    most_rows = min(most_work // cells, most_answers // model_width(len(summation.units.items)))
    most_chunks = max(1, most_rows // size) * len(local_devices())
    if n_rows is None or not on_cpu():
        return most_chunks, most_chunks
    # A small table is cut too, if each core then gets a millisecond of work.
    share = max(n_rows // n_threads(), CELLS_WORTH_A_THREAD // cells)
    return min(share // size + 1, most_chunks), most_chunks


def is_one_learner(data: Data) -> bool:
    if isinstance(data, Responses | str) or is_frame(data):
        return False
    return hasattr(data, "keys") or as_array(data, "The answers").ndim == 1


def as_learners(
    data: Data, items: Items, skip_unknown: bool, full_marks: Mapping[str, float]
) -> Responses:
    if not is_one_learner(data):
        responses = as_responses(data, Purpose(full_marks=full_marks))
        check_full_marks(responses, full_marks)
        return responses
    cells = dict(data).values() if hasattr(data, "keys") else data
    if any(np.ndim(cell) or hasattr(cell, "keys") for cell in cells):
        raise InputError("One learner needs one answer for each item. For several, pass a frame.")
    if not hasattr(data, "keys"):
        return as_responses(np.asanyarray(data)[None])
    row, known = np.full((1, len(items)), None), set(map(str, items))
    given = {item: x for item, x in dict(data).items() if not skip_unknown or str(item) in known}
    row[0, positions_of(given.keys(), items)] = list(given.values())
    return Responses(row, items)


def check_full_marks(responses: Responses, of_model: Mapping[str, float]) -> None:
    """Refuse marks that were judged otherwise than the model's, unless their table says so."""
    read_as = responses.full_marks
    for item, marks in of_model.items():
        if item in responses.presumed_items and read_as.get(item, 1) != marks:
            remedy = "read them with full_marks=model.full_marks"
            if on_command_line.get():
                remedy = f"leave out {option('full_marks')}"
            if item in read_as:
                other = f"If its worth has changed, refit the model with {option('start')}."
            else:
                other = f"If 1 is a right answer, read them with {option('right', 1)}."
            raise InputError(
                f"The model has full marks of {marks:g} for {quoted(item)}, but the answers were "
                f"read with {read_as.get(item, 1):g}. If they are marks like the model's, "
                f"{remedy}. {other}"
            )
