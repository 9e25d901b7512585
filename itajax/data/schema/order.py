"""What puts a log's attempts in order. Nothing is assumed while a column could tell."""

import re
import warnings
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from itajax.data.arrow import sort_keys, times_in
from itajax.data.cells import MISSING
from itajax.data.options import FILE_ORDER, REVERSED, Options
from itajax.data.schema import names
from itajax.data.schema.doubts import Doubt, Readings
from itajax.data.schema.head import Column, n_pairs
from itajax.data.schema.roles import Roles, Schema
from itajax.display import listing, quoted
from itajax.errors import option

_MOST_FORMATS = 3  # In one column: spreadsheets drop the time of midnight, and zero seconds.
_MOST_OFFERED = 3
_LEAST_STAMP = 10_000  # A spreadsheet counts the days since 1900, and other clocks far more.
_COMPACT_FORMATS = {8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}  # By their digits
_TIMES_OF_DAY = ("%H:%M:%S", "%H:%M", "%I:%M:%S %p", "%I:%M %p")


class Clock(NamedTuple):
    """A column that could give the order, as one set of formats reads it."""

    name: str
    formats: list[str]
    is_time: bool  # By its name or by its cells
    is_monotone: bool  # Whether each respondent's rows follow it, forwards or backwards
    is_stamp: bool  # Whether its cells are points in time, and no durations or counts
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


def check(roles: Roles, person: Column, item: Column, takes_clock: bool = False) -> None:
    """With `takes_clock`, a column that plainly is the log's one clock needs no question."""
    options = roles.options
    for column in roles.columns:
        is_order = roles.schema.roles.get(column.index) == "order"
        if is_order and sort_keys(_given(column), options.time_format) is None:
            _check_format(column, person)
    columns = [column for column in roles.open() if _could_order(column, person, item)]
    clocks = [clock for column in columns for clock in _clocks(column, person)]
    clocks.sort(key=lambda x: (not (x.is_time and x.is_monotone), not x.is_time, not x.is_monotone))
    likely = [x.reading() for x in clocks if x.is_time or x.is_monotone][:_MOST_OFFERED]
    others = [x.reading() for x in clocks if not (x.is_time or x.is_monotone)][:_MOST_OFFERED]
    roles.schema.other_orders = dict(likely)
    if not columns or options.order:
        return
    if takes_clock and (name := _plain_clock(clocks, columns)):
        roles.assign("order", [column for column in columns if column.name == name])
        roles.schema.other_orders.pop(f"{quoted(name)} gives the order")
        return
    listed = listing(quoted(column.name) for column in columns)
    raise Doubt(
        f"{roles.origin}: {listed} could give the order of the attempts.",
        dict(likely) | by_rows() | dict(others),
    )


def _given(column: Column) -> pa.Array:
    """Rows without an answer need no time."""
    return column.cells.filter(column.codes != MISSING)


def _plain_clock(clocks: list[Clock], columns: list[Column]) -> str | None:
    """Only one column may look like an order. "Attempt" may count anew for each item."""
    named = [x.name for x in columns if names.is_order(x.name) or _looks_like_time(x)]
    own = [clock for clock in clocks if clock.name in named]
    if len(named) != 1 or len(own) != 1 or own[0].formats:
        return None
    is_plain = own[0].is_stamp or (own[0].is_monotone and not names.is_attempt(own[0].name))
    return own[0].name if is_plain else None


def find_clock(roles: Roles) -> None:
    """Note the first column of the order that also says how much time has passed."""
    schema = roles.schema
    for place, index in enumerate(schema.all("order")):
        column = roles.columns[index]
        has_dates = bool(column.n_given) and not column.numbers
        if not has_dates and names.is_clock(column.name):
            has_dates = _are_compact_dates(column, schema.options)
        if has_dates or names.is_clock(column.name):
            schema.clock = place
            schema.has_dates = has_dates
            return


def _are_compact_dates(column: Column, options: Options) -> bool:
    """As numbers, 20300131 and 20300201 would be 70 days apart."""
    texts = list(column.values)
    form = _COMPACT_FORMATS.get(len(texts[0])) if texts else None
    if not form or not texts[0].startswith(("19", "20")) or np.isnat(times_in(texts, [form])).any():
        return False
    if form not in options.time_format:
        readings = {"these are dates": {"time_format": [form]}}
        raise Doubt(f"{column.place(texts[0])}: {texts[0]} looks like a date.", readings)
    return True


def of_rows(options: Options) -> str | None:
    """Give the words for the order of the rows, if the user has named it."""
    if REVERSED in options.order:
        return "the rows, with the newest first"
    return "the rows, with the oldest first" if FILE_ORDER in options.order else None


def in_words(schema: Schema) -> str:
    orders = [quoted(schema.names[index]) for index in schema.all("order")]
    if (rows := of_rows(schema.options)) or not orders:
        orders.append(rows or "the rows, with the oldest taken to be first")
    formats = listing(schema.options.time_format, separator=" or ")
    how = f", with times read as {formats}" if formats else ""
    return f"that of {listing(orders, separator=', and then of ')}{how}"


def by_rows(is_newest_first: bool = False) -> Readings:
    readings: Readings = {
        "the oldest row is first": {"order": [FILE_ORDER]},
        "the newest row is first": {"order": [REVERSED]},
    }
    return dict(reversed(readings.items())) if is_newest_first else readings


def doubt_about_ties(
    origin: str, attempts: str, schema: Schema, is_newest_first: bool, others: Readings
) -> Doubt:
    """A column that was found without the user's word must stay in the order."""
    columns = [] if schema.options.order else [schema.names[k] for k in schema.all("order")]
    readings: Readings = {
        f"within one time {condition}": {"order": [*columns, *reading["order"]]}
        for condition, reading in by_rows(is_newest_first).items()
    }
    return Doubt(f"{origin}: {attempts} at the same time.", others | readings)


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
    people = np.array(person.texts)[column.codes != MISSING]
    rows = np.argsort(people, kind="stable")
    is_step = people[rows][1:] == people[rows][:-1]
    is_named = names.is_order(column.name) or _looks_like_time(column)
    clocks = []
    for formats in _formats(column):
        keys = sort_keys(_given(column), formats)
        if keys is not None and len(keys):
            steps = np.diff(keys[rows].astype(float))[is_step]
            is_monotone = not ((steps > 0).any() and (steps < 0).any())
            # Time stamps are all of one magnitude, unlike durations and counts.
            is_stamp = bool(keys.max() / 2 < keys.min() > _LEAST_STAMP)
            span = np.ptp(keys * 1.0)
            clocks.append(
                Clock(column.name, formats, is_named or is_stamp, is_monotone, is_stamp, span)
            )
    return sorted(clocks, key=lambda clock: (not clock.is_monotone, clock.span))


def _formats(column: Column) -> Iterator[list[str]]:
    """Yield each set of formats that reads the whole column. Numbers and ISO times need none."""
    if sort_keys(_given(column)) is not None:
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
