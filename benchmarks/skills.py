"""Models of skills, against R's CDM and the DINA model of mirt for Python."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import itajax
from benchmarks.harness import Case, Measured, in_r, reference
from itajax.models.scoring.recommending import avoided

CDM, MIRT = "R's CDM", "mirt's DINA"
_IN_R = """
files <- commandArgs(TRUE)
answers <- read.csv(files[1]); q <- read.csv(files[2])[, -1]
seconds <- system.time(fit <- CDM::din(answers, q, conv.crit = 1e-7, dev.crit = 1e-10,
                                       maxit = 100000, progress = FALSE))[["elapsed"]]
cat(sprintf("%.6f %f", fit$loglike, seconds))
"""


def public(name: str, folder: Path) -> tuple[np.ndarray, Any, list[Path]]:
    files = [reference(f"{name}.csv"), reference(f"../classroom/{name}.skills.csv")]
    needs = itajax.read_skills(files[1]).needs
    return itajax.read_responses(files[0]).to_numpy(), needs, files


def our_fit(given: Any) -> float:
    return itajax.fit_blim(given[0], itajax.SkillMap(given[1]), "ml", 1).log_likelihood


def default_fit_converges(given: Any) -> bool:
    return itajax.fit_blim(given[0], itajax.SkillMap(given[1])).converged


def fit_in_r(given: Any) -> Measured:
    return in_r("suppressMessages(library(CDM))" + _IN_R, given[2])


def fit_in_mirt(given: Any) -> float:
    import mirt

    answers, needs = given[0].astype(int), given[1].astype(int)
    model, shares = mirt.fit_cdm(answers, needs, "DINA", max_iter=100_000, tol=1e-5)
    states = model.attribute_patterns @ needs.T == needs.sum(axis=1)
    right = np.where(states, 1 - model.slip, model.guess)
    logs = answers @ np.log(right).T + (1 - answers) @ np.log1p(-right).T
    return float(np.log(np.exp(logs) @ shares).sum())


def learners(is_timss: bool, folder: Path) -> tuple[Any, np.ndarray]:
    """Where every skill has an item of its own, no two profiles share a state."""
    rng = np.random.default_rng(0)
    needs = np.vstack([np.eye(15), rng.random((15, 15)).argsort(axis=1) < 3])
    needs = public("timss07", folder)[1] if is_timss else needs
    model = itajax.AbilitySLM(itajax.SkillMap(needs), 0.1, 0.15, 1.5, 1.0)
    return model, model.simulate(100_000).to_numpy().astype(np.int8)


def skills_follow_the_model(given: tuple[Any, np.ndarray]) -> bool:
    prior = given[0].score({}).skills[0]
    return bool(np.abs(given[0].score(given[1]).skills.mean(axis=0) - prior).max() < 0.01)


def bank(folder: Path) -> tuple[Any, np.ndarray]:
    rng = np.random.default_rng(0)
    skills = itajax.SkillMap(np.eye(150).repeat(10, axis=0))
    errors = rng.uniform(0.05, 0.25, (2, 1500))
    model = itajax.AbilitySLM(skills, *errors, rng.uniform(0.8, 2, 150), rng.normal(size=150))
    answers = model.simulate(3000).to_numpy()
    return skills, np.where(rng.random(answers.shape) < 0.02, answers, np.nan)


def every_skill_can_be_recommended(given: tuple[Any, np.ndarray]) -> bool:
    skills, answers = given
    fit = itajax.fit_slm(answers, skills, ability=True)
    recommended = fit.model.score(answers).recommended
    is_avoided = avoided(fit.model.units, fit.model.is_doubtful)
    return fit.converged and (recommended[:, 0] >= 0).mean() > 0.9 and not is_avoided.any()


def is_as_high(ours: float, theirs: float) -> bool:
    return ours > theirs - 0.01


CASES = [
    *(
        Case(
            f"skills: DINA fit, {name}",
            partial(public, name),
            our_fit,
            {CDM: fit_in_r, MIRT: fit_in_mirt},
            {CDM: 100, MIRT: 2},
            agree=is_as_high,
        )
        for name in ("ecpe", "fraction_subtraction")
    ),
    Case(
        "skills: default fit, timss07, 15 skills",
        partial(public, "timss07"),
        default_fit_converges,
        most_seconds=30,
        check=bool,
        warm=False,
    ),
    Case(
        "skills: a bank of 150 skills and 1,500 items, fitted and scored",
        bank,
        every_skill_can_be_recommended,
        most_seconds=30,
        most_gigabytes=2,
        check=bool,
        warm=False,
    ),
    *(
        Case(
            f"skills: score 100,000 on 15 skills, {name}",
            partial(learners, name == "the map of timss07"),
            skills_follow_the_model,
            most_seconds=60,
            most_gigabytes=2,
            check=bool,
            warm=False,
        )
        for name in ("the map of timss07", "32,768 states")
    ),
]
