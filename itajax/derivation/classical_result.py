"""The result of classical item tree analysis, and how it reads."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from itajax.derivation.agreement import Decomposition
from itajax.derivation.result import DerivedRelation
from itajax.derivation.sweep import Sweep
from itajax.derivation.trivial import TrivialPatterns
from itajax.display import counted, number, paragraph, records, text_table
from itajax.structures.structure import SurmiseRelation

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class ITAResult(DerivedRelation):
    """The chosen level and its relation, beside all other levels."""

    trivial: TrivialPatterns
    _sweep: Sweep
    _chosen: int
    _distances: dict[str, np.ndarray]  # Further columns of `levels`, if these chose the level
    _chosen_by_user: bool
    _min_consistent: float | None

    @property
    def level(self) -> float:
        """The most counterexamples that a pair of the relation may have."""
        return self._sweep.levels.values[self._chosen].item()

    @property
    def ca(self) -> float:
        return float(self._sweep.ca[self._chosen])

    @property
    def consistent(self) -> float:
        """p_L: the share of the respondents who contradict no pair of the relation."""
        return float(self._sweep.consistent[self._chosen])

    @cached_property
    def relation(self) -> SurmiseRelation:
        return self.relation_at(self.level)

    def relation_at(self, level: float) -> SurmiseRelation:
        """Give the relation of any transitive level."""
        levels = self._sweep.levels
        return SurmiseRelation.unchecked(levels.entry <= levels.find(level), self.items)

    @property
    def decomposition(self) -> Decomposition:
        return Decomposition(self.items, self.relation.matrix, self._sweep.agreement)

    def level_columns(self) -> dict[str, np.ndarray]:
        return {
            "level": self._sweep.levels.values,
            "transitive": self._sweep.levels.transitive,
            "consistent": self._sweep.consistent,
            "ca": self._sweep.ca,
            "n_pairs": self._sweep.levels.n_pairs,
            **self._distances,
        }

    @cached_property
    def levels(self) -> pd.DataFrame:
        """Every level: whether it is transitive, p_L (`consistent`), CA and its number of pairs."""
        import pandas as pd

        return pd.DataFrame(self.level_columns())

    def to_frame(self) -> pd.DataFrame:
        """List the transitive levels."""
        return self.levels[self.levels["transitive"]]

    def to_dict(self) -> dict[str, Any]:
        """Give the findings as plain values, as `itajax ita --json` prints them."""
        return {
            "level": self.level,
            "ca": self.ca,
            "consistent": self.consistent,
            **self._shared_fields(),
            "trivial": self.trivial.to_dict(),
            "decomposition": self.decomposition.to_dict(),
            "levels": records(self.level_columns()),
        }

    def summary(self) -> str:
        return "\n\n".join(
            [
                self._heading("Classical item tree analysis"),
                self._choice(),
                "\n".join(self.relation.outline()),
                *map(paragraph, self._cautions()),
                self.trivial.summary(),
            ]
        )

    def details(self) -> str:
        """Describe the transitive levels, and where the chosen relation loses CA."""
        rows = [
            [number(row["level"]), f"{row['ca']:.4f}", f"{row['consistent']:.1%}", row["n_pairs"]]
            for row in records(self.level_columns())
            if row["transitive"]
        ]
        table = text_table([["level", "CA", "consistent", "pairs"], *rows], most=len(rows))
        return f"Transitive levels:\n{table}\n\n{self.decomposition.summary()}"

    def _choice(self) -> str:
        candidates = counted(self._sweep.candidates(self._min_consistent).sum(), "transitive level")
        criterion = "least fit + complexity" if self._distances else "best CA"
        reason = "as asked" if self._chosen_by_user else f"the {criterion} of {candidates}"
        if self._min_consistent is not None:
            reason += f" with {self._min_consistent * 100:g}% or more consistent"
        return (
            f"Level       {number(self.level)} ({reason})\n"
            f"CA          {self.ca:.4f}\n"
            f"Consistent  {self.consistent:.1%} of the respondents contradict no pair\n"
            f"Pairs       {self.relation.n_pairs:,}"
        )

    def _cautions(self) -> list[str]:
        cautions = self._data_cautions("CA")
        if self._distances:
            unlisted = np.isnan(self._distances["fit"]) & self._sweep.levels.transitive
            if unlisted.any():
                cautions.append(
                    "Too many states to list, so not considered: "
                    f"{counted(unlisted.sum(), 'low level')}."
                )
        if not self._sweep.levels.transitive[0]:
            empty = self._sweep.agreement.ca(np.eye(len(self.items), dtype=bool))
            verdict = "better, so do not rely on these pairs" if empty > self.ca else "no better"
            cautions.append(
                "Even level 0 is not transitive, which can happen where answers are missing. "
                f"The empty relation, with CA {empty:.4f}, fits {verdict}."
            )
        return cautions
