"""Item names, and matching the items of two objects."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from itajax.display import counted, listing, quoted
from itajax.errors import InputError, option
from itajax.output import UNNAMED

# Names are text. Items without names go by their positions 0, 1, 2, ..., which they keep when a
# frame's columns are reordered.
Item = str | int
Items = tuple[Item, ...]


def item_names(names: Iterable[object] | None, n_items: int) -> Items:
    positions = tuple(range(n_items))
    if names is None:
        return positions
    if isinstance(names, str):
        raise InputError(f"The items must be a list of names, not the one text {quoted(names)}.")
    given = tuple(names)
    if len(given) != n_items:
        raise InputError(f"Got {counted(len(given), 'item name')} for {counted(n_items, 'item')}.")
    if all(isinstance(name, int | np.integer) for name in given) and set(given) == set(positions):
        return tuple(map(int, given))  # type: ignore[arg-type]
    text = tuple(map(str, given))
    if repeated := [name for name, count in Counter(text).items() if count > 1]:
        raise InputError(f"Item names must differ, but these repeat: {listing(repeated)}.")
    return text


def has_names(items: Items) -> bool:
    return bool(items) and isinstance(items[0], str)


def match(
    wanted: Items,
    offered: Items,
    wanted_by: str,
    offered_by: str,
    *,
    may_lack: bool = False,
    may_add: bool = False,
    noun: str = "item",
) -> np.ndarray:
    """Find each wanted item among the offered: by name, or by position if a side has no names.

    Items that the offered `may_lack` get -1.
    """
    if _are_comparable(wanted, offered):
        wanted, offered = (tuple(map(str, side)) for side in (wanted, offered))
    elif len(wanted) != len(offered):
        raise InputError(
            f"There are {counted(len(wanted), noun)} in {wanted_by}, "
            f"but {len(offered):,} in {offered_by}."
        )
    else:
        wanted, offered = (
            item_names(None, len(side)) if has_names(side) else side for side in (wanted, offered)
        )
    position, names = {name: index for index, name in enumerate(offered)}, set(wanted)
    lacking = [name for name in wanted if name not in position]
    added = [name for name in offered if name not in names]
    if (lacking and not may_lack) or (added and not may_add) or len(lacking) == len(wanted):
        strays = {wanted_by: lacking, offered_by: added}
        found = [f"Only in {side}: {listing(only, 30)}." for side, only in strays.items() if only]
        if may_add and len(lacking) < len(wanted):  # The further items are no fault.
            found = found[:1]
        if may_lack and len(lacking) < len(wanted):
            found = [found[-1], f"To leave those out, pass {option('skip_unknown', True)}."]
        raise InputError(f"The {noun}s do not match. {' '.join(found)}")
    return np.array([position.get(name, -1) for name in wanted])


def _are_comparable(first: Items, second: Items) -> bool:
    """Names that are numbers can be the other side's 0, 1, 2, ..., unless they count from 1."""
    if has_names(first) == has_names(second):
        return has_names(first)
    names, positions = (first, second) if has_names(first) else (second, first)
    from_one = tuple(str(number + 1) for number in range(len(positions)))
    are_numbers = all(str(name).isdecimal() for name in names)
    return are_numbers and names != from_one and not set(names).isdisjoint(map(str, positions))


def positions_of(names: Iterable[object], items: Items, noun: str = "item") -> list[int]:
    """Find some items by name, or by position where there are no names."""
    position = {str(item): index for index, item in enumerate(items)}
    asked = as_names(names)
    if unknown := [name for name in asked if name not in position]:
        raise InputError(f"Unknown {noun}s: {listing(unknown)}. The {noun}s are {listing(items)}.")
    return [position[name] for name in asked]


def best_names(wanted: Items, offered: Items) -> Items:
    """Give the wanted items, under the offered ones' names if they have none of their own."""
    if has_names(wanted) or not has_names(offered) or _are_comparable(wanted, offered):
        return wanted
    return tuple(offered[int(position)] for position in wanted)


def order_if_same(wanted: Items, offered: Items) -> np.ndarray | None:
    try:
        return match(wanted, offered, "", "")
    except InputError:
        return None


def in_given_order(names: Iterable[object]) -> list:
    """List the distinct names as they first appear, or in order if they are numbers."""
    distinct: list = list(dict.fromkeys(names))
    return sorted(distinct) if all(isinstance(x, int | np.integer) for x in distinct) else distinct


def as_names(names: object) -> list[str]:
    """Take no name, one name or several."""
    if isinstance(names, Iterable) and not isinstance(names, str):
        return [str(name) for name in names]
    return [] if names is None else [str(names)]


def items_of_header(names: Iterable[str]) -> Items:
    """Files hold items without names as 0, 1, 2, ..."""
    names = tuple(names)
    positions = tuple(map(str, range(len(names))))
    is_unnamed = names == positions or (
        len(names) < 3 and names == tuple(UNNAMED + k for k in positions)
    )
    return item_names(None if is_unnamed else names, len(names))
