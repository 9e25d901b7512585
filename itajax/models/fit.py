"""Fitting a model to answers, and what can be asked of the result."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property, partial, reduce
from operator import add
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from itajax.data.items import Items, match
from itajax.data.options import Purpose
from itajax.data.patterns import Patterns
from itajax.data.responses import Data, Responses, as_responses
from itajax.display import Summarised
from itajax.errors import InputError, option, whole_number
from itajax.models.distributions.ability import AbilitySLM
from itajax.models.distributions.free import BLIM
from itajax.models.distributions.learning import SLM
from itajax.models.fitting import jobs, smoothing
from itajax.models.fitting.problem import Problem, Solution
from itajax.models.fitting.restart import Restart, Retire, structure_for
from itajax.models.fitting.search import planned_starts, search
from itajax.models.inference import goodness
from itajax.models.inference.diagnostics import Accuracy, ItemFit, doubts
from itajax.models.inference.rank import Identifiability
from itajax.models.inference.report import FitReport
from itajax.models.inference.uncertainty import Uncertainty
from itajax.models.model import Model
from itajax.models.parameters.blocks import FIXED, ConstraintOptions, listed_ties
from itajax.models.parameters.layout import Layout
from itajax.models.scoring.batches import check_full_marks
from itajax.models.scoring.scores import Scores
from itajax.runtime import progress
from itajax.runtime.devices import chosen_precision
from itajax.structures.skill_map import SkillMap
from itajax.structures.structure import KnowledgeStructure, SurmiseRelation

if TYPE_CHECKING:
    import pandas as pd

_GAIN_BEFORE_REFITTING = 1e-3
# The last hundredths of the plain maximum would take as many passes as all the rest.
_LARGE_PASS, _GAIN_IF_LARGE = 2**21, 1e-5
# Without a finite maximum, the slopes would grow for as long as the search is allowed.
_PASSES_IF_DIVERGING = 1_000


class Fit(Solution, Summarised):
    """A `Solution` with its inference at hand. The model's parameters are attributes too."""

    def __getattr__(self, name: str) -> np.ndarray:
        if "model" in vars(self) and name in self.model.parameters:
            return getattr(self.model, name)
        raise AttributeError(f"This fit has no {name}.")

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.model.parameters]

    @property
    def items(self) -> Items:
        return self.model.items

    @cached_property
    def uncertainty(self) -> Uncertainty:
        return Uncertainty(self)

    @property
    def identifiability(self) -> Identifiability:
        """The rank at the estimates, under the fit's constraints and with its missing cells."""
        return self.uncertainty.identifiability

    def standard_errors(
        self,
        method: str = "information",
        level: float = 0.95,
        replicates: int = 1000,
        seed: int = 0,
    ) -> pd.DataFrame:
        """Tabulate each parameter's estimate, standard error, interval and status.

        `method` is "bootstrap", "observed" for the observed information, or "information", which
        is the same except on large problems, where it is the quicker expected one. A parameter that
        is unidentified, on the boundary or fixed has that status, and NaN for its error.
        """
        import pandas as pd

        blocks = self.uncertainty.by_block(method, level, replicates, seed).values()
        return pd.concat(map(pd.DataFrame, blocks)).set_index("parameter")

    def goodness_of_fit(
        self, replicates: int | None = None, seed: int = 0
    ) -> goodness.GoodnessOfFit:
        """Test the model against refits to data that are drawn from it, missing cells alike.

        The test is on the margins of items and pairs, or on G² where the table of patterns is
        dense. By default there are 199 replicates, and down to 24 on large problems.
        """
        return goodness.goodness_of_fit(self.uncertainty, replicates, seed)

    def item_fit(self) -> ItemFit:
        """Find the items that are miskeyed, misfit, tell nothing or have too few answers."""
        return self.uncertainty.item_fit

    def accuracy(self) -> Accuracy:
        """Tell how often each item or skill, and all at once, should be diagnosed correctly."""
        return Accuracy.of(reduce(add, self.model.map_scores(Scores.totals, self.patterns)))

    pattern_residuals = goodness.pattern_residuals

    def pair_residuals(self) -> pd.DataFrame:
        """Compare how many solved both items of each pair with the expected number."""
        import pandas as pd

        return pd.DataFrame(goodness.pair_residual_columns(self.uncertainty.residuals))

    def to_frame(self) -> pd.DataFrame:
        """Tabulate the parameters by item."""
        return self.model.to_frame()

    def report(self, replicates: int = 0, seed: int = 0) -> FitReport:
        """Gather what `itajax fit` prints, with a bootstrap p-value if there are replicates."""
        return FitReport(self.uncertainty, self.goodness_of_fit(replicates, seed))

    def to_dict(self) -> dict[str, Any]:
        return self.report().to_dict()

    def summary(self) -> str:
        return self.report().summary()


def fit_model(
    start: Model,
    data: Data,
    method: str | None = None,
    starts: int | None = None,
    seed: int = 0,
    max_passes: int = 10_000,
    options: Mapping[str, Any] | None = None,
    *,
    gain: float | None = None,
    earlier: Model | None = None,
) -> Fit:
    """Fit any model, first from the parameters of `start`. `fit_blim` explains the arguments.

    With a `gain`, the fit is a rough one. It stops where a further step would gain less
    log-likelihood for each parameter, and keeps the start's settings. An `earlier` model lends
    its parameters to the start.
    """
    if (method := str(method or start.methods[0]).lower()) not in start.methods:
        raise InputError(
            f"For the {start.title}, {option('method')} must be one of "
            f"{', '.join(start.methods)}, not {method!r}."
        )
    responses = as_responses(data)
    max_passes = whole_number("max_passes", max_passes, 1)
    restart = None if earlier is None else Restart(earlier, start, responses)
    if restart:
        patterns, model, starts = restart.patterns, restart.model, starts or 1
    else:
        patterns = Patterns.of(responses, start.items, f"the {start.units.noun}")
        model = start.renamed(patterns.items)
    options = {
        name: listed_ties(value) if name.startswith("tied_") else value
        for name, value in (options or {}).items()
        if value is not None
    }

    is_smoothed = method == "map"
    # Where the priors should suit the estimates, a first search need not be exact.
    is_repeated = gain is None and is_smoothed and model.priors_follow_fit and not model.skills

    def solved(model: Model, starts: int | None, is_fitted: bool) -> Solution:
        given = model.priors(is_fitted) | options if is_smoothed else options
        layout = _layout(model, given, restart)
        least = model.least_gain if gain is None else gain * layout.n_parameters
        if is_repeated and not is_fitted and starts == 1:
            least = _GAIN_BEFORE_REFITTING * layout.n_parameters
        problem = Problem(model, layout, method, max_passes, least, chosen_precision())
        if is_smoothed and layout.is_state.any() and "pi_prior" not in options:
            with progress.muted():
                width = planned_starts(problem, patterns, starts)[0]
                model, priors = smoothing.fitted_priors(problem, patterns, width, options)
            layout = _layout(model, priors | options, restart)
            problem = replace(problem, model=model, layout=layout, is_prior_fitted=True)
        solve = partial(search, patterns=patterns, starts=starts, seed=seed)
        return jobs.together(solve, problem, patterns) if responses.is_shared else solve(problem)

    found = solved(model, starts, earlier is not None)
    if is_repeated or (gain is None and found.model.refined() is not found.model):
        history = {name: getattr(found, name) for name in ("starts", "starts_at_best")}
        last = solved(found.model.refined(), 1, True)
        found = replace(last, passes=found.passes + last.passes, **history)
    if restart:
        found = replace(
            found, model=restart.with_earlier_shares(found.model), changes=restart.changes
        )
    if is_smoothed:
        constraints = {name: x for name, x in options.items() if not name.endswith("_prior")}
        plain = partial(_maximised, found, _layout(found.model, constraints, restart), starts, seed)
        found = replace(found, without_smoothing=plain)
    progress.report("Fitting", 1)
    full_marks = (restart.full_marks if restart else {}) | _full_marks(responses, model.items)
    model = found.model.doubting(partial(_doubts, found.model, patterns, restart))
    return Fit(**vars(replace(found, model=model.with_full_marks(full_marks))))


def _layout(model: Model, options: Mapping[str, Any], restart: Restart | None) -> Layout:
    """In a refit, what no answer bears on keeps its value, unless the options fix another."""
    layout = model.layout(options)
    if restart is None:
        return layout
    held = {name: x & (layout.blocks[name].group != FIXED) for name, x in restart.held.items()}
    return layout.holding(held, restart.values)


def _doubts(model: Model, patterns: Patterns, restart: Restart | None) -> np.ndarray:
    is_doubtful = doubts(model, patterns)
    return restart.doubts(is_doubtful) if restart else is_doubtful


def _full_marks(responses: Responses, items: Items) -> dict[str, float]:
    """Give the answers' full marks under the model's names for the items."""
    if not (marks := responses.full_marks):
        return {}
    places = match(items, responses.items, "the model", "the data", may_lack=True, may_add=True)
    in_data = {
        str(x): str(responses.items[k]) for x, k in zip(items, places, strict=True) if k >= 0
    }
    return {item: marks[name] for item, name in in_data.items() if name in marks}


def _maximised(smoothed: Solution, layout: Layout, starts: int | None, seed: int) -> Solution:
    model, problem = smoothed.model, smoothed.problem
    passes, gain = problem.max_passes, model.least_gain
    if len(smoothed.patterns.codes) * model.summation.cells_per_row > _LARGE_PASS:
        gain = max(gain, _GAIN_IF_LARGE)
    if model.may_diverge:
        starts = 1
        passes = min(passes, _PASSES_IF_DIVERGING)
    plain = Problem(model, layout, "ml", passes, gain, problem.precision)
    maximum = search(plain, smoothed.patterns, starts, seed)
    # Steeper slopes need more nodes, as in any other fit.
    if (refined := maximum.model.refined()) is not maximum.model:
        return search(replace(plain, model=refined), smoothed.patterns, 1, seed)
    return maximum


def fit_blim(
    data: Data,
    structure: Any = None,
    method: str = "map",
    starts: int | None = None,
    seed: int = 0,
    *,
    start: Model | None = None,
    retire: Retire = False,
    pi_prior: Any = None,
    max_passes: int = 10_000,
    **constraints: Unpack[ConstraintOptions],
) -> Fit:
    """Estimate the BLIM's error rates and state probabilities.

    Args:
        data: A `Responses`, an array or a frame.
        structure: A `KnowledgeStructure`; a `SurmiseRelation`, whose states are then listed; or a
            `SkillMap`, for the DINA model and scores by skill. By default that of the `start`.
        method: Smoothed maximum likelihood ("map"), whose scores hold on new learners; plain
            maximum likelihood by gradients ("ml") or by EM ("em"); minimum discrepancy ("md"); or
            maximum likelihood among the nearest states ("mdml", Heller & Wickelmaier 2013).
        starts: How many starting points to try; by default 24, more where they disagree and
            fewer on large problems. The first is fixed.
        seed: For the other starts.
        start: An earlier model to start from, once. Items may be new, and those without answers
            stay as they were.
        retire: The start's items to drop, by name or wildcard; or True for all that the data lack.
        pi_prior: The parameters of a Dirichlet prior on the states: one for all, or one for each.
        max_passes: The most passes over the data for each start.
        **constraints: `fixed_beta` and `fixed_eta`, a rate or a dict by item; `tied_beta` and
            `tied_eta`, True for all items or lists of items that share a rate; `beta_prior` and
            `eta_prior`, the (a, b) of a Beta prior.
    """
    if structure is None and start is None:
        raise InputError("fit_blim needs a structure, or an earlier model as its start.")
    data = _answers(data, start)
    model = BLIM.initial(structure_for(start, structure, data, retire))
    options = {"pi_prior": pi_prior, **constraints}
    return fit_model(model, data, method, starts, seed, max_passes, options, earlier=start)


def fit_slm(
    data: Data,
    relation: Any = None,
    starts: int | None = None,
    seed: int = 0,
    *,
    ability: bool | None = None,
    start: Model | None = None,
    retire: Retire = False,
    method: str | None = None,
    g_prior: tuple[float, float] | None = None,
    max_passes: int = 10_000,
    **constraints: Unpack[ConstraintOptions],
) -> Fit:
    """Estimate the simple learning model's error rates and chances of learning.

    Args:
        relation: A `SurmiseRelation`, whose states are never listed; a `SkillMap`; without an
            ability, a learning space; or None for no pairs, or for those of the `start`.
        ability: Let the chances rise with a general ability: fit an `AbilitySLM`. By default only
            if the `start` has one.
        method: "map" (the default), "ml", or without an ability "em"; see `fit_blim`.
        g_prior: The (a, b) of a Beta prior on each g.
        **constraints: As for `fit_blim`, like the other arguments. With an ability also
            `fixed_slope`, `tied_slope` and `slope_prior`, the standard deviation of the slopes
            about their mean; and the same three for the intercept.
    """
    data = _answers(data, start)
    if relation is None and start is None:
        relation = SurmiseRelation.empty(data.items)
    if not isinstance(relation, SurmiseRelation | KnowledgeStructure | SkillMap | None):
        relation = SurmiseRelation(relation)
    has_ability = isinstance(start, AbilitySLM) if ability is None else ability
    family = AbilitySLM if has_ability else SLM
    model = family.initial(structure_for(start, relation, data, retire))
    options = {"g_prior": g_prior, **constraints}
    return fit_model(model, data, method, starts, seed, max_passes, options, earlier=start)


def _answers(data: Data, start: Model | None) -> Responses:
    """A refit reads marks as its start did."""
    full_marks = start.full_marks if isinstance(start, Model) else {}
    responses = as_responses(data, Purpose(full_marks=full_marks))
    check_full_marks(
        responses, {k: x for k, x in full_marks.items() if k not in responses.full_marks}
    )
    return responses
