"""`python -m benchmarks.decisions [STUDY ...]` judges recommendations and adaptive tests."""

from itertools import product
from typing import Any

import numpy as np

import itajax
from benchmarks import simulated
from benchmarks.harness import reference
from benchmarks.studies import SEED, is_within, main, table

COMPLETE_SETS = (
    *("probability", "chess", "fraction_subtraction", "ecpe"),
    *(f"../classroom/{name}" for name in ("matrix_reasoning", "spm", "math_grade4")),
)
_ORDERS = 3


def one_advice(kind: str, n_answers: int) -> dict[str, Any]:
    """Each learner answers a random few of 60 items, and the model is fitted to those answers."""
    model = (
        simulated.curriculum(3, SEED) if kind == "SLM" else simulated.with_ability(60, True, SEED)
    )
    answers, states = model.simulate(3_000, SEED, return_states=True)
    is_asked = np.random.default_rng(SEED).random(states.shape).argsort(axis=1) < n_answers
    data = np.where(is_asked, answers.to_numpy(), np.nan)
    scores = itajax.fit_slm(data, model.relation, 1, ability=kind != "SLM").model.score(data)
    fringe, first = model.relation.ready(states), scores.recommended[:, 0]
    has_fringe, rows = scores.outer_fringe.any(axis=1), np.arange(len(states))
    return {"model": kind, "answers": n_answers} | {
        "first recommendation": fringe[rows, first][first >= 0].mean(),
        "learners with one": np.mean(first >= 0),
        "first of the fringe": fringe[rows, scores.outer_fringe.argmax(axis=1)][has_fringe].mean(),
        "any of the fringe": np.mean(
            (fringe & scores.outer_fringe).sum(axis=1)[has_fringe]
            / scores.outer_fringe.sum(axis=1)[has_fringe]
        ),
    }


def recommendations() -> bool:
    """How often the advice is in the true outer fringe, beside that of the likeliest state"""
    found = table(one_advice, product(("SLM", "ability"), (10, 25, 60))).set_index(
        ["model", "answers"]
    )
    print(found.round(3).to_string(), end="\n\n")
    return is_within(found["first recommendation"] - found["first of the fringe"], 0.05, 1)


def accuracies(model: Any, test: np.ndarray, asked: np.ndarray, hidden: np.ndarray) -> np.ndarray:
    """Give, after each question but the last, the shares of answers that are predicted correctly.

    They are of the hidden items, or else of those not asked yet; and of all, the asked included.
    """
    is_known, found = np.zeros(test.shape, bool), []
    for column in asked.T[:-1]:
        is_known[np.arange(len(test)), column] = True
        is_right = (model.predict(np.where(is_known, test, np.nan)) > 0.5) == test
        judged = is_right[:, hidden] if hidden.any() else is_right[~is_known]
        found.append([judged.mean(), np.mean(is_right | is_known)])
    return np.transpose(found)


def shares_saved(model: Any, test: np.ndarray, hidden: np.ndarray) -> list[float]:
    """Find what matches a random order's mean accuracy after 40 to 60% of the askable items."""
    rules = {"exclude": np.flatnonzero(hidden), "max_items": test.shape[1]}
    chosen = accuracies(model, test, model.simulate_tests(test, **rules).asked, hidden)
    orders = (model.simulate_tests(test, seed=k, variety=1, **rules).asked for k in range(_ORDERS))
    by_chance = np.mean([accuracies(model, test, x, hidden) for x in orders], axis=0)
    steps = 1 + np.arange(chosen.shape[1])
    is_middle = np.abs(steps / (len(steps) + 1) - 0.5) <= 0.1
    rising = np.maximum.accumulate(chosen, axis=1) + 1e-9 * steps
    pairs = zip(by_chance[:, is_middle].mean(axis=1), rising, strict=True)
    return [1 - np.interp(goal, curve, steps) / steps[is_middle].mean() for goal, curve in pairs]


def one_replay(name: str) -> dict[str, Any]:
    rng = np.random.default_rng(SEED)
    answers = rng.permutation(itajax.read_responses(reference(f"{name}.csv")).to_numpy())
    training, test = np.split(answers, [2 * len(answers) // 3])
    model, quarter = itajax.analyze(training).model, rng.permutation(test.shape[1]) % 4
    remaining, everything = shares_saved(model, test, quarter < 0)
    hidden = np.mean([shares_saved(model, test, quarter == k)[0] for k in range(4)])
    figures = {"remaining items": remaining, "hidden items": hidden, "all items": everything}
    return {"set": name.rpartition("/")[2]} | figures


def replays() -> bool:
    """The share of questions that choosing them saves on held-out learners of public data"""
    found = table(one_replay, zip(COMPLETE_SETS)).set_index("set")
    print(found.round(3), end="\n\n")
    return is_within(found.iloc[:, :2].mean(), 1 / 3, 1)


if __name__ == "__main__":
    main(recommendations, replays)
