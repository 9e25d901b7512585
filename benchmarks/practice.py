"""`python -m benchmarks.practice [STUDY ...]` judges tracing on real and on simulated logs."""

import numpy as np
import pandas as pd

import itajax
from benchmarks import practice_worlds
from benchmarks.harness import reference
from benchmarks.studies import SEED, is_within, main
from itajax.analysis.tracing.holdout import area_under_curve, miscalibration

# The AUC of the best logistic model of Gervet et al. (2020), on these splits
LOGISTIC = {"assist09": 0.768, "statics": 0.826, "assist15": 0.704, "assist17": 0.738}
PLAIN = {"ability": False, "forgetting": False, "item_effects": False}


def public_log(name: str) -> list[pd.DataFrame]:
    return [pd.read_csv(reference(f"../practice/{name}.{x}.csv.gz")) for x in ("train", "test")]


def prediction() -> bool:
    """Each test attempt of four public logs, predicted from that learner's earlier ones"""
    rows = {}
    for name in LOGISTIC:
        training, test = public_log(name)
        is_right = test["correct"].to_numpy() == 1
        chances, plain = (
            itajax.fit_tracing(training, **options).model.predict(test) for options in ({}, PLAIN)
        )
        rows[name] = {
            "auc": area_under_curve(chances, is_right),
            "log loss": -np.log(np.where(is_right, chances, 1 - chances)).mean(),
            "off by": miscalibration(chances, is_right),
            "plain auc": area_under_curve(plain, is_right),
        }
    table = pd.DataFrame(rows).T
    print(table.round(4), table.mean().round(4), sep="\n")
    is_ahead = is_within(table["auc"] - pd.Series(LOGISTIC), 0.005, 1)
    return is_ahead and table["auc"].mean() >= 0.777 and table["off by"].max() <= 0.02


def recovery() -> bool:
    """The default fit to 3,000 simulated learners, and the stated mastery of 1,000 others"""
    rows = {}
    for kind in practice_worlds.KINDS:
        log, is_mastered, truth = practice_worlds.simulate(kind, 4_000, 120, 20, SEED)
        is_test = (log["learner"] >= 3_000).to_numpy()
        model = itajax.fit_tracing(log[~is_test]).model
        history = model.history(log[is_test])
        rows[kind] = (model.to_frame() - truth).abs().mean().to_dict() | {
            "start slope": float(model.mean["start_ability"]),
            "learn slope": float(model.mean["learn_ability"]),
            "mastery off by": miscalibration(history["mastery"].to_numpy(), is_mastered[is_test]),
            "answers off by": miscalibration(
                history["p_right"].to_numpy(), log["correct"][is_test]
            ),
        }
    print((table := pd.DataFrame(rows).T).round(3).to_string())
    return bool(table["mastery off by"][:3].max() <= 0.03)


if __name__ == "__main__":
    main(prediction, recovery)
