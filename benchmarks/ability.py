"""The SLM with an ability and no pairs, against an item response package."""

import operator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import itajax
from benchmarks import simulated
from benchmarks.harness import Case, Measured, timed


def answers(folder: Path) -> np.ndarray:
    return simulated.with_ability(100, False).simulate(50_000).to_numpy().astype(int)


def our_fit(given: np.ndarray) -> float:
    return itajax.fit_slm(given, starts=1, ability=True).log_likelihood


def their_fit(model: str, given: np.ndarray) -> float:
    import mirt

    return mirt.fit_mirt(given, model=model, compute_standard_errors=False).log_likelihood


def both_models(folder: Path) -> tuple[Any, Any, np.ndarray]:
    """The peer's model gets our parameters, so that both compute the same abilities."""
    from mirt import FourParameterLogistic

    ours, theirs = simulated.with_ability(100, False), FourParameterLogistic(100)
    curves = {"discrimination": ours.slope, "difficulty": -ours.intercept / ours.slope}
    theirs.set_parameters(**curves, guessing=ours.eta.copy(), upper=1 - ours.beta)
    theirs._is_fitted = True
    return ours, theirs, answers(folder)


def our_abilities(given: tuple[Any, Any, np.ndarray]) -> np.ndarray:
    return given[0].score(given[2]).ability


def their_abilities(given: tuple[Any, Any, np.ndarray]) -> np.ndarray:
    import mirt

    return mirt.fscores(given[1], given[2], method="EAP").theta.ravel()


def are_close(ours: np.ndarray, theirs: np.ndarray) -> bool:
    """The peer's default nodes are coarse for 100 items."""
    return bool(np.abs(ours - theirs).mean() < 0.05)


def tested(is_listed: bool, folder: Path) -> tuple[Any, np.ndarray]:
    model = simulated.blim(30, 2_000) if is_listed else simulated.with_ability(120, True)
    return model, model.simulate(20).to_numpy()


def steps(given: tuple[Any, np.ndarray]) -> Measured:
    """Time the mean step of whole tests: choosing an item, and taking its answer."""
    model, n_steps = given[0], 20

    def take(row: np.ndarray) -> int:
        test = model.adaptive_test(min_items=n_steps, max_items=n_steps)
        while not test.done:
            test.answer(item := test.next_item(), row[model.items.index(item)])
        return len(test.answers)

    run = timed(lambda: sum(map(take, given[1])))
    return Measured(run.answer == n_steps * len(given[1]), run.seconds / run.answer)


CASES = [
    Case(
        "score with an ability, 50,000 × 100",
        both_models,
        our_abilities,
        {"mirt's EAP, the ability alone": their_abilities},
        {"mirt's EAP, the ability alone": 0.5},
        agree=are_close,
    ),
    Case("adaptive step, 2,000 states", partial(tested, True), steps, most_warm=1e-3, check=bool),
    Case(
        "adaptive step, 120 items, an ability and pairs",
        partial(tested, False),
        steps,
        most_warm=2e-3,
        check=bool,
    ),
    Case(
        "fit_slm with an ability, 50,000 × 100",
        answers,
        our_fit,
        {f"mirt's {model}": partial(their_fit, model) for model in ("3PL", "4PL")},
        {"mirt's 3PL": 2, "mirt's 4PL": 10},
        agree=operator.ge,
    ),
]
