"""What every command that takes answers shares: how to read them, and where to run."""

import inspect
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial, wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from itajax.cli import console, hardware
from itajax.errors import InputError


@dataclass(frozen=True)
class Reader:
    """Opens a file of answers as the options say."""

    options: dict[str, Any]

    def __call__(self, path: Path) -> Any:
        from itajax.files.responses import read_responses

        return read_responses(path, **self.options)


_OPTIONS: dict[str, tuple[Any, str, str]] = {
    "items": (list[str], "COLUMN", "Use only these items; * and ? are wildcards. Repeatable."),
    "ignore": (list[str], "COLUMN", "Leave these columns out; likewise. Repeatable."),
    "ignore_rows": (list[str], "LABEL", "Leave out the rows that start with this. Repeatable."),
    "ids": (str, "COLUMN", "The column of IDs."),
    "carry": (list[str], "COLUMN", "Copy this column into the scores. Repeatable."),
    "weights": (str, "COLUMN", "The column of weights."),
    "weight_kind": (str, "counts|survey", "Whether a weight is a number of respondents."),
    "right": (list[str], "VALUE", "A value that is right, or max for full marks. Repeatable."),
    "wrong": (list[str], "VALUE", "A value that is wrong. Repeatable."),
    "missing": (list[str], "VALUE", "A value that stands for no answer. Repeatable."),
    "key": (str, "FILE|ROW", "For chosen options: the items and their right ones."),
    "turned": (bool, "", "The rows are the items, and the columns the respondents."),
    "item_column": (str, "COLUMN", "In a log: the column of items."),
    "answer_column": (str, "COLUMN", "In a log: the column of answers."),
    "repeats": (str, "first|last|best", "In a log: the attempt that counts."),
    "order": (str, "COLUMN|file", "In a log: what puts the attempts in order."),
    "skip_blank_items": (bool, "", "In a log: leave out the rows that name no item."),
    "header": (str, "yes|no|LINE", "Whether there is a header, or in which line."),
    "sheet": (str, "NAME", "The worksheet, if several are in use."),
    "encoding": (str, "NAME", "Of a text file that is neither Unicode nor Western European."),
}


def reads_answers(command: Callable[..., None], computes: bool = True) -> Callable[..., None]:
    """Give `command` these options in place of its first parameter, which receives a `Reader`."""
    of_hardware = hardware.OPTIONS if computes else {}

    @wraps(command)
    def run(**arguments: Any) -> None:
        reading, running = (
            {name: value for name in names if (value := arguments.pop(name)) not in (None, [])}
            for names in (_OPTIONS, of_hardware)
        )
        with console.command(), hardware.running_on(running) if computes else nullcontext():
            if "header" in reading:
                reading["header"] = _header(reading["header"])
            command(Reader(reading), **arguments)

    own = list(inspect.signature(command).parameters.values())[1:]
    shared = [_parameter(name, *rest) for name, rest in (_OPTIONS | of_hardware).items()]
    run.__signature__ = inspect.Signature([*own, *shared])  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in [*own, *shared]}
    return run


reads_table = partial(reads_answers, computes=False)


def _parameter(name: str, kind: Any, metavar: str, text: str) -> inspect.Parameter:
    flag = typer.Option("--" + name.replace("_", "-"), metavar=metavar or None, help=text)
    annotation: Any = Annotated[kind | None, flag]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )


def _header(text: str) -> bool | int:
    if text.lower() not in ("yes", "no", "true", "false") and not text.isdecimal():
        raise InputError(f"--header must be yes, no or the number of a line, not {text!r}.")
    return int(text) if text.isdecimal() else text.lower() in ("yes", "true")
