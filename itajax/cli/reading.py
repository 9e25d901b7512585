"""What every command that takes answers shares: how to read them, and where to run."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from itajax.cli import console, hardware
from itajax.cli.options import check_outputs
from itajax.errors import InputError, option

if TYPE_CHECKING:
    from itajax.data.attempts import Attempts
    from itajax.data.options import Purpose
    from itajax.data.responses import Responses


# Every other path that a command is given is an input.
_OUTPUTS = ("out", "edges", "dot", "diagram", "state", "predictions")


@dataclass(frozen=True)
class Reader:
    """Opens a file of answers as the options say."""

    options: dict[str, Any]
    inputs: list[Path]  # All files that the command reads

    def __call__(self, path: Path, purpose: Purpose) -> Responses:
        from itajax.data.decoding import table_source
        from itajax.data.responses import Responses
        from itajax.files.opening import opened

        if "skills" in self.options:
            raise InputError(f"Only tracing takes {option('skills')}.")
        given = self.options | {"purpose": purpose}
        return Responses.from_source(table_source(*opened(path, given)))

    def attempts(self, path: Path, purpose: Purpose) -> Attempts:
        from itajax.files.attempts import read_attempts
        from itajax.runtime import hosts

        if hosts.is_one_of_several():
            raise InputError("Tracing runs in one process. Give each its own learners' log.")
        given: dict[str, Any] = self.options | {"purpose": purpose}
        return read_attempts(path, **given)

    def check_outputs(self, *outputs: Path | None) -> None:
        check_outputs(outputs, self.inputs)

    def check_folder(self, folder: Path | None, names: Iterable[str]) -> None:
        if folder and folder.is_file():
            raise InputError(f"Cannot write into {folder}: it is a file, not a folder.")
        if folder and folder.expanduser().is_dir():
            self.check_outputs(*(folder / name for name in names))


def for_pairs(most_items: int) -> Purpose:
    """Answers are read for an analysis of pairs, which takes so many items at most."""
    from itajax.data.options import Purpose
    from itajax.data.tables import check_pairs, check_size

    return Purpose(lambda items: check_pairs(check_size(items, most_items)))


_OPTIONS: dict[str, tuple[Any, str, str]] = {
    "items": (list[str], "COLUMN", "Use only these items; * and ? are wildcards. Repeatable."),
    "ignore": (list[str], "COLUMN", "Leave out these columns or items; likewise. Repeatable."),
    "ignore_rows": (list[str], "LABEL", "Leave out the rows with this ID or label. Repeatable."),
    "override": (list[str], "COLUMN", "These columns correct their items' cells. Repeatable."),
    "ids": (str, "COLUMN", "The column of IDs."),
    "carry": (list[str], "COLUMN", "Copy this column into the scores. Repeatable."),
    "weights": (str, "COLUMN", "The column of weights."),
    "weight_kind": (str, "counts|survey", "Whether a weight is a number of respondents."),
    "right": (list[str], "VALUE", "A value that is right, or max for full marks. Repeatable."),
    "wrong": (list[str], "VALUE", "A value that is wrong. Repeatable."),
    "missing": (list[str], "VALUE", "A value that stands for no answer. Repeatable."),
    "full_marks": (list[str], "[ITEM=]N", "The mark that is right, for all items or one."),
    "full_marks_column": (str, "COLUMN", "In a log: the column of full marks."),
    "bonus": (bool, "", "Marks above the full marks are right too."),
    "key": (str, "FILE|ROW", "For chosen options: the items and their right ones."),
    "key_column": (list[str], "HEADING", "In the key's file: where the options are. Repeatable."),
    "accept": (list[str], "ITEM=OPTION", "A right option, in place of the key's. Repeatable."),
    "turned": (bool, "", "The rows are the items, and the columns the respondents."),
    "item_column": (str, "COLUMN", "In a log: the column of items."),
    "answer_column": (str, "COLUMN", "In a log: the column of answers."),
    "repeats": (str, "first|last|best", "In a log: the attempt that counts."),
    "order": (list[str], "COLUMN|file|reversed", "In a log: what orders the attempts. Repeatable."),
    "time_format": (list[str], "FORMAT", "Of the times in that column, such as %d/%m/%Y."),
    "id_case": (str, "keep|ignore", "In a log: whether letter case tells IDs apart."),
    "skip_blank_items": (bool, "", "In a log: leave out the rows that name no item."),
    "unreached": (str, "wrong|missing", "What a run of wrong answers at a row's end is."),
    "header": (str, "yes|no|LINE", "Whether there is a header, or in which line."),
    "sheet": (str, "NAME", "The worksheet, if several are in use."),
    "encoding": (str, "NAME", "Of a file that is neither Unicode nor Western European."),
}
_OF_TRACING: dict[str, tuple[Any, str, str]] = {
    "skills": (str, "FILE", "For tracing: the items' skills, as a list or a Q-matrix."),
    "skill_column": (str, "COLUMN", "For tracing: the column of skills."),
    "skill_rows": (str, "merge|separate", "Whether rows that differ only in the skill are one."),
    "duplicates": (str, "drop|keep", "For tracing: what to do with rows that are all alike."),
    "skip_blank_skills": (bool, "", "For tracing: leave out the rows that have no skill."),
}
_NOT_FOR_TRACING = {"override", "weights", "weight_kind", "turned", "repeats", "unreached"}


def reads_answers(
    command: Callable[..., None],
    of_reading: Mapping[str, tuple[Any, str, str]] = _OPTIONS,
    of_hardware: Mapping[str, tuple[Any, str, str]] = hardware.OPTIONS,
) -> Callable[..., None]:
    """Give `command` these options in place of its first parameter, which receives a `Reader`."""

    @wraps(command)
    def run(**arguments: Any) -> None:
        reading, running = (
            {name: value for name in names if (value := arguments.pop(name)) not in (None, [])}
            for names in (of_reading, of_hardware)
        )
        with console.command(), hardware.running_on(running) if of_hardware else nullcontext():
            for name in reading.keys() & _PARSERS:
                reading[name] = _PARSERS[name](reading[name])
            paths = {name: value for name, value in arguments.items() if isinstance(value, Path)}
            inputs = [path for name, path in paths.items() if name not in _OUTPUTS]
            named = (Path(reading[name]) for name in ("key", "skills") if name in reading)
            inputs += [path for path in named if path.expanduser().is_file()]
            command(Reader(reading, inputs), **arguments)

    own = list(inspect.signature(command, eval_str=True).parameters.values())[1:]
    shared = [_parameter(name, *rest) for name, rest in {**of_reading, **of_hardware}.items()]
    run.__signature__ = inspect.Signature([*own, *shared])  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in [*own, *shared]}
    return run


reads_table = partial(reads_answers, of_hardware={})
reads_either = partial(reads_answers, of_reading=_OPTIONS | _OF_TRACING)
reads_attempts = partial(
    reads_answers,
    of_reading=_OF_TRACING | {k: x for k, x in _OPTIONS.items() if k not in _NOT_FOR_TRACING},
    of_hardware={"device": hardware.OPTIONS["device"]},
)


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


def _marks(texts: list[str]) -> dict[str, str]:
    parts = (text.rpartition("=") for text in texts)
    return {item or "*": marks for item, _, marks in parts}


def _accepted(texts: list[str]) -> dict[str, list[str]]:
    by_item: dict[str, list[str]] = {}
    for text in texts:
        item, sign, right = text.partition("=")
        if not sign:
            raise InputError(f"{option('accept')} takes ITEM=OPTION, not {text!r}.")
        by_item.setdefault(item, []).append(right)
    return by_item


_PARSERS: dict[str, Callable[..., object]] = {
    "header": _header,
    "full_marks": _marks,
    "accept": _accepted,
}
