"""Right, wrong and missing answers, with item names, IDs and weights."""

from __future__ import annotations

import operator
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack

import numpy as np

from itajax.data.cells import MISSING, Batch
from itajax.data.codebooks import Codebook
from itajax.data.items import Items, item_names
from itajax.data.options import Options, Purpose, TableOptions
from itajax.data.packed import PackedRows
from itajax.data.schema.names import find
from itajax.data.sources import PendingBatch, Source, array_source, carrying, two_dimensional
from itajax.data.unreached import with_unreached
from itajax.data.weights import SURVEY, Weighting, checked_kind, weight_sums
from itajax.display import Summarised, counted, listing, paragraph
from itajax.errors import InputError
from itajax.runtime import hosts
from itajax.runtime.shapes import batch_rows
from itajax.runtime.threads import parallel_map

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa


# A Responses, a NumPy or JAX array, or a pandas, Polars or Arrow table.
Data = Any

_OPTIONS_FOR_ARRAYS = {
    "unreached",
    *("right", "wrong", "missing", "weight_kind"),
    *("full_marks", "bonus", "key", "accept"),
}


class OtherColumns(NamedTuple):
    """How the table was read, and what became of its other columns. Every result passes this on."""

    id_column: str | None = None
    label_columns: tuple[str, ...] = ()
    weight_column: str | None = None
    reading_notes: tuple[str, ...] = ()
    weight_kind: str | None = None
    effective_size: float | None = None  # Of a sample with survey weights
    full_marks: Mapping[str, float] | None = None  # By item, if the cells were marks

    def lines(self) -> list[str]:
        ids = [] if self.id_column is None else [f"IDs: {listing([self.id_column])}."]
        labels = paragraph(f"Kept aside as labels: {listing(self.label_columns)}.")
        name = f"{listing([self.weight_column])}, as " if self.weight_column else ""
        kind = "counts of respondents"
        if self.effective_size is not None:
            kind = f"survey weights, with an effective sample size of {self.effective_size:,.0f}"
        weights = [paragraph(f"Weights: {name}{kind}.")] if self.weight_kind else []
        return [
            *map(paragraph, self.reading_notes),
            *ids,
            *weights,
            *([labels] if self.label_columns else []),
        ]


class Responses(Summarised):
    """A table of answers: a row for each respondent and a column for each item.

    Args:
        data: An array or a frame of 1 (right), 0 (wrong) and NaN or null (missing). It is checked
            at once, and not copied. For files, see `read_responses`.
        items: For an array, the names of its columns. For a frame, the columns to use; by default
            all but plain IDs and labels.
        ids: An ID for each row, or the name of a frame's column. By default a frame's ID column or
            index, if it has one.
        weights: A number of 0 or more for each row, or the name of a frame's column.
        weight_kind: "counts" if a row stands for so many respondents, or "survey" if a weight says
            how much one respondent matters. Whole numbers on rows without IDs need it, unless they
            are named like a frequency. All other weights are survey weights by default.
        right, wrong, missing: Further values or words that mean this, such as `missing=[9, -1]`.
            With `right="max"` the cells are marks, and the full marks in the header are right.
        full_marks: For marks, those that are right: one number, or a dict by item or wildcard.
        full_marks_column: In a log, the column that gives each row's full marks.
        bonus: Whether marks above the full marks, up to twice as many, are right too.
        key: For chosen options, a dict from each item to its right ones, or the label of the row
            that holds them.
        key_column: In a key's file, the heading or the number of the line with the options.
        accept: A dict of right options that take the place of the key's, and are not questioned.
        ignore: Columns, or a log's items, to leave out. These, and a frame's `items`, may hold the
            wildcards * and ?.
        ignore_rows: Rows to leave out, by their ID or by a label such as "Average".
        override: Columns whose cells, where not empty, replace those of the item named most alike.
        carry: Columns to copy into the scores.
        turned: Whether the rows are the items, and the columns the respondents.
        item_column, answer_column: In a log, which has a row for each answer, those columns.
        repeats: In a log, which of several attempts counts: "first", "last" or "best".
        order: The columns that put the attempts in order. Instead, or after them for ties, "file"
            says that the oldest row is first, and "reversed" that the newest is.
        time_format: For times that are not in ISO form, their formats, such as "%d/%m/%Y".
        id_case: In a log, whether to "ignore" or to "keep" the letter case of IDs.
        skip_blank_items: Whether to leave out a log's rows that name no item.
        unreached: With "missing", a run of wrong answers at the end of a row is taken as not
            reached, but for its first.
    """

    def __init__(
        self,
        data: Data,
        items: Iterable[object] | None = None,
        *,
        ids: Any = None,
        weights: Any = None,
        **options: Unpack[TableOptions],
    ) -> None:
        self._source = _checked(_source(data, items, ids, weights, Options(**options)))
        # Going through the rows checks every cell.
        deque(self.map_packed(id) if self._source.on_device else self.map(id), 0)

    @classmethod
    def from_source(cls, source: Source) -> Responses:
        """Wrap a stream of batches, whose cells are checked as they are used."""
        responses = cls.__new__(cls)
        responses._source = _checked(source)
        return responses

    @property
    def items(self) -> Items:
        """The items' names, or their positions if they have none."""
        return self._source.items

    @property
    def id_name(self) -> str | None:
        """The name of the ID column, if there are IDs."""
        return self._source.id_name

    @property
    def labels(self) -> tuple[str, ...]:
        """The columns that were kept aside because they plainly hold no answers."""
        return self._source.labels

    @property
    def empty_columns(self) -> tuple[str, ...]:
        return self._source.empty_columns

    @property
    def full_marks(self) -> dict[str, float]:
        """By item, if the cells were marks"""
        return dict(self.columns.full_marks or {})

    @property
    def presumed_items(self) -> frozenset[str]:
        """The items whose cells were read without the table's own word on their full marks."""
        return self._source.presumed_items

    @property
    def files(self) -> tuple[Path, ...]:
        """Those from which the answers and their key are read"""
        return self._source.files

    @property
    def is_log(self) -> bool:
        """Whether the table has a row for each answer."""
        return self._source.is_log

    @property
    def is_shared(self) -> bool:
        """Whether these are one process's rows of a job of several."""
        return self._source.is_shared

    @property
    def columns(self) -> OtherColumns:
        source, kind = self._source, self.weight_kind
        size = self.weighting.effective_size if kind == SURVEY else None
        names = self.id_name, self.labels, source.weight_name or None
        return OtherColumns(*names, source.notes, kind, size, source.full_marks or None)

    @property
    def weight_kind(self) -> str | None:
        """Either "counts" or "survey", or None without weights."""
        return self.weighting.kind

    @cached_property
    def weighting(self) -> Weighting:
        source = self._source
        if source.weighting is not None or source.weight_name is None:
            return source.weighting or Weighting()
        pending = (source.on_device or source).batches()
        sums = sum(parallel_map(lambda decode: weight_sums(decode()), pending), np.zeros(4))
        return Weighting.of(self.total(sums), source.weight_kind, source.kind_if_whole)

    @property
    def known_rows(self) -> int | None:
        """The number of rows, if that needs no reading."""
        return self._source.n_rows

    @cached_property
    def n_rows(self) -> int:
        return self.known_rows or sum(self.map(lambda batch: len(batch.codes)))

    @property
    def ids(self) -> np.ndarray | None:
        if self.id_name is None:
            return None
        return np.concatenate(list(self.map(lambda batch: as_numpy(batch.ids))) or [np.empty(0)])

    @property
    def weights(self) -> np.ndarray | None:
        """As they were given."""
        found = (decode().weights for decode in self._source.batches())
        parts: Any = [] if self._source.weight_name is None else list(found)
        return np.concatenate(parts) if parts else None

    def map[Result](self, function: Callable[[Batch], Result]) -> Iterator[Result]:
        """Apply `function` to each batch of rows, on several threads, and yield in row order.

        Survey weights arrive scaled to their effective size.
        """
        cells, scaled = batch_rows(len(self.items)) * len(self.items), self.weighting.applied
        return parallel_map(lambda get: function(scaled(get())), self._source.batches(), cells)

    def total[Result](
        self, own: Result, add: Callable[[Result, Result], Result] = operator.add
    ) -> Result:
        """Turn a sum over the batches that this process reads into one over all the rows.

        `own` is a number, an array or a pytree of them. All processes of a job must call this.
        """
        return hosts.total(own, add) if self.is_shared else own

    def map_packed[Result](self, function: Callable[[PackedRows], Result]) -> Iterator[Result]:
        """Like `map`, on the rows as bits, in any order. Arrays on an accelerator stay there."""
        if self._source.on_device is None:
            return self.map(lambda batch: function(PackedRows.of(batch)))
        pending = self._source.on_device.packed(self.weighting.scale)
        return parallel_map(lambda pack: function(pack()), pending, 2**28)

    def changed(self, change: Callable[[Batch], Batch], items: Items) -> Responses:
        """Give the answers to `items` that `change` makes of each batch, as they are used."""

        weighting = self.weighting

        def decode_changed(decode: PendingBatch) -> Batch:
            return change(weighting.applied(decode()))

        def batches() -> Iterator[PendingBatch]:
            return (partial(decode_changed, decode) for decode in self._source.batches())

        return Responses.from_source(
            replace(
                self._source,
                items=items,
                batches=batches,
                on_device=None,
                weighting=weighting,
                n_rows=None,
                empty_columns=tuple(x for x in self.empty_columns if x not in items),
            )
        )

    def of_items(self, items: Items) -> Responses:
        """Give the answers to these items, of which those that the data lack are unanswered."""
        if items == self.items:
            return self
        position = {item: index for index, item in enumerate(self.items)}
        place = np.array([position.get(item, -1) for item in items])
        is_whole = bool(place.min() >= 0)

        def chosen(batch: Batch) -> Batch:
            codes = np.where(place >= 0, batch.codes[:, place], np.uint8(MISSING))
            return replace(batch, codes=codes, complete=batch.complete and is_whole)

        return self.changed(chosen, items)

    def batches(self) -> Iterator[Batch]:
        """Yield the batches in order. Those of an array on an accelerator stay there."""
        if self._source.on_device is None:
            return self.map(lambda batch: batch)
        return (self.weighting.applied(decode()) for decode in self._source.on_device.batches())

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the answers themselves, for their file or their device may be gone later."""
        empty = np.empty((0, len(self.items)), np.uint8)
        codes = np.concatenate([empty, *self.map(lambda batch: batch.codes)])
        about = replace(self._source, batches=None, on_device=None, is_shared=False)  # type: ignore[arg-type]
        return _restored, (about, codes, self.ids, self.weights, self.carried)

    @property
    def carried(self) -> pa.Table | None:
        """The columns that `carry` named"""
        parts = self.map(lambda batch: batch.carried)
        if (first := next(parts, None)) is None:
            return None
        import pyarrow as pa

        return pa.concat_tables(map(pa.table, [first, *parts]), promote_options="permissive")

    def to_numpy(self) -> np.ndarray:
        """Load all answers as floats, with NaN for the missing ones."""
        values = np.array([0, 1, np.nan])
        parts = self.map(lambda batch: values[batch.codes])
        return np.concatenate([np.empty((0, len(self.items))), *parts])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.to_numpy(), dtype)

    def to_frame(self) -> pd.DataFrame:
        import pandas as pd

        index = None if (ids := self.ids) is None else pd.Index(ids, name=self.id_name)
        return pd.DataFrame(self.to_numpy(), index=index, columns=list(self.items))

    def summary(self) -> str:
        items = f"Answers to {counted(len(self.items), 'item')}: {listing(self.items)}."
        return "\n".join([paragraph(items), *self.columns.lines()])

    def _repr_html_(self) -> Any:
        return None  # The table may be a stream far larger than the memory.


def _restored(
    about: Source, codes: np.ndarray, ids: Any, weights: Any, carried: pa.Table | None = None
) -> Responses:
    source = carrying(array_source(codes, about.items, ids, weights, Codebook(MISSING)), carried)
    return Responses.from_source(replace(about, batches=source.batches))


def as_responses(data: Data, purpose: Purpose = Purpose()) -> Responses:  # noqa: B008
    if isinstance(data, Responses):
        return data
    return Responses.from_source(_source(data, None, None, None, Options(purpose=purpose)))


def as_numpy(column: Any) -> np.ndarray:
    # Arrow would turn integers with gaps into floats, which merges long IDs.
    return (
        np.array(column.to_pylist(), object)
        if getattr(column, "null_count", 0)
        else np.asarray(column)
    )


def is_frame(data: object) -> bool:
    is_lazy = hasattr(type(data), "collect_schema") and hasattr(type(data), "collect")
    return is_lazy or (hasattr(data, "__arrow_c_stream__") and getattr(data, "ndim", 2) == 2)


def _checked(source: Source) -> Source:
    checked_kind(source.weight_kind, source.weight_name is not None)
    return source


def _source(data: Data, items: Any, ids: Any, weights: Any, options: Options) -> Source:
    if isinstance(data, str | os.PathLike):
        raise InputError(f"To use a file, pass itajax.read_responses({os.fspath(data)!r}).")
    if isinstance(data, Responses):
        return _read_again(data, items, ids, weights, options)
    if not is_frame(data):
        if unusable := options.given().keys() - _OPTIONS_FOR_ARRAYS:
            raise InputError(f"An array has no named columns, so it takes no {min(unusable)}.")
        if not (options.are_marks or options.key or options.accept):
            codebook = Codebook(options.missing, options.right, options.wrong)
            source = with_unreached(array_source(data, items, ids, weights, codebook), options)
            return replace(source, weight_kind=options.weight_kind)
        import pandas as pd

        values = two_dimensional(data, "The answers", "a row for each respondent")
        data = pd.DataFrame(values, columns=list(items := item_names(items, values.shape[1])))
    from itajax.data.frames import frame_source

    frame = data.collect() if hasattr(type(data), "collect") else data
    return frame_source(frame, ids, weights, replace(options, items=items))


def _read_again(data: Responses, items: Any, ids: Any, weights: Any, options: Options) -> Source:
    """Apply further options to answers, and keep all that these do not change."""
    from itajax.data.frames import frame_source

    own = data._source
    weight_name = None
    if weights is None:
        weights = data.weights
        weight_name = own.weight_name
        options = replace(options, weight_kind=options.weight_kind or data.weight_kind)
    if items is None and not any(isinstance(column, str) for column in (ids, weights)):
        ignored = set(find(options.ignore, list(map(str, data.items)), "The table"))
        items = [item for index, item in enumerate(data.items) if index not in ignored]
    source = frame_source(data.to_frame(), ids, weights, replace(options, items=items))
    source = source if options.carry else carrying(source, data.carried)
    kept = set(map(str, source.items))
    return replace(
        source,
        items=data.items
        if tuple(map(str, data.items)) == tuple(map(str, source.items))
        else source.items,
        id_name=own.id_name if ids is None else source.id_name,
        labels=own.labels,
        weight_name=weight_name or source.weight_name,
        notes=data.columns.reading_notes,
        empty_columns=own.empty_columns,
        full_marks={item: marks for item, marks in data.full_marks.items() if item in kept},
        presumed_items=own.presumed_items,
        files=own.files,
    )
