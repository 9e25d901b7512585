"""Values of parameters, as users give them."""

from collections.abc import Callable
from typing import Protocol, cast, runtime_checkable

import jax
import jax.numpy as jnp
import numpy as np

from itajax.data.items import Items, item_names, match, positions_of
from itajax.data.sources import as_array
from itajax.display import listing
from itajax.errors import InputError
from itajax.kernels.arrays import Planned
from itajax.models.parameters.blocks import Block
from itajax.models.parameters.transforms import Real
from itajax.models.units.base import Units
from itajax.structures.matrices import frozen

_LARGEST = 10**6  # Far beyond any slope or intercept, and still far from an overflow
# Probabilities may miss a sum of 1 by what five printed digits or float32 lose. If they miss it by
# more than float64 would, they are scaled.
_PRINTED_ROUNDING = 1e-5
_OWN_ROUNDING = 1e-12


@runtime_checkable
class ByName(Protocol):
    """A dict, or a pandas Series."""

    def keys(self) -> list[object]: ...

    def items(self) -> list[tuple[object, object]]: ...


def checked(given: object, block: Block, units: Units) -> np.ndarray:
    """Turn what a model's constructor was given into a value for each entry of the block."""
    if block.over == "states":
        return distribution(given, len(units.structure))
    names = units.names(block.over)
    by_name = values_by_name(
        given, names, block.name, range_check(block), units.noun_of(block.over)
    )
    return np.array(_by_entry(by_name, block, units))


def check_leaf(leaf: np.ndarray, block: Block, units: Units) -> None:
    """Refuse values that only `log_prob` and `posterior` can take."""
    if isinstance(leaf, jax.core.Tracer):
        raise InputError(
            f"{block.name} is being traced by jit, grad or vmap. Inside those, use the model's "
            "log_prob and posterior."
        )
    if leaf.ndim != 1:
        raise InputError(
            f"{block.name} has the shape {leaf.shape}. Only log_prob and posterior take parameters "
            "that differ by row."
        )
    if block.over == "states":
        distribution(leaf, len(units.structure))
    else:
        range_check(block)(leaf, block.name)


def replaced(given: object, block: Block, units: Units, old: Planned) -> Planned:
    """Give a block's new leaf. Its values may be traced, so only its shape is checked."""
    n_names = len(units.structure if block.over == "states" else units.names(block.over))
    if isinstance(given, ByName) and block.over != "states":
        return _with_entries(given, block, units, old)
    new = numbers(given, f"The values of {block.name}")
    new = new if jnp.issubdtype(new.dtype, jnp.floating) else new.astype(float)
    if new.shape[-1:] in ((), (1,)):
        xp = jnp if isinstance(new, jax.Array) else np
        new = xp.broadcast_to(new, (*new.shape[:-1], n_names))
    if new.shape[-1] == n_names:
        new = _by_entry(new, block, units)
    elif block.over != "units" or new.shape[-1] != units.n_units:
        raise InputError(
            f"{block.name} needs one value, or {n_names:,}, but has shape {new.shape}."
        )
    return new if isinstance(new, jax.Array) else on_host(new)


def _with_entries(given: ByName, block: Block, units: Units, old: Planned) -> Planned:
    names = units.names(block.over)
    entry_of_name = units.by_name(np.arange(old.shape[-1]), block.over)
    entries = entry_of_name[positions_of(given.keys(), names, units.noun_of(block.over))]
    new = numbers([value for _, value in given.items()], f"The values of {block.name}")
    if isinstance(new, jax.Array) or isinstance(old, jax.Array):
        return jnp.asarray(old).at[..., entries].set(new)
    changed = np.array(old)
    changed[..., entries] = new
    if not np.array_equal(changed[..., entries], new, equal_nan=True):
        raise InputError(f"Equivalent items are learnt together and must share {block.name}.")
    return frozen(changed)


def _by_entry(by_name: Planned, block: Block, units: Units) -> Planned:
    """Equivalent topics share one entry. Of traced values, the first topic's is taken."""
    if block.over != "units" or units.n_units == len(units.topics):
        return by_name
    by_unit = by_name[..., units.order.first_of_classes]
    if not isinstance(by_name, jax.core.Tracer):
        repeated = np.asarray(by_unit)[..., units.order.class_index]
        differs = ~np.isclose(repeated, by_name, rtol=0, atol=0, equal_nan=True)
        if differs.any():
            topics = [units.topics[topic] for topic in np.unique(np.nonzero(differs)[-1])]
            raise InputError(
                f"Equivalent items are learnt together and must share {block.name}: "
                f"{listing(topics)}."
            )
    return by_unit


def numbers(given: object, what: str) -> Planned:
    """Give an array of any numbers. It is a JAX array if anything in it is one."""
    if any(isinstance(leaf, jax.Array) for leaf in jax.tree.leaves(given)):
        return jnp.asarray(given)
    array = as_array(given, what)
    if array.dtype.kind not in "biuf":
        raise InputError(f"{what} must be numbers.")
    return array


def on_host(values: Planned) -> np.ndarray:
    """Give read-only float64 values. Traced ones stay as they are, and act like an array."""
    if isinstance(values, jax.core.Tracer):
        return cast(np.ndarray, values)
    return frozen(np.array(values, np.float64))


def range_check(block: Block) -> Callable[[object, str], np.ndarray]:
    return _bounded_numbers if isinstance(block.transform, Real) else probabilities


def probabilities(given: object, name: str) -> np.ndarray:
    values = as_array(given, f"The values of {name}")
    if values.dtype.kind not in "iuf" or not np.all((values >= 0) & (values <= 1)):
        raise InputError(f"The values of {name} must be numbers between 0 and 1.")
    return values.astype(np.float64)


def _bounded_numbers(given: object, name: str) -> np.ndarray:
    values = as_array(given, f"The values of {name}")
    if values.dtype.kind not in "iuf" or not np.all(np.abs(values) <= _LARGEST):
        raise InputError(f"The values of {name} must be numbers between ±{_LARGEST:,}.")
    return values.astype(np.float64)


def values_by_name(
    given: object,
    names: Items,
    what: str,
    check: Callable[[object, str], np.ndarray] = probabilities,
    noun: str = "item",
) -> np.ndarray:
    """Check one value for all names, one for each in their order, or a dict or Series."""
    if isinstance(given, ByName):
        keys = list(given.keys())
        order = match(names, item_names(keys, len(keys)), "the structure", what, noun=noun)
        given = np.array([value for _, value in given.items()])[order]
    values = check(given, what)
    if values.shape not in ((), (len(names),)):
        raise InputError(f"{what} needs one rate, or {len(names):,}, but has shape {values.shape}.")
    return np.broadcast_to(values, len(names))


def distribution(given: object, n_states: int) -> np.ndarray:
    pi = probabilities(given, "pi")
    if pi.shape != (n_states,):
        raise InputError(f"pi needs a value for each of {n_states:,} states, not shape {pi.shape}.")
    miss = abs(pi.sum() - 1)
    if miss > _PRINTED_ROUNDING:
        raise InputError(f"pi must sum to 1, but sums to {pi.sum():.6g}.")
    return pi / pi.sum() if miss > _OWN_ROUNDING else pi
