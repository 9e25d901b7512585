"""What every command shows: its result, its progress, or one plain message."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import typer

from itajax.cli.hardware import is_first
from itajax.errors import InputError, on_command_line
from itajax.runtime import progress

_QUIET_SECONDS = 1.0


@dataclass(frozen=True)
class Findings:
    """What a command shows that is no single result of the library."""

    text: str
    values: dict[str, Any]

    def summary(self) -> str:
        return self.text

    def to_dict(self) -> dict[str, Any]:
        return self.values


class _ProgressBars:
    """A bar for each step, on standard error, once the job proves long enough to need them."""

    def __init__(self) -> None:
        self._start: float | None = None
        self._bars: Any = None
        self._steps: dict[str, Any] = {}

    def __call__(self, step: str, share_done: float) -> None:
        self._start = self._start or time.monotonic()
        if self._bars is None:
            if share_done >= 1 or time.monotonic() - self._start < _QUIET_SECONDS:
                return
            from rich.console import Console
            from rich.progress import Progress

            self._bars = Progress(console=Console(stderr=True), redirect_stdout=False)
            self._bars.start()
        if step not in self._steps:
            self._steps[step] = self._bars.add_task(step, total=1)
        self._bars.update(self._steps[step], completed=share_done)

    def close(self) -> None:
        if self._bars is not None:
            self._bars.stop()
            self._bars, self._steps = None, {}


@contextmanager
def command() -> Iterator[None]:
    """Run a command's work with progress bars. Bad input ends it with status 2."""
    bars = _ProgressBars()
    listening, spelling = progress.listener.set(bars), on_command_line.set(True)
    try:
        yield
    except InputError as error:
        bars.close()
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(2) from None
    except MemoryError:
        bars.close()
        typer.echo("Error: There is too little memory. Use fewer rows or items.", err=True)
        raise typer.Exit(2) from None
    finally:
        bars.close()
        progress.listener.reset(listening)
        on_command_line.reset(spelling)


def show(result: Any, as_json: bool, *more: str) -> None:
    """Print a result and any further paragraphs, below the finished progress bars."""
    if not is_first.get():
        return
    text = json.dumps(result.to_dict(), allow_nan=False) if as_json else result.summary()
    if isinstance(bars := progress.listener.get(), _ProgressBars):
        bars.close()
    typer.echo("\n\n".join([text, *(() if as_json else more)]))
