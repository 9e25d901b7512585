"""`itajax analyze`, from the file to the report."""

import operator
import os
import subprocess
import sys
from functools import partial
from pathlib import Path
from shutil import copy, rmtree

import numpy as np

from benchmarks import simulated
from benchmarks.harness import Case, Measured, command, reference, timed
from itajax.analysis.preparing import MAX_ITEMS

DATA_SETS = (
    *("pisa", "doignon_falmagne", "endm", "density97", "probability"),
    *("chess", "fraction_subtraction", "ecpe", "timss07"),
    *(f"../classroom/{name}" for name in ("matrix_reasoning", "spm", "math_grade4")),
)
# Respondents, items, answers for each, and the most seconds
WIDE = [(3_000, 400, 60, 60), (2_000, 300, 300, 60), (3_000, 600, 60, 60)]
WIDE += [(5_000, MAX_ITEMS, 200, 600)]


def public(name: str, folder: Path) -> Path:
    return Path(copy(reference(f"{name}.csv"), folder))


def booklets(folder: Path) -> Path:
    """Each of 5,000 respondents answers three of fifteen blocks of ten items."""
    import pandas as pd

    rng = np.random.default_rng(0)
    designs = np.array([np.isin(np.arange(15), (k + np.array([0, 1, 3])) % 15) for k in range(15)])
    answered = designs[rng.integers(0, 15, 5_000)].repeat(10, axis=1)
    table = pd.DataFrame(simulated.answers(5_000, 150), columns=simulated.names(150))
    table.astype("Int8").where(answered).to_csv(folder / "booklets.csv", index=False)
    return folder / "booklets.csv"


def wide(n: int, m: int, n_answers: int, has_pairs: bool, folder: Path) -> Path:
    """Each respondent answers a run of neighbouring items."""
    table = simulated.with_ability(m, has_pairs).simulate(n).to_frame()
    starts = np.random.default_rng(0).integers(m, size=(n, 1))
    table.astype("Int8").where((np.arange(m) - starts) % m < n_answers).to_parquet(
        folder / "wide.parquet"
    )
    return folder / "wide.parquet"


def analyze(path: Path) -> bool:
    found = command(["analyze", path, "--out", path.with_name("results")])
    return found["fit"]["converged"] and (path.with_name("results") / "report.html").exists()


def process(arguments: list, cache: Path | None = None) -> Measured:
    """Leave out the settings for JAX that this process has."""
    environment = {k: x for k, x in os.environ.items() if not k.startswith(("JAX_", "XLA_"))}
    environment |= {"XDG_CACHE_HOME": str(cache)} if cache else {}
    run = partial(subprocess.run, capture_output=True, env=environment)
    return timed(lambda: run([sys.executable, *arguments]).returncode == 0)


def whole_command(is_cache_empty: bool, path: Path) -> Measured:
    """The first run fills the cache for the later ones."""
    if is_cache_empty:
        rmtree(path.with_name("cache"), ignore_errors=True)
    arguments = ["-m", "itajax", "analyze", path, "--out", path.with_name("results")]
    return process(arguments, path.with_name("cache"))


def starts_of_jax(count: int, path: Path) -> Measured:
    run = process(["-c", "import jax.numpy as jnp; jnp.ones(2).sum().block_until_ready()"])
    return Measured(run.answer, count * run.seconds)


CASES = [
    *(
        Case(
            f"command, {name.rpartition('/')[2]}, {cache} cache",
            partial(public, name),
            partial(whole_command, cache == "empty"),
            {f"{count} starts of JAX": partial(starts_of_jax, count)},
            {f"{count} starts of JAX": 1},
            agree=operator.and_,
            warm=cache == "full",
        )
        for name in DATA_SETS
        for cache, count in (("empty", 12), ("full", 5))
    ),
    *(
        Case(
            f"analyze, {n:,} × {m:,}, {n_answers} answers each, {pairs}",
            partial(wide, n, m, n_answers, pairs == "with pairs"),
            analyze,
            most_seconds=seconds,
            most_gigabytes=4,
            check=bool,
            warm=False,
        )
        for n, m, n_answers, seconds in WIDE
        for pairs in ("no pairs", "with pairs")
    ),
    Case("analyze, booklets, 5,000 × 150, 80% missing", booklets, analyze, check=bool, warm=False),
]
