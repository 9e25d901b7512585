"""What the workflow found, and the measures that follow from it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from itajax.analysis.contenders import GIVEN, Derived
from itajax.analysis.group import Group
from itajax.analysis.holdout import Trial
from itajax.analysis.search import Tested
from itajax.analysis.skill_review import SkillReview
from itajax.data.items import Items
from itajax.data.patterns import Patterns
from itajax.data.responses import Responses
from itajax.derivation.discovery.result import Discovery
from itajax.derivation.stability import Stability, stability
from itajax.models.fit import Fit
from itajax.models.inference.diagnostics import Accuracy
from itajax.models.inference.goodness import goodness_of_fit
from itajax.models.inference.report import FitReport
from itajax.models.model import Model
from itajax.models.scoring.recommending import avoided
from itajax.models.scoring.scores import Scores
from itajax.structures.known_pairs import KnownPairs
from itajax.structures.structure import SurmiseRelation

if TYPE_CHECKING:
    import pandas as pd

MOST_LEARNERS = 5_000
# What the two bootstraps may cost, in cells
_STABILITY_CELLS, _GOODNESS_CELLS = 2**27, 2**21
_REPLICATES, _MANY_ITEMS = 24, 700


@dataclass(frozen=True, eq=False, repr=False)
class Outcome:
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
    known: KnownPairs

    @property
    def assumptions(self) -> list[str]:
        """How the answers were read, and any pairs that the user gave"""
        given = self.model.units.direction() if self.method == GIVEN else []
        return [*self.data.columns.lines(), *given, *self.known.direction(self.data.items)]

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
    def group(self) -> Group:
        return Group.of(
            [self.scores] if self._is_small else self.model.score_batches(self.fit.patterns)
        )

    @property
    def skill_review(self) -> SkillReview | None:
        """Under a skill map, the cells to check and the prerequisites among its skills."""
        return self.derived[GIVEN].result if self.model.skills else None

    @property
    def accuracy(self) -> Accuracy:
        return Accuracy.of(self.group.totals)

    def _readiness_columns(self) -> dict[str, np.ndarray]:
        totals, is_usable = self.group.totals, ~avoided(self.model.units, self.model.is_doubtful)
        columns = np.array(totals.about.taught, object), *totals.shares(), self.group.recommended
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
        return self.group.commonest_states(most)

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
