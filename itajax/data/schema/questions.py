"""One message for all that is unclear about a table, with calls that were tried and settle it."""

from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple

from itajax.data.options import Options
from itajax.data.schema.doubts import Doubt, Repeats
from itajax.data.schema.roles import Schema
from itajax.display import paragraph
from itajax.errors import InputError, command_line, on_command_line, option

# Past so many calls, only those are offered that differ from the first in a single reading.
_MOST_CALLS = 12
_MOST_TRIALS = 200  # This bounds the time that a question takes.

# Reads the table with these options. It raises a `Doubt` or an `InputError` if that fails.
Trial = Callable[[Options], Schema]
# The function that opened the table, its first argument, and the options that it has used up
Call = tuple[str, str, dict[str, Any]]


class Unclear(InputError):
    """`schema` is that of the likeliest reading, if any can be read."""

    schema: Schema | None = None


class _Choice(NamedTuple):
    doubt: Doubt
    condition: str

    @property
    def reading(self) -> dict[str, Any]:
        return self.doubt.readings[self.condition]

    def alternatives(self) -> list["_Choice"]:
        conditions = list(self.doubt.readings)
        later = conditions[conditions.index(self.condition) + 1 :]
        return [_Choice(self.doubt, condition) for condition in later]


Path = tuple[_Choice, ...]


class _Search:
    """Follows readings, and the doubts that they lead to, until the table can be read."""

    def __init__(self, options: Options, trial: Trial) -> None:
        self._options = options
        self._trial = trial
        self._n_trials = 0
        self.schemas: list[Schema] = []
        self.dead_end: Doubt | InputError | None = None  # The first

    def settled(self, path: Path, doubt: Doubt) -> Path | None:
        """Take the likeliest reading of a doubt that leads anywhere."""
        for condition, reading in doubt.readings.items():
            is_new = all(reading != choice.reading for choice in path)
            if is_new and (whole := self.completed((*path, _Choice(doubt, condition)))):
                return whole
        self.dead_end = self.dead_end or doubt
        return None

    def completed(self, path: Path) -> Path | None:
        self._n_trials += 1
        if self._n_trials > _MOST_TRIALS:
            return None
        try:
            self.schemas.append(self._trial(_with(self._options, path)))
        except Doubt as doubt:
            return self.settled(path, doubt)
        except InputError as error:
            self.dead_end = self.dead_end or error
            return None
        return path

    def others(self, likeliest: Path) -> tuple[list[Path], bool]:
        """Give the other paths, the nearest to the likeliest first, and whether those are all."""
        waiting = deque(_branches(likeliest, 0))
        n_nearest = len(waiting)
        paths: list[Path] = []
        seen = [_with(self._options, likeliest)]
        while waiting and (n_nearest > 0 or len(paths) + 1 < _MOST_CALLS):
            start = waiting.popleft()
            n_nearest -= 1
            if (path := self.completed(start)) and (
                options := _with(self._options, path)
            ) not in seen:
                seen.append(options)
                paths.append(path)
                # Taking every column for an item is a long shot, which gets one call.
                if "items" not in start[-1].reading:
                    waiting += _branches(path, len(start))
        return paths, not waiting


def question(
    first: Doubt, options: Options, trial: Trial, call: Call, tracing: Callable[[], str] = str
) -> Unclear:
    """`tracing` gives the offer that comes first if a log has repeats."""
    search = _Search(options, trial)
    likeliest = search.settled((), first)
    if likeliest is None:
        return _without_calls(first, search.dead_end)
    others, are_all = search.others(likeliest)
    conditions = [choice.condition for choice in likeliest]
    lines = [choice.doubt.text for choice in likeliest]
    if any(isinstance(choice.doubt, Repeats) for choice in likeliest) and (offer := tracing()):
        lines.append(offer)
    lines += [paragraph(f"If {', and '.join(conditions)}:"), _written(call, options, likeliest)]
    for path in others:
        own = [choice.condition for choice in path if choice.condition not in conditions]
        lines += [paragraph(f"If instead {', and '.join(own)}:"), _written(call, options, path)]
    if not are_all:
        lines.append("These options can be combined in other ways too.")
    hints = (choice.doubt.hint for path in [likeliest, *others] for choice in path)
    lines += map(paragraph, dict.fromkeys(filter(None, hints)))
    error = Unclear("\n".join(lines))
    error.schema = search.schemas[0]
    return error


def likeliest_options(options: Options, trial: Trial) -> Options | None:
    """Give those under the likeliest reading that can be read, if there is one."""
    path = _Search(options, trial).completed(())
    return None if path is None else _with(options, path)


def written(call: Call, options: Options, command: str) -> str:
    """Write the `call`, or else the `command`, with these options."""
    given = options.given() | call[2]
    if on_command_line.get():
        return "  " + " ".join([command, *map(option, given, given.values(), strict=True)])
    return f"  itajax.{call[0]}({', '.join([call[1], *(f'{k}={x!r}' for k, x in given.items())])})"


def _without_calls(first: Doubt, dead_end: Doubt | InputError | None) -> Unclear:
    lines = [first.text]
    hint = first.hint
    if isinstance(dead_end, InputError):
        lines.append(str(dead_end))
    elif dead_end and dead_end is not first:
        lines.append(dead_end.text)
        hint = dead_end.hint or hint
    return Unclear("\n".join([*lines, paragraph(hint)] if hint else lines))


def _branches(path: Path, start: int) -> list[Path]:
    return [
        (*path[:place], other)
        for place in range(start, len(path))
        for other in path[place].alternatives()
    ]


def _with(options: Options, path: Path) -> Options:
    for choice in path:
        options = options.plus(choice.reading)
    return options


def _written(call: Call, options: Options, path: Path) -> str:
    if on_command_line.get():  # The command as it was typed has the other options.
        return written((*call[:2], {}), _with(Options(), path), command_line.get())
    return written(call, _with(options, path), "")
