"""The readings of values that are neither 0, 1 nor missing."""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise

from itajax.data.cells import as_number, found_text
from itajax.data.options import MAX
from itajax.data.schema import names
from itajax.data.schema.head import Column, Doubt
from itajax.display import listing, quoted


def standing_apart(numbers: Iterable[float]) -> list[float]:
    """Give the numbers that look like codes: negative ones, and top ones such as 9 or 99."""
    marks = sorted({0.0, *(x for x in numbers if x >= 0)})
    gaps, start = [high - low for low, high in pairwise(marks)], len(marks)
    for place in reversed(range(1, len(marks))):
        is_nines = re.fullmatch(r"9+[6-9]?", f"{marks[place]:g}") and gaps[place - 1] > 1
        if is_nines or (
            marks[place] >= 7 and place > 1 and gaps[place - 1] >= 3 * max(gaps[: place - 1])
        ):
            start = place
    return [x for x in numbers if x < 0] + marks[start:]


def doubt_about_codes(place: str, codes: Sequence[str], has_wrong: bool = True) -> Doubt:
    shown = listing(codes)
    readings: dict[str, dict] = {
        f"{shown} means no answer": {"missing": codes},
        f"{shown} is a wrong answer": {"wrong": codes},
    }
    if all((as_number(code) or 0) > 0 for code in codes):
        readings[f"{shown} is full marks"] = {"right": [MAX, *codes]}
    if not has_wrong:
        readings = dict(reversed(readings.items()))
    elif any(not names.means_missing(code) and as_number(code) is None for code in codes):
        readings = dict(reversed(readings.items())) | {f"{shown} is right": {"right": codes}}
    return Doubt(found_text(place, codes[0]), readings)


def check_values(items: Sequence[Column], is_max: bool) -> None:
    """Raise a doubt about one kind of unknown value at a time."""
    if not is_max and not any(column.unknown for column in items):
        return
    met = [(c.texts.index(value), c.index, value, c) for c in items for value in c.unknown[:999]]
    first = {value: column for *_, value, column in sorted(met, key=lambda x: x[:2], reverse=True)}
    unknown = sorted(first, key=lambda value: (as_number(value) is None, as_number(value), value))

    def doubt(values: list[str], readings: dict[str, dict]) -> Doubt:
        more = f" There are also {listing(values[1:])}." if values[1:] else ""
        return Doubt(found_text(first[values[0]].place(values[0]), values[0]) + more, readings)

    words = {"right": list(filter(names.means_right, unknown))}
    words["wrong"] = list(filter(names.means_wrong, unknown))
    if words["right"] and (
        words["wrong"]
        or any(column.share_of_answers for column in items)
        or len(words["right"][0]) > 1
    ):
        condition = f"{listing(map(quoted, words['right']))} is a right answer"
        raise doubt(
            [*words["right"], *words["wrong"]], {condition: {k: x for k, x in words.items() if x}}
        )
    numbers = {x for column in items for x in column.numbers}
    key = {"the cells hold the chosen options, and KEY.csv the right ones": {"key": "KEY.csv"}}
    if not numbers and not any(column.share_of_answers for column in items):
        either: dict[str, dict] = {
            f"{right} is right": {
                "right": [right],
                "wrong": [*filter(right.__ne__, unknown)] or [""],
            }
            for right in (unknown if len(unknown) <= 2 else [])
        }
        are_letters = len(unknown) > 1 and all(len(x) == 1 and x.isalpha() for x in unknown)
        raise doubt(unknown, key | either if are_letters else either | key)
    marks, codes = [], []
    for column in items:
        apart = standing_apart(column.numbers)
        for value in column.values if is_max else column.unknown:
            is_code = (number := as_number(value)) is None or number in apart
            if not is_code and value in first:
                marks.append(value)
            elif is_code and not column.codebook.names(value) and (number or value in first):
                codes.append((value, column))
    if marks := sorted(set(marks), key=lambda value: as_number(value) or 0):
        credit = sorted({x for x in numbers if x > 0} - {as_number(code) for code, _ in codes})
        readings: dict[str, dict] = {
            "only full marks are right": {"right": marks if len(credit) == 1 else [MAX]}
        }
        if 0 not in numbers:
            readings = (
                {"1 is right and 2 wrong": {"wrong": marks}} | readings
                if credit == [1, 2]
                else key | readings
            )
        if len(credit) > 1:
            readings["any credit is right"] = {"right": [f"{x:g}" for x in credit]}
        if 1 in numbers and len(marks) <= 3:
            readings[f"{listing(marks)} means no answer"] = {"missing": marks}
        raise doubt(marks, readings)
    if codes:
        # Words that may mean credit are asked about apart from those that plainly do not.
        def is_plain(code: str) -> bool:
            return names.means_missing(code) or as_number(code) is not None

        alike = dict.fromkeys(x for x, _ in codes if is_plain(x) == is_plain(codes[0][0]))
        raise doubt_about_codes(
            first.get(codes[0][0], codes[0][1]).place(codes[0][0]),
            list(alike),
            0 in numbers or min(numbers, default=0) >= 0,
        )
