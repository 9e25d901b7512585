"""The readings of values that are neither 0, 1 nor missing."""

from dataclasses import replace

from itajax.data.cells import INVALID, RIGHT, as_number, column_place
from itajax.data.schema import keys, marks, names
from itajax.data.schema.coding import Coding
from itajax.data.schema.doubts import Doubt, Readings, Values
from itajax.data.schema.head import Column
from itajax.data.schema.roles import Roles
from itajax.display import listing, quoted
from itajax.errors import option


def checked_coding(coding: Coding, values: Values) -> Coding:
    """Raise a doubt about one kind of value at a time. A model's full marks may settle some."""
    if coding.key is not None:
        keys.check(coding, values)
        return coding
    if marks.follow_the_model(coding, values):
        coding = replace(coding, are_marks=True)
    by_item = {item: _unknown(coding, item, values) for item in values.counts}
    unknown: dict[str, str] = {}
    for item, own in by_item.items():
        for value in own:
            unknown.setdefault(value, item)
    if unknown:
        unknown = {value: unknown[value] for value in sorted(unknown, key=_numbers_first)}
        has_answers = any(len(values.counts[item]) > len(own) for item, own in by_item.items())
        _check_words(values, unknown, has_answers)
        if coding.general.named("0") == RIGHT and (
            ones := [x for x in unknown if as_number(x) == 1]
        ):
            raise Doubt(values.found({ones[0]: unknown[ones[0]]}), {"1 is wrong": {"wrong": ["1"]}})
        marks.check(coding, values, by_item)
        raise _doubt_about_codes(values, unknown)
    marks.check_zero_and_one(coding, values)
    return replace(coding, stated={**marks.in_cells(values), **coding.stated})


def check_value_labels(roles: Roles, columns: list[Column]) -> None:
    """A statistics file may give 0 and 1 labels that do not plainly mean wrong and right."""
    if roles.options.right or roles.schema.coding.is_by_item:
        return
    for column in columns:
        if labels := roles.table.unclear_labels.get(column.name):
            readings: Readings = {"1 is right": {"right": ["1"]}}
            readings["0 is right"] = {"right": ["0"], "wrong": ["1"]}
            raise Doubt(f"{column_place(roles.origin, column.name)}: {labels}.", readings)


def _unknown(coding: Coding, item: str, values: Values) -> list[str]:
    codebook = coding.codebook(item)
    return [value for value in values.counts[item] if codebook.of_text(value) == INVALID]


def _numbers_first(value: str) -> tuple[bool, float, str]:
    number = as_number(value)
    return number is None, number or 0, value


def _check_words(values: Values, unknown: dict[str, str], has_answers: bool) -> None:
    right = list(filter(names.means_right, unknown))
    wrong = list(filter(names.means_wrong, unknown))
    # A lone letter, such as T, may as well be a chosen option.
    if right and (wrong or has_answers or len(right[0]) > 1):
        reading = {"right": right, "wrong": wrong} if wrong else {"right": right}
        readings = {f"{listing(map(quoted, right))} is a right answer": reading}
        raise Doubt(values.found({word: unknown[word] for word in right + wrong}), readings)
    if has_answers or any(as_number(value) is not None for value in unknown):
        return
    either: Readings = {
        f"{word} is right": {"right": [word], "wrong": [x for x in unknown if x != word] or [""]}
        for word in (unknown if len(unknown) <= 2 else ())
    }
    own = ", ".join(map(option, ("right", "wrong", "missing")))
    hint = f"{keys.hint()} Or say what each value means with {own}."
    raise Doubt(values.found(unknown), either, hint)


def _doubt_about_codes(values: Values, unknown: dict[str, str]) -> Doubt:
    """Words that may mean credit are asked about apart from those that plainly do not."""

    def is_plain(code: str) -> bool:
        return names.means_missing(code) or as_number(code) is not None

    first = next(iter(unknown))
    codes = [code for code in unknown if is_plain(code) == is_plain(first)]
    shown = listing(codes)
    as_missing: Readings = {f"{shown} means no answer": {"missing": codes}}
    as_wrong: Readings = {f"{shown} is a wrong answer": {"wrong": codes}}
    numbers = {as_number(value) for own in values.counts.values() for value in own}
    if not is_plain(first):
        readings = as_wrong | as_missing | {f"{shown} is right": {"right": codes}}
    elif 0 not in numbers and (as_number(first) or 0) < 0:
        readings = as_wrong | as_missing
    else:
        readings = as_missing | as_wrong
    if all((as_number(code) or 0) > 0 for code in codes):
        readings[f"{shown} is full marks"] = {"full_marks": marks.highest_of_all(values)}
    return Doubt(values.found({code: unknown[code] for code in codes}), readings)
