"""How often a model's diagnoses are right."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from itajax.data.items import Items
from itajax.display import Columns, Plain, Tabular, attributes, paragraph, text_table
from itajax.models.scoring.totals import ScoreTotals


@dataclass(frozen=True, eq=False, repr=False)
class Accuracy(Tabular):
    """How often the model expects its diagnoses to be right, on learners like those of the fit."""

    items: Items
    by_item: np.ndarray  # Of calling an item mastered when its probability is above a half
    state: float  # Of the likeliest state as a whole
    skills: Items | None = None  # Under a skill map, the same three for the skills
    by_skill: np.ndarray | None = None
    profile: float | None = None

    @classmethod
    def of(cls, totals: ScoreTotals) -> Accuracy:
        of_items = totals.items, totals.mean("certainty"), float(totals.mean("probability"))
        if not totals.about.skills:
            return cls(*of_items)
        profile = float(totals.mean("profile_probability"))
        return cls(*of_items, totals.about.skills, totals.mean("skill_certainty"), profile)

    @property
    def index(self) -> str:
        return "skill" if self.skills else "item"

    @property
    def _by_topic(self) -> np.ndarray:
        return self.by_item if self.by_skill is None else self.by_skill

    def table(self) -> Columns:
        return {self.index: self.skills or self.items, "accuracy": self._by_topic}

    def to_dict(self) -> Plain:
        of_skills = ("profile", "by_skill") if self.skills else ()
        return attributes(self, ("state", "by_item", *of_skills))

    def sentence(self) -> str:
        topic = "a skill" if self.skills else "an item"
        return (
            f"Whether a learner masters {topic} is expected to be judged correctly in "
            f"{min(self._by_topic.mean(), 0.99):.0%} of cases."
        )

    def summary(self) -> str:
        table = self.table()
        rows = ([name, f"{share:.1%}"] for name, share in zip(*table.values(), strict=True))
        text = f"{self.sentence()} For {self.profile or self.state:.1%} of the learners, all are."
        return f"{paragraph(text)}\n{text_table([list(table), *rows])}"
