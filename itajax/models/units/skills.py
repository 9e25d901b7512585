"""Units that are skills: listed all together, or in separate sets."""

from __future__ import annotations

from collections import defaultdict
from functools import cached_property
from typing import ClassVar

import numpy as np

from itajax.data.items import Items
from itajax.display import counted
from itajax.kernels.arrays import next_power_of_two
from itajax.kernels.parts.base import Part
from itajax.kernels.parts.linked import LinkedUnits
from itajax.kernels.parts.skill_sets import SkillSets
from itajax.models.units.base import Arrays, Request, Structure, Units
from itajax.models.units.listed import ListedUnits
from itajax.runtime.shapes import model_width, padded
from itajax.structures.fringes import Fringes
from itajax.structures.gates import standardised
from itajax.structures.listing import solved
from itajax.structures.matrices import compose, digit_rows
from itajax.structures.skill_map import SkillMap
from itajax.structures.skill_sets import SkillSet, state_numbers
from itajax.structures.steps import Steps
from itajax.structures.structure import SurmiseRelation

# A place past the end of any array, which the parts take for none
_NOWHERE = 2**30


class SkillUnits(Units):
    given: SkillMap
    skills: Items
    topic_noun: ClassVar[str] = "skill"

    def __init__(self, given: SkillMap) -> None:
        self.given = given
        self.skills = given.skills

    @property
    def noun(self) -> str:
        return "skill map"

    @property
    def order(self) -> SurmiseRelation:
        return self.given.relation

    def with_order(self, order: SurmiseRelation) -> Structure:
        return self.given.changed(relation=order)

    @property
    def needs(self) -> np.ndarray:
        return solved(self.given.needs.T, self.given.solves).T

    def states_of(self, profiles: np.ndarray) -> np.ndarray:
        return solved(~compose(~profiles, self.given.needs.T), self.given.solves)

    def cautions(self) -> list[str]:
        return self.given.cautions()

    def renamed(self, items: Items) -> Units:
        return type(self)(self.given.renamed(items))

    def _restricted(self, items: Items, place: np.ndarray) -> Structure:
        self._refuse_new(items, place)
        is_kept = np.isin(self.given.solves, place)
        positions = np.argmax(self.given.solves[is_kept, None] == place, axis=1)
        names = [items[position] for position in positions]
        return SkillMap(self.given.needs[is_kept], names, self.skills, self.order)

    def _stored_map(self) -> dict[str, object]:
        return {
            "skills": self.skills,
            "needs": digit_rows(self.given.needs),
            "solves": self.given.solves.tolist(),
            "skill_relation": digit_rows(self.order.matrix),
        }

    @cached_property
    def _skill_fringes(self) -> Fringes:
        return Fringes(self.order)

    def _next_skills(self, posterior: Arrays) -> Arrays:
        return {"next_skills": self._skill_fringes.of(posterior["profile"])[1]}


class ListedSkills(SkillUnits, ListedUnits):
    file_version: ClassVar[int] = 2

    def parts(self, request: Request) -> tuple[Part, ...]:
        return (self._profiles_part(request),)

    def profiles(self) -> tuple[np.ndarray, np.ndarray]:
        return self.given.profiles, self.order.ready(self.given.profiles)

    @property
    def state_of(self) -> np.ndarray:
        return self.given.state_of

    def _ranks(self) -> np.ndarray:
        return np.argsort(_by_preference(self.given.profiles, self.skills))

    def fringes(self, posterior: Arrays) -> Arrays:
        return super().fringes(posterior) | self._next_skills(posterior)

    def stored(self) -> dict[str, object]:
        return self._stored_map() | super().stored()

    def describe(self) -> str:
        return f"{counted(len(self.skills), 'skill')}, {super().describe()}"


class SeparateSkills(SkillUnits):
    """Each set of skills that no item or pair joins to the rest is summed on its own."""

    file_version: ClassVar[int] = 3

    def __init__(self, given: SkillMap) -> None:
        super().__init__(given)
        given.check_sets()
        self._listed = [each for each in given.sets if each.profiles is not None]
        self._linked = [each for each in given.sets if each.profiles is None]

    @cached_property
    def relation(self) -> SurmiseRelation:
        matrix = np.zeros((len(self.items), len(self.items)), bool)
        for each in self.given.sets:
            matrix[np.ix_(each.items, each.items)] = each.item_relation()
        return SurmiseRelation.unchecked(matrix, self.items)

    def parts(self, request: Request) -> tuple[Part, ...]:
        n_topics = model_width(len(self.skills)) if request.is_padded else len(self.skills)
        by_size = defaultdict(list)
        for each in self._listed:
            by_size[next_power_of_two(len(np.asarray(each.profiles)))].append(each)
        parts: list[Part] = [sets_part(sets, self.order, n_topics) for sets in by_size.values()]
        if self._linked:
            parts.append(self._linked_part(n_topics, request))
        return tuple(parts)

    @cached_property
    def _linked_skills(self) -> tuple[np.ndarray, SurmiseRelation]:
        """The skills of all unlisted sets, and the one relation whose circuit sums over them"""
        skills = np.sort(np.concatenate([each.skills for each in self._linked]))
        return skills, self.order.at(skills)

    def _linked_part(self, n_topics: int, request: Request) -> LinkedUnits:
        skills, relation = self._linked_skills
        needed = [each.skills[np.asarray(each.skill_of_item)] for each in self._linked]
        circuit = standardised(relation.circuit) if request.is_padded else relation.circuit
        units = self.order.class_index[skills[relation.first_of_classes]]
        return LinkedUnits(
            circuit=circuit,
            class_of_item=relation.class_index[np.searchsorted(skills, np.concatenate(needed))],
            n_topics=n_topics,
            items=np.concatenate([each.items for each in self._linked]),
            topics=padded(skills, len(circuit.class_index), fill=_NOWHERE),
            units=padded(units, len(circuit.first_items), fill=_NOWHERE),
        )

    def cells_per_row(self, n_nodes: int) -> int:
        n_profiles = sum(len(np.asarray(each.profiles)) for each in self._listed)
        n_gates = self._linked_skills[1].circuit.n_gates if self._linked else 0
        return n_nodes * (n_profiles + n_gates) + 2 * len(self.items)

    @cached_property
    def _item_fringes(self) -> Fringes:
        return Fringes(self.relation)

    @cached_property
    def _steps(self) -> list[tuple[np.ndarray, Steps]]:
        """The items and the states of each set whose states are not those of its items' relation"""
        irregular = [each for each in self._listed if each.skill_of_item is None]
        return [(x.items, Steps(np.unique(np.asarray(x.masters), axis=0))) for x in irregular]

    def fringes(self, posterior: Arrays) -> Arrays:
        states = posterior["state"]
        inner, outer = self._item_fringes.of(states)
        for items, steps in self._steps:
            inner[:, items], outer[:, items] = steps.fringes_of(states[:, items])
        return {"inner_fringe": inner, "outer_fringe": outer} | self._next_skills(posterior)

    def stored(self) -> dict[str, object]:
        return self._stored_map()

    def describe(self) -> str:
        skills = counted(len(self.skills), "skill")
        n_sets = len(self.given.sets)
        return f"{skills} in {n_sets:,} separate sets" if n_sets > 1 else skills


def sets_part(
    sets: list[SkillSet], order: SurmiseRelation, n_topics: int, has_factor: bool = False
) -> SkillSets:
    tables = [_tables(each, order) for each in sets]

    def stacked(name: str, fill: int = 0) -> np.ndarray:
        shape = np.max([table[name].shape for table in tables], axis=0)
        return np.stack([padded(table[name], *shape, fill=fill) for table in tables])

    masters = stacked("masters")
    units = stacked("units", _NOWHERE)
    kinds = [k * masters.shape[2] + table["kind_of_item"] for k, table in enumerate(tables)]
    place_of_topic = np.full(n_topics, _NOWHERE)
    for number, each in enumerate(sets):
        place_of_topic[each.skills] = number * units.shape[1] + each.relation.class_index
    return SkillSets(
        items=np.concatenate([each.items for each in sets]),
        kind_of_item=np.concatenate(kinds),
        place_of_topic=place_of_topic,
        units=units,
        is_profile=stacked("is_profile"),
        state_of=stacked("state_of"),
        masters=masters.astype(float),
        learnt=stacked("learnt").astype(float),
        ready=stacked("ready").astype(float),
        has_factor=has_factor,
    )


def _by_preference(profiles: np.ndarray, skills: Items) -> np.ndarray:
    """Fewer skills come first, and then earlier names, so that no order of a list decides."""
    by_name = profiles.T[np.argsort(skills)]
    return np.lexsort([*~by_name[::-1], by_name.sum(axis=0)])


def _tables(skill_set: SkillSet, whole: SurmiseRelation) -> Arrays:
    """Give one set's share of the arrays of `SkillSets`."""
    relation = skill_set.relation
    rows = _by_preference(np.asarray(skill_set.profiles), relation.items)
    profiles = np.asarray(skill_set.profiles)[rows]
    by_item = np.asarray(skill_set.masters)[rows]
    kind_of_item = state_numbers(by_item.T)
    masters = by_item[:, np.unique(kind_of_item, return_index=True)[1]]
    return {
        "kind_of_item": kind_of_item,
        "units": whole.class_index[skill_set.skills[relation.first_of_classes]],
        "is_profile": np.ones(len(profiles), bool),
        "state_of": state_numbers(masters),
        "masters": masters,
        "learnt": profiles[:, relation.first_of_classes],
        "ready": relation.ready(profiles)[:, relation.first_of_classes],
    }
