"""The tolerance levels of item tree analysis, and what holds at each."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from itajax import kernels
from itajax.data.packed import PackedRows
from itajax.data.tables import ROUNDING, Tables
from itajax.display import number
from itajax.errors import InputError, non_negative
from itajax.runtime.programs import program, sharded_program
from itajax.runtime.shapes import batch_rows, item_bucket, padded
from itajax.runtime.sharding import joined, shard
from itajax.runtime.threads import parallel_map

_minimax_closure = program(kernels.minimax_closure)
_first_contradiction = sharded_program(kernels.first_contradiction)


def rescaled(counts: np.ndarray, tables: Tables, evidence: np.ndarray) -> np.ndarray:
    """Scale each pair's counts up to all n respondents. Pairs without evidence get 0."""
    if tables.complete:
        return counts
    return np.where(evidence, float(tables.n) * counts / np.where(evidence, tables.overlap, 1), 0)


def implied_levels(entry: np.ndarray, n_levels: int) -> np.ndarray:
    """Give the level at which each pair enters the transitive closure."""
    m, size = len(entry), item_bucket(len(entry))
    return _minimax_closure(padded(entry, size, size, fill=n_levels))[:m, :m]


def rank_levels(tables: Tables, evidence: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give the levels, and the index of each pair's level: one past the last without evidence."""
    values, index = np.unique(rescaled(tables.c, tables, evidence), return_inverse=True)
    if values.dtype.kind == "f":
        is_last = np.append(np.diff(values) > ROUNDING * tables.n, True)
        values, index = values[is_last], (np.cumsum(is_last) - is_last)[index]
    index = np.where(evidence, index, len(values)).astype(np.int32)
    np.fill_diagonal(index, 0)
    return values, index


@dataclass(frozen=True)
class Levels:
    """The relation at the k-th level is `entry <= k`."""

    values: np.ndarray
    entry: np.ndarray
    transitive: np.ndarray

    @classmethod
    def of(cls, tables: Tables, min_overlap: float | None) -> Levels:
        evidence = tables.evidence(min_overlap)
        values, direct = rank_levels(tables, evidence)
        n_levels = len(values)
        implied = implied_levels(direct, n_levels)
        entry = np.where(evidence, direct, implied)
        # A level is transitive when the closure has no pair that the relation lacks.
        return cls(values, entry, entered(implied, n_levels) == entered(entry, n_levels))

    @property
    def n_pairs(self) -> np.ndarray:
        return entered(self.entry, len(self.values)) - len(self.entry)

    def find(self, level: float) -> int:
        """Give the index of the level in force at tolerance `level`, if it is transitive."""
        non_negative("level", level)
        index = max(0, int(np.searchsorted(self.values, level, side="right")) - 1)
        # A level copied from a summary may have been rounded down.
        following = self.values[index + 1 : index + 2]
        if self.values[index] != level and any(number(x) == number(level) for x in following):
            index += 1
        if not self.transitive[index]:
            others = self.values[self.transitive]
            nearest = [*others[others < level][-1:], *others[others > level][:1]]
            raise InputError(
                f"The relation at level {number(level)} is not transitive. Nearest transitive "
                f"levels: {' and '.join(number(x).replace(',', '') for x in nearest)}."
            )
        return index

    def contradicting(self, batches: Iterable[PackedRows]) -> np.ndarray:
        """Weigh, for each level, the respondents who contradict some pair of its relation."""
        m, size, n_levels = len(self.entry), item_bucket(len(self.entry)), len(self.values)
        entry = padded(self.entry, size, size, fill=n_levels)
        # NumPy sorts 16-bit keys in linear time.
        keys = entry.ravel().astype(np.min_scalar_type(n_levels))
        order = np.argsort(keys, kind="stable").astype(np.int32)

        def first_levels(rows: PackedRows) -> tuple[np.ndarray, np.ndarray | None]:
            shards = _first_contradiction(shard(rows.right), shard(rows.wrong(m)), entry, order)
            first = joined(shards, 1)[:, : len(rows.right)]
            return np.minimum(first, n_levels), rows.weights

        weights = np.zeros(n_levels + 1)
        for first, row_weights in parallel_map(first_levels, batches, batch_rows(m) * m):
            np.add.at(weights, first.ravel(), 1.0 if row_weights is None else row_weights.ravel())
        return np.cumsum(weights[:-1])


def entered(entry: np.ndarray, n_levels: int) -> np.ndarray:
    return np.cumsum(np.bincount(entry.ravel(), minlength=n_levels)[:n_levels])
