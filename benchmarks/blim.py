"""Fitting the BLIM, and scoring with it."""

from dataclasses import dataclass
from functools import cached_property, partial
from itertools import count
from math import isclose
from pathlib import Path
from typing import Any

import numpy as np

import itajax
from benchmarks import peers, simulated
from benchmarks.harness import Case, Measured, command, timed
from benchmarks.peers import KNOWLEDGESPACES

NUMPY = "NumPy, chunked float64"
EXTRAPOLATED = f"{KNOWLEDGESPACES}, extrapolated"
_TIMED_ITERATIONS = 8
_ASSESSED_LEARNERS = 20


@dataclass
class Sample:
    states: np.ndarray
    answers: np.ndarray
    em_iterations: int = 0

    @cached_property
    def distinct(self) -> tuple[np.ndarray, np.ndarray]:
        return np.unique(self.answers, axis=0, return_counts=True)

    @cached_property
    def expectation(self) -> Any:
        from itajax.data.patterns import Patterns
        from itajax.models.fitting.expectation import Expectation, Settings

        summation = itajax.BLIM.initial(self.states).summation
        return Expectation(summation, [Patterns.of(self.answers)], Settings())

    def start(self) -> dict[str, np.ndarray]:
        return {k: x[None] for k, x in itajax.BLIM.initial(self.states).parameters.items()}

    def em_log_likelihoods(self) -> Any:
        at = self.start()
        while True:
            found = self.expectation(at, np.zeros(1, int))
            yield found.log_likelihood[0]
            at = {
                name: block.transform.em_step(
                    at[name], found.gradient[name], found.information[name], 1e-6
                )
                for name, block in zip(at, itajax.BLIM.blocks, strict=True)
            }


def sample(n_rows: int, n_items: int, n_states: int, folder: Path, **shape: Any) -> Sample:
    model = simulated.blim(n_items, n_states, **shape)
    answers = np.concatenate(list(model.simulate(n_rows).map(lambda batch: batch.codes)))
    return Sample(model.structure.states, answers)


def em_iterations_needed(states: np.ndarray, answers: np.ndarray, optimum: float) -> int:
    """Count with our EM, which takes the same steps as the peer's, far faster."""
    steps = Sample(states, answers).em_log_likelihoods()
    return next(done for done in count() if next(steps) > optimum - 0.01 or done == 50_000)


def sample_and_iterations(size: tuple[int, int, int], folder: Path) -> Sample:
    given = sample(*size, folder)
    optimum = itajax.fit_blim(given.answers, given.states, "ml", 1).log_likelihood
    given.em_iterations = em_iterations_needed(given.states, given.answers, optimum)
    return given


def our_em_value(given: Sample, iterations: int) -> float:
    steps = given.em_log_likelihoods()
    return [next(steps) for _ in range(iterations + 1)][-1]


def our_pass(given: Sample) -> Measured:
    """The pass that a fit repeats. Like the peer, this takes EM steps with it."""
    assert given.expectation
    run = timed(lambda: our_em_value(given, _TIMED_ITERATIONS))
    return Measured(run.answer, run.seconds / (_TIMED_ITERATIONS + 1))


def their_iteration(given: Sample) -> Measured:
    """The difference between a longer and a shorter run leaves their setup out."""
    # The first run pays for the peer's imports.
    _, short, long = (peers.em(given.states, *given.distinct, n) for n in (1, 2, _TIMED_ITERATIONS))
    return Measured(long.answer, (long.seconds - short.seconds) / (_TIMED_ITERATIONS - 2))


def our_fit(given: Sample) -> float:
    fit = itajax.fit_blim(given.answers, given.states, "ml", 1)
    assert fit.converged
    return fit.log_likelihood


def their_whole_fit(given: Sample) -> Measured:
    return peers.em(given.states, *given.distinct, given.em_iterations)


def their_extrapolated_fit(given: Sample) -> Measured:
    """The fit is not run to its end, so it has no answer to compare."""
    return Measured(None, their_iteration(given).seconds * given.em_iterations)


def large_pass(given: Sample) -> bool:
    """Through the public kernel, under the user's own jit and grad."""
    import jax

    beta, eta, pi = (values[0] for values in given.start().values())
    with jax.enable_x64(True):
        step = jax.jit(jax.value_and_grad(itajax.kernels.blim_log_likelihood, (0, 1, 2)))
        value, slopes = step(beta, eta, pi, given.states, given.answers)
        # The slopes in pi, weighted by pi, add up to the number of respondents.
        return bool(np.isfinite(value) and np.isclose(slopes[2] @ pi, len(given.answers)))


def learners(n_rows: int, folder: Path, **shape: Any) -> tuple[Any, np.ndarray]:
    model = simulated.blim(30, 2_000, **shape)
    return model, model.simulate(n_rows).to_numpy().astype(np.int8)


def our_scores(given: tuple[Any, np.ndarray]) -> np.ndarray:
    scores = given[0].score(given[1])
    return np.c_[scores.probability, scores.mastery]


def numpy_scores(given: tuple[Any, np.ndarray]) -> np.ndarray:
    """Only the likeliest state, its probability and mastery: no entropy and no fringes."""
    model, answers = given
    states, beta, eta = model.structure.states.astype(float), model.beta, model.eta
    right = np.where(states, 1 - beta, eta)
    slope = np.ascontiguousarray((np.log(right) - np.log1p(-right)).T)
    offset = np.log1p(-right).sum(axis=1) + np.log(model.pi)
    found = np.empty((len(answers), 1 + len(beta)))
    for start in range(0, len(answers), 128):
        logits = answers[start : start + 128].astype(float) @ slope
        logits += offset
        logits -= logits[np.arange(len(logits)), logits.argmax(axis=1)][:, None]
        joint = np.exp(logits, out=logits)
        total = joint.sum(axis=1, keepdims=True)
        found[start : start + 128] = np.c_[np.ones(len(joint)), joint @ states] / total
    return found


def their_scores(given: tuple[Any, np.ndarray]) -> Measured:
    from knowledgespaces import assess

    model, answers = given
    space, items = peers.structure(model.structure.states)
    beta, eta = (dict(zip(items, rates.tolist(), strict=True)) for rates in (model.beta, model.eta))
    states = (frozenset(np.array(items)[state].tolist()) for state in model.structure.states)
    prior = dict(zip(states, model.pi.tolist(), strict=True))

    def one(row: np.ndarray) -> list[float]:
        found = assess(space, dict(zip(items, map(bool, row), strict=True)), beta, eta, prior)
        return [found["probability"], *(found["mastery"][item] for item in items)]

    run = timed(lambda: np.array(list(map(one, answers[:_ASSESSED_LEARNERS]))))
    return Measured(run.answer, run.seconds * len(answers) / _ASSESSED_LEARNERS)


def score_files(n_rows: int, folder: Path) -> Path:
    model = simulated.blim(30, 2_000)
    model.save(folder / "model.json")
    blocks = model.simulate(n_rows).map(lambda batch: batch.codes.view(np.int8))
    return simulated.write(folder / "answers.parquet", blocks, 30)


def command_scores(answers: Path) -> int:
    import pyarrow.parquet

    out = answers.with_name("scores.parquet")
    command(["score", answers, answers.with_name("model.json"), "--out", out])
    return pyarrow.parquet.read_metadata(out).num_rows


def close(ours: float, theirs: float) -> bool:
    return abs(ours - theirs) < 1e-3


def first_rows_close(ours: np.ndarray, theirs: np.ndarray) -> bool:
    return bool(np.abs(ours[: len(theirs)] - theirs).max() < 1e-5)


CASES = [
    Case(
        "BLIM pass, 20,000 × 20, 500 states",
        partial(sample, 20_000, 20, 500),
        our_pass,
        {KNOWLEDGESPACES: their_iteration},
        {KNOWLEDGESPACES: 10},
        agree=close,
    ),
    Case(
        "fit_blim, 20,000 × 20, 500 states",
        partial(sample_and_iterations, (20_000, 20, 500)),
        our_fit,
        {EXTRAPOLATED: their_extrapolated_fit},
        {EXTRAPOLATED: 500},
    ),
    Case(
        "fit_blim, 5,000 × 14, 100 states",
        partial(sample_and_iterations, (5_000, 14, 100)),
        our_fit,
        {KNOWLEDGESPACES: their_whole_fit},
        {KNOWLEDGESPACES: 2},
        agree=partial(isclose, abs_tol=0.02),
    ),
    Case(
        "BLIM gradient, 1,000,000 × 40, 5,000 states",
        partial(sample, 1_000_000, 40, 5_000),
        large_pass,
        most_gigabytes=2,
        check=bool,
        warm=False,
    ),
    Case(
        "score, 100,000 × 30, 2,000 states",
        partial(learners, 100_000),
        our_scores,
        {NUMPY: numpy_scores, EXTRAPOLATED: their_scores},
        {NUMPY: 4, EXTRAPOLATED: 1_000},
        agree=first_rows_close,
    ),
    Case(
        "itajax score, Parquet, 10,000,000 × 30, 2,000 states",
        partial(score_files, 10_000_000),
        command_scores,
        most_gigabytes=1.5,
        check=(10_000_000).__eq__,
        warm=False,
    ),
]
