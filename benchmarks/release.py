"""Calls that must be quicker than at the last release."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import itajax
from benchmarks import simulated
from benchmarks.harness import RELEASE, Case, Measured, equal, release, released_itajax, timed

_REPLICATES = 20
_kept: dict[str, Any] = {}


def curriculum(n_topics: int, n: int, folder: Path) -> tuple[list[np.ndarray], np.ndarray, Path]:
    """As plain arrays, which both versions can load."""
    model = simulated.curriculum(n_topics, seed=7)
    answers = model.simulate(n).to_numpy().astype(np.int8)
    return [model.relation.matrix, model.beta, model.eta, model.g], answers, release(folder)


def two_abilities(folder: Path) -> tuple[None, np.ndarray, Path]:
    """Here the best inductive candidate has half of all pairs, so few levels can be skipped."""
    return None, simulated.answers(2_000, 300), release(folder)


def scores(package: Any, model: list[np.ndarray], answers: np.ndarray) -> Measured:
    if "model" not in _kept:
        _kept["model"] = package.SLM(package.SurmiseRelation(model[0]), *model[1:])
    run = timed(lambda: _kept["model"].score(answers))
    return Measured(run.answer.mastery[::100].copy(), run.seconds)


def standard_errors(package: Any, model: list[np.ndarray], answers: np.ndarray) -> Measured:
    if "fit" not in _kept:
        plain = {"method": "ml"} if package is itajax else {}
        _kept["fit"] = package.fit_slm(answers, package.SurmiseRelation(model[0]), 1, **plain)
    run = timed(lambda: replace(_kept["fit"]).standard_errors())
    return Measured(run.answer["se"].to_numpy(), run.seconds)


def support(package: Any, model: list[np.ndarray], answers: np.ndarray) -> np.ndarray:
    return package.stability(answers, replicates=_REPLICATES).support


def mostly_close(expected: np.ndarray, observed: np.ndarray) -> bool:
    """The errors come from two kinds of information. Nine in ten must be within 6%."""
    is_close = np.isclose(expected, observed, rtol=0.06, atol=0, equal_nan=True)
    return bool(is_close[~(np.isnan(expected) & np.isnan(observed))].mean() >= 0.9)


def ours(job: Any, given: Any) -> Any:
    return job(itajax, *given[:2])


def released(job: Any, given: Any) -> Any:
    return job(released_itajax(given[2]), *given[:2])


def case(name: str, job: Any, size: tuple[int, int], target: float, agree: Any = equal) -> Case:
    contenders = partial(ours, job), {RELEASE: partial(released, job)}
    return Case(
        f"release: {name}", partial(curriculum, *size), *contenders, {RELEASE: target}, agree=agree
    )


CASES = [
    case("SLM score, 100,000 × 120", scores, (6, 100_000), 3),
    case("standard errors, 2,000 × 300", standard_errors, (15, 2_000), 5, mostly_close),
    case(f"stability, {_REPLICATES} replicates, 2,000 × 300", support, (15, 2_000), 5),
    Case(
        f"release: stability, {_REPLICATES} replicates, 2,000 × 300, a dense relation",
        two_abilities,
        partial(ours, support),
        {RELEASE: partial(released, support)},
    ),
]
