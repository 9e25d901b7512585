"""Contingency tables and classical item tree analysis."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import itajax
from benchmarks import simulated
from benchmarks.harness import Case, command

BLAS = "chunked float32 BLAS"
PER_LEVEL = "NumPy, a product per level"


def array(n_rows: int, n_items: int, folder: Path) -> np.ndarray:
    return simulated.answers(n_rows, n_items)


def with_gaps(n_rows: int, n_items: int, folder: Path) -> np.ndarray:
    gaps = np.random.default_rng(1).random((n_rows, n_items), np.float32) < 0.3
    return np.where(gaps, np.float32("nan"), simulated.answers(n_rows, n_items))


def frame(n_rows: int, n_items: int, folder: Path) -> Any:
    import pandas as pd

    return pd.DataFrame(simulated.answers(n_rows, n_items), columns=simulated.names(n_items))


def file(name: str, n_rows: int, n_items: int, folder: Path) -> Path:
    return simulated.write(folder / name, simulated.answer_blocks(n_rows, n_items), n_items)


def our_counts(data: Any) -> np.ndarray:
    return itajax.contingency(data).a


def our_overlap(data: Any) -> np.ndarray:
    return itajax.contingency(data).overlap


def our_file_counts(path: Path) -> np.ndarray:
    return itajax.contingency(itajax.read_responses(path)).a


def blas_counts(data: Any) -> np.ndarray:
    data = np.asarray(data)
    both = np.zeros((data.shape[1],) * 2, np.int64)
    for start in range(0, len(data), 8192):
        chunk = data[start : start + 8192].astype(np.float32)
        both += (chunk.T @ chunk).astype(np.int64)
    return both


def blas_overlap(data: np.ndarray) -> np.ndarray:
    n_items = data.shape[1]
    return blas_counts(np.hstack([data == 1, data == data]))[n_items:, n_items:]


def pandas_counts(path: Path) -> np.ndarray:
    import pandas as pd

    read = pd.read_csv if path.suffix == ".csv" else pd.read_parquet
    return blas_counts(read(path).drop(columns="id"))


def our_levels(data: np.ndarray) -> np.ndarray:
    levels = itajax.ita(data).levels
    return levels.to_numpy(float)[levels["transitive"]][:, [0, 2, 3]]


def numpy_levels(data: np.ndarray) -> np.ndarray:
    """Give level, p_L and CA of each transitive level."""
    n, m = data.shape
    right = data.astype(np.float32)
    wrong = 1 - right
    counterexamples = wrong.T @ right
    p = data.mean(axis=0)
    r = np.corrcoef(data.T)
    implied = np.sqrt(np.outer((1 - p) / p, p / (1 - p)))
    rows = []
    for level in np.unique(counterexamples):
        relation = counterexamples <= level
        as_float = relation.astype(np.float32)
        if np.any((as_float @ as_float > 0) > relation):
            continue
        contradictions = np.einsum("ij,ij->i", wrong @ as_float, right)
        one_way = implied * (relation > relation.T)
        expected = one_way + one_way.T + (relation & relation.T)
        ca = 1 - np.square(r - expected).sum() / (m * (m - 1))
        rows.append([level, np.count_nonzero(contradictions == 0) / n, ca])
    return np.array(rows, float)


def command_respondents(path: Path) -> int:
    return command(["ita", path])["n_respondents"]


def counts_case(n_rows: int, n_items: int, speedup: float) -> Case:
    name = f"contingency, int8 array, {n_rows:,} × {n_items:,}"
    prepare = partial(array, n_rows, n_items)
    return Case(name, prepare, our_counts, {BLAS: blas_counts}, {BLAS: speedup})


def file_case(name: str, n_rows: int, n_items: int) -> Case:
    return Case(
        f"contingency, {name}, {n_rows:,} × {n_items:,}",
        partial(file, f"answers.{name.lower()}", n_rows, n_items),
        our_file_counts,
        {"pandas, then BLAS": pandas_counts},
        {"pandas, then BLAS": 1},
    )


def command_case(n_rows: int, n_items: int, gigabytes: float) -> Case:
    return Case(
        f"itajax ita, Parquet, {n_rows:,} × {n_items:,}",
        partial(file, "answers.parquet", n_rows, n_items),
        command_respondents,
        most_gigabytes=gigabytes,
        check=n_rows.__eq__,
        warm=False,
    )


CASES = [
    counts_case(1_000_000, 128, 3),
    counts_case(987_653, 131, 3),
    counts_case(200_000, 1_024, 8),
    counts_case(203_117, 1_003, 8),
    Case(
        "contingency, pandas frame, 1,000,000 × 100",
        partial(frame, 1_000_000, 100),
        our_counts,
        {BLAS: blas_counts},
        {BLAS: 2},
    ),
    Case(
        "contingency, 30% missing, 500,000 × 100",
        partial(with_gaps, 500_000, 100),
        our_overlap,
        {BLAS: blas_overlap},
        {BLAS: 2},
    ),
    file_case("CSV", 1_000_000, 50),
    file_case("Parquet", 1_000_000, 50),
    Case(
        "ita, 10,000 × 200",
        partial(array, 10_000, 200),
        our_levels,
        {PER_LEVEL: numpy_levels},
        {PER_LEVEL: 100},
    ),
    Case(
        "ita, 500 × 20",
        partial(array, 500, 20),
        our_levels,
        {PER_LEVEL: numpy_levels},
    ),
    command_case(10_000_000, 200, 1.5),
    command_case(100_000, 2_000, 4),
]
