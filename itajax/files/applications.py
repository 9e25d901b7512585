"""The files of spreadsheets and of SPSS."""

import csv
import io
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pyarrow as pa

from itajax.data.roles import SAMPLE_ROWS
from itajax.display import listing, printable, quoted
from itajax.errors import InputError, option
from itajax.files.chunks import Chunk, TableFile
from itajax.runtime.shapes import batch_rows


def sheet_as_csv(path: Path, sheet: str | None) -> bytes:
    """Give a worksheet as text, with a line for each of its rows."""
    from python_calamine import CalamineError, CalamineWorkbook

    def text(cell: object) -> str:
        whole = isinstance(cell, float) and cell.is_integer()
        return " ".join(str(int(cell) if whole else cell).splitlines())  # type: ignore[call-overload]

    try:
        book = CalamineWorkbook.from_path(path)
        used = [name for name in book.sheet_names if book.get_sheet_by_name(name).height]
        if (sheet is None and len(used) > 1) or (sheet is not None and sheet not in used):
            raise InputError(
                f"{path} has the sheets {listing(map(quoted, used))}. Name one with "
                f"{option('sheet')}."
            )
        rows = (
            book.get_sheet_by_name(sheet or used[0]).to_python(skip_empty_area=False)
            if used
            else []
        )
    except CalamineError as error:
        raise InputError(f"Cannot read {path}: {printable(error)}.") from None
    lines = io.StringIO()
    skipped = min(
        (next((k for k, cell in enumerate(row) if cell != ""), len(row)) for row in rows), default=0
    )
    csv.writer(lines, lineterminator="\n").writerows(map(text, row[skipped:]) for row in rows)
    return lines.getvalue().encode()


class SpssFile(TableFile):
    """Values that the file declares missing are missing."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def _read(self, start: int, n_rows: int) -> pa.RecordBatch:
        import pyreadstat

        try:
            frame, _ = pyreadstat.read_sav(self.path, row_offset=start, row_limit=n_rows)
        except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
            raise InputError(f"Cannot read {self.path}: {printable(error)}.") from None
        # SPSS stores whole numbers, such as IDs, as floats.
        return pa.RecordBatch.from_pandas(frame.convert_dtypes(), preserve_index=False)

    def head(self) -> pa.RecordBatch:
        return self._read(0, SAMPLE_ROWS)

    def chunks(self) -> Iterator[Chunk]:
        start, size = 0, batch_rows(self.head().num_columns)
        while (batch := self._read(start, size)).num_rows:
            yield partial(self.numbered, batch, start)
            start += batch.num_rows
            if batch.num_rows < size:
                break
