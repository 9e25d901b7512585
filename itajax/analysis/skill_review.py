"""Help with a skill map: the cells to change, and the prerequisites among its skills."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from itajax.analysis.contenders import short_fit
from itajax.data.patterns import Patterns
from itajax.data.responses import OtherColumns
from itajax.display import Summarised, counted, listing, paragraph, text_table
from itajax.models import effort
from itajax.models.distributions.ability import AbilitySLM
from itajax.models.distributions.free import BLIM
from itajax.models.fit import Fit
from itajax.models.inference.skill_evidence import cell_gains, counterexample_shares
from itajax.output import FilePath, csv_text, write_text
from itajax.runtime import progress
from itajax.structures.skill_map import SkillMap
from itajax.structures.structure import SurmiseRelation

if TYPE_CHECKING:
    import pandas as pd

    from itajax.report.pictures import Picture

_MOST_ROUNDS, _MOST_TRIED_PAIRS, _MOST_FREE_SKILLS = 3, 20, 12
# A pair of skills is tried if it has under this share of the counterexamples of independent skills,
# and those would be so many. It stays if it adds so much log-likelihood.
_RARE, _LEAST_EXPECTED, _LEAST_PAIR_GAIN = 0.2, 10, 2.0
_COMMON = 0.35  # From this share of them on, a given pair is contradicted.
# Beyond the logarithm of the number of candidates, evidence must reach this; and so much for each
# respondent, for no real answers obey a model exactly.
_MARGIN, _LEAST_EFFECT = 2.0, 0.002
_CHANGE_COLUMNS = ("item", "skill", "change", "evidence")
_PAIR_COLUMNS = ("prerequisite", "skill", "evidence")


@dataclass(frozen=True, eq=False, repr=False)
class SkillReview(Summarised):
    """An entry's `evidence` is the log-likelihood that it gains."""

    skill_map: SkillMap
    suggested: SkillMap  # With all the changes and prerequisites
    n_respondents: float
    contradicted: list[tuple[Any, Any]]  # Given prerequisites that many learners contradict
    _changes: list[tuple[Any, ...]]
    _pairs: list[tuple[Any, ...]]
    _columns: OtherColumns

    @property
    def changes(self) -> pd.DataFrame:
        """For each item with clear evidence, the skill to "add" or to "drop"."""
        import pandas as pd

        return pd.DataFrame(self._changes, columns=list(_CHANGE_COLUMNS))

    @property
    def prerequisites(self) -> pd.DataFrame:
        """The further pairs of skills that hold beside a general ability."""
        import pandas as pd

        return pd.DataFrame(self._pairs, columns=list(_PAIR_COLUMNS))

    def to_frame(self) -> pd.DataFrame:
        return self.changes

    def to_dict(self) -> dict[str, Any]:
        return {
            "n_respondents": self.n_respondents,
            "changes": [dict(zip(_CHANGE_COLUMNS, row, strict=True)) for row in self._changes],
            "prerequisites": [dict(zip(_PAIR_COLUMNS, row, strict=True)) for row in self._pairs],
            "contradicted": self.contradicted,
            "cautions": self.skill_map.cautions(),
        }

    def to_csv(self, path: FilePath | None = None) -> str:
        """Give, and write to `path`, the changes."""
        return write_text(csv_text(_CHANGE_COLUMNS, self._changes, has_text=True), path)

    def draw(self) -> Picture:
        """Draw the prerequisites among the skills, the suggested ones included."""
        from itajax.report.diagrams import draw

        return draw(self.suggested.relation)

    def findings(self) -> list[str]:
        wording = {"add": "{} seems to need {} too", "drop": "{} seems not to need {}"}
        changes = [wording[change].format(item, skill) for item, skill, change, _ in self._changes]
        pairs = [f"{lower} before {upper}" for lower, upper, _ in self._pairs]
        doubted = listing(
            (f"{lower} before {upper}" for lower, upper in self.contradicted), 8, "; "
        )
        return ([f"Many learners contradict this order: {doubted}."] if doubted else []) + [
            f"Check {counted(len(changes), 'item')} of the skill map: {listing(changes, 5, '; ')}."
            if changes
            else "The answers give no clear reason to change an item's skills.",
            f"Beyond general ability, the answers suggest this order: {listing(pairs, 8, '; ')}."
            if pairs
            else "The answers suggest no new prerequisite among the skills.",
        ]

    def summary(self) -> str:
        size = f"{counted(self.n_respondents, 'respondent')}, "
        size += f"{counted(len(self.skill_map.items), 'item')}, "
        size += counted(len(self.skill_map.skills), "skill")
        tables = [
            text_table([header, *([*row[:-1], f"{row[-1]:,.1f}"] for row in rows)])
            for header, rows in ((_CHANGE_COLUMNS, self._changes), (_PAIR_COLUMNS, self._pairs))
            if rows
        ]
        text = "\n".join(map(paragraph, self.findings() + self.skill_map.cautions()))
        direction = self.skill_map.relation.direction("the skill map")
        top = "\n".join([f"Review of the skill map: {size}", *self._columns.lines(), *direction])
        return "\n\n".join([top, text, *tables])


def review_skills(skills: SkillMap, patterns: Patterns, seed: int) -> SkillReview:
    n_respondents = patterns.n_respondents
    patterns = effort.review_sample(patterns, skills.n_states, seed)
    # A wrong prerequisite would make sound cells look wrong, so none is assumed if that is cheap.
    is_cheap = len(skills.skills) <= _MOST_FREE_SKILLS
    free, changes = _changed(skills.changed(relation=[]) if is_cheap else skills, patterns)
    seen, by_chance = counterexample_shares(free.model, _map_of(free))
    is_seen = ~np.isin(skills.skills, _map_of(free).confounded_skills)
    is_refuted = (seen > _COMMON * by_chance) & (seen * patterns.n > _LEAST_EXPECTED)
    is_refuted &= np.outer(is_seen, is_seen)
    edges = zip(skills.relation.edges, is_refuted[*skills.relation.edge_positions.T], strict=True)
    kept = skills.relation.matrix & ~is_refuted
    relation = SurmiseRelation.closure(kept, skills.skills)
    ordered, pairs = _ordered(free, _map_of(free).changed(relation=relation))
    refuted = [pair for pair, holds in edges if holds]
    return SkillReview(skills, ordered, n_respondents, refuted, changes, pairs, patterns.columns)


def _fit(start: Any, patterns: Patterns) -> Fit:
    with progress.muted():
        return short_fit(start, patterns)


def _map_of(fit: Fit) -> SkillMap:
    return cast(SkillMap, fit.model.units.given)


def _needed(n_candidates: int, patterns: Patterns) -> float:
    return max(np.log(max(n_candidates, 1)) + _MARGIN, _LEAST_EFFECT * patterns.n)


def _changed(skills: SkillMap, patterns: Patterns) -> tuple[Fit, list[tuple[Any, ...]]]:
    """A wrong cell makes others look wrong too, so each round takes only the clearest changes."""
    needed, changes = _needed(skills.needs.size, patterns), dict[int, tuple[Any, ...]]()
    fit = _fit(BLIM.initial(skills), patterns)
    for done in range(1, _MOST_ROUNDS + 1):
        gains = cell_gains(fit.model, skills, patterns)
        gains[np.isin(skills.solves, list(changes))] = -np.inf
        progress.report("Reviewing the skill map", done / (2 * _MOST_ROUNDS))
        if gains.max() <= needed:
            break
        least, needs = max(needed, gains.max() / 4 * (done < _MOST_ROUNDS)), skills.needs.copy()
        cells = np.argwhere(gains > least)
        for way, skill in cells[np.argsort(-gains[*cells.T], kind="stable")].tolist():
            if (item := skills.solves[way]) not in changes:
                needs[way, skill] ^= True
                names = skills.items[item], skills.skills[skill]
                changes[item] = (
                    *names,
                    "add" if needs[way, skill] else "drop",
                    float(gains[way, skill]),
                )
        fit = _fit(BLIM.initial(skills := skills.changed(needs)), patterns)
    return fit, sorted(changes.values(), key=lambda change: -change[-1])


def _ordered(free: Fit, skills: SkillMap) -> tuple[SkillMap, list[tuple[Any, ...]]]:
    """Take the pairs that hardly anybody contradicts, and keep those that add to an ability.

    A steep ability imitates a chain, so they are judged together before each is judged alone.
    """
    patterns = free.patterns
    given, k = skills.relation.matrix, len(skills.skills)
    alone = _fit(AbilitySLM.initial(skills), patterns)

    def fitted(edges: np.ndarray, last: Any) -> Fit:
        relation = SurmiseRelation.closure(edges | given, skills.skills)
        if relation == skills.relation:
            return alone
        return _fit(last.model.moved_to(relation), patterns)

    seen, by_chance = counterexample_shares(free.model, _map_of(free))
    is_candidate = (
        (seen < _RARE * by_chance) & (seen <= seen.T) & (by_chance * patterns.n > _LEAST_EXPECTED)
    )
    best, evidence = fitted(is_candidate, alone), dict[tuple[int, int], float]()
    while best.log_posterior - alone.log_posterior > _LEAST_PAIR_GAIN:
        order = best.model.units.order
        untried = [
            (i, j)
            for i, j in order.edge_positions.tolist()
            if not given[i, j] and (i, j) not in evidence
        ]
        if not untried or len(evidence) >= _MOST_TRIED_PAIRS:
            break
        i, j = max(untried, key=lambda pair: seen[pair] / (by_chance[pair] + 1e-9))
        edges = order.matrix.copy()
        edges[i, j] = False
        without = fitted(edges, best)
        evidence[i, j] = best.log_posterior - without.log_posterior
        best = best if evidence[i, j] > _LEAST_PAIR_GAIN else without
        progress.report(
            "Reviewing the skill map", 0.5 + len(evidence) / (2 * _MOST_TRIED_PAIRS + 1)
        )
    progress.report("Reviewing the skill map", 1)
    if best.log_posterior - alone.log_posterior <= _needed(k * (k - 1) // 2, patterns):
        return skills, []
    direct, names = best.model.units.order.edge_positions.tolist(), skills.skills
    pairs = [
        (names[i], names[j], gain)
        for (i, j), gain in evidence.items()
        if [i, j] in direct and gain > _LEAST_PAIR_GAIN
    ]
    relation = [*skills.relation.edges, *(pair[:2] for pair in pairs)]
    return skills.changed(relation=relation), sorted(pairs, key=lambda pair: -pair[-1])
