"""How a text file is laid out, judged from its first lines: separator, titles and header."""

import csv
import io
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from itajax.data.cells import INVALID, MISSING, Codebook
from itajax.data.roles import is_id_name
from itajax.output import unquote_formula

PATTERN = "pattern"
_DELIMITERS = ",;\t| "
_SAMPLE_LINES, _SAMPLE_COLUMNS = 120, 200
_code = Codebook().of_text

# The line in which it ends, and its cells
Record = tuple[int, list[str]]


@dataclass(frozen=True)
class Layout:
    delimiter: str
    lines_before_rows: int
    names: list[str]
    note: str = ""  # What a reader of the summary should know
    # What the field's formats state about themselves
    kind: str | None = None
    n_items: int | None = None
    n_rows: int | None = None


def layout_of(text: str) -> Layout:
    return _field_format(text) or _table(text)


def _field_format(text: str) -> Layout | None:
    """Recognise the matrix, KST and SRBT formats, whose rows are strings of digits."""
    lines = [
        (n, line.strip()) for n, line in enumerate(text[: 2**16].splitlines()[:60]) if line.strip()
    ]
    if not lines:
        return None
    kind = None
    if srbt := re.match(r"#SRBT\s+\S+\s+(\w+)", lines[0][1], re.I):
        kind = srbt[1].lower()
    lines = [line for line in lines if not line[1].startswith("#")]
    texts = [text for _, text in lines]
    n_counts = 1 if kind == "relation" else 2
    if len(texts) < 1 or not all(text.isascii() and text.isdigit() for text in texts[:3]):
        return None
    # "10" and "11" look like rows, but rows all have one length.
    is_matrix = len(set(map(len, texts[:3]))) == 1 and not set("".join(texts[:2])) - {"0", "1"}
    if len(texts) <= n_counts or (not kind and (is_matrix or len(texts[0]) > 5)):
        return Layout(",", lines[0][0], [PATTERN], "Read in the matrix format.")
    counts = list(map(int, texts[:n_counts]))
    note = f"Read in the {'SRBT' if kind else 'KST'} format."
    return Layout(",", lines[n_counts][0], [PATTERN], note, kind, counts[0], counts[-1])


def _records(text: str, delimiter: str) -> list[Record]:
    """Parse the first rows that hold anything."""
    lines = islice(io.StringIO(text, newline=""), 50 * _SAMPLE_LINES)
    if delimiter == " ":
        lines = (line.strip() for line in lines)  # type: ignore[assignment]
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    records: list[Record] = []
    with suppress(csv.Error):
        for record in reader:
            if any(cells := [cell.strip() for cell in record]):
                records.append((reader.line_num, cells))
            if len(records) == _SAMPLE_LINES:
                break
    return records


def _width(records: list[Record]) -> int:
    """The commonest number of cells; of equally common ones, the first above 1."""
    counts = Counter(len(cells) for _, cells in records)
    return max(counts, key=lambda width: (counts[width], width > 1), default=0)


def _plausibility(records: list[Record]) -> float:
    """The right separator gives many rows of one width, whose cells are mostly answers."""
    if (width := _width(records)) < 2:
        return 0
    rows = [cells[-_SAMPLE_COLUMNS:] for _, cells in records if len(cells) == width]
    share = sum(_code(cell) != INVALID for row in rows[-10:] for cell in row) / sum(
        map(len, rows[-10:])
    )
    return len(rows) * (0.1 + share)


def _is_answers(cells: list[str]) -> bool:
    """Tell a row of answers from a header, in which 0 and 1 appear only as the items' numbers."""
    numbers = [int(cell) for cell in cells if cell.isascii() and cell.isdigit() and len(cell) < 6]
    from_one = len(numbers) > 1 and sorted(numbers) == list(range(1, len(numbers) + 1))
    if from_one or (len(numbers) > 2 and numbers == list(range(len(numbers)))):
        return False
    codes = list(map(_code, cells[1:] or cells))
    return min(codes) < MISSING or (INVALID not in codes and any(cells[1:]))


def _table(text: str) -> Layout:
    parsed = {delimiter: _records(text, delimiter) for delimiter in _DELIMITERS}
    delimiter = max(parsed, key=lambda mark: _plausibility(parsed[mark]))
    records = parsed[delimiter]
    if not records:
        return Layout(delimiter, 0, [])
    width = _width(records)
    full = [record for record in records if len(record[1]) == width]
    used = [any(cells[index] for _, cells in full[len(full) > 1 :]) for index in range(width)]

    def names_in(position: int) -> list[str] | None:
        """Give the row's names if it names every column in use, but perhaps that of the IDs."""
        cells, rest = (
            records[position][1],
            [c for _, c in records[position + 1 :] if len(c) == width],
        )
        if len(cells) == width - 1 and rest:
            # R writes no name above its row names.
            has_row_names = len({row[0] for row in rest}) == len(rest) and (
                len(rest) > 2 or _code(rest[-1][0]) == INVALID
            )
            is_next = len(records[position + 1][1]) == width and _is_answers(rest[0])
            if (
                has_row_names
                and is_next
                and not (is_id_name(cells[0]) or cells[0].lower() == "name")
            ):
                cells = ["", *cells]
            elif not used[-1]:
                cells = [*cells, ""]
        fits = len(cells) >= width and not any(cells[width:])
        return (
            cells[:width]
            if fits and all(c or not u for c, u in zip(cells[1:], used[1:], strict=False))
            else None
        )

    def is_metadata(position: int) -> bool:
        """Such as "Version;1;;;" above the header."""
        has_header = any(
            names_in(k) and not _is_answers(records[k][1])
            for k in range(position, min(position + 6, len(records)))
        )
        return (
            has_header
            and not any(records[position][1][2:])
            and _code(records[position][1][0]) == INVALID
        )

    def is_title(position: int) -> bool:
        """A title can be as wide as the table. Then distinct names follow it, and then answers."""
        for later in range(position + 1, min(position + 6, len(records) - 1)):
            cells = records[later][1]
            if _is_answers(cells) or any(map(str.isdigit, cells[1:])):
                break
            if (
                names_in(later)
                and len(set(cells)) == len(cells)
                and _is_answers(records[later + 1][1])
            ):
                return True
        return False

    for position, (line, cells) in enumerate(records):
        if len(cells) == width and _is_answers(cells) and not is_metadata(position):
            return _without_header(delimiter, records, position, full)
        if (names := names_in(position)) and not _is_answers(cells) and not is_title(position):
            note = f"The header is in line {line}; the lines above it were skipped." * bool(
                position
            )
            return Layout(delimiter, line, list(map(unquote_formula, names)), note)
    return Layout(delimiter, records[0][0], records[0][1])


def _without_header(
    delimiter: str, records: list[Record], position: int, full: list[Record]
) -> Layout:
    """The row at `position` holds answers, and none above it names all columns."""
    above = [record for record in records[:position] if sum(map(bool, record[1][1:]))]
    if above and all(_code(cell) == INVALID for cell in above[-1][1] if cell):
        return Layout(delimiter, *above[-1])  # A faulty header: reading will say what is wrong.
    line, first = (above or records[position:])[0]
    names, numbers = list[str](), iter(range(len(first)))
    for column in zip(*(cells for _, cells in full), strict=True):
        n_other = sum(_code(cell) == INVALID for cell in column)
        is_id = not names and len(set(column)) == len(column) and 2 * n_other > len(column)
        is_label = not any(column) or all(_code(c) >= MISSING and not c.isdigit() for c in column)
        names.append(
            ""
            if is_id or (is_label and (n_other or len(names) == len(first) - 1))
            else str(next(numbers))
        )
    # Rows above that name only a respondent are rows too.
    line = min([line, *(n for n, cells in full if names[0] == "" and n < line)])
    return Layout(delimiter, line - 1, names, "There is no header, so the items go by position.")
