"""The correlational agreement coefficient, CA (van Leeuwe 1974; Ünlü & Albert 2004)."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from itajax import kernels
from itajax.data.items import Items
from itajax.data.responses import Data
from itajax.data.tables import Tables, check_evidence, contingency
from itajax.derivation.relations import aligned, for_each_relation
from itajax.display import Summarised, records, text_table

if TYPE_CHECKING:
    import pandas as pd

# The four rows of the r* table, indexed by (i ≤ j) + 2 (j ≤ i).
KINDS = ("unrelated", "i before j", "j before i", "equivalent")


@dataclass(frozen=True)
class Agreement:
    """What CA needs to know of the data. All are m × m, and 0 where a pair is left out."""

    observed: np.ndarray  # r
    implied: np.ndarray  # r* if i ≤ j only
    counted: np.ndarray

    @classmethod
    def of(cls, tables: Tables, min_overlap: float | None) -> Agreement:
        m = len(tables.items)
        # An emptied table looks constant, so it drops out. Shares cannot overflow.
        scale = (tables.evidence(min_overlap) & ~np.eye(m, dtype=bool)) / _power_of_two(tables.n)
        a, c, d = (cell * scale for cell in (tables.a, tables.c, tables.d))
        return cls(*map(np.asarray, kernels.correlations(a, c.T, c, d)))

    @property
    def n_pairs(self) -> int:
        return len(self.observed) * (len(self.observed) - 1) // 2

    def expected(self, relation: np.ndarray) -> np.ndarray:
        """r* under `relation`."""
        one_way = self.implied * (relation & ~relation.T)
        return one_way + one_way.T + (relation & relation.T & self.counted)

    def ca(self, relation: np.ndarray) -> float:
        return float(
            1 - np.square(self.observed - self.expected(relation)).sum() / 2 / self.n_pairs
        )

    def ca_by_level(self, entry: np.ndarray, n_levels: int) -> np.ndarray:
        """Give CA of each relation `entry <= level`: a running sum of what each pair changes."""
        unrelated = np.square(self.observed)
        one_way = np.square(self.observed - self.implied)
        equivalent = np.square(self.observed - self.counted)
        # Of two pairs that enter together, either may be taken as the first.
        is_first = (entry < entry.T) | ((entry == entry.T) & np.tri(len(entry), dtype=bool))
        change = np.where(is_first, one_way - unrelated, equivalent - one_way.T)
        by_level = np.bincount(entry.ravel(), change.ravel(), n_levels)[:n_levels]
        return 1 - (unrelated.sum() / 2 + np.cumsum(by_level)) / self.n_pairs


def _power_of_two(value: float) -> float:
    return 2.0 ** np.frexp(value)[1]


@dataclass(frozen=True, eq=False, repr=False)
class Decomposition(Summarised):
    """Where a relation loses CA: by kind of pair in `parts`, and pair by pair in `pairs`.

    The costs in either table add up to 1 − CA.
    """

    _items: Items
    _relation: np.ndarray
    _agreement: Agreement

    @property
    def ca(self) -> float:
        return self._agreement.ca(self._relation)

    @cached_property
    def _columns(self) -> dict[str, np.ndarray]:
        i, j = np.nonzero(np.triu(self._agreement.counted))
        observed = self._agreement.observed[i, j]
        expected = self._agreement.expected(self._relation)[i, j]
        cost = np.square(observed - expected) / self._agreement.n_pairs
        kind = self._relation[i, j] + 2 * self._relation[j, i]
        return {"i": i, "j": j, "kind": kind, "r": observed, "r_star": expected, "cost": cost}

    def _parts(self) -> dict[str, Any]:
        kind, cost = self._columns["kind"], self._columns["cost"]
        return {"n_pairs": np.bincount(kind, None, 4), "cost": np.bincount(kind, cost, 4)}

    def _costliest(self, most: int | None = None) -> dict[str, np.ndarray]:
        order = np.argsort(-self._columns["cost"], kind="stable")[:most]
        columns = {name: values[order] for name, values in self._columns.items()}
        names = np.array(self._items)
        labels = {"i": names, "j": names, "kind": np.array(KINDS)}
        return columns | {name: values[columns[name]] for name, values in labels.items()}

    @property
    def parts(self) -> pd.DataFrame:
        """The pairs and the cost of each row of the r* table. i is the earlier column."""
        import pandas as pd

        return pd.DataFrame(self._parts(), index=pd.Index(KINDS, name="kind"))

    @property
    def pairs(self) -> pd.DataFrame:
        """Each counted pair with its r, r* and cost, the costliest first."""
        import pandas as pd

        return pd.DataFrame(self._costliest())

    def to_frame(self) -> pd.DataFrame:
        return self.pairs

    def to_dict(self, most_pairs: int = 20) -> dict[str, Any]:
        return {
            "parts": records({"kind": np.array(KINDS), **self._parts()}),
            "costliest_pairs": records(self._costliest(most_pairs)),
        }

    def summary(self) -> str:
        found = self.to_dict(5)
        parts = [
            [row["kind"], f"{row['n_pairs']:,}", f"{row['cost']:.4f}"] for row in found["parts"]
        ]
        pairs = [
            [
                f"{row['i']}, {row['j']}",
                row["kind"],
                *(f"{row[x]:.4f}" for x in ("r", "r_star", "cost")),
            ]
            for row in found["costliest_pairs"]
        ]
        return "\n\n".join(
            [
                f"CA {self.ca:.4f}. What it loses, by kind of pair and on the costliest pairs:",
                text_table([["kind", "pairs", "cost"], *parts]),
                text_table([["i, j", "kind", "r", "r*", "cost"], *pairs]),
            ]
        )


def ca(relation: Any, data: Data, *, min_overlap: float | None = None) -> Any:
    """Measure how well the correlations that a relation implies agree with those in the data.

    Args:
        relation: A `SurmiseRelation` or any square 0/1 matrix, which gives a float; a list or a
            3-D array of them, which gives an array; or a dict of them, which gives a Series.
        data: Answers, or their `contingency` tables.
        min_overlap: See `Tables.evidence`.
    """
    tables = contingency(data)
    check_evidence(tables, min_overlap)
    return for_each_relation(Agreement.of(tables, min_overlap).ca, relation, tables.items, "ca")


def ca_decomposition(
    relation: Any, data: Data, *, min_overlap: float | None = None
) -> Decomposition:
    """Split 1 − CA of one relation by kind of pair, and rank the pairs by their cost."""
    tables = contingency(data)
    check_evidence(tables, min_overlap)
    agreement = Agreement.of(tables, min_overlap)
    return Decomposition(tables.items, aligned(relation, tables.items), agreement)
