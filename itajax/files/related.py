"""A list of items, each with the passage, figure or topic that it belongs to."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import dropwhile

from itajax.data.items import as_names
from itajax.display import listing
from itajax.errors import InputError
from itajax.files.edges import NOTHING
from itajax.files.tables import text_rows
from itajax.output import FilePath, unquote_formula


def read_related(path: FilePath, items: Iterable[object]) -> list[list[str]]:
    """Give the sets of related items, from two columns in either order, with a header or without.

    Args:
        path: A line for each item. One that has no passage, or is not listed, is in no set.
        items: Those of the answers. They tell which column holds the items.
    """
    known = set(as_names(items))
    rows = [[unquote_formula(cell) for cell in row] for row in text_rows(path) if any(row)]
    if all(map(known.isdisjoint, rows)):
        raise InputError(f"{path} names none of the items, such as {listing(sorted(known), 3)}.")
    # Titles have one cell. A header shares none with the items, or with the other lines.
    rows = list(dropwhile(lambda row: known.isdisjoint(row) and sum(map(bool, row)) < 2, rows))
    rows = rows[1:] if known.union(*rows[1:]).isdisjoint(filter(None, rows[0])) else rows
    columns = [column for column in zip(*rows, strict=True) if any(column)]
    if len(columns) != 2:
        raise InputError(
            f"{path} must have two columns, the items and their passages, but has {len(columns)}."
        )
    first, second = (len(known.intersection(column)) for column in columns)
    if first == second:
        raise InputError(
            f"{path}: both columns hold names of items. Give the passages other names."
        )
    names, passages = columns if first > second else columns[::-1]
    if unknown := [name or '""' for name in names if name not in known]:
        raise InputError(f"{path} lists items that the answers lack: {listing(unknown)}.")
    sets = defaultdict(list)
    for name, passage in zip(names, passages, strict=True):
        if passage.lower() not in ("", *NOTHING):
            sets[passage].append(name)
    return list(sets.values())
