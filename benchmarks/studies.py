"""Running simulation studies on all cores, and holding their figures against targets."""

import multiprocessing
import os
import sys
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import numpy as np
import pandas as pd

# Development uses ITAJAX_STUDY_SEED=0, so that the reported figures are from fresh samples.
SEED = int(os.environ.get("ITAJAX_STUDY_SEED", 1001))


def table(function: Callable[..., dict], tasks: Iterable[tuple]) -> pd.DataFrame:
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        return pd.DataFrame(pool.map(function, *zip(*tasks, strict=True), chunksize=2))


def is_within(values: Any, low: float, high: float) -> bool:
    print(values.round(4).to_string(), end="\n\n", flush=True)
    return bool(np.all((values >= low) & (values <= high)))


def main(*studies: Callable[[], bool]) -> None:
    """Run those that the command line names, or all."""
    named = {study.__name__: study for study in studies}
    if unknown := set(sys.argv[1:]) - set(named):
        sys.exit(f"The studies are {', '.join(named)}, not {', '.join(unknown)}.")
    missed = []
    for name in sys.argv[1:] or named:
        print(named[name].__doc__, flush=True)
        missed += [] if named[name]() else [name]
    sys.exit(f"Missed: {', '.join(missed)}." if missed else 0)
