"""A named block of parameters, and the options that fix, tie or give a prior to its entries."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Literal, NamedTuple, TypedDict

import numpy as np

from itajax.data.items import Items, item_names, match, positions_of
from itajax.data.sources import as_array
from itajax.display import listing
from itajax.errors import InputError, non_negative, option
from itajax.models.parameters.transforms import RATE, Real, Transform
from itajax.models.units import Units

FIXED, _LARGEST = -1, 10**6
Parameters = dict[str, np.ndarray]


class ConstraintOptions(TypedDict, total=False):
    fixed_beta: float | Mapping[Any, float] | None
    fixed_eta: float | Mapping[Any, float] | None
    tied_beta: bool | Sequence[Any] | None
    tied_eta: bool | Sequence[Any] | None
    beta_prior: tuple[float, float] | None
    eta_prior: tuple[float, float] | None
    fixed_slope: float | Mapping[Any, float] | None
    fixed_intercept: float | Mapping[Any, float] | None
    tied_slope: bool | Sequence[Any] | None
    tied_intercept: bool | Sequence[Any] | None
    slope_prior: float | None
    intercept_prior: float | None


class Pooled(NamedTuple):
    """A prior that draws rates towards each other, and more weakly towards a usual value."""

    worth: Any  # In observations. Each field may also hold a value for each entry.
    usual: Any
    worth_of_usual: Any

    @property
    def pseudo_counts(self) -> np.ndarray:
        worth, usual, own = np.broadcast_arrays(*np.atleast_1d(*self))
        return np.array([own * usual, own * (1 - usual), worth])


_empty = partial(np.empty, 0)


@dataclass(frozen=True)
class Block:
    """A model declares the first fields. `constrained` fills in the others for one fit."""

    name: str
    over: Literal["items", "units", "states"]
    transform: Transform = RATE
    start: float = 0.1
    other_starts: tuple[float, float] = (0.01, 0.4)
    generic: tuple[float, float] = (0.03, 0.15)  # Values that share no special property
    smoothing: Pooled | None = None  # The prior of the method "map"
    group: np.ndarray = field(default_factory=_empty)  # For each entry, or FIXED
    fixed: np.ndarray = field(default_factory=_empty)  # The values of the fixed entries
    prior: np.ndarray = field(default_factory=_empty)  # A column for each entry

    @property
    def options(self) -> list[str]:
        """The keywords of a fit that concern this block."""
        constraints = [] if self.over == "states" else [f"fixed_{self.name}", f"tied_{self.name}"]
        return [*constraints, f"{self.name}_prior"]

    def checked(self, given: Any, units: Units) -> np.ndarray:
        """Give a value for each of the items, or skills, by which users address this block."""
        names, noun = units.names(self.over), units.noun_of(self.over)
        return rates_by_item(given, names, self.name, self._check, noun)

    def _check(self, given: Any, name: str) -> np.ndarray:
        return (_numbers if isinstance(self.transform, Real) else probabilities)(given, name)

    def constrained(self, size: int, units: Units, options: Mapping[str, Any]) -> Block:
        name, group, fixed = self.name, np.arange(size), np.full(size, np.nan)
        entry, names = units.by_name(np.arange(size), self.over), units.names(self.over)
        find = partial(positions_of, items=names, noun=units.noun_of(self.over))
        if (given := options.get(f"fixed_{name}")) is not None:
            which, values = _fixed(given, len(names), find, f"fixed_{name}")
            fixed[entry[which]] = self._check(values, option(f"fixed_{name}"))
            if np.any(fixed[entry[which]] != values):
                raise InputError(f"Equivalent items are learnt together and must share {name}.")
        for tie in _ties(options.get(f"tied_{name}"), len(names), find):
            group[np.isin(group, group[entry[tie]])] = group[entry[tie]].min()
        for shared in np.flatnonzero(np.bincount(group) > 1):
            if len(values := np.unique(fixed[(group == shared) & ~np.isnan(fixed)])) > 1:
                raise InputError(f"Tied rates are fixed at different values: {listing(values)}.")
            fixed[group == shared] = values[0] if len(values) else np.nan
        given, shape = options.get(f"{name}_prior"), (1, size) if self.over == "states" else (2, 1)
        if isinstance(self.transform, Real):
            prior = _precision(given, f"{name}_prior")
        elif isinstance(given, Pooled):
            prior = given.pseudo_counts
        else:
            prior = np.pad(_pseudo_counts(given, shape, f"{name}_prior"), [(0, 1), (0, 0)])
        block = replace(self, group=group, fixed=fixed, prior=prior * np.ones(size))
        return block.holding(~np.isnan(fixed), fixed)

    def holding(self, which: np.ndarray, values: np.ndarray) -> Block:
        """Fix some more entries, whole groups of them."""
        free = (self.group != FIXED) & ~which
        group = np.full(len(free), FIXED)
        group[free] = np.unique(self.group[free], return_inverse=True)[1]
        return replace(self, group=group, fixed=np.where(which, values, self.fixed))

    def free_groups_within(self, which: np.ndarray) -> np.ndarray:
        """Keep those of some entries that are free, and tied to no entry outside them."""
        return (self.group != FIXED) & ~np.isin(self.group, self.group[~which])

    @cached_property
    def members(self) -> tuple[np.ndarray, np.ndarray]:
        """The free entries, group by group, and where each group starts among them."""
        order = np.argsort(self.group, kind="stable")[np.count_nonzero(self.group == FIXED) :]
        return order, np.unique(self.group[order], return_index=True)[1]


BETA, ETA = (Block(name, "items", smoothing=Pooled(30, 0.14, 4)) for name in ("beta", "eta"))
ERRORS = (BETA.name, ETA.name)


def rates_by_item(
    given: Any, items: Items, name: str, check: Any = None, noun: str = "item"
) -> np.ndarray:
    """Check one rate for all items, one for each in their order, or a dict or Series by name."""
    if hasattr(given, "keys"):
        order = match(items, item_names(given.keys(), len(given)), "the structure", name, noun=noun)
        given = np.array([value for _, value in given.items()])[order]
    rates = (check or probabilities)(given, name)
    if rates.shape not in ((), (len(items),)):
        raise InputError(f"{name} needs one rate, or {len(items):,}, but has shape {rates.shape}.")
    return np.broadcast_to(rates, len(items))


def probabilities(given: Any, name: str) -> np.ndarray:
    values = as_array(given, f"The values of {name}")
    if values.dtype.kind not in "iuf" or not np.all((values >= 0) & (values <= 1)):
        raise InputError(f"The values of {name} must be numbers between 0 and 1.")
    return values.astype(np.float64)


def distribution(given: Any, n_states: int) -> np.ndarray:
    pi = probabilities(given, "pi")
    if pi.shape != (n_states,):
        raise InputError(f"pi needs a value for each of {n_states:,} states, not shape {pi.shape}.")
    if (off := abs(pi.sum() - 1)) > 1e-5:
        raise InputError(f"pi must sum to 1, but sums to {pi.sum():.6g}.")
    return pi / pi.sum() if off > 1e-12 else pi


def _numbers(given: Any, name: str) -> np.ndarray:
    values = as_array(given, f"The values of {name}")
    if values.dtype.kind not in "iuf" or not np.all(np.abs(values) <= _LARGEST):
        raise InputError(f"The values of {name} must be numbers between ±{_LARGEST:,}.")
    return values.astype(np.float64)


def _fixed(given: Any, n_items: int, find: Callable, name: str) -> tuple[Any, np.ndarray]:
    """Give the items' positions and their values."""
    which: Any = range(n_items)
    if hasattr(given, "items"):
        which, given = find(given.keys()), [value for _, value in given.items()]
    try:
        return np.array(which, int), np.broadcast_to(np.asarray(given, float), len(which))
    except (TypeError, ValueError):
        raise InputError(f"{option(name)} takes one value, or values by item.") from None


def _precision(given: Any, name: str) -> np.ndarray:
    if given is not None and non_negative(name, given) < 1e-6:
        raise InputError(f"{option(name)} is a standard deviation, and must be above 0.")
    return np.full((1, 1), 0 if given is None else given**-2.0)


def listed_ties(given: Any) -> Any:
    """Turn iterators into lists, for a fit goes through its ties more than once."""
    if isinstance(given, str):
        return [given]
    if not isinstance(given, Iterable):
        return given
    return [tie if isinstance(tie, str) else listed_ties(tie) for tie in given]


def _ties(given: Any, n_items: int, find: Callable) -> list[list[int]]:
    if not isinstance(given, Iterable):
        return [list(range(n_items))] if given else []
    given = listed_ties(given)
    if any(isinstance(tie, str) or not isinstance(tie, Iterable) for tie in given):
        given = [given]
    return [positions for tie in given if (positions := find(tie))]


def _pseudo_counts(given: Any, shape: tuple[int, int], name: str) -> np.ndarray:
    """Turn a Beta or Dirichlet prior's parameters into the counts that they add."""
    values, size = np.asarray(1 if given is None else given), shape[0] * shape[1]
    is_usable = values.dtype.kind in "iuf" and values.shape in ((), (size,))
    if not is_usable or not np.all((values >= 1) & np.isfinite(values)):
        raise InputError(
            f"{option(name)} takes {size:,} numbers, or one for all, of at least 1: below that the "
            "posterior has no maximum."
        )
    return np.broadcast_to(values - 1.0, size).reshape(shape)
