"""The SLM with an ability and no pairs, against an item response package."""

import operator
from functools import partial
from pathlib import Path

import numpy as np

import itajax
from benchmarks import simulated
from benchmarks.harness import Case


def answers(folder: Path) -> np.ndarray:
    return simulated.with_ability(100, False).simulate(50_000).to_numpy().astype(int)


def our_fit(given: np.ndarray) -> float:
    return itajax.fit_slm(given, starts=1, ability=True).log_likelihood


def their_fit(model: str, given: np.ndarray) -> float:
    import mirt

    return mirt.fit_mirt(given, model=model, compute_standard_errors=False).log_likelihood


CASES = [
    Case(
        "fit_slm with an ability, 50,000 × 100",
        answers,
        our_fit,
        {f"mirt's {model}": partial(their_fit, model) for model in ("3PL", "4PL")},
        {"mirt's 3PL": 2, "mirt's 4PL": 10},
        agree=operator.ge,
    )
]
