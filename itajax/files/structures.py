"""Structures, bases, relations and skill maps from CSV or Parquet files."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from typing import Any, Literal, cast

import numpy as np

from itajax.data import cells
from itajax.data.arrow import table_codes
from itajax.data.codebooks import Codebook
from itajax.data.items import Items, as_names, items_of_header, match
from itajax.data.schema.shape import row_labels, skill_list
from itajax.data.tabular import Tabular
from itajax.display import quoted
from itajax.errors import InputError, option
from itajax.files.edges import read_edges
from itajax.files.kst import kind_of
from itajax.files.patterns import PatternFile
from itajax.files.tables import open_table
from itajax.output import FilePath, unquote_formula
from itajax.structures.listing import check_count
from itajax.structures.skill_map import SkillMap
from itajax.structures.structure import KnowledgeStructure, SurmiseRelation

Kind = Literal["states", "basis", "skills", "relation"]


def read_structure(path: FilePath, kind: Kind = "states") -> KnowledgeStructure:
    """Read a table of 0 and 1 under a header of item names.

    Its rows are the states, the sets of a basis, or a relation's prerequisites. A skill map has a
    column for each skill, and may name the items in a first column.
    """
    if kind == "states" and (pairs := read_edges(path)):
        return pairs.structure()
    file = open_table(path, header=True if kind == "relation" else None)
    if kind_of(file) in ("relation", "basis"):
        kind = cast(Kind, kind_of(file))
    if kind == "relation":
        return read_relation(path).structure()
    if kind not in ("states", "basis", "skills"):
        raise InputError(f"The kind must be states, basis, skills or relation, not {kind!r}.")
    if kind == "basis" and isinstance(file, PatternFile):
        file.marks = "012"
    if kind == "skills":
        skills = read_skills(path)
        with _naming(path):
            return KnowledgeStructure.from_skill_map(
                skills.needs, np.array(skills.items, object)[skills.solves]
            )
    matrix, names, _ = _read_matrix(file, None, [1, 2] if kind == "basis" else [])
    with _naming(path):
        if kind == "basis":
            return KnowledgeStructure.from_basis(matrix, names)
        if len(matrix) == len(names) and matrix.diagonal().all():
            raise InputError(
                "The empty state is missing. If this is a relation, read it with "
                f"{option('kind', 'relation')}."
            )
        return KnowledgeStructure(matrix, names)


def read_skills(path: FilePath, relation: Any = None) -> SkillMap:
    """Read a column of 0 and 1 for each skill, with a row for each way to solve an item.

    A first column, or one named like "item", may name the items. `relation` holds the
    prerequisites among the skills, as `SkillMap` takes them or as a file.
    """
    file = open_table(path)
    label = row_labels(file.head())
    if label == 0 and (fault := skill_list(file.head())):
        raise InputError(
            f"{path}: found {quoted(fault)}, but a skill map needs a column of 0 and 1 for each "
            "skill, such as the lines `item,count,carry` and `add,1,0`."
        )
    matrix, names, labels = _read_matrix(file, label)
    if isinstance(relation, str | PathLike):
        relation = read_relation(relation, items=names)
    with _naming(path):
        return SkillMap(matrix, None if label is None else labels, names, relation)


def read_as_given(
    path: FilePath,
    kind: Kind,
    skill_relation: FilePath | None = None,
    prerequisite_column: Iterable[str] = (),
    items: Iterable[object] = (),
) -> Any:
    """Like `read_structure`, but leave the states of a relation or a skill map unlisted."""
    if kind == "skills":
        skills = read_skills(path)
        if skill_relation is None:
            return skills
        relation = read_relation(skill_relation, prerequisite_column, skills.skills)
        with _naming(path):
            return skills.changed(relation=relation)
    if skill_relation:
        raise InputError(f"{option('skill_relation')} needs {option('kind', 'skills')}.")
    if kind != "relation" and (pairs := read_edges(path, prerequisite_column, items)):
        return pairs
    if kind == "relation" or kind_of(open_table(path)) == "relation":
        return read_relation(path, prerequisite_column, items)
    return read_structure(path, kind)


def read_relation(
    path: FilePath,
    prerequisite_column: str | Iterable[str] | None = None,
    items: Iterable[object] = (),
) -> SurmiseRelation:
    """Read a list of pairs, or a square table of 0 and 1 whose row is the prerequisite.

    A list has two columns, and perhaps remarks. Its header says which holds the prerequisites, and
    without a header the first does. Items that it does not mention are unrelated. A table has a
    header of item names, and a first column that holds them too labels the rows. It may then leave
    out the implied pairs.

    Args:
        prerequisite_column: In a list, the heading of the prerequisites. Or "1st" or "2nd", if the
            list has no header.
        items: The answers' items, by which a list's first pair can be told from a header.
    """
    if pairs := read_edges(path, prerequisite_column, as_names(items), least_rows=0):
        return pairs
    file = open_table(path)
    if kind_of(file) not in (None, "relation"):
        raise InputError(f"{path} says that it holds a {kind_of(file)}, not a relation.")
    head = file.head()
    first = [unquote_formula(str(cell).strip()) for cell in head.column(0).to_pylist()]
    names = [name for name in head.schema.names[1:] if name]
    labelled = bool(names) and sorted(filter(None, first)) == sorted(names)
    if (
        not labelled
        and head.schema.names[0]
        and head.num_columns > 2
        and not {*first} & {"0", "1"}
        and row_labels(head) == 0
    ):
        raise InputError(
            f"{path} is no relation: that is a square table of 0 and 1, or two columns of "
            f"prerequisites and items. If it is a skill map, pass {option('kind', 'skills')}."
        )
    matrix, items, labels = _read_matrix(file, 0 if labelled else None)
    with _naming(path):
        if labelled:
            order = match(tuple(names), tuple(labels), "the columns", "the rows")
            return SurmiseRelation.closure(matrix[order], items)
        return SurmiseRelation(matrix, items)


@contextmanager
def _naming(path: FilePath) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise type(error)(f"{path}: {error}") from None


def _read_matrix(
    file: Tabular, label: int | None, present: Sequence[int] = ()
) -> tuple[np.ndarray, Items, list[str]]:
    """Give the 0/1 cells, their columns' names, and the texts of the column of labels."""
    book = Codebook(right=present)
    path, header = file.origin, file.head().schema.names
    # knowledgespaces writes two columns before the items, and R and pandas one without a name.
    start = 2 if header[:2] == ["state_size", "state_id"] else int(not header[0])
    columns = [index for index in range(start, len(header)) if header[index] and index != label]
    unnamed = [index for index in range(start, len(header)) if not header[index]]
    names = [header[index] for index in columns]
    if not names:
        raise InputError(f"{path} has no named columns of 0 and 1.")
    parts, labels = [np.empty((0, len(names)), bool)], []
    for chunk in file.chunks():
        table, locate = chunk()
        if (
            unnamed
            and table_codes(table.select(unnamed), [book] * len(unnamed))[0].min(initial=9) < 2
        ):
            raise InputError(f"{path}: column {unnamed[0] + 1} has values but no name.")
        codes, _ = table_codes(table.select(columns), [book] * len(columns))
        # Spreadsheets save rows of nothing but separators.
        used = np.flatnonzero((codes != cells.MISSING).any(axis=1))
        if len(faults := np.argwhere(codes[used] > cells.RIGHT)):
            row, column = used[faults[0, 0]], faults[0, 1]
            value = table.column(columns[column])[row].as_py()
            place = cells.column_place(locate(int(row)), names[column])
            raise InputError(f"{place}: found {value!r}, but every cell must be 0 or 1.")
        parts.append(codes[used].astype(bool))
        check_count(sum(map(len, parts)), len(names))
        if label is not None:
            texts = table.column(label).to_pylist()
            labels += [
                unquote_formula(str(texts[row] or "").strip())
                for row in range(len(texts))
                if texts[row] not in (None, "") or row in used
            ]
            if len(labels) != sum(map(len, parts)) or "" in labels:
                raise InputError(f"{path}: every row needs an item's name and its cells.")
    with _naming(path):
        return np.concatenate(parts), items_of_header(names), labels
