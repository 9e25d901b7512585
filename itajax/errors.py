"""The one exception for bad input, and the spelling of options in its messages."""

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
    import shlex

    values = value if isinstance(value, list) else [value]
    return " ".join(f"{flag} {shlex.quote(str(one))}" for one in values)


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
