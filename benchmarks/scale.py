"""Starting up, growing tenfold, and refusing what is too large."""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import itajax
from benchmarks import simulated
from benchmarks.harness import Case, Measured, command, reference, timed

JAX_ALONE, TENTH = "importing JAX and adding two numbers", "a tenth of the rows, times ten"


def chess(folder: Path) -> tuple[Path, Path]:
    return reference("chess.csv"), folder


def process(arguments: list[str], given: tuple[Path, Path]) -> int:
    """The first call fills the compilation cache."""
    command = [sys.executable, *(part.format(given[0]) for part in arguments)]
    environment = os.environ | {"XDG_CACHE_HOME": str(given[1])}
    return subprocess.run(command, env=environment, capture_output=True).returncode


def two_files(folder: Path) -> list[Path]:
    sizes = (20_000_000, 2_000_000)
    return [
        simulated.write(folder / f"{n}.parquet", simulated.answer_blocks(n, 50), 50) for n in sizes
    ]


def streamed_ita(which: int, paths: list[Path]) -> Measured:
    run = timed(lambda: itajax.ita(itajax.read_responses(paths[which])).tables.n)
    return Measured(run.answer * 10**which, run.seconds * 10**which)


def refusals(_: Any) -> bool:
    """Each input is past a stated limit. The process may map 4 GB more than it has at the start."""
    import resource

    itajax.ita([[1, 0]])
    mapped = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (mapped + 2**32,) * 2)
    crossed = np.zeros((200, 200), bool)
    crossed[:100, 100:] = np.random.default_rng(0).random((100, 100)) < 0.1
    chains = itajax.SurmiseRelation(np.kron(np.eye(8), np.triu(np.ones((20, 20)))))
    attempts = [
        lambda: itajax.ita(np.zeros((100, 100_000), np.int8)),
        lambda: itajax.iita(np.zeros((100, 4_000), np.int8)),
        lambda: itajax.fit_blim(np.zeros((9, 160)), chains),
        lambda: itajax.fit_slm(np.zeros((9, 200)), itajax.SurmiseRelation.closure(crossed)),
        lambda: itajax.identifiability(itajax.SurmiseRelation(np.eye(20))),
    ]

    def is_refused(attempt: Any) -> bool:
        try:
            attempt()
        except itajax.InputError:
            return True
        return False

    return all(map(is_refused, attempts))


def all_learners_are_read(path: Path) -> bool:
    return command(["ita", path])["n_respondents"] == 10**6


def log(folder: Path) -> Path:
    """Each of a million learners answers 100 of 1,000 items. The rows go by time."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    rng, schema = (
        np.random.default_rng(0),
        pa.schema({"user_id": "i4", "item_id": "i2", "correct": "i1"}),
    )
    ability, start = rng.normal(size=10**6), rng.integers(1_000, size=10**6)
    with pq.ParquetWriter(folder / "log.parquet", schema) as file:
        for step in range(100):
            who = rng.permutation(10**6)
            is_right = rng.logistic(size=10**6) < ability[who]
            file.write_table(
                pa.table([who, (start[who] + step) % 1_000, 1 * is_right], schema=schema)
            )
    return folder / "log.parquet"


CASES = [
    Case(
        "itajax ita, a log of 100,000,000 rows, 1,000,000 learners and 1,000 items",
        log,
        all_learners_are_read,
        most_gigabytes=4,
        check=bool,
        warm=False,
    ),
    Case(
        "start-up, itajax ita chess.csv",
        chess,
        partial(process, ["-m", "itajax", "ita", "{}"]),
        {JAX_ALONE: partial(process, ["-c", "import jax.numpy as j; j.add(1, 2).item()"])},
        {JAX_ALONE: 0.5},
    ),
    Case(
        "growth, ita, Parquet, 20,000,000 × 50",
        two_files,
        partial(streamed_ita, 0),
        {TENTH: partial(streamed_ita, 1)},
        {TENTH: 0.84},
    ),
    Case(
        "five refusals past the limits",
        Path,
        refusals,
        most_gigabytes=1,
        most_seconds=20,
        check=bool,
        warm=False,
    ),
]
