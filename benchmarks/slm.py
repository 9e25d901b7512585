"""The simple learning model on spaces too large to list."""

import sys
from functools import partial
from math import isclose
from pathlib import Path
from typing import Any

import numpy as np

import itajax
from benchmarks import simulated
from benchmarks.harness import Case, Measured, reference, timed

LISTED, SMALLER = "itajax, listing the states", "the smaller job, scaled up"


def ecpe(folder: Path) -> tuple[Any, Any, np.ndarray]:
    data = itajax.read_responses(reference("ecpe.csv"))
    model = itajax.fit_slm(data, itajax.iita(data).relation).model
    return model, model.to_blim(), data.to_numpy()


def mastery(which: int, given: tuple[Any, Any, np.ndarray]) -> np.ndarray:
    return given[which].score(given[2]).mastery


def learners(n_topics: int, n: int, folder: Path) -> tuple[Any, np.ndarray, np.ndarray]:
    model = simulated.curriculum(n_topics)
    answers, states = model.simulate(n, return_states=True)
    return model, np.concatenate(list(answers.map(lambda batch: batch.codes))), states


def share_of_wrong_cells_saved(model: Any, answers: np.ndarray, states: np.ndarray) -> float:
    return 1 - np.sum(model.score(answers).state != states) / np.sum(answers != states)


def fit_and_score(given: tuple[Any, np.ndarray, np.ndarray]) -> float:
    truth, answers, states = given
    assert truth.relation.n_states > 10**20
    fit = itajax.fit_slm(answers, itajax.SurmiseRelation(truth.relation.matrix))
    saved = share_of_wrong_cells_saved(fit.model, answers, states)
    print(
        f"The fitted states have {saved:.1%} fewer wrong cells than the answers.", file=sys.stderr
    )
    return saved if fit.converged else 0


def score(given: tuple[Any, np.ndarray, np.ndarray]) -> float:
    return share_of_wrong_cells_saved(*given)


def two_sizes(n_topics: int, n: int, folder: Path) -> tuple[Any, Any]:
    return learners(25, 100_000, folder), learners(n_topics, n, folder)


def per_cell(which: int, given: tuple[Any, Any]) -> Measured:
    """Time one job, scaled to the larger one's number of answers."""
    model, answers, states = given[which]
    run = timed(lambda: model.score(answers).state)
    saved = 1 - np.sum(run.answer != states) / np.sum(answers != states)
    return Measured(saved, run.seconds * given[0][1].size / answers.size)


def scaling_case(what: str, n_topics: int, n: int) -> Case:
    """Linear growth gives a ratio of 1. Both jobs must mend a like share of the wrong cells."""
    name = f"SLM score, 100,000 × 500, against a fifth of the {what}"
    baseline = {SMALLER: partial(per_cell, 1)}
    return Case(
        name,
        partial(two_sizes, n_topics, n),
        partial(per_cell, 0),
        baseline,
        {SMALLER: 0.67},
        agree=partial(isclose, abs_tol=0.1),
    )


CASES = [
    Case(
        "SLM score, ecpe.csv",
        ecpe,
        partial(mastery, 0),
        {LISTED: partial(mastery, 1)},
        {LISTED: 10},
    ),
    Case(
        "fit_slm, 10,000 × 120",
        partial(learners, 6, 10_000),
        fit_and_score,
        most_seconds=120,
        check=(0.2).__le__,
        warm=False,
    ),
    Case(
        "SLM score, 100,000 × 500",
        partial(learners, 25, 100_000),
        score,
        most_gigabytes=2,
        check=(0.2).__le__,
        warm=False,
    ),
    scaling_case("topics", 5, 100_000),
    scaling_case("learners", 25, 20_000),
]
