"""What every command that takes answers shares: how to read them, and where to run."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from itajax.cli import console, hardware


@dataclass(frozen=True)
class Reader:
    """Opens a file of answers as the options say."""

    options: dict[str, Any]

    def __call__(self, path: Path) -> Any:
        from itajax.files.responses import read_responses

        return read_responses(path, **self.options)


_OPTIONS: dict[str, tuple[Any, str, str]] = {
    "items": (list[str], "COLUMN", "Use only this column as an item. Repeat for each."),
    "ignore": (list[str], "COLUMN", "Leave this column out. Repeatable."),
    "ids": (str, "COLUMN", "The column of IDs."),
    "weights": (str, "COLUMN", "The column of weights."),
    "weight_kind": (str, "counts|survey", "Whether a weight is a number of respondents."),
    "missing": (list[str], "VALUE", "A value that stands for no answer. Repeatable."),
    "item_column": (str, "COLUMN", "With a row for each answer: the column of items."),
    "answer_column": (str, "COLUMN", "With a row for each answer: the column of 0 and 1."),
    "repeats": (str, "first|last|best", "With a row for each answer: the attempt that counts."),
    "sheet": (str, "NAME", "The worksheet, if several are in use."),
    "encoding": (str, "NAME", "Of a text file that is neither Unicode nor Western European."),
}


def reads_answers(command: Callable[..., None]) -> Callable[..., None]:
    """Give `command` these options in place of its first parameter, which receives a `Reader`."""

    @wraps(command)
    def run(**arguments: Any) -> None:
        reading, running = (
            {name: value for name in names if (value := arguments.pop(name)) not in (None, [])}
            for names in (_OPTIONS, hardware.OPTIONS)
        )
        with console.command(), hardware.running_on(running):
            command(Reader(reading), **arguments)

    own = list(inspect.signature(command).parameters.values())[1:]
    shared = [
        inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=None,
            annotation=Annotated[kind | None, typer.Option(metavar=metavar, help=text)],
        )
        for name, (kind, metavar, text) in (_OPTIONS | hardware.OPTIONS).items()
    ]
    run.__signature__ = inspect.Signature([*own, *shared])  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in [*own, *shared]}
    return run
