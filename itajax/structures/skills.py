"""Skill maps, as users write them."""

from collections.abc import Iterable, Mapping
from os import PathLike
from typing import Any

import numpy as np

from itajax.data.items import Items, in_given_order, item_names, positions_of
from itajax.data.responses import is_frame
from itajax.display import listing
from itajax.errors import InputError
from itajax.structures.matrices import boolean_matrix

_EMPTY = "The skill map has no items."


def skill_matrix(
    skills: Any, items: Any, names: Any = None
) -> tuple[np.ndarray, np.ndarray, Items, Items]:
    """Give a row of skills for each way to solve an item, each way's item, and all names."""
    if isinstance(skills, str | PathLike):
        raise InputError(f"To use a file, pass itajax.read_skills({str(skills)!r}).")
    if isinstance(skills, Mapping):
        if not skills:
            raise InputError(_EMPTY)
        ways = [(item, way) for item, given in skills.items() for way in _ways(given)]
        if all(len(way) == len(ways[0][1]) > 1 and set(way) <= {0, 1} for _, way in ways):
            raise InputError(
                "A dict must name each item's skills. Pass rows of 0 and 1 as a table."
            )
        # Sets have no order of their own.
        used = in_given_order(skill for _, way in ways for skill in sorted(way, key=str))
        names = used if names is None else list(names)
        skills, known = np.zeros((len(ways), len(names)), bool), item_names(names, len(names))
        for row, (_, way) in zip(skills, ways, strict=True):
            row[positions_of(way, known)] = True
        items = [item for item, _ in ways]
    elif is_frame(skills) and items is None:
        skills, items = _split(skills)
    needs, names = boolean_matrix(
        skills, names, "A skill map", "a row for each way to solve an item"
    )
    solved = list(range(len(needs)) if items is None else items)
    if not len(needs):
        raise InputError(_EMPTY)
    if len(solved) != len(needs):
        raise InputError(f"Got {len(solved):,} item names for {len(needs):,} rows of skills.")
    if free := [item for item, row in zip(solved, needs, strict=True) if not row.any()]:
        raise InputError(f"These items need no skill, so no state is empty: {listing(free)}.")
    position = {item: index for index, item in enumerate(dict.fromkeys(solved))}
    solves = np.array([position[item] for item in solved])
    return needs, solves, item_names(position, len(position)), names


def _split(frame: Any) -> tuple[Any, list[Any] | None]:
    """Take the items' names from a frame's column "item", its first column, or else its index."""
    import pyarrow as pa

    index = getattr(frame, "index", None)
    table = pa.table(frame if index is None else frame.reset_index(drop=True))
    names = table.column_names
    column = "item" if "item" in names else names[0]
    if column == "item" or not set(table[column].to_pylist()) <= {0, 1, None}:
        return table.drop_columns(column), table[column].to_pylist()
    return table, None if index is None else list(index)


def _ways(given: Any) -> list[list[Any]]:
    def is_group(value: object) -> bool:
        return isinstance(value, Iterable) and not isinstance(value, str)

    if isinstance(given, Mapping):
        return [[skill for skill, is_needed in given.items() if is_needed]]
    parts = list(given) if is_group(given) else [given]
    if not any(map(is_group, parts)):
        return [parts]
    return [list(part) if is_group(part) else [part] for part in parts]
