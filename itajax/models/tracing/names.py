"""The skills and items that a tracing model knows, and how another log's names map to them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np

from itajax.data.cells import as_number
from itajax.data.options import Purpose
from itajax.data.practice.decoding import DecodedLog
from itajax.data.practice.pieces import Piece
from itajax.data.schema.names import folded
from itajax.display import quoted
from itajax.errors import InputError, option

SkillSource = Literal["log", "map", "items"]


@dataclass(frozen=True, eq=False)
class Vocabulary:
    skills: tuple[str, ...]
    items: tuple[str, ...] = ()  # Those with effects of their own
    # For logs that name no skills: each item's under the map, or else its most frequent one
    item_skills: Mapping[str, str] = field(default_factory=dict)
    source: SkillSource = "log"
    full_marks: Mapping[str, float] = field(default_factory=dict)

    @cached_property
    def skill_numbers(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.skills)}

    @cached_property
    def item_numbers(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.items)}

    @cached_property
    def _spellings(self) -> dict[tuple[str, str | float], str]:
        names = {"skill": self.skills, "item": self.items}
        return {(noun, _essence(name)): name for noun, own in names.items() for name in own}

    @property
    def purpose(self) -> Purpose:
        """For reading a log that this model is to score"""
        has_map = self.source != "log" or bool(self.item_skills)
        return Purpose(full_marks=self.full_marks, is_tracing=True, has_skill_map=has_map)

    def number_items(self, names: Sequence[str]) -> np.ndarray:
        """All new items share the number after the known ones."""
        numbers = np.array([self.item_numbers.get(x, len(self.items)) for x in names], np.int32)
        for place in np.flatnonzero(numbers == len(self.items)).tolist() if self.items else ():
            self._check_new("item", names[place])
        return numbers

    def number_skills(self, names: Sequence[str], new: dict[str, int]) -> np.ndarray:
        """New skills are numbered after the known ones, and entered in `new`."""
        numbers = np.array([self.skill_numbers.get(name, -1) for name in names], np.int32)
        for place in np.flatnonzero(numbers < 0).tolist():
            self._check_new("skill", names[place])
            numbers[place] = new.setdefault(names[place], len(self.skills) + len(new))
        return numbers

    def skill_of(self, item: str) -> str:
        """An item of no known skill is a skill of its own."""
        return self.item_skills.get(item, item)

    def settles_skill_of(self, item: str) -> bool:
        """Tell whether the model's own word goes before that of a log."""
        return self.source == "items" or (self.source == "map" and item in self.item_skills)

    def _check_new(self, noun: str, name: str) -> None:
        if (known := self._spellings.get((noun, _essence(name)))) is not None:
            raise InputError(
                f"The {noun} {quoted(name)} is new, but the model has {quoted(known)}. If they are "
                "one, spell them alike; if not, give them clearly different names."
            )


def _essence(name: str) -> str | float:
    """A column of numbers with a gap is often saved with "7.0" for 7."""
    number = as_number(name) if name.endswith(".0") or name.isdecimal() else None
    return folded(name) if number is None or number > 2**53 else number


class Translation:
    """Renumbers a log's pieces for a model."""

    def __init__(self, vocabulary: Vocabulary, log: DecodedLog) -> None:
        _check_marks(vocabulary, log)
        new: dict[str, int] = {}
        self._n_items = len(vocabulary.items)
        self._items = None if log.items is None else vocabulary.number_items(log.items)
        items = log.items or ()
        settled = {
            place: vocabulary.skill_of(item)
            for place, item in enumerate(items)
            if not log.has_skills or (log.skill_map is None and vocabulary.settles_skill_of(item))
        }
        self._skill_of_item = np.full(len(items) if settled else 0, -1, np.int32)
        self._skill_of_item[list(settled)] = vocabulary.number_skills([*settled.values()], new)
        is_all_settled = bool(settled) and len(settled) == len(items)
        self._skills = None if is_all_settled else vocabulary.number_skills(log.skills, new)
        self.new_skills = tuple(new)

    def of(self, piece: Piece) -> Piece:
        if self._skills is None:
            skill = self._skill_of_item[piece.item]
        elif len(self._skill_of_item):
            skill = self._skill_of_item[piece.item]
            skill = np.where(skill < 0, self._skills[piece.skill], skill)
        else:
            skill = self._skills[piece.skill]
        new = np.full(len(skill), self._n_items, np.int32)
        return piece._replace(
            item=new if self._items is None else self._items[piece.item], skill=skill
        )


def _check_marks(vocabulary: Vocabulary, log: DecodedLog) -> None:
    """On a bad day, marks of 0 and 1 out of 3 look just like wrong and right answers."""
    names = log.skills if log.items is None else log.items
    for name in names if vocabulary.full_marks and log.are_answers_presumed else ():
        if (marks := vocabulary.full_marks.get(name, 1)) != 1:
            raise InputError(
                f"The model was fitted to marks, such as {marks:g} for {quoted(name)}. Read this "
                f"log with {option('full_marks')} too, or with {option('right', ['1'])} if it "
                "holds right and wrong answers."
            )
