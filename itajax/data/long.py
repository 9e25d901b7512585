"""A log, which has a row for each answer, as a table with a row for each respondent."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from itajax.data.cells import MISSING, Batch
from itajax.data.gathering import BLOCK, Answers, GatheredLog
from itajax.data.log_codes import LogCodes
from itajax.data.options import REVERSED
from itajax.data.schema import order
from itajax.data.schema.log import doubt_about_repeats
from itajax.data.schema.roles import Schema
from itajax.data.sorting import stable_order
from itajax.data.sources import PendingBatch, Source
from itajax.data.tabular import Tabular
from itajax.display import counted, quoted
from itajax.errors import on_command_line
from itajax.runtime import progress
from itajax.runtime.shapes import batch_rows

_CELLS_PER_BATCH = 2**26


class LongDecoder:
    def __init__(self, table: Tabular, schema: Schema) -> None:
        self._table = table
        self._schema = schema
        self._options = schema.options
        self._log = GatheredLog(table, schema)
        self._n_repeated = 0

    def source(self) -> Source:
        log = self._log
        codes = LogCodes(log, log.value_counts)
        items = [log.items[k] for k in codes.kept]
        coding = codes.coding
        blocks = []
        for number in range(log.n_blocks):
            blocks.append(self._one_each(number, codes))
            progress.report("Gathering", (number + 1) / log.n_blocks)
        header = self._schema.names
        return Source(
            tuple(items),
            partial(_batches, log, blocks, codes.kept),
            id_name=header[self._schema.all("id")[0]],
            labels=tuple(filter(None, (header[k] for k in self._schema.all("label")))),
            notes=(*self._table.notes, self._note(), *coding.notes(items)),
            weight_kind=self._options.weight_kind,
            is_log=True,
            full_marks=coding.full_marks_of(items),
            presumed_items=coding.presumed(items),
            files=self._table.files,
        )

    def _one_each(self, number: int, codes: LogCodes) -> tuple[np.ndarray, np.ndarray]:
        """Give a block's cells in order, each with the code of the attempt that counts."""
        answers = self._log.take_block(number)
        repeats = self._options.repeats
        code = codes.of(answers.item, answers.value)
        cell = answers.person.astype(np.int32) * len(self._log.items) + answers.item
        rows = np.flatnonzero(code != MISSING)
        if REVERSED in self._options.order:
            rows = rows[::-1]
        if ranks := (code,) if repeats == "best" else answers.times:
            rows = rows[np.lexsort([rank[rows] for rank in reversed(ranks)])]
        rows = rows[stable_order(cell[rows])]
        again = np.diff(cell[rows]) == 0
        if not again.any():
            return cell[rows], code[rows]
        if repeats is None:
            who, item = self._named(number, answers, rows[1:][again].min())
            raise doubt_about_repeats(self._table.origin, who, item)
        self._n_repeated += int(again.sum())
        is_kept = np.r_[True, ~again] if repeats == "first" else np.r_[~again, True]
        if repeats != "best" and answers.times and not order.of_rows(self._options):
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
        raise order.doubt_about_ties(
            self._table.origin,
            f"{quoted(who)} answered {quoted(item)} both rightly and wrongly",
            self._schema,
            is_newest_first=np.sign(steps).sum() < 0,
            others=self._schema.other_orders,
        )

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
            note += f" Their order is {order.in_words(self._schema)}."
        if 2 * self._n_repeated > self._log.n_rows:
            tool = "`itajax trace`" if on_command_line.get() else "`fit_tracing`"
            note += " That is most of the log, so these results describe no learning. "
            note += f"{tool} uses every attempt."
        return " ".join([note, *self._log.notes()])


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
