"""What the workflow found, and the files that it writes."""

from __future__ import annotations

from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from itajax.analysis import findings
from itajax.analysis.contenders import GIVEN, INDEPENDENT, METHOD_NAMES, Derived
from itajax.analysis.group import Group
from itajax.analysis.holdout import Trial
from itajax.analysis.search import Tested
from itajax.analysis.skill_review import SkillReview
from itajax.data.items import Items
from itajax.data.patterns import Patterns
from itajax.data.responses import Responses
from itajax.derivation.classical import ita
from itajax.derivation.discovery.result import Discovery
from itajax.derivation.stability import Stability, stability
from itajax.display import Summarised, counted, paragraph, records, text_table
from itajax.errors import InputError
from itajax.models.fit import Fit
from itajax.models.inference.diagnostics import Accuracy
from itajax.models.inference.goodness import SELECTIVE, goodness_of_fit, pair_residual_columns
from itajax.models.inference.report import FitReport
from itajax.models.model import Model
from itajax.models.scoring.recommending import avoided
from itajax.models.scoring.scores import Scores
from itajax.output import FilePath, all_or_none, write_text
from itajax.runtime.programs import compiling_hastily
from itajax.structures.structure import SurmiseRelation

if TYPE_CHECKING:
    import pandas as pd

FILES = ("report.html", "learners.html", "relation.csv", "model.json", "scores.csv")
MOST_LEARNERS = 5_000
# What the two bootstraps may cost, in cells
_STABILITY_CELLS, _GOODNESS_CELLS = 2**27, 2**21
_REPLICATES, _MANY_ITEMS, _FEW_CELLS = 24, 700, 2**15
# Past this Graphviz takes minutes, and nobody could read the result.
_MOST_EDGES = 1_200


def compiling_for(patterns: Patterns) -> AbstractContextManager[None]:
    return compiling_hastily(patterns.codes.size <= _FEW_CELLS)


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
        # Over very many pairs the statistic hardly varies, and each replicate takes seconds.
        replicates = _REPLICATES if len(self.model.items) <= _MANY_ITEMS else _REPLICATES // 4
        return FitReport(uncertainty, goodness_of_fit(uncertainty, replicates, self.seed, refits))

    @property
    def _is_small(self) -> bool:
        """Whether everyone's scores are kept, and shown on a page."""
        return len(self.patterns.codes) <= MOST_LEARNERS and self.data.n_rows <= MOST_LEARNERS

    @cached_property
    def _group(self) -> Group:
        return Group.of(
            [self.scores] if self._is_small else self.model.score_batches(self.fit.patterns)
        )

    @property
    def skill_review(self) -> SkillReview | None:
        """Under a skill map, the cells to check and the prerequisites among its skills."""
        return self.derived[GIVEN].result if self.model.skills else None

    @property
    def accuracy(self) -> Accuracy:
        return Accuracy.of(self._group.totals)

    def _readiness_columns(self) -> dict[str, np.ndarray]:
        totals, is_usable = self._group.totals, ~avoided(self.model.units, self.model.is_doubtful)
        columns = np.array(totals.about.taught, object), *totals.shares(), self._group.recommended
        names = "name", "mastered", "ready", "recommended"
        return {name: x[is_usable] for name, x in zip(names, columns, strict=True)}

    @property
    def readiness(self) -> pd.DataFrame:
        """The shares who master each item or skill, are ready for it, and are told to learn it."""
        import pandas as pd

        table = pd.DataFrame(self._readiness_columns()).set_index("name")
        return table.rename_axis("skill" if self.model.skills else "item")

    def commonest_states(self, most: int = 8) -> list[tuple[Items, float]]:
        """The likeliest states, or profiles of skills, with their shares of the respondents."""
        return self._group.commonest_states(most)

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
        found += findings.of_advice(self._group.totals.about.taught, self._group.recommended)
        found.append(self.accuracy.sentence())
        if (few := self._group.totals.mean("few_answers")) > 0:
            share = f"{few:.0%}" if few >= 0.01 else "Under 1%"
            found.append(
                f"{share} of the learners gave few answers. They are marked, and their scores "
                "mostly repeat the group's."
            )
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
            found = findings.of_search(
                self.relation, self.tested.support, gain, -gains[INDEPENDENT], self.patterns.n
            )
            if n_required := int(np.isinf(self.tested.prior_log_odds).sum()) - len(
                self.model.items
            ):
                found[0] = (
                    f"You required {counted(n_required, 'pair')}, whatever the answers say; review "
                    f"would test them. With those, there are {self.relation.n_pairs:,}."
                )
            return found
        if (advice := self.skill_review) is not None:
            is_shown = ~avoided(self.model.units, self.model.is_doubtful)
            skills, shares = advice.skill_map, self._group.totals.shares()[0]
            found = findings.of_skills(skills.skills, shares, is_shown, gain)
            return [*found, *advice.findings(), *skills.cautions()]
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
                "\n".join([f"Analysis: {size}", *self.data.columns.lines()]),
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
            columns=self.data.columns,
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

        pages, folder = (self.to_html(title), self.learners_html(title)), Path(folder).expanduser()
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"Cannot make the folder {folder}: {error.strerror}.") from None
        *page_files, relation, model, scores = (folder / name for name in FILES)
        with all_or_none():
            # Larger scores are streamed, for their text would take much memory.
            at_hand = self.scores if self._is_small and self.scores.codes.size <= 2**21 else None
            write_scores(self.model, self.data, scores, columns=columns, scores=at_hand)
            self.model.save(model)
            self.relation.to_csv(relation)
            for page, path in zip(pages, page_files, strict=True):
                write_text(page, path)
