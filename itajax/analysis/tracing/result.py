"""What `trace` found: its summary, its pages and its files."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import compress
from operator import add
from typing import TYPE_CHECKING

import numpy as np

from itajax.analysis.tracing.curves import learning_curves
from itajax.analysis.tracing.holdout import Trial
from itajax.data.attempts import Attempts
from itajax.display import (
    Columns,
    Plain,
    Tabular,
    counted,
    frame,
    listing,
    paragraph,
    records,
    text_table,
)
from itajax.errors import option
from itajax.models.core import LEAST_REACH
from itajax.models.tracing.fit import TracingFit
from itajax.models.tracing.model import TracingModel
from itajax.models.tracing.scores import Settings, TracingScores
from itajax.models.tracing.streaming import scored
from itajax.models.tracing.totals import TracingTotals
from itajax.output import FilePath, all_or_none, in_folder, write_text

if TYPE_CHECKING:
    import pandas as pd

FILES = ("report.html", "learners.html", "model.json", "scores.csv", "state.parquet")
FULL = "this model"
PLAIN = "plain tracing"
CONSTANT = "each skill's usual share"
_MOST_LEARNERS_ON_PAGE = 5_000
_MOST_CELLS_ON_PAGE = 2_000_000  # Learners times skills
_FEW_LEARNERS = 20  # With fewer, a skill's weights are mostly those of the average skill.
_LIKELY_GUESS = 0.6  # Clearly more than guessing between two options gives
_MOST_LINES = 15


@dataclass(frozen=True, eq=False, repr=False)
class Tracing(Tabular):
    """Its table has a row for each skill: its counts in the log, and its chances in the model."""

    log: Attempts
    fit: TracingFit
    trials: list[Trial]  # None are made if the learners are too few.
    n_held_out: int
    settings: Settings

    @property
    def model(self) -> TracingModel:
        return self.fit.model

    @cached_property
    def scores(self) -> TracingScores:
        states = (each.state for each in scored(self.model, self.log.decoded))
        return self.model.scores_of(states, self.settings)

    @cached_property
    def totals(self) -> TracingTotals:
        if len(self.log.decoded.pieces) == 1:
            return self.scores.totals
        states = (each.state for each in scored(self.model, self.log.decoded))
        return reduce(add, (self.model.scores_of([x], self.settings).totals for x in states))

    @property
    def comparison(self) -> pd.DataFrame:
        """How well each model predicted the held-out learners' attempts."""
        return frame(self._comparison_columns(), "model")

    def _comparison_columns(self) -> Columns:
        return {name: [getattr(trial, name) for trial in self.trials] for name in Trial._fields}

    @cached_property
    def _curve_columns(self) -> Columns:
        log = self.fit.log.decoded
        return learning_curves(log, scored(self.model, log))

    @property
    def curves(self) -> pd.DataFrame:
        """For each skill's first attempts: the share right, the prediction and the mean mastery."""
        return frame(self._curve_columns)

    @property
    def index(self) -> str:
        return "skill"

    def table(self) -> Columns:
        counts = self.totals.table(self.model.skills)
        return {**counts, **self.model.table()}

    def findings(self) -> list[str]:
        model = self.model
        findings = [*self.totals.findings(), self.of_comparison()]
        n_learners = np.asarray(self.table()["learners"])
        if rare := list(compress(model.skills, n_learners < _FEW_LEARNERS)):
            findings.append(
                f"Fewer than {_FEW_LEARNERS} learners practised {listing(rare, 6)}, so what is "
                "said there is mostly what holds for an average skill."
            )
        if flat := list(compress(model.skills, 1 - model.beta - model.eta < LEAST_REACH)):
            findings.append(f"The answers say next to nothing about mastery of {listing(flat, 6)}.")
        if easy := list(compress(model.skills, model.eta > _LIKELY_GUESS)):
            findings.append(
                f"Even learners without mastery are mostly right at {listing(easy, 6)}. Mastery is "
                "a high bar there, and their chance of a right answer says more."
            )
        findings += self.settings.notes(model)
        if len(self.fit.log) < len(self.log):
            findings.append(
                f"The model was fitted to random learners' {len(self.fit.log):,} attempts."
            )
        if not self.fit.converged:
            findings.append(f"The fit did not converge: allow more with {option('max_passes')}.")
        return findings

    def of_comparison(self) -> str:
        if not self.trials:
            return "There are too few learners to test the model's predictions on new ones."
        first, *others = self.trials
        verdicts = {1: "better than", 0: "with no clear difference from", -1: "worse than"}
        clauses = [f"{verdicts[trial.against(first)]} {trial.model}" for trial in others]
        text = (
            f"The model predicts the answers of {counted(self.n_held_out, 'held-out learner')} "
            f"{', and '.join(clauses)}."
        )
        if others[-1].against(first) < 1:
            text += " So the log does not show that these scores tell learners apart."
        return text

    def summary(self) -> str:
        parts = [
            "\n".join([f"Tracing: {self.log.describe()}", *map(paragraph, self.log.decoded.notes)]),
            "\n".join(map(paragraph, self.findings())),
        ]
        if self.trials:
            rows = [
                [x.model, f"{x.auc:.3f}", f"{x.log_loss:.3f}", f"{x.calibration:.3f}"]
                for x in self.trials
            ]
            parts.append(text_table([["held out", "AUC", "log loss", "off by"], *rows]))
        skills = sorted(self.to_records(), key=lambda row: -row["learners"])
        chances = list(self.model.table())[1:]
        rows = [
            [
                row["skill"],
                f"{row['learners']:,}",
                f"{row['mastered'] / max(row['learners'], 1):.0%}",
                *(f"{row[name]:.3f}" for name in chances),
            ]
            for row in skills
        ]
        table = text_table([["skill", "learners", "master it", *chances], *rows], _MOST_LINES)
        return "\n\n".join([*parts, f"{self.model.describe()}\n{table}"])

    def to_dict(self) -> Plain:
        fit = {name: value for name, value in self.fit.to_dict().items() if name != "skills"}
        return {
            "n_learners": self.totals.n_learners,
            "n_attempts": len(self.log),
            "reading_notes": self.log.decoded.notes,
            "findings": self.findings(),
            "fit": fit,
            "n_held_out": self.n_held_out,
            "comparison": records(self._comparison_columns()),
            "skills": self.to_records(),
        }

    def to_html(self, title: str = "the log") -> str:
        """Give the report: one page that needs no other file and holds no learner's ID."""
        from itajax.report.curves import drawn_curves
        from itajax.report.page import render

        skills = sorted(self.to_records(), key=lambda row: (-row["recommended"], -row["learners"]))
        curves = drawn_curves(self._curve_columns)
        return render("tracing.html", t=self, title=title, skills=skills, curves=curves)

    def learners_html(self, title: str = "the log") -> str:
        """Give the page that shows each learner, with their IDs; of very many, only a pointer."""
        from itajax.report.learners import render_traced_learners

        most = min(_MOST_LEARNERS_ON_PAGE, _MOST_CELLS_ON_PAGE // len(self.model.skills))
        scores = self.scores if self.totals.n_learners <= most else None
        return render_traced_learners(scores, title, most, self.log.decoded.id_name)

    def write(
        self, folder: FilePath, title: str = "the log", columns: Iterable[str] | None = None
    ) -> None:
        """Write report.html, learners.html, model.json, scores.csv and state.parquet."""
        from itajax.files.tracing import Targets, write_tracing_scores

        pages = self.to_html(title), self.learners_html(title)
        *page_files, model, scores, state = in_folder(folder, FILES, self.log.decoded.files)
        with all_or_none():
            write_tracing_scores(
                self.model, self.log, Targets(scores, state), self.settings, columns
            )
            self.model.save(model)
            for page, path in zip(pages, page_files, strict=True):
                write_text(page, path)
