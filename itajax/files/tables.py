"""Opening a file of any kind as a stream of table chunks."""

from collections.abc import Iterator
from itertools import compress, islice, zip_longest
from pathlib import Path

from itajax.data.arrow import as_text
from itajax.data.options import Options
from itajax.data.schema.shape import pattern_column
from itajax.data.tabular import Tabular
from itajax.errors import InputError
from itajax.files import spreadsheets, statistics
from itajax.files.delimited import DelimitedFile
from itajax.files.failures import reading
from itajax.files.patterns import PatternFile
from itajax.output import FilePath

_AS_CSV = "Save the table as CSV."
_UNREAD = {
    (".rds", ".rda", ".rdata"): "an R data file. In R, save the table with write.csv.",
    (".feather", ".arrow", ".orc", ".avro"): "a columnar file of another kind. Save it as Parquet.",
    (".zip", ".7z", ".rar", ".tar", ".tgz", ".xz"): "an archive. Unpack it, and name the table.",
    (".json",): "a JSON document. Save it as JSON Lines (.jsonl) or as CSV.",
    (".pkl", ".pickle", ".npy", ".npz", ".h5", ".hdf5", ".mat"): f"a file of arrays. {_AS_CSV}",
    (".db", ".sqlite", ".sqlite3", ".duckdb", ".mdb", ".accdb"): f"a database. {_AS_CSV}",
    (".pdf", ".doc", ".docx", ".html", ".htm", ".xml", ".numbers"): f"a document. {_AS_CSV}",
}


def open_table(
    path: FilePath,
    sheet: str | None = None,
    encoding: str | None = None,
    header: bool | int | None = None,
    options: Options | None = None,
) -> Tabular:
    """The `options` win over what a statistics package's file declares."""
    file = _open(Path(path).expanduser(), sheet, encoding, header, options)
    column = 0 if getattr(file, "stated", None) else pattern_column(file.head())
    table = file if column is None else PatternFile(file, column)
    given = {"sheet": sheet, "encoding": encoding, "header": header}
    table.call = (
        "read_responses",
        repr(str(path)),
        {k: x for k, x in given.items() if x is not None},
    )
    table.files = (Path(path).expanduser().absolute(),)
    return table


def text_rows(path: FilePath, most: int | None = None) -> list[list[str]]:
    """Give all cells of a small file, its header included, without empty rows and columns.

    Rows may differ in length, as remarks and trailing separators leave them.
    """
    file = _open(Path(path).expanduser(), None, None, False, None)
    rows = file.ragged_rows() if isinstance(file, DelimitedFile) else _named_rows(file)
    columns = list(zip_longest(*islice(filter(any, rows), most), fillvalue=""))
    return list(map(list, zip(*compress(columns, map(any, columns)), strict=True)))


def _named_rows(file: Tabular) -> Iterator[list[str]]:
    yield file.head().schema.names
    for chunk in file.chunks():
        columns = (as_text(column).to_pylist() for column in chunk()[0].columns)
        yield from map(list, zip(*columns, strict=True))


def _open(
    path: Path,
    sheet: str | None,
    encoding: str | None,
    header: bool | int | None,
    options: Options | None,
) -> Tabular:
    if path.is_dir():
        from itajax.files.parts import PartsFolder

        return PartsFolder(path)
    if path.exists() and not path.is_file():
        raise InputError(f"Cannot read {path}: it is a pipe or a device, not a file.")
    with reading(path), path.open("rb") as file:
        start, suffix = file.read(4), path.suffix.lower()
    if suffix == ".parquet" or (start == b"PAR1" and suffix != ".csv"):
        from itajax.files.parquet import ParquetFile

        return ParquetFile(path)
    if suffix in statistics.READERS:
        return statistics.StatisticsFile(path, encoding, options or Options())
    if {".jsonl", ".ndjson"} & {name.lower() for name in path.suffixes[-2:]}:
        from itajax.files.json_lines import json_lines

        return json_lines(path)
    if suffix in spreadsheets.SUFFIXES:
        return DelimitedFile(path, "utf_8", header, spreadsheets.sheet_as_csv(path, start, sheet))
    for suffixes, kind in _UNREAD.items():
        if suffix in suffixes:
            raise InputError(f"Cannot read {path}: it is {kind}")
    return DelimitedFile(path, encoding, header)
