"""The role of each column: what is settled so far, and the means to settle more."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow as pa

from itajax.data.arrow import as_text, column_codes, is_among
from itajax.data.cells import INVALID, Locate, as_number
from itajax.data.codebooks import Codebook
from itajax.data.options import FILE_ORDER, REVERSED, Key, Options, as_tuple
from itajax.data.schema import keys, names
from itajax.data.schema.coding import Coding
from itajax.data.schema.doubts import Doubt, Readings
from itajax.data.schema.head import Column
from itajax.data.tabular import Tabular
from itajax.display import quoted
from itajax.errors import InputError

_MOST_CANDIDATES = 6
_LABEL_COLUMNS = 2  # A row's label, such as "Average", stands in one of the first so many.


@dataclass
class Schema:
    """The roles are "item", "empty", "override", "id", "weight", "label", "text" and "ignored".

    In a log, "items", "skills", "answers", "full marks" and "order" replace the first three.
    """

    names: list[str]
    options: Options
    coding: Coding
    roles: dict[int, str] = field(default_factory=dict)  # Items are in the order that was asked.
    overrides: dict[int, int] = field(default_factory=dict)  # From a column to the item's column
    has_ids: bool = False
    are_counts: bool = False  # By the name of the weights
    other_orders: Readings = field(default_factory=dict)  # For attempts that tie in a log's order
    clock: int | None = None  # Among the columns of the order, the place of one that gives times
    has_dates: bool = False  # Whether that column holds dates or times of day, and no numbers
    names_only_skills: bool = False  # Whether the column with the role "items" holds skills

    def all(self, *roles: str) -> list[int]:
        return [index for index, role in self.roles.items() if role in roles]

    def one(self, role: str) -> int | None:
        return next(iter(self.all(role)), None)

    @property
    def is_log(self) -> bool:
        return self.one("items") is not None

    @cached_property
    def ignored_items(self) -> list[str]:
        """In a log, what `ignore` names is an item if it is no column."""
        return [name for name in self.options.ignore if not names.matching(name, self.names)]

    @property
    def chooses_items(self) -> bool:
        return self.options.items is not None or bool(self.ignored_items)

    @property
    def judges_values_last(self) -> bool:
        """Whether what a log's value means depends on its item, so that all must be known."""
        return self.coding.is_by_item or self.chooses_items or bool(self.options.purpose.full_marks)

    def rows_left_out(self, batch: pa.RecordBatch) -> np.ndarray:
        """Flag the rows whose label the user has named. An answer is never a label.

        Nor is a number outside the column of IDs, for it could as well be an item's or a class's.
        """
        labels = row_labels(self.options)
        flags = np.zeros(len(batch), bool)
        if not labels:
            return flags
        person = self.one("id")
        if person is None and self.roles.get(0) in ("label", "text", "ignored"):
            person = 0
        words = [label for label in labels if as_number(label) is None]
        for index, column in enumerate(batch.columns[:_LABEL_COLUMNS]):
            is_named = is_among(column, words)
            if self.roles.get(index) == "item":
                is_named &= column_codes(column, self.coding.codebook(self.names[index])) == INVALID
            flags |= is_named
        return flags if person is None else flags | is_among(batch.column(person), labels)


class Roles:
    """It starts with the roles that the options give."""

    def __init__(
        self, table: Tabular, options: Options, head: pa.RecordBatch, locate: Locate
    ) -> None:
        self.table = table
        self.options = options
        self.origin = table.origin
        coding = Coding(
            options,
            _key(options, head, table.origin),
            _stated(table, options, head),
            options.are_marks,
        )
        self.schema = Schema(head.schema.names, options, coding)
        self.has_index = bool(head.num_columns and head.field(0).metadata == {b"index": b""})
        kept = np.flatnonzero(~_rows_with(head, row_labels(options)))
        head = head.take(kept) if len(kept) < len(head) else head
        self.columns = [
            Column(index, name, cells, lambda row: locate(kept.item(row)), self._codebook(name))
            for index, (name, cells) in enumerate(zip(head.schema.names, head.columns, strict=True))
        ]
        self.assign("ignored", self._ignored())
        self.assign("override", self.named(options.override))
        given = {"id": options.ids, "weight": options.weights, "skills": options.skill_column}
        given |= {"items": options.item_column}
        given |= {"answers": options.answer_column, "full marks": options.full_marks_column}
        for role, name in given.items():
            self.assign(role, self.named(as_tuple(name))[:1])
        self.assign(
            "order", self.named(x for x in options.order if x not in (FILE_ORDER, REVERSED))
        )

    def _codebook(self, name: str) -> Codebook:
        """Marks do not count here, or every column of numbers would look like an item."""
        coding = self.schema.coding
        is_keyed = coding.key is not None and (
            name in coding.key or name == self.options.answer_column
        )
        return coding.codebook(name) if is_keyed else coding.general

    def _ignored(self) -> list[Column]:
        """A name that is no column's is judged once the shape is known: it may be a log's item."""
        indices = (
            k for name in self.options.ignore for k in names.matching(name, self.schema.names)
        )
        return [self.columns[index] for index in indices]

    @property
    def has_ids(self) -> bool:
        """Whether the rows have IDs, other than their numbers."""
        if (person := self.having("id")) is None:
            return self.table.has_own_ids
        first = as_text(person.cells[:5]).to_pylist()
        return not (names.is_row_number(person.name) and all(map(str.isdecimal, first)))

    @property
    def are_counts(self) -> bool:
        """Whether the name of the weights says that they count respondents."""
        if (weights := self.having("weight")) is None:
            return False
        return names.is_frequency(weights.name) or (self.table.has_patterns and weights.name == "x")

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


def row_labels(options: Options) -> list[str]:
    """Give those of the rows that are no respondents."""
    of_key = [options.key] if isinstance(options.key, str) and not options.keys_in_file else []
    return [*map(str, options.ignore_rows), *of_key]


def _rows_with(head: pa.RecordBatch, labels: list[str]) -> np.ndarray:
    """Find labelled rows before the columns' roles are known: a number counts only if unique."""
    flags = np.zeros(len(head), bool)
    for column in head.columns[:_LABEL_COLUMNS]:
        for label in labels:
            is_named = is_among(column, [label])
            if as_number(label) is None or is_named.sum() == 1:
                flags |= is_named
    return flags


def _labelled_row(head: pa.RecordBatch, label: str) -> dict[str, str] | None:
    """Give the cells of the first row with this label, by column, but for the label itself."""
    for index, column in enumerate(head.columns[:_LABEL_COLUMNS]):
        if len(rows := np.flatnonzero(is_among(column, [label]))):
            cells = (as_text(other[rows[0] : rows[0] + 1])[0].as_py() for other in head.columns)
            return dict(list(zip(head.schema.names, cells, strict=True))[index + 1 :])
    return None


def _stated(table: Tabular, options: Options, head: pa.RecordBatch) -> dict[str, float]:
    """Give the full marks in the header, and in a row such as "Points possible"."""
    stated = dict(table.full_marks)
    for label in filter(names.is_full_marks, row_labels(options)):
        cells = _labelled_row(head, label) or {}
        stated |= {name: x for name, cell in cells.items() if (x := as_number(cell)) and x > 0}
    return stated


def _key(options: Options, head: pa.RecordBatch, origin: str) -> Key | None:
    if options.keys_in_file:
        given = keys.from_file(options)
    elif isinstance(options.key, str):
        if (cells := _labelled_row(head, options.key)) is None:
            raise InputError(f"{origin}: the key {quoted(options.key)} is no file and no row.")
        given = {name: [cell] for name, cell in cells.items() if cell}
    elif options.key is None and options.accept is None:
        return None
    else:
        given = dict(options.key or {})
    header = head.schema.names
    spelled = {name.casefold(): name for name in header} | {name: name for name in header}
    both = given | dict(options.accept or {})
    return {spelled.get(item, spelled.get(item.casefold(), item)): x for item, x in both.items()}
