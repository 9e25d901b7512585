"""`python -m benchmarks.experts [STUDY ...]` counts how often `review` is right."""

from itertools import product
from typing import Any

import numpy as np

import itajax
from benchmarks import worlds
from benchmarks.studies import SEED, is_within, main, table


def one_map(has_ability: bool, seed: int) -> dict[str, Any]:
    """The expert misses a fifth of the true pairs, turns two round, and adds six at random."""
    rng, m = np.random.default_rng([SEED, 3, seed]), 20
    order, (beta, eta) = worlds.curriculum(rng, m, 8, 2), rng.uniform(0.03, 0.15, (2, m))
    model = itajax.SLM(order, beta, eta, rng.uniform(0.6, 0.9, m))
    if has_ability:
        model = itajax.AbilitySLM(order, beta, eta, rng.uniform(0.8, 2, m), rng.normal(1.2, 0.7, m))
    true = rng.permutation(order.direct_pairs)
    n_missed, edges = len(true) // 5, np.eye(m, dtype=bool)
    edges[*true[n_missed + 2 :].T] = True
    unrelated = rng.permutation(np.argwhere(np.triu(~order.matrix)))
    for i, j in [*true[n_missed : n_missed + 2, ::-1], *unrelated[:6]]:
        edges[i, j] = not itajax.SurmiseRelation.closure(edges).matrix[j, i]
    found = itajax.review(itajax.SurmiseRelation.closure(edges), model.simulate(5_000, seed))
    counts = {"ability": has_ability}
    for (i, j), verdict in found.verdicts.items():
        kind = "true" if order.matrix[i, j] else "false"
        for key in (kind, f"{kind}, {verdict}"):
            counts[key] = counts.get(key, 0) + 1
    named = found.missing[["prerequisite", "item"]].to_numpy(int)
    return counts | {"named missing": len(named), "rightly": order.matrix[*named.T].sum()}


def maps() -> bool:
    """The verdicts on partly wrong maps of 20 items, with 5,000 respondents"""
    found = table(one_map, product((False, True), range(15))).groupby("ability").sum()
    print(found.T.sort_index().astype(int), end="\n\n")

    def count(*keys: str) -> Any:
        return found.reindex(columns=keys, fill_value=0).sum(axis=1)

    undecided = count("true, no evidence", "false, no evidence") / count("true", "false")
    wrong = count("true, contradicted") / count("true"), count("false, supported") / count("false")
    return (
        is_within(wrong[0], 0, 0.05) & is_within(wrong[1], 0, 0.05) & is_within(undecided, 0, 0.3)
    )


def skill_world(rng: np.random.Generator, has_ability: bool, pairs: list) -> Any:
    """Of 30 items, ten need one of the five skills, and the others two or three."""
    ranks = rng.random((20, 5)).argsort(axis=1)
    needs = np.vstack([np.eye(5), np.eye(5), ranks < rng.integers(2, 4, (20, 1))]) > 0
    skills, (beta, eta) = itajax.SkillMap(needs, relation=pairs), rng.uniform(0.05, 0.25, (2, 30))
    if not has_ability:
        return itajax.SLM(skills, beta, eta, rng.uniform(0.5, 0.8, 5))
    return itajax.AbilitySLM(skills, beta, eta, rng.uniform(1, 2, 5), rng.normal(0.5, 0.6, 5))


def one_q_matrix(has_ability: bool, n_wrong: int, seed: int) -> dict[str, Any]:
    rng = np.random.default_rng([SEED, 4, seed])
    model = skill_world(rng, has_ability, [])
    needs, wrong = model.units.given.needs.copy(), set()
    for item in rng.permutation(30)[:n_wrong].tolist():
        skill = int(rng.choice(np.flatnonzero(~needs[item] | (needs[item].sum() > 1))))
        needs[item, skill] ^= True
        wrong.add((item, skill))
    found = itajax.review(itajax.SkillMap(needs), model.simulate(2_000, seed))
    named = set(map(tuple, found.changes[["item", "skill"]].to_numpy(int).tolist()))
    counts = {"found": len(named & wrong), "false alarms": len(named - wrong)}
    return {
        "ability": has_ability,
        "wrong": n_wrong,
        "false pairs": len(found.prerequisites),
    } | counts


def q_matrices() -> bool:
    """The wrong cells that are found in maps of 30 items and 5 skills, with 2,000 respondents"""
    found = table(one_q_matrix, product((False, True), (3, 0), range(25)))
    print((means := found.groupby(["wrong", "ability"]).mean()), end="\n\n")
    return is_within(means["found"][3] / 3, 0.8, 1) & is_within(means["false alarms"], 0, 0.3)


def one_skill_order(has_ability: bool, seed: int) -> dict[str, Any]:
    pairs = [[(0, 1), (1, 2), (0, 3)], [(0, 1), (1, 2), (2, 3), (3, 4)], [(0, 2), (1, 2)]][seed % 3]
    model = skill_world(np.random.default_rng([SEED, 5, seed]), has_ability, pairs)
    truth = model.units.given
    found = itajax.review(itajax.SkillMap(truth.needs), model.simulate(2_000, seed)).suggested
    own, true = set(found.relation.pairs), set(truth.relation.pairs)
    return {
        "ability": has_ability,
        "true": len(true),
        "found": len(own & true),
        "false": len(own - true),
    }


def skill_orders() -> bool:
    """The true pairs of skills that are suggested, and the false ones"""
    print(
        found := table(one_skill_order, product((False, True), range(12))).groupby("ability").sum()
    )
    return is_within(found["false"] / found["found"], 0, 0.1)


if __name__ == "__main__":
    main(maps, q_matrices, skill_orders)
