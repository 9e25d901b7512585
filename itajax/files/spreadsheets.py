"""A worksheet, as the text that it would be saved as."""

import csv
import io
from pathlib import Path

from itajax.display import listing, printable, quoted
from itajax.errors import InputError, option

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
# Every workbook starts as a ZIP archive does, or as the older compound file.
_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def sheet_as_csv(path: Path, start: bytes, sheet: str | None) -> bytes:
    """Give a line for each row. `start` holds the file's first bytes."""
    from python_calamine import CalamineError, CellError

    def text(cell: object) -> str:
        cell = cell.value if isinstance(cell, CellError) else cell
        cell = int(cell) if isinstance(cell, float) and cell.is_integer() else cell
        return " ".join(str(cell).splitlines())

    if not start.startswith(_SIGNATURES):
        raise InputError(
            f"Cannot read {path}: it is no workbook, whatever its name says. If it is a table in "
            "text, end its name in .txt. If not, open it in a spreadsheet and save it as CSV."
        )
    try:
        rows = _rows(path, sheet)
    except CalamineError as error:
        raise InputError(f"Cannot read {path}: {printable(error)}.") from None
    lines = io.StringIO()
    skipped = min(
        (next((k for k, cell in enumerate(row) if cell != ""), len(row)) for row in rows), default=0
    )
    csv.writer(lines, lineterminator="\n").writerows(map(text, row[skipped:]) for row in rows)
    return lines.getvalue().encode()


def _rows(path: Path, sheet: str | None) -> list[list]:
    """A hidden sheet is read only if it is named, or if no other is in use."""
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    book = CalamineWorkbook.from_path(path)
    sheets = {k: book.get_sheet_by_name(k, load_merged_cells=False) for k in book.sheet_names}
    visible = {x.name for x in book.sheets_metadata if x.visible == SheetVisibleEnum.Visible}
    used = [name for name, content in sheets.items() if content.height]
    if sheet is None:
        chosen = [name for name in used if name in visible] or used
    else:
        chosen = [sheet] if sheet in used else []
    if len(chosen) > 1 or (sheet is not None and not chosen):
        raise InputError(
            f"{path} has the sheets {listing(map(quoted, chosen or used))}. Name one with "
            f"{option('sheet')}."
        )
    return sheets[chosen[0]].to_python(False, preserve_errors=True) if chosen else []
