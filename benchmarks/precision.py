"""What a fit in float32 gains in time and loses in accuracy."""

import sys
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import itajax
from benchmarks import simulated
from benchmarks.harness import Case


def drawn(kind: str, folder: Path) -> tuple[Any, np.ndarray]:
    model = simulated.blim(20, 500) if kind == "blim" else simulated.curriculum(3)
    return model.structure if kind == "blim" else model.relation, model.simulate(20_000).to_numpy()


def fit(kind: str, precision: str, given: tuple[Any, np.ndarray]) -> np.ndarray:
    with itajax.using(precision=precision):
        found = getattr(itajax, f"fit_{kind}")(given[1], given[0], starts=1, method="ml")
    return np.r_[found.log_likelihood, found.beta, found.eta]


def close(narrow: np.ndarray, wide: np.ndarray) -> bool:
    lost, *rates = np.abs(narrow - wide)
    print(
        f"float32 loses {lost:.0e} of log-likelihood. The rates differ by {np.median(rates):.0e} "
        f"in the median, and by {max(rates):.0e} at most.",
        file=sys.stderr,
    )
    return bool(lost < 0.01)


CASES = [
    Case(
        f"fit_{kind} in float32, 20,000 × {n_items}",
        partial(drawn, kind),
        partial(fit, kind, "float32"),
        {"float64": partial(fit, kind, "float64")},
        agree=close,
    )
    for kind, n_items in (("blim", 20), ("slm", 60))
]
