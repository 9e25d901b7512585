"""`trace`: fit a tracing model, and test it on learners whom it has not seen."""

from functools import partial

import numpy as np

from itajax.analysis.tracing import holdout
from itajax.analysis.tracing.result import CONSTANT, FULL, PLAIN, Tracing
from itajax.data.attempts import Attempts, as_attempts
from itajax.data.responses import Data
from itajax.errors import whole_number
from itajax.models import effort
from itajax.models.tracing import advice
from itajax.models.tracing.fit import MOST_PASSES, fit_tracing
from itajax.models.tracing.scores import checked_threshold
from itajax.runtime import progress

_HELD_OUT = 5  # One learner in so many
_LEAST_HELD_OUT = 5  # With fewer learners, a standard error would mean little.


def trace(
    log: Attempts | Data,
    *,
    ability: bool = True,
    forgetting: bool = True,
    item_effects: bool = True,
    relation: advice.Relation | None = None,
    threshold: float = advice.THRESHOLD,
    seed: int = 0,
    max_passes: int = MOST_PASSES,
) -> Tracing:
    """Fit a tracing model, and compare its predictions for new learners with plain tracing's.

    `write` on the result makes the report and the other files of `itajax trace`. The options are
    those of `fit_tracing` and of the model's `score`; `seed` chooses the held-out learners.
    """
    attempts = as_attempts(log).checked()
    checked_threshold(threshold)
    sizes = attempts.sizes
    shuffled = np.random.default_rng(whole_number("seed", seed, 0)).permutation(
        np.flatnonzero(sizes)
    )

    def first_learners(most_attempts: int) -> np.ndarray:
        return shuffled[: max(1, sizes[shuffled].cumsum().searchsorted(most_attempts, "right"))]

    def of(learners: np.ndarray) -> Attempts:
        is_kept = np.isin(np.arange(len(sizes)), learners)
        return attempts if len(learners) == len(shuffled) else attempts.of_learners(is_kept)

    fitted = partial(fit_tracing, max_passes=max_passes)
    full = partial(fitted, ability=ability, forgetting=forgetting, item_effects=item_effects)
    fit = full(of(first_learners(effort.ATTEMPTS_OF_LAST_FIT)), relation=relation)
    compared = first_learners(effort.ATTEMPTS_OF_COMPARISON)
    n_held_out = len(compared) // _HELD_OUT
    trials = []
    if n_held_out >= _LEAST_HELD_OUT:
        test = of(compared[:n_held_out])
        training = of(compared[n_held_out:])
        progress.report("Comparing models", 0)
        with progress.muted():
            model = full(training).model
            chances = {FULL: holdout.predictions(model, test)}
            if ability or forgetting or model.by_item:
                plain = fitted(training, ability=False, forgetting=False, item_effects=False)
                chances[PLAIN] = holdout.predictions(plain.model, test)
        trials = holdout.compare(chances | {CONSTANT: holdout.usual_shares(model, test)}, test)
        progress.report("Comparing models", 1)
    settings = fit.model.settings(threshold=threshold)
    return Tracing(attempts, fit, trials, n_held_out * bool(trials), settings)
