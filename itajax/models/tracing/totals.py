"""What the scores of many learners add up to, by skill."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from itajax.display import Columns, Plain, Tabular, counted, listing, paragraph, printable

_COUNTS = ("learners", "attempts", "right", "mastered", "recommended")


@dataclass(frozen=True, eq=False, repr=False)
class TracingTotals(Tabular):
    """Totals of different learners add with `+`."""

    n_learners: int
    by_skill: Mapping[str, np.ndarray]  # The `_COUNTS`
    new_skills: frozenset[str]  # Those that the model lacks

    @classmethod
    def of(
        cls, skills: Sequence[str], n_known: int, n_learners: int, sums: Mapping[str, np.ndarray]
    ) -> TracingTotals:
        counts = np.array([sums[name] for name in _COUNTS], np.int64).T
        used = np.flatnonzero(counts.any(axis=1)).tolist()
        new = frozenset(skills[number] for number in used if number >= n_known)
        return cls(n_learners, {skills[number]: counts[number] for number in used}, new)

    def __add__(self, other: TracingTotals) -> TracingTotals:
        by_skill = dict(self.by_skill)
        for skill, counts in other.by_skill.items():
            by_skill[skill] = by_skill.get(skill, 0) + counts
        n_learners = self.n_learners + other.n_learners
        return TracingTotals(n_learners, by_skill, self.new_skills | other.new_skills)

    @property
    def index(self) -> str:
        return "skill"

    def table(self, skills: Sequence[str] | None = None) -> Columns:
        """Count each skill's learners, attempts and right answers, and those who master it now."""
        names = list(self.by_skill if skills is None else skills)
        rows = [self.by_skill.get(name, [0] * len(_COUNTS)) for name in names]
        counts = np.array(rows, np.int64).reshape(-1, len(_COUNTS))
        return {"skill": names} | dict(zip(_COUNTS, counts.T, strict=True))

    def findings(self) -> list[str]:
        table = {name: np.asarray(column) for name, column in self.table().items()}
        findings = []
        if n_pairs := table["learners"].sum():
            share = table["mastered"].sum() / n_pairs
            findings.append(
                f"Learners probably master {share:.0%} of the skills that they have practised."
            )
        most = np.argsort(-table["recommended"], kind="stable")[:3]
        shares = [
            f"{printable(table['skill'][k])} (for {table['recommended'][k] / self.n_learners:.0%})"
            for k in most[table["recommended"][most] > 0]
        ]
        if shares:
            findings.append(f"Most often recommended to practise next: {', '.join(shares)}.")
        if self.new_skills:
            names = listing(sorted(self.new_skills))
            findings.append(
                f"These skills are new to the model, which takes them for average ones: {names}."
            )
        return findings

    def summary(self) -> str:
        n_attempts = int(np.sum(list(self.table()["attempts"])))
        sizes = f"{counted(self.n_learners, 'learner')}, {counted(n_attempts, 'attempt')}"
        heading = f"Tracing scores: {sizes}, {counted(len(self.by_skill), 'skill')}"
        return "\n".join([heading, *map(paragraph, self.findings())])

    def to_dict(self) -> Plain:
        return {
            "n_learners": self.n_learners,
            "skills": self.to_records(),
            "new_skills": sorted(self.new_skills),
        }
