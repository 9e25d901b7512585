"""Knowledge tracing against pyBKT's C++ build, and at scale."""

import operator
import os
import subprocess
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd

import itajax
from benchmarks import practice_worlds
from benchmarks.harness import Case, Measured, Unavailable, command, reference, timed
from benchmarks.practice import LOGISTIC, PLAIN, public_log

PYBKT = "pyBKT"
# pyBKT needs older libraries than ours, and so an environment of its own.
_IN_PYBKT = """
import sys, time
import numpy as np, pandas as pd
from pyBKT.fit import E_step
from pyBKT.models import Model

assert not E_step.__file__.endswith(".py"), "this pyBKT is not the C++ build"
job, *paths = sys.argv[1:]
logs = [pd.read_csv(path).rename(columns={"skill_id": "skill_name"}) for path in paths]
training, test = (x.astype({"skill_name": str}).assign(order_id=x.index) for x in logs)
model = Model(seed=0)
start = time.perf_counter()
model.fit(data=training, forgets=job != "plain")
seconds = time.perf_counter() - start
start = time.perf_counter()
rows = model.predict(data=training if job == "plain" else test)
seconds = time.perf_counter() - start if job == "predict" else seconds
p_right = rows["correct_predictions"]
print(np.log(np.where(rows["correct"] == 1, p_right, 1 - p_right)).sum(), seconds)
"""

Logs = tuple[str, pd.DataFrame, pd.DataFrame]


def logs(name: str, folder: Path) -> Logs:
    return name, *public_log(name)


def in_pybkt(job: str, given: Logs) -> Measured:
    """Give the log-likelihood, and the time of the call alone."""
    if not (python := os.environ.get("ITAJAX_PYBKT_PYTHON")):
        raise Unavailable("ITAJAX_PYBKT_PYTHON does not name a Python with pyBKT")
    paths = [reference(f"../practice/{given[0]}.{x}.csv.gz") for x in ("train", "test")]
    done = subprocess.run([python, "-c", _IN_PYBKT, job, *paths], capture_output=True, text=True)
    if done.returncode:
        raise Unavailable(done.stderr.strip()[-200:])
    return Measured(*map(float, done.stdout.split()[-2:]))


def plain_fit(given: Logs) -> Measured:
    run = timed(lambda: itajax.fit_tracing(given[1], method="ml", **PLAIN))
    return Measured(run.answer.log_likelihood, run.seconds)


def of_test(chances: np.ndarray, test: pd.DataFrame) -> float:
    return np.log(np.where(test["correct"] == 1, chances, 1 - chances)).sum()


def default_fit(given: Logs) -> Measured:
    run = timed(lambda: itajax.fit_tracing(given[1]))
    return Measured(of_test(run.answer.model.predict(given[2]), given[2]), run.seconds)


@cache
def model_of(name: str) -> itajax.TracingModel:
    return itajax.fit_tracing(public_log(name)[0]).model


def predictions(given: Logs) -> Measured:
    run = timed(partial(model_of(given[0]).predict, given[2]))
    return Measured(of_test(run.answer, given[2]), run.seconds)


def parts(n_parts: int, folder: Path) -> Path:
    """Each part has ten million attempts, by 100,000 learners at 200 skills, in order of time."""
    log = practice_worlds.simulate("full", 100_000, 100, 200).log
    (folder / "log").mkdir()
    for part in range(n_parts):
        own = log.assign(learner=log["learner"] + part * 100_000)
        own.to_parquet(folder / "log" / f"{part}.parquet")
    itajax.fit_tracing(log[log["learner"] < 3_000]).model.save(folder / "model.json")
    return folder


def fit_of_file(folder: Path) -> bool:
    return itajax.fit_tracing(itajax.read_attempts(folder / "log")).converged


def scores_of_folder(folder: Path) -> bool:
    arguments = ["score", folder / "log", folder / "model.json", "--out", folder / "out.parquet"]
    return command(arguments)["n_learners"] == 1_000_000


def with_a_long_run(folder: Path) -> list[pd.DataFrame]:
    """The second log has as many attempts, of which 100,000 are one learner's at one skill."""
    log = practice_worlds.simulate("full", 5_000, 100, 50).log
    long = log.copy()
    long.loc[log["learner"] < 1_000, ["learner", "item", "skill"]] = 0
    return [log, long]


def twenty_passes(number: int, given: list[pd.DataFrame]) -> Measured:
    run = timed(lambda: itajax.fit_tracing(given[number], max_passes=20))
    return Measured(None, run.seconds * 20 / run.answer.n_passes)


def one_attempt(reads_scores: bool, given: Logs) -> Measured:
    """Give the median over a learner's next 200 attempts."""
    test = given[2]
    scores = model_of(given[0]).score(test).of(test["user_id"][0])
    times = []
    for item, correct in test[["item_id", "correct"]][:200].to_numpy().tolist():

        def step(scores: itajax.TracingScores = scores, answer: tuple = (item, correct)) -> object:
            later = scores.after(*answer)
            return later, reads_scores and later.rows

        run = timed(step)
        scores = run.answer[0]
        times.append(run.seconds)
    return Measured(None, float(np.median(times)))


CASES = [
    *(
        Case(
            f"tracing: {job}, {name}",
            partial(logs, name),
            ours,
            {PYBKT: partial(in_pybkt, theirs)},
            {PYBKT: ratio},
            agree=operator.ge,
        )
        for job, ours, theirs, ratio in [
            ("plain fit", plain_fit, "plain", 5),
            ("default fit", default_fit, "forgetting", 1),
            ("predict", predictions, "predict", 5),
        ]
        for name in LOGISTIC
    ),
    Case(
        "tracing: one more attempt",
        partial(logs, "assist09"),
        partial(one_attempt, False),
        most_warm=1e-3,
    ),
    Case(
        "tracing: one more attempt, with all scores and advice",
        partial(logs, "assist09"),
        partial(one_attempt, True),
    ),
    Case(
        "tracing: one learner with 100,000 attempts",
        with_a_long_run,
        partial(twenty_passes, 1),
        {"as many attempts in short runs": partial(twenty_passes, 0)},
        {"as many attempts in short runs": 0.7},
    ),
    Case(
        "tracing at scale: fit, 10,000,000 attempts",
        partial(parts, 1),
        fit_of_file,
        most_seconds=300,
        most_gigabytes=4,
        check=bool,
        warm=False,
    ),
    Case(
        "tracing at scale: itajax score, 100,000,000 attempts",
        partial(parts, 10),
        scores_of_folder,
        most_gigabytes=2,
        check=bool,
        warm=False,
    ),
]
