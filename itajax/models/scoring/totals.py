"""What scores say about a whole group."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from itajax.data.items import Items
from itajax.data.weights import COUNTS, Weighting
from itajax.display import Plain, counted, listing, paragraph, text_table


class Scored(NamedTuple):
    """What all batches of one table's scores share."""

    items: Items
    skills: Items | None
    person_fit: Callable[[np.ndarray, np.ndarray], np.ndarray]
    recommended: Callable[..., np.ndarray]  # Takes the scores
    id_name: str | None = None
    absent_items: Items = ()  # That the data lack
    weighting: Weighting = Weighting()

    @property
    def topics(self) -> Items:
        """The skills, or else the items"""
        return self.skills or self.items


@dataclass(frozen=True, eq=False, repr=False)
class ScoreTotals:
    """Weighted sums over learners, which can be kept while their scores stream past."""

    about: Scored
    n_rows: int
    sums: dict[str, np.ndarray]

    def __add__(self, other: ScoreTotals) -> ScoreTotals:
        sums = {name: values + other.sums[name] for name, values in self.sums.items()}
        return ScoreTotals(self.about, self.n_rows + other.n_rows, sums)

    @property
    def items(self) -> Items:
        return self.about.items

    @property
    def n(self) -> float:
        """The number of learners."""
        return float(self.sums["weight"]) if self.about.weighting.kind == COUNTS else self.n_rows

    def mean(self, name: str) -> np.ndarray:
        return self.sums[name] / (self.sums["weight"] or 1)

    def shares(self) -> tuple[np.ndarray, np.ndarray]:
        """Give the shares that master each skill, or else each item, and that are ready for it."""
        if self.about.skills:
            return self.mean("skills"), self.mean("skills_ready")
        return self.mean("mastery"), self.mean("readiness")

    def to_dict(self) -> Plain:
        of_skills = {"skills": self.about.skills, "mean_skills": self.shares()[0].tolist()}
        return (of_skills if self.about.skills else {}) | {
            "n_learners": self.n,
            "log_likelihood": float(self.sums["log_likelihood"]),
            "mean_probability": float(self.mean("probability")),
            "share_with_few_answers": float(self.mean("few_answers")),
            "items": self.items,
            "absent_items": self.about.absent_items,
            "mean_mastery": self.mean("mastery").tolist(),
            "share_ready": self.mean("readiness").tolist(),
            "share_in_outer_fringe": self.mean("outer_fringe").tolist(),
        }

    def summary(self) -> str:
        columns = zip(self.about.topics, *self.shares(), strict=True)
        rows = [[item, f"{has:.1%}", f"{ready:.1%}"] for item, has, ready in columns]
        noun = "skill" if self.about.skills else "item"
        certainty = self.mean("skill_certainty" if self.about.skills else "certainty").mean()
        text = (
            f"Scores of {counted(self.n, 'learner')}. The diagnosis of a single {noun} is "
            f"{certainty:.0%} sure on average."
        )
        if few := self.mean("few_answers"):
            text += f" {few:.1%} of the learners gave too few answers for scores of their own."
        if kind := self.about.weighting.kind:
            text += f" The shares use the {'counts' if kind == COUNTS else 'survey weights'}."
        if absent := self.about.absent_items:
            text += f" The data lack {counted(len(absent), 'item')} of the model, taken as "
            text += f"unanswered: {listing(absent)}."
        return f"{paragraph(text)}\n" + text_table([[noun, "mastered", "ready to learn"], *rows])
