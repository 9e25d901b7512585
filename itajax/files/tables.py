"""Opening a file of any kind as a stream of table chunks."""

from pathlib import Path

from itajax.data.schema.shape import pattern_column
from itajax.data.tabular import Tabular
from itajax.errors import InputError
from itajax.files import applications
from itajax.files.delimited import DelimitedFile
from itajax.files.failures import reading
from itajax.files.patterns import PatternFile
from itajax.output import FilePath

_SPREADSHEETS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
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
) -> Tabular:
    file = _open(Path(path).expanduser(), sheet, encoding, header)
    column = 0 if getattr(file, "stated", None) else pattern_column(file.head())
    table = file if column is None else PatternFile(file, column)
    given = {"sheet": sheet, "encoding": encoding, "header": header}
    table.call = (
        "read_responses",
        repr(str(path)),
        {k: x for k, x in given.items() if x is not None},
    )
    return table


def _open(
    path: Path, sheet: str | None, encoding: str | None, header: bool | int | None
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
    if suffix in applications.STATISTICS_READERS:
        return applications.StatisticsFile(path)
    if {".jsonl", ".ndjson"} & {name.lower() for name in path.suffixes[-2:]}:
        return applications.json_lines(path)
    if suffix in _SPREADSHEETS:
        return DelimitedFile(path, "utf_8", header, applications.sheet_as_csv(path, sheet))
    for suffixes, kind in _UNREAD.items():
        if suffix in suffixes:
            raise InputError(f"Cannot read {path}: it is {kind}")
    return DelimitedFile(path, encoding, header)
