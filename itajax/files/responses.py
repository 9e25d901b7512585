"""Answers from a file."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from itajax.data.cells import Batch, Codebook
from itajax.data.columns import Columns, Roles
from itajax.data.items import item_names
from itajax.data.responses import Responses
from itajax.data.sources import PendingBatch, Source
from itajax.errors import InputError
from itajax.files.chunks import Chunk, TableFile, reading
from itajax.output import FilePath


def read_responses(
    path: FilePath,
    *,
    items: Sequence[str] | None = None,
    ids: str | None = None,
    weights: str | None = None,
    missing: object = (),
    ignore: Sequence[str] = (),
) -> Responses:
    """Open a CSV or Parquet file with a row for each respondent and a column for each item.

    Only the first rows are read now. The others stream, and are checked, each time they are used.

    Args:
        path: The file. CSV may be compressed (.gz, .bz2, .zst).
        items: The columns to use; by default all but plain IDs and labels.
        ids: The column of IDs, if it is not found by itself.
        weights: The column that says for how many respondents each row counts.
        missing: Further values that stand for a missing answer, such as `[9, -1]`.
        ignore: Columns to leave out.
    """
    file = open_table(path)
    columns = Columns(file.head(), Roles(items, ids, weights, ignore), Codebook(missing), str(path))

    def decode(chunk: Chunk) -> Batch:
        return columns.decode(*chunk())

    def batches() -> Iterator[PendingBatch]:
        return (partial(decode, chunk) for chunk in file.chunks())

    names = item_names(columns.items, len(columns.items))
    return Responses.from_source(Source(names, batches, columns.id_name, columns.labels))


def open_table(path: FilePath) -> TableFile:
    path = Path(path).expanduser()
    if path.exists() and not path.is_file():
        raise InputError(f"Cannot read {path}: it is a folder or a pipe, not a file.")
    with reading(path), path.open("rb") as file:
        is_parquet = file.read(4) == b"PAR1" and path.suffix.lower() != ".csv"
    if is_parquet or path.suffix.lower() == ".parquet":
        from itajax.files.parquet import ParquetFile

        return ParquetFile(path)
    from itajax.files.delimited import DelimitedFile

    return DelimitedFile(path)
