"""The one exception for bad input, and the spelling of options in its messages."""

import re
import shlex
import sys
from contextvars import ContextVar
from numbers import Real

on_command_line: ContextVar[bool] = ContextVar("on_command_line", default=False)
command_line: ContextVar[str] = ContextVar("command_line", default="itajax")


class InputError(ValueError):
    """The data or an argument cannot be used. The message says where, why and what to do."""


class TooLarge(InputError):
    """The input is past a stated limit. Callers that can do without this step catch it."""


def option(name: str, value: object = None) -> str:
    """Spell an option as this user types it: `--min-overlap 5` or `min_overlap=5`."""
    if not on_command_line.get():
        return name if value is None else f"{name}={value!r}"
    flag = "--" + name.replace("_", "-")
    if value is None or value is True:
        return flag
    values = value if isinstance(value, list) else [value]
    if isinstance(value, dict):
        lists = {key: own if isinstance(own, list) else [own] for key, own in value.items()}
        values = [f"{key}={one}" for key, own in lists.items() for one in own]
    return " ".join(f"{flag} {shell_word(str(one))}" for one in values)


def shell_word(text: str) -> str:
    """Quote an argument for this system's shell, and if possible so that every shell takes it."""
    is_windows = sys.platform == "win32"
    if re.fullmatch(r"[\w.:/\\-]+" if is_windows else r"[\w.:/-]+", text):
        return text
    if not re.search(r'["$`\\!]', text) and not (is_windows and text.count("%") > 1):
        return f'"{text}"'
    if not is_windows:
        return shlex.quote(text)
    # cmd.exe expands %NAME% even in quotes, so each % stands outside them, after a caret.
    pieces = (re.sub(r'(\\+)(?="|$)', r"\1\1", x).replace('"', '""') for x in text.split("%"))
    return "^%".join(f'"{piece}"' if piece else "" for piece in pieces)


def whole_number(name: str, value: object, least: int) -> int:
    if not isinstance(value, Real) or not least <= value < 2**63 or float(value) % 1:  # type: ignore[operator]
        raise InputError(
            f"{option(name)} must be a whole number of {least} or more, not {value!r}."
        )
    return int(value)  # type: ignore[call-overload]


def non_negative(name: str, value: object) -> float:
    if not isinstance(value, Real) or not (0 <= value < 1e308 or value == float("inf")):  # type: ignore[operator]
        raise InputError(f"{option(name)} must be a number of 0 or more, not {value!r}.")
    return float(value)
