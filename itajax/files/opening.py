"""A file of answers and its options, before any decoding."""

import os
from pathlib import Path
from typing import Any

from itajax.data.arrow import as_text
from itajax.data.options import Options
from itajax.data.tabular import Tabular
from itajax.errors import InputError
from itajax.files.kst import kind_of
from itajax.files.tables import open_table
from itajax.output import FilePath


def opened(path: FilePath, given: dict[str, Any]) -> tuple[Tabular, Options]:
    given = dict(given)
    table = open_table(path, *(given.pop(name, None) for name in ("sheet", "encoding", "header")))
    if kind_of(table) not in (None, "data"):
        raise InputError(f"{path} says that it holds a {kind_of(table)}, not answers.")
    key = given.get("key")
    if isinstance(key, os.PathLike) or (isinstance(key, str) and Path(key).expanduser().is_file()):
        given["key"], table.call[2]["key"] = _read_key(key), os.fspath(key)
    return table, Options(**given)


def _read_key(path: FilePath) -> dict[str, str]:
    """Take two rows or two columns: the items, and their right options."""
    table = open_table(path, header=False)
    batches = (chunk()[0] for chunk in table.chunks())
    columns = ([as_text(cells).to_pylist() for cells in batch.columns] for batch in batches)
    rows = [row for some in columns for row in zip(*some, strict=True) if any(row)]
    rows = [tuple(table.head().schema.names), *rows] if table.has_header else rows
    if rows and len(rows[0]) == 2 and (len(rows) != 2 or len(rows[0][1]) <= len(rows[1][1])):
        is_titled = len(rows[0][1]) > max((len(row[1]) for row in rows[1:]), default=99)
        return dict(rows[is_titled:])
    if len(rows) != 2:
        raise InputError(
            f"{path}: a key has two rows or two columns: the items, and their right options."
        )
    return dict(zip(*rows, strict=True))
