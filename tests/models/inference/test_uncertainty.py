import numpy as np
import pandas as pd
import pytest

import itajax
from itajax import InputError
from itajax.models.inference import bootstrap
from tests import naive_models as naive
from tests.samples import FIRM_STATES, NINE_STATES, blim, ml_blim, simulated, structure_of

MODEL = blim(FIRM_STATES)
DATA = simulated(MODEL, 3000)


@pytest.fixture(scope="module")
def fit():
    return ml_blim(DATA, MODEL.structure)


def test_errors_are_those_of_the_numerical_hessian(fit):
    patterns, counts = np.unique(DATA, axis=0, return_counts=True)

    def value(theta):
        pi = np.r_[1 - theta[12:].sum(), theta[12:]]
        return naive.log_likelihood(
            MODEL.structure.states, theta[:6], theta[6:12], pi, patterns, counts
        )

    theta, steps = np.r_[fit.beta, fit.eta, fit.pi[1:]], 1e-4 * np.eye(17)
    signs = [(1, 1), (1, -1), (-1, 1), (-1, -1)]
    hessian = [
        [sum(s * t * value(theta + s * a + t * b) for s, t in signs) for a in steps] for b in steps
    ]
    expected = np.sqrt(np.linalg.inv(np.array(hessian) / -4e-8).diagonal())
    table = fit.standard_errors()
    np.testing.assert_allclose(table["se"].drop("pi[]"), expected, rtol=1e-3)
    for end in ("low", "high"):  # Wilson's ends are 1.96 of their own standard errors away.
        own = table["se"] * np.sqrt(
            table[end] * (1 - table[end]) / table["estimate"] / (1 - table["estimate"])
        )
        np.testing.assert_allclose(abs(table[end] - table["estimate"]), 1.959964 * own, rtol=1e-6)


def test_the_bootstrap_agrees_and_is_seeded(fit):
    table = fit.standard_errors("bootstrap", replicates=400)
    np.testing.assert_allclose(table["se"], fit.standard_errors()["se"], rtol=0.2)
    pd.testing.assert_frame_equal(table, fit.standard_errors("bootstrap", replicates=400))


@pytest.mark.parametrize("method", ["information", "bootstrap"])
def test_no_false_precision(method):
    model = blim(NINE_STATES)
    data = simulated(model, 2000)
    data[(data[:, 0] == 0) | (data[:, 1] == 0), 2] = 0  # Nobody guesses c.
    table = ml_blim(data, model.structure, fixed_eta={"b": 0.1}).standard_errors(
        method, replicates=20
    )
    status = table["status"]
    marks = {
        "beta[d]": "unidentified",
        "eta[a]": "unidentified",
        "eta[b]": "fixed",
        "eta[c]": "boundary",
    }
    assert status[list(marks)].to_dict() == marks
    assert "estimated" in set(status)
    assert table[["se", "low", "high"]].notna().eq(status == "estimated", axis=0).all(axis=None)


def test_identified_errors_do_not_depend_on_the_point_of_the_ridge():
    model = blim(NINE_STATES)
    data = simulated(model, 20_000)
    free = ml_blim(data, model.structure).standard_errors()[:10]
    pinned = ml_blim(data, model.structure, fixed_eta={"a": 0, "b": 0}, fixed_beta={"d": 0, "e": 0})
    assert free["se"].count() == 6
    np.testing.assert_allclose(free["se"], pinned.standard_errors()["se"][:10], rtol=0.01)


def test_minimum_discrepancy_needs_the_bootstrap():
    fit = ml_blim(DATA, MODEL.structure, "md")
    assert fit.standard_errors("bootstrap", replicates=20)["se"].between(1e-4, 0.05).all()
    with pytest.raises(InputError, match="Use the bootstrap"):
        fit.standard_errors()


@pytest.mark.exhaustive
def test_the_true_model_passes_and_a_wrong_one_fails(fit):
    assert fit.goodness_of_fit(200).p_value > 0.05
    wrong = ml_blim(DATA, structure_of(["", "ab", "abcd", "abcdef"])).goodness_of_fit(99)
    assert (wrong.p_value, wrong.n_unconverged) == (0.01, 0)


@pytest.mark.exhaustive
def test_chi_square_only_on_dense_complete_tables():
    model = blim(NINE_STATES)
    dense = ml_blim(simulated(model, 50_000), model.structure).goodness_of_fit(400)
    assert dense.df == 31 - 14
    assert dense.chi_square_p_value == pytest.approx(dense.p_value, abs=0.1)
    for data in (simulated(model, 150), simulated(model, 50_000, missing=0.01)):
        assert ml_blim(data, model.structure).goodness_of_fit(0).chi_square_p_value is None


def test_replicates_keep_the_missing_cells():
    fit = ml_blim(simulated(MODEL, 300, missing=0.3), MODEL.structure)

    def booklets(patterns):
        return (
            pd.Series(patterns.weights)
            .groupby(list(map(bytes, patterns.codes == 2)))
            .sum()
            .to_dict()
        )

    for replicate in next(bootstrap.simulated_replicates(fit, 3, 0)):
        assert booklets(replicate) == booklets(fit.patterns)


def test_shares_count_as_their_rows():
    shares = ml_blim(itajax.Responses(DATA, weights=np.full(3000, 0.1)), MODEL.structure)
    expected = ml_blim(DATA, MODEL.structure).standard_errors()["se"]
    np.testing.assert_allclose(shares.standard_errors()["se"], expected, rtol=0.1)


def test_residuals():
    data = simulated(MODEL, 3000, missing=0.1)
    data[:1000, 4] = data[:1000, 2]
    known = {"fixed_beta": MODEL.beta, "fixed_eta": MODEL.eta}
    fit = ml_blim(data, MODEL.structure, **known)
    pair, pattern = fit.pair_residuals().iloc[0], fit.pattern_residuals().iloc[0]

    def chance(row):
        return naive.joint(MODEL.structure.states, fit.beta, fit.eta, fit.pi, [row]).sum()

    assert (pair["i"], pair["j"], pair["observed"]) == (
        "c",
        "e",
        np.sum(data[:, 2] + data[:, 4] == 2),
    )
    assert pair["expected"] == pytest.approx(
        pair["n"] * chance([np.nan, np.nan, 1, np.nan, 1, np.nan])
    )
    row = np.array([np.nan if mark == "." else int(mark) for mark in pattern["pattern"]])
    same_booklet = (np.isnan(data) == np.isnan(row)).all(axis=1).sum()
    assert pattern["expected"] == pytest.approx(same_booklet * chance(row))


def test_comparing_models(fit):
    smaller = ml_blim(DATA, structure_of(FIRM_STATES[:2] + FIRM_STATES[3:]))
    larger = ml_blim(DATA, structure_of([*FIRM_STATES, "ef"]))
    table = itajax.compare_models({"smaller": smaller, "true": fit, "larger": larger})
    assert table["delta_bic"].idxmin() == "true"
    assert table["n_parameters"].tolist() == [16, 17, 18]
    assert itajax.likelihood_ratio_test(smaller, fit, 49).p_value == 0.02
    assert itajax.likelihood_ratio_test(fit, larger, 49).p_value > 0.05
    with pytest.raises(InputError, match="same answers"):
        itajax.compare_models([fit, ml_blim(DATA[1:], MODEL.structure)])


@pytest.mark.slow
def test_no_error_is_zero_on_small_samples():
    for seed in range(12):
        table = ml_blim(simulated(MODEL, 60, seed), MODEL.structure, starts=4).standard_errors()
        assert (table["se"].dropna() > 1e-4).all()


def test_the_expected_information_of_large_problems_is_near_the_observed(monkeypatch):
    model = blim()
    fit = ml_blim(simulated(model, 20_000, missing=0.2), model.structure, starts=1)
    monkeypatch.setattr("itajax.models.effort._CELLS_OF_INFORMATION", 0)
    expected, observed = (fit.standard_errors(x)["se"] for x in ("information", "observed"))
    np.testing.assert_allclose(expected, observed, rtol=0.06)
    assert (expected != observed).all()
