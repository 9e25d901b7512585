"""Identifiability and the bootstrap."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

import itajax
from benchmarks import peers, simulated
from benchmarks.blim import EXTRAPOLATED, em_iterations_needed
from benchmarks.harness import Case, Measured, reference, timed

_REPLICATES, _THEIR_REPLICATES = 1_000, 60


def large_structure(folder: Path) -> Any:
    return simulated.relation(40, 2_000).structure()


def rank_is_explained(structure: Any) -> bool:
    found = itajax.identifiability(structure)
    graded = len(structure.forward_graded) + len(structure.backward_graded)
    return found.clear and found.n_parameters - found.rank == graded


def refitted(fit: Any, datasets: list) -> np.ndarray:
    """Start where the peer does, which cannot be given the fit's probabilities of the states."""
    start = fit.problem.layout.vector(itajax.BLIM.initial(fit.model.structure).parameters)
    starts = np.tile(start, (len(datasets), 1))
    return replace(fit.problem, tolerance=1e-5).solve(datasets, starts).log_likelihood


def replicates(folder: Path) -> tuple[Any, list]:
    """Give the fit, and its first replicates with the EM iterations that each needs."""
    from itajax.models.inference import bootstrap

    structure = itajax.read_structure(reference("probability.k2.states.csv"))
    fit = itajax.fit_blim(itajax.read_responses(reference("probability.csv")), structure, "ml")
    datasets = next(bootstrap.simulated_replicates(fit, _THEIR_REPLICATES, seed=0))
    samples = []
    for dataset, optimum in zip(datasets, refitted(fit, datasets), strict=True):
        answers = dataset.codes.repeat(dataset.weights.astype(int), axis=0)
        # EM may end at a lower maximum. It is then timed only until it nears that one.
        reached = min(optimum, itajax.fit_blim(answers, structure, "em").log_likelihood)
        iterations = em_iterations_needed(structure.states, answers, reached)
        samples.append(
            (dataset.codes, dataset.weights, dataset.saturated_log_likelihood(), iterations)
        )
    return fit, samples


def our_bootstrap(given: tuple[Any, list]) -> Measured:
    from itajax.models.inference import bootstrap

    (datasets,) = bootstrap.simulated_replicates(given[0], _REPLICATES, seed=0)
    run = timed(lambda: refitted(given[0], datasets))
    saturated = np.array([dataset.saturated_log_likelihood() for dataset in datasets])
    return Measured(2 * (saturated - run.answer), run.seconds)


def their_bootstrap(given: tuple[Any, list]) -> Measured:
    fit, samples = given
    g2s, seconds = [], 0.0
    for codes, weights, saturated, iterations in samples:
        run = peers.em(fit.model.structure.states, codes, weights, max(iterations, 1))
        g2s.append(2 * (saturated - run.answer))
        seconds += run.seconds
    return Measured(np.array(g2s), seconds * _REPLICATES / len(samples))


def as_likely(ours: np.ndarray, theirs: np.ndarray) -> bool:
    """A few refits end at other maxima, but ours must be no worse overall."""
    excess = ours[: len(theirs)] - theirs
    return bool(np.mean(np.abs(excess) < 0.03) >= 0.8 and excess.mean() < 0.03)


CASES = [
    Case(
        "identifiability, 40 items, 2,000 states",
        large_structure,
        rank_is_explained,
        most_gigabytes=2,
        most_seconds=60,
        check=bool,
        warm=False,
    ),
    Case(
        "1,000 bootstrap refits, probability.csv",
        replicates,
        our_bootstrap,
        {EXTRAPOLATED: their_bootstrap},
        {EXTRAPOLATED: 50},
        agree=as_likely,
    ),
]
