"""`analyze`: from answers to prerequisites, a model and its report."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from itajax.analysis import contenders, holdout
from itajax.analysis.contenders import ABILITY, GIVEN, INDEPENDENT, SEARCH, Derived, discovery_among
from itajax.analysis.holdout import Contender, Judge, Trial
from itajax.analysis.preparing import MAX_ITEMS, in_order, learning_sample
from itajax.analysis.result import Analysis, compiling_for
from itajax.analysis.search.result import Searched
from itajax.analysis.search.steps import Hints, search
from itajax.analysis.search.trials import Rough
from itajax.analysis.skill_review import SkillReview, review_skills
from itajax.data.cells import MISSING
from itajax.data.patterns import Patterns
from itajax.data.responses import Data, as_responses
from itajax.data.tables import check_size
from itajax.display import counted
from itajax.errors import InputError, option, whole_number
from itajax.models import effort
from itajax.models.distributions.ability import AbilitySLM
from itajax.models.distributions.learning import SLM
from itajax.models.fit import Fit, fit_model
from itajax.models.fitting.estimation import Method
from itajax.models.model import Model
from itajax.models.units.base import Structure
from itajax.models.units.related import Related, related_positions
from itajax.runtime import progress
from itajax.runtime.threads import both
from itajax.structures.known_pairs import KnownPairs, Pairs
from itajax.structures.skill_map import SkillMap

LEAST_RESPONDENTS = 12  # Four to hold out in each of three splits
# For each parameter of the largest fits, whose errors are then still below those of sampling
_TOLERANCE_AT_FULL_COST = 1e-2


def analyze(
    data: Data,
    *,
    method: str | None = None,
    structure: Structure | None = None,
    related: Related | None = None,
    seed: int = 0,
    min_overlap: float | None = None,
    required: Pairs | None = None,
    forbidden: Pairs | None = None,
) -> Analysis:
    """Find the prerequisites and the related items beside a general ability, and fit that model.

    `write` on the result makes the report and the other files of `itajax analyze`.

    Args:
        data: A `Responses`, an array or a frame.
        method: Keep the relation of this method instead, "discover", "ita" or "iita", under the
            model that predicts best with it.
        structure: Keep this relation, structure or `SkillMap` instead, likewise.
        related: Lists of items that share a passage, a figure or a topic. By default the search
            finds them; `[]` says that there are none.
        seed: For the held-out rows, the samples, the starts and the bootstraps.
        min_overlap: See `Tables.evidence`.
        required, forbidden: (prerequisite, item) pairs that the relation must have, and must not.
    """
    responses = as_responses(data)
    seed = whole_number("seed", seed, 0)
    methods = contenders.methods_for(len(check_size(responses.items, MAX_ITEMS)))
    _check_choices(method, methods, structure, required is not None or forbidden is not None)
    given = None if structure is None else in_order(structure, responses)
    kept = method if given is None else GIVEN
    known = KnownPairs.of(responses.items, required, forbidden)
    sets = None if related is None else related_positions(related, responses.items)
    _, patterns, n_respondents = learning_sample(responses, min_overlap, seed)
    held_out = holdout.splits(patterns, seed)
    if patterns.n < LEAST_RESPONDENTS or not held_out:
        raise InputError(
            f"Comparing methods needs at least {LEAST_RESPONDENTS} respondents, but there are only "
            f"{counted(round(patterns.n), 'respondent')}. discover, ita and iita take any number."
        )
    procedure = Procedure(methods, min_overlap, seed, known, sets)
    with compiling_for(patterns):
        if kept is None:
            results = procedure.searching(patterns, held_out)
        else:
            results = procedure.keeping(kept, given, patterns, held_out)
    return Analysis(
        data=responses,
        patterns=patterns,
        n_respondents=n_respondents,
        n_splits=len(held_out),
        seed=seed,
        min_overlap=min_overlap,
        known=known,
        **results._asdict(),
    )


def _check_choices(
    method: str | None, methods: list[str], structure: Structure | None, has_known_pairs: bool
) -> None:
    if method is not None and structure is not None:
        raise InputError(f"Pass {option('method')} or {option('structure')}, not both.")
    if method not in (None, *methods):
        raise InputError(f"{option('method')} must be {' or '.join(methods)}, not {method!r}.")
    if has_known_pairs and (structure is not None or method not in (None, "discover")):
        raise InputError(
            f"{option('required')} and {option('forbidden')} steer the search and discover, but no "
            f"other {option('method')} and no given {option('structure')}."
        )


class _Results(NamedTuple):
    """`Outcome` explains the fields."""

    derived: dict[str, Derived]
    trials: list[Trial]
    best: Trial
    fit: Fit
    searched: Searched | None = None
    skill_review: SkillReview | None = None


@dataclass(frozen=True)
class Procedure:
    """What is done alike on each split's respondents, and on all.

    Planning and compiling keep one core busy each, so those two halves of the work run together.
    """

    methods: list[str]
    min_overlap: float | None
    seed: int
    known: KnownPairs
    related: list[np.ndarray] | None = None  # As the user declared them

    def searching(self, patterns: Patterns, held_out: list[np.ndarray]) -> _Results:
        def on_all() -> tuple[dict[str, Derived], Searched, Fit]:
            with progress.muted():
                derived = self.derived(patterns)
            searched = self.searched(patterns, derived)
            return derived, searched, _last_fit(searched.model, patterns, self.seed)

        comparison = partial(holdout.compare, patterns, held_out, self._all_contenders)
        trials, result = both(comparison, on_all)
        derived, searched, fit = result
        kept = SEARCH if fit.model.relation.n_pairs or fit.model.related else ABILITY
        best = next(trial for trial in trials if trial.method == kept)
        return _Results(derived, trials, best, fit, searched)

    def keeping(
        self, method: str, given: Structure | None, patterns: Patterns, held_out: list[np.ndarray]
    ) -> _Results:
        """Keep the `given` structure, or else the method's, under the model that predicts best."""
        related = [[patterns.items[item] for item in each] for each in self.related or ()]

        def kept(patterns: Patterns) -> tuple[Structure, dict[str, Derived]]:
            if given is not None:
                return given, {}
            with progress.muted():
                derived = contenders.derive(method, patterns, self.min_overlap, self.known)
            return derived.relation, {method: derived}

        def fitted(training: Patterns) -> Iterator[tuple[Contender, Judge]]:
            yield Contender(ABILITY, AbilitySLM.title), Judge.of(Rough.alone(training).fit)
            yield Contender(INDEPENDENT, ""), contenders.independent_items(training)
            for model in contenders.models_for(kept(training)[0], training, related).values():
                sample = effort.affordable_sample(model, training, self.seed, n_fits=2)
                yield Contender(method, model.title), contenders.rough_fit(model, sample)

        def on_all() -> tuple[Structure, dict[str, Derived], SkillReview | None]:
            if isinstance(given, SkillMap) and given.can_be_listed:
                return *kept(patterns), review_skills(given, patterns, self.seed)
            return *kept(patterns), None

        comparison = partial(holdout.compare, patterns, held_out, fitted)
        trials, result = both(comparison, on_all)
        structure, derived, skill_review = result
        # On all respondents a method may find too many states for a model that its splits allowed.
        models = contenders.models_for(structure, patterns, related)
        eligible = (trial for trial in trials if trial.method == method and trial.model in models)
        best = max(eligible, key=lambda trial: trial.log_likelihood)
        fit = _last_fit(models[best.model], patterns, self.seed)
        return _Results(derived, trials, best, fit, skill_review=skill_review)

    def derived(self, patterns: Patterns, to_compare: bool = False) -> dict[str, Derived]:
        """The search starts from the relation of `discover`. The others are only compared."""
        derive = partial(contenders.derive, min_overlap=self.min_overlap, known=self.known)
        return {
            method: derive(
                method, patterns, to_fit=to_compare or method == "discover", is_rival=True
            )
            for method in self.methods
            if to_compare or method != "iita"
        }

    def searched(
        self, patterns: Patterns, derived: dict[str, Derived], proposed: np.ndarray | None = None
    ) -> Searched:
        hints = Hints(self.known, related=self.related, proposed=proposed)
        if discovery := discovery_among(derived):
            discovered = derived["discover"].relation
            hints = hints._replace(discovered=discovered, confidence=discovery.confidence)
        return search(patterns, hints, self.min_overlap, self.seed)

    def _all_contenders(self, training: Patterns) -> Iterator[tuple[Contender, Judge]]:
        derived = self.derived(training, to_compare=True)
        independent = contenders.independent_items(training)
        searched = self.searched(training, derived)
        yield Contender(ABILITY, AbilitySLM.title), Judge.of(searched.alone.fit)
        yield Contender(SEARCH, AbilitySLM.title), Judge.of(searched.best.fit)
        yield Contender(INDEPENDENT, ""), independent
        for method, each in derived.items():
            judge = independent
            if each.relation.n_pairs:
                model = SLM.initial(each.relation)
                sample = effort.affordable_sample(model, training, self.seed, n_fits=8)
                judge = contenders.rough_fit(model, sample)
            yield Contender(method, SLM.title), judge


def _last_fit(start: Model, patterns: Patterns, seed: int) -> Fit:
    start = start.refined()
    cost = effort.share_of_last_fit(start, patterns)
    if cost > 0.5:
        start = start.coarsened(np.mean(patterns.codes < MISSING, axis=1).max())
    sample = effort.affordable_sample(start, patterns, seed)
    # With an ability, the start is a rough fit already.
    starts = 1 if start.has_ability else None
    method = Method(starts=starts, seed=seed, tolerance=_TOLERANCE_AT_FULL_COST * min(1, cost))
    return fit_model(start, sample, method, start.priors(is_fitted=True))
