"""The result of classical item tree analysis, and how it reads."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np

from itajax.data.items import Items
from itajax.data.responses import OtherColumns
from itajax.derivation.agreement import Decomposition
from itajax.derivation.sweep import Sweep
from itajax.derivation.tables import Tables
from itajax.derivation.trivial import TrivialPatterns
from itajax.display import Summarised, counted, listing, number, paragraph, records, text_table
from itajax.errors import option
from itajax.structures.relation import SurmiseRelation

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class ITAResult(Summarised):
    """The chosen level and its relation, beside all other levels."""

    trivial: TrivialPatterns
    _sweep: Sweep
    _chosen: int
    _distances: dict[str, np.ndarray]  # Further columns of `levels`, if these chose the level
    _chosen_by_user: bool
    _min_consistent: float | None
    _min_overlap: float | None
    _columns: OtherColumns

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
    def items(self) -> Items:
        return self.tables.items

    @property
    def tables(self) -> Tables:
        return self._sweep.tables

    @property
    def constant_items(self) -> Items:
        """The items with no right answer or no wrong one. CA leaves their pairs out."""
        return tuple(compress(self.items, self.tables.constant))

    @property
    def n_pairs_without_evidence(self) -> int:
        """How many unordered pairs were answered together too rarely to be judged."""
        return int(np.triu(~self.tables.evidence(self._min_overlap), 1).sum())

    @property
    def decomposition(self) -> Decomposition:
        return Decomposition(self.items, self.relation.matrix, self._sweep.agreement)

    def _level_columns(self) -> dict[str, np.ndarray]:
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

        return pd.DataFrame(self._level_columns())

    def to_frame(self) -> pd.DataFrame:
        """List the transitive levels."""
        return self.levels[self.levels["transitive"]]

    def to_dict(self) -> dict[str, Any]:
        """Give the findings as plain values, as `itajax ita --json` prints them."""
        return {
            "level": self.level,
            "ca": self.ca,
            "consistent": self.consistent,
            "n_respondents": self.tables.n,
            **self._columns._asdict(),
            **self.relation.to_dict(),
            "constant_items": self.constant_items,
            "n_pairs_without_evidence": self.n_pairs_without_evidence,
            "trivial": self.trivial.to_dict(),
            "decomposition": self.decomposition.to_dict(),
            "levels": records(self._level_columns()),
        }

    def summary(self) -> str:
        size = f"{counted(self.tables.n, 'respondent')}, {counted(len(self.items), 'item')}"
        return "\n\n".join(
            [
                "\n".join([f"Classical item tree analysis: {size}", *self._columns.lines()]),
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
            for row in records(self._level_columns())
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
        cautions = []
        solved, failed = self.tables.a.diagonal() > 0, self.tables.d.diagonal() > 0
        for which, meaning in (
            (solved & ~failed, "with no wrong answer, so prerequisites of every other item"),
            (failed & ~solved, "with no right answer, so every other item is their prerequisite"),
            (~solved & ~failed, "with no answer at all"),
        ):
            if which.any():
                names = listing(compress(self.items, which))
                cautions.append(f"Constant items, left out of CA, {meaning}: {names}.")
        if not self.tables.complete:
            cautions.append(
                "Some answers are missing. Each pair is judged on those who answered both items, "
                "and its counterexamples are rescaled to all respondents."
            )
        if rare := self.n_pairs_without_evidence:
            cautions.append(
                f"No evidence on {counted(rare, 'pair')} of items, answered together too rarely "
                f"(see {option('min_overlap')}): such pairs are left out of CA and related only "
                "through other items."
            )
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
