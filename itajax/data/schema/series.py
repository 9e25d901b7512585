"""Tables with several columns for each question, such as its answer, its mark and its worth.

Only the columns' shape tells: names that differ from their neighbours' in one way again and again,
or values that follow from their neighbours'.
"""

from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from itajax.data.cells import MISSING, RIGHT
from itajax.data.codebooks import MOST_WITH_BONUS
from itajax.data.schema import marks, names
from itajax.data.schema.doubts import Doubt, Readings
from itajax.data.schema.head import Column
from itajax.data.schema.roles import Roles
from itajax.display import listing, quoted

Series = list[Column]
Link = tuple[Column, Column]
Words = tuple[str, ...]

_MOST_ADDED_WORDS = 3  # That turn a question's name into that of its companion
_MOST_OFFERED = 3
_PARTS = "abcdefgh"
# With two columns for each question, about half follow from the others. A few are no questions.
_LEAST_SHARE = 0.4


def check(
    roles: Roles, columns: list[Column], candidates: list[Column], items: list[Column]
) -> None:
    """Ask which series holds the items, if the `candidates` for items come from several.

    `columns` also has those with text or nothing, and `items` is what the user gets by taking all.
    """
    is_candidate = set(candidates)
    series = [own for own in _by_names(columns) if not is_candidate.isdisjoint(own)]
    n_in_series = sum(column in is_candidate for own in series for column in own)
    if len(series) < 2 or 2 * n_in_series <= len(candidates):
        series = _by_values(candidates)
    if not series:
        return
    listed = listing((_named(roles, own) for own in series), separator="; ")
    text = f"{roles.origin}: each question seems to have several columns, in the series {listed}."
    plainest_first = sorted(series, key=lambda own: bool(_marker(own, series)))
    ranked = sorted(plainest_first, key=lambda own: _merits(own, series), reverse=True)
    offered = [own for own in ranked if _holds_answers(own)][:_MOST_OFFERED] or ranked[:1]
    readings: Readings = {}
    for own in offered:
        readings |= _taking(roles, own, [other for other in series if other is not own])
    everything = {*items, *(column for own in series for column in own if column in is_candidate)}
    in_order = [column for column in candidates if column in everything]
    as_items: Readings = {"all these columns are items": {"items": roles.shortened(in_order)}}
    are_equals = _merits(ranked[0], series) == _merits(ranked[-1], series)
    if (
        are_equals
        and not any(map(_follows, *ranked[:2], strict=False))
        and _go_together(*ranked[:2])
    ):
        raise Doubt(text, as_items | readings)
    raise Doubt(text, readings | as_items if all(map(_may_be_items, series)) else readings)


def _by_names(columns: list[Column]) -> list[Series]:
    if len({names.family(column.name) for column in columns}) < 2:
        return []
    words = {column: names.words(column.name) for column in columns}
    neighbours = set(pairwise(columns))
    kinds: dict[tuple[Words, Words], list[Link]] = {}
    for first, second in dict.fromkeys([*pairwise(columns), *_namesakes(words)]):
        if difference := _difference(words[first], words[second]):
            kinds.setdefault(difference, []).append((first, second))
    series: list[set[Column]] = []
    for difference, links in kinds.items():
        # Q1_hint belongs to Q1_correct wherever it stands, but sub1 does not belong to add1.
        are_endings = all(_differ_at_the_end(words[a], words[b], difference) for a, b in links)
        are_beside = (neighbours.issuperset(links) or are_endings) and not _counts_parts(
            *difference
        )
        is_addition = not all(difference)
        if len(links) > 1 and (are_beside or is_addition or all(_follows(*x) for x in links)):
            for side in map(set, zip(*links, strict=True)):
                joined = side.union(*(own for own in series if own & side))
                series = [*(own for own in series if not own & side), joined]
    in_order = (sorted(own, key=lambda column: column.index) for own in series)
    return sorted(in_order, key=lambda own: own[0].index)


def _namesakes(words: dict[Column, Words]) -> Iterator[Link]:
    """Link a column with the last that has the same numbers, and with one whose name it extends."""
    by_words = {own: column for column, own in words.items()}
    by_numbers: dict[Words, Column] = {}
    for column, own in words.items():
        if numbers := tuple(filter(str.isdecimal, own)):
            if numbers in by_numbers:
                yield by_numbers[numbers], column
            by_numbers[numbers] = column
        for size in range(1, min(_MOST_ADDED_WORDS + 1, len(own))):
            yield from ((by_words[x], column) for x in (own[size:], own[:-size]) if x in by_words)


def _difference(first: Words, second: Words) -> tuple[Words, Words] | None:
    """Give the words that only each name has, if both can be about one question."""
    if set(first).isdisjoint(second):
        return None
    only_first = tuple((Counter(first) - Counter(second)).elements())
    only_second = tuple((Counter(second) - Counter(first)).elements())
    if only_first and only_second:
        has_numbers = any(map(str.isdecimal, only_first + only_second))
        return None if has_numbers else (only_first, only_second)
    if not only_first and not only_second:
        return None
    return tuple(map(names.family, only_first)), tuple(map(names.family, only_second))


def _differ_at_the_end(first: Words, second: Words, difference: tuple[Words, Words]) -> bool:
    return first[: len(first) - len(difference[0])] == second[: len(second) - len(difference[1])]


def _counts_parts(first: Words, second: Words) -> bool:
    """Parts such as 1a and 1b are items of their own."""
    one, other = "".join(first), "".join(second)
    return len(one) == len(other) == 1 and one + other in _PARTS


def _by_values(columns: list[Column]) -> list[Series]:
    companions = [second for first, second in pairwise(columns) if first.is_twin_of(second)]
    if not companions and not any(a.is_constant and b.is_constant for a, b in pairwise(columns)):
        companions = [column for column in columns if column.is_constant]
    if len(companions) < max(2, _LEAST_SHARE * len(columns)):
        return []
    others = [column for column in columns if column not in companions]
    return [others, companions] if any(len(column.values) > 1 for column in others) else []


def _follows(first: Column, second: Column) -> bool:
    return first.is_twin_of(second) or first.is_constant != second.is_constant


def _go_together(first: Series, second: Series) -> bool:
    """Tell whether those who solve more of one series solve more of the other, as with items."""
    totals = [np.sum([column.codes == RIGHT for column in own], axis=0) for own in (first, second)]
    one, other = (total - total.mean() for total in totals)
    # Chance alone gives a correlation of about 1 / √n.
    return bool(one @ other * np.sqrt(len(one)) > np.sqrt((one @ one) * (other @ other)))


def _marker(own: Series, series: list[Series]) -> str:
    """Give the words that all of a series' names have, and that tell it from the others."""

    def shared(columns: Series) -> set[str]:
        return set.intersection(*(set(names.words(column.name)) for column in columns))

    telling = shared(own) - set.intersection(*map(shared, series))
    return " ".join(word for word in names.words(own[0].name) if word in telling)


def _merits(own: Series, series: list[Series]) -> tuple[bool, ...]:
    """The signs that a series holds the items, the weightiest first"""
    marker = _marker(own, series)
    return (
        not (names.is_about_answers(marker) or (len(marker) > 1 and names.means_wrong(marker))),
        _holds_answers(own),
        not _is_sparse(own),
        names.is_mark(marker) or names.is_correctness(marker),
        all(column.is_binary for column in own),
        all(column.numbers for column in own),
    )


def _holds_answers(own: Series) -> bool:
    varies = any(len(column.values) > 1 for column in own)
    has_words = any(names.means_right(value) for column in own for value in column.values)
    has_marks = any(column.is_binary or 0 in column.numbers for column in own if column.n_given)
    return varies and (has_words or (has_marks and not any(column.is_text for column in own)))


def _may_be_items(own: Series) -> bool:
    return all(column.is_binary for column in own) or _holds_answers(own)


def _is_sparse(own: Series) -> bool:
    return 2 * sum(column.n_given for column in own) < len(own) * len(own[0].cells)


def _taking(roles: Roles, own: Series, others: list[Series]) -> Readings:
    """Give the readings in which `own` holds the items."""

    def ignoring(*kept: Series) -> dict[str, list[str]]:
        columns = [column for other in others if other not in kept for column in other]
        return {"ignore": roles.shortened(columns)} if columns else {}

    condition = f"{_named(roles, own)} holds the items"
    readings: Readings = {condition: ignoring()}
    for other in others:
        if _corrects(other, own):
            overriding = f"{condition}, and {_named(roles, other)} overrides it where not empty"
            reading = ignoring(other) | {"override": roles.shortened(other)}
            readings = {overriding: reading} | readings
    for other in others:
        if full_marks := _full_marks(other, own):
            readings = {
                f"{text}, out of the full marks in {_named(roles, other)}": reading
                | {"full_marks": marks.compact(full_marks)}
                for text, reading in readings.items()
            } | readings
    return readings


def _corrects(other: Series, own: Series) -> bool:
    """Tell whether a series has marks in only some of the cells in which `own` has them."""
    n_other, n_own = (sum(column.n_given for column in each) for each in (other, own))
    is_partial = any((column.codes == MISSING).any() for column in other)
    return is_partial and n_other < n_own and not any(column.is_text for column in other)


def _full_marks(other: Series, own: Series) -> dict[str, float]:
    """Give the items' full marks, if another series repeats them in every row."""
    if len(other) != len(own) or any(len(column.numbers) != 1 for column in other):
        return {}
    full = {item.name: column.numbers[0] for item, column in zip(own, other, strict=True)}
    tops = [max(item.numbers, default=0) for item in own]
    n_within = sum(top <= MOST_WITH_BONUS * x for top, x in zip(tops, full.values(), strict=True))
    is_plain = set(full.values()) == {1} and all(item.is_binary for item in own)
    return full if n_within and min(full.values()) > 0 and not is_plain else {}


def _named(roles: Roles, own: Series) -> str:
    return listing(map(quoted, roles.shortened(own)), 3)


def overridden_item(column: Column, items: list[Column]) -> Column:
    """Give the item whose name is most like this column's; of several, the nearest before it."""
    own = set(names.words(column.name))

    def likeness(item: Column) -> tuple[int, bool, int]:
        distance = column.index - item.index
        return -len(own.symmetric_difference(names.words(item.name))), distance > 0, -abs(distance)

    return max(items, key=likeness)
