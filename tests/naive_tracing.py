"""The tracing model as docs/tracing.md defines it, with a literal sum over all paths."""

from itertools import product

import numpy as np
import pandas as pd

import itajax
from itajax.models.tracing.catalogue import TERMS_BY_NAME
from itajax.models.tracing.core import Background
from itajax.models.tracing.names import Vocabulary

SKILLS = ("a", "b", "c")
ITEMS = ("a1", "a2", "b1", "b2", "c1")


def random_model(seed=0):
    """Give a model with every term."""
    rng = np.random.default_rng(seed)
    vocabulary = Vocabulary(SKILLS, ITEMS, {item: item[0] for item in ITEMS})
    background = Background(vocabulary, rng.uniform(0.3, 0.8, 4), time_unit=60, clock="dates")
    return itajax.TracingModel({}, {}, {}, background).replace(
        {name: rng.normal(-2 * (name == "forget"), 0.5) for name in TERMS_BY_NAME},
        {name: rng.normal(0, 0.5, 3) for name in ("start", "learn_ability", "forget", "gap")},
        {name: rng.normal(0, 0.5, 5) for name in ("level", "level_recent_form", "gap")},
    )


def random_log(seed=0, n_learners=5, n_rows=45):
    """One of the items is new to the model, and another has a new skill."""
    rng = np.random.default_rng(seed)
    items = rng.choice([*ITEMS, "a9", "d1"], n_rows)
    seconds = rng.exponential(500, n_rows).cumsum().round() + np.arange(n_rows)
    return pd.DataFrame(
        {
            "learner": [f"L{k}" for k in rng.integers(n_learners, size=n_rows)],
            "item": items,
            "skill": [item[0] for item in items],
            "correct": rng.integers(2, size=n_rows),
            "time": pd.Timestamp("2030-01-01") + pd.to_timedelta(seconds, "s"),
        }
    )


def logistic(x):
    return 1 / (1 + np.exp(-x))


def covariates(model, earlier, row):
    same = [k for k, each in enumerate(earlier) if each.skill == row.skill]
    values = {"": 1, "experience": np.log(1 + len(earlier)) - 4}
    if same:
        values["practice"] = np.log(len(same))
        values["elsewhere"] = np.log(len(earlier) - same[-1])
        pause = (row.time - earlier[same[-1]].time).total_seconds()
        values["pause"] = np.log(1 + pause / model.background.time_unit)
    usual = dict(zip(model.skills, model.background.usual, strict=False))
    shares = np.array([usual.get(each.skill, model.background.usual[-1]) for each in earlier])
    answers = np.array([each.correct for each in earlier])
    for name, fading in {"recent_form": 0.5, "lasting_form": 0.98}.items():
        weights = fading ** np.arange(len(earlier))[::-1]
        values[name] = weights @ (answers - shares) / (weights @ (shares * (1 - shares)) + 1)
    return values


def logit(model, name, row, values):
    total = 0 if name in model.mean else -np.inf
    for key, mean in model.mean.items():
        own, _, covariate = key.partition("_")
        if own == name:
            weight = float(mean)
            if key in model.by_skill and row.skill in model.skills:
                weight += model.by_skill[key][model.skills.index(row.skill)]
            if key in model.by_item and row.item in model.items:
                weight += model.by_item[key][model.items.index(row.item)]
            total += weight * values.get(covariate, 0)
    return total


def chance_of_run(model, steps, ability, last_state=None):
    """Sum over every path of states. An answer of None is not made yet."""
    tables = []
    for row, known in steps:
        values = known | {"ability": ability}
        start, learn, forget, level, gap = (
            logit(model, name, row, values) for name in ("start", "learn", "forget", "level", "gap")
        )
        keeps = 1 - logistic(forget)
        has = [logistic(learn) * keeps, keeps] if tables else [logistic(start)] * 2
        right = logistic(level + np.array([-0.5, 0.5]) * np.log(1 + np.exp(gap)))
        tables.append((has, {1: right, 0: 1 - right, None: [1, 1]}[row.correct]))
    total = 0
    for path in product([0, 1], repeat=len(steps)):
        if last_state in (None, path[-1]):
            chance = 1
            for before, state, (has, answer) in zip((0, *path), path, tables, strict=False):
                chance *= (has[before] if state else 1 - has[before]) * answer[state]
            total += chance
    return total


def likelihood(model, rows, last_state=None):
    """Of one learner's rows, in order, and perhaps of the state at the last of them"""
    steps = [(row, covariates(model, rows[:k], row)) for k, row in enumerate(rows)]
    total = 0
    for ability, log_weight in zip(*model.population, strict=True):
        chance = np.exp(log_weight)
        for skill in {row.skill for row in rows}:
            run = [step for step in steps if step[0].skill == skill]
            state = last_state if skill == rows[-1].skill else None
            chance *= chance_of_run(model, run, ability, state)
        total += chance
    return total


def prediction(model, earlier, row):
    """Give the mastery before this row, and its chance of a right answer."""
    before = likelihood(model, earlier)
    mastery = likelihood(model, [*earlier, row._replace(correct=None)], last_state=1)
    return mastery / before, likelihood(model, [*earlier, row._replace(correct=1)]) / before


def by_learner(log):
    return {name: list(own.itertuples()) for name, own in log.groupby("learner", sort=False)}
