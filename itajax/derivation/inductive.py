"""Inductive item tree analysis (Schrepp 1999; Sargin & Ünlü 2009)."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from itajax.data.responses import Data, OtherColumns, as_responses
from itajax.data.tables import Tables, check_evidence, check_size, contingency
from itajax.derivation.agreement import Agreement
from itajax.derivation.candidates import SIGNIFICANCE, Candidates, check_method
from itajax.derivation.levels import entered
from itajax.derivation.result import DerivedRelation
from itajax.display import counted, number, paragraph, records, text_table
from itajax.errors import InputError, whole_number
from itajax.structures.structure import SurmiseRelation

if TYPE_CHECKING:
    import pandas as pd

MAX_ITEMS = 1_000


def iita(data: Data, method: str = "minimized", *, min_overlap: float | None = None) -> IITAResult:
    """Build a chain of ever larger quasi orders, and choose the one with the least diff.

    The method finds pairs even among independent items. If no two items agree by more than chance,
    the result is therefore the empty relation. See also `beats_baseline`.

    Args:
        data: A `Responses`, an array or a frame, or their `contingency` tables.
        method: "minimized", "corrected" or "original": how diff expects the counterexamples.
        min_overlap: See `Tables.evidence`.
    """
    check_method(method)
    data = data if isinstance(data, Tables) else as_responses(data)
    check_size(data.items, MAX_ITEMS)
    tables = contingency(data)
    check_evidence(tables, min_overlap)
    columns = OtherColumns() if isinstance(data, Tables) else data.columns
    return IITAResult(
        tables, min_overlap, columns, method, Candidates.of(tables, method, min_overlap)
    )


@dataclass(frozen=True, eq=False, repr=False)
class IITAResult(DerivedRelation):
    """The chosen relation, beside all candidates and the empty relation."""

    method: str
    _candidates: Candidates

    @cached_property
    def relation(self) -> SurmiseRelation:
        return self._relation(self._candidates.chosen)

    @property
    def diff(self) -> float:
        return float(self._candidates.diff[self._candidates.chosen])

    @property
    def error_rate(self) -> float:
        """γ: the share of those who solve an item that fail its prerequisite. 0 without pairs."""
        return float(self._candidates.error_rate[self._candidates.chosen])

    @property
    def level(self) -> float:
        return self._candidates.levels[self._candidates.chosen].item()

    @property
    def ca(self) -> float:
        return float(self._ca[self._candidates.chosen])

    @property
    def baseline_diff(self) -> float:
        """diff of the empty relation, which expects independent items."""
        return float(self._candidates.diff[0])

    @property
    def p_value(self) -> float:
        """The chance that independent items would give a pair that agrees as well as the best."""
        return self._candidates.p_value

    @property
    def beats_baseline(self) -> bool:
        """Whether the relation fits better than the empty one. If not, it is no finding."""
        return self.diff < self.baseline_diff

    @property
    def best_candidate(self) -> SurmiseRelation:
        """The candidate with the least diff, even if the items may be independent."""
        return self._relation(self._candidates.best)

    def candidate(self, row: int) -> SurmiseRelation:
        """Give the relation in this row of `candidates`."""
        if whole_number("row", row, 0) + 1 >= len(self._candidates.levels):
            raise InputError(
                f"There are only {counted(len(self._candidates.levels) - 1, 'candidate')}."
            )
        return self._relation(row + 1)

    @cached_property
    def _entry(self) -> np.ndarray:
        return self._candidates.full_entry(self.tables, self._min_overlap)

    def _relation(self, index: int) -> SurmiseRelation:
        return SurmiseRelation.unchecked(self._entry <= index, self.items)

    @cached_property
    def _ca(self) -> np.ndarray:
        agreement = Agreement.of(self.tables, self._min_overlap)
        return agreement.ca_by_level(self._entry, len(self._candidates.levels))

    def _candidate_columns(self) -> dict[str, np.ndarray]:
        found = self._candidates
        columns = {
            "level": found.levels,
            "n_pairs": entered(self._entry, len(found.levels)) - len(self.items),
            "diff": found.diff,
            "error_rate": found.error_rate,
            "ca": self._ca,
        }
        return {name: values[1:] for name, values in columns.items()}

    @cached_property
    def candidates(self) -> pd.DataFrame:
        """Each candidate's level, number of pairs, diff, error rate and CA."""
        import pandas as pd

        return pd.DataFrame(self._candidate_columns())

    def to_frame(self) -> pd.DataFrame:
        return self.candidates

    def to_dict(self) -> dict[str, Any]:
        fields = ("method", "level", "diff", "error_rate", "ca", "baseline_diff", "p_value")
        found = {field: getattr(self, field) for field in (*fields, "beats_baseline")}
        return found | self._shared_fields() | {"candidates": records(self._candidate_columns())}

    def details(self) -> str:
        rows = [
            [
                number(row["level"]),
                row["n_pairs"],
                number(row["diff"]),
                f"{row['error_rate']:.4f}",
                f"{row['ca']:.4f}",
            ]
            for row in records(self._candidate_columns())
        ]
        header = ["level", "pairs", "diff", "error rate", "CA"]
        return f"Candidates:\n{text_table([header, *rows], most=len(rows))}"

    def summary(self) -> str:
        return "\n\n".join(
            [
                self._heading(f"Inductive item tree analysis ({self.method})"),
                self._choice(),
                *["\n".join(self.relation.outline())]
                * (self.beats_baseline or not self._candidates.chosen),
                *map(paragraph, self._data_cautions("diff")),
            ]
        )

    def _choice(self) -> str:
        found = self._candidates
        if self.beats_baseline:
            return (
                f"Level       {number(self.level)} (the least diff of "
                f"{counted(len(found.levels) - 1, 'candidate')})\n"
                f"diff        {number(self.diff)}, against {number(self.baseline_diff)} "
                "for the empty relation\n"
                f"Error rate  {self.error_rate:.4f}\n"
                f"CA          {self.ca:.4f}\n"
                f"Pairs       {self.relation.n_pairs:,}"
            )
        if not found.best:
            return "No structure was found: there is no candidate among the items that vary."
        reason = "it fits no better. The result keeps its pairs, but they are no finding"
        if self.p_value >= SIGNIFICANCE:
            reason = f"independent items give such pairs by chance (p = {self.p_value:.2f})"
        return paragraph(
            f"No structure was found. The best candidate has diff {number(found.diff[found.best])} "
            f"and the empty relation {number(self.baseline_diff)}, but {reason}."
        )
