"""Each attempt has one skill. Several skills together count as a skill of their own."""

from collections.abc import Iterable, Mapping
from typing import Protocol, runtime_checkable

import numpy as np

from itajax.data.items import Item, Items, as_names
from itajax.data.schema.names import check_spellings
from itajax.display import quoted
from itajax.errors import InputError

JOINER = " + "


class _Relation(Protocol):
    @property
    def pairs(self) -> list[tuple[Item, Item]]: ...


@runtime_checkable
class QMatrix(Protocol):
    """What is needed here of a `SkillMap`"""

    items: Items
    skills: Items
    needs: np.ndarray
    solves: np.ndarray

    @property
    def relation(self) -> _Relation: ...


ItemSkills = Mapping[str, str | Iterable[str]] | QMatrix


def combined(skills: Iterable[str]) -> str:
    return JOINER.join(sorted(set(skills)))


def named_skill(given: object) -> str:
    """Take one name or several. What a frame has for a blank cell is no name."""
    return combined(name for name in as_names(given) if name not in ("", "nan", "<NA>", "None"))


def skill_by_item(given: ItemSkills) -> dict[str, str]:
    """Items without a skill are left out."""
    if isinstance(given, QMatrix):
        if len(twice := np.flatnonzero(np.bincount(given.solves) > 1)):
            raise InputError(
                f"The item {quoted(given.items[twice[0]])} can be solved in several ways, so an "
                "attempt at it practises no certain skill. Keep one of its rows in the map."
            )
        names = np.array(given.skills, str)
        items = [str(given.items[item]) for item in given.solves]
        given = {item: names[row].tolist() for item, row in zip(items, given.needs, strict=True)}
    if not hasattr(given, "keys"):
        raise InputError("The skills must be a SkillMap, or a dict from each item to its skills.")
    by_item = {str(item): named_skill(own) for item, own in given.items()}
    members = (name for skill in dict.fromkeys(by_item.values()) for name in skill.split(JOINER))
    check_spellings(members, "The skill map", "skills")
    return {item: skill for item, skill in by_item.items() if skill}


class SkillNames:
    """Numbers a log's skills, and after them their combinations."""

    def __init__(self, names: Iterable[str]) -> None:
        self.names = list(names)
        self._numbers = {name: number for number, name in enumerate(self.names)}

    def number(self, name: str) -> int:
        if name not in self._numbers:
            self._numbers[name] = len(self.names)
            self.names.append(name)
        return self._numbers[name]

    def of_groups(self, skill: np.ndarray, is_first: np.ndarray) -> np.ndarray:
        """Give the number of the combined skill for each group of consecutive rows."""
        starts = np.flatnonzero(is_first)
        sizes = np.diff(starts, append=len(skill))
        base = len(self.names)
        members: list[tuple[str, ...]] = [()]
        code = np.zeros(len(starts), np.int64)
        for depth in range(sizes.max()):
            groups = np.flatnonzero(sizes > depth)
            longer = code[groups] * base + skill[starts[groups] + depth]
            distinct, index = np.unique(longer, return_inverse=True)
            code[groups] = len(members) + index
            members += [(*members[x // base], self.names[x % base]) for x in distinct.tolist()]
        used, index = np.unique(code, return_inverse=True)
        return np.array([self.number(combined(members[x])) for x in used], np.int32)[index]
