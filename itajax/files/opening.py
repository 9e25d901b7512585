"""A file of answers and its options, before any decoding."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from itajax.data.options import Options
from itajax.data.tabular import Tabular
from itajax.errors import InputError
from itajax.files.keys import read_keys
from itajax.files.kst import kind_of
from itajax.files.tables import open_table
from itajax.output import FilePath


def opened(path: FilePath, given: dict[str, Any]) -> tuple[Tabular, Options]:
    given = dict(given)
    of_file = {name: given.pop(name, None) for name in ("sheet", "encoding", "header")}
    key = given.get("key")
    is_key_a_file = isinstance(key, os.PathLike) or (
        isinstance(key, str) and Path(key).expanduser().is_file()
    )
    if is_key_a_file:
        given["key"] = os.fspath(given["key"])
    options = Options(**given)
    table = open_table(path, **of_file, options=options)
    if kind_of(table) not in (None, "data"):
        raise InputError(f"{path} says that it holds a {kind_of(table)}, not answers.")
    if is_key_a_file:
        table.files += (Path(given["key"]).expanduser().absolute(),)
        options = replace(options, keys_in_file=read_keys(given["key"], table, options.turned))
    return table, options
