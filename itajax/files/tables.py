"""Opening a file of any kind as a stream of table chunks."""

from pathlib import Path

from itajax.errors import InputError
from itajax.files.chunks import TableFile, reading
from itajax.files.delimited import DelimitedFile
from itajax.files.patterns import PatternFile, pattern_column
from itajax.output import FilePath

_SPREADSHEETS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def open_table(path: FilePath, sheet: str | None = None, encoding: str | None = None) -> TableFile:
    file = _open(Path(path).expanduser(), sheet, encoding)
    column = pattern_column(file)
    return file if column is None else PatternFile(file, column)


def _open(path: Path, sheet: str | None, encoding: str | None) -> TableFile:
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
    if suffix in (".sav", ".zsav"):
        from itajax.files.applications import SpssFile

        return SpssFile(path)
    if suffix in _SPREADSHEETS:
        from itajax.files.applications import sheet_as_csv

        return DelimitedFile(path, "utf_8", sheet_as_csv(path, sheet))
    return DelimitedFile(path, encoding)
