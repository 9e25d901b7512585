"""`python -m benchmarks.calibration [STUDY ...]` checks that stated chances hold in simulations.

Each study prints its figures, and the command fails if one misses its target.
"""

from functools import cache
from itertools import product
from typing import Any

import numpy as np

import itajax
from benchmarks import simulated, worlds
from benchmarks.studies import SEED, is_within, main, table

FITS = {"BLIM": itajax.fit_blim, "SLM": itajax.fit_slm}


@cache
def order_of(m: int) -> itajax.SurmiseRelation:
    n_states = {8: 40, 10: 320, 12: 60, 20: 500, 30: 1_500}.get(m)
    return (
        simulated.sparse_order(m, n_states, m)
        if n_states
        else simulated.curriculum(m // 20).relation
    )


def drawn_model(rng: np.random.Generator, kind: str, m: int, most: float = 0.15) -> Any:
    order, (beta, eta) = order_of(m), rng.uniform(0.03, most, (2, m))
    if kind == "BLIM":
        return itajax.BLIM(order, beta, eta, rng.dirichlet(np.ones(order.n_states)))
    if kind == "SLM":
        return itajax.SLM(order, beta, eta, rng.uniform(0.6, 0.95, m))
    return itajax.AbilitySLM(order, beta, eta, rng.uniform(0.8, 2.2, m), rng.normal(1.5, 0.7, m))


def one_score(m: int, fitted: str, truth: str, n: int, seed: int) -> dict[str, Any]:
    rng = np.random.default_rng([SEED, m, n, seed])
    model = drawn_model(rng, truth, m, (0.15, 0.25)[seed % 2])
    data, options = model.simulate(n, seed), {"ability": True} if fitted == "ability" else {}
    fit = FITS.get(fitted, itajax.fit_slm)(data, order_of(m), starts=1, **options)
    answers, states = model.simulate(2_000, SEED + seed, return_states=True)
    scores = fit.model.score(answers)
    is_right = (scores.state == states).all(axis=1)
    return {"items": m, "fit": f"{fitted} on {truth}", "n": n} | {
        "excess": scores.probability.mean() - is_right.mean(),
        "sure and wrong": np.mean((scores.probability > 0.99) & ~is_right),
    }


def scores() -> bool:
    """The stated probability of the likeliest state, less the share of those that are right"""
    kinds = [("BLIM", truth) for truth in ("BLIM", "SLM", "ability")]
    kinds += [("SLM", "SLM"), ("ability", "SLM"), ("ability", "ability")]
    tasks = product((8, 10, 20, 30), kinds, (60, 500, 5_000), range(4))
    found = table(one_score, ((m, *kind, n, seed) for m, kind, n, seed in tasks))
    cells = found.groupby(["fit", "items", "n"]).mean()
    print(cells["excess"].unstack().round(3), end="\n\n")
    over_structures = cells["excess"].groupby(["fit", "n"]).mean().unstack()
    is_seldom_wrong = is_within(cells["sure and wrong"].groupby("fit").max(), 0, 0.002)
    return is_within(over_structures, -0.05, 0.05) and is_seldom_wrong


def weighted(answers: Any, sigma: float, seed: int) -> itajax.Responses:
    weights = np.random.default_rng([SEED, seed]).lognormal(0, sigma, len(answers))
    return itajax.Responses(answers, weights=weights if sigma else None)


def one_inference(kind: str, m: int, n: int, sigma: float, seed: int) -> dict[str, Any]:
    model = drawn_model(np.random.default_rng([SEED, m, seed]), kind, m)
    data = weighted(model.simulate(n, seed).to_numpy(), sigma, seed)
    fit = FITS[kind](data, order_of(m), starts=1)
    found = {"case": f"{kind}, {m} items, n = {n}, σ = {sigma}"}
    found["rejected"] = fit.goodness_of_fit(24).p_value <= 0.05
    if m <= 12:
        rates, truth = fit.standard_errors()[: 2 * m], np.r_[model.beta, model.eta]
        is_inside = (rates["low"] <= truth) & (truth <= rates["high"])
        found["covered"] = is_inside[rates["status"] == "estimated"].mean()
    return found


def inference() -> bool:
    """The shares of 95% intervals that cover, and of true models that the test rejects at 5%"""
    cases = [("SLM", 12, 1_000, sigma) for sigma in (0, 0.7, 1.2)]
    cases += [
        ("BLIM", 12, 1_000, 0),
        ("SLM", 10, 500, 0),
        ("SLM", 30, 500, 0),
        ("SLM", 100, 500, 0),
    ]
    found = table(one_inference, ((*case, seed) for case in cases for seed in range(100)))
    cells = found.groupby("case").mean()
    return is_within(cells["covered"].dropna(), 0.92, 0.98) & is_within(
        cells["rejected"], 0.02, 0.09
    )


def one_shuffle(seed: int) -> dict[str, Any]:
    rng, order = np.random.default_rng([SEED, seed]), order_of(30)
    data = itajax.SLM(order, 0.2, 0.3, rng.uniform(0.6, 0.95, 30)).simulate(1_000, seed).to_numpy()
    fit = itajax.fit_slm(data[:, rng.permutation(30)], order, 1)
    return {"rejected": fit.goodness_of_fit(24).p_value <= 0.05}


def power() -> bool:
    """The share of structures with shuffled items that the test rejects"""
    return is_within(table(one_shuffle, zip(range(40))).mean(), 0.95, 1)


def one_without_pairs(sigma: float, seed: int) -> dict[str, Any]:
    rng = np.random.default_rng([SEED, 1, seed])
    data = weighted(rng.random((1_000, 12)) < rng.uniform(0.2, 0.8, 12), sigma, seed)
    methods = itajax.discover, itajax.iita, itajax.analyze
    return {"σ": sigma} | {f.__name__: not f(data).relation.n_pairs for f in methods}


def weights() -> bool:
    """The share of samples of independent items, with survey weights, that get no pair"""
    found = table(one_without_pairs, product([1.2], range(50)))
    return is_within(found.groupby("σ").mean(), 0.9, 1)


def one_diagnosis(kind: str, seed: int) -> dict[str, Any]:
    rng = np.random.default_rng([SEED, 2, seed])
    model, flipped = drawn_model(rng, kind, 20), rng.integers(20)
    answers, new = (model.simulate(500, 2 * seed + k).to_numpy() for k in range(2))
    new[250:][rng.random((250, 20)) < 0.3] = np.nan
    sound = itajax.fit_slm(answers, order_of(20), 1, ability=kind == "ability")
    answers[:, flipped] = 1 - answers[:, flipped]
    named = itajax.fit_slm(answers, order_of(20), 1).item_fit().miskeyed
    return {
        "truth": kind,
        "flipped item named": model.items[flipped] in named,
        "sound item named": bool(set(named) - {model.items[flipped]} or sound.item_fit().miskeyed),
        "sound learners": np.mean(sound.model.score(new).person_fit < 0.05),
        "random learners": np.mean(
            sound.model.score(rng.random((200, 20)) < 0.5).person_fit < 0.05
        ),
    }


def diagnostics() -> bool:
    """The shares of samples in which an item is named as miskeyed, and of learners flagged"""
    found = table(one_diagnosis, product(("SLM", "ability"), range(60))).groupby("truth").mean()
    targets = [(0.95, 1), (0, 0.05), (0.03, 0.07), (0.5, 1)]
    are_met = [is_within(found[[k]], *ends) for k, ends in zip(found, targets, strict=True)]
    return all(are_met)


def one_curriculum(m: int, n: int, least: int) -> dict[str, Any]:
    order = worlds.curriculum(np.random.default_rng([SEED, m, n, least]), m, 10, 2, least)
    found = itajax.discover(itajax.SLM(order, 0.08, 0.08, 0.93).simulate(n))
    is_firm = (found.confidence > 0.9) & ~np.eye(m, dtype=bool)
    wrong = np.sum(found.relation.matrix != order.matrix)
    return {"items": m, "n": n, "least": least, "wrong": wrong} | {
        "false above 0.9": np.mean(~order.matrix[is_firm]),
        "wrong / expected": wrong / sum(found.expected_errors),
    }


def curricula() -> bool:
    """`discover` on long curricula whose items are nearly always learnt"""
    sizes = (90, 3_000), (180, 3_000), (300, 3_000), (300, 30_000)
    found = table(one_curriculum, ((*size, least) for size in sizes for least in (0, 1)))
    found = found.set_index(["items", "n", "least", "wrong"])
    return is_within(found.iloc[:, :1], 0, 0.1) & is_within(found.iloc[:, 1:], 0.5, 2)


if __name__ == "__main__":
    main(scores, inference, power, weights, diagnostics, curricula)
