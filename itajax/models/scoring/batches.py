"""Cutting answers into the batches that the kernels score."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from itajax.data.cells import Batch
from itajax.data.items import Items, best_names, match, positions_of
from itajax.data.responses import Data, Responses, as_responses, is_frame
from itajax.data.signs import chunks_of_signs
from itajax.data.sources import as_array
from itajax.errors import InputError
from itajax.models.scoring.scores import Scores
from itajax.models.summation.base import Summation
from itajax.runtime.devices import local_devices, on_cpu
from itajax.runtime.shapes import bucket, model_width
from itajax.runtime.threads import parallel_map

Result = TypeVar("Result")


def map_scores(
    summation: Summation, parameters: Any, function: Callable[[Scores, Any], Result], data: Data
) -> Iterator[Result]:
    responses = _responses(data, summation.units.items)
    order = match(summation.units.items, responses.items, "the model", "the data")
    items = best_names(summation.units.items, responses.items)
    size, cells = summation.chunk_rows, bucket(summation.cells_per_row)
    most_rows = min((2**23 if on_cpu() else 2**32) // cells, 2**21 // model_width(len(items)))
    most_chunks = max(1, most_rows // size) * len(local_devices())

    def pieces() -> Iterator[Batch]:
        is_empty = True
        batch = Batch(np.empty((0, len(items)), np.uint8), True, ids=np.empty(0, str))
        for batch in responses.batches():
            for start in range(0, len(batch.codes), most_chunks * size):
                rows, is_empty = slice(start, start + most_chunks * size), False
                ids = None if batch.ids is None else batch.ids[rows]
                yield replace(batch, codes=batch.codes[rows], ids=ids)
        if is_empty:
            yield batch

    def score(batch: Batch) -> Result:
        codes = batch.codes[:, order]
        # The chunks always have one size, so that rounding is the same in any batch.
        answers = chunks_of_signs(codes, size, 1 if len(codes) <= size else most_chunks)
        ids = None if responses.id_name is None else batch.ids
        found = summation.scores(parameters, answers, len(codes))
        return function(Scores(items, responses.id_name, ids, **found), codes)

    return parallel_map(score, pieces())


def is_one_learner(data: Data) -> bool:
    if isinstance(data, Responses | str) or is_frame(data):
        return False
    return hasattr(data, "keys") or as_array(data, "The answers").ndim == 1


def _responses(data: Data, items: Items) -> Responses:
    if not is_one_learner(data):
        return as_responses(data)
    cells = dict(data).values() if hasattr(data, "keys") else data
    if any(np.ndim(cell) or hasattr(cell, "keys") for cell in cells):
        raise InputError("One learner needs one answer for each item. For several, pass a frame.")
    if not hasattr(data, "keys"):
        return as_responses(np.asanyarray(data)[None])
    row = np.full((1, len(items)), None)
    row[0, positions_of(data.keys(), items)] = list(cells)
    return Responses(row, items)
