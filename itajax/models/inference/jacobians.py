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

MAX_PARAMETERS, MAX_STATE_CELLS = 6_000, 10**7
# Estimates below this are 0 but for the optimiser's tolerance.
BOUNDARY = 1e-6
# Each set outside the structure is added to so many random rows, which keeps the rank.
_ROWS_PER_SET = 8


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
    given = model.parameters
    ends = {name: layout.blocks[name].transform.boundary(x) for name, x in given.items()}
    at = {k: np.where(abs(x - ends[k]) < BOUNDARY, ends[k], x) for k, x in given.items()}
    # The errors are an invertible map on distributions unless some β + η is 1, so they affect the
    # rank through that alone. Drawing them towards 1/2 keeps it, and makes every pattern possible.
    at |= {name: 0.02 + 0.96 * at[name] for name in ERRORS}
    if (pi := given.get("pi")) is not None:
        at["pi"] = np.where(pi * len(pi) < BOUNDARY, 0, pi)
    model = model.with_parameters(**at)
    gaps = None
    if data is not None and (data.codes == MISSING).any(axis=1).all():
        gaps = data.codes[np.unique(data.booklets, return_index=True)[1]] == MISSING
    if pi is not None and gaps is None and np.abs(1 - model.beta - model.eta).min() > 0.01:
        if (cells := model.structure.states.size) > MAX_STATE_CELLS:
            raise _too_large(f"{MAX_STATE_CELLS:,} states times items", cells)
        return _without_errors(model, layout, rng)
    if layout.n_parameters > MAX_PARAMETERS:
        raise _too_large(f"{MAX_PARAMETERS:,} parameters here", layout.n_parameters)
    return _from_scores(model, layout, rng, gaps)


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
    states, n_items = model.structure.states, len(model.items)
    n_rows = 16 * n_items
    inside, outside = np.zeros((2, n_items, len(states))), np.zeros((2, n_items, n_rows))
    # A set's key is the XOR of its items' keys, and each multiplier draws a row and weight from it.
    item_keys, multipliers = (
        rng.integers(2**64, size=n, dtype="u8") for n in (n_items, _ROWS_PER_SET)
    )
    keys = np.bitwise_xor.reduce(states * item_keys, axis=1) ^ multipliers[0]
    for item, has in enumerate(states.T):
        partners = model.structure.steps.partners(item)
        moved = model.parameters["pi"] / (1 - model.beta[item] - model.eta[item])
        for kind, leaves in enumerate([has, ~has]):
            lands, leaks = leaves & (partners >= 0), leaves & (partners < 0)
            inside[kind, item, leaves] = -moved[leaves]
            inside[kind, item, partners[lands]] = moved[lands]
            draws = (keys[leaks] ^ item_keys[item])[:, None] * (multipliers | 1)
            weights = ((draws >> 24 & 0xFFFF) / 2**15 - 1) * moved[leaks, None]
            rows = (draws >> 40).astype(np.intp) % n_rows
            outside[kind, item] = np.bincount(rows.ravel(), weights.ravel(), n_rows)
    errors = Layout(layout.blocks[name] for name in ERRORS)
    coupling, corner = (errors.summed({"beta": x[0].T, "eta": x[1].T}) for x in (inside, outside))
    scale = _column_norms(coupling)
    return Reduced(coupling / scale, np.asarray(np.linalg.qr(corner / scale, mode="r")))


def _from_scores(
    model: Model, layout: Layout, rng: np.random.Generator, gaps: np.ndarray | None
) -> Reduced:
    """The scores of a few patterns for each parameter span the same space as those of all."""
    from scipy.linalg import solve_triangular

    codes, n_states = _probing_patterns(model, rng), layout.is_state.sum()
    if gaps is not None:
        gaps = gaps[np.argsort(gaps.sum(axis=1), kind="stable")]
        # Each pattern meets a few booklets, and each of the fullest booklets some patterns.
        copies = min(len(gaps), max(2, 2**24 // (len(codes) * layout.n_parameters + 1)), 12)
        codes = codes.repeat(copies, axis=0)
        codes[np.resize(gaps, codes.shape)] = MISSING
    size = len(layout.is_state)
    scores = np.zeros((max(len(codes), size), size))
    for rows, block in pattern_scores(model, layout, codes):
        block = block / np.linalg.norm(block, axis=1, keepdims=True).clip(1e-300)
        scores[: len(codes)][rows] = block[:, states_first(layout)]
    scores /= _column_norms(scores)
    upper = np.asarray(np.linalg.qr(scores, mode="r"))
    firm = int(np.argmin(np.r_[np.abs(upper.diagonal()[:n_states]) > 1e-3, False]))
    return Reduced(solve_triangular(upper[:firm, :firm], upper[:firm, firm:]), upper[firm:, firm:])


def _column_norms(matrix: np.ndarray) -> np.ndarray:
    """Give 1 for a column that is 0 but for rounding."""
    norms = np.sqrt(np.einsum("rp,rp->p", matrix, matrix))
    return np.where(norms > 1e-9, norms, 1)


def _probing_patterns(model: Model, rng: np.random.Generator) -> np.ndarray:
    states, n_items = model.summation.probing_states(rng), len(model.items)
    n_noisy = len(states) + 24 * n_items
    if 2**n_items <= 2 * n_noisy:
        return all_patterns(n_items)
    flips = rng.random((n_noisy, n_items)) < rng.uniform(0.1, 0.35, (n_noisy, 1))
    noisy = np.resize(rng.permutation(states), flips.shape) ^ flips
    return np.vstack([states, noisy]).view(np.uint8)
