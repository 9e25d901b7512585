"""Writing the field's text formats, which R's kstIO reads too."""

from typing import Any, Literal

import numpy as np

from itajax.data.responses import Responses, as_responses
from itajax.errors import InputError
from itajax.output import FilePath, atomic_file, check_not_inputs, csv_text
from itajax.structures.matrices import compose
from itajax.structures.structure import KnowledgeStructure, SurmiseRelation

FORMATS = ("csv", "matrix", "kst", "srbt", "edges")


def write(
    subject: Any,
    path: FilePath,
    format: Literal["csv", "matrix", "kst", "srbt", "edges"] = "csv",
    *,
    basis: bool = False,
) -> None:
    """Write answers, a structure or a relation as rows of 0 and 1. Only CSV keeps the items' names.

    With `basis`, write a knowledge space's basis in place of its states. The format "edges" lists
    a relation's pairs by name.
    """
    if format not in FORMATS:
        raise InputError(f"The format must be one of {', '.join(FORMATS)}, not {format!r}.")
    if format == "edges":
        if not isinstance(subject, SurmiseRelation):
            raise InputError("Only a SurmiseRelation can be written as a list of pairs.")
        subject.to_edge_list(path)
        return
    check_not_inputs([path], subject.files if isinstance(subject, Responses) else ())
    kind, rows = _rows(subject, basis)
    if kind == "relation" and format == "kst":
        raise InputError("The KST format holds no relations. Use csv, matrix or srbt.")
    counts = [rows.shape[1]] if kind == "relation" else [rows.shape[1], len(rows)]
    title = f"#SRBT v2.0 {kind}" + " ASCII" * (kind not in ("basis", "relation"))
    head = {"matrix": [], "kst": counts, "srbt": [title, *counts]}.get(format, [])
    if kind == "basis" and format == "srbt":
        # 1 marks the items for which the state is minimal: those that no smaller one has.
        is_smaller = ~compose(~rows, rows.T) & ~np.eye(len(rows), dtype=bool)
        rows = rows.view(np.uint8) + compose(is_smaller, rows)
    step = 2 if format == "csv" else 1
    text = np.full((len(rows), step * rows.shape[1] + 2 - step), ord(","), np.uint8)
    text[:, :-1:step], text[:, -1] = rows.view(np.uint8) + ord("0"), ord("\n")
    with atomic_file(path) as file:
        if format == "csv":
            file.write(csv_text(_items(subject), []).encode())
        file.write("".join(f"{line}\n" for line in head).encode() + text.tobytes())


def _items(subject: Any) -> Any:
    is_structure = isinstance(subject, SurmiseRelation | KnowledgeStructure)
    return (subject if is_structure else as_responses(subject)).items


def _rows(subject: Any, basis: bool) -> tuple[str, np.ndarray]:
    if isinstance(subject, KnowledgeStructure):
        kind = "basis" if basis else "space" if subject.is_space else "structure"
        return kind, subject.basis() if basis else subject.states
    if basis:
        raise InputError("Only a KnowledgeStructure has a basis to write.")
    if isinstance(subject, SurmiseRelation):
        return "relation", subject.matrix
    responses = as_responses(subject)
    batches = list(responses.map(lambda batch: batch))
    if not all(batch.complete and batch.weights is None for batch in batches):
        raise InputError("These formats hold neither missing answers nor weights. Use to_frame().")
    empty = np.empty((0, len(responses.items)), np.uint8)
    return "data", np.concatenate([empty, *(batch.codes for batch in batches)])
