"""The columns of a table with a row for each answer."""

from collections import Counter

import numpy as np

from itajax.data.arrow import out_of
from itajax.data.cells import MISSING
from itajax.data.options import REPEATS
from itajax.data.schema import keys, names, order
from itajax.data.schema.doubts import Doubt, Readings, Repeats, Values
from itajax.data.schema.head import ROWS_TO_TELL, Column, n_pairs
from itajax.data.schema.roles import Roles
from itajax.data.schema.values import check_value_labels, checked_coding
from itajax.display import quoted
from itajax.errors import InputError, option


def settle(roles: Roles) -> None:
    options, person, item = roles.options, roles.having("id"), roles.having("items")
    assert item
    if options.override:
        raise InputError(f"{roles.origin} is a log, so it takes no {option('override')}.")
    if person and options.ids is None and names.is_row_number(person.name):
        del roles.schema.roles[person.index]
    repeating = [c for c in roles.open() if not c.is_binary and not c.is_distinct]
    repeating.sort(key=lambda column: -n_pairs(column, item))
    person = roles.choose("id", "ids", "respondents", repeating)
    if not person:
        raise _incomplete(roles)
    rows = settle_answers(roles, item)
    pairs = Counter((person.texts[row], item.texts[row]) for row in rows)
    twice = [pair for pair, count in pairs.items() if count > 1]
    if twice and options.repeats is None and not roles.schema.chooses_items:
        raise doubt_about_repeats(roles.origin, *twice[0])
    if options.repeats in ("first", "last"):
        order.check(roles, person, item)


def settle_answers(roles: Roles, item: Column) -> list[int]:
    """Find the column of answers, and give the rows that hold one."""
    _check_column_of_keys(roles, item)
    answers = roles.choose("answers", "answer_column", "answers", _likely_answers(roles, item))
    if not answers:
        raise _incomplete(roles)
    rows = np.flatnonzero(answers.codes != MISSING).tolist()
    blank = [row for row in rows if not item.texts[row]]
    if blank and not roles.options.skip_blank_items:
        raise doubt_about_blank_items(item.locate(blank[0]))
    rows = [row for row in rows if item.texts[row]]
    _check_column_of_full_marks(roles, answers)
    check_value_labels(roles, [answers])
    is_verdict = (
        answers.is_binary and names.is_correctness(answers.name) and answers.codebook.is_plain
    )
    if not roles.schema.judges_values_last and not is_verdict:
        checked_coding(roles.schema.coding, _values(item, answers, rows))
    return rows


def _incomplete(roles: Roles) -> InputError:
    return InputError(
        f"{roles.origin}: a log needs a respondent, an item and an answer in each row."
    )


def _values(item: Column, answers: Column, rows: list[int]) -> Values:
    counts: dict[str, Counter[str]] = {}
    for row in rows:
        counts.setdefault(item.texts[row], Counter())[answers.texts[row]] += 1

    def place(name: str, value: str) -> str:
        return answers.place(value) if value else item.place(name)

    return Values(counts, place)


def _likely_answers(roles: Roles, item: Column) -> list[Column]:
    given = [c for c in roles.open() if c.n_given or not len(c.cells)]
    given.sort(key=lambda column: names.is_about_answers(column.name))
    plain = [c for c in given if not names.is_about_answers(c.name)]
    named = [c for c in plain if names.is_answer(c.name)]
    if roles.schema.coding.key is not None:
        return named or given
    in_words = [column for column in plain if _is_in_words(column)]
    if of_correctness := [c for c in plain if names.is_correctness(c.name)]:
        named = of_correctness
    elif named:
        named = [*in_words, *(column for column in named if column not in in_words)]
    else:  # What is the same for all who answer an item describes the item.
        given = [c for c in given if n_pairs(c, item) > len(item.values)] or given
    marks = [
        c
        for c in named or given
        if c in in_words or c.is_binary or (0 in c.numbers and not c.is_distinct)
    ]
    return (
        sorted(marks, key=lambda c: (c not in in_words, not names.is_mark(c.name), not c.is_binary))
        or named
        or given
    )


def _is_in_words(column: Column) -> bool:
    """Single letters could be chosen options, and "yes" could answer anything."""
    return any(map(names.means_credit, column.values)) and not column.numbers


def _check_column_of_keys(roles: Roles, item: Column) -> None:
    """Beside the chosen options, a log may repeat each item's right one and give no verdict."""
    columns = [column for column in roles.open() if column.n_given]
    if roles.having("answers") or roles.schema.coding.key or len(item.cells) < ROWS_TO_TELL:
        return
    n_items = len(set(item.texts))
    constant = [column for column in columns if n_pairs(column, item) == n_items]
    varying = [column for column in columns if column not in constant]
    if any(
        names.is_correctness(c.name) or names.is_mark(c.name) or _is_in_words(c) for c in varying
    ):
        return
    for key in (column for column in constant if names.is_key(column.name)):
        for chosen in (column for column in varying if names.is_answer(column.name)):
            if not key.values.keys().isdisjoint(chosen.values):
                pairs = zip(item.texts, key.texts, strict=True)
                accept = {keys.as_accepted(name): [right] for name, right in pairs if name}
                answers = {"answer_column": chosen.name}
                readings: Readings = {"those are the right options": answers | {"accept": accept}}
                if chosen.is_binary:
                    readings[f"{quoted(chosen.name)} says whether each answer is right"] = answers
                raise Doubt(
                    f"{roles.origin}: {quoted(key.name)} seems to give each item's right option "
                    f"for {quoted(chosen.name)}.",
                    readings,
                )


def _check_column_of_full_marks(roles: Roles, answers: Column) -> None:
    options = roles.options
    is_settled = options.full_marks or options.full_marks_column or roles.schema.coding.key
    if is_settled or (options.right and not options.are_marks) or not answers.numbers:
        return
    if answers.is_binary and names.is_correctness(answers.name):
        return
    for column in roles.open():
        is_plain = column.numbers == [1] and answers.is_binary
        if names.is_full_marks(column.name) and column.numbers and not is_plain:
            marks = Column(0, "", out_of(answers.cells, column.cells), str, answers.codebook)
            as_marks = f"only the full marks in {quoted(column.name)} are right"
            readings: Readings = {as_marks: {"full_marks_column": column.name}}
            unused: Readings = {
                f"{quoted(column.name)} is not to be used": {"ignore": [column.name]}
            }
            raise Doubt(
                f"{roles.origin}: {quoted(column.name)} seems to hold the full marks of "
                f"{quoted(answers.name)}.",
                readings | unused if 1 in marks.numbers else unused | readings,
            )


def doubt_about_blank_items(place: str) -> Doubt:
    readings = {"such rows are to be left out": {"skip_blank_items": True}}
    return Doubt(f"{place}: this answer has no item.", readings)


def doubt_about_blank_skills(place: str) -> Doubt:
    readings = {"such rows are to be left out": {"skip_blank_skills": True}}
    return Doubt(f"{place}: this answer has no skill.", readings)


def doubt_about_repeats(origin: str, person: object, item: object) -> Doubt:
    readings = {f"the {which} attempt counts": {"repeats": which} for which in REPEATS}
    return Repeats(f"{origin}: {quoted(person)} answered {quoted(item)} more than once.", readings)


def doubt_about_id_case(origin: str, first: str, second: str) -> Doubt:
    readings: Readings = {
        "letter case does not matter in IDs": {"id_case": "ignore"},
        "these are two respondents": {"id_case": "keep"},
    }
    return Doubt(f"{origin} has both the IDs {quoted(first)} and {quoted(second)}.", readings)
