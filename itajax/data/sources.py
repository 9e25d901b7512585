"""Where batches come from, and the simplest such source: an array in memory."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import jax
import numpy as np

from itajax.data import cells
from itajax.data.cells import Batch
from itajax.data.codebooks import Codebook
from itajax.data.items import Items, item_names
from itajax.data.on_device import DeviceAnswers, is_on_accelerator
from itajax.data.schema.names import is_frequency
from itajax.data.weights import COUNTS, SURVEY, Weighting
from itajax.display import counted
from itajax.errors import InputError
from itajax.kernels.tiles import GROUP_ROWS
from itajax.runtime.devices import scope
from itajax.runtime.shapes import batch_rows
from itajax.runtime.threads import n_threads

# Decoding is put off, so that it runs on a worker thread, just before the batch is used.
PendingBatch = Callable[[], Batch]


@dataclass(frozen=True)
class Source:
    """Answers that can be gone through any number of times."""

    items: Items
    batches: Callable[[], Iterator[PendingBatch]]
    id_name: str | None = None
    labels: tuple[str, ...] = ()
    weight_name: str | None = None  # Empty if the weights are no column
    notes: tuple[str, ...] = ()  # On how a file was read
    is_shared: bool = False  # These are this process's rows of a job of several
    on_device: DeviceAnswers | None = None  # The same rows, if they lie on an accelerator
    weight_kind: str | None = None  # If the user gave it
    weighting: Weighting | None = None  # If it is settled
    # The kind that whole weights have, by their name or because the rows have IDs
    kind_if_whole: str | None = None
    empty_columns: tuple[str, ...] = ()
    is_log: bool = False
    n_rows: int | None = None  # If that is known without reading
    full_marks: Mapping[str, float] = field(default_factory=dict)  # By item, if the cells are marks
    # The items whose cells a table gave without a word of their full marks, or of what is right
    presumed_items: frozenset[str] = frozenset()
    files: tuple[Path, ...] = ()  # From which the answers, and their key, are read


def row_slices(n_rows: int, n_items: int) -> Iterator[slice]:
    """Cut the rows into equal batches, as many for each thread."""
    most = batch_rows(n_items)
    threads = n_threads(most * n_items) if n_rows > most else 1
    n_batches = max(1, -(-n_rows // (most * threads))) * threads
    size = min(most, max(1, -(-n_rows // (n_batches * GROUP_ROWS))) * GROUP_ROWS)
    return (slice(start, min(start + size, n_rows)) for start in range(0, n_rows, size))


def one_for_each_row(values: Any, n_rows: int, noun: str) -> np.ndarray:
    array = np.asanyarray(values)
    if array.shape != (n_rows,):
        raise InputError(
            f"Give one {noun} for each row: got shape {array.shape} for {counted(n_rows, 'row')}."
        )
    return array


def array_source(data: Any, items: Any, ids: Any, weights: Any, codebook: Codebook) -> Source:
    stays = is_on_accelerator(data) and codebook.is_plain
    values = data if stays else two_dimensional(data, "The answers", "a row for each respondent")
    n_rows, n_items = values.shape
    if not n_items:
        raise InputError("The answers have no items.")
    names = item_names(items, n_items)
    kind_if_whole = kind_of_whole(weights, ids is not None)
    if ids is not None:
        ids = one_for_each_row(ids, n_rows, "ID")
    if weights is not None:
        weights = cells.checked_weights(
            one_for_each_row(weights, n_rows, "weight"), "Row {}".format
        )

    def decode(rows: slice) -> Batch:
        with scope():
            block = np.asanyarray(values[rows])
        codes, highest = codebook.of_array(block)
        if highest == cells.INVALID:
            row, column = cells.first_invalid(codes)
            place = cells.column_place(f"Row {rows.start + row}", names[column])
            raise cells.invalid_answer(place, block[row, column])
        return Batch(
            codes,
            complete=highest < cells.MISSING,
            weights=None if weights is None else weights[rows],
            ids=None if ids is None else ids[rows],
        )

    def batches() -> Iterator[PendingBatch]:
        return (partial(decode, rows) for rows in row_slices(n_rows, n_items))

    on_device = DeviceAnswers(data, codebook.numbers, weights, ids, decode) if stays else None
    id_name, weight_name = None if ids is None else "id", None if weights is None else ""
    return Source(
        names,
        batches,
        id_name,
        weight_name=weight_name,
        on_device=on_device,
        kind_if_whole=kind_if_whole,
        n_rows=len(values),
    )


def carrying(source: Source, carried: Any) -> Source:
    """Add the rows of an Arrow table to a source in memory, as columns for the scores."""
    if carried is None:
        return source
    ends = np.cumsum([len(pending().codes) for pending in source.batches()]).tolist()
    starts = [0, *ends][:-1]

    def decode(pending: PendingBatch, start: int, end: int) -> Batch:
        return replace(pending(), carried=carried[start:end])

    def batches() -> Iterator[PendingBatch]:
        return map(partial(partial, decode), source.batches(), starts, ends, strict=True)

    return replace(source, batches=batches)


def kind_of_whole(weights: object, has_ids: bool) -> str | None:
    """Tell what weights that come beside the answers mean if they are whole numbers."""
    if is_frequency(str(getattr(weights, "name", ""))):
        return COUNTS
    return SURVEY if has_ids else None


def as_array(data: Any, what: str) -> np.ndarray:
    if isinstance(data, jax.core.Tracer):
        raise InputError(
            f"{what} are being traced by jit, grad or vmap. Inside those, use a model's "
            "log_prob and posterior, or itajax.kernels."
        )
    try:
        return data if isinstance(data, np.ma.MaskedArray) else np.asarray(data)
    except ValueError:
        raise InputError(f"{what} must have rows of one length.") from None


def two_dimensional(data: Any, what: str, rows: str) -> np.ndarray:
    values = as_array(data, what)
    if values.ndim != 2:
        raise InputError(
            f"{what} must be a table with {rows} and a column for each item, "
            f"but got a {type(data).__name__} of shape {values.shape}."
        )
    return values
