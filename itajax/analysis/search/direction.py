"""The test of direction: why do two items go together?

Each of four hypotheses is fitted to the pair's answers, given what the unrelated items say of each
learner's ability. Its marginal likelihood is by Laplace's method (Kass & Raftery 1995).
"""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from itajax.data.cells import MISSING, RIGHT, WRONG
from itajax.data.patterns import Patterns
from itajax.data.rows import distinct_rows, row_flags, row_words
from itajax.kernels.population import Population
from itajax.models.distributions.ability import LEAST_NODES, AbilitySLM, logistic

# The first item is a prerequisite of the second; the reverse; both are learnt together; or they
# are related in no order, and share a factor.
FORWARD, REVERSE, TOGETHER, RELATED = range(4)

_ABILITY = Population.normal(LEAST_NODES)
_FACTOR = _ABILITY.factor
_N_GROUPS = 12  # Of learners, by their ability. More would hardly sharpen the test.
# The normal priors, alike in all hypotheses, of each item's slope, intercept and logits of β and η,
# and of the log loading. The rates lie within a factor of about four of the test's typical ones,
# and the loadings between 0.5 and 5.
_MEANS = np.array([1.3, 1.3, 0.5, 0.5, 0, 0, 0, 0, 0.45])
_DEVIATIONS = np.array([1.0, 1.0, 2.0, 2.0, 0.7, 0.7, 0.7, 0.7, 0.6])
_LEAST_TYPICAL_RATE = 0.05  # A fit without pairs takes most slips and guesses for flatter curves.
_MOST_STEPS = 40
_TOLERANCE = 0.01  # In the log-posterior, where a step would change no verdict
_DIFFERENCE = 1e-6  # For the derivatives


def log_evidences(
    factors: AbilitySLM, patterns: Patterns, pairs: np.ndarray, *others: AbilitySLM
) -> np.ndarray:
    """Give a row for each pair, with each hypothesis's log marginal likelihood.

    `factors` is a model with related sets and guessers, but no pairs. The typical rates are its
    medians, or those of the `others` where they are lower.
    """
    if not len(pairs):
        return np.zeros((0, 4))
    counts, abilities = _tables(factors, patterns, pairs)
    typical = np.median([[x.beta, x.eta] for x in (factors, *others)], axis=2).min(axis=0)
    typical = typical.clip(_LEAST_TYPICAL_RATE, 0.5)
    means = _MEANS.copy()
    means[4:8] = np.log(typical / (1 - typical)).repeat(2)
    turned = counts[..., [0, 2, 1, 3]]
    fits = (
        (_in_order, counts),
        (_in_order, turned),
        (_together, counts),
        (_sharing_a_factor, counts),
    )
    return np.column_stack([_laplace(*each, abilities, means) for each in fits])


def _tables(
    factors: AbilitySLM, patterns: Patterns, pairs: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Group each pair's learners by their ability on the items outside the pair's sets.

    Give each group's counts of the answers 00, 01, 10 and 11, and its distribution of abilities.
    Learners count by their chance of not guessing at random.
    """
    logs = _log_chances(factors)
    sets = [np.array([item]) for item in range(len(logs))]
    for members in factors.units.sets:
        for item in members:
            sets[item] = members
    is_lone = np.array([len(members) == 1 for members in sets])
    lone = patterns.codes[:, is_lone]
    log_joint = _ABILITY.log_weights + (lone == WRONG) @ logs[is_lone, WRONG, :, 0]
    log_joint += (lone == RIGHT) @ logs[is_lone, RIGHT, :, 0]
    for members in factors.units.sets:
        log_joint += _log_likelihoods(logs[members], patterns.codes[:, members])
    weights = patterns.weights * _earnest(factors, patterns, np.logaddexp.reduce(log_joint, axis=1))

    @lru_cache(maxsize=4)
    def of_set(first_item: int) -> np.ndarray:
        members = sets[first_item]
        return _log_likelihoods(logs[members], patterns.codes[:, members])

    counts = np.zeros((len(pairs), _N_GROUPS, 4))
    abilities = np.zeros((len(pairs), _N_GROUPS, len(_ABILITY.nodes)))
    for number in np.argsort([sets[i][0] for i, _ in pairs]):
        i, j = pairs[number]
        rows = np.flatnonzero((patterns.codes[:, i] != MISSING) & (patterns.codes[:, j] != MISSING))
        first = patterns.codes[rows, i]
        second = patterns.codes[rows, j]
        from_others = log_joint[rows] - sum(of_set(k)[rows] for k in {sets[i][0], sets[j][0]})
        posterior = np.exp(from_others - from_others.max(axis=1, keepdims=True))
        posterior /= posterior.sum(axis=1, keepdims=True)
        # The groups are about equal for a standard normal ability.
        group = (_N_GROUPS * logistic(2 * posterior @ _ABILITY.nodes)).astype(int)
        members = (group == np.arange(_N_GROUPS)[:, None]) * weights[rows]
        counts[number] = members @ np.eye(4)[2 * first + second]
        abilities[number] = members @ posterior + 1e-9
    return counts, abilities / abilities.sum(axis=2, keepdims=True)


def _log_chances(model: AbilitySLM) -> np.ndarray:
    """Give items × the answers 0 and 1 × abilities × values of the item's factor."""
    logits = np.outer(model.slope, _ABILITY.nodes) + model.intercept[:, None]
    g = logistic(logits[..., None] + np.outer(model.loading, _FACTOR.nodes)[:, None])
    right = model.eta[:, None, None] + (1 - model.beta - model.eta)[:, None, None] * g
    return np.stack([np.log1p(-right), np.log(right)], axis=1)


def _log_likelihoods(logs: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Give one set's, for each row and ability. A few items have few distinct answers."""
    flags = np.c_[codes == WRONG, codes == RIGHT]
    words, position = distinct_rows(row_words(flags))
    by_answer = logs.swapaxes(0, 1).reshape(flags.shape[1], -1)
    given_factor = (row_flags(words, flags.shape[1]) @ by_answer).reshape(-1, *logs.shape[2:])
    top = given_factor.max(axis=2)
    return (np.log(np.exp(given_factor - top[..., None]) @ np.exp(_FACTOR.log_weights)) + top)[
        position
    ]


def _earnest(model: AbilitySLM, patterns: Patterns, log_if_earnest: np.ndarray) -> np.ndarray:
    share = model.parameters["guesser_share"]
    chance = model.parameters["guesser_chance"]
    log_if_guessing = np.count_nonzero(patterns.codes == RIGHT, axis=1) * np.log(chance)
    log_if_guessing += np.count_nonzero(patterns.codes == WRONG, axis=1) * np.log1p(-chance)
    return logistic(log_if_earnest - log_if_guessing + np.log((1 - share) / share))


# From the two items' log-odds at each ability, and the loading, to the chances that the first is
# mastered, the second, and both
Hypothesis = Callable[[np.ndarray, np.ndarray, np.ndarray], tuple[np.ndarray, ...]]


def _in_order(first: np.ndarray, second: np.ndarray, loading: np.ndarray) -> tuple[np.ndarray, ...]:
    has_first = logistic(first)
    has_both = has_first * logistic(second)
    return has_first, has_both, has_both


def _together(first: np.ndarray, second: np.ndarray, loading: np.ndarray) -> tuple[np.ndarray, ...]:
    return (logistic(first),) * 3


def _sharing_a_factor(
    first: np.ndarray, second: np.ndarray, loading: np.ndarray
) -> tuple[np.ndarray, ...]:
    """The log-odds are scaled so that their prior means the same curves at any loading."""
    scale = np.hypot(1, loading / 1.7)
    shifts = loading[..., None] * _FACTOR.nodes
    has_first = logistic((scale * first)[..., None] + shifts)
    has_second = logistic((scale * second)[..., None] + shifts)
    weights = np.exp(_FACTOR.log_weights)
    return has_first @ weights, has_second @ weights, (has_first * has_second) @ weights


def _cell_chances(hypothesis: Hypothesis, points: np.ndarray, abilities: np.ndarray) -> np.ndarray:
    """From pairs × points × parameters, give pairs × points × groups × answers."""
    values = np.moveaxis(points, -1, 0)[..., None]
    logits = values[0:2] * _ABILITY.nodes + values[2:4]
    mastery = hypothesis(logits[0], logits[1], np.exp(values[8]))
    has_first, has_second, has_both = (each @ abilities.mT for each in mastery)
    eta = logistic(values[6:8])
    reach = 1 - logistic(values[4:6]) - eta
    first = eta[0] + reach[0] * has_first
    second = eta[1] + reach[1] * has_second
    both = first * second + reach[0] * reach[1] * (has_both - has_first * has_second)
    cells = 1 - first - second + both, second - both, first - both, both
    return np.stack(cells, axis=-1).clip(1e-12)


def _laplace(
    hypothesis: Hypothesis, counts: np.ndarray, abilities: np.ndarray, means: np.ndarray
) -> np.ndarray:
    """Find each pair's mode by Fisher scoring, in units of the prior. Halve any step that loses."""
    n_pairs = len(counts)
    size = len(_MEANS)
    probes = _DIFFERENCE * np.eye(size + 1, size, -1)
    best = np.zeros((n_pairs, size))
    step = np.zeros((n_pairs, size))
    height = np.full(n_pairs, -np.inf)
    information = np.zeros((n_pairs, size, size))
    rows = np.arange(n_pairs)
    for _ in range(_MOST_STEPS):
        point = best[rows] + step[rows]
        probed = _cell_chances(
            hypothesis, means + _DEVIATIONS * (point[:, None] + probes), abilities[rows]
        )
        chances = probed[:, 0]
        reached = np.sum(counts[rows] * np.log(chances), axis=(1, 2)) - np.vecdot(point, point) / 2
        ratios = probed[:, 1:] / chances[:, None]
        slopes = np.log(ratios) / _DIFFERENCE
        scores = slopes.reshape(len(rows), size, -1)
        expected = (counts[rows].sum(axis=2, keepdims=True) * chances).reshape(len(rows), 1, -1)
        gradient = scores @ counts[rows].reshape(len(rows), -1, 1) - point[..., None]
        curvature = (scores * expected) @ scores.mT + np.eye(size)
        newton = np.linalg.solve(curvature, gradient)[..., 0]

        is_higher = reached > height[rows]
        raised = rows[is_higher]
        best[raised] = point[is_higher]
        height[raised] = reached[is_higher]
        information[raised] = curvature[is_higher]
        # No step is longer than a prior's deviation.
        newton /= np.abs(newton).max(axis=1, keepdims=True).clip(1)
        step[rows] = np.where(is_higher[:, None], newton, step[rows] / 2)
        rows = rows[~is_higher | (np.vecdot(newton, gradient[..., 0]) > _TOLERANCE)]
        if not len(rows):
            break
    return height - np.linalg.slogdet(information)[1] / 2
