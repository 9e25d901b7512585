"""Simulated practice logs, written apart from the model that is fitted to them."""

from typing import NamedTuple

import numpy as np
import pandas as pd

# The model holds in the first three. The others break it.
KINDS = ("plain", "full", "stopping", "able answers", "two abilities", "spurts")
_ITEMS_PER_SKILL = 12


class World(NamedTuple):
    log: pd.DataFrame
    is_mastered: np.ndarray  # Before each attempt
    chances: pd.DataFrame  # By skill, as the model's table has them


def logistic(logits: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-logits))


def simulate(kind: str, n_learners: int, n_attempts: int, n_skills: int, seed: int = 0) -> World:
    """Learners stay with a skill for about six attempts; "stopping" ones until three are right.

    Under "able answers" the ability also shifts each answer, under "two abilities" half of the
    skills follow a second one, and under "spurts" a shift that drifts over time is added.
    """
    rng = np.random.default_rng(seed)
    is_full = kind != "plain"
    start, learn, forget, guess, solve = (
        rng.normal(centre, spread, n_skills)
        for centre, spread in [(-0.8, 0.5), (-1.6, 0.4), (-4.5, 0.3), (-1, 0.3), (2.1, 0.3)]
    )
    easiness = is_full * rng.normal(0, 0.6, (n_skills, _ITEMS_PER_SKILL))
    easiness -= easiness.mean(axis=1, keepdims=True)
    abilities = is_full * rng.normal(size=(2, n_learners))
    everyone = np.arange(n_learners)
    has = np.zeros((n_learners, n_skills), bool)
    last = np.full((n_learners, n_skills), -1, np.int32)
    skill = rng.integers(n_skills, size=n_learners)
    streak = np.zeros(n_learners, int)
    drift = np.zeros(n_learners)
    columns = np.zeros((4, n_attempts, n_learners), np.int16)

    def happens(logits: np.ndarray) -> np.ndarray:
        return rng.random(n_learners) < logistic(logits)

    for step in range(n_attempts):
        ability = abilities[skill % 2 * (kind == "two abilities"), everyone]
        away = np.log(step - last[everyone, skill])
        now = has[everyone, skill] | happens(learn[skill] + 0.6 * ability)
        now &= ~(is_full & happens(forget[skill] + 0.8 * away - 0.5 * ability))
        now = np.where(last[everyone, skill] < 0, happens(start[skill] + ability), now)
        item = rng.integers(_ITEMS_PER_SKILL, size=n_learners)
        drift = 0.95 * drift + 0.2 * rng.normal(size=n_learners) * (kind == "spurts")
        shift = easiness[skill, item] + drift + 0.4 * ability * (kind == "able answers")
        is_right = happens(np.where(now, solve[skill], guess[skill]) + shift)
        columns[:, step] = skill, item, is_right, now
        has[everyone, skill] = now
        last[everyone, skill] = step
        streak = (streak + 1) * is_right
        moves = streak >= 3 if kind == "stopping" else rng.random(n_learners) < 1 / 6
        skill = np.where(moves, rng.integers(n_skills, size=n_learners), skill)
        streak *= ~moves

    skills, items, answers, states = columns.reshape(4, -1).astype(np.int32)
    log = {"learner": np.tile(everyone, n_attempts), "item": skills * _ITEMS_PER_SKILL + items}
    log |= {"skill": skills, "correct": answers.astype(np.int8)}
    chances = {"start": start, "learn": learn, "forget": forget, "beta": -solve, "eta": guess}
    truth = pd.DataFrame(chances, map(str, range(n_skills))).map(logistic)
    return World(pd.DataFrame(log), states > 0, truth.assign(forget=truth["forget"] * is_full))
