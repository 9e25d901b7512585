"""Structures, bases, relations and skill maps from CSV or Parquet files."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Literal, cast

import numpy as np

from itajax.data import cells
from itajax.data.arrow import table_codes
from itajax.data.items import Items, items_of_header, match
from itajax.data.schema.shape import has_row_labels, skill_list
from itajax.data.tabular import Tabular
from itajax.display import quoted
from itajax.errors import InputError, option
from itajax.files.kst import kind_of
from itajax.files.patterns import PatternFile
from itajax.files.tables import open_table
from itajax.output import FilePath, unquote_formula
from itajax.structures.listing import check_count
from itajax.structures.structure import KnowledgeStructure, SurmiseRelation

Kind = Literal["states", "basis", "skills", "relation"]


def read_structure(path: FilePath, kind: Kind = "states") -> KnowledgeStructure:
    """Read a table of 0 and 1 under a header of item names.

    Its rows are the states, the sets of a basis, or a relation's prerequisites. A skill map has a
    column for each skill, and may name the items in a first column.
    """
    file = open_table(path)
    if kind_of(file) in ("relation", "basis"):
        kind = cast(Kind, kind_of(file))
    if kind == "relation":
        return read_relation(path).structure()
    if kind not in ("states", "basis", "skills"):
        raise InputError(f"The kind must be states, basis, skills or relation, not {kind!r}.")
    if kind == "basis" and isinstance(file, PatternFile):
        file.marks = "012"
    is_labelled = kind == "skills" and has_row_labels(file.head())
    if is_labelled and (fault := skill_list(file.head())):
        raise InputError(
            f"{path}: found {quoted(fault)}, but a skill map needs a column of 0 and 1 for each "
            "skill, such as the lines `item,count,carry` and `add,1,0`."
        )
    matrix, names, labels = _read_matrix(file, is_labelled, [1, 2] if kind == "basis" else [])
    with _naming(path):
        if kind == "skills":
            return KnowledgeStructure.from_skill_map(matrix, labels if is_labelled else None)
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
    return (
        read_relation(path)
        if "relation" in (kind, kind_of(open_table(path)))
        else read_structure(path, kind)
    )


def read_relation(path: FilePath) -> SurmiseRelation:
    """Read a square table of 0 and 1 under a header of item names, the row being the prerequisite.

    A first column that holds the items' names labels the rows. Such a table may leave out the
    implied pairs, as knowledgespaces does.
    """
    file = open_table(path)
    if kind_of(file) not in (None, "relation"):
        raise InputError(f"{path} says that it holds a {kind_of(file)}, not a relation.")
    head = file.head()
    first = [unquote_formula(str(cell).strip()) for cell in head.column(0).to_pylist()]
    names = [name for name in head.schema.names[1:] if name]
    labelled = bool(names) and sorted(filter(None, first)) == sorted(names)
    matrix, items, labels = _read_matrix(file, labelled)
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
    file: Tabular, labelled: bool, present: Sequence[int] = ()
) -> tuple[np.ndarray, Items, list[str]]:
    """Give the 0/1 cells, their columns' names, and the first column's texts if it holds labels."""
    book = cells.Codebook(right=present)
    path, header = file.origin, file.head().schema.names
    # knowledgespaces writes two columns before the items, and R and pandas one without a name.
    start = 2 if header[:2] == ["state_size", "state_id"] else int(labelled or not header[0])
    columns = [index for index in range(start, len(header)) if header[index]]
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
    with _naming(path):
        return np.concatenate(parts), items_of_header(names), labels
