"""What each learner should practise next."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from itajax.data.items import Item
from itajax.data.practice.skills import JOINER
from itajax.data.sorting import changes, place_in_group
from itajax.display import listing
from itajax.errors import InputError, option
from itajax.models.tracing.names import Vocabulary
from itajax.models.tracing.state import Pairs
from itajax.structures.matrices import compose
from itajax.structures.structure import SurmiseRelation

Relation = SurmiseRelation | Iterable[tuple[Item, Item]]

# From here on the learners' page says "knows it". Under forgetting, the 0.95 that is usual for
# plain tracing is out of reach for many skills.
THRESHOLD = 0.7
_LENGTH = 3  # More would be no advice.


def as_relation(relation: Relation | None, vocabulary: Vocabulary) -> SurmiseRelation | None:
    if relation is None:
        return None
    if not isinstance(relation, SurmiseRelation):
        relation = SurmiseRelation.from_pairs(relation)
    names = tuple(map(str, relation.items))
    members = {member for skill in vocabulary.skills for member in (skill, *skill.split(JOINER))}
    if names and members.isdisjoint(names):
        raise InputError(
            f"The {option('relation')} is among {listing(names, 5)}, but the skills are "
            f"{listing(vocabulary.skills, 5)}."
        )
    vocabulary.number_skills(names, {})
    return SurmiseRelation.unchecked(relation.matrix, names)


class Prerequisites(NamedTuple):
    """Those of all skills, by their numbers, among the skills of a relation"""

    skills: np.ndarray  # The relation's, and the combinations with one of those
    needs: np.ndarray  # Whether the row's skill is a prerequisite of the column's
    n_in_relation: int

    @classmethod
    def of(cls, relation: SurmiseRelation, names: list[str]) -> "Prerequisites":
        """A combination needs what its skills need, but for those skills themselves."""
        numbers = {name: number for number, name in enumerate(names)}
        place = {str(name): place for place, name in enumerate(relation.items)}
        strict = relation.matrix & ~relation.matrix.T
        skills = [numbers[name] for name in place]
        columns = [strict]
        for name in (name for name in names if JOINER in name and name not in place):
            if members := [place[member] for member in name.split(JOINER) if member in place]:
                column = strict[:, members].any(axis=1, keepdims=True)
                column[members] = False
                skills.append(numbers[name])
                columns.append(column)
        return cls(np.array(skills, np.int64), np.hstack(columns), len(place))

    def are_met(self, pairs: Pairs, is_lacking: np.ndarray) -> np.ndarray:
        """The `pairs` must hold all the relation's skills for each of their learners."""
        learner = changes(pairs.learner).cumsum() - 1
        column = np.full(max(pairs.skill.max(), self.skills.max()) + 1, len(self.skills))
        column[self.skills] = np.arange(len(self.skills))
        lacks = np.zeros((learner[-1] + 1, len(self.skills) + 1), bool)
        lacks[learner, column[pairs.skill]] = is_lacking
        is_blocked = np.zeros_like(lacks)
        is_blocked[:, :-1] = compose(lacks[:, : self.n_in_relation], self.needs)
        return ~is_blocked[learner, column[pairs.skill]]


def ranks(pairs: Pairs, is_open: np.ndarray, worth: np.ndarray, by_name: np.ndarray) -> np.ndarray:
    """Rank each learner's open skills from 1, the started ones first. The others get 0."""
    rows = np.flatnonzero(is_open)
    # In float32, rounding does not order skills that are alike.
    keys = by_name[pairs.skill[rows]], -worth[rows].astype(np.float32), pairs.n_attempts[rows] == 0
    rows = rows[np.lexsort([*keys, pairs.learner[rows]])]
    rank = place_in_group(changes(pairs.learner[rows])) + 1
    ranked = np.zeros(len(is_open), np.int8)
    ranked[rows[rank <= _LENGTH]] = rank[rank <= _LENGTH]
    return ranked
