"""A model's `posterior` under `jit`, against its own `score`."""

from functools import cache, partial
from pathlib import Path
from typing import Any

import jax
import numpy as np

import itajax
from benchmarks.harness import Case

SCORE = "score"


def chains(n_chains: int, length: int) -> itajax.SurmiseRelation:
    return itajax.SurmiseRelation(np.kron(np.eye(n_chains), np.tri(length)))


def dense_skills() -> itajax.SkillMap:
    several = np.random.default_rng(0).random((22, 8)).argsort(axis=1) < 3
    return itajax.SkillMap(np.vstack([np.eye(8), several]))


MODELS = {
    "BLIM, 30 items, 1,331 states": lambda: itajax.BLIM.initial(chains(3, 10)),
    "SLM, 120 items": lambda: itajax.SLM.initial(chains(24, 5)),
    "ability alone, 100 items": lambda: itajax.AbilitySLM.initial(chains(100, 1)),
    "ability with pairs, 30 items": lambda: itajax.AbilitySLM.initial(chains(10, 3)),
    "DINA, 8 skills": lambda: itajax.BLIM.initial(dense_skills()),
    "ability, 40 separate skills": lambda: itajax.AbilitySLM.initial(
        itajax.SkillMap(np.eye(40).repeat(2, axis=0))
    ),
}


def learners(name: str, folder: Path) -> tuple[Any, np.ndarray]:
    model = MODELS[name]()
    return model, model.simulate(100_000).to_numpy()


@cache
def _posterior() -> Any:
    return jax.jit(lambda model, answers: model.posterior(answers))


def jitted(given: tuple[Any, np.ndarray]) -> np.ndarray:
    with jax.enable_x64(True):
        return np.asarray(jax.block_until_ready(_posterior()(*given)).mastery)


def scored(given: tuple[Any, np.ndarray]) -> np.ndarray:
    return given[0].score(given[1]).mastery


CASES = [
    Case(
        f"posterior: 100,000, {name}",
        partial(learners, name),
        jitted,
        {SCORE: scored},
        {SCORE: 0.5},
    )
    for name in MODELS
]
