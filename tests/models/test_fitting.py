import json

import numpy as np
import pandas as pd
import pytest

import itajax
from itajax import InputError
from itajax.models.fitting import expectation, ridge
from tests import naive_models as naive
from tests.samples import (
    FIRM_STATES,
    NINE_STATES,
    blim,
    counted,
    flat,
    ml_blim,
    simulated,
    structure_of,
)

MODEL = blim(FIRM_STATES)
STRUCTURE, DATA = MODEL.structure, simulated(MODEL, 800, missing=0.1)


def naive_log_likelihood(model, data, weights=1):
    return naive.log_likelihood(
        model.structure.states, model.beta, model.eta, model.pi, data, weights
    )


def test_simulated_parameters_are_recovered():
    fit = ml_blim(simulated(MODEL, 200_000, missing=0.2), STRUCTURE)
    assert fit.converged
    table = fit.standard_errors()
    assert table["se"].max() < 0.015
    assert np.all(abs(table["estimate"] - flat(MODEL)) < 3.5 * table["se"])


def test_the_reported_figures():
    data = simulated(MODEL, 800)
    fit, counts = ml_blim(data, STRUCTURE), np.unique(data, axis=0, return_counts=True)[1]
    assert fit.log_likelihood == pytest.approx(naive_log_likelihood(fit.model, data))
    assert fit.g2 == pytest.approx(2 * (counts @ np.log(counts / 800) - fit.log_likelihood))
    assert (fit.n, fit.n_parameters) == (800, 17)
    assert fit.aic == pytest.approx(34 - 2 * fit.log_likelihood)
    assert fit.bic == pytest.approx(17 * np.log(800) - 2 * fit.log_likelihood)
    assert json.loads(json.dumps(fit.to_dict(), allow_nan=False))["beta"] == fit.beta.tolist()


def test_gradients_and_em_agree_with_missing_answers_and_fractional_weights():
    weights = np.random.default_rng(0).uniform(0, 3, len(DATA))
    data = counted(DATA, weights)
    gradients, em = ml_blim(data, STRUCTURE), ml_blim(data, STRUCTURE, "em")
    assert gradients.converged and em.converged
    assert gradients.log_likelihood == pytest.approx(
        naive_log_likelihood(gradients.model, DATA, weights)
    )
    assert em.log_likelihood == pytest.approx(gradients.log_likelihood, abs=1e-4)
    np.testing.assert_allclose(gradients.to_frame(), em.to_frame(), atol=1e-3)


def test_order_batches_threads_and_whole_weights_change_nothing(small_batches, monkeypatch):
    frame = pd.DataFrame(DATA, columns=STRUCTURE.items)
    expected = ml_blim(itajax.Responses(frame, weights=[2] * 800, weight_kind="counts"), STRUCTURE)
    small_batches()
    monkeypatch.setattr(expectation, "CELLS_WORTH_A_THREAD", 100)
    found = ml_blim(pd.concat([frame, frame[::-1]]).iloc[:, ::-1], STRUCTURE)
    assert found.log_likelihood == pytest.approx(expected.log_likelihood, abs=1e-6)
    pd.testing.assert_frame_equal(found.to_frame(), expected.to_frame(), atol=1e-5)


def test_minimum_discrepancy_is_its_definition():
    data = DATA[~np.isnan(DATA).all(axis=1)]
    apart = (data[:, None] == ~STRUCTURE.states[None]).sum(axis=2)
    nearest = apart == apart.min(axis=1, keepdims=True)
    shares = nearest / nearest.sum(axis=1, keepdims=True)
    mastery, fit = shares @ STRUCTURE.states, ml_blim(DATA, STRUCTURE, "md")
    np.testing.assert_allclose(fit.pi, shares.mean(axis=0))
    np.testing.assert_allclose(
        fit.beta, (mastery * (data == 0)).sum(0) / (mastery * (data >= 0)).sum(0)
    )


@pytest.mark.parametrize("method", ["ml", "em", "md", "mdml"])
def test_fixed_and_tied_rates(method):
    fit = ml_blim(
        DATA, STRUCTURE, method, fixed_eta={"a": 0, "b": 0.25}, tied_beta=[["a", "c"], ["c", "f"]]
    )
    assert fit.eta[:2].tolist() == [0, 0.25]
    assert fit.beta[0] == fit.beta[2] == fit.beta[5] != fit.beta[1]
    assert (fit.n_parameters, fit.converged) == (13, True)
    assert fit.log_likelihood == pytest.approx(naive_log_likelihood(fit.model, DATA))


def test_with_all_rates_fixed_at_zero_pi_is_the_share_of_each_state():
    data = STRUCTURE.states.repeat([1, 2, 3, 4, 10, 0], axis=0)
    fit = ml_blim(data, STRUCTURE, fixed_beta=0, fixed_eta=0)
    np.testing.assert_allclose(fit.pi, np.array([1, 2, 3, 4, 10, 0]) / 20, atol=1e-5)
    assert "(fixed)" in fit.summary()


def test_priors_give_the_posterior_mode():
    fit = ml_blim(DATA[:60], STRUCTURE, beta_prior=(2, 12), eta_prior=(3, 9), pi_prior=2)

    def log_posterior(beta, eta, pi):
        prior = np.sum(np.log(beta) + 11 * np.log1p(-beta) + 2 * np.log(eta) + 8 * np.log1p(-eta))
        return (
            prior
            + np.log(pi).sum()
            + naive.log_likelihood(STRUCTURE.states, beta, eta, pi, DATA[:60])
        )

    for step in np.random.default_rng(0).normal(0, 1e-3, (30, 3, 6)):
        moved = fit.beta + step[0], fit.eta + step[1], fit.pi + step[2] - step[2].mean()
        assert log_posterior(*moved) < log_posterior(fit.beta, fit.eta, fit.pi)


@pytest.mark.parametrize("method", ["ml", "em"])
def test_an_unfinished_fit_says_so(method):
    fit = ml_blim(DATA, STRUCTURE, method, max_passes=3)
    assert (fit.converged, fit.status, fit.to_dict()["status"]) == (False, *["out_of_passes"] * 2)
    assert "did not converge" in fit.summary()
    with pytest.raises(InputError, match="did not converge"):
        fit.standard_errors()


def test_a_miskeyed_item_is_named():
    fit = ml_blim(np.where(np.arange(6) == 4, 1 - DATA, DATA), STRUCTURE)
    assert fit.suspect_items == ("e",)
    assert "miskeyed" in fit.summary()


@pytest.mark.slow
def test_constant_unanswered_and_lone_rows_give_no_nan():
    data = DATA.copy()
    data[:, 0], data[:, 4] = 1, np.nan
    for rows in (data, data[:1]):
        fit = ml_blim(rows, STRUCTURE)
        assert fit.converged
        assert "nan" not in fit.summary()
        assert fit.standard_errors().loc["beta[e]", "status"] == "unidentified"


@pytest.mark.parametrize("states", [NINE_STATES, ["", "a", "ab", "abc", "d", "ad", "abd", "abcd"]])
def test_the_ridge_is_settled_at_no_cost_wherever_the_search_ended(states):
    model = blim(states)
    data = simulated(model, 3000)
    fit = ml_blim(data, model.structure)
    rates, rules = np.r_[fit.beta, fit.eta], fit.problem.layout
    np.testing.assert_array_equal(fit.settled, model.graded_errors())
    for kind, loose in zip(rates.reshape(2, -1), fit.settled.reshape(2, -1), strict=True):
        assert np.all(kind[loose] <= kind[~loose].mean() + 1e-5)
        assert kind[loose].max() == pytest.approx(kind[~loose].mean(), abs=1e-5)
    pinned = {"fixed_beta": dict.fromkeys(model.structure.backward_graded, 0.01)}
    elsewhere = ml_blim(data, model.structure, fixed_eta={"a": 0.02}, **pinned)
    assert elsewhere.log_likelihood == pytest.approx(fit.log_likelihood, abs=1e-4)
    moved, _ = ridge.settle(elsewhere.model, rules, rates.reshape(2, -1) < 0, 3000)
    np.testing.assert_allclose(flat(moved), np.r_[rates, fit.pi], atol=1e-3)
    other_seed = ml_blim(data, model.structure, seed=5).model
    np.testing.assert_allclose(
        other_seed.score(data).mastery, fit.model.score(data).mastery, atol=1e-6
    )
    assert "* Not identified" in fit.summary()


def test_a_rate_stops_where_a_state_would_become_impossible():
    model = itajax.BLIM(
        structure_of(["", "a", "ab", "abc"]), 0.1, [0.01, 0.2, 0.2], [0.5, 0.01, 0.2, 0.29]
    )
    patterns = naive.all_sets(3)
    weights = 1e4 * naive.joint(
        model.structure.states, model.beta, model.eta, model.pi, patterns
    ).sum(1)
    fit = ml_blim(counted(patterns, weights), model.structure, fixed_beta=0.1)
    assert fit.g2 == pytest.approx(0, abs=1e-3)
    assert fit.pi[1] == pytest.approx(0, abs=1e-5)
    assert fit.eta[0] == pytest.approx((0.5 * 0.01 + 0.01 * 0.9) / 0.51, abs=1e-3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "newton"}, "one of map, ml, em, md, mdml"),
        ({"starts": 0}, "whole number of 1 or more"),
        ({"fixed_beta": {"z": 0.1}}, "Unknown items: z"),
        ({"fixed_beta": {"a": None}}, "between 0 and 1"),
        ({"pi_prior": "x"}, "at least 1"),
        ({"fixed_beta": 2}, "between 0 and 1"),
        ({"fixed_eta": {"a": 0.1, "b": 0.2}, "tied_eta": True}, "different values"),
        ({"beta_prior": (0.5, 0.5)}, "at least 1"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(InputError, match=message):
        ml_blim(DATA, STRUCTURE, **options)


def test_mismatched_items_are_listed():
    with pytest.raises(InputError, match=r"Only in the structure: f\. Only in the data: z\."):
        ml_blim(pd.DataFrame(DATA, columns=list("abcdez")), STRUCTURE)


@pytest.mark.slow
@pytest.mark.parametrize("case", range(7))
def test_reference_fits(reference, case):
    expected = json.loads((reference / "expected_blim.json").read_text())[case]
    data = itajax.read_responses(reference / expected["data"])
    structure = itajax.read_structure(reference / expected["states"])
    fit = ml_blim(data, structure)
    assert fit.converged
    assert fit.log_likelihood >= expected["ML"]["log_likelihood"] - 1e-3
    assert fit.n_parameters == expected["n_parameters"]
    assert structure.distances(data).fit == pytest.approx(expected["mean_discrepancy"])
    for method in ("MD", "MDML"):
        fit, wanted = ml_blim(data, structure, method), expected[method]
        assert (fit.log_likelihood, fit.g2) == pytest.approx(
            (wanted["log_likelihood"], wanted["G2"]), abs=1e-4
        )
        for name in ("beta", "eta", "pi"):
            np.testing.assert_allclose(getattr(fit, name), wanted[name], atol=1e-4)


def test_reference_constrained_fits(reference):
    expected = json.loads((reference / "expected_blim.json").read_text())[0]
    data = itajax.read_responses(reference / expected["data"])
    structure = itajax.read_structure(reference / expected["states"])
    for key, options, identified in [
        ("ML_one_beta_one_eta", {"tied_beta": True, "tied_eta": True}, 5),
        ("ML_eta_a_b_fixed_at_0", {"fixed_eta": {"a": 0, "b": 0}}, 3),
    ]:
        fit, wanted = ml_blim(data, structure, **options), expected[key]
        assert fit.log_likelihood == pytest.approx(wanted["log_likelihood"], abs=1e-3)
        np.testing.assert_allclose(fit.eta, wanted["eta"], atol=1e-4)
        np.testing.assert_allclose(
            fit.beta[:identified], np.resize(wanted["beta"], identified), atol=1e-4
        )


def test_a_ridge_that_only_unused_states_would_block_is_settled_too():
    structure = structure_of(["", "a", "ab", "abc", "abcd", "abcde", "cd"])
    truth = itajax.BLIM(structure, 0.1, 0.1, [0.2, 0.2, 0.2, 0.1, 0.1, 0.2, 0])
    patterns = naive.all_sets(5)
    weights = 1e3 * naive.joint(structure.states, truth.beta, truth.eta, truth.pi, patterns).sum(1)
    weights[(patterns == [0, 0, 1, 1, 0]).all(axis=1)] = 0
    fit = ml_blim(counted(patterns, weights), structure)
    assert "a" not in structure.forward_graded
    assert fit.settled[1, 0]
    assert fit.eta[0] == pytest.approx(fit.eta[1:].mean(), abs=1e-4)


def test_answers_that_fixed_rates_rule_out_are_refused():
    with pytest.raises(InputError, match="impossible with the rates"):
        ml_blim(DATA, STRUCTURE, fixed_beta=0, fixed_eta=0)
