"""What the default fits state about new learners, and what they notice about items."""

import pickle

import numpy as np
import pandas as pd
import pytest

import itajax
from itajax import InputError
from itajax.models.inference.margins import Predicted
from itajax.models.parameters.blocks import Pooled
from itajax.models.parameters.transforms import RATE
from tests.samples import blim, simulated

PAIRS = [(0, 1), (0, 2), (1, 3), (2, 3), (2, 4), (4, 5), (3, 6), (5, 7), (6, 8), (7, 9)]
ORDER = itajax.SurmiseRelation.from_pairs(PAIRS, range(10))
TRUTH = itajax.SLM(ORDER, 0.1, 0.12, 0.8)
DATA = TRUTH.simulate(500).to_numpy()


@pytest.fixture(scope="module")
def fit():
    return itajax.fit_slm(DATA, ORDER, 1)


def test_stated_chances_hold_with_many_states_and_few_respondents():
    order = itajax.SurmiseRelation.from_pairs([(0, 1), (2, 3), (2, 4), (5, 6)], range(10))
    truth = itajax.BLIM(
        order, 0.1, 0.1, np.random.default_rng(0).dirichlet(np.ones(order.n_states))
    )
    answers, states = truth.simulate(3000, 1, return_states=True)
    scores = itajax.fit_blim(truth.simulate(500), order, starts=1).model.score(answers)
    is_right = (scores.state == states).all(axis=1)
    assert scores.probability.mean() == pytest.approx(is_right.mean(), abs=0.05)
    assert np.mean((scores.probability > 0.99) & ~is_right) < 0.002


def test_smoothing_fades_and_leaves_the_criteria_to_the_maximum():
    model = blim()
    data = simulated(model, 50_000)
    smoothed, plain = (itajax.fit_blim(data, model.structure, k, 1) for k in ("map", "ml"))
    assert 0 <= plain.log_likelihood - smoothed.log_likelihood < 0.5
    assert (smoothed.aic, smoothed.g2) == pytest.approx((plain.aic, plain.g2), abs=0.01)
    assert "by smoothed maximum likelihood" in smoothed.summary()


def test_the_pooled_priors_derivatives():
    prior, x = Pooled(np.array([9, 9, 0]), 0.2, 3).pseudo_counts, np.array([0.05, 0.3, 0.6])
    up, down = (RATE.prior(x + sign * 1e-6 * np.eye(3), prior) for sign in (1, -1))
    np.testing.assert_allclose(
        (up.density - down.density) / 2e-6, RATE.prior(x, prior).gradient, rtol=1e-5
    )
    curvature = (down.gradient - up.gradient) / 2e-6
    np.testing.assert_allclose(curvature, RATE.prior_curvature(x, prior), rtol=1e-5, atol=1e-6)


def test_predicted_margins_are_sums_over_the_states():
    model = TRUTH.to_blim()
    right = np.where(model.structure.states, 1 - model.beta, model.eta)
    both = (right.T * model.pi) @ right
    np.fill_diagonal(both, model.pi @ right)
    np.testing.assert_allclose(Predicted.of(TRUTH).both, both)


@pytest.mark.slow
def test_the_test_of_fit_tells_the_true_structure_from_a_shuffled_one(fit):
    true, shuffled = (
        fit.goodness_of_fit(24),
        itajax.fit_slm(DATA[:, ::-1], ORDER, 1).goodness_of_fit(24),
    )
    assert true.p_value > 0.05 > 0.001 > shuffled.p_value
    assert true.srmsr == pytest.approx(true.srmsr_by_chance, rel=0.3)
    assert "fits poorly" in shuffled.summary()


@pytest.mark.slow
def test_ecpe_against_cdm(reference):
    data, folder = itajax.read_responses(reference / "ecpe.csv"), reference.parent / "classroom"
    states = itajax.read_structure(folder / "ecpe.skills.csv", "skills")
    mixed = itajax.KnowledgeStructure(
        np.random.default_rng(0).permutation(states.states.T).T, states.items
    )
    true, shuffled = (
        itajax.fit_blim(data, x, "ml", 1).goodness_of_fit(12) for x in (states, mixed)
    )
    assert (true.srmsr, true.srmsr_by_chance) == pytest.approx((0.0334, 0.017), abs=1e-3)
    assert shuffled.p_value < 0.001
    assert shuffled.srmsr > true.srmsr


def test_item_fit_names_each_kind_of_fault(fit):
    assert set(fit.item_fit().verdict) == {"sound"}
    faulty = DATA.copy()
    faulty[:, 3], faulty[12:, 8] = 1 - faulty[:, 3], np.nan
    faulty[:, 9] = np.random.default_rng(5).random(500) < 0.4
    found = itajax.fit_slm(faulty, ORDER, 1).item_fit()
    assert found.miskeyed == (3,)
    assert list(found.verdict[8:]) == ["too few answers", "uninformative"]


def test_person_fit_and_accuracy(fit):
    answers, states = TRUTH.simulate(3000, 1, return_states=True)
    scores, accuracy = fit.model.score(answers), fit.accuracy()
    assert np.mean(scores.person_fit < 0.05) == pytest.approx(0.05, abs=0.02)
    assert fit.model.score(np.array([0] * 5 + [1] * 5)).person_fit < 0.01
    assert accuracy.state == pytest.approx((scores.state == states).all(axis=1).mean(), abs=0.05)
    np.testing.assert_allclose(
        accuracy.by_item, ((scores.mastery > 0.5) == states).mean(0), atol=0.04
    )
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(scores)).person_fit, scores.person_fit)


def test_numbers_are_names_and_absent_items_are_unanswered():
    table = pd.DataFrame(DATA[:20]).rename(columns=str)
    np.testing.assert_array_equal(
        TRUTH.score(table.iloc[:, ::-1]).mastery, TRUTH.score(DATA[:20]).mastery
    )
    some = TRUTH.score(table[["7", "2"]])
    expected = TRUTH.score(np.where(np.isin(range(10), [2, 7]), DATA[:20], np.nan))
    np.testing.assert_array_equal(some.mastery, expected.mastery)
    assert "lack 8 items" in " ".join(some.summary().split())
    with pytest.raises(InputError, match=r"Only in the data: 77.*skip_unknown=True"):
        TRUTH.score(more := table[["7", "2"]].assign(**{"77": 1}))
    np.testing.assert_array_equal(TRUTH.score(more, skip_unknown=True).mastery, some.mastery)
