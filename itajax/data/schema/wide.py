"""The columns of a table with a row for each respondent."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np

from itajax.data.arrow import numbers_if_possible, overridden
from itajax.data.cells import INVALID, MISSING, RIGHT, as_number, column_place
from itajax.data.codebooks import OUT_OF
from itajax.data.schema import names, series
from itajax.data.schema.doubts import Doubt, Readings, Values
from itajax.data.schema.head import ROWS_TO_TELL, Column
from itajax.data.schema.roles import Roles, row_labels
from itajax.data.schema.values import check_value_labels, checked_coding
from itajax.data.weights import COUNTS, KINDS_IN_WORDS, MOST_COUNTED, SURVEY
from itajax.display import listing, quoted
from itajax.errors import InputError, option

_MOST_OPTIONS = 8  # Of an item


def settle(roles: Roles, id_like: list[Column]) -> None:
    options, schema = roles.options, roles.schema
    roles.named(options.ignore)
    if options.full_marks_column:
        raise InputError(f"{roles.origin} is no log, so it takes no {option('full_marks_column')}.")
    if not roles.having("weight"):
        roles.assign("weight", [c for c in roles.open() if _is_weight(c, roles)][:1])
    if options.items or schema.coding.key:
        items = _asked_items(roles)
    else:
        items = _likely_items(roles, id_like)
    if twice := [name for name, n in Counter(c.name for c in items).items() if n > 1]:
        raise InputError(f"{roles.origin}: more than one column is named {quoted(twice[0])}.")
    if nameless := [column.index + 1 for column in items if not column.name]:
        raise InputError(f"{roles.origin}: column {nameless[0]} has values but no name.")
    if not items and not schema.all("empty"):
        shown = listing(map(quoted, schema.names))
        raise InputError(f"{roles.origin}: no column holds answers. The columns are {shown}.")
    roles.assign("item", items)
    _check_row_labels(roles)
    items = _with_overrides(roles, items)
    _check_ticks(roles, items)
    check_value_labels(roles, items)
    try:
        schema.coding = checked_coding(schema.coding, _values(roles, items))
    except Doubt as doubt:
        raise _blaming_a_row(roles, items, doubt) from None
    _check_weight_kind(roles, items)


def _asked_items(roles: Roles) -> list[Column]:
    options, schema = roles.options, roles.schema
    asked = options.items or schema.coding.key or ()
    items = roles.named(asked)
    if clash := [
        c.name for c in items if c.name in asked and c.name in (options.ids, options.weights)
    ]:
        raise InputError(
            f"{roles.origin}: column {quoted(clash[0])} cannot be an item and something else too."
        )
    if not options.items:
        # The key may have skipped a column that is named like its items.
        families = {names.family(column.name) for column in items}
        skipped = [c for c in roles.open() if names.family(c.name) in families and c.n_given]
        if not set(items).issuperset(skipped):
            items = sorted({*items, *skipped}, key=lambda column: column.index)
        items = [column for column in items if schema.roles.get(column.index) != "ignored"]
    items = [c for c in items if c.name in asked or c.index not in schema.roles]
    for column in items:
        schema.roles.pop(column.index, None)
    return items


def _check_row_labels(roles: Roles) -> None:
    numbers = [label for label in row_labels(roles.options) if as_number(label) is not None]
    if numbers and not roles.having("id") and roles.schema.roles.get(0) in ("item", "weight"):
        raise InputError(
            f"{roles.origin} has no IDs, so no row has the label {quoted(numbers[0])}. "
            f"Name the column of IDs with {option('ids')}."
        )


def _with_overrides(roles: Roles, items: list[Column]) -> list[Column]:
    schema = roles.schema
    corrected = {column.index: column for column in items}
    corrected |= {index: roles.columns[index] for index in schema.all("empty")}
    for index in schema.all("override"):
        correction = roles.columns[index]
        item = series.overridden_item(correction, list(corrected.values()))
        schema.overrides[index] = item.index
        schema.roles[item.index] = "item"
        cells = overridden(item.cells, correction.cells, schema.coding.general)
        corrected[item.index] = replace(item, cells=cells)
    return [corrected[index] for index in schema.all("item")]


def _values(roles: Roles, items: list[Column]) -> Values:
    by_name = {column.name: column for column in items}

    def place(item: str, value: str) -> str:
        column = by_name[item]
        return column.place(value) if value in column.values else column_place(roles.origin, item)

    # Counting the values of plain columns would take most of the time of reading a small table.
    is_plain = not roles.schema.coding.is_by_item and not any(column.unknown for column in items)
    if is_plain:
        return Values({column.name: Counter() for column in items}, place)
    # A message names the first item that has a strange value, which should be the earliest.
    if not roles.schema.coding.is_by_item:
        items = sorted(items, key=lambda column: column.first_unknown_row)
    return Values({column.name: column.values for column in items}, place)


def _check_weight_kind(roles: Roles, items: list[Column]) -> None:
    """Whole numbers on rows without IDs are counts or survey weights. Few names tell which."""
    weights = roles.having("weight")
    if not weights or roles.options.weight_kind or roles.has_ids or roles.are_counts:
        return
    numbers = numbers_if_possible(weights.cells)
    if (
        numbers.dtype.kind != "f"
        or (numbers % 1).any()
        or not 1 < numbers.max() <= MOST_COUNTED
        or numbers.min() < 0
    ):
        return
    # A table of counts lists each pattern once.
    n_patterns = np.unique([column.codes for column in items], axis=1).shape[1] if items else 0
    is_tally = n_patterns == len(numbers) and not names.is_weight(weights.name)
    kinds = (COUNTS, SURVEY) if is_tally or roles.table.has_patterns else (SURVEY, COUNTS)
    readings: Readings = {KINDS_IN_WORDS[kind]: {"weight_kind": kind} for kind in kinds}
    raise Doubt(
        f"{roles.origin}: the weights in {quoted(weights.name)} are whole numbers.", readings
    )


def _is_weight(column: Column, roles: Roles) -> bool:
    is_named = names.is_count if roles.table.has_patterns else names.is_weight
    if not is_named(column.name) or column.name in (roles.options.items or ()):
        return False
    is_answers = 0 in column.numbers and column.share_of_answers >= 0.5
    return not is_answers or (column.name.lower() != "weight" and not column.is_binary)


def _blaming_a_row(roles: Roles, items: list[Column], doubt: Doubt) -> Doubt:
    """Add the reading that the first or the last row is no respondent, if only it is strange."""
    labels = roles.columns[0]
    if len(items) < 2 or len(labels.cells) < 3 or roles.schema.roles.get(0) == "item":
        return doubt
    n_odd = np.count_nonzero([column.codes == INVALID for column in items], axis=0)
    for row in (0, len(n_odd) - 1):
        label = labels.texts[row]
        if n_odd.sum() == n_odd[row] > len(items) / 2 and labels.values[label] == 1:
            leaving: Readings = {f"{quoted(label)} is no respondent": {"ignore_rows": [label]}}
            is_like_others = names.family(label) == names.family(labels.texts[1])
            readings = doubt.readings | leaving if is_like_others else leaving | doubt.readings
            text = f"{doubt.text} Only {quoted(label)} has such values."
            return Doubt(text, readings, doubt.hint)
    return doubt


def _check_ticks(roles: Roles, items: list[Column]) -> None:
    if len(items) < 2 or len(items[0].cells) < ROWS_TO_TELL or "" in roles.options.missing:
        return
    codes = np.array([column.codes for column in items])
    if codes.min() == RIGHT and codes.max() == MISSING:
        readings = {
            "an empty cell is wrong": {"wrong": [""]},
            "an empty cell is no answer": {"missing": [""]},
        }
        raise Doubt(f"{roles.origin}: no answer is wrong, but some cells are empty.", readings)


def _likely_items(roles: Roles, id_like: list[Column]) -> list[Column]:
    kept = (*roles.table.labels, *roles.options.carry)
    roles.assign("label", [c for c in roles.open() if c in id_like or c.name in kept])
    roles.assign(
        "label", [c for c in roles.open() if names.is_group_id(c.name) and not c.is_binary]
    )
    named = [column for column in roles.open() if column.name]
    roles.assign("empty", [column for column in named if not column.n_given])
    words = [column for column in roles.open() if column.is_text]
    found = [column for column in roles.open() if column.n_given and not column.is_text]
    found = sorted(found + _items_in_words(words, found), key=lambda column: column.index)
    roles.assign("text", [column for column in words if column not in found])
    strange = _strange(roles, found)
    series.check(roles, named, found, [column for column in found if column not in strange])
    if strange:
        readings: dict[str, dict] = {"these are no items": {"ignore": roles.shortened(strange)}}
        weights = [c for c in strange if min(c.numbers, default=0) > 0 and not c.is_binary]
        for column in weights if len(weights) <= 3 and not roles.having("weight") else ():
            others = roles.shortened([other for other in strange if other is not column])
            readings[f"{quoted(column.name)} holds weights"] = {
                "weights": column.name,
                "ignore": others,
            }
        readings["they are items too"] = {"items": roles.shortened(found)}
        shown = listing((f"{quoted(c.name)} ({listing(c.values, 3)})" for c in strange), 8)
        raise Doubt(f"{roles.origin}: some columns do not look like items: {shown}.", readings)
    return found


def _items_in_words(words: list[Column], others: list[Column]) -> list[Column]:
    """Text is a label, unless it is named like the items, or most columns share its values."""
    choices = [column for column in words if len(column.values) <= _MOST_OPTIONS]
    shared = Counter(value for column in choices for value in column.values)
    most, families = max(shared.values(), default=0), {names.family(c.name) for c in others}
    are_most = most > (1 if any(map(names.means_right, shared)) else 4) * len(others)
    return [
        column
        for column in choices
        if names.family(column.name) in families
        or (are_most and any(shared[value] > most / 2 for value in column.values))
    ]


def _kin(name: str) -> str:
    """Give the family of a name, in which parts such as 3a and 3b count too."""
    return names.family(re.sub(r"(?<=\d)[ _.-]?[^\W\d_]$", "", name))


def _strange(roles: Roles, columns: list[Column]) -> list[Column]:
    """Give the columns whose names or values are unlike the others'."""
    families: dict[str, list[Column]] = {}
    for column in columns:
        families.setdefault(_kin(column.name), []).append(column)
    marked = [own for own in families.values() if any(c.is_binary or 0 in c.numbers for c in own)]
    n_marked, n_binary = sum(map(len, marked)), sum(c.is_binary for c in columns)
    n_in_series = sum(len(own) for own in marked if len(own) > 2)
    is_mostly_series = n_in_series >= 0.75 * len(columns) and len(columns) - n_in_series <= 3

    def is_strange(column: Column, family: list[Column]) -> bool:
        name, is_lone = column.name, len(family) == 1
        if (verdict := _is_strange_by_name(roles, column)) is not None:
            return verdict
        if is_lone and is_mostly_series and names.family(name) == name:
            return True
        if column.is_binary:
            is_constant = (
                len(column.cells) >= ROWS_TO_TELL and column.codes.min() == column.codes.max()
            )
            return is_lone and is_constant and bool(n_in_series or names.is_order(name))
        if column.is_text or (column.share_of_answers and not column.numbers):
            return False
        are_few = column.values["0"] + column.values["1"] < 0.6 * column.n_given
        is_varied = len(column.unknown) > 3 and column.share_of_answers < 0.5 and n_binary > 1
        if is_lone and (names.is_summary(name) or (n_in_series and are_few) or is_varied):
            return True
        if family in marked or (
            column.share_of_answers
            and len(column.values) < 3
            and is_lone
            and not column.numbers[1:]
        ):
            return False
        return len(column.values) > _MOST_OPTIONS or len(family) <= n_marked

    return [c for c in columns if is_strange(c, families[_kin(c.name)])]


def _is_strange_by_name(roles: Roles, column: Column) -> bool | None:
    """Give None where the other columns must decide."""
    name = column.name
    if name in (roles.options.full_marks or ()) or name in roles.options.purpose.full_marks:
        return False
    is_constant = len(column.values) == 1 and len(column.cells) > 1
    if names.is_personal(name) or (names.is_about_answers(name) and is_constant):
        return True
    return False if _has_own_full_marks(roles, column) and not names.is_summary(name) else None


def _has_own_full_marks(roles: Roles, column: Column) -> bool:
    in_cells = bool(column.unknown) and OUT_OF in column.unknown[0]
    return in_cells or roles.schema.coding.stated_marks(column.name) is not None
