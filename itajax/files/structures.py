"""Structures, bases, relations and skill maps from CSV or Parquet files."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

import numpy as np

from itajax.data import cells
from itajax.data.arrow import table_codes
from itajax.data.items import item_names, match
from itajax.errors import InputError, option
from itajax.files.responses import open_table
from itajax.output import FilePath, unquote_formula
from itajax.structures.listing import check_count
from itajax.structures.relation import SurmiseRelation
from itajax.structures.structure import KnowledgeStructure

Kind = Literal["states", "basis", "skills", "relation"]


def read_structure(path: FilePath, kind: Kind = "states") -> KnowledgeStructure:
    """Read a table of 0 and 1 under a header of item names.

    Its rows are the states, the sets of a basis, or a relation's prerequisites. A skill map has the
    items in its first column and a column for each skill.
    """
    if kind == "relation":
        return read_relation(path).structure()
    if kind not in ("states", "basis", "skills"):
        raise InputError(f"The kind must be states, basis, skills or relation, not {kind!r}.")
    matrix, names, labels = _read_matrix(path, labelled=kind == "skills")
    with _naming(path):
        if kind == "skills":
            return KnowledgeStructure.from_skill_map(matrix, labels)
        if kind == "basis":
            return KnowledgeStructure.from_basis(matrix, names)
        if len(matrix) == len(names) and matrix.diagonal().all():
            raise InputError(
                "The empty state is missing. If this is a relation, read it with "
                f"{option('kind', 'relation')}."
            )
        return KnowledgeStructure(matrix, names)


def read_as_given(path: FilePath, kind: Kind) -> KnowledgeStructure | SurmiseRelation:
    """Like `read_structure`, but leave a relation's states unlisted."""
    return read_relation(path) if kind == "relation" else read_structure(path, kind)


def read_relation(path: FilePath) -> SurmiseRelation:
    """Read a square table of 0 and 1 under a header of item names, the row being the prerequisite.

    A first column that holds the items' names labels the rows.
    """
    head = open_table(path).head()
    first = [unquote_formula(str(cell).strip()) for cell in head.column(0).to_pylist()]
    labelled = head.num_columns != head.num_rows and set(first) <= set(head.schema.names[1:])
    matrix, names, labels = _read_matrix(path, labelled)
    with _naming(path):
        if labelled:
            items, rows = item_names(names, len(names)), item_names(labels, len(labels))
            matrix = matrix[match(items, rows, "the columns", "the rows")]
        return SurmiseRelation(matrix, names)


@contextmanager
def _naming(path: FilePath) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise type(error)(f"{path}: {error}") from None


def _read_matrix(path: FilePath, labelled: bool) -> tuple[np.ndarray, list, list[str]]:
    """Give the 0/1 cells, their columns' names, and the first column's texts if it holds labels."""
    file = open_table(path)
    header = file.head().schema.names
    columns = [index for index in range(labelled, len(header)) if header[index]]
    unnamed = [index for index in range(labelled, len(header)) if not header[index]]
    names = [header[index] for index in columns]
    if not names:
        raise InputError(f"{path} has no named columns of 0 and 1.")
    parts, labels = [np.empty((0, len(names)), bool)], []
    for chunk in file.chunks():
        table, locate = chunk()
        if unnamed and table_codes(table.select(unnamed), cells.Codebook())[0].min(initial=9) < 2:
            raise InputError(f"{path}: column {unnamed[0] + 1} has values but no name.")
        codes, _ = table_codes(table.select(columns), cells.Codebook())
        # Spreadsheets save rows of nothing but separators.
        used = np.flatnonzero((codes != cells.MISSING).any(axis=1))
        if len(faults := np.argwhere(codes[used] > cells.RIGHT)):
            row, column = used[faults[0, 0]], faults[0, 1]
            value = table.column(columns[column])[row].as_py()
            place = cells.column_place(locate(row), names[column])
            raise InputError(f"{place}: found {value!r}, but every cell must be 0 or 1.")
        parts.append(codes[used].astype(bool))
        check_count(sum(map(len, parts)), len(names))
        if labelled:
            texts = table.column(0).to_pylist()
            labels += [
                unquote_formula(str(texts[row] or "").strip())
                for row in range(len(texts))
                if texts[row] not in (None, "") or row in used
            ]
            if len(labels) != sum(map(len, parts)) or "" in labels:
                raise InputError(f"{path}: every row needs an item's name and its cells.")
    # Items without names are written as 0, 1, 2, ...
    positions = list(range(len(names)))
    return np.concatenate(parts), positions if names == list(map(str, positions)) else names, labels
