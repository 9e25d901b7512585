from itertools import combinations

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog

import itajax
from itajax import CRM, InputError, SurmiseRelation
from tests import naive_models as naive
from tests.samples import NINE_STATES, blim, quasi_orders, state_matrices

seeds = st.integers(0, 999).map(np.random.default_rng)


def all_structures(n_items):
    sets = naive.all_sets(n_items)
    for chosen in naive.all_sets(len(sets) - 2):
        yield sets[np.r_[True, chosen, True].astype(bool)]


def in_hull(vertices, point):
    equations = np.vstack([vertices.T, np.ones(len(vertices))])
    return linprog(np.zeros(len(vertices)), A_eq=equations, b_eq=np.r_[point, 1]).status == 0


@pytest.mark.exhaustive
@pytest.mark.parametrize("n_items", [1, 2, 3, 4])
def test_the_criteria_and_their_witnesses_on_all_structures(n_items):
    for states in all_structures(n_items):
        crm, sets = CRM(states), naive.as_sets(states)
        rank = np.linalg.matrix_rank(states.astype(float))
        assert crm.testable == (len(states) < 2**n_items)
        assert crm.numerically_testable == (rank < n_items)
        assert crm.identifiable == (rank == len(states) - 1)
        if crm.testable:  # A corner of the cube is in the hull only if it is a state.
            assert set(crm.unpredicted_rates) <= {0, 1}
            assert frozenset(np.flatnonzero(crm.unpredicted_rates)) not in sets
        if crm.numerically_testable:
            assert crm.equation.coefficients.any()
            assert np.abs(states @ crm.equation.coefficients).max() < 1e-9
        if not crm.identifiable:
            first, second = crm.confounded
            assert not first.keys() & second.keys()
            assert set(map(frozenset, first | second)) <= sets
            assert np.allclose([sum(first.values()), sum(second.values())], 1)
            rates = [
                [sum(p for s, p in pi.items() if q in s) for q in range(n_items)]
                for pi in (first, second)
            ]
            assert np.allclose(*rates)


@given(st.one_of(state_matrices(), quasi_orders(5).map(naive.down_sets)), seeds, st.booleans())
def test_membership_and_nearest_rates(states, rng, with_errors):
    beta, eta = rng.uniform(0, 0.3, (2, states.shape[1])) * with_errors
    crm, vertices = CRM(states, beta, eta), np.where(states, 1 - beta, eta)
    inside = crm.predict(rng.dirichlet(np.ones(len(states))))
    for rates in (inside, vertices[-1], *rng.random((3, states.shape[1]))):
        found, nearest = crm.membership(rates), crm.nearest(rates)
        assert bool(found) == in_hull(vertices, rates)
        if found:
            np.testing.assert_allclose(crm.predict(found.distribution), rates, atol=1e-8)
        else:
            assert np.all(vertices @ found.violated.coefficients <= found.violated.bound + 1e-9)
            assert rates @ found.violated.coefficients > found.violated.bound
        # A projection on a convex set makes an obtuse angle with every way into the set.
        assert crm.membership(nearest.clip(0, 1))
        assert np.all((vertices - nearest) @ (rates - nearest) <= 1e-9)


@given(quasi_orders(), seeds)
def test_the_chain_distribution_reproduces_the_rates(matrix, rng):
    crm, states = CRM(SurmiseRelation(matrix)), naive.down_sets(matrix)
    rates = np.minimum(rng.dirichlet(np.full(len(states), 0.3)) @ states, 1)
    chain = crm.chain_distribution(rates)
    np.testing.assert_allclose(crm.predict(chain), rates, atol=1e-12)
    assert all(set(a) < set(b) or set(b) < set(a) for a, b in combinations(chain, 2))


@given(quasi_orders(5))
def test_facets_are_valid_and_none_is_redundant(matrix):
    relation, states = SurmiseRelation(matrix), naive.down_sets(matrix).astype(float)
    facets, dimension = CRM(relation).facets(), len(relation.classes)
    for corner in naive.all_sets(len(matrix)):
        is_state = not matrix[np.ix_(~corner, corner)].any()
        assert all(corner @ facet.coefficients <= facet.bound for facet in facets) == is_state
    for facet in facets:
        touching = states[states @ facet.coefficients == facet.bound]
        assert np.linalg.matrix_rank(touching - touching[0]) >= dimension - 1


def test_a_relation_with_too_many_states_to_list():
    crm = CRM(SurmiseRelation(np.kron(np.eye(30), np.triu(np.ones((4, 4))))))
    assert (crm.testable, crm.numerically_testable, crm.identifiable) == (True, False, False)
    assert len(crm.facets()) == 150
    rates = crm.nearest(np.random.default_rng(0).random(120))
    np.testing.assert_allclose(crm.predict(crm.chain_distribution(rates)), rates, atol=1e-12)
    with pytest.raises(InputError, match="These rates break"):
        crm.chain_distribution(crm.unpredicted_rates)


def test_errors_change_the_answers():
    chain, power_set = SurmiseRelation(np.triu(np.ones((3, 3)))), SurmiseRelation(np.eye(2))
    free = CRM(chain, free_errors=True)
    assert CRM(chain).identifiable
    assert (free.testable, free.numerically_testable, free.identifiable) == (False, False, False)
    for known in (CRM(power_set, beta=0.1), CRM(power_set, eta=[0, 0.1])):
        assert not known.membership(known.unpredicted_rates)


def test_the_rates_are_differentiable():
    model = blim(NINE_STATES)
    states = model.structure.states.astype(float)
    slope = jax.jacobian(itajax.kernels.correct_rates, 2)(model.beta, model.eta, model.pi, states)
    np.testing.assert_allclose(slope, (states * (1 - model.beta - model.eta)).T, rtol=1e-6)


@pytest.mark.parametrize(
    ("rates", "nearest"),
    [
        ([0.3, 0.5, 0.1, 0.3], [0.3, 0.3, 0.3, 0.3]),
        ([0.4, 0.0, 0.8, 0.2], [0.4, 0.4, 0.4, 0.2]),
        ([0.7, 0.0, 0.6, 0.3], [0.7, 0.3, 0.3, 0.3]),
    ],
)
def test_projections_that_scipys_nnls_gets_wrong(rates, nearest):
    """Only b = c binds, so the projection takes their mean. SciPy 1.17 misses by 0.07 to 0.3."""
    crm = CRM(list(map(set, ["", "a", "bc", "abc", "d", "abcd"])))
    np.testing.assert_allclose(crm.nearest(np.array(rates)), nearest, atol=1e-12)


def test_projection_where_the_constraints_depend_on_each_other():
    rng = np.random.default_rng(0)
    for _ in range(300):
        slope, rates = rng.uniform(0.5, 1, 3), rng.random(3)
        crm = CRM(SurmiseRelation(np.ones((3, 3))), beta=1 - slope)
        np.testing.assert_allclose(
            crm.nearest(rates), slope * min(1, rates @ slope / (slope @ slope))
        )
