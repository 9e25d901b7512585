"""Fitting a model to answers, and what can be asked of the result."""

from __future__ import annotations

from functools import cached_property, reduce
from operator import add
from typing import TYPE_CHECKING, Unpack

import numpy as np
from numpy.typing import ArrayLike

from itajax.data.items import Items
from itajax.data.options import Purpose
from itajax.data.responses import Data, Responses, as_responses
from itajax.display import Columns, Plain, Tabular, frame
from itajax.errors import InputError, option
from itajax.models.distributions.ability import GUESSERS, AbilitySLM
from itajax.models.distributions.free import BLIM
from itajax.models.distributions.learning import SLM
from itajax.models.fitting.estimation import Method, estimate
from itajax.models.fitting.restart import Retire, structure_for
from itajax.models.fitting.solution import Solution
from itajax.models.inference import goodness, residuals
from itajax.models.inference.accuracy import Accuracy
from itajax.models.inference.item_fit import ItemFit
from itajax.models.inference.rank import Identifiability
from itajax.models.inference.report import FitReport
from itajax.models.inference.uncertainty import Uncertainty
from itajax.models.model import Model
from itajax.models.parameters.constraints import ConstraintOptions, Options
from itajax.models.scoring.learners import check_full_marks
from itajax.models.scoring.scores import Scores
from itajax.models.units.base import Structure
from itajax.models.units.catalogue import units_of
from itajax.models.units.related import Related
from itajax.structures.structure import SurmiseRelation

if TYPE_CHECKING:
    import pandas as pd


class Fit(Solution, Tabular):
    """A `Solution` with its inference at hand. The model's parameters are attributes too."""

    index = "item"

    def __init__(self, solution: Solution) -> None:
        super().__init__(*solution._fields())

    def __getattr__(self, name: str) -> np.ndarray:
        # While a fit is being unpickled, it has no model yet.
        if name != "model" and name in self.model.parameters:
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
        return Accuracy.of(reduce(add, self.model.scorer.map(Scores.totals, self.patterns)))

    def pattern_residuals(self) -> pd.DataFrame:
        """Compare each observed pattern's count with its expected one, the worst first."""
        return frame(residuals.of_patterns(self.model, self.patterns))

    def pair_residuals(self) -> pd.DataFrame:
        """Compare how many solved both items of each pair with the expected number."""
        return frame(residuals.of_pairs(self.uncertainty.residuals))

    def table(self) -> Columns:
        return self.model.table()

    def report(self, replicates: int = 0, seed: int = 0) -> FitReport:
        """Gather what `itajax fit` prints, with a bootstrap p-value if there are replicates."""
        return FitReport(self.uncertainty, self.goodness_of_fit(replicates, seed))

    def to_dict(self) -> Plain:
        return self.report().to_dict()

    def summary(self) -> str:
        return self.report().summary()


def fit_model(
    start: Model,
    data: Data,
    method: Method,
    options: Options | None = None,
    earlier: Model | None = None,
) -> Fit:
    """Fit any model, first from the parameters of `start`, or from those of an `earlier` one."""
    return Fit(estimate(start, as_responses(data), method, options or {}, earlier))


def fit_blim(
    data: Data,
    structure: Structure | ArrayLike | None = None,
    method: str = "map",
    starts: int | None = None,
    seed: int = 0,
    *,
    start: Model | None = None,
    retire: Retire = False,
    pi_prior: ArrayLike | None = None,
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
    return fit_model(model, data, Method(method, starts, seed, max_passes), options, start)


def fit_slm(
    data: Data,
    relation: Structure | ArrayLike | None = None,
    starts: int | None = None,
    seed: int = 0,
    *,
    ability: bool | None = None,
    related: Related | None = None,
    guessers: bool | None = None,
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
        related: Lists of items that share a factor beside the ability, such as a passage's.
        guessers: Allow for learners who answer at random. Like `related`, this implies an
            ability, and by default follows the `start`.
        method: "map" (the default), "ml", or without an ability "em"; see `fit_blim`.
        g_prior: The (a, b) of a Beta prior on each g.
        **constraints: As for `fit_blim`, like the other arguments. With an ability also
            `fixed_slope`, `tied_slope` and `slope_prior`, the standard deviation of the slopes
            about their mean; and the same three for the intercept and the loading.
    """
    data = _answers(data, start)
    if relation is None and start is None:
        relation = SurmiseRelation.empty(data.items)
    if not isinstance(relation, Structure | None):
        relation = SurmiseRelation(relation)
    if ability is None:
        ability = bool(related or guessers) or (isinstance(start, Model) and start.has_ability)
    structure = structure_for(start, relation, data, retire)
    model = first_model(AbilitySLM if ability else SLM, structure, related, guessers, start)
    options = {"g_prior": g_prior, **constraints}
    return fit_model(model, data, Method(method, starts, seed, max_passes), options, start)


def first_model(
    family: type[Model],
    structure: object,
    related: Related | None,
    guessers: bool | None,
    earlier: Model | None,
) -> Model:
    """Unless it is told otherwise, a refit keeps its start's related sets and its guessers."""
    if not family.optional_blocks:
        if related or guessers:
            raise InputError(f"{option('related')} and {option('guessers')} need an ability.")
        return family.initial(structure)
    if earlier is not None:
        guessers = earlier.has_guessers if guessers is None else guessers
    if earlier is not None and related is None:
        items = set(units_of(structure).items)
        related = [[item for item in names if item in items] for names in earlier.related]
    share = GUESSERS[0].start if guessers else None
    return family.initial(structure, related=related, guesser_share=share)


def _answers(data: Data, start: Model | None) -> Responses:
    """A refit reads marks as its start did."""
    full_marks = start.full_marks if isinstance(start, Model) else {}
    responses = as_responses(data, Purpose(full_marks=full_marks))
    unstated = {item: x for item, x in full_marks.items() if item not in responses.full_marks}
    check_full_marks(responses, unstated)
    return responses
