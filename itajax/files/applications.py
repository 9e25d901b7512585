"""The files of spreadsheets, of statistics packages, and JSON Lines."""

import csv
import io
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pyarrow as pa

from itajax.data.tabular import HEAD_ROWS, Chunk, InMemory, Tabular
from itajax.display import listing, printable, quoted
from itajax.errors import InputError, option
from itajax.files.failures import reading
from itajax.runtime.shapes import batch_rows

STATISTICS_READERS = {".sav": "read_sav", ".zsav": "read_sav", ".por": "read_por"}
STATISTICS_READERS |= {".dta": "read_dta", ".sas7bdat": "read_sas7bdat", ".xpt": "read_xport"}


def sheet_as_csv(path: Path, sheet: str | None) -> bytes:
    """Give a worksheet as text, with a line for each of its rows."""
    from python_calamine import CalamineError, CalamineWorkbook, CellError

    def text(cell: object) -> str:
        cell = cell.value if isinstance(cell, CellError) else cell
        whole = isinstance(cell, float) and cell.is_integer()
        return " ".join(str(int(cell) if whole else cell).splitlines())  # type: ignore[call-overload]

    try:
        book = CalamineWorkbook.from_path(path)
        sheets = {k: book.get_sheet_by_name(k, load_merged_cells=False) for k in book.sheet_names}
        used = [name for name, content in sheets.items() if content.height]
        if (sheet is None and len(used) > 1) or (sheet is not None and sheet not in used):
            raise InputError(
                f"{path} has the sheets {listing(map(quoted, used))}. Name one with "
                f"{option('sheet')}."
            )
        rows = sheets[sheet or used[0]].to_python(False, preserve_errors=True) if used else []
    except CalamineError as error:
        raise InputError(f"Cannot read {path}: {printable(error)}.") from None
    lines = io.StringIO()
    skipped = min(
        (next((k for k, cell in enumerate(row) if cell != ""), len(row)) for row in rows), default=0
    )
    csv.writer(lines, lineterminator="\n").writerows(map(text, row[skipped:]) for row in rows)
    return lines.getvalue().encode()


class StatisticsFile(Tabular):
    """Values that the file declares missing are missing."""

    def __init__(self, path: Path) -> None:
        self.path, self.origin = path, str(path)

    def _read(self, start: int, n_rows: int) -> pa.RecordBatch:
        import pyreadstat

        try:
            read = getattr(pyreadstat, STATISTICS_READERS[self.path.suffix.lower()])
            frame, _ = read(self.path, row_offset=start, row_limit=n_rows)
        except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
            raise InputError(f"Cannot read {self.path}: {printable(error)}.") from None
        # These packages store whole numbers, such as IDs, as floats.
        return pa.RecordBatch.from_pandas(frame.convert_dtypes(), preserve_index=False)

    def head(self) -> pa.RecordBatch:
        return self._read(0, HEAD_ROWS)

    def chunks(self) -> Iterator[Chunk]:
        start, size = 0, batch_rows(self.head().num_columns)
        while (batch := self._read(start, size)).num_rows:
            yield partial(self.numbered, batch, start)
            start += batch.num_rows
            if batch.num_rows < size:
                break


def json_lines(path: Path) -> Tabular:
    """The fields of a nested object become columns of their own."""
    import pyarrow.json

    with reading(path):
        nested = pyarrow.json.read_json(path)
    inner = (list(f.type) if pa.types.is_struct(f.type) else [f] for f in nested.schema)
    names, table = [field.name for fields in inner for field in fields], nested.flatten()
    return InMemory(
        table.rename_columns(names) if len(set(names)) == len(names) else table, str(path)
    )
