"""The columns of a table with a row for each respondent."""

from collections import Counter

import numpy as np

from itajax.data.cells import INVALID, MISSING, RIGHT
from itajax.data.options import MAX
from itajax.data.schema import names
from itajax.data.schema.head import Column, Doubt
from itajax.data.schema.roles import Roles
from itajax.data.schema.values import check_values
from itajax.display import listing, quoted
from itajax.errors import InputError

_MOST_OPTIONS = 8  # Of an item
_ROWS_TO_TELL = 10


def settle(roles: Roles, id_like: list[Column]) -> None:
    options, schema = roles.options, roles.schema
    if not roles.having("weight"):
        roles.assign("weight", [c for c in roles.open() if _is_weight(c, roles)][:1])
    if asked := options.items or schema.key:
        items = roles.named(asked)
        if clash := [
            c.name for c in items if c.name in asked and c.name in (options.ids, options.weights)
        ]:
            raise InputError(
                f"{roles.origin}: column {quoted(clash[0])} cannot be an item and "
                "something else too."
            )
        items = [c for c in items if c.name in asked or c.index not in schema.roles]
        for column in items:
            schema.roles.pop(column.index, None)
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
    if len(items) > 1 and len(items[0].cells) > 2:
        _check_rows(roles, np.array([column.codes for column in items]))
    check_values(items, MAX in options.right or bool(schema.key))


def _is_weight(column: Column, roles: Roles) -> bool:
    is_named = names.is_count if roles.table.has_patterns else names.is_weight
    if not is_named(column.name) or column.name in (roles.options.items or ()):
        return False
    is_answers = 0 in column.numbers and column.share_of_answers >= 0.5
    return not is_answers or (column.name.lower() != "weight" and not column.is_binary)


def _check_rows(roles: Roles, codes: np.ndarray) -> None:
    """`codes` has a row for each item."""
    n_odd, first = np.count_nonzero(codes == INVALID, axis=0), roles.columns[0]
    for row in (0, codes.shape[1] - 1):
        is_only_one = n_odd.sum() == n_odd[row] > len(codes) / 2
        if (
            is_only_one
            and roles.schema.roles.get(0) != "item"
            and first.values[first.texts[row]] == 1
        ):
            readings = {"it is no respondent": {"ignore_rows": [first.texts[row]]}}
            raise Doubt(
                f"{first.locate(row)}: only {quoted(first.texts[row])} has such values.", readings
            )
    is_ticked = codes.min() == RIGHT and codes.max() == MISSING and codes.shape[1] >= _ROWS_TO_TELL
    if is_ticked and "" not in roles.options.missing:
        readings = {"an empty cell is wrong": {"wrong": [""]}, "it is no answer": {"missing": [""]}}
        raise Doubt(f"{roles.origin}: no answer is wrong, but some cells are empty.", readings)


def _likely_items(roles: Roles, id_like: list[Column]) -> list[Column]:
    kept = (*roles.table.labels, *roles.options.carry)
    roles.assign("label", [c for c in roles.open() if c in id_like or c.name in kept])
    roles.assign(
        "label", [c for c in roles.open() if names.is_group_id(c.name) and not c.is_binary]
    )
    roles.assign("empty", [c for c in roles.open() if not c.n_given and c.name])
    words = [column for column in roles.open() if column.is_text]
    found = [column for column in roles.open() if column.n_given and not column.is_text]
    found = sorted(found + _items_in_words(words, found), key=lambda column: column.index)
    roles.assign("text", [column for column in words if column not in found])
    if strange := _strange(found):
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


def _strange(columns: list[Column]) -> list[Column]:
    """Give the columns whose names or values are unlike the others'."""
    families: dict[str, list[Column]] = {}
    for column in columns:
        families.setdefault(names.family(column.name), []).append(column)
    marked = [own for own in families.values() if any(c.is_binary or 0 in c.numbers for c in own)]
    n_marked, n_binary = sum(map(len, marked)), sum(c.is_binary for c in columns)
    n_in_series = sum(len(own) for own in marked if len(own) > 2)
    is_mostly_series = n_in_series >= 0.75 * len(columns) and len(columns) - n_in_series <= 3

    def is_strange(column: Column, family: list[Column]) -> bool:
        name, is_lone = column.name, len(family) == 1
        if names.is_personal(name) or (
            names.is_about_answers(name) and len(column.values) == 1 and len(column.cells) > 1
        ):
            return True
        if is_lone and is_mostly_series and names.family(name) == name:
            return True
        if column.is_binary:
            is_constant = (
                len(column.cells) >= _ROWS_TO_TELL and column.codes.min() == column.codes.max()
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

    return [c for c in columns if is_strange(c, families[names.family(c.name)])]
