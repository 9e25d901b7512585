"""Who the respondents are, and whether a row is a respondent, an answer or an item."""

import re

import numpy as np
import pyarrow as pa

from itajax.data.arrow import as_text
from itajax.data.cells import Locate
from itajax.data.codebooks import Codebook
from itajax.data.options import Options
from itajax.data.schema import log, names, practice, wide
from itajax.data.schema.doubts import Doubt
from itajax.data.schema.head import Column, n_pairs
from itajax.data.schema.roles import Roles, Schema
from itajax.data.tabular import HEAD_ROWS, Tabular
from itajax.display import quoted

# With fewer rows, rising whole numbers could as well be an item's marks.
_ROWS_TO_TELL_AN_ID, _MANY_ROWS = 12, 1_000
# The signs of an ID, from the best to none
_PERSON_ID, _PERSON, _REPEATING_ID, _REPEATING, _OTHER_ID, _FIRST_TEXT, _WEAK, _NONE = range(8)


def schema_of(table: Tabular, options: Options) -> Schema:
    """Raise a `Doubt` at the first thing that is unclear."""
    return _inferred(Roles(table, options, table.head().slice(0, HEAD_ROWS), table.locate))


def judge_again(
    table: Tabular, options: Options, batch: pa.RecordBatch, locate: Locate, rows: np.ndarray
) -> None:
    """Raise any doubt that these later rows of a `batch` show, together with the first rows."""
    head = table.head().slice(0, HEAD_ROWS)
    rows = rows[:HEAD_ROWS]
    both = zip(head.columns, batch.take(rows).columns, strict=True)
    columns = [pa.concat_arrays([as_text(first), as_text(later)]) for first, later in both]

    def place(row: int) -> str:
        return table.locate(row) if row < len(head) else locate(rows[row - len(head)])

    _inferred(Roles(table, options, pa.record_batch(columns, head.schema.names), place))


def _inferred(roles: Roles) -> Schema:
    roles.options.check_purpose()
    if roles.options.purpose.is_tracing:
        practice.settle(roles)
        roles.assign("label", roles.open())
        return roles.schema
    _check_summary_rows(roles)
    ranks = {column: _rank(column, roles.has_index) for column in roles.open() if column.n_given}
    best = -1 if roles.table.has_own_ids else min([*ranks.values(), _WEAK])
    found = [column for column, rank in ranks.items() if rank == best]
    is_strong = best in (_PERSON_ID, _REPEATING_ID)
    person = roles.choose("id", "ids", "respondents", found if is_strong else found[:1])
    if _is_log(roles, person):
        log.settle(roles)
    else:
        wide.settle(
            roles,
            [c for c, rank in ranks.items() if rank < _NONE or (roles.has_index and not c.index)],
        )
    roles.assign("label", roles.open())
    roles.schema.has_ids = roles.has_ids
    roles.schema.are_counts = roles.are_counts
    return roles.schema


def _check_summary_rows(roles: Roles) -> None:
    for column in roles.columns[:2]:
        is_label = not column.is_binary and not names.is_item(column.name)
        ends = dict.fromkeys([*column.texts[:5], *column.texts[-5:]] if is_label else [])
        found = [x for x in ends if names.is_summary_row(x) and column.values[x] == 1]
        # Max is a name too, but not among IDs with numbers.
        lettered = [x for x in ends if x and names.family(x) == x]
        if len(ends) > 2 and list(map(str.lower, lettered)) == ["max"]:
            found += lettered
        if found:
            readings: dict[str, dict] = {"it is no respondent": {"ignore_rows": found}}
            if "key" in found[0].lower():
                readings = {"it holds the right options": {"key": found[0]}} | readings
            raise Doubt(f"{column.place(found[0])}: {quoted(found[0])} is no respondent.", readings)


def _rank(column: Column, has_index: bool) -> int:
    name, is_first = column.name, not column.index
    if is_first and has_index and column.is_distinct:
        return _FIRST_TEXT if name or not column.numbers else _WEAK
    may_be_binary = name.lower() == "id" or (is_first and not name)
    if names.is_item(name) or (column.is_binary and not may_be_binary):
        return _NONE
    if not column.is_distinct:
        are_codes = column.share_of_answers < 0.8
        signs = {
            _REPEATING_ID: names.is_person_id(name),
            _REPEATING: names.is_person(name) and are_codes and not names.is_topic(name),
            _WEAK: names.is_person(name) and are_codes,
        }
    else:
        texts = column.texts
        is_rising = len(texts) >= _ROWS_TO_TELL_AN_ID and all(map(str.isdecimal, texts))
        is_rising = is_rising and is_first and texts == sorted(texts, key=int)
        signs = {
            _PERSON_ID: names.is_person_id(name),
            _PERSON: names.is_person(name) and name.lower() != "name",
            _OTHER_ID: names.is_id(name) and not names.is_row_number(name),
            _FIRST_TEXT: (is_first or name.lower() == "name") and column.is_text,
            _WEAK: names.is_row_number(name) or (is_rising and not names.is_count(name)),
        }
    return min((rank for rank, holds in signs.items() if holds), default=_NONE)


def _is_log(roles: Roles, person: Column | None) -> bool:
    options, others = roles.options, [c for c in roles.open() if not c.is_binary]
    named = [c for c in others if names.is_item(c.name) and c.share_of_answers < 0.75]
    named = [c for c in named if len(c.values) > 1] or named
    n_binary = sum(c.is_binary and c.n_given > 0 for c in roles.open())
    is_narrow = n_binary <= 2
    repeats = bool(person and person.n_given and not person.is_distinct)
    # In a long log that is sorted by item or by time, the first rows may repeat nobody.
    is_long = bool(person and names.is_person(person.name) and len(person.cells) >= _MANY_ROWS)
    is_long = is_long and is_narrow and options.ids is None and options.items is None
    if options.item_column or options.answer_column or (named and (repeats or is_long)):
        return bool(roles.choose("items", "item_column", "items", named or others))
    repeating = [c for c in others if not c.is_distinct and len(c.values) > 1]
    if person and repeats and options.ids is None:
        repeating.sort(key=lambda column: -n_pairs(column, person))
        as_log = {
            f"each row is an answer to the item in {quoted(c.name)}": {"item_column": c.name}
            for c in repeating[:3]
        }
        as_wide: dict = {"each row is a respondent of its own": {"ids": person.name}}
        readings = as_log | as_wide if is_narrow else as_wide | as_log
        raise Doubt(f"{roles.origin}: the IDs in {quoted(person.name)} repeat.", readings)
    if options.ids is not None or options.items is not None:
        return False
    if named and not named[0].index and named[0].is_distinct:
        turned: dict = {"each row is an item": {"turned": True}}
        readings = turned | {"each row is a respondent": {"ids": named[0].name}}
        raise Doubt(f"{roles.origin}: the first column seems to name items.", readings)
    # Without telling names, a log shows in two columns whose values repeat, but not their pairs.
    may_cross = is_narrow and n_binary and not (person and names.is_person(person.name))
    crossed = [
        (who, what)
        for who in (repeating[:4] if may_cross and len(repeating) < 8 else [])
        for what in (named or repeating[:4])
        if who.is_text + what.is_text and n_pairs(who, what) > 0.9 * len(who.cells)
    ]
    if crossed or (named and is_narrow):
        who, what = crossed[0] if crossed else (None, named[0])
        log_options = {"item_column": what.name} | ({"ids": who.name} if who else {})
        readings = {"each row is one answer": log_options}
        readings["each row is a respondent"] = {"ignore": [what.name]}
        reason = f"{quoted(what.name)} may name items, but no ID repeats"
        raise Doubt(f"{roles.origin}: {reason}.", readings)
    return False


def pattern_column(head: pa.RecordBatch) -> int | None:
    """Find the column whose cells each hold a row of answers, in a table without single answers."""
    found = None
    for column in _plain_columns(head) if head.num_columns <= 8 else ():
        if names.is_count(column.name) or not column.n_given:
            continue
        if column.unknown and all(re.fullmatch("[01.]+", value) for value in column.values):
            found = column
        elif column.share_of_answers > 0.5 and head.num_columns > 2:
            return None
    has_counts = any(map(names.is_count, head.schema.names))
    return found.index if found and (has_counts or names.is_pattern(found.name)) else None


def row_labels(head: pa.RecordBatch) -> int | None:
    """Find the column that names the rows of a table of 0 and 1."""
    first, *others = _plain_columns(head)
    if not first.is_binary or not first.name or names.is_item(first.name):
        return 0
    return next((c.index for c in others if names.is_item(c.name) and not c.is_binary), None)


def skill_list(head: pa.RecordBatch) -> str | None:
    """Give a cell that lists an item's skills, where a column for each is needed."""
    return next(iter(_plain_columns(head)[1].unknown), None) if head.num_columns == 2 else None


def _plain_columns(head: pa.RecordBatch) -> list[Column]:
    pairs, book = zip(head.schema.names, head.slice(0, 200).columns, strict=True), Codebook()
    return [Column(index, name, cells, str, book) for index, (name, cells) in enumerate(pairs)]
