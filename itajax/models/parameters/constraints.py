"""The options of a fit that fix, tie or give a prior to the entries of its blocks."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, TypedDict

import numpy as np

from itajax.data.items import Item, Items, positions_of
from itajax.display import listing
from itajax.errors import InputError, non_negative, option
from itajax.models.parameters.blocks import Block, ConstrainedBlock, Parameters, Pooled
from itajax.models.parameters.layout import Layout
from itajax.models.parameters.transforms import Real
from itajax.models.parameters.values import ByName, range_check
from itajax.models.units.base import Units

Options = Mapping[str, object]
Fixed = float | Mapping[Item, float] | None
Tied = bool | Sequence[Item] | Sequence[Sequence[Item]] | None

_LEAST_DEVIATION = 1e-6  # Of a normal prior: a smaller one would swamp the data in float64


class ConstraintOptions(TypedDict, total=False):
    fixed_beta: Fixed
    fixed_eta: Fixed
    tied_beta: Tied
    tied_eta: Tied
    beta_prior: tuple[float, float] | None
    eta_prior: tuple[float, float] | None
    fixed_slope: Fixed
    fixed_intercept: Fixed
    tied_slope: Tied
    tied_intercept: Tied
    slope_prior: float | None
    intercept_prior: float | None
    fixed_loading: Fixed
    tied_loading: Tied
    loading_prior: float | None
    fixed_guesser_chance: float | None


def given_options(options: Options) -> dict[str, object]:
    """Drop those that are None, and turn iterators into lists: a fit reads its ties repeatedly."""
    return {
        name: _listed(value) if name.startswith("tied_") else value
        for name, value in options.items()
        if value is not None
    }


def constrained_layout(
    blocks: Sequence[Block], parameters: Parameters, units: Units, options: Options
) -> Layout:
    if unknown := options.keys() - {name for block in blocks for name in block.options}:
        raise TypeError(f"Unexpected keyword arguments: {listing(sorted(unknown))}")
    return Layout(_Entries(b, len(parameters[b.name]), units).constrained(options) for b in blocks)


class _Entries:
    """A block's entries, which users address by the names of items or skills."""

    def __init__(self, block: Block, size: int, units: Units) -> None:
        self._block = block
        self._size = size
        self._units = units
        self._entry_of_name = units.by_name(np.arange(size), block.over)

    def constrained(self, options: Options) -> ConstrainedBlock:
        name = self._block.name
        fixed = self._fixed(options.get(f"fixed_{name}"))
        group = self._groups(options.get(f"tied_{name}"))
        for shared in np.flatnonzero(np.bincount(group) > 1):
            values = np.unique(fixed[(group == shared) & ~np.isnan(fixed)])
            if len(values) > 1:
                raise InputError(f"Tied rates are fixed at different values: {listing(values)}.")
            fixed[group == shared] = values[0] if len(values) else np.nan
        prior = self._prior(options.get(f"{name}_prior")) * np.ones(self._size)
        return ConstrainedBlock(self._block, group, fixed, prior).holding(~np.isnan(fixed), fixed)

    def _find(self, names: Iterable[object]) -> np.ndarray:
        over = self._block.over
        positions = positions_of(names, self._units.names(over), self._units.noun_of(over))
        return self._entry_of_name[np.array(positions, int)]

    def _fixed(self, given: object) -> np.ndarray:
        """Give each entry's fixed value, or NaN."""
        fixed = np.full(self._size, np.nan)
        if given is None:
            return fixed
        name = self._block.name
        entries = self._entry_of_name
        if isinstance(given, ByName):
            entries = self._find(given.keys())
            given = [value for _, value in given.items()]
        try:
            values = np.broadcast_to(np.asarray(given, float), len(entries))
        except TypeError, ValueError:
            remedy = "takes one value, or values by item"
            raise InputError(f"{option(f'fixed_{name}')} {remedy}.") from None
        fixed[entries] = range_check(self._block)(values, option(f"fixed_{name}"))
        if np.any(fixed[entries] != values):
            raise InputError(f"Equivalent items are learnt together and must share {name}.")
        return fixed

    def _groups(self, given: object) -> np.ndarray:
        """Give each entry the least entry that it is tied to."""
        group = np.arange(self._size)
        ties = joined_ties(given, [])
        if not isinstance(ties, list):
            return np.zeros_like(group)
        for tie in filter(None, ties):
            joined = group[self._find(tie)]
            group[np.isin(group, joined)] = joined.min()
        return group

    def _prior(self, given: object) -> np.ndarray:
        name = f"{self._block.name}_prior"
        if isinstance(self._block.transform, Real):
            return _precision(given, name)
        if isinstance(given, Pooled):
            return given.pseudo_counts
        shape = (1, self._size) if self._block.over == "states" else (2, 1)
        no_pooling = np.zeros((1, shape[1]))
        return np.vstack([_pseudo_counts(given, shape, name), no_pooling])


def joined_ties(given: object, more: Sequence[Items]) -> Literal[True] | list[Sequence[object]]:
    """Give lists of the names that are tied, from an option and some more; or True if all are."""
    ties = _listed(given)
    if not isinstance(ties, list):
        return True if ties else list(more)
    is_one_tie = any(not isinstance(tie, list) for tie in ties)
    return [*([ties] if is_one_tie else ties), *more]


def _listed(given: object) -> object:
    if isinstance(given, str):
        return [given]
    if not isinstance(given, Iterable):
        return given
    return [tie if isinstance(tie, str) else _listed(tie) for tie in given]


def _precision(given: object, name: str) -> np.ndarray:
    if given is None:
        return np.zeros((1, 1))
    deviation = non_negative(name, given)
    if deviation < _LEAST_DEVIATION:
        raise InputError(f"{option(name)} is a standard deviation, and must be above 0.")
    return np.full((1, 1), deviation**-2)


def _pseudo_counts(given: object, shape: tuple[int, int], name: str) -> np.ndarray:
    """Turn a Beta or Dirichlet prior's parameters into the counts that they add."""
    values = np.asarray(1 if given is None else given)
    size = shape[0] * shape[1]
    is_usable = values.dtype.kind in "iuf" and values.shape in ((), (size,))
    if not is_usable or not np.all((values >= 1) & np.isfinite(values)):
        raise InputError(
            f"{option(name)} takes {size:,} numbers, or one for all, of at least 1: below that the "
            "posterior has no maximum."
        )
    return np.broadcast_to(values - 1.0, size).reshape(shape)
