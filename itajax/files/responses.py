"""Answers from a file."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from itajax.data.cells import Batch, Codebook
from itajax.data.columns import Columns
from itajax.data.items import items_of_header
from itajax.data.responses import Responses
from itajax.data.roles import Roles
from itajax.data.sources import PendingBatch, Source
from itajax.data.weights import checked_kind
from itajax.errors import InputError
from itajax.files.chunks import Chunk, TableFile
from itajax.files.long import long_columns, long_source
from itajax.files.tables import open_table
from itajax.output import FilePath


def read_responses(
    path: FilePath,
    *,
    items: Sequence[str] | None = None,
    ids: str | None = None,
    weights: str | None = None,
    weight_kind: str | None = None,
    missing: object = (),
    ignore: Sequence[str] = (),
    item_column: str | None = None,
    answer_column: str | None = None,
    repeats: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> Responses:
    """Open a table of answers: delimited text, Parquet, a spreadsheet, SPSS, KST or SRBT.

    Only the first rows are read now. The others stream, and are checked, each time they are used.
    Spreadsheets, and tables with a row for each answer, are read at once.

    Args:
        path: A file, or a folder of Parquet parts. CSV may be compressed (.gz, .bz2, .zst).
        items: The columns to use; by default all but plain IDs and labels.
        ids: The column of IDs, if it is not found by itself.
        weights: The column of weights.
        weight_kind: "counts" or "survey", as `Responses` takes it.
        missing: Further values that stand for a missing answer, such as `[9, -1]`.
        ignore: Columns to leave out.
        item_column: With a row for each answer, the column that names the item.
        answer_column: With a row for each answer, the column of 0 and 1.
        repeats: With a row for each answer, which attempt counts: "first", "last" or "best".
        sheet: The worksheet, if several are in use.
        encoding: Of a text file, if it is neither Unicode nor Western European.
    """
    long = item_column, answer_column, repeats
    return responses_from(
        open_table(path, sheet, encoding),
        Roles(items, ids, weights, ignore, weight_kind),
        missing,
        *long,
    )


def responses_from(
    file: TableFile,
    roles: Roles,
    missing: object = (),
    item_column: str | None = None,
    answer_column: str | None = None,
    repeats: str | None = None,
) -> Responses:
    path, codebook = file.path, Codebook(missing)
    roles = replace(roles, weights=roles.weights or file.weights)
    notes = (file.layout.note,) * bool(file.layout.note)
    if file.layout.kind not in (None, "data"):
        raise InputError(f"{path} says that it holds a {file.layout.kind}, not answers.")
    if long := long_columns(file, roles, item_column, answer_column, codebook):
        source = long_source(file, long, roles, repeats, codebook)
        return Responses.from_source(replace(source, notes=notes + source.notes))
    columns = Columns(file.head(), roles, codebook, str(path), drop_blank_rows=True)

    def decode(chunk: Chunk) -> Batch:
        return columns.decode(*chunk())

    def batches() -> Iterator[PendingBatch]:
        return (partial(decode, chunk) for chunk in file.chunks())

    names, others = (
        items_of_header(columns.items),
        (columns.id_name, columns.labels, columns.weight_name),
    )
    kind = checked_kind(roles.weight_kind, columns.weight_name is not None)
    source = Source(names, batches, *others, notes, file.is_shared, weight_kind=kind)
    return Responses.from_source(source)
