"""What is unclear about a table, and the readings that would settle it."""

from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from itajax.data.cells import found_text
from itajax.display import listing

# From a condition, such as "9 means no answer", to the options that say so. The likeliest is first.
Readings = dict[str, dict[str, Any]]


class Doubt(Exception):
    """`hint` says what to do if no reading holds."""

    def __init__(self, text: str, readings: Readings, hint: str = "") -> None:
        self.text = text
        self.readings = readings
        self.hint = hint


class Repeats(Doubt):
    """A log has several attempts at an item, so the question first offers to trace them."""


class Values(NamedTuple):
    """How often each item has each value, missing answers aside."""

    counts: Mapping[str, Counter[str]]
    place: Callable[[str, str], str]  # Names where an item has a value

    def found(self, cells: Mapping[str, str]) -> str:
        """Describe values that are no answers. `cells` gives an item that has each."""
        first, *others = cells
        more = f" There are also {listing(others)}." if others else ""
        return found_text(self.place(cells[first], first), first) + more
