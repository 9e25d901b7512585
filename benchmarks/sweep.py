"""Times the public calls on several shapes and through each interface, to find the slow ones."""

import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import itajax
from benchmarks import simulated
from benchmarks.harness import command, timed

# Rows, topics of 20 items, and the share of missing answers
SHAPES = {
    "small": (300, 1, 0),
    "wide": (2_000, 15, 0),
    "tall": (300_000, 1, 0),
    "mostly missing": (10_000, 3, 0.85),
}


def row(shape: str, name: str, call: Callable[[], Any]) -> None:
    try:
        first, warm = timed(call).seconds, timed(call).seconds
    except itajax.InputError as refusal:
        print(f"| {shape} | {name} | refused: {str(refusal)[:40]}... | |", flush=True)
    else:
        print(f"| {shape} | {name} | {first:.3f} | {warm:.3f} |", flush=True)


def score_anew(model: Any, parts: Path) -> None:
    with TemporaryDirectory() as scores:
        itajax.score_parts(model, parts, scores)


def sweep(shape: str, folder: Path) -> None:
    n_rows, n_topics, missing = SHAPES[shape]
    model = simulated.curriculum(n_topics, seed=7)
    relation, frame = model.relation, model.simulate(n_rows).to_frame()
    frame = frame.mask(np.random.default_rng(0).random(frame.shape) < missing)
    frame.astype("Int8").to_csv(csv := folder / "a.csv", index=False)
    (folder / "parts").mkdir()
    frame.astype("Int8").to_parquet(parquet := folder / "parts" / "a.parquet")
    model.save(saved := folder / "model.json")
    relation.to_csv(pairs := folder / "relation.csv")
    array = frame.to_numpy()
    interfaces = {
        "array": lambda: array,
        "frame": lambda: frame,
        "CSV": partial(itajax.read_responses, csv),
        "Parquet": partial(itajax.read_responses, parquet),
    }
    for name, data in interfaces.items():
        for function in (itajax.contingency, itajax.ita, itajax.iita, itajax.discover, model.score):
            row(shape, f"{function.__name__}, {name}", lambda f=function, data=data: f(data()))
    fit = itajax.fit_slm(array, relation)
    needs = np.random.default_rng(0).random((array.shape[1], 6)).argsort(axis=1) < 2
    skills = itajax.SkillMap(needs, relation.items)
    calls = {
        "ca_decomposition": partial(itajax.ca_decomposition, relation, array),
        "diff": partial(itajax.diff, relation, array),
        "diff_test": lambda: itajax.diff_test(relation, itajax.ita(array).relation, array),
        "ca": partial(itajax.ca, relation, array),
        "diff_error": partial(itajax.diff_error, relation, array),
        "stability, 10": partial(itajax.stability, array, replicates=10),
        "next_item": partial(model.next_item, array),
        "simulate": lambda: model.simulate(n_rows).n_rows,
        "distance_to_states": partial(relation.distance_to_states, array),
        "fit_slm": partial(itajax.fit_slm, array, relation),
        "fit_blim, 5 passes": partial(
            itajax.fit_blim, array[:2_000], relation, starts=1, max_passes=5
        ),
        "summary of a fit": lambda: replace(fit).summary(),
        "goodness_of_fit, 4": partial(fit.goodness_of_fit, 4),
        "CRM.nearest": lambda: itajax.CRM(relation).nearest(np.nanmean(array, axis=0)),
        "standard_errors": lambda: replace(fit).standard_errors(),
        "pair_residuals": fit.pair_residuals,
        "pattern_residuals": fit.pattern_residuals,
        "compare_models": lambda: itajax.compare_models([replace(fit), replace(fit)]),
        "identifiability": partial(itajax.identifiability, relation),
        "read_relation, then its states": lambda: itajax.read_relation(pairs).structure(),
        "summary of a structure": lambda: itajax.read_relation(pairs).structure().summary(),
        "distances": lambda: relation.structure().distances(array),
        "load_model": partial(itajax.load_model, saved),
        "write": lambda: itajax.write(relation, folder / "relation.txt", "srbt"),
        "score_parts": partial(score_anew, model, parquet.parent),
        "draw": lambda: itajax.draw(relation).save(folder / "diagram.svg"),
        "plot_levels": lambda: itajax.plot_levels(itajax.ita(array)).save(folder / "levels.svg"),
        "plot_rates": lambda: itajax.plot_rates(fit).save(folder / "rates.svg"),
        "predict": partial(model.predict, array),
        "learn_next": lambda: model.score(array).learn_next,
        "scores as a frame": lambda: model.score(array).to_frame(),
        "item_fit": lambda: replace(fit).item_fit(),
        "accuracy": fit.accuracy,
        "refit": partial(itajax.fit_slm, array, start=fit.model),
        "simulate_tests, 200": partial(model.simulate_tests, 200),
        "warm_up": model.warm_up,
        "fit_slm, ability alone": partial(itajax.fit_slm, array, ability=True),
        "fit_blim, 6 skills": partial(itajax.fit_blim, array, skills),
        "fit_slm, 6 skills, ability": partial(itajax.fit_slm, array, skills, ability=True),
        "review, 6 skills": partial(itajax.review, skills, array),
        "review": partial(itajax.review, relation, array),
        "itajax analyze": partial(command, ["analyze", csv, "--out", folder / "analysis"]),
        "itajax fit": partial(command, ["fit", csv, pairs, "--kind", "relation", "--model", "slm"]),
        "itajax ita": partial(command, ["ita", csv]),
        "itajax discover": partial(command, ["discover", csv]),
        "itajax iita": partial(command, ["iita", csv]),
        "itajax check": partial(command, ["check", pairs, "--kind", "relation"]),
        "itajax score": partial(command, ["score", csv, saved, "--out", folder / "scores.csv"]),
        "itajax simulate": partial(
            command, ["simulate", saved, "-n", n_rows, "--out", folder / "b.csv"]
        ),
    }
    for name, call in calls.items():
        row(shape, name, call)


if __name__ == "__main__":
    print("| Shape | Call | First, s | Warm, s |\n|---|---|---|---|")
    for shape in sys.argv[1:] or SHAPES:
        with TemporaryDirectory() as folder:
            sweep(shape, Path(folder))
