"""Skill maps, as users write them."""

from collections.abc import Iterable, Mapping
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
    if isinstance(skills, Mapping):
        if not skills:
            raise InputError(_EMPTY)
        ways = [(item, way) for item, given in skills.items() for way in _ways(given)]
        # Sets have no order of their own.
        used = in_given_order(skill for _, way in ways for skill in sorted(way, key=str))
        names = used if names is None else list(names)
        skills, known = np.zeros((len(ways), len(names)), bool), item_names(names, len(names))
        for row, (_, way) in zip(skills, ways, strict=True):
            row[positions_of(way, known)] = True
        items = [item for item, _ in ways]
    elif is_frame(skills) and items is None:
        import pyarrow as pa

        table = pa.table(skills)
        # A pandas frame's index comes last in its Arrow form.
        index = (table.schema.pandas_metadata or {}).get("index_columns", [None])
        column = index[0] if isinstance(index[0], str) else table.column_names[0]
        if "item" in table.column_names:
            column = "item"
        elif pa.types.is_integer(table[column].type):
            raise InputError('A skill map must name the items in a column "item" or in its index.')
        others = [name for name in table.column_names if name != column and name not in index]
        skills, items = table.select(others), table[column].to_pylist()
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


def _ways(given: Any) -> list[list[Any]]:
    def is_group(value: object) -> bool:
        return isinstance(value, Iterable) and not isinstance(value, str)

    parts = list(given) if is_group(given) else [given]
    if not any(map(is_group, parts)):
        return [parts]
    return [list(part) if is_group(part) else [part] for part in parts]
