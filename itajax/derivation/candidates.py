"""The candidates of inductive item tree analysis, and the choice between them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from math import erfc

import numpy as np

from itajax.data.screening import z_scores
from itajax.data.tables import ROUNDING, Tables
from itajax.derivation.induction import entry_levels
from itajax.derivation.levels import implied_levels, rank_levels, rescaled
from itajax.errors import InputError, option
from itajax.kernels.inductive import METHODS, diff_from_sums, diff_terms

SIGNIFICANCE = 0.05


def check_method(method: str) -> None:
    if method not in METHODS:
        raise InputError(f"{option('method')} must be one of {', '.join(METHODS)}, not {method!r}.")


@dataclass(frozen=True)
class Varying:
    """The tables of the items that vary, rescaled to all respondents. Only these enter diff."""

    positions: np.ndarray
    tables: Tables
    evidence: np.ndarray

    @classmethod
    def of(cls, tables: Tables, min_overlap: float | None) -> Varying:
        positions = np.flatnonzero(~tables.constant)
        evidence = tables.evidence(min_overlap)[np.ix_(positions, positions)]
        return cls(positions, tables.of_items(positions), evidence)

    @cached_property
    def counted(self) -> np.ndarray:
        return self.evidence & ~np.eye(len(self.positions), dtype=bool)

    @property
    def _shares(self) -> tuple[np.ndarray, np.ndarray]:
        """c and s, as shares of the respondents."""
        tables = self.tables
        c, solved = (rescaled(x, tables, self.evidence) for x in (tables.c, tables.a + tables.b))
        return c / tables.n, solved / tables.n

    def measure(
        self, entry: np.ndarray, n_levels: int, method: str
    ) -> tuple[np.ndarray, np.ndarray]:
        """Give diff and γ of each relation `entry <= level`, by running sums."""
        counted = self.counted
        # A pair is unrelated, then perhaps the reverse of a related one, and at last related.
        own, either = entry[counted], np.minimum(entry, entry.T)[counted]
        sums = []
        for terms in zip(*diff_terms(*self._shares, 1, method), strict=True):
            related, reverse, neither = (values[counted] for values in terms)
            changes = np.bincount(either, reverse - neither, n_levels + 1)
            changes = changes + np.bincount(own, related - reverse, n_levels + 1)
            sums.append(neither.sum() + np.cumsum(changes[:n_levels]))
        diff, gamma = diff_from_sums(sums, len(entry), method)
        return np.maximum(diff, 0) * float(self.tables.n) ** 2, gamma

    def least_later_diff(self, entry: np.ndarray, n_levels: int) -> np.ndarray:
        """Bound the diff of all relations that contain `entry <= level`, for each level.

        Under every method the related pairs add (c − γ s_j)², and no γ does better than their own.
        """
        related = diff_terms(*self._shares, 1, "minimized")[0]
        own = entry[self.counted]
        sums = [np.cumsum(np.bincount(own, x[self.counted], n_levels)[:n_levels]) for x in related]
        return diff_from_sums(sums, len(entry), "minimized")[0] * float(self.tables.n) ** 2

    def chance_of_independence(self) -> float:
        """Give a p-value for the pair that agrees most: a one-sided G-test, by Bonferroni."""
        tables, pairs = self.tables, np.triu(self.counted)
        z = z_scores(*(x[pairs] for x in (tables.a, tables.b, tables.c, tables.d)))
        return min(1.0, erfc(z.max(initial=0) / 2**0.5) / 2 * max(2, len(z)))


@dataclass(frozen=True)
class Candidates:
    """Row 0 is the empty relation, and row k the k-th candidate: `entry <= k`."""

    varying: Varying
    entry: np.ndarray  # Among the varying items
    levels: np.ndarray
    diff: np.ndarray
    error_rate: np.ndarray

    @classmethod
    def of(
        cls,
        tables: Tables,
        method: str,
        min_overlap: float | None,
        most_levels: int | None = None,
        last_level: float = np.inf,
    ) -> Candidates:
        """Build the candidates up to `last_level`. Levels beyond `most_levels` are merged."""
        varying = Varying.of(tables, min_overlap)
        m = len(varying.positions)
        values, entry = np.zeros(1), np.zeros((m, m), np.int32)
        if m > 1:
            values, available = rank_levels(varying.tables, varying.evidence)
            if most_levels and len(values) > most_levels:
                merged = np.arange(len(values) + 1) * most_levels // len(values)
                values, available = values[np.diff(merged) > 0], merged.astype(np.int32)[available]
            values = values[: np.searchsorted(values, last_level, side="right") or 1]
            available = np.minimum(available, len(values))
            # A pair without evidence is offered once a chain implies it, and enters with one.
            entry = entry_levels(
                _with_chains(available, varying.evidence, len(values)), len(values)
            )
            entry = _with_chains(entry, varying.evidence, len(values))
        off_diagonal = ~np.eye(m, dtype=bool)
        steps = np.unique(entry[off_diagonal & (entry < len(values))])
        entry = ((np.searchsorted(steps, entry) + 1) * off_diagonal).astype(np.int32)
        measures = varying.measure(entry, len(steps) + 1, method)
        return cls(varying, entry, np.r_[0, values[steps]].astype(values.dtype), *measures)

    @cached_property
    def best(self) -> int:
        """The candidate with the least diff; of tied ones, the first. 0 if there is none."""
        if len(self.diff) == 1:
            return 0
        return 1 + int(np.argmax(self.diff[1:] <= self.diff[1:].min() + ROUNDING * self.diff[0]))

    def deciding_level(self, margin: float = 1) -> float:
        """Give the level after which every diff exceeds `margin` times the best, or infinity."""
        least = self.varying.least_later_diff(self.entry, len(self.levels))
        is_worse = least > margin * self.diff[self.best] + ROUNDING * self.diff[0]
        return float(self.levels[is_worse.argmax()]) if is_worse.any() else np.inf

    @cached_property
    def p_value(self) -> float:
        return self.varying.chance_of_independence()

    @property
    def chosen(self) -> int:
        """The best candidate, or 0 if the items may well be independent."""
        return self.best if self.p_value < SIGNIFICANCE else 0

    def full_entry(self, tables: Tables, min_overlap: float | None) -> np.ndarray:
        """Put the constant items back: those that all solve at the bottom, the others on top."""
        never = len(self.levels)
        if not tables.constant.any():
            return self.entry
        always_right, always_wrong = tables.d.diagonal() == 0, tables.a.diagonal() == 0
        evidence = tables.evidence(min_overlap)
        entry = np.where(evidence & (always_right[:, None] | always_wrong), 0, never).astype(
            np.int32
        )
        np.fill_diagonal(entry, 0)
        entry[np.ix_(self.varying.positions, self.varying.positions)] = self.entry
        return entry if evidence.all() else implied_levels(entry, never)


def _with_chains(entry: np.ndarray, evidence: np.ndarray, n_levels: int) -> np.ndarray:
    if evidence.all():
        return entry
    direct = np.where(evidence | np.eye(len(entry), dtype=bool), entry, n_levels).astype(np.int32)
    return np.where(evidence, entry, implied_levels(direct, n_levels))
