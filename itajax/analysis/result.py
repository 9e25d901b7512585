"""Presenting what the workflow found: its summary, its pages and its files."""

from __future__ import annotations

from contextlib import AbstractContextManager
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from itajax.analysis import findings
from itajax.analysis.contenders import METHOD_NAMES
from itajax.analysis.outcome import MOST_LEARNERS, Outcome
from itajax.data.patterns import Patterns
from itajax.derivation.classical import ita
from itajax.display import Summarised, counted, paragraph, records, text_table
from itajax.errors import InputError
from itajax.models.inference.goodness import pair_residual_columns
from itajax.output import FilePath, all_or_none, check_not_inputs, write_text
from itajax.runtime.programs import compiling_hastily

if TYPE_CHECKING:
    import pandas as pd

FILES = ("report.html", "learners.html", "relation.csv", "model.json", "scores.csv")
_FEW_CELLS = 2**15
# Larger scores are streamed to their file, for their text would take much memory.
_MOST_CELLS_AS_TEXT = 2**21
# Past this Graphviz takes minutes, and nobody could read the result.
_MOST_EDGES = 1_200


def compiling_for(patterns: Patterns) -> AbstractContextManager[None]:
    return compiling_hastily(patterns.codes.size <= _FEW_CELLS)


@dataclass(frozen=True, eq=False, repr=False)
class Analysis(Outcome, Summarised):
    """The result of `analyze`."""

    def to_frame(self) -> pd.DataFrame:
        return self.comparison

    def findings(self) -> list[str]:
        """The results in plain words, the most important first."""
        return findings.of_analysis(self)

    def to_dict(self) -> dict[str, Any]:
        return {
            "method": self.method,
            "findings": self.findings(),
            "n_respondents": self.n_respondents,
            **self.relation.to_dict(),
            "support": None if self.support is None else self.support.tolist(),
            "direct_pairs": records(self._pair_columns()),
            "comparison": self.comparison_rows(),
            "fit": self.fit_report.to_dict(with_maximum=False),
            "accuracy": self.accuracy.to_dict(),
            "readiness": records(self._readiness_columns()),
            "skill_review": self.skill_review and self.skill_review.to_dict(),
        }

    def summary(self) -> str:
        size = (
            f"{counted(self.n_respondents, 'respondent')}, {counted(len(self.model.items), 'item')}"
        )
        rows = [
            [
                METHOD_NAMES[row["method"]],
                row["model"],
                f"{row['n_pairs']:,}",
                f"{row['held_out']:.3f}",
                "<- kept" if row["chosen"] else "",
            ]
            for row in self.comparison_rows()
        ]
        return "\n\n".join(
            [
                "\n".join([f"Analysis: {size}", *self.assumptions]),
                "\n".join(map(paragraph, self.findings())),
                *self._pair_tables(),
                text_table(
                    [
                        [
                            "How well each predicts new learners",
                            "model",
                            "pairs",
                            "log-likelihood",
                            "",
                        ],
                        *rows,
                    ]
                ),
            ]
        )

    def _pair_tables(self) -> list[str]:
        if self.model.skills:
            found = records(self._readiness_columns())
            rows = [[name, *(f"{x:.0%}" for x in rest)] for name, *rest in map(dict.values, found)]
            return [text_table([["skill", "mastered", "ready to learn", "to learn next"], *rows])]
        if not self.relation.n_pairs:
            return []
        rows = [
            [
                f"{row['item']} {'=' if row['equivalent'] else '<-'} {row['prerequisite']}",
                f"{row['evidence']:,.1f}",
                f"{row['support']:.0%}",
            ]
            for row in (records(self._pair_columns()) if self.tested else [])
        ]
        if rows:
            return [text_table([["item <- what it needs", "evidence", "support"], *rows])]
        return ["\n".join(self.relation.outline())]

    @property
    def _classical(self) -> Any:
        if "ita" in self.derived:
            return self.derived["ita"].result
        return ita(self.patterns, min_overlap=self.min_overlap)

    def to_html(self, title: str = "the answers") -> str:
        """Give the report: one page that needs no other file and holds no respondent's ID."""
        from itajax.report.diagrams import draw_parts
        from itajax.report.page import render

        classical, advice, model = self._classical, self.skill_review, self.model
        relation, support = (
            (advice.suggested.relation, None) if advice else (self.relation, self.support)
        )
        is_drawn = relation.n_pairs > 0 and relation.class_covers.sum() <= _MOST_EDGES
        return render(
            "report.html",
            a=self,
            title=title,
            names=METHOD_NAMES,
            classical=classical,
            levels=classical.level_columns(),
            missing=1 - classical.tables.overlap.diagonal().mean() / classical.tables.n,
            relation=relation,
            diagrams=draw_parts(relation, support) if is_drawn else [],
            unrelated=list(compress(relation.items, ~relation.is_linked)),
            readiness=records(self._readiness_columns()),
            item_fit=self.fit.item_fit().to_records(),
            rates=list(
                zip(model.items, model.beta, model.eta, model.graded_errors().T, strict=True)
            ),
            pairs=records(self._pair_columns()),
            goodness=self.fit_report.goodness,
            residuals=records(pair_residual_columns(self.fit.uncertainty.residuals, 5)),
        )

    def learners_html(self, title: str = "the answers") -> str:
        """Give the page that shows each learner, with their IDs; of over 5,000, only a pointer."""
        from itajax.report.learners import render_learners

        scores, doubtful = self.scores if self._is_small else None, self.model.doubtful_items
        return render_learners(scores, title, MOST_LEARNERS, () if self.model.skills else doubtful)

    def write(self, folder: FilePath, title: str = "the answers", columns: Any = None) -> None:
        """Write report.html, learners.html, relation.csv, model.json and scores.csv.

        `columns` chooses those of the scores, as `Scores.to_frame` takes them.
        """
        from itajax.files.writing import write_scores

        folder = Path(folder).expanduser()
        check_not_inputs((folder / name for name in FILES), self.data.files)
        pages = self.to_html(title), self.learners_html(title)
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"Cannot make the folder {folder}: {error.strerror}.") from None
        *page_files, relation, model, scores = (folder / name for name in FILES)
        with all_or_none():
            fits = self._is_small and self.scores.codes.size <= _MOST_CELLS_AS_TEXT
            at_hand = self.scores if fits else None
            write_scores(self.model, self.data, scores, columns=columns, scores=at_hand)
            self.model.save(model)
            self.relation.to_csv(relation)
            for page, path in zip(pages, page_files, strict=True):
                write_text(page, path)
