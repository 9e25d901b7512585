"""Refitting an earlier model, whose items may differ from those of the new answers."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import compress

import numpy as np

from itajax.data.cells import MISSING
from itajax.data.items import Items, as_names, has_names, match
from itajax.data.patterns import Patterns
from itajax.data.responses import Responses
from itajax.data.rows import distinct_rows, row_words
from itajax.data.schema import names
from itajax.display import counted, listing, paragraph, quoted
from itajax.errors import InputError, option
from itajax.models.model import Model
from itajax.models.units.base import Arrays, Axis
from itajax.structures.structure import spanning

# Names of items, which may hold wildcards; or True for all that the new answers lack
Retire = bool | str | Iterable[str]

_MARGIN = 1e-3  # A search that started on the boundary could not leave it.


@dataclass(frozen=True)
class ItemChanges:
    """How a refit's items differ from those of its start"""

    added: Items
    unseen: Items  # These have no answers, and were kept as they were.
    retired: Items

    def lines(self) -> list[str]:
        sentences = (
            ("Added {}", self.added),
            ("Kept {} without new answers unchanged", self.unseen),
            ("Retired {}", self.retired),
        )
        said = [
            f"{text.format(counted(len(x), 'item'))}: {listing(x)}." for text, x in sentences if x
        ]
        return [paragraph(" ".join(["Refitted from an earlier model.", *said]))]


def structure_for(earlier: object, structure: object, data: Responses, retire: Retire) -> object:
    """Give the structure to fit: the one given, or else the earlier model's with the new items."""
    if earlier is None:
        if retire:
            raise InputError(f"{option('retire')} needs an earlier model, as {option('start')}.")
        return spanning(structure, data.items)
    model = _checked(earlier)
    items = _items_of_refit(model, data, retire)
    return model.units.restricted(items) if structure is None else spanning(structure, items)


def _items_of_refit(earlier: Model, data: Responses, retire: Retire) -> Items:
    if not (has_names(earlier.items) and has_names(data.items)):
        if retire:
            raise InputError(f"{option('retire')} needs items with names.")
        return data.items
    old = list(map(str, earlier.items))
    in_data = set(data.items)
    if retire is True:
        retired = set(old) - in_data
    else:
        asked = as_names(retire or None)
        retired = {old[index] for index in names.find(asked, old, "The earlier model", "item")}
    kept = [item for item in old if item not in retired]
    in_model = set(old)
    added = [item for item in data.items if item not in in_model]
    spelled = {names.folded(item): item for item in kept}
    for item in added:
        if (other := spelled.get(names.folded(item))) and other not in in_data:
            raise InputError(
                f"The answers have the item {quoted(item)}, and the earlier model {quoted(other)}. "
                f"If they are one, spell them alike. If not, pass {option('retire', [other])}."
            )
    return (*kept, *added)


class Restart:
    """A refit's first model and its answers, and what the answers cannot change."""

    def __init__(self, earlier: Model, model: Model, data: Responses) -> None:
        if _checked(earlier).kind != model.kind or bool(earlier.skills) != bool(model.skills):
            raise InputError(
                f"{option('start')} must be the same kind of model as the one to fit. It is "
                f"{earlier.describe()}; the fit is {model.describe()}."
            )
        self._earlier = earlier
        self.patterns = _answers_to(model, earlier, data)
        model = model.renamed(self.patterns.items)
        self._place = _places(model.items, earlier.items)
        self._is_unseen = (self.patterns.codes == MISSING).all(axis=0) & (self._place >= 0)
        self.values: Arrays = {}  # The earlier parameters, and the median for new entries
        self.held: Arrays = {}  # Flags for the entries that keep those values
        for block in model.blocks:
            if block.over == "states":
                self.values[block.name] = _projected(earlier, model, self._place)
            elif block.name in earlier.parameters:
                self._carry_over(model, block.name, block.over)
        inside = {
            block.name: block.transform.inside(self.values[block.name][None], _MARGIN)[0]
            for block in model.blocks
            if block.name in self.values
        }
        self.model = model.with_parameters(**inside).refined()

    def _carry_over(self, model: Model, name: str, over: Axis) -> None:
        units = model.units
        place = _places(units.names(over), self._earlier.units.names(over))
        earlier = getattr(self._earlier, name)
        values = np.where(place >= 0, earlier[place], np.median(earlier))
        if over == "guessers":
            self.values[name] = values
            return
        if over == "items":
            self.values[name] = values
            self.held[name] = self._is_unseen
            return
        is_open = units.tested_by(~self._is_unseen) | (place < 0)
        self.values[name] = values[units.order.first_of_classes]
        self.held[name] = np.bincount(units.order.class_index, is_open) == 0

    @property
    def changes(self) -> ItemChanges:
        items = self.model.items
        is_retired = ~np.isin(np.arange(len(self._earlier.items)), self._place)
        return ItemChanges(
            added=tuple(compress(items, self._place < 0)),
            unseen=tuple(compress(items, self._is_unseen)),
            retired=tuple(compress(self._earlier.items, is_retired)),
        )

    @property
    def full_marks(self) -> dict[str, float]:
        """The earlier ones, for the items whose new answers came without any"""
        marks = self._earlier.full_marks
        return {item: marks[item] for item in map(str, self.model.items) if item in marks}

    def doubts(self, is_doubtful: np.ndarray) -> np.ndarray:
        """An item without new answers is as doubtful as it was."""
        return np.where(self._is_unseen, self._earlier.is_doubtful[self._place], is_doubtful)

    def with_earlier_shares(self, fitted: Model) -> Model:
        """States that differ only in unseen items share their probability as they did before."""
        if "pi" not in self.values or not self._is_unseen.any():
            return fitted
        kind = distinct_rows(row_words(fitted.structure.states[:, ~self._is_unseen]))[1]
        before = self.values["pi"] + 1e-300
        shares = before / np.bincount(kind, before)[kind]
        return fitted.with_parameters(pi=np.bincount(kind, fitted.parameters["pi"])[kind] * shares)


def _checked(earlier: object) -> Model:
    if not isinstance(earlier, Model):
        raise InputError("start must be a model, such as fit.model or what load_model gives.")
    return earlier


def _places(new: Items, old: Items) -> np.ndarray:
    return match(new, old, "the new model", "the start", may_lack=True, may_add=True)


def _answers_to(model: Model, earlier: Model, data: Responses) -> Patterns:
    """The earlier items may be missing from the data, and retired ones may still be there."""
    if has_names(data.items) and has_names(earlier.items) and has_names(model.items):
        retired = set(earlier.items).difference(model.items)
        absent = set(earlier.items).union(data.empty_columns).difference(data.items)
        wanted = [item for item in data.items if item not in retired]
        data = data.of_items((*wanted, *(item for item in model.items if item in absent)))
    return Patterns.of(data, model.items, f"the {model.units.noun}")


def _projected(earlier: Model, model: Model, place: np.ndarray) -> np.ndarray:
    """States that agree on the items of both models share their earlier probability equally."""
    shared = place[place >= 0]
    old = earlier.structure.states[:, shared]
    new = model.structure.states[:, place >= 0]
    kinds, kind = distinct_rows(row_words(np.vstack([old, new])))
    total = np.bincount(kind[: len(old)], earlier.parameters["pi"], len(kinds))
    own = kind[len(old) :]
    return total[own] / np.bincount(own)[own]
