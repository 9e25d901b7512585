"""Local identifiability: the rank of the Jacobian of the patterns' probabilities."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import compress

import numpy as np

from itajax.data.patterns import Patterns
from itajax.display import Columns, Tabular, counted, listing, paragraph
from itajax.models.inference.jacobians import Reduced, reduced_jacobian, states_first
from itajax.models.model import Model
from itajax.models.parameters.blocks import ERRORS
from itajax.models.parameters.layout import Layout
from itajax.models.parameters.tables import entry_names

_CLEAR_GAP = 1e4  # Between the singular values that count, and those that rounding leaves
_LOADING = 1e-6  # A parameter with less in every null direction does not move along it.
_ROUNDING = 1e-15
_LARGEST_ZERO = 1e-7  # Of a singular value, at estimates that have the optimiser's tolerance


@dataclass(frozen=True, eq=False, repr=False)
class Identifiability(Tabular):
    index = "parameter"
    reported = (
        "rank", "n_parameters", "identifiable", "numerically_testable", "unidentified",
        "unidentified_states", "explained_by_gradedness", "to_fix", "trade_offs", "tolerance",
        "gap", "clear",
    )  # fmt: skip

    rank: int
    n_parameters: int
    n_items: int
    unidentified: list[str]  # Rates, such as "eta[a]"
    unidentified_states: list[str]  # Probabilities of states, such as "pi[a,b]"
    explained_by_gradedness: list[str]
    to_fix: list[str]  # A smallest set of parameters whose fixing identifies the others
    trade_offs: dict[str, list[str]]  # For each of those, what moves with it
    # Of the Jacobian, once the plainly independent states are projected out
    singular_values: np.ndarray
    tolerance: float  # In the middle of the gap that decides the rank
    gap: float  # The ratio of the singular values on its two sides
    names: list[str]
    is_identified: np.ndarray  # For each name

    @property
    def identifiable(self) -> bool:
        return self.rank == self.n_parameters

    @property
    def numerically_testable(self) -> bool:
        """Whether the predicted distributions have a lower dimension than all distributions."""
        return self.rank < 2**self.n_items - 1

    @property
    def clear(self) -> bool:
        """Whether the gap in the singular values leaves no doubt about the rank."""
        return self.gap > _CLEAR_GAP

    def table(self) -> Columns:
        return {"parameter": self.names, "identified": self.is_identified}

    def lines(self) -> list[str]:
        verdict = "locally identifiable" if self.identifiable else "not identifiable"
        lines = [
            f"Rank {self.rank:,} of {counted(self.n_parameters, 'free parameter')}: {verdict}, and "
            f"{'' if self.numerically_testable else 'not '}numerically testable."
        ]
        if not self.clear:
            lines.append(
                f"The rank is uncertain: the singular values fall by only {self.gap:.2g} times "
                f"around {self.tolerance:.0e}, so some parameters are barely identified, if at all."
            )
        if not self.identifiable:
            states = len(self.unidentified_states)
            rest = f"; and pi of {counted(states, 'state')}" if states else ""
            lines += [
                f"Unidentified: {listing(self.unidentified) or 'no rate'}{rest}.",
                f"Gradedness explains: {listing(self.explained_by_gradedness) or 'none of them'}.",
                f"Fixing these would identify the rest: {listing(self.to_fix)}.",
            ]
        return list(map(paragraph, lines))

    def summary(self) -> str:
        lines = self.lines()
        for name, others in list(self.trade_offs.items())[:12]:
            partners = listing(others, 6) or "nothing: it has no effect"
            lines.append(paragraph(f"{name} trades off with {partners}", "  "))
        return "\n".join(lines)


def analyse(
    model: Model, layout: Layout, rng: np.random.Generator, data: Patterns | None = None
) -> Identifiability:
    """Find the rank at the model's own parameters, with cells missing as in `data`."""
    jacobian = reduced_jacobian(model, layout, rng, data)
    null, singular_values, tolerance, gap = _null_space(jacobian)
    names = layout.names(entry_names(model.blocks, model.units))
    is_state = layout.is_state
    null = null[:, np.argsort(states_first(layout))]
    loose = np.linalg.norm(null, axis=0) > _LOADING
    graded_errors = dict(zip(ERRORS, model.graded_errors(), strict=True))
    graded = layout.vector(layout.free_groups_within(graded_errors))
    pivots, ridges = _ridges(null, np.where(graded, 2, ~is_state))
    return Identifiability(
        rank=layout.n_parameters - len(null),
        n_parameters=layout.n_parameters,
        n_items=len(model.items),
        unidentified=list(compress(names, loose & ~is_state)),
        unidentified_states=list(compress(names, loose & is_state)),
        explained_by_gradedness=list(compress(names, graded & loose)),
        to_fix=[names[pivot] for pivot in pivots],
        trade_offs={
            names[pivot]: [names[k] for k in np.flatnonzero(np.abs(ridge) > _LOADING) if k != pivot]
            for pivot, ridge in zip(pivots, ridges, strict=True)
        },
        singular_values=singular_values,
        tolerance=tolerance,
        gap=gap,
        names=names,
        is_identified=~loose,
    )


def _null_space(jacobian: Reduced) -> tuple[np.ndarray, np.ndarray, float, float]:
    """Give an orthonormal basis as rows, and the evidence for its size."""
    _, singular_values, directions = np.linalg.svd(jacobian.corner)
    n_kept, tolerance, gap = _widest_gap(singular_values)
    corner = directions[n_kept:].T
    null = np.linalg.qr(np.vstack([-jacobian.coupling @ corner, corner])).Q.T
    return null, singular_values, tolerance, gap


def _widest_gap(singular_values: np.ndarray) -> tuple[int, float, float]:
    """Cut where the values fall most steeply to something small."""
    values = np.r_[1, singular_values.clip(_ROUNDING), _ROUNDING]
    ratios = values[:-1] / values[1:]
    may_be_zero = values[1:] < _LARGEST_ZERO
    falls = np.where(may_be_zero, ratios, 0)
    kept = int(np.argmax(falls))
    return kept, float(np.sqrt(values[kept] * values[kept + 1])), float(falls[kept])


def _ridges(null: np.ndarray, preference: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Eliminate until each null direction moves one pivot and no other, preferred ones first."""
    null = null.copy()
    pivots = []
    for row in range(len(null)):
        sizes = np.abs(null[row:]).max(axis=0)
        usable = sizes > 100 * _LOADING * sizes.max()
        pivot = int(np.argmax(sizes * (usable & (preference == preference[usable].max()))))
        best = row + int(np.argmax(np.abs(null[row:, pivot])))
        null[[row, best]] = null[[best, row]]
        unit = null[row] / null[row, pivot]
        null -= np.outer(null[:, pivot], unit)
        null[row] = unit
        pivots.append(pivot)
    order = np.argsort(pivots)
    return np.array(pivots, int)[order], (null / np.linalg.norm(null, axis=1, keepdims=True))[order]
