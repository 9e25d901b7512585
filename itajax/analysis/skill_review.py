"""Help with a skill map: the cells to change, and the prerequisites among its skills."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import compress
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np

from itajax.analysis.contenders import short_fit
from itajax.analysis.search.links import FIRM_LOG_ODDS, LEAST_EFFECT
from itajax.analysis.search.trials import Rough
from itajax.data.items import Item
from itajax.data.patterns import Patterns
from itajax.data.responses import OtherColumns
from itajax.display import Columns, Plain, Tabular, counted, frame, listing, paragraph, text_table
from itajax.models import effort
from itajax.models.distributions.ability import AbilitySLM
from itajax.models.distributions.free import BLIM
from itajax.models.fit import Fit
from itajax.models.inference.skill_evidence import cell_gains, counterexample_shares
from itajax.models.model import Model
from itajax.output import FilePath, csv_text, write_text
from itajax.runtime import progress
from itajax.structures.skill_map import SkillMap
from itajax.structures.structure import SurmiseRelation

if TYPE_CHECKING:
    import pandas as pd

    from itajax.report.pictures import Picture

# Each round and each pair takes a fit or two, and each further free skill doubles their time.
_MOST_ROUNDS = 3
_MOST_TRIED_PAIRS = 20
_MOST_FREE_SKILLS = 12
# Skills that merely share a topic leave counterexamples, and a prerequisite none but for errors. A
# pair is tried if it has under the first share of those that independent skills would have. From
# the second on, a given pair is contradicted. Fewer than ten expected ones show nothing.
_RARE = 0.2
_COMMON = 0.35
_LEAST_EXPECTED = 10


class Change(NamedTuple):
    item: Item
    skill: Item
    change: str  # "add" or "drop"
    evidence: float


class SkillPair(NamedTuple):
    prerequisite: Item
    skill: Item
    evidence: float


@dataclass(frozen=True, eq=False, repr=False)
class SkillReview(Tabular):
    """An entry's `evidence` is the log-likelihood that it gains."""

    skill_map: SkillMap
    suggested: SkillMap  # With all the changes and prerequisites
    n_respondents: float
    contradicted: list[tuple[Item, Item]]  # Given prerequisites that many learners contradict
    # If one ability describes the answers better than any skills, they can suggest nothing.
    skills_show: bool
    _changes: list[Change]
    _pairs: list[SkillPair]
    _columns: OtherColumns

    def table(self) -> Columns:
        return {name: [getattr(row, name) for row in self._changes] for name in Change._fields}

    @property
    def changes(self) -> pd.DataFrame:
        """For each item with clear evidence, the skill to "add" or to "drop"."""
        return self.to_frame()

    @property
    def prerequisites(self) -> pd.DataFrame:
        """The further pairs of skills that hold beside a general ability, in this direction."""
        return frame({name: [getattr(x, name) for x in self._pairs] for name in SkillPair._fields})

    def to_dict(self) -> Plain:
        return {
            "n_respondents": self.n_respondents,
            "skills_show": self.skills_show,
            "changes": self.to_records(),
            "prerequisites": [pair._asdict() for pair in self._pairs],
            "contradicted": self.contradicted,
            "cautions": self.skill_map.cautions(),
        }

    def to_csv(self, path: FilePath | None = None) -> str:
        """Give, and write to `path`, the changes."""
        return write_text(csv_text(Change._fields, self._changes, has_text=True), path)

    def draw(self) -> Picture:
        """Draw the prerequisites among the skills, the suggested ones included."""
        from itajax.report.diagrams import draw

        return draw(self.suggested.relation)

    def findings(self) -> list[str]:
        if not self.skills_show:
            return [
                "One general ability describes these answers better than the skills do, even with "
                "their best changes. So the answers suggest no change of the map, and no order."
            ]
        wording = {"add": "{} seems to need {} too", "drop": "{} seems not to need {}"}
        of_cells = "The answers give no clear reason to change an item's skills."
        if changes := [wording[x.change].format(x.item, x.skill) for x in self._changes]:
            n_items = counted(len(changes), "item")
            of_cells = f"Check {n_items} of the skill map: {listing(changes, 5, '; ')}."
        of_pairs = "The answers suggest no new prerequisite among the skills."
        if pairs := _in_words(pair[:2] for pair in self._pairs):
            of_pairs = f"Beyond general ability, the answers suggest this order: {pairs}."
        if doubted := _in_words(self.contradicted):
            return [f"Many learners contradict this order: {doubted}.", of_cells, of_pairs]
        return [of_cells, of_pairs]

    def summary(self) -> str:
        size = f"{counted(self.n_respondents, 'respondent')}, "
        size += f"{counted(len(self.skill_map.items), 'item')}, "
        size += counted(len(self.skill_map.skills), "skill")
        tables = [
            text_table([header, *([*row[:-1], f"{row[-1]:,.1f}"] for row in rows)])
            for header, rows in ((Change._fields, self._changes), (SkillPair._fields, self._pairs))
            if rows
        ]
        text = "\n".join(map(paragraph, self.findings() + self.skill_map.cautions()))
        direction = self.skill_map.relation.direction("the skill map")
        top = "\n".join([f"Review of the skill map: {size}", *self._columns.lines(), *direction])
        return "\n\n".join([top, text, *tables])


def _in_words(pairs: Iterable[tuple[Item, Item]]) -> str:
    return listing((f"{lower} before {upper}" for lower, upper in pairs), 8, "; ")


def review_skills(skills: SkillMap, patterns: Patterns, seed: int) -> SkillReview:
    n_respondents = patterns.n_respondents
    patterns = effort.review_sample(patterns, skills.n_states, seed)
    # A wrong prerequisite would make sound cells look wrong, so none is assumed if that is cheap.
    is_cheap = len(skills.skills) <= _MOST_FREE_SKILLS
    free, changes = _changed(skills.changed(relation=[]) if is_cheap else skills, patterns)
    changed = cast(SkillMap, free.model.units.given)
    seen, by_chance = counterexample_shares(free.model, changed)
    is_shown = ~np.isin(skills.skills, changed.confounded_skills)
    is_refuted = (seen > _COMMON * by_chance) & (seen * patterns.n > _LEAST_EXPECTED)
    is_refuted &= np.outer(is_shown, is_shown)
    kept = SurmiseRelation.closure(skills.relation.matrix & ~is_refuted, skills.skills)
    changed = changed.changed(relation=kept)
    able = _fit(AbilitySLM.initial(changed), patterns)
    if max(map(_merit, (free, able))) < _merit(Rough.alone(patterns).fit):
        return SkillReview(skills, skills, n_respondents, [], False, [], [], patterns.columns)
    refuted = list(compress(skills.relation.edges, is_refuted[*skills.relation.edge_positions.T]))
    pairs = _pairs(able, seen, by_chance)
    suggested = changed.changed(relation=[*kept.edges, *(pair[:2] for pair in pairs)])
    return SkillReview(
        skills, suggested, n_respondents, refuted, True, changes, pairs, patterns.columns
    )


def _fit(start: Model, patterns: Patterns) -> Fit:
    with progress.muted():
        return short_fit(start, patterns)


def _merit(fit: Fit) -> float:
    """As in the AIC"""
    return fit.log_likelihood - fit.n_parameters


def _bar(n_candidates: int, patterns: Patterns) -> float:
    """Give the evidence that makes one of so many candidates firm."""
    return max(np.log(max(n_candidates, 1)) + FIRM_LOG_ODDS, LEAST_EFFECT * patterns.n)


def _changed(skills: SkillMap, patterns: Patterns) -> tuple[Fit, list[Change]]:
    """A wrong cell makes others look wrong too, so each round takes only the clearest changes."""
    bar = _bar(skills.needs.size, patterns)
    changes: dict[int, Change] = {}
    fit = _fit(BLIM.initial(skills), patterns)
    for done in range(1, _MOST_ROUNDS + 1):
        gains = cell_gains(fit.model, skills, patterns)
        gains[np.isin(skills.solves, list(changes))] = -np.inf
        progress.report("Reviewing the skill map", done / (2 * _MOST_ROUNDS))
        if gains.max() <= bar:
            break
        least = max(bar, gains.max() / 4) if done < _MOST_ROUNDS else bar
        cells = np.argwhere(gains > least)
        needs = skills.needs.copy()
        for way, skill in cells[np.argsort(-gains[*cells.T], kind="stable")].tolist():
            if (item := skills.solves[way]) not in changes:
                needs[way, skill] ^= True
                kind = "add" if needs[way, skill] else "drop"
                gain = float(gains[way, skill])
                changes[item] = Change(skills.items[item], skills.skills[skill], kind, gain)
        skills = skills.changed(needs)
        fit = _fit(BLIM.initial(skills), patterns)
    return fit, sorted(changes.values(), key=lambda change: -change.evidence)


def _pairs(able: Fit, seen: np.ndarray, by_chance: np.ndarray) -> list[SkillPair]:
    """Take the pairs that hardly anybody contradicts, and keep those that add to an ability.

    A steep ability imitates a chain, so they are judged together before each is judged alone.
    `seen` and `by_chance` are the shares of counterexamples.
    """
    patterns = able.patterns
    given = able.model.units.order
    names = given.items

    def fitted(edges: np.ndarray, last: Fit) -> Fit:
        relation = SurmiseRelation.closure(edges | given.matrix, names)
        if relation == given:
            return able
        return _fit(cast(AbilitySLM, last.model).moved_to(relation), patterns)

    is_rare = (seen < _RARE * by_chance) & (by_chance * patterns.n > _LEAST_EXPECTED)
    best = fitted(is_rare & (seen <= seen.T), able)
    evidence: dict[tuple[int, int], float] = {}
    while best.log_posterior - able.log_posterior > FIRM_LOG_ODDS:
        order = best.model.units.order
        direct = [(i, j) for i, j in order.edge_positions.tolist() if not given.matrix[i, j]]
        untried = [pair for pair in direct if pair not in evidence]
        if not untried or len(evidence) >= _MOST_TRIED_PAIRS:
            break
        i, j = max(untried, key=lambda pair: seen[pair] / (by_chance[pair] + 1e-9))
        edges = order.matrix.copy()
        edges[i, j] = False
        without = fitted(edges, best)
        # The pair must beat its reverse too.
        edges[j, i] = True
        rival = max(without.log_posterior, fitted(edges, without).log_posterior)
        evidence[i, j] = best.log_posterior - rival
        best = best if evidence[i, j] > FIRM_LOG_ODDS else without
        done = len(evidence) / (_MOST_TRIED_PAIRS + 1)
        progress.report("Reviewing the skill map", (1 + done) / 2)
    progress.report("Reviewing the skill map", 1)
    n_candidates = len(names) * (len(names) - 1) // 2
    if best.log_posterior - able.log_posterior <= _bar(n_candidates, patterns):
        return []
    kept = best.model.units.order.edge_positions.tolist()
    pairs = [
        SkillPair(names[i], names[j], gain)
        for (i, j), gain in evidence.items()
        if [i, j] in kept and gain > FIRM_LOG_ODDS
    ]
    return sorted(pairs, key=lambda pair: -pair.evidence)
