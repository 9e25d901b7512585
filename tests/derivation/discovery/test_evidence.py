from itertools import permutations

import numpy as np
import pytest

import itajax
from benchmarks.worlds import Design
from itajax.derivation.discovery import strata
from itajax.derivation.discovery.evidence import evidence_of
from itajax.kernels.discovery.strata import CENTRES
from itajax.kernels.discovery.violations import violations
from tests.samples import answers


def stratified(data):
    responses = itajax.Responses(data)
    return strata.stratify(responses, itajax.contingency(responses))


@pytest.mark.parametrize("missing", [0, 0.2])
def test_strata_come_from_regressions_without_the_pair_and_the_row(missing):
    data = answers(60, 5, missing=missing).astype(float)
    centred = np.nan_to_num(data - np.nanmean(data, axis=0))
    spread = strata._regressions(itajax.contingency(data), 5)[0].spread
    ridge = (2 + 5 / 2) * np.eye(3)

    def bin_of(row, item, other):
        rest = np.delete(centred, [item, other], axis=1)
        x, y = np.delete(rest, row, axis=0), np.delete(centred[:, item], row)
        predicted = rest[row] @ np.linalg.solve(x.T @ x + ridge, x.T @ y)
        return np.abs(predicted / spread[item, other] - CENTRES).argmin()

    found = stratified(data).counts
    expected = np.zeros_like(found)
    for i, j in permutations(range(5), 2):
        for row in np.flatnonzero(~np.isnan(data[:, i] + data[:, j])):
            expected[
                i, j, bin_of(row, i, j), bin_of(row, j, i), *data[row, [i, j]].astype(int)
            ] += 1
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("states", ["uniform", "dirichlet", "ability"])
def test_at_the_true_rates_only_false_pairs_have_violations(states):
    true_pairs, others = [], []
    for seed in range(6):
        world = Design(12, states, missing=0.1).draw(4000, seed)
        evidence = evidence_of(stratified(world.answers))
        found = violations(evidence.tables, evidence.squares, world.beta[:, None], world.eta)
        z = found.total / np.sqrt(found.noise)
        true_pairs.append(z[:, world.truth & ~np.eye(12, dtype=bool)])
        others.append(z[:, ~world.truth])
    true_pairs, others = np.hstack(true_pairs), np.hstack(others)
    np.testing.assert_allclose(true_pairs.mean(axis=1), 0, atol=0.45)
    np.testing.assert_allclose(true_pairs.std(axis=1), 1, atol=0.25)
    assert np.median(others, axis=1).min() > 8
