"""The 2 × 2 tables of all pairs of items."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from itajax import kernels
from itajax.data.items import Items, best_names, match
from itajax.data.packed import PackedRows, any_item
from itajax.data.responses import Data, as_responses
from itajax.data.weights import SURVEY, Weighting
from itajax.display import Summarised, counted, quoted
from itajax.errors import InputError, non_negative, option
from itajax.runtime.programs import sharded_program
from itajax.runtime.sharding import joined, layout_of, shard

if TYPE_CHECKING:
    import pandas as pd

MAX_ITEMS = 5_000
MIN_OVERLAP = 30
# Sums of fractional weights that differ by less than this share of their total are equal.
ROUNDING = 1e-12

_gram = sharded_program(kernels.gram)
_weighted_gram = sharded_program(kernels.weighted_gram)
_weighted_grams = sharded_program(jax.vmap(kernels.weighted_gram, (None, 0)))


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False, repr=False)
class Tables(Summarised):
    """For each pair (i, j), how many of those who answered both items solved which.

    `a` counts both, `b` only i, `c` only j and `d` neither, so `c[i, j]` counts the
    counterexamples to "i is a prerequisite of j". Tables of different respondents add with `+`.
    """

    items: Items = field(metadata={"static": True})
    n: float  # The respondents with an answer; with survey weights, their effective number
    n_rows: int  # The same, unweighted
    # These three broadcast to m × m; complete data needs only the first in full.
    _both: np.ndarray
    _solved: np.ndarray  # Solved i and answered j
    _answered: np.ndarray
    weighting: Weighting = field(default=Weighting(), metadata={"static": True})

    @classmethod
    def of_trivial_rows(cls, items: Items, n: float, n_rows: int, all_right: float) -> Tables:
        """The tables of complete rows that are each all right or all wrong."""
        return cls(items, n, n_rows, *np.reshape([all_right, all_right, n], (3, 1, 1)))

    @cached_property
    def a(self) -> np.ndarray:
        return self._cell(self._both)

    @property
    def b(self) -> np.ndarray:
        return self.c.T

    @cached_property
    def c(self) -> np.ndarray:
        return self._cell(self._solved.T - self._both)

    @cached_property
    def d(self) -> np.ndarray:
        return self._cell(self._answered - self._solved - self._solved.T + self._both)

    @property
    def overlap(self) -> np.ndarray:
        """How many answered both items: a + b + c + d."""
        return np.broadcast_to(self._answered, (len(self.items),) * 2)

    @property
    def complete(self) -> bool:
        """Whether no respondent's answer is missing."""
        return bool(np.all(self._answered >= self.n * (1 - ROUNDING)))

    @property
    def constant(self) -> np.ndarray:
        """Which items got no right answer, or no wrong one."""
        return (self.a.diagonal() == 0) | (self.d.diagonal() == 0)

    @property
    def n_respondents(self) -> float:
        return self.weighting.n_respondents(self.n)

    def of_items(self, positions: np.ndarray) -> Tables:
        if np.array_equal(positions, np.arange(len(self.items))):
            return self
        sums = (self._both, self._solved, self._answered)
        cells = np.ix_(positions, positions)
        both, solved, answered = (np.broadcast_to(x, self.overlap.shape)[cells] for x in sums)
        items = tuple(self.items[k] for k in positions)
        return replace(
            Tables(items, self.n, self.n_rows, both, solved, answered), weighting=self.weighting
        )

    def evidence(self, min_overlap: float | None = None) -> np.ndarray:
        """Tell which pairs were answered together often enough to be judged.

        That is by `min_overlap` respondents; by default 30, or half of them all if that is fewer.
        """
        if min_overlap is not None:
            non_negative("min_overlap", min_overlap)
        least = min(MIN_OVERLAP, self.n / 2) if min_overlap is None else min_overlap
        slack = ROUNDING * self.n
        # A pair that everybody answered has all the evidence there is.
        enough = (self._answered >= min(least, self.n) - slack) & (self._answered > slack)
        return np.broadcast_to(enough, self.overlap.shape)

    def _cell(self, counts: np.ndarray) -> np.ndarray:
        if counts.dtype.kind == "f":
            counts = np.where(counts > ROUNDING * self.n, counts, 0)
        return np.broadcast_to(counts, self.overlap.shape)

    def with_trivial_rows(self, all_wrong: float = 0, all_right: float = 0) -> Tables:
        """Add respondents who got every item wrong, and others who got every item right."""
        if not (0 <= all_wrong < np.inf and 0 <= all_right < np.inf):
            raise InputError("The numbers of rows to add must be 0 or more.")
        added = all_wrong + all_right
        return self + Tables.of_trivial_rows(self.items, added, int(added), all_right)

    def __add__(self, other: Tables) -> Tables:
        if not isinstance(other, Tables):
            return NotImplemented
        return self._combine_weighted(other, np.add)

    def _combine_weighted(self, other: Tables, operation: np.ufunc) -> Tables:
        """Survey weights were scaled to each side's effective size, and so are the result's."""
        if not self.weighting.kind == other.weighting.kind == SURVEY:
            return self._combine(other, operation)
        sums = operation(self._weight_sums, other._weight_sums)
        # If no rows are left, the other sums are mere rounding.
        weighting = Weighting.of(sums * (sums[0] > 0), SURVEY, None)
        return self._rescaled(weighting)._combine(other._rescaled(weighting), operation)

    @property
    def _weight_sums(self) -> np.ndarray:
        """Those of the weights as they were given, as `Weighting.of` takes them"""
        scale = self.weighting.scale
        return np.array([self.n_rows, 0, self.n / scale, self.n / scale**2])

    def _rescaled(self, weighting: Weighting) -> Tables:
        factor = weighting.scale / self.weighting.scale
        sums = {k: factor * getattr(self, k) for k in ("n", "_both", "_solved", "_answered")}
        return replace(self, **sums, weighting=weighting)

    def __radd__(self, other: object) -> Tables:
        return self if other == 0 else NotImplemented  # So that sum() works

    def without(self, part: Tables) -> Tables:
        """Take out the tables of some of the respondents."""
        return self._combine_weighted(part, np.subtract)

    def _combine(self, other: Tables, operation: Any) -> Tables:
        names = best_names(self.items, other.items)
        other = other.of_items(match(self.items, other.items, "the first tables", "the second"))
        theirs = other._both, other._solved, other._answered
        sizes = operation(self.n, other.n).item(), operation(self.n_rows, other.n_rows).item()
        sums = map(operation, (self._both, self._solved, self._answered), theirs, strict=True)
        return replace(Tables(names, *sizes, *sums), weighting=self.weighting)

    def summary(self) -> str:
        size = f"{counted(self.n_respondents, 'respondent')}, {counted(len(self.items), 'item')}"
        return f"Contingency tables: {size}" + ("" if self.complete else ", some answers missing")

    def to_frame(self) -> pd.DataFrame:
        """List the table of each pair."""
        import pandas as pd

        i, j = np.triu_indices(len(self.items), 1)
        names = np.array(self.items)
        counts = {cell: getattr(self, cell)[i, j] for cell in "abcd"}
        return pd.DataFrame({"i": names[i], "j": names[j], **counts})


def contingency(data: Data) -> Tables:
    """Count the 2 × 2 table of every pair of items, in one pass over `data`.

    The counts are exact integers unless some weight is fractional. Survey weights are scaled to
    their effective size.
    """
    if isinstance(data, Tables):
        return data
    responses = as_responses(data)
    items = check_size(responses.items)
    tables = total(responses.map_packed(lambda rows: count(rows, items)), items)
    return replace(responses.total(tables), weighting=responses.weighting)


def check_size(items: Items, most: int = MAX_ITEMS) -> Items:
    if len(items) > most:
        raise InputError(
            f"There are {len(items):,} items, but this analysis takes at most {most:,}. "
            "The rows must be the respondents and the columns the items; if they are, split the "
            "items by topic."
        )
    return items


def count(rows: PackedRows, items: Items) -> Tables:
    """Count one batch. Its counts may be 32 bits wide until `total` has added them up."""
    planes = shard(rows.planes)
    if rows.weights is None:
        grams = _gram(planes)
    else:
        grams = _weighted_gram(
            planes, shard(rows.weights, 1) if layout_of(planes) else rows.weights
        )
    return _from_gram(reduce(np.add, grams), rows, items)


def count_reweighted(rows: PackedRows, items: Items, weights: np.ndarray) -> list[Tables]:
    """Count one batch under each of several sets of weights."""
    grams = joined(_weighted_grams(rows.planes, shard(weights)))
    return [
        _from_gram(g, replace(rows, weights=w), items) for g, w in zip(grams, weights, strict=False)
    ]


def _from_gram(gram: np.ndarray, rows: PackedRows, items: Items) -> Tables:
    n, n_rows = rows.size(any_item(rows.answered))
    if rows.weights is not None:
        gram = gram.astype(np.int64) if isinstance(n, int) else (gram + gram.T) / 2
    right = slice(len(items))
    both = gram[right, right]
    if rows.complete:
        return Tables(items, n, n_rows, both, both.diagonal()[:, None], np.full((1, 1), n))
    answered = slice(rows.right.shape[1], rows.right.shape[1] + len(items))
    return Tables(items, n, n_rows, both, gram[right, answered], gram[answered, answered])


def total(parts: Iterable[Tables], items: Items) -> Tables:
    """Add up batches' tables, in place where the sums' shapes and types allow."""

    def add(so_far: np.ndarray, more: np.ndarray) -> np.ndarray:
        fits = so_far.size >= more.size and np.can_cast(more.dtype, so_far.dtype)
        return np.add(so_far, more, out=so_far if fits else None)

    tables = Tables.of_trivial_rows(items, 0, 0, 0)
    for part in parts:
        tables = replace(
            tables,
            n=tables.n + part.n,
            n_rows=tables.n_rows + part.n_rows,
            _both=add(tables._both, part._both),
            _solved=add(tables._solved, part._solved),
            _answered=add(tables._answered, part._answered),
        )
    return tables


def check_pairs(items: Items) -> None:
    if len(items) < 2:
        raise InputError(
            f"Prerequisites need two items, but the only one is {quoted(items[0])}. "
            f"If the file has a row for each answer, pass {option('item_column')}."
        )


def check_evidence(tables: Tables, min_overlap: float | None) -> None:
    """Refuse data in which no pair of items can be judged."""
    check_pairs(tables.items)
    if not tables.n > 0:
        raise InputError("There are no respondents: no row has an answer and a weight above 0.")
    if not np.triu(tables.evidence(min_overlap), 1).any():
        most = np.triu(tables.overlap, 1).max()
        raise InputError(
            f"No two items were answered together often enough: at most by "
            f"{counted(most, 'respondent')}." + (f" Lower {option('min_overlap')}." if most else "")
        )
