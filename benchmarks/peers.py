"""Calling knowledgespaces on our inputs."""

import warnings
from itertools import compress
from typing import Any

import numpy as np

from benchmarks.harness import Measured, timed

KNOWLEDGESPACES = "knowledgespaces"


def structure(states: np.ndarray) -> tuple[Any, list[str]]:
    import knowledgespaces

    items = [f"q{index:03}" for index in range(states.shape[1])]
    return knowledgespaces.KnowledgeStructure(
        items, [list(compress(items, s)) for s in states]
    ), items


def em(states: np.ndarray, patterns: np.ndarray, counts: np.ndarray, iterations: int) -> Measured:
    """Run so many iterations from β = η = 0.1, on distinct patterns. Give the log-likelihood."""
    from knowledgespaces.estimation import ResponseMatrix, estimate_blim

    space, items = structure(states)
    data = ResponseMatrix(items, patterns.astype(int), counts)
    with warnings.catch_warnings(action="ignore"):
        return timed(
            lambda: estimate_blim(space, data, max_iter=iterations, tol=1e-300).log_likelihood
        )
