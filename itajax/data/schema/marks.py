"""Questions about marks. The full marks are never taken from the answers without asking."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import pairwise

from itajax.data.cells import as_number
from itajax.data.codebooks import MOST_WITH_BONUS, OUT_OF, MarkBook
from itajax.data.options import EVERY_ITEM, MAX
from itajax.data.schema import keys
from itajax.data.schema.coding import Coding, marks_in_words
from itajax.data.schema.doubts import Doubt, Readings, Values
from itajax.display import listing, quoted
from itajax.errors import option

# Marks above the usual full marks are likely a bonus if no larger share of the answers has them.
_RARE = 0.1
_MOST_ITEMS_NAMED = 12  # In an offered call. Past that, a wildcard gives the commonest marks.


def follow_the_model(coding: Coding, values: Values) -> bool:
    """Tell whether the cells are plainly marks, like those to which the model was fitted."""
    of_model = coding.options.purpose.full_marks
    items = [item for item in values.counts if item in of_model]
    if coding.options.right or not items:
        return False
    numbers = {number for item in items for number in _numbers(values.counts[item])}
    return any(map(coding.stated_marks, items)) or not numbers <= {0, 1}


def check_zero_and_one(coding: Coding, values: Values) -> None:
    """In a weak group, marks of 0 and 1 out of 3 look just like wrong and right answers."""
    if coding.are_marks or coding.options.right:
        return
    known = {item: marks for item in values.counts if (marks := coding.full_marks(item))}
    if item := next((item for item, marks in known.items() if marks != 1), None):
        is_stated = coding.stated_marks(item) is not None
        as_marks = {"right": [MAX]} if is_stated else {"full_marks": compact(known)}
        readings: Readings = {"1 is a right answer": {"right": ["1"]}}
        readings["the cells are marks, and only full marks are right"] = as_marks
        source = "table" if is_stated else "model"
        raise Doubt(
            f"{values.place(item, '')}: the {source} gives full marks of {known[item]:g}, but the "
            "answers are all 0 or 1.",
            readings,
        )


def check(coding: Coding, values: Values, unknown: Mapping[str, list[str]]) -> None:
    """Ask about those `unknown` values of each item that look like marks."""
    if not coding.are_marks:
        _check_credit(coding, values, unknown)
        return
    shares: dict[tuple[str, str], float | None] = {}
    for item, own in unknown.items():
        codebook = coding.codebook(item)
        assert isinstance(codebook, MarkBook)
        shares |= {(item, x): codebook.share(x) for x in own if (as_number(x) or 0) > 0}
    if None in shares.values():
        raise _doubt_about_full_marks(coding, values)
    if shares:
        raise _doubt_about_excess(coding, values, {k: x or 0 for k, x in shares.items()})


def _check_credit(coding: Coding, values: Values, unknown: Mapping[str, list[str]]) -> None:
    marks: dict[str, str] = {}
    credit: set[float] = set()
    for item, counts in values.counts.items():
        own = _credit(counts, coding.full_marks(item))
        credit |= own
        for value in unknown[item]:
            if as_number(value) in own:
                marks.setdefault(value, item)
    if not marks:
        return
    marks = {value: marks[value] for value in sorted(marks, key=lambda x: as_number(x) or 0)}
    listed = list(marks)
    is_stated = any(map(coding.full_marks, values.counts)) or OUT_OF in listed[0]
    readings: Readings = {}
    has_zero = any(0 in _numbers(counts) for counts in values.counts.values())
    if not has_zero and credit == {1, 2} and not is_stated:
        readings["1 is right and 2 wrong"] = {"wrong": listed}
    if len(credit) == 1 and not is_stated:
        readings[f"{listed[0]} is full marks"] = {"full_marks": {EVERY_ITEM: max(credit)}}
    else:
        readings["only full marks are right"] = {"right": [MAX]}
        readings["any credit is right"] = {
            "right": [repr(x).removesuffix(".0") for x in sorted(credit)]
        }
    if 1 in credit and len(listed) <= 3 and not is_stated:
        readings[f"{listing(listed)} means no answer"] = {"missing": listed}
    raise Doubt(values.found(marks), readings, "" if has_zero or is_stated else keys.hint())


def _doubt_about_full_marks(coding: Coding, values: Values) -> Doubt:
    counts = {
        item: own
        for item, own in values.counts.items()
        if not coding.full_marks(item) and not all(OUT_OF in value for value in own)
    }
    highest = _highest({item: _credit(own, None) or _numbers(own) for item, own in counts.items()})
    usual = _commonest(highest.values())
    proposals = [highest, dict.fromkeys(counts, max(highest.values()))]
    shares_above = (
        sum(n for value, n in own.items() if (as_number(value) or 0) > usual) / max(own.total(), 1)
        for own in counts.values()
    )
    if max(shares_above) <= _RARE:
        proposals.insert(0, dict.fromkeys(counts, usual))
    is_whole = len(counts) == len(values.counts)
    readings: Readings = {
        f"the full marks are {marks_in_words(marks, len(values.counts))}": {
            "full_marks": compact(marks) if is_whole else marks
        }
        for marks in proposals
    }
    hint = (
        "The full marks are only judged by what learners got. If an item is worth more, change "
        f"its number in {option('full_marks')}."
    )
    place = values.place(next(iter(counts)), "")
    return Doubt(f"{place}: the table does not state the full marks.", readings, hint)


def _doubt_about_excess(
    coding: Coding, values: Values, shares: Mapping[tuple[str, str], float]
) -> Doubt:
    """Codes come first, for `bonus` would count some of them as right."""
    codes = {x: item for (item, x), share in shares.items() if _is_code(x, share)}
    cells = codes or {x: item for item, x in shares}
    listed = list(dict.fromkeys(value.partition(OUT_OF)[0] for value in cells))
    shown = listing(listed)
    # Naming a value would also change it where it is an ordinary mark.
    is_also_mark = any(
        value in own and (item, value) not in shares
        for item, own in values.counts.items()
        for value in listed
    )
    readings: Readings = {}
    if not is_also_mark:
        readings[f"{shown} means no answer"] = {"missing": listed}
        readings[f"{shown} is a wrong answer"] = {"wrong": listed}
    if max(shares[item, value] for value, item in cells.items()) <= MOST_WITH_BONUS:
        as_bonus: Readings = {"a mark above the full marks is a bonus": {"bonus": True}}
        readings = readings | as_bonus if codes else as_bonus | readings
    elif not is_also_mark:
        readings[f"{shown} is right too"] = {"right": listed}
    value, item = next(iter(cells.items()))
    full = "" if OUT_OF in value else f" of {coding.full_marks(item):g}"
    text = f"{values.place(item, value)}: found {value}, which is above the full marks{full}."
    if is_also_mark and codes:
        hint = f"If {quoted(value)} means no answer only there, empty those cells."
        return Doubt(text, {}, hint)
    return Doubt(text, readings)


def in_cells(values: Values) -> dict[str, float]:
    """Give the full marks of each item whose cells all state the same, as in "1 / 2"."""
    by_item = {
        item: {as_number(value.partition(OUT_OF)[2]) for value in counts}
        for item, counts in values.counts.items()
    }
    return {item: marks for item, own in by_item.items() if len(own) == 1 and (marks := own.pop())}


def highest_of_all(values: Values) -> dict[str, float]:
    """Give each item's highest number, even one that looks like a code."""
    return compact(_highest({item: _numbers(own) for item, own in values.counts.items()}))


def compact(marks: Mapping[str, float]) -> dict[str, float]:
    """Write full marks for all items as briefly as a call allows."""
    usual = _commonest(marks.values())
    others = {item: number for item, number in marks.items() if number != usual}
    return (
        {EVERY_ITEM: usual} | others
        if not others or len(marks) > _MOST_ITEMS_NAMED
        else dict(marks)
    )


def _highest(numbers: Mapping[str, set[float]]) -> dict[str, float]:
    """An item on which nobody has a mark is taken to be like most others."""
    highest = {item: max(own, default=0) for item, own in numbers.items()}
    usual = _commonest(number for number in highest.values() if number > 0)
    return {item: number if number > 0 else usual for item, number in highest.items()}


def _commonest(numbers: Iterable[float]) -> float:
    counts = Counter(numbers)
    return max(counts, key=lambda number: (counts[number], -number), default=1)


def _numbers(values: Iterable[str]) -> set[float]:
    return {number for number in map(as_number, values) if number is not None}


def _credit(values: Iterable[str], full_marks: float | None) -> set[float]:
    """Give the numbers above 0 that do not stand apart from the others, as 9 or 99 often do."""
    marks = sorted({0.0, *(number for number in _numbers(values) if number > 0)})
    gaps = [high - low for low, high in pairwise(marks)]
    for place, gap in enumerate(gaps):
        mark = marks[place + 1]
        is_nines = _is_nines(mark) and gap > 1
        is_far = mark >= 7 and place > 0 and gap >= 3 * max(gaps[:place])
        if (is_nines or is_far) and mark > (full_marks or 0):
            return set(marks[1 : place + 1])
    return set(marks[1:])


def _is_code(value: str, share: float) -> bool:
    return share > MOST_WITH_BONUS or _is_nines(as_number(value.partition(OUT_OF)[0]) or 0)


def _is_nines(number: float) -> bool:
    return bool(re.fullmatch(r"9+[6-9]?", f"{number:g}"))
