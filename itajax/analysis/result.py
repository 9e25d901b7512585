"""What the workflow found, and the files that it writes."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from itajax.analysis.contenders import BASELINE, GIVEN, METHOD_NAMES, Derived
from itajax.analysis.holdout import Trial
from itajax.data.cells import MISSING
from itajax.data.items import Items
from itajax.data.responses import Responses
from itajax.data.rows import distinct_rows, row_flags, row_words
from itajax.derivation.discovery.result import FIRM, Discovery
from itajax.derivation.stability import Stability, stability
from itajax.display import Summarised, counted, listing, paragraph, text_table
from itajax.errors import InputError
from itajax.models.fit import Fit
from itajax.models.inference.report import FitReport
from itajax.models.model import Model
from itajax.models.scoring.scores import Scores
from itajax.output import FilePath, write_text
from itajax.structures.structure import SurmiseRelation

if TYPE_CHECKING:
    import pandas as pd

FILES = ("report.html", "relation.csv", "model.json", "scores.csv")
# What the two bootstraps may cost, in cells
_STABILITY_CELLS, _GOODNESS_CELLS = 2**27, 2**26
# Past this Graphviz takes minutes, and nobody could read the result.
_MOST_EDGES = 1_200


@dataclass(frozen=True, eq=False, repr=False)
class Analysis(Summarised):
    data: Responses
    n_respondents: float
    derived: dict[str, Derived]  # By method, from all respondents
    trials: list[Trial]
    best: Trial
    is_overridden: bool
    n_splits: int
    fit: Fit
    seed: int
    min_overlap: float | None

    @property
    def method(self) -> str:
        return self.best.method

    @property
    def model(self) -> Model:
        return self.fit.model

    @cached_property
    def relation(self) -> SurmiseRelation:
        return self._relation_of(self.method)

    @cached_property
    def scores(self) -> Scores:
        """Everyone's scores, in memory. `write` streams them instead."""
        return self.model.score(self.data)

    @cached_property
    def stability(self) -> Stability | None:
        """The bootstrap of the method that derived the relation, with 20 to 200 replicates.

        `discover` has its confidences instead.
        """
        if self.method not in ("ita", "iita"):
            return None
        n_rows, m = self.fit.patterns.codes.shape
        replicates = int(np.clip(_STABILITY_CELLS // (m * m * (m + n_rows // 100)), 20, 200))
        method = "minimized" if self.method == "iita" else self.method
        return stability(
            self.fit.patterns,
            method,
            replicates,
            self.seed,
            min_overlap=self.min_overlap,
        )

    @property
    def discovery(self) -> Discovery | None:
        """The result of `discover`, whichever method was kept; None for too many items."""
        return self.derived["discover"].result if "discover" in self.derived else None

    @property
    def support(self) -> np.ndarray | None:
        """How firm each pair is, by the kept method's bootstrap or confidences."""
        if self.method == "discover":
            return self.derived[self.method].result.confidence
        return None if self.stability is None else self.stability.support

    @cached_property
    def fit_report(self) -> FitReport:
        """With up to 199 replicates for the goodness of fit, or none if under 19 are affordable."""
        affordable = _GOODNESS_CELLS // (
            len(self.fit.patterns.codes) * self.model.summation.cells_per_row
        )
        return self.fit.report(min(affordable, 199) if affordable >= 19 else 0, self.seed)

    @cached_property
    def _group(self) -> tuple[np.ndarray, np.ndarray, dict[bytes, float]]:
        weights, m = self.fit.patterns.weights / self.fit.n, len(self.model.items)
        mastered, ready, states, done = np.zeros(m), np.zeros(m), dict[bytes, float](), 0
        for scores in self.model.score_batches(self.fit.patterns):
            shares, done = weights[done : done + len(scores)], done + len(scores)
            mastered += shares @ scores.mastery
            ready += shares @ (scores.outer_fringe if scores.ready is None else scores.ready)
            words, position = distinct_rows(row_words(scores.state))
            for state, share in zip(
                row_flags(words, m), np.bincount(position, shares), strict=True
            ):
                states[state.tobytes()] = states.get(state.tobytes(), 0) + float(share)
        return mastered, ready, states

    @property
    def readiness(self) -> pd.DataFrame:
        """For each answered item, the shares of the group that master it and are ready for it."""
        import pandas as pd

        columns = {"mastered": self._group[0], "ready": self._group[1]}
        return pd.DataFrame(columns, pd.Index(self.model.items, name="item"))[self._is_answered]

    @property
    def _is_answered(self) -> np.ndarray:
        return self.fit.patterns.codes.min(axis=0) < MISSING

    def commonest_states(self, most: int = 8) -> list[tuple[Items, float]]:
        """The states that are most often the likeliest, with their shares of the respondents."""
        ranked = sorted(self._group[2].items(), key=lambda entry: -entry[1])[:most]
        items = np.array(self.model.items, object)
        return [(tuple(items[np.frombuffer(state, bool)]), share) for state, share in ranked]

    def comparison_rows(self) -> list[dict[str, Any]]:
        baseline = self.trials[0].log_likelihood
        return [
            {
                "method": trial.method,
                "model": trial.model,
                "n_pairs": self._relation_of(trial.method).n_pairs,
                "smoothing": trial.smoothing,
                "held_out": trial.log_likelihood,
                "gain": trial.log_likelihood - baseline,
                "chosen": trial is self.best,
            }
            for trial in self.trials
        ]

    def _relation_of(self, method: str) -> SurmiseRelation:
        structure = self.derived[method].structure
        return structure if isinstance(structure, SurmiseRelation) else structure.relation()

    @property
    def comparison(self) -> pd.DataFrame:
        """Each contender's log-likelihood per held-out respondent, and its gain on the baseline."""
        import pandas as pd

        return pd.DataFrame(self.comparison_rows())

    def to_frame(self) -> pd.DataFrame:
        return self.comparison

    def findings(self) -> list[str]:
        """The results in plain words, the most important first."""
        found = self._structure_findings()
        if self.relation.n_pairs or self.method == GIVEN:
            ready = self.readiness["ready"].sort_values(ascending=False, kind="stable")[:3]
            if shares := listing(
                f"{item} ({share:.0%})" for item, share in ready.items() if share >= 0.01
            ):
                found.append(f"The group is most ready to learn {shares}.")
        if unanswered := list(compress(self.model.items, ~self._is_answered)):
            found.append(
                f"Nobody answered {listing(unanswered)}, so the scores for that are guesses."
            )
        if (p_value := self.fit_report.goodness.p_value) is not None:
            verdict = "hold more regularities than this model explains"
            if p_value > 0.05:
                verdict = "do not contradict this model"
            found.append(f"The answers {verdict} (p = {p_value:.3f}).")
        if self.fit.suspect_items:
            found.append(
                f"Check the key or the place of {listing(self.fit.suspect_items)}: those "
                "who master the rest do no better on it."
            )
        if not self.fit.converged:
            found.append("The fit did not converge, so do not rely on its rates and scores.")
        for method, derived in self.derived.items():
            if derived.rank:
                found.append(
                    f"The choice of {METHOD_NAMES[method]} was too large to fit. Its candidate "
                    f"ranked {derived.rank + 1:,} took its place."
                )
        if self.fit.n < 0.999 * self.n_respondents:
            found.append(
                "The model was learnt from a random "
                f"{counted(round(self.fit.n), 'respondent')}; all were scored."
            )
        return found

    def _structure_findings(self) -> list[str]:
        gain, relation = self.best.log_likelihood - self.trials[0].log_likelihood, self.relation
        if self.method == BASELINE:
            return [
                "No prerequisites were found: no relation predicts new respondents better than "
                "independent items do. The scores only repeat the answers."
            ]
        name = METHOD_NAMES[self.method]
        lead = (
            f"As asked, the result is that of {name}"
            if self.is_overridden
            else f"New respondents are predicted best by {name}"
        )
        found = [
            f"{lead}: {counted(relation.n_pairs, 'prerequisite pair')} among "
            f"{len(relation.items):,} items, under the {self.best.model}."
        ]
        if gain > 0:
            times = f"{np.exp(gain):,.2f} times" if gain < 14 else "over a million times"
            found.append(
                f"It makes a typical new respondent's answers {times} as likely as "
                "independent items do."
            )
        else:
            found.append("It predicts new respondents no better than independent items do.")
        return found + self._firmness_findings() * bool(relation.n_pairs)

    def _firmness_findings(self) -> list[str]:
        relation, found = self.relation, []

        def n_among(others: np.ndarray) -> int:
            return int(np.count_nonzero(relation.matrix & others)) - len(relation.items)

        if self.support is not None:
            firm = n_among(self.support >= FIRM)
            how = f"return in at least {FIRM:.0%} of resampled groups"
            if self.stability is None:
                how = f"have a confidence of at least {FIRM:.0%}"
            rest = "; treat the others as tentative" * (firm < relation.n_pairs)
            found.append(f"{firm:,} of its pairs {how}{rest}.")
        if self.method != "discover" and self.discovery is not None:
            confirmed = n_among(self.discovery.relation.matrix)
            rest = ": the others may be mere correlations" * (confirmed < relation.n_pairs)
            found.append(
                "The method discover, which seeks true prerequisites rather than good "
                f"predictions, confirms {confirmed:,} of the {relation.n_pairs:,}{rest}."
            )
        return found

    def to_dict(self) -> dict[str, Any]:
        return {
            "method": self.method,
            "findings": self.findings(),
            "n_respondents": self.n_respondents,
            **self.relation.to_dict(),
            "support": None if self.support is None else self.support.tolist(),
            "comparison": self.comparison_rows(),
            "fit": self.fit_report.to_dict(),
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
                "<- kept" * row["chosen"],
            ]
            for row in self.comparison_rows()
        ]
        return "\n\n".join(
            [
                "\n".join([f"Analysis: {size}", *self.data.columns.lines()]),
                "\n".join(map(paragraph, self.findings())),
                "\n".join(self.relation.outline()),
                text_table([["method", "model", "pairs", "held-out log-likelihood", ""], *rows]),
            ]
        )

    def to_html(self, title: str = "the answers") -> str:
        """Give the report: one page that needs no other file and holds no respondent's ID."""
        from itajax.report.page import render
        from itajax.report.pictures import draw

        relation, classical = self.relation, self.derived["ita"].result
        rates, tables = self.fit_report.rates_by_item, classical.tables
        is_drawn = relation.n_pairs > 0 and relation.class_covers.sum() <= _MOST_EDGES
        residuals = self.fit.pair_residuals()[:5] if len(relation.items) <= 300 else None
        return render(
            a=self,
            title=title,
            names=METHOD_NAMES,
            classical=classical,
            columns=self.data.columns,
            missing=1 - tables.overlap.diagonal().mean() / tables.n,
            diagram=draw(relation, self.support) if is_drawn else None,
            rates=list(zip(relation.items, rates["beta"], rates["eta"], strict=True)),
            goodness=self.fit_report.goodness,
            residuals=[] if residuals is None else residuals.to_dict("records"),
        )

    def write(self, folder: FilePath, title: str = "the answers") -> None:
        """Write report.html, relation.csv, model.json and scores.csv."""
        from itajax.files.writing import write_scores

        page, folder = self.to_html(title), Path(folder).expanduser()
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"Cannot make the folder {folder}: {error.strerror}.") from None
        report, relation, model, scores = (folder / name for name in FILES)
        write_scores(self.model, self.data, scores, number_rows=True)
        self.model.save(model)
        self.relation.to_csv(relation)
        write_text(page, report)
