"""What the user can say about a table."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, TypedDict

from itajax.errors import InputError

REPEATS, FILE_ORDER, MAX = ("first", "last", "best"), "file", "max"


class TableOptions(TypedDict, total=False):
    ignore: Sequence[str]
    ignore_rows: Sequence[str]
    carry: Sequence[str]
    weight_kind: str | None
    right: Any
    wrong: Any
    missing: Any
    key: Any
    turned: bool
    item_column: str | None
    answer_column: str | None
    repeats: str | None
    order: str | None
    skip_blank_items: bool


@dataclass(frozen=True)
class Options:
    """`read_responses` explains them."""

    items: Any = None
    ids: str | None = None
    weights: str | None = None
    ignore: Any = ()
    ignore_rows: Any = ()
    carry: Any = ()
    weight_kind: str | None = None
    right: Any = ()
    wrong: Any = ()
    missing: Any = ()
    key: Mapping[Any, Any] | str | None = None
    turned: bool = False
    item_column: str | None = None
    answer_column: str | None = None
    repeats: str | None = None
    order: str | None = None
    skip_blank_items: bool = False

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if field.default == () or (field.name == "items" and value is not None):
                object.__setattr__(self, field.name, as_tuple(value))
        if self.key is not None and not isinstance(self.key, str):
            key = dict(self.key) if hasattr(self.key, "keys") else {}
            if not key or any(len(as_tuple(right)) != 1 for right in key.values()):
                raise InputError("A key gives one right option for each item, by the item's name.")
            object.__setattr__(self, "key", {item: as_tuple(x)[0] for item, x in key.items()})

    def plus(self, more: Mapping[str, Any]) -> "Options":
        """Lists grow, and single values are replaced."""
        own = {name: getattr(self, name) for name in more}
        merged: Any = {
            k: (*x, *more[k]) if isinstance(x, tuple) else more[k] for k, x in own.items()
        }
        return replace(self, **merged)

    def given(self) -> dict[str, Any]:
        values = ((f.name, getattr(self, f.name), f.default) for f in fields(self))
        return {k: list(x) if isinstance(x, tuple) else x for k, x, usual in values if x != usual}


def as_tuple(values: object) -> tuple:
    """Take no value, one value or several."""
    if isinstance(values, Iterable) and not isinstance(values, str):
        return tuple(values)
    return () if values is None else (values,)
