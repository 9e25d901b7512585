import numpy as np
from scipy.optimize import rosen, rosen_der

from itajax.models.fitting.lbfgs import minimise


def test_each_problem_of_a_batch_finds_its_own_minimum():
    shifts = np.random.default_rng(0).normal(size=(9, 3))

    def objective(x, problems):
        moved = (x - shifts[problems]).T
        return rosen(moved), rosen_der(moved).T

    found = minimise(objective, np.zeros((9, 3)), 1e-8, 500)
    assert found.converged.all()
    np.testing.assert_allclose(found.x, shifts + 1, atol=1e-6)
    assert len(set(found.evaluations)) > 1
    assert not minimise(objective, np.zeros((9, 3)), 1e-8, 5).converged.any()


def test_a_false_gradient_ends_without_convergence():
    found = minimise(lambda x, _: (np.square(x).sum(axis=1), -x - 1), np.ones((1, 2)), 1e-8, 10**6)
    assert not found.converged[0]
    assert found.evaluations[0] < 100
