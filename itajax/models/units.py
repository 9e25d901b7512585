"""The latent units: what a learner masters as a whole."""

from abc import ABC, abstractmethod
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from itajax.data.items import Items, match
from itajax.display import counted, listing
from itajax.errors import InputError
from itajax.structures.listing import by_size
from itajax.structures.matrices import digit_rows
from itajax.structures.skill_map import SkillMap
from itajax.structures.structure import KnowledgeStructure, SurmiseRelation, as_structure


class Units(ABC):
    """Items or skills. A unit is a class of equivalent ones in `order`."""

    given: Any
    noun: str
    skills: Items | None = None
    is_order: Any = False  # Whether the items' relation says all that the states do

    @property
    def items(self) -> Items:
        return self.given.items

    @cached_property
    def structure(self) -> KnowledgeStructure:
        return as_structure(self.given)

    @cached_property
    def relation(self) -> SurmiseRelation:
        """Among the items"""
        return self.given if isinstance(self.given, SurmiseRelation) else self.structure.relation()

    @property
    @abstractmethod
    def order(self) -> SurmiseRelation:
        """The prerequisites among what is learnt"""

    @abstractmethod
    def profiles(self) -> tuple[np.ndarray, np.ndarray]:
        """List what a learner can have learnt, and is then ready for, in columns like `order`'s."""

    @abstractmethod
    def renamed(self, items: Items) -> "Units": ...

    @property
    def state_of(self) -> np.ndarray | None:
        """Each profile's state, unless the profiles are the states."""
        return None

    def stored(self) -> dict[str, Any]:
        """Give what the model file holds of the units, beside their states or relation."""
        return {}

    def restricted(self, items: Items) -> Any:
        """Give what was given, for these items. A relation takes new ones as unrelated."""
        place = match(
            items, self.items, "the data", f"the {self.noun}", may_lack=True, may_add=True
        )
        if sorted(place) == list(range(len(self.items))):
            return self.given
        if self.is_order:
            return self.relation.among(items)
        if new := listing(compress(items, place < 0)):
            raise InputError(f"The {self.noun} has no place for {new}. Pass a new one too.")
        if self.skills:
            rows = np.isin(self.given.solves, place)
            solved = [items[k] for k in np.argmax(self.given.solves[rows, None] == place, axis=1)]
            return SkillMap(self.given.needs[rows], solved, self.skills, self.order)
        return KnowledgeStructure(
            by_size(np.unique(self.structure.states[:, place], axis=0)), items
        )

    def tested_by(self, items: np.ndarray) -> np.ndarray:
        """Flag the items, or the skills, that some of the flagged `items` ask for."""
        return items

    def direction(self) -> list[str]:
        """Say one of the prerequisites in words, if there are any."""
        return self.order.direction(f"the {self.noun}")

    def describe(self) -> str:
        return counted(self.given.n_states, "state")

    @cached_property
    def parents(self) -> list[np.ndarray]:
        return list(map(np.flatnonzero, self.order.class_covers.T))

    @cached_property
    def ancestors(self) -> np.ndarray:
        """A row for each unit, with a 1 for all that it needs."""
        return self.order.class_order.T.astype(float)

    def names(self, over: str) -> Items:
        """Give the names by which users address a block's entries."""
        return self.order.items if over == "units" else self.items

    def noun_of(self, over: str) -> str:
        return "skill" if self.skills and over == "units" else "item"

    def by_name(self, values: np.ndarray, over: str) -> np.ndarray:
        return values[self.order.class_index] if over == "units" else values

    def labels(self, over: str) -> list[str]:
        """Name the items, the units or the states."""
        if over == "items":
            return list(map(str, self.items))
        if over == "units":
            sets = self.order.classes
        else:
            sets = list(map(self.structure.items_of, range(len(self.structure))))
        return [listing(members, len(members), ",") for members in sets]

    def profiles_of(self, would_learn: np.ndarray) -> np.ndarray:
        """Turn a row for each unit, of who would learn it once they are ready, into profiles."""
        for unit in np.argsort(self.order.class_order.sum(axis=0)):
            would_learn[unit] &= would_learn[self.parents[unit]].all(axis=0)
        return np.ascontiguousarray(would_learn[self.order.class_index].T)


class ItemUnits(Units):
    """The classes of equivalent items in a relation or a knowledge structure."""

    def __init__(self, given: Any) -> None:
        self.given = given if isinstance(given, SurmiseRelation) else as_structure(given)
        self.noun = "relation" if isinstance(given, SurmiseRelation) else "structure"

    @cached_property
    def is_order(self) -> bool:
        return isinstance(self.given, SurmiseRelation) or self.given.is_quasi_ordinal

    @property
    def order(self) -> SurmiseRelation:
        return self.relation

    def profiles(self) -> tuple[np.ndarray, np.ndarray]:
        return self.structure.states, self.structure.fringes()[1]

    def renamed(self, items: Items) -> Units:
        if isinstance(self.given, SurmiseRelation):
            return ItemUnits(SurmiseRelation.unchecked(self.given.matrix, items))
        return ItemUnits(KnowledgeStructure(self.given.states, items))


class SkillUnits(Units):
    """The skills of a skill map. Several of their profiles may give one state."""

    noun = "skill map"

    def __init__(self, given: SkillMap) -> None:
        self.given, self.skills = given, given.skills
        given.structure()  # This refuses too many skills, before any data.

    @property
    def order(self) -> SurmiseRelation:
        return self.given.relation

    @property
    def state_of(self) -> np.ndarray:
        return self.given.state_of

    def profiles(self) -> tuple[np.ndarray, np.ndarray]:
        return self.given.profiles, self.order.ready(self.given.profiles)

    def tested_by(self, items: np.ndarray) -> np.ndarray:
        return self.given.needs[items[self.given.solves]].any(axis=0)

    def renamed(self, items: Items) -> Units:
        return SkillUnits(self.given.renamed(items))

    def stored(self) -> dict[str, Any]:
        return {
            "skills": self.skills,
            "needs": digit_rows(self.given.needs),
            "solves": self.given.solves.tolist(),
            "skill_relation": digit_rows(self.order.matrix),
        }

    def describe(self) -> str:
        return f"{counted(len(self.given.skills), 'skill')}, {super().describe()}"


def units_of(given: Any) -> Units:
    return SkillUnits(given) if isinstance(given, SkillMap) else ItemUnits(given)
