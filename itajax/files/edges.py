"""Edge lists: a line for each pair of a prerequisite and its item."""

from itajax.data.arrow import as_text
from itajax.data.items import in_given_order
from itajax.data.schema.names import pair_columns
from itajax.data.schema.shape import edge_columns
from itajax.data.tabular import Tabular
from itajax.errors import InputError
from itajax.files.patterns import PatternFile
from itajax.files.tables import open_table
from itajax.output import FilePath, unquote_formula
from itajax.structures.structure import SurmiseRelation

Line = tuple[str, str]


def read_edges(path: FilePath, least_rows: int = 1) -> SurmiseRelation | None:
    """Give None if the file is no list of pairs."""
    file = open_table(path, header=True)
    if isinstance(file, PatternFile) or len(head := file.head()) < least_rows:
        return None
    if (columns := edge_columns(head)) is None:
        return None
    lines, header = _lines(file, columns), head.schema.names
    first = header[columns[0]], header[columns[1]]
    names = in_given_order(name for line in lines for name in line if name)
    may_be_pair = all(first) and (
        not pair_columns(first) or bool(set(first) - {"item"} & set(names))
    )
    # A first line that shares a name with the others is no header. Else the data will tell.
    if may_be_pair and (set(first) & set(names) or not names):
        lines, names, may_be_pair = [first, *lines], in_given_order([*first, *names]), False
    if not names:
        raise InputError(f"{path} lists no pairs.")
    found = SurmiseRelation.from_pairs([line for line in lines if all(line)], names)
    return found.opened(first if may_be_pair else None)


def _lines(file: Tabular, columns: tuple[int, int]) -> list[Line]:
    """Give the lines after the first."""
    lines: list[Line] = []
    for chunk in file.chunks():
        table = chunk()[0]
        lower, upper = (as_text(table.column(k)).to_pylist() for k in columns)
        lines += zip(map(_name, lower), map(_name, upper), strict=True)
    return lines


def _name(cell: str | None) -> str:
    return unquote_formula((cell or "").strip())
