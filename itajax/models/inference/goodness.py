"""Whether a fitted model could have produced its data, and where it misses."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from itajax.data.patterns import Patterns, all_patterns
from itajax.data.tables import contingency
from itajax.display import Columns, Plain, Tabular, attributes, counted, paragraph
from itajax.errors import on_command_line
from itajax.models import effort
from itajax.models.fitting.status import Status
from itajax.models.inference import bootstrap
from itajax.models.inference.margins import Predicted, Residuals
from itajax.models.inference.uncertainty import Uncertainty

# With fewer replicates, a curve through them gives the tail that their ranks cannot.
_ENOUGH_FOR_RANKS = 99
# Of a replicate's refit. G² is the log-likelihood itself, while the margins hardly feel its end.
_TOLERANCES = {"margins": 1e-2, "G2": 1e-4}
_MOST_PATTERNS = 2**20  # The χ² test lists them all.
# What the model misses of the correlations beyond chance. An SRMSR of 0.05 is the usual bound of a
# close fit. Where the correlations are weak, a smaller one can still be a large share of them.
_TRIVIAL = 0.01
_SMALL = 0.02
_LARGE = 0.05
_LARGE_SHARE = 0.4

SELECTIVE = (
    "Which items a respondent answered depends on their answers, so the model's fit cannot be "
    "tested."
)


@dataclass(frozen=True, eq=False, repr=False)
class GoodnessOfFit(Tabular):
    srmsr: float  # The root mean square of the observed less the predicted correlations
    test: str  # What the p-value rests on: the "margins" of items and pairs, or "G2"
    is_selective: bool  # Which items were answered depends on the answers, so margins mislead.
    _correlation: float  # The root mean square of the observed ones
    _uncertainty: Uncertainty
    p_value: float | None = None  # By parametric bootstrap
    srmsr_by_chance: float | None = None
    replicates: np.ndarray = field(default_factory=lambda: np.empty(0))  # Their statistics
    n_unconverged: int = 0
    is_refitted: bool = True  # If the replicates were not, the p-value is an upper bound.

    @property
    def g2(self) -> float:
        return self._uncertainty.fit.g2

    @cached_property
    def _chi_square(self) -> tuple[int, float] | tuple[None, None]:
        return _chi_square(self._uncertainty)

    @property
    def df(self) -> int | None:
        """This and its p-value are given only where the table of patterns is dense enough."""
        return self._chi_square[0]

    @property
    def chi_square_p_value(self) -> float | None:
        return self._chi_square[1]

    def to_dict(self, with_maximum: bool = True) -> Plain:
        """G² of a smoothed fit takes another search: `with_maximum` allows that."""
        of_test = "srmsr", "test", "is_selective", "p_value", "srmsr_by_chance"
        of_maximum = "g2", "df", "chi_square_p_value"
        return {
            **attributes(self, of_test),
            "replicates": len(self.replicates),
            **attributes(self, ("n_unconverged", "is_refitted")),
            **(attributes(self, of_maximum) if with_maximum else dict.fromkeys(of_maximum)),
        }

    def table(self) -> Columns:
        return {name: [value] for name, value in self.to_dict().items()}

    def verdict(self) -> str:
        """Say in plain words how well the model fits. This needs a p-value."""
        if self.p_value is None or self.srmsr_by_chance is None:
            return ""
        if self.p_value > 0.05:
            if self.is_refitted:
                return "A test of fit finds nothing against the model."
            return "A lenient test of fit finds nothing against the model."
        # Of the correlations beyond chance: what the model misses, and what there is
        missed = np.sqrt(max(self.srmsr**2 - self.srmsr_by_chance**2, 0))
        present = np.sqrt(max(self._correlation**2 - self.srmsr_by_chance**2, 0))
        if missed >= _LARGE or (missed >= _TRIVIAL and missed >= _LARGE_SHARE * present):
            return "The model fits poorly: the items go together otherwise than it predicts."
        if missed >= _SMALL:
            return "The model fits roughly: it explains most of how the items go together."
        if self.test == "G2":
            return "The model describes the pairs of items well, but not the whole patterns."
        return "The model fits closely: the sample is large enough to show a trivial misfit."

    def figures(self) -> str:
        text = f"The SRMSR is {self.srmsr:.4f}"
        if self.p_value is None:
            return f"{text}."
        what = "G²" if self.test == "G2" else "the margins of items and pairs"
        size = "below 0.001" if self.p_value < 0.001 else f"{self.p_value:.3f}"
        bound = "" if self.is_refitted or self.p_value < 0.001 else "at most "
        return (
            f"{text}, where chance gives {self.srmsr_by_chance:.4f}. By a bootstrap of {what} "
            f"({len(self.replicates):,} replicates), p is {bound}{size}."
        )

    def summary(self) -> str:
        text = f"Goodness of fit: {self.verdict()} {self.figures()}".replace("  ", " ")
        if self.n_unconverged:
            text += f" {counted(self.n_unconverged, 'refit')} did not converge."
        if self.df is not None:
            text += (
                f" G² is {self.g2:,.2f}, and by χ² with {counted(self.df, 'degree')} of freedom, "
                f"p = {self.chi_square_p_value:.3f}."
            )
        if self.is_selective:
            text += f" {SELECTIVE} The SRMSR overstates the misfit."
        elif self.p_value is None and self.df is None:
            how = "--bootstrap 199" if on_command_line.get() else "fit.goodness_of_fit()"
            text += f" For a test of fit, use {how}."
        return paragraph(text)


def goodness_of_fit(
    uncertainty: Uncertainty, replicates: int | None, seed: int, refits: bool = True
) -> GoodnessOfFit:
    residuals = uncertainty.residuals
    patterns = uncertainty.fit.patterns
    share_drawn = bootstrap.drawn_sizes(patterns).sum() / patterns.sizes.sum()
    is_dense = 2 ** len(patterns.items) <= patterns.n and refits and share_drawn == 1
    test = "G2" if is_dense else "margins"
    correlation = residuals.root_mean_square(residuals.observed)
    untested = GoodnessOfFit(
        residuals.srmsr, test, residuals.is_selective, correlation, uncertainty
    )
    if replicates == 0 or residuals.is_selective:
        return untested
    fit = uncertainty.fit.for_inference
    if replicates is None:
        replicates = effort.replicates(fit.model, patterns)
    misfits: list[_Misfit] = []
    n_unconverged = 0
    # The smoothed model is nearer to the truth than its maximum of the likelihood.
    for datasets in bootstrap.simulated_replicates(uncertainty.fit, replicates, seed):
        if not refits:
            misfits += [_misfit(test, data, residuals.predicted, 0) for data in datasets]
            continue
        again = bootstrap.refit(fit, datasets, _TOLERANCES[test])
        n_unconverged += int(np.count_nonzero(again.status != Status.CONVERGED))
        predicted = (Predicted.of(fit.problem.model_at(point)) for point in again.points)
        misfits += map(
            partial(_misfit, test), datasets, predicted, again.log_likelihood, strict=True
        )
    own = residuals.predicted if fit is uncertainty.fit else Predicted.of(fit.model)
    statistics, srmsrs = np.transpose(misfits)
    return replace(
        untested,
        p_value=_p_value(_misfit(test, patterns, own, fit.log_likelihood).statistic, statistics),
        srmsr_by_chance=float(np.sqrt(share_drawn * np.mean(srmsrs**2))),
        replicates=statistics,
        n_unconverged=n_unconverged,
        is_refitted=refits,
    )


class _Misfit(NamedTuple):
    statistic: float
    srmsr: float


def _misfit(test: str, data: Patterns, predicted: Predicted, log_likelihood: float) -> _Misfit:
    residuals = Residuals(contingency(data), predicted)
    if test == "margins":
        return _Misfit(residuals.statistic, residuals.srmsr)
    return _Misfit(max(2 * (data.saturated_log_likelihood() - log_likelihood), 0), residuals.srmsr)


def _p_value(observed: float, drawn: np.ndarray) -> float:
    if len(drawn) >= _ENOUGH_FOR_RANKS:
        return bootstrap.p_value(observed, drawn)
    from scipy.special import stdtr

    logs = np.log1p(drawn)
    spread = logs.std(ddof=1) * np.sqrt(1 + 1 / len(logs)) + 1e-3
    return float(stdtr(len(logs) - 1, (logs.mean() - np.log1p(observed)) / spread))


def _chi_square(uncertainty: Uncertainty) -> tuple[int, float] | tuple[None, None]:
    """Test only by Cochran's rule: every pattern is expected at least once, and 80% five times."""
    patterns = uncertainty.fit.patterns
    n_items = len(patterns.items)
    is_counted = patterns.complete and patterns.squares is None
    is_dense = 2**n_items <= min(patterns.n / 4, _MOST_PATTERNS)
    if not (is_counted and uncertainty.is_cheap and is_dense):
        return None, None
    fit = uncertainty.fit.maximised
    if not fit.problem.maximises_likelihood or fit.problem.layout.has_priors:
        return None, None
    uncertainty = uncertainty if fit is uncertainty.fit else Uncertainty(fit)
    expected = patterns.n * bootstrap.probabilities(fit.model, all_patterns(n_items))
    df = 2**n_items - 1 - uncertainty.identifiability.rank
    if df < 1 or expected.min() < 1 or np.mean(expected >= 5) < 0.8:
        return None, None
    from scipy.special import chdtrc

    return df, float(chdtrc(df, fit.g2))
