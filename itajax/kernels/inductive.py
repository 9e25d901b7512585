"""The fit measure of inductive item tree analysis (Schrepp 1999; Sargin & Ünlü 2009)."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import jax.numpy as jnp

if TYPE_CHECKING:
    from jaxtyping import Array, Bool, Float

    Table = Float[Array, "item item"]

METHODS = ("minimized", "corrected", "original")


def diff_terms(c: Any, solved: Any, n: Any, method: str) -> tuple[tuple[Any, ...], ...]:
    """Give what each pair adds to five sums, if i ≤ j, if only j ≤ i, and if neither.

    A pair's c − e is x − γ y, so the sums of x², xy and y² give diff for any γ. The other two are
    those of c / s_j and of 1 over the related pairs. `solved[i, j]` is s_i among those who answered
    j. This is plain arithmetic, for NumPy and JAX arrays alike.
    """
    s_i = solved
    s_j = solved.T
    nothing = 0 * c
    independent = (1 - s_i / n) * s_j
    defined = 1.0 * (s_j > 0)

    def terms(x: Any, y: Any, rate: Any = nothing, count: Any = nothing) -> tuple[Any, ...]:
        return x * x, x * y, y * y, rate, count

    related = terms(c, s_j, c / (s_j + (1 - defined)), defined)
    if method == "original":
        unrelated = terms(c - independent, -independent)
        return related, unrelated, unrelated
    return related, terms(c - s_j + s_i, s_i), terms(c - independent, nothing)


def diff_from_sums(sums: Any, n_items: int, method: str) -> tuple[Any, Any]:
    """Give diff and the error rate γ, which is 0 where no pair is related."""
    xx, xy, yy, rates, count = sums
    above, below = (xy, yy) if method == "minimized" else (rates, count)
    gamma = above / (below + (below == 0))
    return (xx - 2 * gamma * xy + gamma * gamma * yy) / max(n_items * (n_items - 1), 1), gamma


def diff(
    relation: Bool[Array, "item item"],
    c: Table,
    solved: Table,
    n: Float[Array, ""],
    counted: Bool[Array, "item item"],
    method: str = "minimized",
) -> tuple[Float[Array, ""], Float[Array, ""]]:
    """Give diff and γ of one relation over the `counted` pairs. `grad` works in the counts."""
    sums = [
        jnp.sum(jnp.where(relation, related, jnp.where(relation.T, reverse, neither)) * counted)
        for related, reverse, neither in zip(*diff_terms(c, solved, n, method), strict=True)
    ]
    return diff_from_sums(sums, len(relation), method)
