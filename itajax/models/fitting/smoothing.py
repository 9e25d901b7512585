"""The default prior on freely estimated state probabilities.

They are drawn towards a log-linear distribution, which holds both the SLM's and the uniform one.
Held-out respondents decide how far. The prior's worth is bounded, so it fades as the data grow.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np

from itajax.data.cells import RIGHT, WRONG
from itajax.data.patterns import Patterns
from itajax.data.rows import row_words
from itajax.models import effort
from itajax.models.distributions.free import BLIM
from itajax.models.fitting.expectation import Expectation, Settings, Totals
from itajax.models.fitting.problem import Problem, log_likelihood
from itajax.models.parameters.blocks import ERRORS, Block, ConstrainedBlock, Parameters, Pooled
from itajax.models.parameters.constraints import Options
from itajax.models.parameters.layout import Layout
from itajax.models.parameters.transforms import UNIT_INFORMATION, Real
from itajax.models.summation import Summation

# The fits here only choose a prior, so they may be rough.
_TOLERANCE = 0.02
_MOST_PASSES = 60
# The most respondents that the prior is worth, for each state and for each real respondent
_WORTH_PER_STATE = 4
_WORTH_PER_RESPONDENT = 16
# It is divided by this for as long as that gains so much held-out log-likelihood.
_WEAKENING = 4
_LEAST_GAIN = 0.5
_UNIFORM_SHARE = 0.01  # So that no state starts out as impossible
# With smaller errors a free π can follow more of the noise, so each state pulls them down. Their
# prior is worth so many answers, and so many more for each state.
_LEAST_ANCHOR = 10
_ANCHOR_PER_STATE = 4
_PARTS = 3
_MANY_RESPONDENTS = 1_000  # From here on, one held-out part is precise enough.
_COEFFICIENTS = Real(0.0, 2.0)


def fitted_priors(
    problem: Problem, patterns: Patterns, width: int, options: Options
) -> tuple[BLIM, Options]:
    """Give a start for the search, and the priors as a fit's options."""
    # In the model's own order, so that the order of the data's columns does not matter
    keys = [*row_words(patterns.codes == RIGHT).T, *row_words(patterns.codes == WRONG).T]
    patterns = patterns.taken(np.lexsort(keys)).sample(effort.PATTERNS_FOR_SMOOTHING, 0)
    rough = replace(problem, tolerance=_TOLERANCE, max_passes=_MOST_PASSES, pass_maker=Expectation)
    smooth = _log_linear(rough, patterns, width)
    anchor = _LEAST_ANCHOR + _ANCHOR_PER_STATE * min(len(smooth.pi), patterns.n)
    priors = {f"{name}_prior": Pooled(0, smooth.parameters[name], anchor) for name in ERRORS}
    rough = replace(rough, model=smooth, layout=smooth.layout({**priors, **options}))
    return smooth, {**priors, "pi_prior": 1 + _best_worth(rough, patterns, width) * smooth.pi}


class _LogLinearPass:
    """A pass whose parameters are the error rates, and a coefficient for each feature."""

    def __init__(
        self,
        features: Parameters,
        state_of: np.ndarray,
        summation: Summation,
        datasets: Sequence[Patterns],
        settings: Settings,
    ) -> None:
        self._features = features
        self._state_of = state_of
        self._n = datasets[0].n
        self._of_states = Expectation(summation, datasets, settings)

    def __call__(self, parameters: Parameters, datasets: np.ndarray) -> Totals:
        chances = _profile_chances(self._features, parameters)
        pi = np.array([np.bincount(self._state_of, row) for row in chances])
        errors = {name: parameters[name] for name in ERRORS}
        totals = self._of_states({**errors, "pi": pi}, datasets)
        surplus = chances * (totals.gradient["pi"][:, self._state_of] - self._n)
        for name, values in self._features.items():
            mean = np.einsum("pk,kf->pf", chances, values)
            totals.gradient[name] = np.einsum("pk,kf->pf", surplus, values)
            totals.information[name] = self._n * mean * (1 - mean) / UNIT_INFORMATION
        return totals


def _profile_chances(features: Parameters, coefficients: Parameters) -> np.ndarray:
    logs = sum(np.einsum("pf,kf->pk", coefficients[name], x) for name, x in features.items())
    weights = np.exp(logs - np.max(logs, axis=1, keepdims=True))
    return weights / weights.sum(axis=1, keepdims=True)


def _log_linear(problem: Problem, patterns: Patterns, width: int) -> BLIM:
    model = cast(BLIM, problem.model)
    features = model.state_features()
    start = dict(model.parameters)
    blocks = [problem.layout.blocks[name] for name in ERRORS]
    for name, values in features.items():
        size = values.shape[1]
        start[name] = np.zeros(size)
        declared = Block(name, "items", _COEFFICIENTS)
        blocks.append(ConstrainedBlock(declared, np.arange(size), start[name], np.ones((1, size))))
    layout = Layout(blocks)
    pass_maker = partial(_LogLinearPass, features, model.units.state_of)
    problem = replace(problem, layout=layout, pass_maker=pass_maker)
    estimates = problem.by_gradients([patterns], layout.vector(start)[None], width, warm_up=False)
    parameters = layout.parameters(estimates.points)
    chances = _profile_chances(features, parameters)[0]
    chances = (1 - _UNIFORM_SHARE) * chances + _UNIFORM_SHARE / len(chances)
    errors = {name: parameters[name][0] for name in ERRORS}
    return model.with_profiles(chances).with_parameters(**errors)


def _splits(patterns: Patterns) -> list[tuple[Patterns, Patterns]]:
    """Give training and test parts. Rows of weight 0 stay, so that all share a compiled program."""
    n_parts = 1 if patterns.n >= _MANY_RESPONDENTS else _PARTS
    held_out = patterns.weights / patterns.sizes * patterns.dealt(_PARTS, 0)[:n_parts]
    weighted = partial(Patterns, patterns.items, patterns.codes)
    usable = (test for test in held_out if 0 < test.sum() < 0.99 * patterns.n)
    return [(weighted(patterns.weights - test), weighted(test)) for test in usable]


def _best_worth(problem: Problem, patterns: Patterns, width: int) -> float:
    """Weaken the prior for as long as that helps to predict held-out respondents."""
    centre = problem.model.parameters["pi"]
    splits = _splits(patterns)
    points = [problem.layout.vector(problem.model.parameters)[None]] * len(splits)
    worth = min(_WORTH_PER_STATE * len(centre), _WORTH_PER_RESPONDENT * patterns.n)
    best_worth = worth
    best_total = -np.inf
    while splits and worth >= 1:
        smoothed = replace(problem, layout=problem.layout.with_state_prior(worth * centre))
        total = 0.0
        for index, (training, test) in enumerate(splits):
            points[index] = smoothed.by_gradients([training], points[index], width).points
            parameters = smoothed.layout.parameters(points[index][0])
            total += log_likelihood(problem.model, parameters, test, width)
        if total < best_total + _LEAST_GAIN:
            break
        best_worth = worth
        best_total = total
        worth /= _WEAKENING
    return best_worth
