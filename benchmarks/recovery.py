"""`python -m benchmarks.recovery` counts each method's wrong pairs where the truth is known.

`--develop` takes the seeds that served to develop `discover`, in place of those that are reported.
"""

import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

import itajax
from benchmarks.worlds import STATES, Design

DEVELOPMENT_SEEDS, REPORTED_SEEDS = (0, 1), (1001, 1002)
SIZES = (500, 3_000, 20_000, 100_000)
DESIGNS = [
    Design(*choices)
    for choices in product((10, 20, 35, 50), STATES, (False, True), (0, 0.2), (False, True))
]
METHODS = {"ita": itajax.ita, "iita": itajax.iita, "discover": itajax.discover}
_CONFIDENCES = [0, 0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99, 1]


def trial(task: tuple[Design, int, int]) -> tuple[dict[str, Any], np.ndarray]:
    """Give the wrong pairs, and for each range of confidence its pairs, true pairs and sum."""
    design, n, seed = task
    world = design.draw(n, seed)
    results = {name: method(world.answers) for name, method in METHODS.items()}
    wrong = {name: np.sum(found.relation.matrix != world.truth) for name, found in results.items()}
    pairs = ~np.eye(design.n_items, dtype=bool)
    confidence, truth = results["discover"].confidence[pairs], world.truth[pairs]
    bins = [
        np.histogram(confidence, _CONFIDENCES, weights=w)[0]
        for w in (None, 1.0 * truth, confidence)
    ]
    return vars(design) | {"n": n, "true": truth.sum()} | wrong, np.array(bins)


def pairs_by_chance(task: tuple[int, int, float, int]) -> int:
    """Count the pairs found among items that share at most an ability."""
    n_items, n, slope, seed = task
    rng = np.random.default_rng([seed, n_items, n])
    shares = rng.uniform(0.1, 0.9, n_items)
    odds = np.log(shares / (1 - shares)) + slope * rng.normal(size=(n, 1))
    return itajax.discover(rng.logistic(size=(n, n_items)) < odds).relation.n_pairs


def report_errors(trials: pd.DataFrame) -> bool:
    cells = trials.groupby([*vars(DESIGNS[0]), "n"]).sum()
    cells["better"] = cells[["ita", "iita"]].min(axis=1)
    for factor in cells.index.names:
        sums = cells.groupby(factor).sum()
        print(sums.assign(ratio=(sums["discover"] / sums["better"]).round(2)), end="\n\n")
    total, by_n = cells.sum(), cells.groupby("n")["discover"].sum()
    losses = cells["discover"] - cells["better"]
    print(total.to_frame("all").T)
    print(
        f"discover is worse in {(losses > 0).sum()} of {len(cells)} cells, by "
        f"{losses.max()} at most."
    )
    print(f"Ratio {total['discover'] / total['better']:.3f}; the target is 0.5 or less.\n")
    return total["discover"] <= total["better"] / 2 and bool((np.diff(by_n) < 0).all())


def main(seeds: tuple[int, ...]) -> int:
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        rows, bins = zip(*pool.map(trial, product(DESIGNS, SIZES, seeds), chunksize=8), strict=True)
        passed = report_errors(pd.DataFrame(rows))
        n_pairs, n_true, confidence = sum(bins)
        calibration = {
            "pairs": n_pairs,
            "confidence": confidence / n_pairs,
            "true": n_true / n_pairs,
        }
        print(pd.DataFrame(calibration, pd.IntervalIndex.from_breaks(_CONFIDENCES)).round(3))
        for name, slope in (("Independent items", 0), ("Items that share only an ability", 1.2)):
            tasks = product(
                (10, 20, 50), SIZES[:3], [slope], range(seeds[0] * 100, seeds[0] * 100 + 40)
            )
            found = list(pool.map(pairs_by_chance, tasks, chunksize=20))
            print(
                f"{name}: no pairs in {found.count(0)} of {len(found)} samples, "
                f"{np.mean(found):.2f} on average."
            )
            passed &= bool(slope) or found.count(0) >= 0.95 * len(found)
    return int(not passed)


if __name__ == "__main__":
    sys.exit(main(DEVELOPMENT_SEEDS if "--develop" in sys.argv else REPORTED_SEEDS))
