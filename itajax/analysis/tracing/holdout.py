"""How well tracing models predict the attempts of learners whom they have not seen."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from itajax.data.attempts import Attempts
from itajax.data.practice.pieces import joined
from itajax.data.sorting import changes
from itajax.models.tracing.model import TracingModel
from itajax.models.tracing.streaming import scored

_N_BINS = 10
_CLEAR = 2  # Standard errors


class Trial(NamedTuple):
    model: str
    auc: float
    log_loss: float  # For each attempt
    loss_se: float  # Of its difference from the first trial's, over the learners
    calibration: float  # The mean distance of the stated chances from the shares that were right

    def against(self, first: "Trial") -> int:
        """Give 1 if the first trial predicts clearly better, −1 if clearly worse, or else 0."""
        excess = self.log_loss - first.log_loss
        return int(np.sign(excess)) if abs(excess) > _CLEAR * self.loss_se else 0


def predictions(model: TracingModel, test: Attempts) -> np.ndarray:
    """Give them in the order of the pieces."""
    results = (each.before for each in scored(model, test.decoded))
    return np.concatenate([before.p_right for before in results if before is not None])


def usual_shares(model: TracingModel, test: Attempts) -> np.ndarray:
    skills = model.vocabulary.number_skills(test.decoded.skills, {})
    usual = model.background.usual.take(skills, mode="clip")
    return np.concatenate([usual[piece.skill] for piece in test.pieces()])


def compare(chances: Mapping[str, np.ndarray], test: Attempts) -> list[Trial]:
    attempts = joined(list(test.pieces()))
    is_right = attempts.is_right
    learner = changes(attempts.learner).cumsum() - 1
    losses = {name: -np.log(np.where(is_right, p, 1 - p)) for name, p in chances.items()}
    first = next(iter(losses.values()))
    trials = []
    for name, p_right in chances.items():
        excess = losses[name] - first
        by_learner = np.bincount(learner, excess - excess.mean())
        se = np.sqrt(len(by_learner) * by_learner.var(ddof=1)) / len(excess)
        auc = area_under_curve(p_right, is_right)
        trials.append(Trial(name, auc, losses[name].mean(), se, miscalibration(p_right, is_right)))
    return trials


def area_under_curve(chances: np.ndarray, is_right: np.ndarray) -> float:
    """Give the chance that a right answer is predicted above a wrong one. Ties count half."""
    _, level = np.unique(chances, return_inverse=True)
    right = np.bincount(level, is_right)
    wrong = np.bincount(level, ~is_right)
    n_pairs = right.sum() * wrong.sum()
    return float(np.sum(right * (wrong.cumsum() - wrong / 2)) / n_pairs) if n_pairs else np.nan


def miscalibration(chances: np.ndarray, is_true: np.ndarray) -> float:
    """Give the expected calibration error, over ten equal ranges of the chances."""
    gaps = np.bincount((chances * _N_BINS).astype(int).clip(max=_N_BINS - 1), is_true - chances)
    return float(np.abs(gaps).sum() / len(chances))
