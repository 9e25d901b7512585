"""How results print: a short text summary, and a table in notebooks."""

from __future__ import annotations

import html
import textwrap
from collections.abc import Collection, Iterable, Mapping, Sequence
from decimal import Decimal
from typing import TYPE_CHECKING, Any, ClassVar

if TYPE_CHECKING:
    import pandas as pd

WIDTH = 96

Columns = Mapping[str, Collection[Any]]
# A result as plain values, ready for JSON
Plain = dict[str, Any]


class Summarised:
    """A result that prints as its `summary()` and shows its main table in a notebook."""

    def summary(self) -> str:
        raise NotImplementedError

    def to_frame(self) -> pd.DataFrame:
        raise NotImplementedError

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        table = self.to_frame().to_html(max_rows=30, max_cols=30)
        return f"<pre>{html.escape(self.summary())}</pre>{table}"


class Tabular(Summarised):
    """A result whose main table is columns of one length."""

    reported: ClassVar[tuple[str, ...]] = ()  # The attributes that `to_dict` gives

    @property
    def index(self) -> str | None:
        """The column that names the rows of the frame"""
        return None

    def table(self) -> Columns:
        raise NotImplementedError

    def to_frame(self) -> pd.DataFrame:
        return frame(self.table(), self.index)

    def to_records(self) -> list[Plain]:
        return records(self.table())

    def to_dict(self) -> Plain:
        """Give the result as `--json` prints it."""
        return attributes(self, self.reported)


def printable(text: object) -> str:
    """Escape control characters, so that a name cannot steer a terminal or break a line."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in str(text))


def quoted(text: object, most: int = 60) -> str:
    shown = printable(text)
    return f'"{shown[:most]}..."' if len(shown) > most else f'"{shown}"'


def listing(names: Iterable[object], most: int = 12, separator: str = ", ") -> str:
    names = list(names)
    shown = separator.join(printable(name) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def number(value: float) -> str:
    """Write a count, which may be weighted: whole numbers in full, others to six digits."""
    if value >= 10**15:  # Counts of states can outgrow even a float.
        return f"{Decimal(value):.2e}"
    return f"{value:,.0f}" if value == int(value) or abs(value) >= 1e6 else f"{value:,.6g}"


def counted(count: float, noun: str) -> str:
    return f"{number(count)} {noun}{'' if count == 1 else 's'}"


def paragraph(text: str, indent: str = "") -> str:
    return textwrap.fill(
        text, WIDTH, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False
    )


def text_table(rows: Sequence[Sequence[object]], most: int = 40) -> str:
    """Lay out a header and its rows, the first column to the left and the others to the right."""
    cells = [[printable(cell) for cell in row] for row in rows[: most + 1]]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = [
        "  ".join(
            ["", row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:], strict=True)]
        ).rstrip()
        for row in cells
    ]
    if len(rows) > len(cells):
        lines.append(f"  and {len(rows) - len(cells):,} more")
    return "\n".join(lines)


def frame(columns: Columns, index: str | None = None) -> pd.DataFrame:
    import pandas as pd

    table = pd.DataFrame(dict(columns))
    return table if index is None else table.set_index(index)


def records(columns: Columns) -> list[Plain]:
    """Turn columns into rows of plain values, with None for NaN."""
    rows = zip(*map(_plain, columns.values()), strict=True)
    return [{k: v if v == v else None for k, v in zip(columns, row, strict=True)} for row in rows]


def attributes(owner: object, names: Iterable[str]) -> Plain:
    """Give some attributes by name, as plain values."""
    return {name: _plain(getattr(owner, name)) for name in names}


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else value
