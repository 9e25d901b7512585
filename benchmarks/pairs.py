"""`python -m benchmarks.pairs STUDY` counts the wrong pairs of `analyze` where the truth is known.

The studies are `ability`, `abilities` and `recovery`. `--develop` takes the seeds that served to
develop the search, in place of those that are reported.
"""

import sys
from itertools import product
from typing import Any

import numpy as np

from benchmarks.recovery import DESIGNS, SIZES
from benchmarks.studies import table
from benchmarks.worlds import Design
from itajax.analysis.contenders import methods_for
from itajax.analysis.workflow import Procedure
from itajax.data.patterns import Patterns
from itajax.structures.known_pairs import KnownPairs

DEVELOPMENT_SEED, REPORTED_SEED = 0, 1001


def relations(answers: np.ndarray) -> dict[str, Any]:
    """Give the relation of `analyze`, less its comparison and last fit, and that of `discover`."""
    patterns = Patterns.of(answers)
    plan = Procedure(methods_for(len(patterns.items)), None, 0, KnownPairs.of(patterns.items))
    derived = plan.derived(patterns)
    found = plan.searched(patterns, derived)[1].model.relation
    return {"analyze": found, "discover": derived["discover"].result.relation}


def logistic_answers(
    rng: np.random.Generator, abilities: np.ndarray, slope: float, guess: bool
) -> Any:
    """`abilities` has a column for each item. In half of the samples all slopes are the largest."""
    m = abilities.shape[1]
    slopes = rng.uniform(slope / 2 if rng.random() < 0.5 else slope, slope, m)
    floor = guess * rng.uniform(0.1, 0.3, m)
    mastered = rng.logistic(size=abilities.shape) < slopes * (abilities - rng.normal(size=m))
    return mastered | (rng.random(abilities.shape) < floor)


def one_ability(m: int, n: int, slope: float, guess: bool, skew: int, seed: int) -> dict[str, Any]:
    """A skew of ±1 is that of a gamma distribution of shape 2."""
    rng = np.random.default_rng([seed, m, n, round(10 * slope), guess, skew + 1])
    ability = skew * (rng.gamma(2, size=n) - 2) / 2**0.5 if skew else rng.normal(size=n)
    found = relations(logistic_answers(rng, np.tile(ability[:, None], m), slope, guess))
    return {"items": m, "n": n, "skew": skew} | {k: not x.n_pairs for k, x in found.items()}


def two_abilities(m: int, n: int, correlation: float, seed: int) -> dict[str, Any]:
    rng, side = np.random.default_rng([seed, m, n, round(10 * correlation)]), np.arange(m) % 2
    abilities = rng.multivariate_normal([0, 0], [[1, correlation], [correlation, 1]], n)
    found = relations(logistic_answers(rng, abilities[:, side], 2, False))
    pairs = {name: relation.direct_pairs for name, relation in found.items()}
    across = np.count_nonzero(np.diff(side[pairs["analyze"]]))
    counts = {name: len(each) for name, each in pairs.items()}
    return {"correlation": correlation, "n": n, "items": m} | counts | {"across": across}


def known_world(design: Design, n: int, seed: int) -> dict[str, Any]:
    world = design.draw(n, seed)
    wrong = {k: int(np.sum(x.matrix != world.truth)) for k, x in relations(world.answers).items()}
    print(design, n, wrong, file=sys.stderr, flush=True)
    return {"n": n, "items": design.n_items, "states": design.states} | wrong


def main(study: str, seed: int) -> bool:
    methods = ["analyze", "discover"]
    if study == "ability":
        choices = (8, 15, 30, 100), (300, 2_000, 20_000), (1.5, 2.5), (False, True), (0, 1, -1)
        found = table(one_ability, product(*choices, [seed]))
        for factor in ("items", "n", "skew"):
            print(found.groupby(factor)[methods].mean().round(3), end="\n\n")
        print(f"Of {len(found)} samples, these got no pair:\n{found[methods].sum().to_string()}")
        return found["analyze"].mean() >= 0.95
    if study == "abilities":
        tasks = product((12, 30), (500, 5_000), (0.3, 0.6, 0.8), range(seed, seed + 4))
        print(table(two_abilities, tasks).groupby(["correlation", "n", "items"]).mean())
        return True
    # Each design meets one of the sample sizes, so that each size has a quarter of them.
    sizes = np.random.default_rng(seed).permuted(np.tile(SIZES, (len(DESIGNS) // 4, 1)), axis=1)
    found = table(
        known_world, zip(DESIGNS, sizes.ravel().tolist(), [seed] * len(DESIGNS), strict=True)
    )
    for factor in ("n", "items", "states"):
        print(found.groupby(factor)[methods].sum(), end="\n\n")
    ratio = found["analyze"].sum() / found["discover"].sum()
    print(f"{found[methods].sum().to_string()}\nRatio {ratio:.3f}; the target is 1.25 or less.")
    return ratio <= 1.25


if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] not in ("ability", "abilities", "recovery"):
        sys.exit(__doc__)
    sys.exit(not main(sys.argv[1], DEVELOPMENT_SEED if "--develop" in sys.argv else REPORTED_SEED))
