"""What the user can say about a table."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, TypedDict

from itajax.data.items import Items
from itajax.errors import InputError, option

REPEATS = ("first", "last", "best")
# In `order`, these stand for the order of the rows: the oldest first, and the newest first.
FILE_ORDER = "file"
REVERSED = "reversed"
MAX = "max"  # In `right`, it stands for full marks.
EVERY_ITEM = "*"
ID_CASES = ("keep", "ignore")
UNREACHED = ("wrong", "missing")
SKILL_ROWS = ("merge", "separate")
DUPLICATES = ("drop", "keep")

Key = dict[str, list[str]]  # Each item's right options


class LogOptions(TypedDict, total=False):
    ignore: Sequence[str]
    ignore_rows: Sequence[str]
    carry: Sequence[str]
    right: Any
    wrong: Any
    missing: Any
    full_marks: float | Mapping[Any, float] | None
    full_marks_column: str | None
    bonus: bool
    key: Any
    key_column: str | Sequence[str] | None
    accept: Mapping[Any, Any] | None
    item_column: str | None
    answer_column: str | None
    order: str | Sequence[str] | None
    time_format: str | Sequence[str] | None
    id_case: str | None
    skip_blank_items: bool


class TableOptions(LogOptions, total=False):
    override: Sequence[str]
    weight_kind: str | None
    turned: bool
    repeats: str | None
    unreached: str | None


class AttemptOptions(LogOptions, total=False):
    items: Sequence[str] | None
    ids: str | None
    skill_column: str | None
    skip_blank_skills: bool
    skill_rows: str | None
    duplicates: str | None


@dataclass(frozen=True)
class Purpose:
    """What the answers are read for."""

    # Refuses items that the job cannot take, so that no question offers them.
    check_items: Callable[[Items], object] | None = None
    full_marks: Mapping[str, float] = field(default_factory=dict)  # Those of the job's model
    is_tracing: bool = False  # Whether the job follows learners through all their attempts
    has_skill_map: bool = False  # Whether it knows the items' skills without a column


@dataclass(frozen=True)
class Options:
    """`Responses` and `Attempts` explain them."""

    items: Any = None
    ids: str | None = None
    weights: str | None = None
    ignore: Any = ()
    ignore_rows: Any = ()
    override: Any = ()
    carry: Any = ()
    weight_kind: str | None = None
    right: Any = ()
    wrong: Any = ()
    missing: Any = ()
    full_marks: Any = None  # By item, or by wildcard
    full_marks_column: str | None = None
    bonus: bool = False
    key: Mapping[Any, Any] | str | None = None
    key_column: Any = ()
    accept: Mapping[Any, Any] | None = None
    turned: bool = False
    item_column: str | None = None
    answer_column: str | None = None
    repeats: str | None = None
    order: Any = ()
    time_format: Any = ()
    id_case: str | None = None
    skip_blank_items: bool = False
    unreached: str | None = None
    skill_column: str | None = None
    skip_blank_skills: bool = False
    skill_rows: str | None = None
    duplicates: str | None = None
    purpose: Purpose = field(default=Purpose(), repr=False, compare=False)
    # If `key` names a file: what each of its columns would give, by heading
    keys_in_file: Mapping[str, Key] | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        tidied: dict[str, object] = {
            each.name: as_tuple(getattr(self, each.name))
            for each in fields(self)
            if each.default == ()
        }
        if self.items is not None:
            tidied["items"] = as_tuple(self.items)
        if self.key is not None and not isinstance(self.key, str):
            tidied["key"] = _options_by_item("key", self.key)
        if self.accept is not None:
            tidied["accept"] = _options_by_item("accept", self.accept)
        tidied["full_marks"] = marks_by_item(self.full_marks) or None
        for name, value in tidied.items():
            object.__setattr__(self, name, value)
        for name, choices in {
            "repeats": REPEATS,
            "id_case": ID_CASES,
            "unreached": UNREACHED,
            "skill_rows": SKILL_ROWS,
            "duplicates": DUPLICATES,
        }.items():
            if (value := getattr(self, name)) not in (None, *choices):
                listed = f"{', '.join(choices[:-1])} or {choices[-1]}"
                raise InputError(f"{option(name)} must be {listed}, not {value!r}.")

    def check_purpose(self) -> None:
        """Refuse options that only another kind of job can use."""
        own = AttemptOptions.__annotations__.keys()
        if self.purpose.is_tracing and (others := self.given().keys() - own):
            raise InputError(f"Tracing uses every attempt, so it takes no {option(min(others))}.")
        only_tracing = own - LogOptions.__annotations__.keys() - {"items", "ids"}
        if not self.purpose.is_tracing and (others := self.given().keys() & only_tracing):
            raise InputError(f"Only tracing takes {option(min(others))}.")

    @property
    def are_marks(self) -> bool:
        """Whether the user has said that only full marks are right."""
        return MAX in self.right or bool(self.full_marks or self.full_marks_column)

    def plus(self, more: Mapping[str, Any]) -> "Options":
        """Lists and dicts grow, and single values are replaced."""
        merged = dict(more)
        for name, value in more.items():
            own = getattr(self, name)
            if isinstance(own, tuple):
                merged[name] = (*own, *value)
            elif isinstance(own, dict):
                merged[name] = own | value
        return replace(self, **merged)

    def given(self) -> dict[str, Any]:
        """Give the options that were set, in the shortest form in which a user writes them."""
        given = {
            each.name: list(value) if isinstance(value, tuple) else value
            for each in fields(self)
            if each.compare and (value := getattr(self, each.name)) != each.default
        }
        if self.full_marks:
            marks = {item: _plain(number) for item, number in self.full_marks.items()}
            given["full_marks"] = marks[EVERY_ITEM] if list(marks) == [EVERY_ITEM] else marks
        if self.right == (MAX,):
            given["right"] = MAX
            if self.full_marks or self.full_marks_column:
                del given["right"]
        for name in ("key_column", "order", "time_format"):
            if len(given.get(name, ())) == 1:
                given[name] = given[name][0]
        return given


def as_tuple(values: object) -> tuple:
    """Take no value, one value or several."""
    if isinstance(values, Iterable) and not isinstance(values, str):
        return tuple(values)
    return () if values is None else (values,)


def marks_by_item(given: Any) -> dict[str, float]:
    """Take one number for all items, or a dict or Series by item."""
    if given is None:
        return {}
    by_item = dict(given) if hasattr(given, "keys") else {EVERY_ITEM: given}
    try:
        marks = {str(item): float(number) for item, number in by_item.items()}
    except TypeError, ValueError:
        marks = {EVERY_ITEM: 0}
    if not all(0 < number < float("inf") for number in marks.values()):
        raise InputError(
            f"{option('full_marks')} takes a number above 0 for all items, or one for each item "
            "by its name."
        )
    return marks


def _options_by_item(name: str, given: Any) -> Key:
    if not hasattr(given, "keys") or not len(given):
        raise InputError(f"{option(name)} gives each item's right option, by the item's name.")
    # A frame's blank cell is NaN, which differs from itself.
    return {
        str(item): [str(each) for each in as_tuple(right) if each == each]
        for item, right in dict(given).items()
    }


def _plain(number: float) -> float:
    return int(number) if number.is_integer() else number
