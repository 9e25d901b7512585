"""How much a derived relation would change in another sample: the bootstrap."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from itajax.data.cells import Batch
from itajax.data.packed import PackedRows, laid_out
from itajax.data.patterns import Patterns
from itajax.data.responses import Data, as_responses
from itajax.data.tables import (
    MAX_ITEMS,
    Tables,
    check_evidence,
    check_size,
    count,
    count_reweighted,
)
from itajax.derivation import inductive
from itajax.derivation.agreement import Agreement
from itajax.derivation.candidates import Candidates
from itajax.derivation.levels import Levels
from itajax.derivation.result import pair_columns, pair_table
from itajax.derivation.sweep import Sweep, check_share
from itajax.display import Summarised, counted, number, paragraph, records
from itajax.errors import InputError, non_negative, option, whole_number
from itajax.kernels.inductive import METHODS
from itajax.runtime import progress
from itajax.runtime.shapes import padded
from itajax.runtime.threads import parallel_map
from itajax.structures.structure import SurmiseRelation

if TYPE_CHECKING:
    import pandas as pd

_CELLS_AT_ONCE, _MOST_AT_ONCE = 2**22, 50


class _Choice(NamedTuple):
    relation: np.ndarray
    level: float  # NaN if no level was chosen
    measure: float


@dataclass(frozen=True, eq=False, repr=False)
class Stability(Summarised):
    method: str
    relation: SurmiseRelation  # From the data themselves
    estimate: float  # Its CA or diff
    support: np.ndarray  # For each pair (i, j), the share of the replicates that have it
    chosen_levels: np.ndarray  # For each replicate; NaN where none qualified
    measures: np.ndarray  # For each replicate, CA or diff of its own choice

    @property
    def measure(self) -> str:
        return "ca" if self.method == "ita" else "diff"

    def interval(self, level: float = 0.95) -> tuple[float, float]:
        """Give the percentile interval for CA or diff."""
        if not 0 < non_negative("level", level) < 1:
            raise InputError(f"level must lie between 0 and 1, such as 0.95, not {level}.")
        low, high = np.quantile(self.measures, [(1 - level) / 2, (1 + level) / 2])
        return float(low), float(high)

    def _pair_columns(self) -> dict[str, np.ndarray]:
        return pair_columns(self.relation, "support", self.support)

    def _level_columns(self) -> dict[str, np.ndarray]:
        levels, counts = np.unique(self.chosen_levels.round(), return_counts=True)
        return {"level": levels, "share": counts / len(self.chosen_levels)}

    @property
    def pairs(self) -> pd.DataFrame:
        """Each pair that was ever chosen, by falling support."""
        import pandas as pd

        return pd.DataFrame(self._pair_columns())

    @property
    def levels(self) -> pd.DataFrame:
        """How often each level, rounded to whole counterexamples, was chosen."""
        import pandas as pd

        return pd.DataFrame(self._level_columns())

    def to_frame(self) -> pd.DataFrame:
        return self.pairs

    def to_dict(self) -> dict[str, Any]:
        return {
            "replicates": len(self.measures),
            f"{self.measure}_interval": self.interval(),
            "pairs": records(self._pair_columns()),
            "levels": records(self._level_columns()),
        }

    def summary(self) -> str:
        pairs, (low, high) = records(self._pair_columns()), self.interval()
        chosen = [pair for pair in pairs if pair["chosen"]]
        levels = sorted(records(self._level_columns()), key=lambda row: -row["share"])[:4]
        shares = (
            f"{'none' if row['level'] is None else number(row['level'])} ({row['share']:.0%})"
            for row in levels
        )
        text = paragraph(
            f"Stability in {counted(len(self.measures), 'bootstrap replicate')}: "
            f"{sum(pair['support'] >= 0.9 for pair in chosen):,} of the "
            f"{counted(len(chosen), 'chosen pair')} return in at least 90% of them. "
            f"{'CA' if self.method == 'ita' else 'diff'} lies between {low:.4g} and "
            f"{high:.4g} in 95%. "
            f"The commonest levels: {', '.join(shares)}."
        )
        doubtful = [pair for pair in chosen[::-1] if pair["support"] < 0.9]
        doubtful += [pair for pair in pairs if not pair["chosen"] and pair["support"] >= 0.5]
        table = pair_table("doubtful pair", "support", doubtful, 12)
        return f"{text}\n{table}" if doubtful else text


def stability(
    data: Data,
    method: str = "minimized",
    replicates: int = 1000,
    seed: int = 0,
    *,
    min_consistent: float | None = None,
    min_overlap: float | None = None,
) -> Stability:
    """Repeat an analysis on respondents drawn with replacement.

    Args:
        data: A `Responses`, an array or a frame.
        method: "ita" for the classical analysis, or a method of `iita`.
        replicates: How many samples to draw.
        seed: The draws depend on it and on the data's distinct patterns, not on the rows' order.
        min_consistent: As `ita` takes it.
        min_overlap: See `Tables.evidence`.
    """
    if method not in ("ita", *METHODS):
        raise InputError(f"{option('method')} must be ita, {', '.join(METHODS)}, not {method!r}.")
    if min_consistent is not None and method != "ita":
        raise InputError(f"{option('min_consistent')} applies only to the method ita.")
    check_share(min_consistent)
    replicates, seed = whole_number("replicates", replicates, 2), whole_number("seed", seed, 0)
    responses = as_responses(data)
    items = check_size(responses.items, MAX_ITEMS if method == "ita" else inductive.MAX_ITEMS)
    patterns = Patterns.of(responses)
    rows = PackedRows.of(Batch(patterns.codes, patterns.complete, patterns.weights))

    tables = count(rows, items)
    check_evidence(tables, min_overlap)
    if method == "ita":
        own = _classical(tables, rows, min_consistent, min_overlap)
    else:
        candidates = Candidates.of(tables, method, min_overlap)
        # Replicates fit worse, hence the margin. It affects only the speed.
        own, last_level = _chosen(candidates, tables, min_overlap), candidates.deciding_level(2)

    def choose(tables: Tables, weights: np.ndarray) -> _Choice:
        if method == "ita":
            return _classical(tables, replace(rows, weights=weights), min_consistent, min_overlap)
        return _inductive(tables, method, min_overlap, last_level)

    support, levels, measures = np.zeros((len(items),) * 2), [], []
    for done, drawn in enumerate(_resampled(patterns, rows, replicates, seed), 1):
        with progress.muted():
            choice = choose(*drawn)
        support += choice.relation
        levels.append(choice.level)
        measures.append(choice.measure)
        progress.report("Bootstrapping", done / replicates)
    relation = SurmiseRelation.unchecked(own.relation, items)
    return Stability(
        method,
        relation,
        float(own.measure),
        support / replicates,
        np.array(levels, float),
        np.array(measures),
    )


def _resampled(
    patterns: Patterns, rows: PackedRows, replicates: int, seed: int
) -> Iterator[tuple[Tables, np.ndarray]]:
    """Yield each replicate's tables and weights. They are counted many at a time."""
    n_bytes, width = rows.planes.shape
    size = int(
        np.clip(_CELLS_AT_ONCE // max(8 * n_bytes, width * max(width, 1024)), 1, _MOST_AT_ONCE)
    )

    def batch(start: int) -> list[tuple[Tables, np.ndarray]]:
        rngs = [
            np.random.default_rng([seed, k]) for k in range(start, min(start + size, replicates))
        ]
        each = patterns.weights / patterns.sizes
        weights = np.array([laid_out(each * patterns.resampled_sizes(r), n_bytes) for r in rngs])
        return list(
            zip(
                count_reweighted(rows, patterns.items, padded(weights, size)), weights, strict=False
            )
        )

    for drawn in parallel_map(batch, range(0, replicates, size)):
        yield from drawn


def _classical(
    tables: Tables, rows: PackedRows, min_consistent: float | None, min_overlap: float | None
) -> _Choice:
    levels = Levels.of(tables, min_overlap)
    contradicting = levels.contradicting([] if min_consistent is None else [rows])
    sweep = Sweep(tables, Agreement.of(tables, min_overlap), levels, contradicting)
    if not sweep.candidates(min_consistent).any():
        empty = np.eye(len(tables.items), dtype=bool)
        return _Choice(empty, np.nan, sweep.agreement.ca(empty))
    chosen = sweep.choose(min_consistent)
    return _Choice(levels.entry <= chosen, levels.values[chosen], sweep.ca[chosen])


def _inductive(
    tables: Tables, method: str, min_overlap: float | None, last_level: float
) -> _Choice:
    """The late candidates cost most, so they are built only if one of them could be the best."""
    found = Candidates.of(tables, method, min_overlap, last_level=last_level)
    if last_level < np.inf and found.deciding_level() == np.inf:
        found = Candidates.of(tables, method, min_overlap)
    return _chosen(found, tables, min_overlap)


def _chosen(found: Candidates, tables: Tables, min_overlap: float | None) -> _Choice:
    relation, chosen = found.full_entry(tables, min_overlap) <= found.chosen, found.chosen
    return _Choice(relation, found.levels[chosen] if chosen else np.nan, found.diff[chosen])
