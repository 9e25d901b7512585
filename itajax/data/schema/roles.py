"""The shape of a table and the role of each column. What is unclear raises a `Doubt`."""

import re
from collections import Counter
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
import pyarrow as pa

from itajax.data.arrow import as_text, rows_named, sort_keys
from itajax.data.cells import MISSING, Codebook, Locate
from itajax.data.options import FILE_ORDER, MAX, REPEATS, Options
from itajax.data.schema import names
from itajax.data.schema.head import Column, Doubt
from itajax.data.schema.values import check_values
from itajax.data.tabular import Tabular
from itajax.display import listing, quoted
from itajax.errors import InputError

# With fewer rows, rising whole numbers could as well be an item's marks.
_ROWS_TO_TELL_AN_ID = 12


@dataclass
class Schema:
    """The roles are "item", "empty", "id", "weight", "label", "text" and "ignored"; and with a row
    for each answer "items", "answers" and "order"."""

    names: list[str]
    options: Options
    roles: dict[int, str] = field(default_factory=dict)  # Items are in the order that was asked.
    key: dict[str, str] | None = None

    def all(self, *roles: str) -> list[int]:
        return [index for index, role in self.roles.items() if role in roles]

    def one(self, role: str) -> int | None:
        return next(iter(self.all(role)), None)


class Inference:
    def __init__(
        self, table: Tabular, options: Options, head: pa.RecordBatch, locate: Locate
    ) -> None:
        self._table, self._options, self._origin = table, options, table.origin
        self.schema = schema = Schema(head.schema.names, options)
        self._has_index = bool(head.num_columns and head.field(0).metadata == {b"index": b""})
        key = options.key
        if isinstance(key, str):
            if not len(found := np.flatnonzero(rows_named(head, [key]))):
                raise InputError(f"{table.origin}: the key {quoted(key)} is no file and no row.")
            row = [as_text(cells)[found[0]].as_py() for cells in head.columns]
            key = {name: x for name, x in zip(schema.names, row, strict=True) if x and x != key}
        schema.key = key and {str(item): str(right) for item, right in key.items()}  # type: ignore[assignment]
        kept = np.flatnonzero(~rows_named(head, left_out(options)))
        head, book = head.take(kept) if len(kept) < len(head) else head, codebook_of(options)
        self._columns = [
            Column(
                index,
                name,
                cells,
                lambda row: locate(kept[row]),
                book.of_item(key=schema.key[name]) if schema.key and name in schema.key else book,
            )
            for index, (name, cells) in enumerate(zip(schema.names, head.columns, strict=True))
        ]

    def run(self) -> Schema:
        options = self._options
        given = {"id": options.ids, "weight": options.weights, "items": options.item_column}
        given |= {"answers": options.answer_column}
        given |= {"order": None if options.order == FILE_ORDER else options.order}
        self._assign("ignored", self._named(*options.ignore))
        for role, name in given.items():
            self._assign(role, self._named(name)[:1] if name is not None else [])
        self._check_summary_rows()
        person = self._settle_id()
        if self._is_long(person):
            self._settle_long(person)
        else:
            self._settle_wide()
        self._assign("label", self._open())
        return self.schema

    def _named(self, *asked: object) -> list[Column]:
        return [self._columns[k] for k in names.find(asked, self.schema.names, self._origin)]

    def _open(self) -> list[Column]:
        return [column for column in self._columns if column.index not in self.schema.roles]

    def _having(self, role: str) -> Column | None:
        return None if (index := self.schema.one(role)) is None else self._columns[index]

    def _assign(self, role: str, columns: list[Column]) -> None:
        self.schema.roles |= {column.index: role for column in columns}

    def _names(self, columns: list[Column]) -> list[str]:
        return names.shortened([column.name for column in columns], self.schema.names)

    def _choose(self, role: str, option: str, what: str, candidates: list[Column]) -> Column | None:
        if (column := self._having(role)) is None and len(candidates) > 1:
            readings: dict[str, dict] = {
                f"{quoted(c.name)} holds the {what}": {option: c.name} for c in candidates[:6]
            }
            raise Doubt(f"{self._origin}: it is unclear which column holds the {what}.", readings)
        self._assign(role, [] if column else candidates)
        return self._having(role)

    def _check_summary_rows(self) -> None:
        for column in self._columns[:2]:
            ends = [] if column.is_binary else [*column.texts[:5], *column.texts[-5:]]
            if found := [
                x
                for x in dict.fromkeys(ends)
                if names.is_summary_row(x)
                and column.values[x] == 1
                and not names.is_item(column.name)
            ]:
                readings: dict[str, dict] = {"it is no respondent": {"ignore_rows": found}}
                if "key" in found[0].lower():
                    readings = {"it holds the right options": {"key": found[0]}} | readings
                raise Doubt(
                    f"{column.place(found[0])}: {quoted(found[0])} is no respondent.", readings
                )

    def _settle_id(self) -> Column | None:
        def rank(column: Column) -> int:
            """Lower is better, and from 6 on it is no ID."""
            name, is_first = column.name, not column.index
            if is_first and self._has_index and column.is_distinct:
                return 4 if name or not column.numbers else 5
            if (
                name.lower() != "id" and (name or not is_first) and column.is_binary
            ) or names.is_item(name):
                return 6
            if not column.is_distinct:
                return (
                    2
                    if (names.is_person(name) and column.share_of_answers < 0.8)
                    or names.is_person_id(name)
                    else 6
                )
            is_rising = len(column.numbers) == column.n_given >= _ROWS_TO_TELL_AN_ID
            is_rising = (
                is_rising
                and column.texts == sorted(column.texts, key=lambda x: (len(x), x))
                and all(map(str.isdecimal, column.texts))
            )
            signs = [
                names.is_person_id(name),
                names.is_person(name),
                False,
                names.is_id(name) and not names.is_row_number(name),
                is_first and column.is_text,
                names.is_row_number(name) or (is_first and is_rising and not names.is_count(name)),
            ]
            return [*signs, True].index(True)

        ranks = {column: rank(column) for column in self._open() if column.n_given}
        best = min(min(ranks.values(), default=6), -1 if self._table.has_own_ids else 5)
        self._id_like = [
            c for c, own in ranks.items() if own < 6 or (self._has_index and not c.index)
        ]
        found = [column for column, own in ranks.items() if own == best]
        return self._choose("id", "ids", "respondents", found if best in (0, 2) else found[:1])

    def _is_long(self, person: Column | None) -> bool:
        options, others = self._options, [c for c in self._open() if not c.is_binary]
        named = [c for c in others if names.is_item(c.name) and c.share_of_answers < 0.75]
        named = [c for c in named if len(c.values) > 1] or named
        if options.item_column or options.answer_column:
            self._choose("items", "item_column", "items", named or others)
            return True
        if (options.items is not None and not named) or (options.key and not named):
            named = []
        if person and not person.is_distinct and person.n_given:
            if named:
                return bool(self._choose("items", "item_column", "items", named))
            if options.ids is None:
                others.sort(
                    key=lambda c: (
                        c.is_distinct,
                        -len(set(zip(c.texts, person.texts, strict=True))),
                    )
                )
                readings: dict[str, dict] = {
                    f"each row is an answer to the item in {quoted(c.name)}": {
                        "item_column": c.name
                    }
                    for c in others[:3]
                }
                readings["each row is a respondent of its own"] = {"ids": person.name}
                raise Doubt(f"{self._origin}: the IDs in {quoted(person.name)} repeat.", readings)
        elif named and sum(c.is_binary for c in self._open()) <= 2 + 10**9 * (not named[0].index):
            name = named[0].name
            readings = {
                "each row is one answer": {"item_column": name},
                "each row is a respondent": {"ignore": [name]},
            }
            if not named[0].index and named[0].is_distinct:
                readings = {
                    "each row is an item": {"turned": True},
                    "each row is a respondent": {"ids": name},
                }
            raise Doubt(
                f"{self._origin}: {quoted(name)} seems to name items, but no ID repeats.",
                readings,
            )
        return False

    def _settle_long(self, person: Column | None) -> None:
        options, item = self._options, self._having("items")
        if options.repeats not in (None, *REPEATS):
            raise InputError(f"The repeats must be first, last or best, not {options.repeats!r}.")
        if person and options.ids is None and names.is_row_number(person.name):
            del self.schema.roles[person.index]
        others = [column for column in self._open() if column.n_given]
        person = self._choose(
            "id", "ids", "respondents", [c for c in others if not c.is_binary and not c.is_distinct]
        )
        others = [column for column in self._open() if column.n_given or not len(column.cells)]
        named = [c for c in others if names.is_correctness(c.name)] or [
            c for c in others if names.is_answer(c.name)
        ]
        binary = [c for c in named or others if c.is_binary]
        answers = self._choose("answers", "answer_column", "answers", binary or named or others)
        if not (person and item and answers):
            raise InputError(
                f"{self._origin}: a log needs a respondent, an item and an answer in each row."
            )
        rows = np.flatnonzero(answers.codes != MISSING).tolist()
        if not options.skip_blank_items and (blank := [r for r in rows if not item.texts[r]]):
            raise doubt_about_blank_items(item.locate(blank[0]))
        if not options.key:
            check_values([answers], MAX in options.right)
        pairs = Counter((person.texts[r], item.texts[r]) for r in rows if item.texts[r])
        if options.repeats is None and (twice := [pair for pair, n in pairs.items() if n > 1]):
            raise doubt_about_repeats(self._origin, *twice[0])
        if options.order is None and options.repeats in REPEATS[:2]:
            by_person = np.argsort(person.texts, kind="stable").tolist()
            steps = [(a, b) for a, b in pairwise(by_person) if person.texts[a] == person.texts[b]]
            times = {c.name: sort_keys(c.cells) for c in self._open() if names.is_order(c.name)}
            fall = [
                name
                for name, x in times.items()
                if x is not None and any(x[a] > x[b] for a, b in steps)
            ]
            if fall and len(fall) == sum(x is not None for x in times.values()):
                readings: dict[str, dict] = {
                    f"{quoted(name)} gives the order": {"order": name} for name in fall
                }
                readings["the rows are in order"] = {"order": FILE_ORDER}
                raise Doubt(f"{self._origin}: the rows do not follow {quoted(fall[0])}.", readings)

    def _settle_wide(self) -> None:
        options, key = self._options, self.schema.key
        beside_patterns = self._table.has_patterns
        for column in self._open():
            is_named = (names.is_count if beside_patterns else names.is_weight)(column.name)
            is_marks = (
                column.name.lower() == "weight"
                and 0 in column.numbers
                and column.share_of_answers >= 0.5
                if is_named
                else False
            )
            if (
                is_named
                and not is_marks
                and not self._having("weight")
                and (not column.is_binary or column.numbers == [1])
                and column.name not in (options.items or ())
            ):
                self._assign("weight", [column])
        if asked := options.items or key:
            chosen = self._named(*asked)
            taken = [c for c in chosen if c.index in self.schema.roles and c.name in asked]
            if clash := [c for c in taken if c.name in (options.ids, options.weights)]:
                raise InputError(
                    f"{self._origin}: column {quoted(clash[0].name)} cannot be an item and "
                    "something else too."
                )
            for column in taken:
                del self.schema.roles[column.index]
            items = [column for column in chosen if column.index not in self.schema.roles]
        else:
            items = self._likely_items()
        if twice := [name for name, n in Counter(c.name for c in items).items() if n > 1]:
            raise InputError(f"{self._origin}: more than one column is named {quoted(twice[0])}.")
        if nameless := [column.index + 1 for column in items if not column.name]:
            raise InputError(f"{self._origin}: column {nameless[0]} has values but no name.")
        if not items and not self.schema.all("empty"):
            shown = listing(map(quoted, self.schema.names))
            raise InputError(f"{self._origin}: no column holds answers. The columns are {shown}.")
        self._assign("item", items)
        check_values(items, MAX in options.right or bool(key))

    def _likely_items(self) -> list[Column]:
        marks = (*self._table.labels, *self._options.carry)
        groups = [c for c in self._open() if names.is_group_id(c.name) and not c.is_binary]
        self._assign("label", [c for c in self._open() if c.name in marks or c in self._id_like])
        self._assign("label", groups)
        self._assign("empty", [c for c in self._open() if not c.n_given and c.name])
        words = [column for column in self._open() if column.is_text]
        rest = [column for column in self._open() if column.n_given and column not in words]
        n_binary = sum(column.is_binary for column in rest)
        # Text is a label, unless many columns share a few values and there are hardly any others.
        shared = Counter(
            value for column in words if len(column.values) <= 8 for value in column.values
        )
        if (
            shared
            and (top := shared.most_common(1)[0])[1]
            > (1 if any(map(names.means_right, shared)) else 4) * len(rest)
            and (top[1] > 1 or not rest)
        ):
            rest += [
                column
                for column in words
                if len(column.values) <= 8 and any(shared[x] > top[1] / 2 for x in column.values)
            ]
        self._assign("text", [column for column in words if column not in rest])
        sizes = Counter(names.family(column.name) for column in rest)
        with_zero = {
            names.family(c.name)
            for c in rest
            if n_binary == len(rest) or c.is_binary or 0 in c.numbers
        }
        has_series = any(sizes[family] > 2 for family in with_zero)

        def is_strange(column: Column) -> bool:
            name, is_lone = column.name, sizes[family := names.family(column.name)] == 1
            if column.is_binary:
                is_constant = len(column.cells) > 9 and len(column.values) == 1
                is_odd = is_lone and is_constant and (has_series or names.is_order(name))
                return is_odd or names.is_personal(name)
            if column.is_text or (column.share_of_answers and not column.numbers):
                return False
            are_few = column.values["0"] + column.values["1"] < 0.6 * column.n_given
            is_varied = len(column.unknown) > 3 and column.share_of_answers < 0.5 and n_binary > 1
            if is_lone and (names.is_summary(name) or (has_series and are_few) or is_varied):
                return True
            is_marked = family in with_zero or (
                column.share_of_answers > 0 and len(column.values) < 3
            )
            return not is_marked and (bool(with_zero) or len(column.values) > 8)

        if strange := list(filter(is_strange, rest)):
            shown = listing((f"{quoted(c.name)} ({listing(c.values, 3)})" for c in strange), 8)
            readings: dict[str, dict] = {"these are no items": {"ignore": self._names(strange)}}
            weights = [c for c in strange if min(c.numbers, default=0) > 0 and not c.is_binary]
            for column in weights if len(weights) <= 3 and not self._having("weight") else ():
                others = self._names([other for other in strange if other is not column])
                readings[f"{quoted(column.name)} holds weights"] = {
                    "weights": column.name,
                    "ignore": others,
                }
            readings["they are items too"] = {"items": self._names(rest)}
            raise Doubt(f"{self._origin}: some columns do not look like items: {shown}.", readings)
        return sorted(rest, key=lambda column: column.index)


def left_out(options: Options) -> list[str]:
    return [*options.ignore_rows, *([options.key] if isinstance(options.key, str) else [])]


def codebook_of(options: Options) -> Codebook:
    return Codebook(options.missing, options.right, options.wrong)


def doubt_about_blank_items(place: str) -> Doubt:
    readings: dict[str, dict] = {"such rows are to be left out": {"skip_blank_items": True}}
    return Doubt(f"{place}: this answer has no item.", readings)


def doubt_about_repeats(origin: str, person: object, item: object) -> Doubt:
    readings: dict[str, dict] = {
        f"the {which} attempt counts": {"repeats": which} for which in REPEATS
    }
    return Doubt(f"{origin}: {quoted(person)} answered {quoted(item)} more than once.", readings)


def pattern_column(head: pa.RecordBatch) -> int | None:
    """Find the column whose cells each hold a row of answers, in a table without single answers."""
    book, found = Codebook(), None
    pairs = enumerate(zip(head.schema.names, head.slice(0, 200).columns, strict=True))
    columns = [Column(index, name, cells, str, book) for index, (name, cells) in pairs]
    for column in columns if len(columns) <= 8 else ():
        if names.is_count(column.name) or not column.n_given:
            continue
        if column.unknown and all(re.fullmatch("[01.]+", value) for value in column.values):
            found = column
        elif column.share_of_answers > 0.5 and len(columns) > 2:
            return None
    is_marked = found and (
        names.is_pattern(found.name) or any(map(names.is_count, head.schema.names))
    )
    return found.index if found and is_marked else None


def has_row_labels(head: pa.RecordBatch) -> bool:
    """Tell whether the first column of a table of 0 and 1 names its rows."""
    first = Column(0, name := head.schema.names[0], head.column(0), str, Codebook())
    return not first.is_binary or not name or names.is_item(name)


def skill_list(head: pa.RecordBatch, is_labelled: bool) -> str | None:
    """Give a cell that lists skills, where a column for each is needed."""
    last = Column(0, "", head.columns[-1], str, Codebook())
    return next(iter(last.unknown), None) if is_labelled and head.num_columns == 2 else None
