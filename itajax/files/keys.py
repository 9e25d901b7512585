"""A file that gives each item's right option."""

from itajax.data.arrow import as_text
from itajax.data.schema import names
from itajax.data.tabular import Tabular
from itajax.display import quoted
from itajax.errors import InputError
from itajax.files.tables import text_rows
from itajax.output import FilePath

Line = list[str]


def read_key(path: FilePath, answers: Tabular, is_turned: bool) -> dict[str, list[str]]:
    """Take a row or a column of items, and one of their right options. Others hold remarks.

    The items' names in the `answers` tell which way round the file is.
    """
    head = answers.head()
    known = {names.folded(name) for name in head.schema.names if not names.is_item(name)}
    rows = text_rows(path)
    columns = [list(column) for column in zip(*rows, strict=True)]
    # A log, and a turned table, name their items in their cells.
    if is_turned or not any(_n_known(row, known) for row in rows):
        cells = (text for column in head.columns for text in as_text(column).unique().to_pylist())
        known = set(map(names.folded, cells)) - {""}
    ways = [lines for lines in (columns, rows) if len(lines) > 1]
    if not ways or not any(_n_known(row, known) for row in rows):
        raise InputError(
            f"{path}: a key has a row or a column with the names of the items in {answers.origin}, "
            "and another with their right options."
        )
    # Of a log's cells, the options are known too. But they repeat, and come after the items.
    lines, place = max(
        ((lines, place) for lines in ways for place in range(len(lines) - 1)),
        key=lambda way: _n_known(way[0][way[1]], known),
    )
    items = lines[place]
    first = next(k for k, item in enumerate(items) if names.folded(item) in known)
    key: dict[str, list[str]] = {}
    options = _options(lines[place + 1 :], first)
    for number, (item, right) in enumerate(zip(items, options, strict=True)):
        is_heading = (
            not right or not item or names.is_item(item) or len(right) > len(options[first])
        )
        if (number < first and is_heading) or (not right and names.folded(item) not in known):
            continue
        if not item:
            raise InputError(f"{path}: the option {quoted(right)} has no item.")
        key.setdefault(item, []).append(right)
    return key


def _n_known(line: Line, known: set[str]) -> int:
    return len(known.intersection(names.folded(cell) for cell in line if cell))


def _options(lines: list[Line], first_item: int) -> Line:
    """Take the line after the items, unless a later one has a heading like "key"."""
    headed = (line for line in lines if any(map(names.is_key, line[:first_item])))
    return next(headed, lines[0])
