"""Times each contender of a case in a fresh process, and holds the results against the targets."""

import io
import multiprocessing
import os
import pickle
import resource
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np

OURS, RELEASE = "itajax", "6d34eaf"
_WARM_SECONDS = 3.0
_MOST_WARM_RUNS = 25


class Unavailable(Exception):
    pass


def reference(name: str) -> Path:
    if not (folder := os.environ.get("ITAJAX_REFERENCE_DATA")):
        raise Unavailable("ITAJAX_REFERENCE_DATA is not set")
    return Path(folder) / name


def release(folder: Path) -> Path:
    """Unpack the package as it was at the last release, from this clone's history."""
    command = ["git", "archive", "--format=zip", RELEASE, "itajax"]
    archive = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True)
    if archive.returncode:
        raise Unavailable(f"this is no clone with commit {RELEASE}")
    ZipFile(io.BytesIO(archive.stdout)).extractall(folder / RELEASE)
    return folder / RELEASE


@cache
def released_itajax(unpacked: Path) -> Any:
    """Import that package in place of today's, which this process must not use afterwards."""
    for name in [name for name in sys.modules if name.partition(".")[0] == "itajax"]:
        del sys.modules[name]
    sys.path.insert(0, str(unpacked))
    return import_module("itajax")


def equal(ours: Any, theirs: Any) -> bool:
    return np.shape(ours) == np.shape(theirs) and np.allclose(ours, theirs, rtol=0, atol=1e-9)


@dataclass(frozen=True)
class Measured:
    """The answer of a contender that times itself, to leave out setup or to extrapolate."""

    answer: Any
    seconds: float


def timed(function: Callable[[], Any]) -> Measured:
    start = time.perf_counter()
    return Measured(function(), time.perf_counter() - start)


@dataclass(frozen=True)
class Case:
    name: str
    prepare: Callable[[Path], Any]  # Makes the input, given a scratch folder
    ours: Callable[[Any], Any]
    baselines: dict[str, Callable[[Any], Any]] = field(default_factory=dict)
    speedups: dict[str, float] = field(default_factory=dict)  # Targets, by baseline
    most_gigabytes: float | None = None
    most_seconds: float | None = None  # For the first call
    most_warm: float | None = None  # Seconds
    agree: Callable[[Any, Any], bool] = equal
    check: Callable[[Any], bool] | None = None  # For answers that have no baseline
    warm: bool = True


@dataclass(frozen=True)
class Timing:
    answer: Any
    cold: float
    warm: float | None
    gigabytes: float


def _peak_gigabytes() -> float:
    status = Path("/proc/self/status")
    if status.exists():  # Linux's ru_maxrss includes the parent's peak.
        return int(status.read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e9
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e9


def _time(contender: Callable[[Any], Any], stored_input: Path, warm: bool) -> Timing:
    with stored_input.open("rb") as file:
        given = pickle.load(file)

    def once() -> tuple[Any, float]:
        run = timed(lambda: contender(given))
        run = run.answer if isinstance(run.answer, Measured) else run
        return run.answer, run.seconds

    answer, cold = once()
    runs: list[float] = []
    end = time.perf_counter() + _WARM_SECONDS
    while warm and (not runs or (time.perf_counter() < end and len(runs) < _MOST_WARM_RUNS)):
        runs.append(once()[1])
    return Timing(answer, cold, min(runs, default=None), _peak_gigabytes())


def _in_fresh_process(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def _store_input(case: Case, folder: Path) -> Path:
    with (folder / "input.pickle").open("wb") as file:
        pickle.dump(case.prepare(folder), file, pickle.HIGHEST_PROTOCOL)
    return folder / "input.pickle"


def _seconds(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value * 1e3:.3g} ms" if value < 0.9995 else f"{value:,.{2 if value < 100 else 0}f} s"


HEADER = (
    "| Case | Contender | Cold | Warm | Peak | Ours is | Target | Answers |\n" + "|---" * 8 + "|"
)


def run(case: Case, folder: Path) -> bool:
    """Print the case's rows, and tell whether all ran, agreed and met their targets."""
    try:
        stored = _in_fresh_process(_store_input, case, folder)
    except (Unavailable, ModuleNotFoundError) as reason:
        print(f"| {case.name} | NOT RUN: {reason} |", flush=True)
        return False
    ours = _in_fresh_process(_time, case.ours, stored, case.warm)
    passed = True

    def row(name: str, timing: Timing, ratio: str, targets: dict[str, bool], right: Any) -> None:
        nonlocal passed
        passed &= all(targets.values()) and (right is None or bool(right))
        cells = [
            case.name if name == OURS else "",
            name,
            _seconds(timing.cold),
            _seconds(timing.warm),
            f"{timing.gigabytes:.2f} GB",
            ratio,
            ", ".join(f"{target} {'met' if met else 'MISSED'}" for target, met in targets.items()),
            "" if right is None else "agree" if right else "DIFFER",
        ]
        print(f"| {' | '.join(cells)} |", flush=True)

    limits = {}
    if case.most_gigabytes:
        limits[f"{case.most_gigabytes:g} GB"] = ours.gigabytes < case.most_gigabytes
    if case.most_seconds:
        limits[f"{case.most_seconds:g} s"] = ours.cold < case.most_seconds
    if case.most_warm:
        limits[f"{_seconds(case.most_warm)} warm"] = (ours.warm or ours.cold) < case.most_warm
    row(OURS, ours, "", limits, case.check(ours.answer) if case.check else None)
    for name, baseline in case.baselines.items():
        try:
            theirs = _in_fresh_process(_time, baseline, stored, case.warm)
        except (Unavailable, ModuleNotFoundError) as reason:
            print(f"| | {name} NOT RUN: {reason} |", flush=True)
            passed = False
            continue
        ratio = (theirs.warm or theirs.cold) / (ours.warm or ours.cold)
        first = f" ({theirs.cold / ours.cold:,.2g}x cold)" if case.warm else ""
        target = case.speedups.get(name)
        targets = {f"{target:,g}x": ratio >= target} if target else {}
        agree = None if theirs.answer is None else case.agree(ours.answer, theirs.answer)
        row(name, theirs, f"{ratio:,.1f}x{first}", targets, agree)
    return passed


def in_r(script: str, files: list[Path]) -> Measured:
    """The script prints its answer and its own time, so that R's start does not count."""
    if not (program := shutil.which("Rscript")):
        raise Unavailable("Rscript is not on the PATH")
    done = subprocess.run([program, "-", *files], input=script, capture_output=True, text=True)
    if done.returncode:
        raise Unavailable(done.stderr.strip()[-200:])
    return Measured(*map(float, done.stdout.split()[-2:]))


def command(arguments: list[Any]) -> Any:
    """Run the command line in this process, so that its memory is measured. Give its JSON."""
    import json
    from contextlib import redirect_stdout

    from itajax.cli import app

    with redirect_stdout(io.StringIO()) as printed:
        app([*map(str, arguments), "--json"], standalone_mode=False)
    return json.loads(printed.getvalue())
