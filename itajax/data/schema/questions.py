"""One message for all that is unclear about a table, with the calls that settle it."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa

from itajax.data import tabular
from itajax.data.arrow import as_text
from itajax.data.cells import Locate
from itajax.data.options import Options
from itajax.data.schema import shape
from itajax.data.schema.head import Doubt
from itajax.data.schema.roles import Roles, Schema
from itajax.data.tabular import HEAD_ROWS, Tabular
from itajax.display import paragraph
from itajax.errors import InputError, command_line, on_command_line, option

_MOST_DOUBTS = 12

Infer = Callable[[Options], Schema]


class Unclear(InputError):
    """`schema` is that of the likeliest reading, if that can be read."""

    schema: Schema | None = None


def schema_of(table: Tabular, options: Options) -> Schema:
    infer = _inference(table, options, table.head().slice(0, HEAD_ROWS), table.locate)
    try:
        return infer(options)
    except Doubt as doubt:
        raise _question(table, options, doubt, infer) from None


def ask(table: Tabular, options: Options, doubt: Doubt) -> Unclear:
    """Raise a doubt that the first rows did not show."""
    head = table.head().slice(0, HEAD_ROWS)
    return _question(table, options, doubt, _inference(table, options, head, table.locate))


def ask_about_rows(
    table: Tabular, options: Options, batch: pa.RecordBatch, locate: Locate, rows: np.ndarray
) -> None:
    """Judge the table again, with some later rows that could not be read."""
    head, rows = table.head().slice(0, HEAD_ROWS), rows[:HEAD_ROWS]
    both = zip(head.columns, batch.take(rows).columns, strict=True)
    longer = pa.record_batch(
        [pa.concat_arrays(list(map(as_text, x))) for x in both], head.schema.names
    )

    def place(row: int) -> str:
        return table.locate(row) if row < len(head) else locate(rows[row - len(head)])

    infer = _inference(table, options, longer, place)
    try:
        infer(options)
    except Doubt as doubt:
        raise _question(table, options, doubt, infer) from None


def _inference(table: Tabular, given: Options, head: pa.RecordBatch, locate: Locate) -> Infer:
    turned = cache(lambda: tabular.turned(table))

    def infer(options: Options) -> Schema:
        if options.turned and not given.turned:
            return shape.infer(Roles(turned(), options, turned().head(), turned().locate))
        return shape.infer(Roles(table, options, head, locate))

    return infer


def _question(table: Tabular, options: Options, first: Doubt, infer: Infer) -> Unclear:
    def followed(chosen: list[dict]) -> tuple[list[dict], list[Doubt], Schema | None]:
        """Take the likeliest reading of each further doubt."""
        doubts: list[Doubt] = []
        while len(doubts) < _MOST_DOUBTS:
            try:
                return chosen, doubts, infer(_with(options, chosen))
            except Doubt as doubt:
                if (likeliest := next(iter(doubt.readings.values()))) in chosen:
                    break
                chosen, doubts = [*chosen, likeliest], [*doubts, doubt]
            except InputError:
                break
        return chosen, doubts, None

    chosen, further, schema = followed([next(iter(first.readings.values()))])
    doubts = [first, *further]
    conditions = ", and ".join(next(iter(doubt.readings)) for doubt in doubts)
    lines = [
        *(doubt.text for doubt in doubts),
        paragraph(f"If {conditions}:"),
        _call(table, options, chosen),
    ]
    for place, doubt in enumerate(doubts):
        for condition, reading in list(doubt.readings.items())[1:]:
            lines += [
                f"If instead {condition}:",
                _call(table, options, followed([*chosen[:place], reading])[0]),
            ]
    if any("key" in reading for reading in chosen):
        own = ", ".join(map(option, ("right", "wrong", "missing")))
        lines.append(f"Or say what each value means with {own}.")
    error = Unclear("\n".join(lines))
    error.schema = schema
    return error


def _with(options: Options, readings: list[dict]) -> Options:
    for reading in readings:
        options = options.plus(reading)
    return options


def _call(table: Tabular, options: Options, readings: list[dict]) -> str:
    if on_command_line.get():
        added = (option(name, x) for name, x in _with(Options(), readings).given().items())
        return "  " + " ".join([command_line.get(), *added])
    function, first, own = table.call
    given: dict[str, Any] = _with(options, readings).given() | own
    given |= {k: x[0] for k, x in given.items() if k == "right" and x == ["max"]}
    return f"  itajax.{function}({', '.join([first, *(f'{k}={x!r}' for k, x in given.items())])})"
