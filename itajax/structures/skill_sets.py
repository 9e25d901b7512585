"""Splitting a skill map into the sets of skills that no item or pair joins."""

from typing import NamedTuple

import numpy as np

from itajax.data.rows import distinct_rows, row_words
from itajax.structures.listing import by_size, most_states, order_ideals, solved
from itajax.structures.matrices import compose
from itajax.structures.structure import SurmiseRelation

MAX_PROFILES = 2**18
# So many profiles take next to no time, so nothing is gained by a cleverer sum.
FEW_PROFILES = 2**12


class SkillSet(NamedTuple):
    """Skills with their items, by their positions in the map.

    Its profiles are listed, unless they are many and each item needs just one skill.
    """

    skills: np.ndarray
    items: np.ndarray
    relation: SurmiseRelation  # Among its skills
    skill_of_item: np.ndarray | None  # If each needs one, beside that one's prerequisites
    profiles: np.ndarray | None = None  # profiles × its skills
    masters: np.ndarray | None = None  # profiles × its items

    @property
    def is_summable(self) -> bool:
        return self.profiles is not None or self.skill_of_item is not None

    def item_relation(self) -> np.ndarray:
        """Flag the pairs of its items such that whoever masters the second masters the first."""
        if self.masters is not None:
            return ~compose(~self.masters.T, self.masters)
        skills = np.asarray(self.skill_of_item)
        return self.relation.matrix[np.ix_(skills, skills)]

    def is_confounded(self) -> np.ndarray:
        """Flag the skills in which two profiles differ that master the same items."""
        if self.profiles is None or self.masters is None:
            return ~_has_own_item(self.relation, np.asarray(self.skill_of_item))
        state_of = state_numbers(self.masters)
        sizes = np.bincount(state_of)
        having = (np.bincount(state_of, column) for column in self.profiles.T)
        return np.array([np.any((n > 0) & (n < sizes)) for n in having])


def state_numbers(masters: np.ndarray) -> np.ndarray:
    """Give equal rows of flags one number."""
    if not masters.shape[1]:
        return np.zeros(len(masters), np.intp)
    return distinct_rows(row_words(masters))[1]


def skill_sets(needs: np.ndarray, solves: np.ndarray, relation: SurmiseRelation) -> list[SkillSet]:
    """`needs` has a row of skills for each way to solve an item, and `solves` that way's item."""
    by_item = solved(needs.T, solves)
    joined = compose(by_item, by_item.T) | relation.matrix | relation.matrix.T
    set_of_skill = SurmiseRelation.closure(joined).class_index
    set_of_way = set_of_skill[needs.argmax(axis=1)]
    sets = []
    for number in range(set_of_skill.max() + 1):
        skills = np.flatnonzero(set_of_skill == number)
        ways = np.flatnonzero(set_of_way == number)
        sets.append(_skill_set(skills, needs[np.ix_(ways, skills)], solves[ways], relation))
    return sets


def _skill_set(
    skills: np.ndarray, needs: np.ndarray, solves: np.ndarray, whole: SurmiseRelation
) -> SkillSet:
    relation = whole.at(skills)
    items = np.unique(solves)
    skill_of_item = _single_skills(needs, solves, relation) if len(items) == len(solves) else None
    most = min(MAX_PROFILES, most_states(max(len(solves), 1)))
    # A circuit sums over profiles, which are the states only if each skill has an item of its own.
    if skill_of_item is not None and _has_own_item(relation, skill_of_item).all():
        most = min(most, FEW_PROFILES)
    profiles = order_ideals(relation.class_order, relation.class_index, most)
    if profiles is None:
        return SkillSet(skills, items, relation, skill_of_item)
    profiles = by_size(profiles)
    is_open = ~compose(~profiles, needs.T)
    masters = solved(is_open, solves) if len(items) else is_open
    return SkillSet(skills, items, relation, skill_of_item, profiles, masters)


def _single_skills(
    needs: np.ndarray, solves: np.ndarray, relation: SurmiseRelation
) -> np.ndarray | None:
    """Give, for each item, the skill that implies all it needs; None unless each has one."""
    implies_all = needs & ~compose(needs, ~relation.matrix)
    return implies_all.argmax(axis=1)[np.argsort(solves)] if implies_all.any(axis=1).all() else None


def _has_own_item(relation: SurmiseRelation, skill_of_item: np.ndarray) -> np.ndarray:
    return np.isin(relation.class_index, relation.class_index[skill_of_item])
