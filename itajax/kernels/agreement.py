"""The terms of the correlational agreement coefficient (van Leeuwe 1974; Ünlü & Albert 2004)."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from jaxtyping import Array, Bool, Float

    Table = Float[Array, "*pair"]


def correlations(
    a: Table, b: Table, c: Table, d: Table
) -> tuple[Table, Table, Bool[Array, "*pair"]]:
    """Give Pearson's r, the r* that i ≤ j alone implies, and whether both items vary.

    Where one of them is constant, r and r* are 0. This is plain arithmetic, for NumPy arrays too.
    """
    right_i = a + b
    wrong_i = c + d
    right_j = a + c
    wrong_j = b + d
    varies = (right_i > 0) & (wrong_i > 0) & (right_j > 0) & (wrong_j > 0)
    scale = varies / (varies * (right_i * wrong_j) * (wrong_i * right_j) + (1 - varies)) ** 0.5
    return (a * d - b * c) * scale, wrong_i * right_j * scale, varies
