"""Presenting what the workflow found: its summary, its pages and its files."""

from __future__ import annotations

from contextlib import AbstractContextManager
from dataclasses import dataclass
from itertools import compress

from itajax.analysis import findings
from itajax.analysis.contenders import METHOD_NAMES
from itajax.analysis.outcome import MOST_LEARNERS, Outcome
from itajax.data.patterns import Patterns
from itajax.display import Columns, Plain, Tabular, counted, listing, paragraph, records, text_table
from itajax.models.inference import residuals
from itajax.models.scoring.scores import ColumnNames
from itajax.output import FilePath, all_or_none, in_folder, write_text
from itajax.runtime.programs import compiling_hastily

FILES = ("report.html", "learners.html", "relation.csv", "model.json", "scores.csv")
_FEW_CELLS = 2**15  # With fewer answers, compiling takes longer than running.
# Larger scores are streamed to their file, for their text would take much memory.
_MOST_CELLS_AS_TEXT = 2**21
# Past this Graphviz takes minutes, and nobody could read the result.
_MOST_EDGES = 1_200
_MOST_LINES = 40  # As in the tables of a summary


def compiling_for(patterns: Patterns) -> AbstractContextManager[None]:
    return compiling_hastily(patterns.codes.size <= _FEW_CELLS)


@dataclass(frozen=True, eq=False, repr=False)
class Analysis(Outcome, Tabular):
    """The result of `analyze`."""

    def table(self) -> Columns:
        return self._comparison_columns()

    def findings(self) -> list[str]:
        """The results in plain words, the most important first."""
        return findings.of_analysis(self)

    def to_dict(self) -> Plain:
        return {
            "method": self.method,
            "findings": self.findings(),
            "n_respondents": self.n_respondents,
            **self.relation.to_dict(),
            "support": None if self.support is None else self.support.tolist(),
            "direct_pairs": records(self._pair_columns()),
            "related": self.related,
            "rushed_items": self.rushed_items,
            "classical": {"ca": self.classical.ca, "pairs": self.classical.relation.edges},
            "comparison": self.comparison_rows(),
            "fit": self.fit_report.to_dict(with_maximum=False),
            "accuracy": self.accuracy.to_dict(),
            "readiness": records(self._readiness_columns()),
            "skill_review": self.skill_review and self.skill_review.to_dict(),
        }

    def summary(self) -> str:
        respondents = counted(self.n_respondents, "respondent")
        title = f"Analysis: {respondents}, {counted(len(self.model.items), 'item')}"
        sections = [
            "\n".join([title, *self.assumptions]),
            "\n".join(map(paragraph, self.findings())),
            self._skill_table() if self.model.skills else self._pair_table(),
            self._related_lines(),
            self._classical_lines(),
            self._comparison_table(),
        ]
        return "\n\n".join(filter(None, sections))

    def _comparison_table(self) -> str:
        rows = [["How well each predicts new learners", "model", "direct pairs", "gain", "SE", ""]]
        for row in self.comparison_rows():
            figures = f"{row['n_direct_pairs']:,}", f"{row['gain']:+.3f}", f"{row['gain_se']:.3f}"
            mark = "<- kept" if row["chosen"] else ""
            rows.append([METHOD_NAMES[row["method"]], row["model"], *figures, mark])
        return f"{text_table(rows)}\n{paragraph(findings.of_comparison(self))}"

    def _skill_table(self) -> str:
        rows = [["skill", "mastered", "ready to learn", "to learn next"]]
        for name, *shares in zip(*self._readiness_columns().values(), strict=True):
            rows.append([name, *(f"{share:.0%}" for share in shares)])
        return text_table(rows)

    def _pair_table(self) -> str:
        if not self.relation.n_pairs:
            return ""
        if not self.searched:
            return "\n".join(self.relation.outline())
        rows = [["item <- what it needs", "evidence", "support"]]
        for pair in records(self._pair_columns()):
            names = f"{pair['item']} {'=' if pair['equivalent'] else '<-'} {pair['prerequisite']}"
            evidence = "" if pair["evidence"] is None else f"{pair['evidence']:,.1f}"
            rows.append([names, evidence, f"{pair['support']:.0%}"])
        return text_table(rows)

    def _related_lines(self) -> str:
        lines = [paragraph(listing(names, 20), "  ") for names in self.related[:_MOST_LINES]]
        if len(self.related) > _MOST_LINES:
            lines.append(f"  and {len(self.related) - _MOST_LINES:,} more")
        return "\n".join(["Related in no order, a set to a line:", *lines]) if lines else ""

    def _classical_lines(self) -> str:
        relation = self.classical.relation
        outline = relation.outline() if relation.n_pairs else []
        return "\n".join([paragraph(findings.of_classical(self.classical)), *outline])

    def to_html(self, title: str = "the answers") -> str:
        """Give the report: one page that needs no other file and holds no respondent's ID."""
        from itajax.report.diagrams import draw_parts
        from itajax.report.page import render

        classical = self.classical
        model = self.model
        relation = self.skill_review.suggested.relation if self.skill_review else model.units.order
        support = None if model.skills else self.support
        is_drawn = relation.class_covers.sum() <= _MOST_EDGES
        return render(
            "report.html",
            a=self,
            title=title,
            names=METHOD_NAMES,
            classical=classical,
            of_classical=findings.of_classical(classical),
            of_comparison=findings.of_comparison(self),
            levels=classical.level_columns(),
            missing=1 - classical.tables.overlap.diagonal().mean() / classical.tables.n,
            relation=relation,
            diagrams=draw_parts(relation, support, self.related) if is_drawn else [],
            unrelated=list(compress(relation.items, ~relation.is_linked)),
            readiness=records(self._readiness_columns()),
            item_fit=self.fit.item_fit().to_records(),
            rates=list(
                zip(model.items, model.beta, model.eta, model.graded_errors().T, strict=True)
            ),
            pairs=records(self._pair_columns()),
            goodness=self.fit_report.goodness,
            residuals=records(residuals.of_pairs(self.fit.uncertainty.residuals, 5)),
        )

    def learners_html(self, title: str = "the answers") -> str:
        """Give the page that shows each learner, with their IDs; of over 5,000, only a pointer."""
        from itajax.report.learners import render_learners

        scores = self.scores if self._is_small else None
        doubtful = self.model.doubtful_items
        return render_learners(scores, title, MOST_LEARNERS, () if self.model.skills else doubtful)

    def write(
        self, folder: FilePath, title: str = "the answers", columns: ColumnNames = None
    ) -> None:
        """Write report.html, learners.html, relation.csv, model.json and scores.csv.

        `columns` chooses those of the scores, as `Scores.to_frame` takes them.
        """
        from itajax.files.writing import write_scores

        pages = self.to_html(title), self.learners_html(title)
        *page_files, relation, model, scores = in_folder(folder, FILES, self.data.files)
        with all_or_none():
            fits = self._is_small and self.scores.codes.size <= _MOST_CELLS_AS_TEXT
            at_hand = self.scores if fits else None
            write_scores(self.model, self.data, scores, columns=columns, scores=at_hand)
            self.model.save(model)
            self.relation.to_csv(relation)
            for page, path in zip(pages, page_files, strict=True):
                write_text(page, path)
