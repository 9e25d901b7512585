"""Listed states of several kinds, against the release that summed over the plain list."""

from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

import itajax
from benchmarks import blim
from benchmarks.harness import RELEASE, Case, Measured, release, released_itajax, timed
from itajax.kernels import halves

SHAPES = [("banded", 0), ("sparse", 1), ("sparse", 2), ("skills", 0), ("skills", 1), ("random", 0)]
_kept: dict[str, Any] = {}


def with_release(n_items: int, n_states: int, folder: Path, **shape: Any) -> tuple[Any, Path]:
    return blim.sample(20_000, n_items, n_states, folder, **shape), release(folder)


def our_pass(given: tuple[blim.Sample, Path]) -> Measured:
    expectation, start = given[0].expectation, given[0].start()
    run = timed(lambda: expectation(start, np.zeros(1, int)))
    counts = run.answer.gradient["pi"] * start["pi"]
    return Measured(np.r_[run.answer.log_likelihood, counts[0]], run.seconds)


def released_pass(given: tuple[blim.Sample, Path]) -> Measured:
    sample, package = given[0], released_itajax(given[1])
    model = package.BLIM(sample.states, 0.1, 0.1)
    if "expectation" not in _kept:
        patterns = import_module("itajax.data.patterns").Patterns.of(sample.answers)
        build = import_module("itajax.models.expectation").Expectation
        _kept["expectation"] = build(model.engine, [patterns], 1)
    start = [values[None] for values in model.parameters]
    run = timed(lambda: _kept["expectation"](*start, np.zeros(1, int)))
    return Measured(np.r_[run.answer.log_likelihood, run.answer.states[0]], run.seconds)


def preparing(given: blim.Sample) -> bool:
    halves._cuts.clear()
    return itajax.BLIM.initial(given.states).summation.mixture is not None


def fitting(given: blim.Sample) -> bool:
    halves._cuts.clear()
    return itajax.fit_blim(given.answers, given.states, "ml").converged


def pass_case(n_items: int, n_states: int, target: float, kind: str, seed: int) -> Case:
    """Random states must lose nothing but the noise of the measurement."""
    return Case(
        f"halves: pass, {n_items} items, about {n_states:,} {kind} states, seed {seed}",
        partial(with_release, n_items, n_states, kind=kind, seed=seed),
        our_pass,
        {RELEASE: released_pass},
        {RELEASE: 0.95 if kind == "random" else target},
        agree=partial(np.allclose, rtol=1e-10),
    )


CASES = [
    *(pass_case(*size, *shape) for size in ((20, 500, 4), (40, 5_000, 6)) for shape in SHAPES),
    *(
        Case(
            f"halves: score, 100,000 × 30, about 2,000 {kind} states, seed {seed}",
            partial(blim.learners, 100_000, kind=kind, seed=seed),
            blim.our_scores,
            {blim.NUMPY: blim.numpy_scores},
            {blim.NUMPY: 1.8 if kind == "random" else 4},
            agree=blim.first_rows_close,
        )
        for kind, seed in SHAPES[1:]
    ),
    *(
        Case(
            f"halves: preparing {n_states:,} states, {n_items} items, for {n:,} respondents",
            partial(blim.sample, n, n_items, n_states),
            preparing,
            {"the fit": fitting},
            {"the fit": 10},
        )
        for n, n_items, n_states in ((200, 20, 500), (200, 40, 5_000))
    ),
]
