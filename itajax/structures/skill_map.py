"""Which skills each item needs, and the profiles of skills that a learner may have."""

from __future__ import annotations

import math
from collections.abc import Iterable
from copy import copy
from functools import cached_property
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np

from itajax.data.items import Items, match
from itajax.data.rows import distinct_rows, row_flags, row_words
from itajax.display import Summarised, counted, listing, paragraph
from itajax.errors import TooLarge, option
from itajax.output import FilePath, csv_text, write_text
from itajax.structures.listing import by_size, most_states, order_ideals, solved
from itajax.structures.matrices import compose, frozen, pair_list, pair_matrix
from itajax.structures.skill_sets import FEW_PROFILES, MAX_PROFILES, SkillSet, skill_sets
from itajax.structures.skills import skill_matrix
from itajax.structures.structure import KnowledgeStructure, SurmiseRelation

if TYPE_CHECKING:
    import pandas as pd

# Listed together, a row costs a product for each profile. In separate sets it costs one at each
# node, and nodes are at least this many.
_COST_OF_SEPARATION = 16


class SkillMap(Summarised):
    """A Q-matrix. An item is mastered by whoever has all the skills of one of its rows.

    Args:
        q_matrix: A 0/1 table with a column for each skill and a row for each way to solve an item;
            a frame names that item in its first column or its index. Or a dict from each item to
            the skills that it needs, or to a list of such sets of which any will do.
        items: The item of each row of an array.
        skills: The names of an array's columns.
        relation: The prerequisites among the skills: a `SurmiseRelation`, or (prerequisite, skill)
            pairs.
    """

    def __init__(
        self,
        q_matrix: Any,
        items: Iterable[object] | None = None,
        skills: Iterable[object] | None = None,
        relation: Any = None,
    ) -> None:
        needs, solves, self.items, self.skills = skill_matrix(q_matrix, items, skills)
        self.needs, self.solves = frozen(needs), frozen(solves)
        if not isinstance(relation, SurmiseRelation):
            pairs = pair_list(() if relation is None else relation)
            relation = SurmiseRelation.closure(
                pair_matrix(pairs, self.skills, "skill"), self.skills
            )
        relation = relation.spanning(self.skills, "skill")
        order = match(self.skills, relation.items, "the skill map", "their relation", noun="skill")
        self.relation = SurmiseRelation.unchecked(relation.matrix[order][:, order], self.skills)

    def changed(self, needs: np.ndarray | None = None, relation: Any = None) -> SkillMap:
        """Give the map with other cells, or with another relation among the skills."""
        rows = [self.items[item] for item in self.solves]
        needs = self.needs if needs is None else needs
        return SkillMap(needs, rows, self.skills, self.relation if relation is None else relation)

    def in_order_of(self, items: Items) -> SkillMap:
        """Give the map of the data's items, in their order and under their names."""
        place = np.argsort(match(items, self.items, "the data", "the skill map"))[self.solves]
        rows = np.argsort(place, kind="stable")
        return SkillMap(
            self.needs[rows], [items[k] for k in place[rows]], self.skills, self.relation
        )

    def renamed(self, items: Items) -> SkillMap:
        found = copy(self)
        found.items = items
        vars(found).pop("_delineated", None)
        return found

    @cached_property
    def sets(self) -> list[SkillSet]:
        """The sets of skills that no item or pair joins to others."""
        return skill_sets(self.needs, self.solves, self.relation)

    def check_sets(self) -> None:
        """Refuse a set that can be summed neither by a list nor by a circuit."""
        for each in self.sets:
            if not each.is_summable:
                joined = f" that items or pairs join ({listing(each.relation.items, 5)})"
                raise self._too_many(len(each.skills), joined * (len(self.sets) > 1))

    @property
    def _most_profiles(self) -> int:
        return min(MAX_PROFILES, most_states(len(self.solves)))

    def _too_many(self, n_skills: int, which: str = "") -> TooLarge:
        return TooLarge(
            f"The {n_skills:,} skills{which} have more than {self._most_profiles:,} profiles, the "
            "most that can be listed. Merge some skills, fit separate topics one by one, or give "
            f"prerequisites among the skills ({option('skill_relation')}), which leave fewer."
        )

    @cached_property
    def is_listed_whole(self) -> bool:
        """Whether a model of learning lists the profiles of all skills, not those of each set."""
        if 2 ** len(self.skills) <= min(FEW_PROFILES, self._most_profiles):
            return True
        sizes = [math.inf if each.profiles is None else len(each.profiles) for each in self.sets]
        worthwhile = max(FEW_PROFILES, _COST_OF_SEPARATION * sum(sizes))
        return math.prod(map(float, sizes)) <= min(worthwhile, self._most_profiles)

    @cached_property
    def profiles(self) -> np.ndarray:
        """A row of flags for each set of skills that the relation allows."""
        relation = self.relation
        found = order_ideals(relation.class_order, relation.class_index, self._most_profiles)
        if found is None:
            raise self._too_many(len(self.skills))
        return frozen(by_size(found))

    @cached_property
    def can_be_listed(self) -> bool:
        """Whether the profiles of all skills together are few enough for `profiles`."""
        try:
            return len(self.profiles) > 0
        except TooLarge:
            return False

    def can_take(self, needs: np.ndarray) -> np.ndarray:
        """Tell, for each profile and each row of skills, whether it has them all."""
        return ~compose(~self.profiles, needs.T)

    @cached_property
    def _delineated(self) -> tuple[KnowledgeStructure, np.ndarray]:
        words = row_words(solved(self.can_take(self.needs), self.solves))
        states = by_size(row_flags(distinct_rows(words)[0], len(self.items)))
        structure = KnowledgeStructure(states, self.items)
        return structure, frozen(structure.steps.find(words))

    def structure(self) -> KnowledgeStructure:
        """List the sets of items that some profile masters."""
        return self._delineated[0]

    @property
    def state_of(self) -> np.ndarray:
        """For each profile, the row of its state in `structure()`."""
        return self._delineated[1]

    @property
    def n_states(self) -> int:
        return len(self.structure())

    @cached_property
    def confounded_skills(self) -> Items:
        """The skills that even faultless answers to all items leave open for some learners."""
        self.check_sets()
        is_confounded = np.zeros(len(self.skills), bool)
        for each in self.sets:
            is_confounded[each.skills] = each.is_confounded()
        return tuple(compress(self.skills, is_confounded))

    def confounded_profiles(self) -> list[list[Items]]:
        """List each group of profiles that master the same items."""
        groups: list[list[Items]] = [[] for _ in range(self.n_states)]
        for profile, state in zip(self.profiles, self.state_of, strict=True):
            groups[state].append(tuple(compress(self.skills, profile)))
        return [group for group in groups if len(group) > 1]

    def cautions(self) -> list[str]:
        """Say what the map cannot tell apart."""
        found, is_tested = [], (self.needs @ self.relation.matrix.T).any(axis=0)
        if untested := listing(compress(self.skills, ~is_tested)):
            found.append(
                f"No item needs {untested}, so its scores are mere guesses from the other skills."
            )
        twins: dict[bytes, list[object]] = {}
        for skill, column in compress(zip(self.skills, self.needs.T, strict=True), is_tested):
            twins.setdefault(column.tobytes(), []).append(skill)
        found += [
            f"No item tells these skills apart: {listing(group)}."
            for group in twins.values()
            if len(group) > 1
        ]
        if self.confounded_skills:
            share = "not all"
            if self.is_listed_whole:
                share = f"only {self.n_states:,} of the {len(self.profiles):,}"
            found.append(
                f"The items tell {share} combinations of skills apart. For some learners they "
                f"cannot show {listing(self.confounded_skills)}, which the scores then estimate "
                "from the other skills. An item that needs just one such skill would settle it."
            )
        return found

    def to_frame(self) -> pd.DataFrame:
        import pandas as pd

        rows = pd.Index([self.items[item] for item in self.solves], name="item")
        return pd.DataFrame(self.needs.astype(np.int8), rows, list(self.skills))

    def to_csv(self, path: FilePath | None = None) -> str:
        """Give, and write to `path`, a row for each way to solve an item."""
        cells = zip(self.solves, self.needs.view(np.uint8).tolist(), strict=True)
        rows = ([str(self.items[item]), *row] for item, row in cells)
        return write_text(csv_text(["item", *self.skills], rows, has_text=True), path)

    def summary(self) -> str:
        size = f"{counted(len(self.items), 'item')}, {counted(len(self.skills), 'skill')}"
        lines = [paragraph(f"Skill map: {size}: {listing(self.skills, 30)}")]
        lines += self.relation.direction("the skill map")
        lines += self.relation.outline() if self.relation.n_pairs else []
        try:
            cautions = self.cautions()
        except TooLarge as limit:
            cautions = [str(limit)]
        return "\n".join([*lines, *map(paragraph, cautions)])

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, SkillMap):
            return NotImplemented
        return self.to_csv() == other.to_csv() and self.relation == other.relation
