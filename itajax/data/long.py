"""A log, which has a row for each answer, as a table with a row for each respondent."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from itajax.data.cells import MISSING, Batch
from itajax.data.gathering import BLOCK, MOST_VALUES, Answers, GatheredLog
from itajax.data.options import FILE_ORDER, REVERSED
from itajax.data.schema import names
from itajax.data.schema.coding import Coding
from itajax.data.schema.doubts import Values
from itajax.data.schema.log import doubt_about_repeats
from itajax.data.schema.order import doubt_about_ties
from itajax.data.schema.roles import Schema
from itajax.data.schema.values import checked_coding
from itajax.data.sources import PendingBatch, Source
from itajax.data.tabular import Tabular
from itajax.display import counted, listing, quoted
from itajax.errors import InputError
from itajax.runtime import progress
from itajax.runtime.shapes import batch_rows

_CELLS_PER_BATCH = 2**26

Coder = Callable[[Answers], np.ndarray]


class LongDecoder:
    def __init__(self, table: Tabular, schema: Schema) -> None:
        if schema.one("weight") is not None:
            raise InputError(
                f"{table.origin} has a row for each answer, so it cannot take weights."
            )
        if table.is_shared:
            raise InputError("Several processes need parts with a row for each respondent.")
        self._table = table
        self._schema = schema
        self._options = schema.options
        self._log = GatheredLog(table, schema)
        self._n_repeated = 0

    def source(self) -> Source:
        log = self._log
        pairs = self._counted_pairs()
        kept = self._kept_items(pairs)
        items = [log.items[k] for k in kept]
        coding = checked_coding(self._schema.coding, self._values(pairs, kept))
        code_of = self._coder(coding, pairs, kept)
        blocks = []
        for number in range(log.n_blocks):
            blocks.append(self._one_each(number, code_of))
            progress.report("Gathering", (number + 1) / log.n_blocks)
        header = self._schema.names
        return Source(
            tuple(items),
            partial(_batches, log, blocks, kept),
            id_name=header[self._schema.all("id")[0]],
            labels=tuple(filter(None, (header[k] for k in self._schema.all("label")))),
            notes=(*self._table.notes, self._note(), *coding.notes(items)),
            weight_kind=self._options.weight_kind,
            is_log=True,
            full_marks=coding.full_marks_of(items),
            presumed_items=coding.presumed(items),
            files=self._table.files,
        )

    def _counted_pairs(self) -> Counter[int]:
        """Count how often each item has each value."""
        counts = Counter[int]()
        for part in self._log.parts():
            pairs, numbers = pc.value_counts(_pairs(part)).flatten()
            counts.update(dict(zip(pairs.to_pylist(), numbers.to_pylist(), strict=True)))
        return counts

    def _kept_items(self, pairs: Counter[int]) -> list[int]:
        items = self._log.items
        origin = self._table.origin
        if self._options.items is not None:
            kept = names.find(self._options.items, items, origin, "item")
        else:
            kept = sorted({item for item, _, _ in self._answered(pairs)})
        ignored = set(names.find(self._schema.ignored_items, items, origin, "column or item"))
        if not (kept := [item for item in kept if item not in ignored]):
            raise InputError(f"{origin} holds no answers.")
        return kept

    def _answered(self, pairs: Counter[int]) -> Iterator[tuple[int, str, int]]:
        """Yield each item with each value that is not missing, and their count."""
        coding = self._schema.coding
        for pair, count in pairs.items():
            item, number = divmod(pair, MOST_VALUES)
            value = self._log.values[number]
            if coding.codebook(self._log.items[item]).of_text(value) != MISSING:
                yield item, value, count

    def _values(self, pairs: Counter[int], kept: list[int]) -> Values:
        counts = {item: Counter[str]() for item in kept}
        for item, value, count in self._answered(pairs):
            if item in counts:
                counts[item][value] = count
        by_name = {self._log.items[item]: own for item, own in counts.items()}
        return Values(by_name, lambda item, _: f"{self._table.origin}, item {quoted(item)}")

    def _coder(self, coding: Coding, pairs: Counter[int], kept: list[int]) -> Coder:
        books = {item: coding.codebook(self._log.items[item]) for item in kept}
        codes = np.full(len(pairs), MISSING, np.uint8)
        for place, pair in enumerate(pairs):
            item, number = divmod(pair, MOST_VALUES)
            if item in books:
                codes[place] = books[item].of_text(self._log.values[number])
        met = pa.array(pairs, pa.uint32())
        return lambda answers: codes[np.asarray(pc.index_in(_pairs(answers), met))]

    def _one_each(self, number: int, code_of: Coder) -> tuple[np.ndarray, np.ndarray]:
        """Give a block's cells in order, each with the code of the attempt that counts."""
        answers = self._log.take_block(number)
        repeats = self._options.repeats
        code = code_of(answers)
        cell = answers.person.astype(np.int32) * len(self._log.items) + answers.item
        rows = np.flatnonzero(code != MISSING)
        if REVERSED in self._options.order:
            rows = rows[::-1]
        if ranks := (code,) if repeats == "best" else answers.times:
            rows = rows[np.lexsort([rank[rows] for rank in reversed(ranks)])]
        # With the place in the low bits, a plain sort is stable, and far quicker.
        rows = rows[np.sort(cell[rows].astype(np.int64) << 32 | np.arange(len(rows))) & 2**32 - 1]
        again = np.diff(cell[rows]) == 0
        if not again.any():
            return cell[rows], code[rows]
        if repeats is None:
            who, item = self._named(number, answers, rows[1:][again].min())
            raise doubt_about_repeats(self._table.origin, who, item)
        self._n_repeated += int(again.sum())
        is_kept = np.r_[True, ~again] if repeats == "first" else np.r_[~again, True]
        if repeats != "best" and answers.times and not self._row_order:
            self._check_ties(number, answers, rows, again, code[rows], is_kept)
        return cell[rows[is_kept]], code[rows[is_kept]]

    def _check_ties(
        self,
        number: int,
        answers: Answers,
        rows: np.ndarray,
        again: np.ndarray,
        codes: np.ndarray,
        is_kept: np.ndarray,
    ) -> None:
        """Ask if the attempt that counts has the same time as one with another answer."""
        is_tie = again & np.all([np.diff(time[rows]) == 0 for time in answers.times], axis=0)
        moment = np.r_[0, np.cumsum(~is_tie)]
        conflicts = np.flatnonzero(is_tie & (codes[1:] != codes[:-1]))
        if not len(conflicts := conflicts[np.isin(moment[conflicts], moment[is_kept])]):
            return
        who, item = self._named(number, answers, rows[conflicts[0]])
        steps = np.diff(rows)[again & ~is_tie]
        raise doubt_about_ties(
            self._table.origin,
            f"{quoted(who)} answered {quoted(item)} both rightly and wrongly",
            self._schema.other_orders,
            is_newest_first=np.sign(steps).sum() < 0,
        )

    @property
    def _row_order(self) -> str | None:
        """The words for the order of the rows, if the user has named it."""
        if REVERSED in self._options.order:
            return "the rows, with the newest first"
        return "the rows, with the oldest first" if FILE_ORDER in self._options.order else None

    def _named(self, number: int, answers: Answers, row: int) -> tuple[object, str]:
        who = self._log.ids[number * BLOCK + int(answers.person[row])].as_py()
        return who, self._log.items[answers.item[row]]

    def _note(self) -> str:
        header = self._schema.names
        item, answer = (quoted(header[self._schema.all(role)[0]]) for role in ("items", "answers"))
        note = f"Read with a row for each answer: items from {item}, answers from {answer}."
        if self._n_repeated:
            note += f" Of several attempts the {self._options.repeats} counts, which leaves out "
            note += f"{counted(self._n_repeated, 'row')}."
        if self._n_repeated and self._options.repeats != "best":
            orders = [quoted(header[index]) for index in self._schema.all("order")]
            if self._row_order or not orders:
                orders.append(self._row_order or "the rows, with the oldest taken to be first")
            note += f" Their order is that of {listing(orders, separator=', and then of ')}"
            formats = listing(self._options.time_format, separator=" or ")
            note += f", with times read as {formats}." if formats else "."
        if self._options.id_case == "ignore":
            note += " IDs that differ only in letter case are one respondent."
        if n_left_out := self._log.n_left_out:
            note += f" Left out {counted(n_left_out, 'row')} without an item or as asked."
        return note


def _batches(
    log: GatheredLog, blocks: list[tuple[np.ndarray, np.ndarray]], kept: list[int]
) -> Iterator[PendingBatch]:
    n_items = len(log.items)
    place = np.zeros(n_items, np.intp)
    place[kept] = np.arange(len(kept))
    size = max(1, min(batch_rows(len(kept)), _CELLS_PER_BATCH // len(kept)))

    def batch(first: int, start: int, end: int) -> Batch:
        cell, code = blocks[first // BLOCK]
        rows = slice(*cell.searchsorted(np.array([start, end], cell.dtype) * n_items))
        person, item = np.divmod(cell[rows], n_items)
        codes = np.full((end - start, len(kept)), MISSING, np.uint8)
        codes[person - start, place[item]] = code[rows]
        own = slice(first + start, first + end)
        carried = None if log.carried is None else log.carried[own]
        return Batch(codes, bool(codes.max() < MISSING), None, log.ids[own], carried=carried)

    for first in range(0, len(log.ids), BLOCK):
        n_rows = min(BLOCK, len(log.ids) - first)
        for start in range(0, n_rows, size):
            yield partial(batch, first, start, min(start + size, n_rows))
        progress.report("Reading", (first + n_rows) / len(log.ids))


def _pairs(answers: Answers) -> np.ndarray:
    return answers.item.astype(np.uint32) * MOST_VALUES + answers.value
