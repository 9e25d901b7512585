"""What each item's cells mean, and the words for that in a summary."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from itajax.data.codebooks import Codebook, KeyBook, MarkBook
from itajax.data.options import MAX, Options
from itajax.data.schema import names
from itajax.display import listing, quoted


@dataclass(frozen=True)
class Coding:
    """It follows from the options, the header and the model, and never from the answers."""

    options: Options
    key: Mapping[str, list[str]] | None = None
    stated: Mapping[str, float] = field(default_factory=dict)  # The full marks in the header
    are_marks: bool = False

    @cached_property
    def general(self) -> Codebook:
        """What holds for every column"""
        return Codebook(self.options.missing, self.options.right, self.options.wrong)

    @property
    def is_by_item(self) -> bool:
        return self.are_marks or self.key is not None

    def codebook(self, item: str) -> Codebook:
        if self.key is not None:
            return KeyBook(self.general, self.right_options(item))
        if self.are_marks:
            return MarkBook(self.general, self.full_marks(item), self.options.bonus)
        return self.general

    def right_options(self, item: str) -> list[str]:
        accepted = self.accepted(item)
        return self._key_in_any_case(item) if accepted is None else accepted

    def accepted(self, item: str) -> list[str] | None:
        """Give the options that the user has put in place of the key's, if any."""
        return names.looked_up(item, self.options.accept or {})

    def _key_in_any_case(self, item: str) -> list[str]:
        key = self.key or {}
        return key[item] if item in key else self._folded_key.get(item.casefold(), [])

    @cached_property
    def _folded_key(self) -> dict[str, list[str]]:
        return {item.casefold(): right for item, right in (self.key or {}).items()}

    def stated_marks(self, item: str) -> float | None:
        return self.stated.get(item) or names.full_marks_in(item)

    def full_marks(self, item: str) -> float | None:
        """The user's word comes first, then the table's, and then the model's."""
        given = names.looked_up(item, self.options.full_marks or {})
        return given or self.stated_marks(item) or self.options.purpose.full_marks.get(item)

    def full_marks_of(self, items: Iterable[str]) -> dict[str, float]:
        if not self.are_marks:
            return {}
        return {item: marks for item in items if (marks := self.full_marks(item))}

    def presumed(self, items: Iterable[str]) -> frozenset[str]:
        """Give the items whose full marks neither the table nor a key or right value settles."""
        if self.are_marks:
            return frozenset(x for x in self.full_marks_of(items) if not self.stated_marks(x))
        return frozenset(() if self.key is not None or self.options.right else items)

    def notes(self, items: list[str]) -> list[str]:
        options = self.options
        right = [str(value) for value in options.right if value != MAX]
        wrong = [str(value) or "empty cells" for value in options.wrong]
        missing = [value for value in options.missing if value != ""]
        if "" not in options.wrong:
            missing.insert(0, "empty cells")
        if self.key is not None:
            where = (
                f" under {listing(map(quoted, options.key_column))}" if options.key_column else ""
            )
            right.insert(0, f"the key's option{where}")
            wrong = ["any other"]
        elif self.are_marks:
            right.insert(0, "full marks or more" if options.bonus else "full marks")
            wrong.insert(0, "lower marks")
        counted = (
            f"Counted as right: {listing(right) or 1}; as wrong: {listing(wrong) or 0}; as "
            f"missing: {listing(missing) or 'nothing'}."
        )
        return [counted, self._marks_note(items)] if self.are_marks and not self.key else [counted]

    def _marks_note(self, items: list[str]) -> str:
        marks = self.full_marks_of(items)
        if not marks:
            return "Full marks: as each row states them."
        return f"Full marks: {marks_in_words(marks, len(items))}."


def marks_in_words(marks: Mapping[str, float], n_items: int) -> str:
    by_number: dict[float, list[str]] = {}
    for item, number in marks.items():
        by_number.setdefault(number, []).append(item)
    groups = (
        f"{number:g} for {'every item' if len(own) == n_items > 1 else listing(own, 30)}"
        for number, own in sorted(by_number.items())
    )
    return listing(groups, 30, "; ")
