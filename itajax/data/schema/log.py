"""The columns of a table with a row for each answer."""

from collections import Counter
from itertools import pairwise

import numpy as np

from itajax.data.arrow import sort_keys
from itajax.data.cells import MISSING
from itajax.data.options import FILE_ORDER, MAX, REPEATS
from itajax.data.schema import names
from itajax.data.schema.head import Column, Doubt, n_pairs
from itajax.data.schema.roles import Roles
from itajax.data.schema.values import check_values
from itajax.display import quoted
from itajax.errors import InputError, option


def settle(roles: Roles) -> None:
    options, person, item = roles.options, roles.having("id"), roles.having("items")
    assert item
    if options.repeats not in (None, *REPEATS):
        raise InputError(
            f"{option('repeats')} must be first, last or best, not {options.repeats!r}."
        )
    if person and options.ids is None and names.is_row_number(person.name):
        del roles.schema.roles[person.index]
    repeating = [c for c in roles.open() if not c.is_binary and not c.is_distinct]
    repeating.sort(key=lambda column: -n_pairs(column, item))
    person = roles.choose("id", "ids", "respondents", repeating)
    answers = roles.choose("answers", "answer_column", "answers", _likely_answers(roles, item))
    if not (person and answers):
        raise InputError(
            f"{roles.origin}: a log needs a respondent, an item and an answer in each row."
        )
    rows = np.flatnonzero(answers.codes != MISSING).tolist()
    if not options.skip_blank_items and (blank := [row for row in rows if not item.texts[row]]):
        raise doubt_about_blank_items(item.locate(blank[0]))
    if not options.key:
        check_values([answers], MAX in options.right)
    pairs = Counter((person.texts[row], item.texts[row]) for row in rows if item.texts[row])
    if options.repeats is None and (twice := [pair for pair, n in pairs.items() if n > 1]):
        raise doubt_about_repeats(roles.origin, *twice[0])
    if options.order is None and options.repeats in ("first", "last"):
        _check_order(roles, person)


def _likely_answers(roles: Roles, item: Column) -> list[Column]:
    given = [c for c in roles.open() if c.n_given or not len(c.cells)]
    given.sort(key=lambda column: names.is_about_answers(column.name))
    plain = [c for c in given if not names.is_about_answers(c.name)]
    named = [c for c in plain if names.is_answer(c.name)]
    if roles.options.key:
        return named or given
    named = [c for c in plain if names.is_correctness(c.name)] or named
    if not named:  # What is the same for all who answer an item describes the item.
        given = [c for c in given if n_pairs(c, item) > len(item.values)] or given
    marks = [c for c in named or given if c.is_binary or (0 in c.numbers and not c.is_distinct)]
    return sorted(marks, key=lambda column: not column.is_binary) or named or given


def _check_order(roles: Roles, person: Column) -> None:
    by_person = np.argsort(person.texts, kind="stable").tolist()
    steps = [(a, b) for a, b in pairwise(by_person) if person.texts[a] == person.texts[b]]
    keys = {c.name: sort_keys(c.cells) for c in roles.open() if names.is_order(c.name)}
    falls = {k: any(x[a] > x[b] for a, b in steps) for k, x in keys.items() if x is not None}
    if falls and all(falls.values()):
        readings = {f"{quoted(name)} gives the order": {"order": name} for name in falls}
        readings["the rows are in order"] = {"order": FILE_ORDER}
        raise Doubt(
            f"{roles.origin}: the rows do not follow {quoted(next(iter(falls)))}.", readings
        )


def doubt_about_blank_items(place: str) -> Doubt:
    readings = {"such rows are to be left out": {"skip_blank_items": True}}
    return Doubt(f"{place}: this answer has no item.", readings)


def doubt_about_repeats(origin: str, person: object, item: object) -> Doubt:
    readings = {f"the {which} attempt counts": {"repeats": which} for which in REPEATS}
    return Doubt(f"{origin}: {quoted(person)} answered {quoted(item)} more than once.", readings)
