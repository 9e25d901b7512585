"""Edge lists: a line for each pair of a prerequisite and its item."""

import re
from collections.abc import Iterable

from itajax.data.items import as_names, in_given_order
from itajax.data.schema import names
from itajax.data.schema.pairs import pair_layout
from itajax.display import paragraph, quoted
from itajax.errors import InputError, command_line, on_command_line, option
from itajax.files.tables import text_rows
from itajax.output import FilePath, unquote_formula
from itajax.structures.structure import SurmiseRelation

# For `prerequisite_column`, in a list without a header
POSITIONS = ("1st", "2nd")
NOTHING = ("none", "-", "n/a", "na")  # In place of a prerequisite, or of a passage
_ROWS_TO_TELL = 200  # Enough to tell a list from a table of 0 and 1, which may be far longer


def read_edges(
    path: FilePath,
    prerequisite_column: str | Iterable[str] | None = None,
    items: Iterable[object] = (),
    least_rows: int = 1,
) -> SurmiseRelation | None:
    """Give None if the file is no list of pairs. `items` are the names that it may hold."""
    layout = pair_layout(text_rows(path, _ROWS_TO_TELL), least_rows)
    if layout is None:
        return None
    first, *lines = (
        [unquote_formula(cell) for cell in row] for row in text_rows(path)[layout.start :]
    )
    lower, upper = layout.columns
    listed = {line[index] for line in lines for index in layout.columns} - {""}
    known = set(as_names(items))
    _check_one_pair_a_line(path, lines, layout.columns, listed | known)
    heading = first[lower], first[upper]
    chosen = _chosen(heading, as_names(prerequisite_column))
    if chosen is not None:
        has_header = chosen not in POSITIONS
        if has_header and chosen == heading[1]:
            lower, upper = upper, lower
        elif not has_header:
            lower, upper = sorted(layout.columns, reverse=chosen == POSITIONS[1])
    elif layout.is_named and not (set(heading) - {"item"}) & listed:
        has_header = True
    elif _is_pair(heading, listed, known):
        has_header = False
        lower, upper = sorted(layout.columns)
    else:
        raise _question(
            path, heading, may_be_pair=not known, is_linked=len(listed) < 2 * len(lines)
        )
    pairs = [(line[lower], line[upper]) for line in (lines if has_header else [first, *lines])]
    needing = known.union(item for _, item in pairs)
    pairs = [("" if x.lower() in NOTHING and x not in needing else x, item) for x, item in pairs]
    named = in_given_order(name for pair in pairs for name in pair if name)
    if not named:
        raise InputError(f"{path} lists no pairs.")
    return SurmiseRelation.from_pairs([pair for pair in pairs if all(pair)], named).opened()


def _chosen(heading: tuple[str, str], asked: list[str]) -> str | None:
    """Several names may be asked for, since one command may read several lists."""
    own = (name for name in heading for each in asked if names.folded(each) == names.folded(name))
    return next(own, None) or next((each for each in asked if each in POSITIONS), None)


def _is_pair(first: tuple[str, str], listed: set[str], items: set[str]) -> bool:
    """Tell whether the first line plainly is a pair, and no header."""
    if not listed or not (listed | items).isdisjoint(first):
        return True
    families = set(map(names.family, listed))
    return not items and all(names.family(name) in families - {"*"} for name in first)


def _check_one_pair_a_line(
    path: FilePath, lines: list[list[str]], columns: tuple[int, int], known: set[str]
) -> None:
    """Remarks are left out, but further prerequisites must not be."""
    for line in lines:
        further = [x for x in line[max(columns) + 1 :] if x in known and not x.isdecimal()]
        for index in columns:
            parts = re.split(r" *[,;] *", line[index])
            further += [line[index]] if len(parts) > 1 and known.issuperset(parts) else []
        if further:
            raise InputError(
                f"{path}: found {quoted(further[0])}, but a list has one pair in each line. Give "
                "an item with several prerequisites a line for each."
            )


def _question(
    path: FilePath, heading: tuple[str, str], may_be_pair: bool, is_linked: bool
) -> InputError:
    """Where the other pairs share names, a first line that shares none is likely a header."""
    first, second = heading
    # A header such as "topic,..." mostly goes on with what the topic needs.
    is_second_likelier = names.is_topic_name(first) and not names.points_forward(second)
    readings = {
        f"{quoted(name)} holds the prerequisites": name
        for name in ((second, first) if is_second_likelier else (first, second))
        if name
    }
    if may_be_pair:
        pair = f"there is no header, and {quoted(first)} is a prerequisite of {quoted(second)}"
        as_pair = {pair: POSITIONS[0]}
        is_likely_header = is_linked or any(map(names.is_topic_name, heading))
        readings = readings | as_pair if is_likely_header else as_pair | readings
    lines = [
        f"{path}: the first line, {quoted(first)} and {quoted(second)}, does not say which column "
        "holds the prerequisites."
    ]
    for number, (condition, name) in enumerate(readings.items()):
        chosen = option("prerequisite_column", name)
        lines.append(paragraph(f"If {'instead ' * bool(number)}{condition}:"))
        if on_command_line.get():
            lines.append(f"  {command_line.get()} {chosen}")
        else:
            lines.append(f"  itajax.read_relation({str(path)!r}, {chosen})")
    return InputError("\n".join(lines))
