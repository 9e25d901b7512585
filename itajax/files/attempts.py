"""A practice log from a file, and the map of its items' skills."""

import os
from collections import defaultdict
from itertools import dropwhile
from pathlib import Path
from typing import Unpack

from itajax.data.attempts import Attempts
from itajax.data.options import AttemptOptions
from itajax.data.practice.skills import ItemSkills
from itajax.data.schema import names
from itajax.errors import InputError
from itajax.files.edges import NOTHING
from itajax.files.opening import opened
from itajax.files.structures import read_skills
from itajax.files.tables import text_rows
from itajax.output import FilePath, unquote_formula


def read_attempts(
    path: FilePath,
    *,
    skills: ItemSkills | FilePath | None = None,
    header: bool | int | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    **options: Unpack[AttemptOptions],
) -> Attempts:
    """Read a practice log from any file that `read_responses` takes, or a folder of Parquet parts.

    A large log waits in a temporary file. The options are those of `Attempts`.

    Args:
        skills: Also a file: a column of items beside one of their skills, or a Q-matrix.
    """
    file = {"header": header, "sheet": sheet, "encoding": encoding}
    table, settled = opened(path, dict(options) | file)
    if isinstance(skills, str | os.PathLike):
        table.call = *table.call[:2], {"skills": os.fspath(skills)} | table.call[2]
        table.files += (Path(skills).expanduser().absolute(),)
        skills = _read_item_skills(skills)
    return Attempts.from_table(table, settled, skills)


def _read_item_skills(path: FilePath) -> ItemSkills:
    """A list has a line for each skill of each item, under a header that says which is which."""
    rows = list(dropwhile(lambda row: sum(map(bool, row)) < 2, text_rows(path)))
    header = rows[0] if rows else []
    skills = [k for k, name in enumerate(header) if names.is_skill(name)]
    items = [k for k, name in enumerate(header) if names.is_item(name) and k not in skills]
    items = items or [k for k in range(len(header)) if k not in skills]
    if len(skills) != 1 or len(items) != 1 or {row[skills[0]] for row in rows[1:]} <= {"0", "1"}:
        if len(header) == 2 and not any({row[k] for row in rows[1:]} <= {"0", "1"} for k in (0, 1)):
            raise InputError(f"{path}: a list of items' skills needs the header `item,skill`.")
        return read_skills(path)
    by_item = defaultdict(list)
    for row in rows[1:]:
        if row[skills[0]].lower() not in ("", *NOTHING):
            by_item[unquote_formula(row[items[0]])].append(unquote_formula(row[skills[0]]))
    return by_item
