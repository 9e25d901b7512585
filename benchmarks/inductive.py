"""Inductive item tree analysis, against iita_python, with its listing of states switched off."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import itajax
from benchmarks import simulated
from benchmarks.classical import array
from benchmarks.harness import Case, Measured, reference, timed

PEER = "iita_python"


def ours(data: np.ndarray) -> Any:
    result = itajax.iita(data)
    assert len(result.candidates) and result.relation.n_pairs
    return result.tables


def theirs(data: np.ndarray) -> tuple[float, np.ndarray]:
    from iita_python import Dataset, fit_metrics, ind_gen, quasiorder

    quasiorder.QuasiOrder.get_knowledge_space = lambda *arguments, **options: None
    dataset = Dataset(data.astype(int))
    candidates = ind_gen(dataset.counterexamples)
    diffs = [fit_metrics.mini_iita_fit(dataset, candidate)[0] for candidate in candidates]
    return min(diffs), candidates[np.argmin(diffs)].full_matrix


def alike(tables: Any, theirs: tuple[float, np.ndarray]) -> bool:
    """The peer's candidates depend on the columns' order, so compare diff of its own choice."""
    return bool(np.isclose(itajax.diff(theirs[1], tables), theirs[0], rtol=1e-9))


def large_and_small(folder: Path) -> tuple[np.ndarray, np.ndarray]:
    return simulated.answers(100_000, 300), simulated.answers(10_000, 50)


def ours_on_large(given: tuple[np.ndarray, np.ndarray]) -> Measured:
    seconds = timed(lambda: ours(given[0])).seconds
    return Measured(ours(given[1]), seconds)


def theirs_on_small(given: tuple[np.ndarray, np.ndarray]) -> Any:
    return theirs(given[1])


def fractions(folder: Path) -> np.ndarray:
    return itajax.read_responses(reference("fraction_subtraction.csv")).to_numpy()


def our_replicates(data: np.ndarray) -> Any:
    assert len(itajax.stability(data, replicates=1_000).measures) == 1_000
    return itajax.contingency(data)


def their_ten_runs(data: np.ndarray) -> Any:
    return [theirs(data) for _ in range(10)][-1]


CASES = [
    Case(
        "iita, 10,000 × 50",
        partial(array, 10_000, 50),
        ours,
        {PEER: theirs},
        {PEER: 400},
        agree=alike,
    ),
    Case(
        "iita, 100,000 × 300, against the peer's 10,000 × 50",
        large_and_small,
        ours_on_large,
        {PEER: theirs_on_small},
        {PEER: 1},
        most_gigabytes=2,
        agree=alike,
        warm=False,
    ),
    Case(
        "1,000 iita replicates, fraction_subtraction.csv, against 10 runs",
        fractions,
        our_replicates,
        {PEER: their_ten_runs},
        {PEER: 1},
        agree=alike,
    ),
]
