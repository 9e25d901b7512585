"""Drawing data sets like a fit's own, and refitting them in batches."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from itajax.data.cells import MISSING, Batch
from itajax.data.patterns import Patterns, all_patterns
from itajax.data.responses import Responses
from itajax.errors import whole_number
from itajax.models.fitting.optimiser import Estimates
from itajax.models.fitting.solution import Solution
from itajax.models.model import Model
from itajax.runtime import progress

# Far below the noise between replicates, and a fifth quicker than the tolerance of the fit itself
_TOLERANCE = 1e-5
# These bound the memory of a batch of replicates, and of one draw of learners.
_MOST_AT_ONCE = 1024
_BYTES_AT_ONCE = 2**27
_BYTES_PER_PARAMETER = 500  # In the optimiser's memory
_CELLS_PER_DRAW = 2**22
# A simulated data set has so many respondents at most, or so many for each pattern of the real one.
MOST_DRAWN = 2**16
_DRAWN_PER_PATTERN = 4

Draw = Callable[[np.random.Generator], Patterns]


def refit(fit: Solution, datasets: Sequence[Patterns], tolerance: float = _TOLERANCE) -> Estimates:
    """Repeat the fit on each data set, from a little inside its estimates."""
    start = fit.problem.layout.map(lambda transform, values: transform.blurred(values), fit.point)
    problem = replace(fit.problem, tolerance=tolerance)
    with progress.muted():
        return problem.solve(datasets, start.repeat(len(datasets), 0))


def replicates_of(
    fit: Solution, draw: Draw, replicates: int, seed: int
) -> Iterator[list[Patterns]]:
    """Yield batches of drawn data sets. Each depends only on the seed and its own number."""
    replicates = whole_number("replicates", replicates, 2)
    seed = whole_number("seed", seed, 0)
    size = 2 * fit.patterns.codes.size + _BYTES_PER_PARAMETER * fit.n_parameters
    n_batches = -(-replicates // max(1, min(_MOST_AT_ONCE, _BYTES_AT_ONCE // size)))
    for numbers in np.array_split(np.arange(replicates), n_batches):
        yield [draw(np.random.default_rng([seed, number])) for number in numbers.tolist()]
        progress.report("Bootstrapping", (numbers[-1] + 1) / replicates)


def resampled_estimates(fit: Solution, replicates: int, seed: int) -> np.ndarray:
    """Draw respondents with replacement. Give a row of free parameters for each replicate."""
    patterns = fit.patterns

    def draw(rng: np.random.Generator) -> Patterns:
        return patterns.with_sizes(patterns.resampled_sizes(rng))

    batches = replicates_of(fit, draw, replicates, seed)
    return np.vstack([refit(fit, datasets).points for datasets in batches])


def drawn_sizes(patterns: Patterns) -> np.ndarray:
    """Give how many respondents a simulated data set has in place of each pattern's.

    Huge counts are cut down. By then a test statistic's distribution no longer depends on them.
    """
    most = max(MOST_DRAWN, _DRAWN_PER_PATTERN * len(patterns.codes))
    if (n_respondents := patterns.sizes.sum()) <= most or _is_tabled(patterns):
        return patterns.sizes
    return np.ceil(patterns.sizes * (most / n_respondents)).astype(np.int64)


def _is_tabled(patterns: Patterns) -> bool:
    """Tell whether it is quicker to draw the count of each possible pattern."""
    is_counted = patterns.complete and patterns.squares is None
    return is_counted and 2 ** len(patterns.items) <= MOST_DRAWN < patterns.n


def probabilities(model: Model, codes: np.ndarray) -> np.ndarray:
    answers = Responses(codes, model.items, missing=MISSING)
    batches = model.scorer.map(lambda scores: scores.log_likelihood, answers)
    return np.exp(np.concatenate(list(batches)))


def simulated_replicates(fit: Solution, replicates: int, seed: int) -> Iterator[list[Patterns]]:
    """Draw answers from the fitted model, with the data's weights and missing cells."""
    drawing = _drawing_counts if _is_tabled(fit.patterns) else _drawing_respondents
    return replicates_of(fit, drawing(fit.model, fit.patterns), replicates, seed)


def _drawing_counts(model: Model, patterns: Patterns) -> Draw:
    codes = all_patterns(len(model.items))
    chances = probabilities(model, codes)

    def draw(rng: np.random.Generator) -> Patterns:
        counts = rng.multinomial(round(patterns.n), chances / chances.sum())
        return Patterns(patterns.items, codes[counts > 0], 1.0 * counts[counts > 0])

    return draw


def _drawing_respondents(model: Model, patterns: Patterns) -> Draw:
    ends = np.cumsum(drawn_sizes(patterns))
    each = patterns.weights / patterns.sizes
    is_plain = patterns.complete and np.all(each == 1)
    size = max(1, _CELLS_PER_DRAW // len(model.items))

    def batches(rng: np.random.Generator) -> Iterator[Batch]:
        for start in range(0, ends[-1], size):
            rows = np.arange(start, min(start + size, ends[-1]))
            _, codes = model.draw(rng, len(rows))
            if is_plain:
                yield Batch(codes, patterns.complete)
                continue
            own = np.searchsorted(ends, rows, side="right")
            codes[patterns.codes[own] == MISSING] = MISSING
            yield Batch(codes, patterns.complete, each[own])

    def draw(rng: np.random.Generator) -> Patterns:
        return Patterns.from_batches(patterns.items, batches(rng))

    return draw


def p_value(observed: float, drawn: np.ndarray) -> float:
    """Count the observed value as one more replicate, so that the p-value is never 0."""
    return float((1 + np.count_nonzero(drawn >= observed - 1e-3)) / (1 + len(drawn)))
