"""Which items a fitted model cannot rely on, and how often its diagnoses are right."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np

from itajax.data.cells import MISSING, RIGHT
from itajax.data.items import Items
from itajax.data.patterns import Patterns
from itajax.data.screening import Associations, threshold
from itajax.data.tables import MIN_OVERLAP, contingency
from itajax.display import Summarised, listing, paragraph, records, text_table
from itajax.models.inference.margins import Residuals
from itajax.models.model import LEAST_REACH, Model
from itajax.models.scoring.totals import ScoreTotals
from itajax.structures.skill_map import SkillMap

if TYPE_CHECKING:
    import pandas as pd

_NOTABLE_MISFIT = 0.05
_ENOUGH_ANSWERS, _LEAST_SHARE = 100, 0.05
# With fewer respondents in common, a sound item too may seem unrelated to the others.
_OVERLAP_TO_TELL = 200
_ADVICE = {
    "miskeyed": "Check the key of {}: those who solve the other items do worse here.",
    "too few answers": f"Fewer than {MIN_OVERLAP} respondents answered {{}}, so the scores for "
    "that are rough.",
    "uninformative": "The answers to {} say next to nothing about the other items.",
    "misfit": "The model describes {} poorly.",
}


def _miskeyed(model: Model, associations: Associations) -> np.ndarray:
    related = model.relation.matrix | model.relation.matrix.T
    # An item that nearly all master, or nearly none, shows a miskey mainly in its rate.
    is_reversed = (np.maximum(model.beta, model.eta) > 0.6) & (model.beta + model.eta > 0.75)
    return associations.miskeyed(related) | (is_reversed & (associations.pooled(related) < 0))


def _too_few(n_answers: np.ndarray, n_respondents: float) -> np.ndarray:
    return n_answers < min(MIN_OVERLAP, n_respondents / 2)


def _too_few_to_advise(n_answers: np.ndarray, n_respondents: float) -> np.ndarray:
    # Where only a sliver of a large group met an item, they are seldom typical of it.
    is_rare = n_answers < min(_ENOUGH_ANSWERS, _LEAST_SHARE * n_respondents)
    return is_rare | _too_few(n_answers, n_respondents)


def doubts(model: Model, patterns: Patterns) -> np.ndarray:
    """Flag the items that look miskeyed, have too few answers, or that nobody solved."""
    tables = contingency(patterns)
    is_miskeyed = _miskeyed(model, Associations(tables))
    is_thin = _too_few_to_advise(tables.overlap.diagonal(), tables.n)
    is_unsolved = tables.a.diagonal() == 0
    if not model.skills:
        return is_miskeyed | is_thin | is_unsolved
    return is_miskeyed | np.where(
        is_thin, _need_thin_skills(model.units.given, patterns), is_unsolved
    )


def _need_thin_skills(skill_map: SkillMap, patterns: Patterns) -> np.ndarray:
    """Flag the items that need a skill with too little evidence, which is that of all its items."""
    needs = np.zeros((len(skill_map.items), len(skill_map.skills)), bool)
    np.logical_or.at(needs, skill_map.solves, skill_map.needs)
    is_thin = np.empty(len(skill_map.skills), bool)
    for skill, items in enumerate(needs.T):
        codes = patterns.codes[:, items]
        n_met = patterns.weights @ (codes != MISSING).any(axis=1)
        is_thin[skill] = _too_few_to_advise(n_met, patterns.n) or not (codes == RIGHT).any()
    return needs @ is_thin


@dataclass(frozen=True, eq=False, repr=False)
class ItemFit(Summarised):
    items: Items
    n_answers: np.ndarray
    right: np.ndarray  # The share of right answers
    expected: np.ndarray  # That share under the model
    correlation: np.ndarray  # With the other items, on average
    srmsr: np.ndarray  # The root mean square of what the model misses of those correlations
    verdict: np.ndarray  # "sound", "miskeyed", "too few answers", "uninformative" or "misfit"

    @classmethod
    def of(cls, model: Model, residuals: Residuals, unseen: Items = ()) -> ItemFit:
        """The items that a refit kept without new answers get the verdict "unseen"."""
        tables, reach = residuals.tables, 1 - model.beta - model.eta
        associations, n = Associations(tables), tables.overlap.diagonal()
        n_pairs = residuals.is_pair.sum(axis=1).clip(1)
        mean_square = np.sum(residuals.of_pairs**2, axis=1) / n_pairs
        by_chance = np.sum(residuals.is_pair / tables.overlap.clip(1), axis=1) / n_pairs
        # Wilson and Hilferty's normal approximation to χ²
        spread = 2 / (9 * (n_pairs + 1))
        z = (np.cbrt(residuals.squares.sum(axis=1) / (n_pairs + 1)) - 1 + spread) / np.sqrt(spread)
        is_misfit = (z > threshold(len(n))) & (mean_square - by_chance > _NOTABLE_MISFIT**2)
        is_testable = (residuals.is_pair * tables.overlap).max(axis=1) >= _OVERLAP_TO_TELL
        faults = [
            _miskeyed(model, associations),
            _too_few(n, tables.n),
            (is_testable & ~associations.is_associated)
            | tables.constant
            | (np.abs(reach) < LEAST_REACH),
            is_misfit & (not residuals.is_selective),
        ]
        return cls(
            model.items,
            n,
            tables.a.diagonal() / np.where(n > 0, n, np.nan),
            residuals.predicted.right,
            associations.r.sum(axis=1) / n_pairs,
            np.sqrt(mean_square),
            np.select([np.isin(model.items, unseen), *faults], ["unseen", *_ADVICE], "sound"),
        )

    def with_verdict(self, verdict: str) -> Items:
        return tuple(compress(self.items, self.verdict == verdict))

    @property
    def miskeyed(self) -> Items:
        return self.with_verdict("miskeyed")

    def findings(self) -> dict[str, str]:
        """A sentence for each kind of fault that some item has."""
        names = {verdict: listing(self.with_verdict(verdict)) for verdict in _ADVICE}
        return {verdict: _ADVICE[verdict].format(x) for verdict, x in names.items() if x}

    def _columns(self) -> dict[str, np.ndarray]:
        return {name: values for name, values in vars(self).items() if name != "items"}

    def to_frame(self) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame(self._columns(), pd.Index(self.items, name="item"))

    def to_records(self) -> list[dict[str, Any]]:
        return records({"item": np.array(self.items, object)} | self._columns())

    def summary(self) -> str:
        return "\n".join(map(paragraph, self.findings().values())) or "No item stands out."


@dataclass(frozen=True, eq=False, repr=False)
class Accuracy(Summarised):
    """How often the model expects its diagnoses to be right, on learners like those of the fit."""

    items: Items
    by_item: np.ndarray  # Of calling an item mastered when its probability is above a half
    state: float  # Of the likeliest state as a whole
    skills: Items | None = None  # Under a skill map, the same three for the skills
    by_skill: Any = None
    profile: float | None = None

    @classmethod
    def of(cls, totals: ScoreTotals) -> Accuracy:
        found = totals.items, totals.mean("certainty"), float(totals.mean("probability"))
        if not (skills := totals.about.skills):
            return cls(*found)
        of_profile = float(totals.mean("profile_probability"))
        return cls(*found, skills, totals.mean("skill_certainty"), of_profile)

    def _diagnosed(self) -> tuple[str, Items, np.ndarray]:
        if self.skills:
            return "skill", self.skills, self.by_skill
        return "item", self.items, self.by_item

    def to_frame(self) -> pd.DataFrame:
        import pandas as pd

        noun, names, values = self._diagnosed()
        return pd.DataFrame({"accuracy": values}, pd.Index(names, name=noun))

    def to_dict(self) -> dict[str, Any]:
        found = {"state": self.state, "by_item": self.by_item.tolist()}
        if self.skills:
            found |= {"profile": self.profile, "by_skill": self.by_skill.tolist()}
        return found

    def sentence(self) -> str:
        noun, _, values = self._diagnosed()
        return (
            f"Whether a learner masters {'an' if noun == 'item' else 'a'} {noun} is expected to be "
            f"judged correctly in {min(values.mean(), 0.99):.0%} of cases."
        )

    def summary(self) -> str:
        noun, names, values = self._diagnosed()
        rows = ([name, f"{x:.1%}"] for name, x in zip(names, values, strict=True))
        text = f"{self.sentence()} For {self.profile or self.state:.1%} of the learners, all are."
        return f"{paragraph(text)}\n{text_table([[noun, 'accuracy'], *rows])}"
