"""The one exception for bad input, and the spelling of options in its messages."""

from contextvars import ContextVar

on_command_line: ContextVar[bool] = ContextVar("on_command_line", default=False)


class InputError(ValueError):
    """The data or an argument cannot be used. The message says where, why and what to do."""


def option(name: str, value: object = None) -> str:
    """Spell an option as this user types it: `--min-overlap 5` or `min_overlap=5`."""
    if not on_command_line.get():
        return name if value is None else f"{name}={value!r}"
    flag = "--" + name.replace("_", "-")
    if value is None:
        return flag
    import shlex

    values = value if isinstance(value, list) else [value]
    return " ".join(f"{flag} {shlex.quote(str(one))}" for one in values)
