"""Gathering a log's rows into a few bytes for each, in blocks of respondents."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from itajax.data.log_codes import count_values
from itajax.data.log_rows import LogRows, Numbered
from itajax.data.schema.roles import Schema
from itajax.data.tabular import Tabular

MAX_ANSWERS = 200_000_000
# These two let an answer's item and respondent take two bytes each.
MAX_ITEMS = 50_000
BLOCK = 2**15


class Answers(NamedTuple):
    """Numbers for each answer's respondent, item and value, and for its place in time."""

    person: np.ndarray  # Within the block
    item: np.ndarray
    value: np.ndarray
    times: tuple[np.ndarray, ...]  # One for each column of the order


class GatheredLog(LogRows):
    def __init__(self, table: Tabular, schema: Schema) -> None:
        super().__init__(table, schema, MAX_ANSWERS, MAX_ITEMS)
        self._blocks: list[list[Answers]] = []  # Of consecutive respondents
        self.value_counts = Counter[int]()
        for batch in self.batches():
            count_values(batch.item, batch.value, self.value_counts)
            self._add_to_blocks(batch)

    @property
    def n_blocks(self) -> int:
        return len(self._blocks)

    def take_block(self, number: int) -> Answers:
        """Hand over a block's answers in the order of the file, and free their memory here."""
        people, items, values, times = zip(*self._blocks[number], strict=True)
        self._blocks[number] = []
        joined_times = tuple(map(np.concatenate, zip(*times, strict=True)))
        return Answers(
            np.concatenate(people), np.concatenate(items), np.concatenate(values), joined_times
        )

    def _add_to_blocks(self, batch: Numbered) -> None:
        block = (batch.person // BLOCK).astype(np.uint16)
        ends = np.bincount(block).cumsum()
        self._blocks += [[] for _ in range(len(ends) - len(self._blocks))]
        by_block = np.split(np.argsort(block, kind="stable"), ends[:-1])
        for own, rows in zip(self._blocks, by_block, strict=False):
            own.append(
                Answers(
                    (batch.person[rows] % BLOCK).astype(np.uint16),
                    batch.item[rows].astype(np.uint16),
                    batch.value[rows],
                    tuple(time[rows] for time in batch.times),
                )
            )
