"""A file that gives each item's right option."""

from collections import Counter

import pyarrow as pa

from itajax.data.arrow import as_text
from itajax.data.codebooks import as_option
from itajax.data.options import Key
from itajax.data.schema import names
from itajax.data.tabular import Tabular
from itajax.display import quoted
from itajax.errors import InputError
from itajax.files.tables import text_rows
from itajax.output import FilePath

Line = list[str]


def read_keys(path: FilePath, answers: Tabular, is_turned: bool) -> dict[str, Key]:
    """Give a key for each row or column that could hold the right options, by its heading.

    The `answers` tell which way round the file is, and which lines hold mere remarks.
    """
    head = answers.head()
    rows = text_rows(path)
    known = {names.folded(name) for name in head.schema.names if not names.is_item(name)}
    # A log, and a turned table, name their items in their cells.
    if is_turned or not any(_n_known(row, known) for row in rows):
        known = {names.folded(text) for text in _texts(head.columns) if text}
    columns = [list(column) for column in zip(*rows, strict=True)]
    ways = [(lines, line) for lines in (columns, rows) if len(lines) > 1 for line in lines]
    # Of a log's cells the options are known too. But they repeat, and come after the items.
    lines, items = max(ways, key=lambda way: _n_known(way[1], known), default=([], []))
    if not _n_known(items, known):
        raise InputError(
            f"{path}: a key has a row or a column with the names of the items in {answers.origin}, "
            "and another with their right options."
        )
    first = _first_item(items, known)
    others = {
        (line[first - 1] if first else "") or str(number): line
        for number, line in enumerate(lines, 1)
        if line is not items
    }
    in_key = set(map(names.folded, items[first:]))
    own = [head.column(k) for k, x in enumerate(head.schema.names) if names.folded(x) in in_key]
    chosen = set(map(as_option, _texts(own or head.columns)))
    headings = [x for x, line in others.items() if _holds_options(line[first:], chosen)]
    headings += [x for x in others if names.is_key(x) and x not in headings]
    headings.sort(key=lambda heading: not names.is_key(heading))
    return {
        heading: _key(path, items[first:], others[heading][first:], known)
        for heading in headings or list(others)[:1]
    }


def _texts(columns: list[pa.Array]) -> set[str]:
    return {text for column in columns for text in as_text(column).unique().to_pylist()}


def _n_known(line: Line, known: set[str]) -> int:
    return len(known.intersection(names.folded(cell) for cell in line if cell))


def _first_item(items: Line, known: set[str]) -> int:
    """Skip titles and headings, but not a misspelt item that is named like the others."""
    families = {names.family(item) for item in items if names.folded(item) in known}
    are_items = (names.family(item) in families and not names.is_person(item) for item in items)
    return next((place for place, is_item in enumerate(are_items) if is_item), 0)


def _holds_options(cells: Line, chosen: set[str]) -> bool:
    given = [as_option(cell) for cell in cells if cell]
    return 2 * sum(cell in chosen for cell in given) > len(given)


def _key(path: FilePath, items: Line, options: Line, known: set[str]) -> Key:
    if min(Counter(filter(None, items)).values()) > 1:
        raise InputError(
            f"{path} lists every item more than once. If the test has several versions, read each "
            "version's answers with a key of its own."
        )
    key: Key = {}
    for item, right in zip(items, options, strict=True):
        if right and not item:
            raise InputError(f"{path}: the option {quoted(right)} has no item.")
        if right or names.folded(item) in known:
            key.setdefault(item, []).append(right)
    return key
