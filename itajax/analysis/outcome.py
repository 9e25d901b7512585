"""What the workflow found, and the measures that follow from it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import TYPE_CHECKING, cast

import numpy as np

from itajax.analysis.contenders import GIVEN, Derived, discovery_among
from itajax.analysis.group import Group
from itajax.analysis.holdout import Trial
from itajax.analysis.search.result import Searched
from itajax.analysis.skill_review import SkillReview
from itajax.data.items import Items
from itajax.data.patterns import Patterns
from itajax.data.responses import Responses
from itajax.derivation.classical import ita
from itajax.derivation.classical_result import ITAResult
from itajax.derivation.discovery.result import Discovery
from itajax.derivation.stability import Stability, stability
from itajax.display import Columns, Plain, frame, records
from itajax.models import effort
from itajax.models.fit import Fit
from itajax.models.inference.accuracy import Accuracy
from itajax.models.inference.goodness import goodness_of_fit
from itajax.models.inference.report import FitReport
from itajax.models.model import Model
from itajax.models.scoring.recommending import avoided
from itajax.models.scoring.scores import Scores
from itajax.structures.known_pairs import KnownPairs
from itajax.structures.structure import SurmiseRelation

if TYPE_CHECKING:
    import pandas as pd

MOST_LEARNERS = 5_000  # A browser shows no more without a wait.


@dataclass(frozen=True, eq=False, repr=False)
class Outcome:
    data: Responses
    patterns: Patterns  # Of all respondents, or of a large sample
    n_respondents: float
    derived: dict[str, Derived]  # By method, from those patterns
    trials: list[Trial]  # The first is that of ability alone.
    best: Trial
    searched: Searched | None  # The search's result, unless the user chose the relation
    # Under a skill map, the cells to check and the prerequisites among its skills. It needs a list
    # of the map's profiles.
    skill_review: SkillReview | None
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

    @property
    def related(self) -> list[Items]:
        """The sets of items that go together in no order."""
        return self.model.related

    @property
    def rushed_items(self) -> Items:
        """The last items, if many learners seem to have run out of time before them."""
        return tuple(compress(self.model.items, self.searched.is_rushed)) if self.searched else ()

    @cached_property
    def classical(self) -> ITAResult:
        """Item tree analysis. Its relation is an order of difficulty, not one of learning."""
        if "ita" in self.derived:
            return cast(ITAResult, self.derived["ita"].result)
        return ita(self.patterns, min_overlap=self.min_overlap)

    def _pair_columns(self) -> Columns:
        """The direct pairs, the best supported first."""
        pairs = self.relation.direct_pairs
        names = np.array(self.relation.items, object)
        index = self.relation.class_index
        unknown = np.full(len(pairs), np.nan)
        lower, upper = pairs.T
        evidence = self.searched.evidence[lower, upper] if self.searched else unknown
        support = unknown if self.support is None else self.support[lower, upper]
        is_equivalent = index[lower] == index[upper]
        columns: dict[str, np.ndarray] = {"prerequisite": names[lower], "item": names[upper]}
        columns |= {"equivalent": is_equivalent, "evidence": evidence, "support": support}
        order = np.lexsort([-columns["evidence"], -columns["support"]])
        return {name: values[order] for name, values in columns.items()}

    @property
    def pairs(self) -> pd.DataFrame:
        """The direct pairs.

        `support` is the chance that each is a prerequisite, and `evidence` the log-likelihood that
        a link between its items adds beside the ability.
        """
        return frame(self._pair_columns())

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
        method = "minimized" if self.method == "iita" else self.method
        replicates = effort.stability_replicates(self.patterns)
        return stability(self.patterns, method, replicates, self.seed, min_overlap=self.min_overlap)

    @property
    def discovery(self) -> Discovery | None:
        """The result of `discover`, unless the items were too many or another method was chosen."""
        return discovery_among(self.derived)

    @property
    def support(self) -> np.ndarray | None:
        """How firm each pair is, by the search's evidence, or the kept method's own measure."""
        if self.searched:
            return self.searched.support
        if self.discovery:
            return self.discovery.confidence
        return None if self.stability is None else self.stability.support

    @cached_property
    def fit_report(self) -> FitReport:
        """With a test of fit, whose replicates are refitted where that is affordable."""
        refits = effort.can_refit_replicates(self.model, self.fit.patterns)
        replicates = effort.report_replicates(len(self.model.items))
        uncertainty = self.fit.uncertainty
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
    def accuracy(self) -> Accuracy:
        return Accuracy.of(self.group.totals)

    def _readiness_columns(self) -> Columns:
        mastered, ready = self.group.totals.shares()
        columns = {
            "name": np.array(self.group.totals.about.topics, object),
            "mastered": mastered,
            "ready": ready,
            "recommended": self.group.recommended,
        }
        is_usable = ~avoided(self.model.units, self.model.is_doubtful)
        return {name: values[is_usable] for name, values in columns.items()}

    @property
    def readiness(self) -> pd.DataFrame:
        """The shares who master each item or skill, are ready for it, and are told to learn it."""
        return frame(self._readiness_columns(), "name").rename_axis(self.model.units.topic_noun)

    def commonest_states(self, most: int = 8) -> list[tuple[Items, float]]:
        """The likeliest states, or profiles of skills, with their shares of the respondents."""
        return self.group.commonest_states(most)

    def _comparison_columns(self) -> Columns:
        methods, models, held_out, gain_se, n_pairs, n_direct, n_sets = zip(
            *self.trials, strict=True
        )
        return {
            "method": methods,
            "model": models,
            "n_pairs": n_pairs,
            "held_out": held_out,
            "gain": np.subtract(held_out, held_out[0]),
            "chosen": [trial is self.best for trial in self.trials],
            "gain_se": gain_se,
            "n_direct_pairs": n_direct,
            "n_related_sets": n_sets,
        }

    def comparison_rows(self) -> list[Plain]:
        return records(self._comparison_columns())

    @property
    def comparison(self) -> pd.DataFrame:
        """Each contender's log-likelihood per held-out respondent, and its gain on the first."""
        return frame(self._comparison_columns())
