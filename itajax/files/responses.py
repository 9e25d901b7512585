"""Answers from a file."""

from collections.abc import Sequence
from typing import Unpack

from itajax.data.decoding import table_source
from itajax.data.options import TableOptions
from itajax.data.responses import Responses
from itajax.files.opening import opened
from itajax.output import FilePath


def read_responses(
    path: FilePath,
    *,
    items: Sequence[str] | None = None,
    ids: str | None = None,
    weights: str | None = None,
    header: bool | int | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    **options: Unpack[TableOptions],
) -> Responses:
    """Open a table of answers: text, Parquet, a spreadsheet, SPSS, Stata, SAS or JSON Lines.

    Where more than one reading is plausible, the error gives the complete call for each. Only the
    first rows are read now. The others stream, and are checked, each time they are used. Logs,
    spreadsheets and JSON Lines are read at once.

    Args:
        path: A file, or a folder of Parquet parts. CSV may be compressed (.gz, .bz2, .zst).
        items: The columns to use, or in a log the items. Names may hold the wildcards * and ?.
        ids: The column of IDs.
        weights: The column of weights.
        header: Whether a text file or a sheet has a header, or the number of its line.
        sheet: The worksheet, if several are in use.
        encoding: Of the file's text, if that is neither Unicode nor Western European.
        **options: As `Responses` takes them. `key` may also be a file.
    """
    given = {"items": items, "ids": ids, "weights": weights, **options}
    file = {"header": header, "sheet": sheet, "encoding": encoding}
    return Responses.from_source(table_source(*opened(path, given | file)))
