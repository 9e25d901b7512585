import numpy as np
import pytest

import itajax
from itajax.data.patterns import Patterns
from itajax.derivation.candidates import Candidates
from tests.samples import answers


@pytest.mark.parametrize(
    ("method", "options"), [("ita", {}), ("ita", {"min_consistent": 0.8}), ("corrected", {})]
)
@pytest.mark.parametrize("missing", [0, 0.1])
def test_replicates_are_the_analyses_of_resampled_respondents(method, options, missing):
    data = answers(200, 6, missing=missing)
    found, patterns = itajax.stability(data, method, 60, seed=3, **options), Patterns.of(data)

    def analyse(sample):
        return itajax.ita(sample, **options) if method == "ita" else itajax.iita(sample, method)

    weights = (patterns.resampled_sizes(np.random.default_rng([3, k])) for k in range(60))
    results = [
        analyse(itajax.Responses(patterns.codes.repeat(w, axis=0), missing=2)) for w in weights
    ]
    np.testing.assert_allclose(found.support, np.mean([r.relation.matrix for r in results], axis=0))
    np.testing.assert_allclose(found.chosen_levels, [r.level for r in results])
    measures = [getattr(r, found.measure) for r in results]
    assert found.interval(0.9) == pytest.approx(np.quantile(measures, [0.05, 0.95]))
    assert found.relation == analyse(data).relation
    assert found.levels["share"].sum() == pytest.approx(1)
    assert found.pairs["chosen"].sum() == found.relation.n_pairs


def test_the_seed_decides_and_the_order_of_rows_does_not():
    data = answers(200, 6)
    first = itajax.stability(data, replicates=20)
    np.testing.assert_array_equal(
        first.measures, itajax.stability(data[::-1], replicates=20).measures
    )
    assert not np.array_equal(
        first.measures, itajax.stability(data, replicates=20, seed=1).measures
    )


@pytest.mark.parametrize("method", ["ita", "minimized"])
def test_replicates_that_leave_nothing_to_analyse(method):
    found = itajax.stability([[1, 0], [0, np.nan], [np.nan, 1]], method, 30, min_overlap=1)
    assert np.isfinite(found.measures).all()
    assert "nan" not in found.summary()


@pytest.mark.parametrize("method", ["minimized", "corrected", "original"])
@pytest.mark.parametrize("missing", [0, 0.5])
def test_no_candidate_after_the_deciding_level_can_win(method, missing):
    tables = itajax.contingency(answers(120, 14, missing=missing))
    whole = Candidates.of(tables, method, 30)
    least = whole.varying.least_later_diff(whole.entry, len(whole.levels))
    assert (least <= np.minimum.accumulate(whole.diff[::-1])[::-1] + 1e-9).all()
    assert whole.deciding_level() < (np.inf if missing else whole.levels[-1])
    for level in whole.levels[1::5]:
        part = Candidates.of(tables, method, 30, last_level=level)
        np.testing.assert_allclose(part.diff, whole.diff[whole.levels <= level])
        assert part.deciding_level() == np.inf or part.best == whole.best
