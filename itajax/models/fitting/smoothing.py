"""The default prior on freely estimated state probabilities.

They are drawn towards a log-linear distribution, which holds both the SLM's and the uniform one.
Held-out respondents decide how far. The prior's worth is bounded, so it fades as the data grow.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from itajax.data.patterns import Patterns
from itajax.data.rows import row_words
from itajax.kernels.likelihood import Evaluation, Slope
from itajax.models.fitting.expectation import Expectation
from itajax.models.fitting.problem import Problem, log_likelihood
from itajax.models.model import Model
from itajax.models.parameters.blocks import ERRORS, Block, Parameters, Pooled
from itajax.models.parameters.layout import Layout
from itajax.models.parameters.transforms import Real

_ENOUGH_PATTERNS, _GAIN, _MOST_PASSES = 20_000, 0.02, 60
# The most respondents that the prior is worth, for each state and for each real respondent
_PER_STATE, _PER_RESPONDENT, _STEP = 4, 16, 4
# So that no state starts out as impossible
_UNIFORM_SHARE = 0.01
_LEAST_ANCHOR, _ANCHOR_PER_STATE = 10, 4
_PARTS, _ONE_PART_FROM = 3, 1_000


def fitted_priors(
    problem: Problem, patterns: Patterns, width: int, options: Mapping[str, Any]
) -> tuple[Model, dict[str, Any]]:
    """Give a start for the search, and the priors as a fit's options."""
    # In the model's own order, so that the order of the data's columns does not matter
    rows = np.lexsort([*row_words(patterns.codes == 1).T, *row_words(patterns.codes == 0).T])
    patterns = patterns.taken(rows).sample(_ENOUGH_PATTERNS, 0)
    problem = replace(problem, gain=_GAIN, max_passes=_MOST_PASSES, expectation=Expectation)
    smooth = _log_linear(problem, patterns, width)
    centre = smooth.parameters["pi"]
    # With smaller errors a free π can follow more of the noise, so each state pulls them down.
    anchor = _LEAST_ANCHOR + _ANCHOR_PER_STATE * min(len(centre), patterns.n)
    priors: dict[str, Any] = {f"{k}_prior": Pooled(0, smooth.parameters[k], anchor) for k in ERRORS}
    problem = replace(problem, model=smooth, layout=smooth.layout({**priors, **options}))
    return smooth, priors | {"pi_prior": 1 + _best_worth(problem, patterns, width) * centre}


def _log_linear(problem: Problem, patterns: Patterns, width: int) -> Model:
    features, state_of = problem.model.state_features(), problem.model.units.state_of

    def shares(at: Mapping[str, np.ndarray]) -> np.ndarray:
        logs = sum(np.einsum("pf,kf->pk", at[name], x) for name, x in features.items())
        weights = np.exp(logs - np.max(logs, axis=1, keepdims=True))
        return weights / weights.sum(axis=1, keepdims=True)

    def expectation(*arguments: Any, **options: Any) -> Callable[..., Evaluation]:
        of_states = Expectation(*arguments, **options)

        def evaluate(at: Parameters, problems: np.ndarray) -> Evaluation:
            pi = shares(at)
            summed = pi if state_of is None else np.array([np.bincount(state_of, x) for x in pi])
            found = of_states({name: at[name] for name in ERRORS} | {"pi": summed}, problems)
            gradient, slopes = found.slopes["pi"].gradient, dict(found.slopes)
            surplus = pi * ((gradient if state_of is None else gradient[:, state_of]) - patterns.n)
            for name, values in features.items():
                gradient, mean = (np.einsum("pk,kf->pf", x, values) for x in (surplus, pi))
                slopes[name] = Slope(gradient, patterns.n * mean * (1 - mean) / 4)
            return Evaluation(found.log_likelihood, slopes)

        return evaluate

    blocks = [problem.layout.blocks[name] for name in ERRORS]
    start = dict(problem.model.parameters)
    for name, values in features.items():
        start[name] = zeros = np.zeros(size := values.shape[1])
        entries = {"group": np.arange(size), "fixed": zeros, "prior": np.ones((1, size))}
        blocks.append(Block(name, "items", Real(0.0, 2.0), **entries))  # type: ignore[arg-type]
    layout = Layout(blocks)
    inner = replace(problem, layout=layout, expectation=expectation)
    found = inner.by_gradients([patterns], layout.vector(start)[None], width, warm_up=False)
    at = layout.parameters(found.points)
    pi = (1 - _UNIFORM_SHARE) * (pi := shares(at)[0]) + _UNIFORM_SHARE / len(pi)
    return problem.model.with_profiles(pi).with_parameters(**{k: at[k][0] for k in ERRORS})


def _best_worth(problem: Problem, patterns: Patterns, width: int) -> float:
    """Weaken the prior for as long as that helps to predict held-out respondents."""
    centre, each = problem.model.parameters["pi"], patterns.weights / patterns.sizes
    held_out = each * patterns.dealt(_PARTS, 0)[: 1 if patterns.n >= _ONE_PART_FROM else _PARTS]
    # Rows of weight 0 stay, so that all passes share one compiled program.
    parts = [
        [Patterns(patterns.items, patterns.codes, x) for x in (patterns.weights - test, test)]
        for test in held_out
        if 0 < test.sum() < 0.99 * patterns.n
    ]
    points = [problem.layout.vector(problem.model.parameters)[None]] * len(parts)
    worth, best = min(_PER_STATE * len(centre), _PER_RESPONDENT * patterns.n), -np.inf
    while parts and worth >= 1:
        smoothed, total = (
            replace(problem, layout=problem.layout.with_state_prior(worth * centre)),
            0.0,
        )
        for index, (training, test) in enumerate(parts):
            points[index] = smoothed.by_gradients([training], points[index], width).points
            at = smoothed.layout.parameters(points[index][0])
            total += log_likelihood(problem.model, at, test, width)
        if total < best + 0.5:
            break
        worth, best = worth / _STEP, total
    return worth * _STEP if np.isfinite(best) else worth
