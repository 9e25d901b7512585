"""Whether a fitted model could have produced its data, and where it misses."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from itajax.data.cells import MISSING, RIGHT
from itajax.data.patterns import Patterns, all_patterns
from itajax.data.responses import Responses
from itajax.display import Summarised, counted, paragraph
from itajax.errors import on_command_line
from itajax.models.fitting.optimiser import Status
from itajax.models.fitting.problem import Solution
from itajax.models.inference import bootstrap
from itajax.models.inference.uncertainty import Uncertainty
from itajax.models.model import Model

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class GoodnessOfFit(Summarised):
    g2: float
    p_value: float | None  # By parametric bootstrap
    replicates: np.ndarray  # Their G²
    n_unconverged: int
    df: int | None  # These two only where the table of patterns is dense enough
    chi_square_p_value: float | None

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"replicates": len(self.replicates)}

    def to_frame(self) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame([self.to_dict()])

    def summary(self) -> str:
        text = f"Goodness of fit: G² = {self.g2:,.2f}."
        if self.df is not None:
            text += (
                f" By χ² with {counted(self.df, 'degree')} of freedom, p = "
                f"{self.chi_square_p_value:.3f}."
            )
        if self.p_value is not None:
            text += f" By bootstrap ({len(self.replicates):,} replicates), p = {self.p_value:.3f}."
            if self.n_unconverged:
                text += f" {counted(self.n_unconverged, 'refit')} did not converge."
            if self.p_value <= 0.05:
                text += " The model does not account for these answers."
        elif self.df is None:
            how = "--bootstrap 1000" if on_command_line.get() else "fit.goodness_of_fit()"
            text += f" No χ² test is valid here; for a p-value use {how}."
        return paragraph(text)


def goodness_of_fit(uncertainty: Uncertainty, replicates: int, seed: int) -> GoodnessOfFit:
    fit = uncertainty.fit

    def refit(datasets: list[Patterns]) -> tuple[np.ndarray, np.ndarray]:
        found = bootstrap.refit(fit, datasets)
        saturated = [dataset.saturated_log_likelihood() for dataset in datasets]
        return 2 * (saturated - found.log_likelihood), found.status == Status.CONVERGED

    batches = bootstrap.simulated_replicates(fit, replicates, seed) if replicates else ()
    g2s, converged = np.hstack([np.empty((2, 0)), *map(refit, batches)])
    n_unconverged = int(np.count_nonzero(converged == 0))
    p_value = bootstrap.p_value(fit.g2, g2s) if replicates else None
    return GoodnessOfFit(fit.g2, p_value, g2s, n_unconverged, *_chi_square(uncertainty))


def _probabilities(model: Model, codes: np.ndarray) -> np.ndarray:
    answers = Responses(codes, model.items, missing=MISSING)
    return np.exp(np.concatenate(list(model.map_scores(lambda s, _: s.log_likelihood, answers))))


def _chi_square(uncertainty: Uncertainty) -> tuple[int, float] | tuple[None, None]:
    """Test only by Cochran's rule: every pattern is expected at least once, and 80% five times."""
    fit, n_items = uncertainty.fit, len(uncertainty.fit.model.items)
    is_plain = fit.problem.maximises_likelihood and not fit.problem.layout.has_priors
    if not (
        is_plain and fit.patterns.complete and uncertainty.is_cheap and fit.n >= 4 * 2**n_items
    ):
        return None, None
    expected = fit.n * _probabilities(fit.model, all_patterns(n_items))
    df = 2**n_items - 1 - uncertainty.identifiability.rank
    if df < 1 or expected.min() < 1 or np.mean(expected >= 5) < 0.8:
        return None, None
    from scipy.special import chdtrc

    return df, float(chdtrc(df, fit.g2))


def _residuals(observed: np.ndarray, n: np.ndarray, chance: np.ndarray) -> dict[str, np.ndarray]:
    expected = n * chance
    spread = np.sqrt(np.maximum(expected * (1 - chance), 1e-12))
    return {"observed": observed, "expected": expected, "residual": (observed - expected) / spread}


def _largest_first(columns: dict[str, Any]) -> pd.DataFrame:
    import pandas as pd

    table = pd.DataFrame(columns)
    return table.sort_values("residual", key=abs, ascending=False, kind="stable", ignore_index=True)


def pattern_residuals(fit: Solution) -> pd.DataFrame:
    """Compare each observed pattern's count with its expected one, the worst first."""
    patterns = fit.patterns
    marks = np.frombuffer(b"01.", np.uint8)[np.ascontiguousarray(patterns.codes)]
    texts = marks.view(f"S{len(fit.model.items)}")[:, 0].astype(str)
    n = np.bincount(patterns.booklets, patterns.weights)[patterns.booklets]
    chance = _probabilities(fit.model, patterns.codes)
    return _largest_first({"pattern": texts, **_residuals(patterns.weights, n, chance)})


def pair_residuals(fit: Solution) -> pd.DataFrame:
    """Compare how many solved both items of each pair with the expected number."""
    patterns, n_items = fit.patterns, len(fit.model.items)
    both, answered = np.zeros((2, n_items, n_items))
    for start in range(0, len(patterns.codes), 2**14):
        codes, weights = (x[start : start + 2**14] for x in (patterns.codes, patterns.weights))
        for total, flags in ((both, codes == RIGHT), (answered, codes != MISSING)):
            total += (flags.T * weights) @ flags
    i, j = np.nonzero(np.triu(answered, 1))
    codes = np.full((len(i), n_items), MISSING, np.uint8)
    codes[np.arange(len(i)), i] = codes[np.arange(len(i)), j] = RIGHT
    residuals = _residuals(both[i, j], answered[i, j], _probabilities(fit.model, codes))
    names = np.array(fit.model.items)
    return _largest_first({"i": names[i], "j": names[j], "n": answered[i, j], **residuals})
