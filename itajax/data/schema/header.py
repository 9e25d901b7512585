"""The separator and the header of a text table, judged from its first lines."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import lru_cache
from itertools import count, islice, pairwise, takewhile
from types import MappingProxyType
from typing import NamedTuple

from itajax.data.cells import INVALID, MISSING, as_number
from itajax.data.codebooks import Codebook
from itajax.data.schema.names import is_full_marks, is_person
from itajax.errors import InputError, option
from itajax.output import unquote_formula

_DELIMITERS = ",;\t| "
_SAMPLE_ROWS, _SAMPLE_COLUMNS, _MOST_LABEL_ROWS = 120, 200, 8
# The first lines are judged cell by cell, and hold few distinct texts.
_code = lru_cache(1024)(Codebook().of_text)

Row = list[str]


class Header(NamedTuple):
    delimiter: str
    lines_before_rows: int
    names: Row
    is_present: bool = True
    note: str = ""
    full_marks: Mapping[str, float] = MappingProxyType({})  # By the names of their columns


def header_of(text: str, header: bool | int | None, delimiter: str | None) -> Header:
    """`header` says whether there is one, or in which line."""
    delimiter, rows = _best_split(text, delimiter or _DELIMITERS)
    if not rows:
        return Header(delimiter, 0, [])
    width = _width(list(rows.values()))
    full = [row for row in rows.values() if len(row) == width]
    columns = list(zip(*full[min(len(full) // 2, _MOST_LABEL_ROWS) :], strict=True))
    if len(rows) == 1 and min(map(_code, full[0])) >= MISSING:  # A header, and no rows yet
        columns = [("0",)] * width
    judges = list(map(_judge, columns[:_SAMPLE_COLUMNS]))
    unlike = {n for n, row in rows.items() if len(row) != width or _is_unlike(row, judges)}
    # A line of full marks looks like a respondent's, but may stand between those of a header.
    unlike |= {n for n, later in pairwise(rows) if later in unlike and _gives_full_marks(rows[n])}
    # Titles and headers come before the first row that is like the others and no short remark.
    top = takewhile(lambda n: n in unlike or not any(rows[n][min(width - 1, 2) :]), rows)
    above = [n for n in top if n in unlike and (any(rows[n][1:]) or width == 1)]
    named = {n: names for n in above if (names := _names(rows[n], columns))}
    for n in list(named)[1:]:  # Taking a respondent for a second header would lose them.
        is_short = width <= 3 and any(map(is_person, named[min(named)]))
        if is_short or not _is_plainly_text(rows[n], judges, len(full)):
            named = {line: names for line, names in named.items() if line < n}
    if header is False or (header is None and not above):
        start = next((n for n in rows if len(rows[n]) == width), 1)
        note = "There is no header, so the items go by position."
        return Header(delimiter, start - 1, _positions(full), False, note)
    if header is not None and header is not True:
        if (line := header) not in list(rows):
            raise InputError(
                f"{option('header')} must be the number of a line with names, counted from 1."
            )
    elif named:  # Of several, the others hold the items' texts, unless they are short titles.
        line = min(named, key=lambda n: _unfitness(named[n])) if width > 3 else max(named)
    else:
        line = above[-1] if above and header is None else next(iter(rows))
    last = max([line, *(n for n in named if n <= line + _MOST_LABEL_ROWS)])
    note = f"The header is in line {line}, and the answers start after line {last}."
    names, full_marks = _with_marks(list(map(unquote_formula, named.get(line, rows[line]))))
    nearest_first = sorted(rows, key=lambda n: abs(n - line))[1:]
    others = [rows[n] for n in nearest_first if n <= last and len(rows[n]) == len(names)]
    names = _told_apart(names, [row for row in others if not _gives_full_marks(row)])
    for row in filter(_gives_full_marks, others):
        full_marks |= {k: x for k, cell in zip(names, row, strict=True) if (x := as_number(cell))}
    return Header(
        delimiter, last, names, True, "" if last == next(iter(rows)) else note, full_marks
    )


def _best_split(text: str, delimiters: str) -> tuple[str, dict[int, Row]]:
    parsed = {each: _rows(text, each) for each in delimiters}
    # Names and options have spaces in them, so spaces separate only where nothing else does.
    if any(_is_rectangle(rows) for mark, rows in parsed.items() if mark != " "):
        parsed.pop(" ", None)
    best = max(parsed, key=lambda mark: _plausibility(list(parsed[mark].values())))
    return best, parsed[best]


def _rows(text: str, delimiter: str) -> dict[int, Row]:
    """Parse the first rows that hold anything, by the line in which each ends."""
    lines = islice(io.StringIO(text, newline=""), 50 * _SAMPLE_ROWS)
    stripped = (line.strip() if delimiter == " " else line for line in lines)
    reader, rows = (
        csv.reader(stripped, delimiter=delimiter, skipinitialspace=True),
        dict[int, Row](),
    )
    with suppress(csv.Error):
        for row in takewhile(lambda _: len(rows) < _SAMPLE_ROWS, reader):
            if any(cells := [cell.strip() for cell in row]):
                rows[reader.line_num] = cells
    return rows


def _is_rectangle(rows: dict[int, Row]) -> bool:
    widths = set(map(len, rows.values()))
    return len(widths) == 1 and min(widths) > 1


def _width(rows: list[Row]) -> int:
    """The commonest number of cells; of equally common ones, the first above 1."""
    counts = Counter(map(len, rows))
    return max(counts, key=lambda width: (counts[width], width > 1), default=0)


def _plausibility(rows: list[Row]) -> float:
    """The right separator gives many rows of one width, whose cells are mostly numbers."""
    width = _width(rows)
    full = [row[-_SAMPLE_COLUMNS:] for row in rows if len(row) == width > 1]
    are_numbers = [_is_number(cell) for row in full[-10:] for cell in row]
    return len(full) * (0.1 + sum(are_numbers) / max(len(are_numbers), 1))


def _is_number(cell: str) -> bool:
    """Answers in words count too, such as TRUE and NA."""
    return _code(cell) != INVALID or as_number(cell) is not None


def _judge(cells: tuple[str, ...]) -> Callable[[str], int]:
    """Give a vote on a cell above these: 1 if it is like them, and below 0 if it is not."""
    if sum(_code(cell) != INVALID for cell in cells) >= 0.7 * len(cells):
        return lambda cell: (
            1 if _code(cell) != INVALID or cell in cells else -1 - (not _is_number(cell))
        )
    if sum(map(_is_number, cells)) >= 0.7 * len(cells):
        return lambda cell: int(cell in cells) if _is_number(cell) else -2
    are_choices = 2 * len(set(cells)) <= len(cells)
    return lambda cell: 1 if cell in cells else -2 if is_person(cell) else -are_choices


def _is_unlike(row: Row, judges: list[Callable[[str], int]]) -> bool:
    votes = _votes(row, judges)
    numbers = [int(cell) for cell in row if cell.isascii() and cell.isdigit() and len(cell) < 6]
    from_one = len(numbers) > 1 and sorted(numbers) == list(range(1, len(numbers) + 1))
    if from_one or (len(numbers) > 2 and numbers == list(range(len(numbers)))):
        return True
    if min(map(_code, row)) < MISSING:
        return sum(votes) < 0 or votes.count(-2) > 2
    is_all_text = 1 not in votes and all(as_number(cell) is None for cell in row)
    return -2 in votes or 2 * sum(votes) < -len(votes) or (is_all_text and any(row[1:] or row))


def _unfitness(names: Row) -> tuple[bool, bool, int]:
    return len(set(names)) < len(names), not any(map(is_person, names)), len("".join(names))


def _is_plainly_text(row: Row, judges: list[Callable[[str], int]], n_rows: int) -> bool:
    cells, votes = list(filter(None, row)), _votes(row, judges)
    are_names = len(set(cells)) == len(cells) and all(as_number(cell) is None for cell in cells)
    return are_names and 1 not in votes and (-2 in votes or (n_rows > 20 and sum(votes) < -3))


def _votes(row: Row, judges: list[Callable[[str], int]]) -> list[int]:
    return [judge(cell) for judge, cell in zip(judges, row, strict=False) if cell]


def _names(row: Row, columns: list[tuple[str, ...]]) -> Row | None:
    """Give the row's names if it names every column in use, but perhaps the first."""
    if len(row) == len(columns) - 1:
        # R writes no name above its row names. Others end their rows with a separator.
        has_row_names = len(set(columns[0])) == len(columns[0]) and _code(columns[0][-1]) == INVALID
        if has_row_names and not is_person(row[0]):
            row = ["", *row]
        elif not any(columns[-1]):
            row = [*row, ""]
    if len(row) < len(columns) or any(row[len(columns) :]):
        return None
    is_complete = all(name or not any(x) for name, x in zip(row[1:], columns[1:], strict=False))
    return row[: len(columns)] if is_complete else None


def _with_marks(names: Row) -> tuple[Row, dict[str, float]]:
    """A decimal number above a column is its full marks. The column before it names the item."""
    counts = Counter(names)
    full_marks = {}
    joined = list(names)
    for index, (before, name) in enumerate(pairwise(names), 1):
        is_decimal = re.fullmatch(r"\d+\.\d+", name) and (name.endswith(".0") or counts[name] > 1)
        if is_decimal and before and not (as_number(before) or is_person(before)):
            joined[index] = f"{before} {name}"
            full_marks[joined[index]] = float(name)
    return joined, full_marks


def _gives_full_marks(row: Row) -> bool:
    return is_full_marks(next(filter(None, row)))


def _told_apart(names: Row, other_lines: list[Row]) -> Row:
    """Put cells of the header's other lines before the names that repeat, until they differ."""
    counts = Counter(names)
    repeated = [index for index, name in enumerate(names) if name and counts[name] > 1]
    longer = list(names)
    for line in other_lines if repeated else ():
        # A merged cell is saved in the first of its columns.
        filled = list(line)
        for index in range(1, len(line)):
            filled[index] = line[index] or filled[index - 1]
        for index in repeated:
            longer[index] = f"{filled[index]} {longer[index]}".strip()
        if len({longer[index] for index in repeated}) == len(repeated):
            return longer
    return _after_their_questions(names)


def _after_their_questions(names: Row) -> Row:
    """Join a heading that follows each question, such as "Points" or none, to the question's."""
    counts = Counter(names)
    longer = list(names)
    for name in [name for name in counts if counts[name] > 1]:
        places = [index for index, own in enumerate(names) if own == name]
        before = [names[index - 1] for index in places]
        is_regular = len({b - a for a, b in pairwise(places)}) == 1 and places[0] > 0
        if is_regular and all(x and counts[x] == 1 and not is_person(x) for x in before):
            for index, question in zip(places, before, strict=True):
                longer[index] = f"{question} {name or '(next column)'}"
    return longer


def _positions(rows: list[Row]) -> Row:
    """Number the columns, except a first one of IDs and a last one that is empty."""
    first, last = ([row[index] for row in rows] for index in (0, -1))
    n_others = sum(_code(cell) == INVALID for cell in first)
    is_id = len(set(first)) == len(first) and 2 * n_others > len(first)
    names = [""] * is_id + list(map(str, islice(count(), len(rows[0]) - is_id)))
    return names if any(last) else [*names[:-1], ""]
