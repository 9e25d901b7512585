import json
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings

import itajax
from itajax import SurmiseRelation, identifiability
from itajax.models.inference import jacobians
from itajax.models.inference.rank import _widest_gap
from tests import naive_models as naive
from tests.samples import (
    FIRM_STATES,
    NINE_STATES,
    blim,
    ml_blim,
    simulated,
    state_matrices,
    structure_of,
)


def assert_matches_the_full_jacobian(states):
    rng, (n_states, m) = np.random.default_rng(1), states.shape
    full = naive.jacobian(
        states, *rng.uniform(0.05, 0.2, (2, m)), rng.dirichlet(np.full(n_states, 9))
    )
    _, sizes, directions = np.linalg.svd(np.linalg.qr(full, mode="r"))
    rank, found = np.sum(sizes > 1e-10), identifiability(states)
    assert (found.rank, found.n_parameters, found.clear) == (rank, full.shape[1], True)
    assert found.numerically_testable == (rank < 2**m - 1)
    loose = np.linalg.norm(directions[rank:, : 2 * m], axis=0) > 1e-7
    assert found.unidentified == list(np.array(found.names[: 2 * m])[loose])
    assert len(found.to_fix) == found.n_parameters - rank
    kept = [name not in found.to_fix for name in np.delete(found.names, 2 * m)]
    assert np.linalg.matrix_rank(full[:, kept], 1e-10) == rank


@settings(max_examples=12)
@given(state_matrices(5, least_items=2))
def test_small_structures(states):
    assert_matches_the_full_jacobian(states)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_sampled_patterns_span_all_patterns(seed):
    pairs = np.triu(np.random.default_rng(seed).random((11, 11)) < 0.4)
    states = SurmiseRelation.closure(pairs).structure().states
    # Without one state the structure is no longer graded, by a narrow margin.
    assert_matches_the_full_jacobian(np.delete(states, 2, axis=0) if seed else states)


def test_the_textbook_structure():
    found = identifiability(structure_of(NINE_STATES))
    names = ["beta[d]", "beta[e]", "eta[a]", "eta[b]"]
    assert (found.rank, found.n_parameters) == (14, 18)
    assert found.unidentified == found.explained_by_gradedness == found.to_fix == names
    assert found.trade_offs["beta[e]"] == [
        "pi[a,b,c]",
        "pi[a,b,c,d]",
        "pi[a,b,c,e]",
        "pi[a,b,c,d,e]",
    ]
    assert "eta[a] trades off with pi[], pi[a], pi[b], pi[a,b]" in found.summary()


def test_a_chain_of_forty_items():
    found = identifiability(SurmiseRelation(np.triu(np.ones((40, 40)))))
    assert (found.rank, found.n_parameters, found.clear) == (118, 120, True)
    assert found.unidentified == ["beta[39]", "eta[0]"]


def test_constraints_are_respected():
    structure = structure_of(NINE_STATES)
    assert identifiability(structure, tied_beta=True, tied_eta=True).identifiable
    found = identifiability(structure, fixed_eta={"a": 0}, tied_beta=["d", "e"])
    assert (found.rank, found.n_parameters) == (14, 16)
    assert found.unidentified == ["beta[d]=beta[e]", "eta[b]"]


def test_a_special_point_can_lose_rank():
    structure = structure_of(["", "a", "bd", "ac", "abcd"])
    assert "eta[a]" not in identifiability(structure, fixed_beta=0.1).unidentified
    at_point = identifiability(
        itajax.BLIM(structure, 0.1, 0.1, [0.3, 0.3, 0, 0.2, 0.2]), fixed_beta=0.1
    )
    assert "eta[a]" in at_point.unidentified


def test_at_a_fit():
    model = blim(FIRM_STATES)
    fit = ml_blim(simulated(model, 500), model.structure, tied_eta=True)
    assert (identifiability(fit).rank, identifiability(fit).identifiable) == (12, True)


def test_an_unclear_gap_is_said():
    assert _widest_gap(np.array([1, 0.1, 1e-3, 2e-16]))[0] == 3
    assert _widest_gap(np.array([1, 0.1, 1e-3]))[0] == 3
    assert _widest_gap(np.logspace(0, -16, 9))[2] < 1e4


def test_many_states_are_analysed_up_to_a_limit(monkeypatch):
    every_set = SurmiseRelation(np.eye(13))
    found = identifiability(every_set)
    assert (found.rank, len(found.unidentified)) == (2**13 - 1, 26)
    with pytest.raises(itajax.InputError, match="at most 6,000 parameters"):
        identifiability(itajax.BLIM(every_set, 0.5, 0.5))
    with pytest.raises(itajax.InputError, match="at most 6,000 parameters"):
        ml_blim(np.eye(13), every_set, starts=1, max_passes=1).standard_errors()
    monkeypatch.setattr(jacobians, "MAX_STATE_CELLS", 1000)
    with pytest.raises(itajax.InputError, match="at most 1,000 states times items"):
        identifiability(every_set)


@pytest.mark.parametrize("constraints", [{}, {"tied_beta": True}, {"fixed_eta": 0}])
def test_both_ways_to_the_rank_agree(monkeypatch, constraints):
    structure = structure_of(NINE_STATES)
    quick = identifiability(structure, **constraints)
    monkeypatch.setattr(jacobians, "_without_errors", partial(jacobians._from_scores, gaps=None))
    general = identifiability(structure, **constraints)
    assert quick.rank == general.rank
    assert list(quick.is_identified) == list(general.is_identified)


def test_reference_ranks(reference):
    for expected in json.loads((reference / "expected_blim.json").read_text()):
        structure = itajax.read_structure(reference / expected["states"])
        assert list(structure.forward_graded) == expected["forward_graded"]
        assert list(structure.backward_graded) == expected["backward_graded"]
        if "jacobian_rank" in expected:
            assert identifiability(structure).rank == expected["jacobian_rank"]


def test_a_fit_knows_which_items_nobody_answered():
    model = blim(FIRM_STATES)
    data = simulated(model, 500)
    data[:, 5] = np.nan
    assert {"beta[f]", "eta[f]"} <= set(
        identifiability(ml_blim(data, model.structure)).unidentified
    )
