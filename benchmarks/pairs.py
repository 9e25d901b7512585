"""`python -m benchmarks.pairs [STUDY ...]` judges the pairs that `analyze` finds."""

import json
from functools import cache
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

import itajax
from benchmarks import pairs_worlds
from benchmarks.harness import reference
from benchmarks.recovery import DESIGNS, SIZES
from benchmarks.studies import SEED, is_within, main, table
from benchmarks.worlds import Design
from itajax.analysis.search.result import Searched
from itajax.analysis.workflow import Procedure
from itajax.data.patterns import Patterns
from itajax.derivation.discovery.result import FIRM
from itajax.structures.known_pairs import KnownPairs


def searched(answers: Any) -> tuple[Searched, itajax.SurmiseRelation]:
    """Run the search of `analyze`, without its comparison. Also give the relation of `discover`."""
    patterns = Patterns.of(answers)
    procedure = Procedure(["discover"], None, 0, KnownPairs.of(patterns.items))
    derived = procedure.derived(patterns)
    return procedure.searched(patterns, derived), derived["discover"].result.relation


def judged(answers: np.ndarray, truth: np.ndarray) -> dict[str, Any]:
    result, discovered = searched(answers)
    relation = result.best.relation
    support = result.support[*relation.edge_positions.T]
    is_true = truth[*relation.edge_positions.T]
    direct = itajax.SurmiseRelation(truth).edge_positions
    return {
        "firm": np.sum(support >= FIRM),
        "firm and true": np.sum(is_true[support >= FIRM]),
        "tentative": np.sum(support < FIRM),
        "true": len(direct),
        "found": relation.matrix[*direct.T].sum(),
        "wrong": np.sum(relation.matrix != truth),
        "wrong by discover": np.sum(discovered.matrix != truth),
        "guessers": result.has_guessers,
        "out of time": result.is_rushed.any(),
        "stated": np.c_[support, is_true],
    }


def one_sample(kind: str, n_items: int, n: int, number: int) -> dict[str, Any]:
    world = pairs_worlds.draw(kind, n_items, n, SEED + number)
    return {"kind": kind, "n": n} | judged(*world)


def one_world(design: Design, n: int) -> dict[str, Any]:
    world = design.draw(n, SEED)
    return {"n": n, "states": design.states} | judged(world.answers, world.truth)


_results: list[pd.DataFrame] = []


def without_pairs() -> bool:
    """The share of samples without a firm pair, where there is no prerequisite"""
    sizes = product(pairs_worlds.WITHOUT_PAIRS, (12, 24), (300, 1_000, 3_000, 20_000), range(3))
    _results.append(samples := table(one_sample, sizes))
    samples["none"] = samples["firm"] == 0
    print(samples.groupby("kind")[["firm", "tentative", "guessers", "out of time"]].sum(), "\n")
    return is_within(samples.groupby("kind")["none"].mean(), 0.9, 1)


def mixed() -> bool:
    """True pairs beside testlets"""
    tasks = [*product(["mixed"], (24,), (1_000,), range(10))]
    tasks += product(["mixed"], (16, 24), (3_000,), range(20))
    _results.append(samples := table(one_sample, tasks))
    sums = samples.groupby("n")[["firm", "firm and true", "true", "found"]].sum()
    print(sums, "\n")
    is_precise = is_within(sums["firm and true"] / sums["firm"], 0.9, 1)
    return is_precise & is_within((sums["found"] / sums["true"]).loc[[3_000]], 0.8, 1)


def recovery() -> bool:
    """The wrong pairs in the worlds of the recovery study, over those of `discover`"""
    # Each design meets one of the sample sizes, so that each size has a quarter of them.
    sizes = np.random.default_rng(SEED).permuted(np.tile(SIZES, (len(DESIGNS) // 4, 1)), axis=1)
    _results.append(worlds := table(one_world, zip(DESIGNS, sizes.ravel().tolist(), strict=True)))
    columns = ["wrong", "wrong by discover", "firm", "firm and true"]
    print(worlds.groupby(["states", "n"])[columns].sum(), sums := worlds[columns].sum(), sep="\n")
    return sums["wrong"] <= 1.25 * sums["wrong by discover"]


def calibration() -> bool:
    """The stated support less the share of true pairs, over the studies that ran before this"""
    stated = pd.DataFrame(np.vstack(pd.concat(_results)["stated"]), columns=["support", "true"])
    bins = stated.groupby(pd.cut(stated["support"], [0.5, 0.6, 0.7, 0.8, 0.9, 0.99, 1]))
    print(bins.agg({"support": ["size", "mean"], "true": "mean"}), "\n")
    return is_within(bins["support"].mean() - bins["true"].mean(), -0.1, 0.1)


@cache
def real_sets() -> dict[str, itajax.Responses]:
    folder = reference("../classroom")
    names = json.loads((folder / "expected_prediction.json").read_text())
    return {x.split("/")[-1].split(".")[0]: itajax.read_responses(folder / x) for x in names}


def one_planting(name: str) -> dict[str, Any]:
    """Give three items a successor, which the abler learn more often. Flip 5% of all six."""
    rng = np.random.default_rng([SEED, *name.encode()])
    answers = real_sets()[name].to_numpy()
    share = np.nanmean(answers, axis=0)
    is_common = np.mean(~np.isnan(answers), axis=0) > 0.15
    parents = rng.choice(np.flatnonzero((share > 0.3) & (share < 0.85) & is_common), 3, False)
    ability = np.nansum(answers - share, axis=1) / (np.sum(~np.isnan(answers), axis=1) + 1)
    ability /= ability.std()
    learns = rng.logistic(size=(len(answers), 3)) < ability[:, None] + 0.5
    answers = np.c_[answers, answers[:, parents] * learns]
    children = answers.shape[1] - 3 + np.arange(3)
    columns = np.r_[parents, children]
    answers[:, columns] = np.abs(answers[:, columns] - (rng.random((len(answers), 6)) < 0.05))
    result, _ = searched(answers)
    order = result.best.relation.matrix
    is_found = order[parents, children] & ~order[children, parents]
    n_firm = np.sum(is_found & (result.support[parents, children] >= FIRM))
    return {"set": name, "n": len(answers), "found": is_found.sum(), "firm": n_firm}


def planted() -> bool:
    """Three nested pairs that are planted into each set of real answers"""
    print(sets := table(one_planting, [(name,) for name in real_sets()]), "\n")
    return is_within(pd.Series({"found": sets["found"].mean() / 3}), 0.9, 1)


def two_halves(name: str) -> dict[str, Any]:
    answers = np.random.default_rng(SEED).permutation(real_sets()[name].to_numpy())
    results = [searched(half)[0] for half in np.array_split(answers, 2)]
    first, second = ((x.support >= FIRM) & (x.support.T < FIRM) for x in results)
    counts = {
        "first": first,
        "second": second,
        "both": first & second,
        "reversed": first & second.T,
    }
    return {"set": name} | {key: flags.sum() for key, flags in counts.items()}


def halves() -> bool:
    """The firm pairs of two random halves of each real set"""
    print(sets := table(two_halves, [(name,) for name in real_sets()]), "\n")
    return not sets["reversed"].any()


if __name__ == "__main__":
    main(without_pairs, mixed, recovery, calibration, planted, halves)
