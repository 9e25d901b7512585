"""Whether a file lists pairs of a prerequisite and its item, and in which columns."""

from typing import NamedTuple

from itajax.data.cells import INVALID
from itajax.data.codebooks import Codebook
from itajax.data.schema import names

Row = list[str]


class PairLayout(NamedTuple):
    start: int  # The first row after any titles
    columns: tuple[int, int]
    is_named: bool  # Whether that row tells that the first of these holds the prerequisites


def pair_layout(rows: list[Row], least_rows: int) -> PairLayout | None:
    """`least_rows` must follow the first row."""
    full = [number for number, row in enumerate(rows) if sum(map(bool, row)) > 1]
    if not full:
        return None
    # A title may have two cells too. Then the next row is a header that is understood.
    is_title = len(full) > 2 and not _is_header(rows[full[0]]) and _is_header(rows[full[1]])
    start = full[1] if is_title else full[0]
    if len(rows) - start <= least_rows:
        return None
    first, *others = rows[start:]
    columns = [[row[index] for row in others] for index in range(len(first))]
    # R and pandas number the rows, under a blank heading.
    used = [index for index, name in enumerate(first) if name or index > 0 or len(first) < 3]
    if named := names.pair_columns([first[index] for index in used]):
        lower, upper = (used[place] for place in named)
        if len(used) == 2 or not _is_binary(columns[lower]):
            return PairLayout(start, (lower, upper), is_named=True)
    left, right = used[:2]
    if "verdict" in first or not all(_is_remark(columns[index]) for index in used[2:]):
        return None
    pairs = set(zip(columns[left], columns[right], strict=True))
    # A table of states, even a faulty one, has a row that would pair 0 or 1 with itself.
    is_table = pairs & {("0", "0"), ("1", "1")} or pairs == {(first[right], "1")}
    if is_table or (
        pairs and _is_binary(columns[right]) and (len(used) > 2 or _is_binary(columns[left]))
    ):
        return None
    return PairLayout(start, (left, right), is_named=False)


def _is_header(row: Row) -> bool:
    cells = list(filter(None, row))
    return bool(names.pair_columns(cells)) and any(map(names.is_topic_name, cells))


def _is_binary(cells: list[str]) -> bool:
    code = Codebook().of_text
    return all(code(cell) != INVALID for cell in set(cells))


def _is_remark(cells: list[str]) -> bool:
    return {"0", "1"}.isdisjoint(cells)
