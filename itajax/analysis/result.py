"""What the workflow found, and the files that it writes."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from itajax.analysis import findings
from itajax.analysis.contenders import GIVEN, INDEPENDENT, METHOD_NAMES, Derived
from itajax.analysis.holdout import Trial
from itajax.analysis.search import Tested
from itajax.data.items import Items
from itajax.data.patterns import Patterns
from itajax.data.responses import Responses
from itajax.data.rows import distinct_rows, row_flags, row_words
from itajax.derivation.classical import ita
from itajax.derivation.discovery.result import Discovery
from itajax.derivation.stability import Stability, stability
from itajax.display import Summarised, counted, listing, paragraph, records, text_table
from itajax.errors import InputError
from itajax.models.fit import Fit
from itajax.models.inference.diagnostics import Accuracy
from itajax.models.inference.goodness import SELECTIVE, goodness_of_fit
from itajax.models.inference.report import FitReport
from itajax.models.model import Model
from itajax.models.scoring.scores import Scores, ScoreTotals
from itajax.output import FilePath, all_or_none, write_text
from itajax.structures.structure import SurmiseRelation

if TYPE_CHECKING:
    import pandas as pd

FILES = ("report.html", "relation.csv", "model.json", "scores.csv")
# What the two bootstraps may cost, in cells
_STABILITY_CELLS, _GOODNESS_CELLS = 2**27, 2**24
_REPLICATES = 24
# Past this Graphviz takes minutes, and nobody could read the result.
_MOST_EDGES = 1_200


@dataclass(frozen=True, eq=False, repr=False)
class Analysis(Summarised):
    data: Responses
    patterns: Patterns  # Of all respondents, or of a large sample
    n_respondents: float
    derived: dict[str, Derived]  # By method, from those patterns
    trials: list[Trial]  # The first is that of ability alone.
    best: Trial
    tested: Tested | None  # The search's result, unless the user chose the relation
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

    @property
    def relation(self) -> SurmiseRelation:
        return self.model.relation

    def _pair_columns(self) -> dict[str, np.ndarray]:
        """The direct pairs, the best supported first."""
        pairs, names = self.relation.direct_pairs, np.array(self.relation.items, object)
        unknown, index = np.full(len(pairs), np.nan), self.relation.class_index
        columns = {
            "prerequisite": names[pairs[:, 0]],
            "item": names[pairs[:, 1]],
            "equivalent": index[pairs[:, 0]] == index[pairs[:, 1]],
            "evidence": self.tested.dependence.evidence if self.tested else unknown,
            "support": unknown if self.support is None else self.support[*pairs.T],
        }
        order = np.lexsort([-columns["support"], -columns["evidence"]])
        return {name: values[order] for name, values in columns.items()}

    @property
    def pairs(self) -> pd.DataFrame:
        """The direct pairs. `evidence` is the log-likelihood that each adds beside the ability."""
        import pandas as pd

        return pd.DataFrame(self._pair_columns())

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
        n_rows, m = self.patterns.codes.shape
        replicates = int(np.clip(_STABILITY_CELLS // (m * m * (m + n_rows // 100)), 20, 200))
        method = "minimized" if self.method == "iita" else self.method
        return stability(
            self.patterns,
            method,
            replicates,
            self.seed,
            min_overlap=self.min_overlap,
        )

    @property
    def discovery(self) -> Discovery | None:
        """The result of `discover`, unless the items were too many or another method was chosen."""
        return self.derived["discover"].result if "discover" in self.derived else None

    @property
    def support(self) -> np.ndarray | None:
        """How firm each pair is, by the search's evidence, or the kept method's own measure."""
        if self.tested:
            return self.tested.support
        if self.method == "discover":
            return self.derived[self.method].result.confidence
        return None if self.stability is None else self.stability.support

    @cached_property
    def fit_report(self) -> FitReport:
        """With a test of fit, whose replicates are refitted where that is affordable."""
        cells = len(self.fit.patterns.codes) * self.model.summation.cells_per_row
        refits, uncertainty = _REPLICATES * cells <= _GOODNESS_CELLS, self.fit.uncertainty
        return FitReport(uncertainty, goodness_of_fit(uncertainty, _REPLICATES, self.seed, refits))

    @cached_property
    def _group(self) -> tuple[ScoreTotals, dict[bytes, float]]:
        totals, states = [], dict[bytes, float]()
        for scores in self.model.score_batches(self.fit.patterns):
            totals.append(ScoreTotals.of(scores))
            words, position = distinct_rows(row_words(scores.state))
            shares = np.bincount(position, scores.weights) / self.fit.patterns.n
            for state, share in zip(row_flags(words, len(scores.items)), shares, strict=True):
                states[state.tobytes()] = states.get(state.tobytes(), 0) + float(share)
        return sum(totals[1:], totals[0]), states

    @property
    def accuracy(self) -> Accuracy:
        return Accuracy.of(self._group[0])

    @property
    def readiness(self) -> pd.DataFrame:
        """For each usable item, the shares of the group that master it and are ready for it."""
        import pandas as pd

        totals, verdict = self._group[0], self.fit.item_fit().verdict
        columns = {"mastered": totals.mean("mastery"), "ready": totals.mean("readiness")}
        is_usable = ~np.isin(verdict, ["miskeyed", "too few answers"])
        return pd.DataFrame(columns, pd.Index(self.model.items, name="item"))[is_usable]

    def commonest_states(self, most: int = 8) -> list[tuple[Items, float]]:
        """The states that are most often the likeliest, with their shares of the respondents."""
        ranked = sorted(self._group[1].items(), key=lambda entry: -entry[1])[:most]
        items = np.array(self.model.items, object)
        return [(tuple(items[np.frombuffer(state, bool)]), share) for state, share in ranked]

    def comparison_rows(self) -> list[dict[str, Any]]:
        baseline = self.trials[0].log_likelihood
        return [
            {
                "method": trial.method,
                "model": trial.model,
                "n_pairs": trial.n_pairs,
                "held_out": trial.log_likelihood,
                "gain": trial.log_likelihood - baseline,
                "chosen": trial is self.best,
            }
            for trial in self.trials
        ]

    @property
    def comparison(self) -> pd.DataFrame:
        """Each contender's log-likelihood per held-out respondent, and its gain on the first."""
        import pandas as pd

        return pd.DataFrame(self.comparison_rows())

    def to_frame(self) -> pd.DataFrame:
        return self.comparison

    def findings(self) -> list[str]:
        """The results in plain words, the most important first."""
        of_items = self.fit.item_fit().findings()
        found = [*filter(None, [of_items.pop("miskeyed", None)]), *self._structure_findings()]
        if self.relation.n_pairs or self.method == GIVEN:
            linked = compress(self.relation.items, self.relation.is_linked | (self.method == GIVEN))
            ready = (
                self.readiness["ready"]
                .filter(list(linked))
                .sort_values(ascending=False, kind="stable")[:3]
            )
            if shares := listing(
                f"{item} ({share:.0%})" for item, share in ready.items() if share >= 0.01
            ):
                found.append(f"The group is most ready to learn {shares}.")
        if self.discovery and (n_unknown := self.discovery.n_pairs_without_evidence):
            found.append(
                f"The answers say little about {counted(n_unknown, 'pair')} of items, which were "
                "seldom shown together, or shown according to earlier answers."
            )
        goodness = self.fit_report.goodness
        found += [*of_items.values(), SELECTIVE if goodness.is_selective else goodness.verdict()]
        if not self.fit.converged:
            found.append("The fit did not converge, so do not rely on its rates and scores.")
        for method, derived in self.derived.items():
            if derived.rank and method == self.method:
                found.append(
                    f"The relation of {METHOD_NAMES[method]} was too dense to fit, so another of "
                    "its candidates was used."
                )
        if self.fit.n < 0.999 * self.n_respondents:
            found.append(
                "The model was learnt from a random "
                f"{counted(round(self.fit.n), 'respondent')}; all were scored."
            )
        return found

    def _structure_findings(self) -> list[str]:
        gains = {row["method"]: row["gain"] for row in self.comparison_rows()}
        gain = self.best.log_likelihood - self.trials[0].log_likelihood
        if self.tested:
            return findings.of_search(self.relation, self.tested.support, gain, -gains[INDEPENDENT])
        found = findings.of_kept(self.relation, self.best, gain)
        if self.support is not None and self.relation.n_pairs:
            found.append(
                findings.of_support(self.relation, self.support, self.stability is not None)
            )
        return found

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
                "\n".join([f"Analysis: {size}", *self.data.columns.lines()]),
                "\n".join(map(paragraph, self.findings())),
                *self._pair_tables(),
                text_table(
                    [
                        ["fitted to two thirds", "model", "pairs", "held-out log-likelihood", ""],
                        *rows,
                    ]
                ),
            ]
        )

    def _pair_tables(self) -> list[str]:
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
        from itajax.report.page import render
        from itajax.report.pictures import draw

        relation, classical = self.relation, self._classical
        rates, tables = self.fit_report.rates_by_item, classical.tables
        is_drawn = relation.n_pairs > 0 and relation.class_covers.sum() <= _MOST_EDGES
        residuals = self.fit.pair_residuals()[:5]
        return render(
            a=self,
            title=title,
            names=METHOD_NAMES,
            classical=classical,
            columns=self.data.columns,
            missing=1 - tables.overlap.diagonal().mean() / tables.n,
            diagram=draw(relation, self.support) if is_drawn else None,
            rates=list(zip(relation.items, rates["beta"], rates["eta"], strict=True)),
            pairs=records(self._pair_columns()),
            goodness=self.fit_report.goodness,
            residuals=residuals.to_dict("records"),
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
        with all_or_none():
            write_scores(self.model, self.data, scores)
            self.model.save(model)
            self.relation.to_csv(relation)
            write_text(page, report)
