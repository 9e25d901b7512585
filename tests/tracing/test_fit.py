"""Fits to simulated and to public logs."""

import jax
import numpy as np
import pandas as pd
import pytest

import itajax
from benchmarks.practice_worlds import simulate
from itajax.analysis.tracing.holdout import area_under_curve, miscalibration

PLAIN = {"ability": False, "forgetting": False, "item_effects": False}


def test_plain_maximum_likelihood_recovers_the_chances_and_is_a_maximum():
    log, _, truth = simulate("plain", 1_500, 20, 3)
    fit = itajax.fit_tracing(log, method="ml", **PLAIN)
    assert fit.converged
    assert fit.model.describe() == "Plain tracing model: 3 skills"
    assert (fit.to_frame() - truth).abs().max().max() < 0.04
    true = itajax.TracingModel.from_chances(truth.index, **truth.drop(columns="forget"))
    assert 0 < fit.log_likelihood - true.score(log).log_likelihood.sum() < 16


@pytest.mark.slow
def test_the_full_model_is_recovered_and_its_mastery_is_calibrated(optimised):
    log, is_mastered, truth = simulate("stopping", 2_000, 100, 10)
    model = itajax.fit_tracing(log).model
    assert (model.to_frame() - truth).abs().mean().max() < 0.04
    weights = [float(model.mean[x]) for x in ("start_ability", "learn_ability", "forget_elsewhere")]
    assert weights == pytest.approx([1, 0.6, 0.8], abs=0.2)
    assert miscalibration(model.history(log)["mastery"].to_numpy(), is_mastered) < 0.03


@pytest.mark.slow
def test_a_public_log_is_predicted_better_than_by_the_best_logistic_model(reference, optimised):
    paths = (reference / f"../practice/assist09.{x}.csv.gz" for x in ("train", "test"))
    training, test = map(pd.read_csv, paths)
    model = itajax.fit_tracing(training).model
    chances = model.predict(test)
    is_right = test["correct"].to_numpy() == 1
    assert area_under_curve(chances, is_right) > 0.78
    assert miscalibration(chances, is_right) < 0.02
    ten_right = test.groupby(["user_id", "skill_id"])["correct"].transform(
        lambda answers: answers.shift().rolling(10).sum()
    )
    assert model.history(test)["mastery"][ten_right == 10].median() > 0.95


@pytest.mark.parametrize("answers", [[1], [0] * 5, [1] * 300])
def test_a_tiny_or_constant_log_gives_sound_scores(answers):
    log = pd.DataFrame({"learner": "x", "skill": "a", "correct": answers})
    fit = itajax.fit_tracing(log, **PLAIN)
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(fit.model))
    assert (fit.model.score(log).to_frame()["mastery"].item() > 0.5) == answers[0]


def test_the_area_under_the_curve_counts_ties_as_halves():
    chances = np.array([0.2, 0.5, 0.5, 0.9])
    assert area_under_curve(chances, np.array([False, False, True, True])) == 3.5 / 4
