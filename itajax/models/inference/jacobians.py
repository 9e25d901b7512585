"""Small matrices with the null space of the Jacobian of all 2^m patterns' probabilities."""

from typing import NamedTuple

import numpy as np

from itajax.data.cells import MISSING
from itajax.data.patterns import Patterns, all_patterns
from itajax.errors import TooLarge
from itajax.models.inference.derivatives import pattern_scores
from itajax.models.model import Model
from itajax.models.parameters.blocks import ERRORS
from itajax.models.parameters.layout import Layout
from itajax.models.parameters.transforms import RATE

# Past these sizes the factorisations would take minutes.
MAX_PARAMETERS = 6_000
MAX_STATE_CELLS = 10**7
# Estimates below this are 0 but for the optimiser's tolerance.
BOUNDARY = 1e-6
# Each set outside the structure is added to so many random rows, which keeps the rank.
_ROWS_PER_SET = 8
# Each item adds two columns, and so many random rows or patterns leave them ample room.
_ROWS_PER_ITEM = 16
_PATTERNS_PER_ITEM = 24
_LEAST_REACH = 0.01  # Nearer to β + η = 1, the errors' map cannot be undone.
_MOST_BOOKLETS = 12  # For each pattern
_MOST_SCORES = 2**24


class Reduced(NamedTuple):
    """Row-equivalent to [[I, coupling], [0, corner]]: the states' columns, then the rates'.

    The columns have one scale. The identity spans the states that are plainly independent.
    """

    coupling: np.ndarray
    corner: np.ndarray


def reduced_jacobian(
    model: Model, layout: Layout, rng: np.random.Generator, data: Patterns | None
) -> Reduced:
    """With cells missing as in `data`."""
    model = _cleaned(model, layout)
    gaps = None
    if data is not None and (data.codes == MISSING).any(axis=1).all():
        gaps = data.codes[np.unique(data.booklets, return_index=True)[1]] == MISSING
    is_invertible = np.abs(1 - model.beta - model.eta).min() > _LEAST_REACH
    if layout.is_state.any() and gaps is None and is_invertible:
        if (cells := model.structure.states.size) > MAX_STATE_CELLS:
            raise _too_large(f"{MAX_STATE_CELLS:,} states times items", cells)
        return _without_errors(model, layout, rng)
    if layout.n_parameters > MAX_PARAMETERS:
        raise _too_large(f"{MAX_PARAMETERS:,} parameters here", layout.n_parameters)
    return _from_scores(model, layout, rng, gaps)


def _cleaned(model: Model, layout: Layout) -> Model:
    """Give a model of the same rank, with what is nearly on the boundary exactly on it."""
    cleaned = {}
    for name, values in model.checked_parameters.items():
        block = layout.blocks[name]
        if block.is_of_states:
            cleaned[name] = np.where(values * len(values) < BOUNDARY, 0, values)
        else:
            ends = block.transform.boundary(values)
            cleaned[name] = np.where(np.abs(values - ends) < BOUNDARY, ends, values)
    # The errors are an invertible map on distributions unless some β + η is 1, so they affect the
    # rank through that alone. Drawing them towards 1/2 keeps it, and makes every pattern possible.
    cleaned |= {name: RATE.blurred(cleaned[name]) for name in ERRORS}
    return model.with_parameters(**cleaned)


def states_first(layout: Layout) -> np.ndarray:
    return np.argsort(~layout.is_state, kind="stable")


def _too_large(limit: str, size: int) -> TooLarge:
    return TooLarge(
        f"The rank is computed for at most {limit}, but there are {size:,}. The structure's "
        "graded items name unidentified rates."
    )


def _without_errors(model: Model, layout: Layout, rng: np.random.Generator) -> Reduced:
    """Undo the errors' map. A rate then moves probability to the sets that differ in its item.

    What lands on states, their own probabilities can make up for. What lands outside decides.
    """
    states = model.structure.states
    n_items = len(model.items)
    n_rows = _ROWS_PER_ITEM * n_items
    inside = np.zeros((2, n_items, len(states)))
    outside = np.zeros((2, n_items, n_rows))
    # A set's key is the XOR of its items' keys.
    item_keys = rng.integers(2**64, size=n_items, dtype="u8")
    multipliers = rng.integers(2**64, size=_ROWS_PER_SET, dtype="u8")
    keys = np.bitwise_xor.reduce(states * item_keys, axis=1) ^ multipliers[0]
    for item, has in enumerate(states.T):
        partners = model.structure.steps.partners(item)
        moved = model.parameters["pi"] / (1 - model.beta[item] - model.eta[item])
        for kind, leaves in enumerate([has, ~has]):
            lands = leaves & (partners >= 0)
            leaks = leaves & (partners < 0)
            inside[kind, item, leaves] = -moved[leaves]
            inside[kind, item, partners[lands]] = moved[lands]
            hashes = (keys[leaks] ^ item_keys[item])[:, None] * (multipliers | 1)
            outside[kind, item] = _scattered(hashes, moved[leaks], n_rows)
    errors = Layout(layout.blocks[name] for name in ERRORS)
    coupling, corner = (errors.summed({"beta": x[0].T, "eta": x[1].T}) for x in (inside, outside))
    scale = _column_norms(coupling)
    return Reduced(coupling / scale, np.asarray(np.linalg.qr(corner / scale, mode="r")))


def _scattered(hashes: np.ndarray, values: np.ndarray, n_rows: int) -> np.ndarray:
    """Add each value once for each of its hashes, whose high bits give a row and a weight."""
    rows = (hashes >> 40).astype(np.intp) % n_rows
    weights = ((hashes >> 24) & 0xFFFF) / 2**15 - 1
    return np.bincount(rows.ravel(), (weights * values[:, None]).ravel(), n_rows)


def _from_scores(
    model: Model, layout: Layout, rng: np.random.Generator, gaps: np.ndarray | None
) -> Reduced:
    """The scores of a few patterns for each parameter span the same space as those of all."""
    from scipy.linalg import solve_triangular

    codes = _probing_patterns(model, rng)
    if gaps is not None:
        gaps = gaps[np.argsort(gaps.sum(axis=1), kind="stable")]
        # Each pattern meets a few booklets, and each of the fullest booklets some patterns.
        affordable = _MOST_SCORES // (len(codes) * layout.n_parameters + 1)
        codes = codes.repeat(min(len(gaps), max(2, affordable), _MOST_BOOKLETS), axis=0)
        codes[np.resize(gaps, codes.shape)] = MISSING
    scores = np.zeros((max(len(codes), layout.size), layout.size))
    for rows, block in pattern_scores(model, layout, codes):
        block = block / np.linalg.norm(block, axis=1, keepdims=True).clip(1e-300)
        scores[: len(codes)][rows] = block[:, states_first(layout)]
    scores /= _column_norms(scores)
    upper = np.asarray(np.linalg.qr(scores, mode="r"))
    is_independent = np.abs(upper.diagonal()[: layout.is_state.sum()]) > 1e-3
    firm = int(np.argmin(np.r_[is_independent, False]))
    return Reduced(solve_triangular(upper[:firm, :firm], upper[:firm, firm:]), upper[firm:, firm:])


def _column_norms(matrix: np.ndarray) -> np.ndarray:
    """Give 1 for a column that is 0 but for rounding."""
    norms = np.sqrt(np.einsum("rp,rp->p", matrix, matrix))
    return np.where(norms > 1e-9, norms, 1)


def _probing_patterns(model: Model, rng: np.random.Generator) -> np.ndarray:
    states = model.units.probing_states(rng)
    n_items = len(model.items)
    n_noisy = len(states) + _PATTERNS_PER_ITEM * n_items
    if 2**n_items <= 2 * n_noisy:
        return all_patterns(n_items)
    flips = rng.random((n_noisy, n_items)) < rng.uniform(0.1, 0.35, (n_noisy, 1))
    noisy = np.resize(rng.permutation(states), flips.shape) ^ flips
    return np.vstack([states, noisy]).view(np.uint8)
