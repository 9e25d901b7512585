"""What the times of a log count: seconds since 1970, or something of the user's own."""

from typing import Literal

from itajax.errors import InputError

# Dates, numbers that look like a time since 1970, or other numbers
ClockKind = Literal["dates", "epoch", "numbers"]

# A time since 1970 lies between these many seconds from 2001 to 2096.
_EARLIEST = 1e9
_LATEST = 4e9


def ticks_per_second(time: float) -> float | None:
    """Tell the unit of a time since 1970 by its size. Any other number gives None."""
    return next(
        (ticks for ticks in (1.0, 1e3, 1e6, 1e9) if _EARLIEST < time / ticks < _LATEST), None
    )


def check_kinds(of_fit: ClockKind | None, given: ClockKind | None) -> None:
    """Relative times may pass through the range of those since 1970, which thus suit both."""
    if {of_fit, given} == {"dates", "numbers"}:
        words = {"dates": "dates", "numbers": "numbers in a unit of their own"}
        raise InputError(
            f"The model was fitted to times that are {words[str(of_fit)]}, but these are "
            f"{words[str(given)]}. Give the times as they were in the fit."
        )
