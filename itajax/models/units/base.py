"""The units of a model: the items or skills that a learner masters as a whole."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from itertools import compress
from typing import ClassVar, Literal, NamedTuple

import numpy as np

from itajax.data.items import Items, match
from itajax.display import counted, listing
from itajax.errors import InputError
from itajax.kernels.parts.base import Part
from itajax.structures.skill_map import SkillMap
from itajax.structures.structure import KnowledgeStructure, SurmiseRelation, as_structure

Structure = SurmiseRelation | KnowledgeStructure | SkillMap
# What a block of parameters has an entry for
Axis = Literal["items", "units", "states", "guessers"]
Arrays = dict[str, np.ndarray]


class Request(NamedTuple):
    """What the choice of parts depends on, beside the units."""

    n_nodes: int
    is_padded: bool  # To the standard sizes, so that similar models share compiled programs
    has_free_states: bool
    shares: np.ndarray | None  # With free states, each profile's weight within its state


class Units(ABC):
    """A topic is an item, or under a skill map a skill. A unit is a class of equivalent topics.

    Each subclass is one way to sum over them, and says in `parts` which parts do so.
    """

    given: Structure
    topic_noun: ClassVar[str] = "item"
    file_version: ClassVar[int] = 1  # The first that can hold them, so that older readers can too
    skills: Items | None = None
    sets: Sequence[np.ndarray] = ()  # Of related items, by their positions

    @abstractmethod
    def parts(self, request: Request) -> tuple[Part, ...]: ...

    @abstractmethod
    def cells_per_row(self, n_nodes: int) -> int:
        """Count the cells of one row's sums. This follows from the structure, and is no timing."""

    @abstractmethod
    def fringes(self, posterior: Arrays) -> Arrays:
        """Give the fields of `Scores` that follow from the likeliest states and profiles."""

    @abstractmethod
    def stored(self) -> dict[str, object]:
        """Give the units as the model file holds them."""

    @abstractmethod
    def renamed(self, items: Items) -> Units: ...

    @abstractmethod
    def _restricted(self, items: Items, place: np.ndarray) -> Structure:
        """`place` has each item's position among today's, or -1 if it is new."""

    @property
    def noun(self) -> str:
        return "relation" if isinstance(self.given, SurmiseRelation) else "structure"

    @property
    def items(self) -> Items:
        return self.given.items

    @property
    def topics(self) -> Items:
        return self.skills or self.items

    @cached_property
    def structure(self) -> KnowledgeStructure:
        return as_structure(self.given)

    @cached_property
    def relation(self) -> SurmiseRelation:
        """The prerequisites among the items"""
        return self.given if isinstance(self.given, SurmiseRelation) else self.structure.relation()

    @property
    def order(self) -> SurmiseRelation:
        """The prerequisites among the topics"""
        return self.relation

    @property
    def related(self) -> list[Items]:
        return [tuple(self.items[item] for item in each) for each in self.sets]

    @property
    def n_units(self) -> int:
        return len(self.order.first_of_classes)

    @cached_property
    def parents(self) -> list[np.ndarray]:
        """Each unit's direct prerequisites"""
        return list(map(np.flatnonzero, self.order.class_covers.T))

    def with_order(self, order: SurmiseRelation) -> Structure:
        """Give what was given, with other prerequisites among the topics."""
        return order

    def restricted(self, items: Items) -> Structure:
        """Give what was given, for these items. A relation takes new ones as unrelated."""
        owner = f"the {self.noun}"
        place = match(items, self.items, "the data", owner, may_lack=True, may_add=True)
        is_same = sorted(place) == list(range(len(self.items)))
        return self.given if is_same else self._restricted(items, place)

    def _refuse_new(self, items: Items, place: np.ndarray) -> None:
        if new := listing(compress(items, place < 0)):
            raise InputError(f"The {self.noun} has no place for {new}. Pass a new one too.")

    @property
    def needs(self) -> np.ndarray:
        """For each item, flags of the topics that some way to solve it asks for"""
        return np.eye(len(self.items), dtype=bool)

    def tested_by(self, items: np.ndarray) -> np.ndarray:
        """Flag the topics that some of the flagged `items` ask for."""
        return self.needs[items].any(axis=0)

    def direction(self) -> list[str]:
        """Say one of the prerequisites in words, if there are any."""
        return self.order.direction(f"the {self.noun}")

    def cautions(self) -> list[str]:
        """Say what no answers could tell apart."""
        return []

    def describe(self) -> str:
        return counted(self.given.n_states, "state")

    def names(self, over: Axis) -> Items:
        """Give the names by which users address a block's entries."""
        return {"units": self.topics, "guessers": ("guessers",)}.get(over, self.items)

    def noun_of(self, over: Axis) -> str:
        return {"units": self.topic_noun, "guessers": "learners"}.get(over, "item")

    def by_name(self, values: np.ndarray, over: Axis) -> np.ndarray:
        """Repeat each unit's entry, along the last axis, for each of its topics."""
        has_classes = over == "units" and self.n_units < len(self.topics)
        return values[..., self.order.class_index] if has_classes else values

    def labels(self, over: Axis) -> list[str]:
        """Name each of the items, the units or the states."""
        if over in ("items", "guessers"):
            return list(map(str, self.names(over)))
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

    def states_of(self, profiles: np.ndarray) -> np.ndarray:
        return profiles

    def probing_states(self, rng: np.random.Generator) -> np.ndarray:
        """Give states near which, between them, every parameter shows its effect."""
        order = self.order
        least = order.matrix.T[order.first_of_classes]
        just_ready = order.class_order.T[:, order.class_index]
        # High chances of learning reach the top of a long diagram too.
        draws = rng.random((self.n_units, self.n_units))
        drawn = self.profiles_of(draws < rng.uniform(0.6, 1, self.n_units))
        return self.states_of(np.vstack([least, just_ready, least | drawn]))
