"""`python -m benchmarks.prediction` judges `analyze` on held-out respondents of real data sets.

The gain is 0 for independent items and 1 for the two-parameter logistic model.
"""

import json
import sys
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import mannwhitneyu

import itajax
from benchmarks.harness import reference

SEEDS, HIDDEN = (0, 1001, 1002, 1003), 0.2


def logistic_model(training: np.ndarray) -> Any:
    """The two-parameter logistic model, lightly regularised."""
    options = {"fixed_beta": 0, "fixed_eta": 0, "slope_prior": 1.5, "intercept_prior": 5}
    return itajax.fit_slm(training, None, 1, ability=True, **options).model


def area_under_curve(model: Any, test: np.ndarray, seed: int) -> float:
    """Hide some answers, and rank them by what the others predict."""
    hidden = (np.random.default_rng([seed, 1]).random(test.shape) < HIDDEN) & ~np.isnan(test)
    chances, is_right = model.predict(np.where(hidden, np.nan, test))[hidden], test[hidden] == 1
    wins = mannwhitneyu(chances[is_right], chances[~is_right]).statistic
    return wins / is_right.sum() / (~is_right).sum()


def one_split(answers: np.ndarray, seed: int, given: dict[str, float]) -> dict[str, float]:
    """The first split takes its two baselines as `given`."""
    order = np.random.default_rng(seed).permutation(len(answers))
    training, test = np.split(answers[order], [2 * len(answers) // 3])
    models = itajax.analyze(training).model, logistic_model(training)
    ours, logistic = (model.score(test).log_likelihood.mean() for model in models)
    shares = (np.nansum(training, axis=0) + 0.5) / (np.sum(~np.isnan(training), axis=0) + 1)
    independent = np.nansum(test * np.log(shares) + (1 - test) * np.log1p(-shares)) / len(test)
    if not seed:
        independent, logistic = given["independent"], given["two_parameter_logistic"]
    areas = (area_under_curve(model, test, seed) for model in models)
    gain = (ours - independent) / (logistic - independent)
    return dict(zip(("gain", "auc", "logistic auc"), map(float, (gain, *areas)), strict=True))


def main() -> bool:
    """The first split is the reference's. The other seeds served no development."""
    folder, rows = reference("../classroom"), {}
    for name, given in json.loads((folder / "expected_prediction.json").read_text()).items():
        answers = itajax.read_responses(folder / name).to_numpy()
        splits = pd.DataFrame([one_split(answers, seed, given) for seed in SEEDS])
        first, others = splits["gain"][0], splits["gain"][1:]
        row = {"first": first, "others": others.mean(), "least": others.min()}
        row |= splits[["auc", "logistic auc"]].mean().to_dict()
        rows[name.split("/")[-1].split(".")[0]] = row
        print(name, row, file=sys.stderr, flush=True)
    table = pd.DataFrame.from_dict(rows, orient="index")
    print(table.round(3).to_string(), table.mean(numeric_only=True).round(3).to_string(), sep="\n")
    return table["first"].mean() >= 1.12 and table["first"].min() >= 0.97


if __name__ == "__main__":
    sys.exit(not main())
