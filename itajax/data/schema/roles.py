"""The role of each column: what is settled so far, and the means to settle more."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from itajax.data.arrow import as_text, rows_named
from itajax.data.cells import Codebook, Locate
from itajax.data.options import FILE_ORDER, Options, as_tuple
from itajax.data.schema import names
from itajax.data.schema.head import Column, Doubt
from itajax.data.tabular import Tabular
from itajax.display import quoted
from itajax.errors import InputError

_MOST_CANDIDATES = 6


@dataclass
class Schema:
    """The roles are "item", "empty", "id", "weight", "label", "text" and "ignored".

    In a log, "items", "answers" and "order" take the place of the first two.
    """

    names: list[str]
    options: Options
    key: dict[str, str] | None
    roles: dict[int, str] = field(default_factory=dict)  # Items are in the order that was asked.

    def all(self, *roles: str) -> list[int]:
        return [index for index, role in self.roles.items() if role in roles]

    def one(self, role: str) -> int | None:
        return next(iter(self.all(role)), None)


class Roles:
    """It starts with the roles that the options give."""

    def __init__(
        self, table: Tabular, options: Options, head: pa.RecordBatch, locate: Locate
    ) -> None:
        self.table, self.options, self.origin = table, options, table.origin
        self.schema = schema = Schema(
            head.schema.names, options, _key(options.key, head, table.origin)
        )
        self.has_index = bool(head.num_columns and head.field(0).metadata == {b"index": b""})
        kept, book = np.flatnonzero(~rows_named(head, left_out(options))), codebook_of(options)
        head = head.take(kept) if len(kept) < len(head) else head
        self.columns = [
            Column(
                index,
                name,
                cells,
                lambda row: locate(kept[row]),
                book.of_item(key=(schema.key or {}).get(name)),
            )
            for index, (name, cells) in enumerate(zip(schema.names, head.columns, strict=True))
        ]
        given = {"id": options.ids, "weight": options.weights, "items": options.item_column}
        given |= {"answers": options.answer_column}
        given |= {"order": None if options.order == FILE_ORDER else options.order}
        self.assign("ignored", self.named(options.ignore))
        for role, name in given.items():
            self.assign(role, self.named(as_tuple(name))[:1])

    def named(self, asked: Iterable[object]) -> list[Column]:
        return [self.columns[k] for k in names.find(asked, self.schema.names, self.origin)]

    def open(self) -> list[Column]:
        return [column for column in self.columns if column.index not in self.schema.roles]

    def having(self, role: str) -> Column | None:
        return None if (index := self.schema.one(role)) is None else self.columns[index]

    def assign(self, role: str, columns: list[Column]) -> None:
        self.schema.roles |= {column.index: role for column in columns}

    def choose(self, role: str, option: str, what: str, candidates: list[Column]) -> Column | None:
        """Give a role that is still free to its only candidate, or ask."""
        if (column := self.having(role)) is None and len(candidates) > 1:
            readings = {
                f"{quoted(each.name)} holds the {what}": {option: each.name}
                for each in candidates[:_MOST_CANDIDATES]
            }
            raise Doubt(f"{self.origin}: it is unclear which column holds the {what}.", readings)
        self.assign(role, [] if column else candidates)
        return self.having(role)

    def shortened(self, columns: list[Column]) -> list[str]:
        return names.shortened([column.name for column in columns], self.schema.names)


def left_out(options: Options) -> list[str]:
    return [*options.ignore_rows, *([options.key] if isinstance(options.key, str) else [])]


def codebook_of(options: Options) -> Codebook:
    return Codebook(options.missing, options.right, options.wrong)


def _key(given: Mapping | str | None, head: pa.RecordBatch, origin: str) -> dict[str, str] | None:
    header = head.schema.names
    if isinstance(given, str):
        if not len(found := np.flatnonzero(rows_named(head, [given]))):
            raise InputError(f"{origin}: the key {quoted(given)} is no file and no row.")
        row = [as_text(cells)[found[0]].as_py() for cells in head.columns]
        return {
            name: cell for name, cell in zip(header, row, strict=True) if cell not in ("", given)
        }
    if given is None:
        return None
    spelled = {name.casefold(): name for name in header} | {name: name for name in header}
    items = (spelled.get(str(item), spelled.get(str(item).casefold(), str(item))) for item in given)
    return dict(zip(items, map(str, given.values()), strict=True))
