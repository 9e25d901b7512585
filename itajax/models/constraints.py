"""Which parameters of a model are free: fixed and tied rates, and priors."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypedDict

import numpy as np

from itajax.data.items import Items, positions_of
from itajax.display import listing
from itajax.errors import InputError, option

FIXED = -1


class ConstraintOptions(TypedDict, total=False):
    fixed_beta: float | Mapping[Any, float] | None
    fixed_eta: float | Mapping[Any, float] | None
    tied_beta: bool | Sequence[Any] | None
    tied_eta: bool | Sequence[Any] | None
    beta_prior: tuple[float, float] | None
    eta_prior: tuple[float, float] | None


@dataclass(frozen=True)
class Constraints:
    """A model's rates are its β, then its η, then any others. Tied rates form one group."""

    group: np.ndarray  # For each rate, or FIXED
    values: np.ndarray  # Of the fixed rates
    prior: np.ndarray  # Imagined hits and misses for each rate: 2 × rates
    state_prior: np.ndarray  # Imagined respondents in each state

    @classmethod
    def of(
        cls,
        items: Items,
        n_rates: int,
        n_states: int,
        options: Mapping[str, Any],
        pi_prior: Any = None,
        g_prior: Any = None,
    ) -> Constraints:
        if unknown := options.keys() - ConstraintOptions.__annotations__.keys():
            raise TypeError(f"Unexpected keyword arguments: {listing(sorted(unknown))}")
        group, values, prior = np.arange(n_rates), np.full(n_rates, np.nan), np.zeros((2, n_rates))
        for start, kind in ((0, "beta"), (len(items), "eta")):
            rates = slice(start, start + len(items))
            values[rates] = _fixed(options.get(f"fixed_{kind}"), items, f"fixed_{kind}")
            for tie in _ties(options.get(f"tied_{kind}"), items):
                group[np.isin(group, group[rates][tie])] = group[rates][tie].min()
            if (shape := options.get(f"{kind}_prior")) is not None:
                prior[:, rates] = _imagined(shape, 2, f"{kind}_prior")[:, None]
        if g_prior is not None:
            prior[:, 2 * len(items) :] = _imagined(g_prior, 2, "g_prior")[:, None]
        for shared in np.flatnonzero(np.bincount(group) > 1):
            if len(given := np.unique(values[(group == shared) & ~np.isnan(values)])) > 1:
                raise InputError(f"Tied rates are fixed at different values: {listing(given)}.")
            values[group == shared] = given[0] if len(given) else np.nan
        state_prior = _imagined(1 if pi_prior is None else pi_prior, n_states, "pi_prior")
        return cls(group, values, prior, state_prior).holding(~np.isnan(values), values)

    def holding(self, which: np.ndarray, values: np.ndarray) -> Constraints:
        """Fix some more rates, whole groups of them."""
        free = (self.group != FIXED) & ~which
        group = np.full(len(free), FIXED)
        group[free] = np.unique(self.group[free], return_inverse=True)[1]
        return replace(self, group=group, values=np.where(which, values, self.values))

    def wholly(self, which: np.ndarray) -> np.ndarray:
        """Keep those of some rates that are free, and tied to no rate outside them."""
        return (self.group != FIXED) & ~np.isin(self.group, self.group[~which])

    def names(self, parameter_names: Sequence[str]) -> list[str]:
        """Name the groups, as "beta[a]=beta[b]", and then the states."""
        members = (np.flatnonzero(self.group == group) for group in range(self.n_groups))
        groups = ["=".join(parameter_names[rate] for rate in rates.tolist()) for rates in members]
        return [*groups, *parameter_names[len(self.group) :]]

    def by_group(self, values: np.ndarray) -> np.ndarray:
        """Add up a last axis of rates and then states into one of groups and then states."""
        rates, states = np.split(values, [len(self.group)], axis=-1)
        return np.concatenate([self.summed(rates), states], axis=-1)

    def summed(self, by_rate: np.ndarray) -> np.ndarray:
        """Add up a last axis of rates into one of groups."""
        order, starts = self._runs
        if len(starts) == len(order):
            return by_rate[..., order]
        return np.add.reduceat(by_rate[..., order], starts, axis=-1)

    @cached_property
    def _runs(self) -> tuple[np.ndarray, np.ndarray]:
        order = np.argsort(self.group, kind="stable")[np.count_nonzero(self.group == FIXED) :]
        return order, np.unique(self.group[order], return_index=True)[1]

    @property
    def n_groups(self) -> int:
        return int(self.group.max()) + 1

    @property
    def n_parameters(self) -> int:
        return self.n_groups + max(len(self.state_prior) - 1, 0)

    @property
    def has_priors(self) -> bool:
        return bool(self.prior.any() or self.state_prior.any())

    @property
    def first_rates(self) -> np.ndarray:
        """One rate of each group."""
        groups, first = np.unique(self.group, return_index=True)
        return first[groups != FIXED]

    def rates(self, groups: np.ndarray, fixed: Any = None) -> np.ndarray:
        """Spread values for the groups over the rates."""
        padded = np.concatenate([groups, np.zeros((*groups.shape[:-1], 1), groups.dtype)], axis=-1)
        others = self.values if fixed is None else fixed
        return np.where(self.group == FIXED, others, padded[..., self.group])


def _fixed(given: Any, items: Items, name: str) -> np.ndarray:
    values = np.full(len(items), np.nan)
    if given is None:
        return values
    which: Any = slice(None)
    if hasattr(given, "items"):
        which, given = positions_of(given.keys(), items), [value for _, value in given.items()]
    try:
        values[which] = given
    except (TypeError, ValueError):
        raise InputError(f"{option(name)} takes one rate, or rates by item.") from None
    if not np.all((values[which] >= 0) & (values[which] <= 1)):
        raise InputError(f"The rates of {option(name)} must lie between 0 and 1.")
    return values


def _ties(given: Any, items: Items) -> list[list[int]]:
    if not isinstance(given, Iterable):
        return [list(range(len(items)))] if given else []
    if any(isinstance(tie, str) or not isinstance(tie, Iterable) for tie in given):
        given = [given]
    return [positions for tie in given if (positions := positions_of(tie, items))]


def _imagined(shape: Any, size: int, name: str) -> np.ndarray:
    """Turn a Beta or Dirichlet prior's parameters into the counts that they add."""
    values = np.asarray(shape)
    is_usable = values.dtype.kind in "iuf" and values.shape in ((), (size,))
    if not is_usable or not np.all((values >= 1) & np.isfinite(values)):
        raise InputError(
            f"{option(name)} takes {size:,} numbers, or one for all, of at least 1: below that the "
            "posterior has no maximum."
        )
    return np.broadcast_to(values - 1.0, size)
