"""Maximising a tracing model's posterior by L-BFGS."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np

from itajax.kernels.tracing import learners as kernels
from itajax.kernels.tracing.learners import Batch
from itajax.kernels.tracing.terms import Term, Terms, Weights, covariates_of
from itajax.models.distributions.ability import logistic
from itajax.models.fitting import lbfgs
from itajax.models.fitting.status import Status
from itajax.models.tracing import catalogue
from itajax.models.tracing.core import as_tables
from itajax.runtime import progress
from itajax.runtime.devices import local_devices
from itajax.runtime.programs import program
from itajax.runtime.threads import side_by_side

# The search stops far above this precision's rounding, and runs twice as fast in it.
PRECISION = "float32"
_NOISE = 2e-7
_UNIT = 8  # Of the search's coordinates, in log-odds. L-BFGS then takes no step longer than 2.
# What one attempt tells of each of its log-odds in a usual log. This only scales the search.
_INFORMATION = {"start": 0.1, "learn": 0.02, "forget": 0.005, "level": 0.13, "gap": 0.02}
_USUAL_PASSES = 50  # For the bar of progress

_evaluate = program(kernels.evaluate, threaded=True, static_argnums=0)


class Estimate(NamedTuple):
    weights: Weights
    status: Status
    n_passes: int


class Posterior:
    """A point holds the means, the skills' effects and the items'."""

    def __init__(
        self, terms: Terms, batches: Sequence[Batch], sizes: tuple[int, int], has_priors: bool
    ) -> None:
        """`sizes` counts the skills and the items. Items' effects keep their priors in any case."""
        self._terms = terms
        priors = [catalogue.PRIORS[term.logit, term.covariate] for term in terms]
        of_skills = np.array(
            [x.of_skills for x, t in zip(priors, terms, strict=True) if t.is_by_skill]
        )
        of_items = np.array(
            [x.of_items for x, t in zip(priors, terms, strict=True) if t.is_by_item]
        )
        self._shapes = (len(terms),), (len(of_skills), sizes[0]), (len(of_items), sizes[1])
        self._is_positive = np.array([term.covariate in catalogue.RESTS for term in terms])
        centres = np.array([prior.centre for prior in priors])
        centres[self._is_positive] = np.log(np.expm1(centres[self._is_positive]))
        self.start = self._point(centres, 0, 0)
        self._precision = self._point(
            has_priors / np.square([prior.spread for prior in priors]),
            has_priors / of_skills[:, None] ** 2,
            1 / of_items[:, None] ** 2,
        )
        # The 1 stands in for a prior, so that what no attempt informs takes no leaps.
        self.curvature = self._information(batches) + np.maximum(self._precision, 1)
        self._batches = jax.device_put(list(batches), local_devices()[0])

    def _point(self, *tables: np.ndarray | int) -> np.ndarray:
        pairs = zip(tables, self._shapes, strict=True)
        return np.concatenate([np.broadcast_to(table, shape).ravel() for table, shape in pairs])

    def weights(self, point: np.ndarray) -> Weights:
        ends = np.cumsum([np.prod(shape) for shape in self._shapes])
        mean, by_skill, by_item = map(
            np.reshape, np.split(point, ends[:-1]), self._shapes, strict=True
        )
        return Weights(np.where(self._is_positive, np.logaddexp(0, mean), mean), by_skill, by_item)

    def _information(self, batches: Sequence[Batch]) -> np.ndarray:
        names = covariates_of(self._terms)
        tables = [np.zeros(shape) for shape in self._shapes]
        for batch in batches:
            skill, item, covariates, is_new = map(np.asarray, batch.context)
            squares = dict(zip(names, np.square(covariates), strict=True))
            rows = iter(tables[1]), iter(tables[2])
            for number, term in enumerate(self._terms):
                each = _applies(term, is_new) * np.abs(batch.signs) * squares.get(term.covariate, 1)
                each = _INFORMATION[term.logit] * each.ravel()
                tables[0][number] += each.sum()
                for has, own, numbers in zip(
                    (term.is_by_skill, term.is_by_item), rows, (skill, item), strict=True
                ):
                    if has:
                        row = next(own)
                        row += np.bincount(numbers.ravel(), each, len(row))[: len(row)]
        return self._point(*tables)

    def loss(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        """Give the negative log-posterior, up to a constant, and its gradient."""
        weights = jax.device_put(as_tables(self.weights(point), PRECISION), local_devices()[0])
        results = side_by_side(lambda batch: _evaluate(self._terms, weights, batch), self._batches)
        log_likelihood = sum(by_learner.sum(dtype=float) for by_learner, _ in results)
        totals = [np.zeros(shape) for shape in self._shapes]
        for _, gradient in results:
            for total, table in zip(totals, gradient, strict=True):
                total += table[..., : total.shape[-1]]
        totals[0] *= np.where(self._is_positive, logistic(point[: len(self._terms)]), 1)
        pull = self._precision * (point - self.start)
        return np.sum(pull * (point - self.start)) / 2 - log_likelihood, pull - self._point(*totals)


def _applies(term: Term, is_new: np.ndarray) -> np.ndarray | bool:
    return {"start": is_new, "learn": ~is_new, "forget": ~is_new}.get(term.logit, True)


def maximise(posterior: Posterior, tolerance: float, most_passes: int) -> Estimate:
    """Stop when about `tolerance` of the log-posterior is left to gain."""
    n_passes = 0

    def objective(x: np.ndarray, problems: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        nonlocal n_passes
        n_passes += 1
        progress.report("Fitting", n_passes / max(_USUAL_PASSES, n_passes + 5))
        value, gradient = posterior.loss(_UNIT * x[0])
        return np.array([value]), _UNIT * gradient[None]

    inverse = 1 / (_UNIT**2 * posterior.curvature)

    def guess(x: np.ndarray, problems: np.ndarray) -> lbfgs.Division:
        return inverse.__mul__

    first = posterior.start[None] / _UNIT
    minimum = lbfgs.minimise(objective, first, np.sqrt(2 * tolerance), most_passes, _NOISE, guess)
    progress.report("Fitting", 1)
    status = Status.OUT_OF_PASSES if n_passes >= most_passes else Status.STALLED
    weights = posterior.weights(_UNIT * minimum.x[0])
    return Estimate(weights, Status.CONVERGED if minimum.converged[0] else status, n_passes)
