"""What puts a log's attempts in order. Nothing is assumed while a column could tell."""

import re
import warnings
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from itajax.data.arrow import sort_keys, times_in
from itajax.data.options import FILE_ORDER, REVERSED
from itajax.data.schema import names
from itajax.data.schema.doubts import Doubt, Readings
from itajax.data.schema.head import Column, n_pairs
from itajax.data.schema.roles import Roles
from itajax.display import listing, quoted
from itajax.errors import option

_MOST_FORMATS = 3  # In one column: spreadsheets drop the time of midnight, and zero seconds.
_MOST_OFFERED = 3
_LEAST_STAMP = 10_000  # A spreadsheet counts the days since 1900, and other clocks far more.
_TIMES_OF_DAY = ("%H:%M:%S", "%H:%M", "%I:%M:%S %p", "%I:%M %p")


class Clock(NamedTuple):
    """A column that could give the order, as one set of formats reads it."""

    name: str
    formats: list[str]
    is_time: bool  # By its name or by its cells
    is_monotone: bool  # Whether each respondent's rows follow it, forwards or backwards
    span: float

    def reading(self) -> tuple[str, dict]:
        if not self.formats:
            return f"{quoted(self.name)} gives the order", {"order": [self.name]}
        first = self.formats[0]
        parts = {"%d": "day", "%m": "month"}
        is_ambiguous = all(part in first for part in parts) and not first.startswith("%Y")
        how = f", with the {parts[min(parts, key=first.index)]} first" if is_ambiguous else ""
        options = {"order": [self.name], "time_format": self.formats}
        return f"{quoted(self.name)} gives the order{how}", options


def check(roles: Roles, person: Column, item: Column) -> None:
    options = roles.options
    if options.repeats not in ("first", "last"):
        return
    for column in roles.columns:
        is_order = roles.schema.roles.get(column.index) == "order"
        if is_order and sort_keys(column.cells, options.time_format) is None:
            _check_format(column, person)
    columns = [column for column in roles.open() if _could_order(column, person, item)]
    clocks = [clock for column in columns for clock in _clocks(column, person)]
    clocks.sort(key=lambda x: (not (x.is_time and x.is_monotone), not x.is_time, not x.is_monotone))
    likely = [x.reading() for x in clocks if x.is_time or x.is_monotone][:_MOST_OFFERED]
    others = [x.reading() for x in clocks if not (x.is_time or x.is_monotone)][:_MOST_OFFERED]
    roles.schema.other_orders = dict(likely)
    if columns and not options.order:
        listed = listing(quoted(column.name) for column in columns)
        raise Doubt(
            f"{roles.origin}: {listed} could give the order of the attempts.",
            dict(likely) | by_rows() | dict(others),
        )


def by_rows(is_newest_first: bool = False) -> Readings:
    readings: Readings = {
        "the oldest row is first": {"order": [FILE_ORDER]},
        "the newest row is first": {"order": [REVERSED]},
    }
    return dict(reversed(readings.items())) if is_newest_first else readings


def doubt_about_ties(origin: str, attempts: str, others: Readings, is_newest_first: bool) -> Doubt:
    return Doubt(f"{origin}: {attempts} at the same time.", others | by_rows(is_newest_first))


def _check_format(column: Column, person: Column) -> None:
    if readings := dict(clock.reading() for clock in _clocks(column, person) if clock.formats):
        only_formats = {text: {"time_format": x["time_format"]} for text, x in readings.items()}
        example = column.texts[0]
        raise Doubt(
            f"{column.place(example)}: the time {quoted(example)} needs a {option('time_format')}.",
            only_formats,
        )


def _could_order(column: Column, person: Column, item: Column) -> bool:
    if not column.n_given:
        return False
    if names.is_order(column.name) or _looks_like_time(column):
        return True
    if column.is_binary or column.is_text:  # Such as "pre" and "post"
        attempts = list(zip(person.texts, item.texts, strict=True))
        return len(set(zip(attempts, column.texts, strict=True))) > len(set(attempts))
    # What is the same in all of an item's rows, or of a respondent's, cannot order them.
    return all(n_pairs(column, other) > len(set(other.texts)) for other in (person, item))


def _looks_like_time(column: Column) -> bool:
    example = next(iter(column.values))
    return bool(re.search(r"\d:\d\d|\d[-/.]\w+[-/.]\d|[^\W\d]{3}.*\b\d{4}\b", example))


def _clocks(column: Column, person: Column) -> list[Clock]:
    """Of two formats, the likelier is that in which the rows are in order, and close in time."""
    rows = np.argsort(person.texts, kind="stable")
    people = np.array(person.texts)[rows]
    is_step = people[1:] == people[:-1]
    is_time = names.is_order(column.name) or _looks_like_time(column)
    clocks = []
    for formats in _formats(column):
        keys = sort_keys(column.cells, formats)
        if keys is not None:
            steps = np.diff(keys[rows].astype(float))[is_step]
            is_monotone = not ((steps > 0).any() and (steps < 0).any())
            # Time stamps are all of one magnitude, unlike durations and counts.
            is_stamp = keys.max() / 2 < keys.min() > _LEAST_STAMP
            clocks.append(
                Clock(column.name, formats, is_time or is_stamp, is_monotone, np.ptp(keys * 1.0))
            )
    return sorted(clocks, key=lambda clock: (not clock.is_monotone, clock.span))


def _formats(column: Column) -> Iterator[list[str]]:
    """Yield each set of formats that reads the whole column. Numbers and ISO times need none."""
    if sort_keys(column.cells) is not None:
        yield []
        return
    if not _looks_like_time(column):
        return
    month_first = _covering_formats(list(column.values), is_day_first=False)
    day_first = _covering_formats(list(column.values), is_day_first=True)
    yield from filter(None, [month_first, day_first if day_first != month_first else []])


def _covering_formats(texts: list[str], is_day_first: bool) -> list[str]:
    from pandas.tseries.api import guess_datetime_format

    formats: list[str] = []
    while texts and len(formats) < _MOST_FORMATS:
        with warnings.catch_warnings(action="ignore"):  # pandas warns if the day cannot be first.
            guess = guess_datetime_format(texts[0], dayfirst=is_day_first)
        guesses = [guess] if guess else _other_guesses(texts[0], is_day_first)
        fitting = (x for x in guesses if not np.isnat(times_in(texts[:1], [x])[0]))
        if (form := next(fitting, None)) is None:
            return []
        if "%d" in form and "%m" in form:
            has_day_first = form.index("%d") < form.index("%m")
            if has_day_first != (is_day_first and not form.startswith("%Y")):
                return []
        formats.append(form)
        unread = np.isnat(times_in(texts, formats))
        texts = [text for text, is_unread in zip(texts, unread, strict=True) if is_unread]
    return [] if texts else formats


def _other_guesses(text: str, is_day_first: bool) -> list[str]:
    """pandas guesses neither a time without a date nor a year of two digits."""
    sign = next((sign for sign in "/.-" if sign in text), "/")
    day = sign.join(["%d", "%m"] if is_day_first else ["%m", "%d"])
    dates = [f"{day}{sign}%y", f"{day}{sign}%Y"]
    return [*_TIMES_OF_DAY, *dates, *(f"{x} {time}" for x in dates for time in _TIMES_OF_DAY)]
