"""`analyze`: from answers to prerequisites, a model and its report."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from itajax.analysis import contenders, holdout
from itajax.analysis.contenders import ABILITY, GIVEN, INDEPENDENT, SEARCH, Derived
from itajax.analysis.holdout import Contender, Judge, Trial
from itajax.analysis.result import Analysis, compiling_for
from itajax.analysis.search import Tested, fit_ability_alone, search
from itajax.analysis.skill_review import review_skills
from itajax.data.cells import MISSING, Batch
from itajax.data.items import match
from itajax.data.patterns import Patterns
from itajax.data.responses import Data, Responses, as_responses
from itajax.data.tables import check_evidence, check_size, contingency
from itajax.display import counted
from itajax.errors import InputError, option, whole_number
from itajax.models.distributions.ability import LEAST_NODES, AbilitySLM
from itajax.models.distributions.learning import SLM
from itajax.models.fit import Fit, fit_model
from itajax.models.model import Model
from itajax.models.units import units_of
from itajax.runtime import progress
from itajax.runtime.shapes import bucket
from itajax.runtime.threads import parallel_map
from itajax.structures.known_pairs import KnownPairs
from itajax.structures.skill_map import SkillMap
from itajax.structures.structure import SurmiseRelation, as_structure, spanning

MOST_RESPONDENTS, LEAST_RESPONDENTS, MAX_ITEMS = 100_000, 12, 2_000
# What a pass of the last fit may cost, unless that would leave it fewer than so many patterns
_CELLS_PER_PASS, _LEAST_PATTERNS = 2**27, 3_000


def analyze(
    data: Data,
    *,
    method: str | None = None,
    structure: Any = None,
    seed: int = 0,
    min_overlap: float | None = None,
    required: Any = None,
    forbidden: Any = None,
) -> Analysis:
    """Find the prerequisites that hold beside a general ability, fit that model, and compare it.

    `write` on the result makes the report and the other files of `itajax analyze`.

    Args:
        data: A `Responses`, an array or a frame.
        method: Keep the relation of this method instead, "discover", "ita" or "iita", under the
            model that predicts best with it.
        structure: Keep this relation, structure or `SkillMap` instead, likewise.
        seed: For the held-out rows, the samples, the starts and the bootstraps.
        min_overlap: See `Tables.evidence`.
        required, forbidden: (prerequisite, item) pairs that the relation must have, and must not.
    """
    responses, seed = as_responses(data), whole_number("seed", seed, 0)
    methods = contenders.methods_for(len(check_size(responses.items, MAX_ITEMS)))
    if method is not None and structure is not None:
        raise InputError(f"Pass {option('method')} or {option('structure')}, not both.")
    if method not in (None, *methods):
        raise InputError(f"{option('method')} must be {' or '.join(methods)}, not {method!r}.")
    if structure is not None:
        structure, method = in_order(structure, responses), GIVEN
    if method not in (None, "discover") and (required is not None or forbidden is not None):
        raise InputError(
            f"{option('required')} and {option('forbidden')} steer the search and discover, but no "
            f"other {option('method')} and no given {option('structure')}."
        )
    known = KnownPairs.of(responses.items, required, forbidden)
    _, patterns, n_respondents = learning_sample(responses, min_overlap, seed)
    held_out = holdout.splits(patterns, seed)
    if patterns.n < LEAST_RESPONDENTS or not held_out:
        raise InputError(
            f"Comparing methods needs at least {LEAST_RESPONDENTS} respondents, but there are only "
            f"{counted(round(patterns.n), 'respondent')}. discover, ita and iita take any number."
        )
    plan = Plan([method] if method else methods, not method, structure, min_overlap, seed, known)
    # Planning and compiling keep one core busy each, so the two halves of the work run together.
    fits = plan.kept_fits if method else plan.all_fits
    steps: Any = partial(holdout.compare, patterns, held_out, fits), partial(plan.result, patterns)
    with compiling_for(patterns):
        trials, (derived, tested, fit) = parallel_map(lambda step: step(), steps)
        if method:
            best, start = _best_model(method, derived[method], trials, patterns)
            fit = _last_fit(start, patterns, seed)
    if not method:
        kept = SEARCH if fit.model.relation.n_pairs else ABILITY
        best = next(trial for trial in trials if trial.method == kept)
    return Analysis(
        responses,
        patterns,
        n_respondents,
        derived,
        trials,
        best,
        tested,
        len(held_out),
        fit,
        seed,
        min_overlap,
        known,
    )


@dataclass(frozen=True)
class Plan:
    """What is done alike on each split's respondents, and then on all."""

    methods: list[str]
    searches: bool
    given: Any
    min_overlap: float | None
    seed: int
    known: KnownPairs

    def derived(self, patterns: Patterns, to_compare: bool = False) -> dict[str, Derived]:
        """The search fits the relation of `discover` alone. The others only nominate pairs."""
        if self.given is not None:
            return {GIVEN: Derived(self.given)}
        to_fit = self.methods if to_compare or not self.searches else ["discover"]
        return {
            k: contenders.derive(
                k, patterns, self.min_overlap, self.known, k in to_fit, self.searches
            )
            for k in self.methods
        }

    def searched(self, patterns: Patterns, derived: dict[str, Derived]) -> tuple[Fit, Tested]:
        relations = {name: each.relation for name, each in derived.items()}
        confidence = derived["discover"].result.confidence if "discover" in derived else None
        return search(patterns, relations, confidence, self.min_overlap, self.seed, self.known)

    def result(self, patterns: Patterns) -> tuple[dict[str, Derived], Tested | None, Fit | None]:
        """Do all on these respondents that need not wait for the comparison."""
        with progress.muted():
            derived = self.derived(patterns)
        if isinstance(self.given, SkillMap):
            return (
                {GIVEN: Derived(self.given, review_skills(self.given, patterns, self.seed))},
                None,
                None,
            )
        if not self.searches:
            return derived, None, None
        tested = self.searched(patterns, derived)[1]
        fit = _last_fit(tested.model, patterns, self.seed)
        return derived, tested, fit

    def all_fits(self, training: Patterns) -> Iterator[tuple[Contender, Judge]]:
        derived, independent = self.derived(training, True), contenders.independent_items(training)
        alone, tested = self.searched(training, derived)
        yield Contender(ABILITY, AbilitySLM.title), Judge.of(alone)
        yield Contender(SEARCH, AbilitySLM.title), Judge.of(tested.fit)
        yield Contender(INDEPENDENT, ""), independent
        for name, each in derived.items():
            judge = independent
            if each.relation.n_pairs:
                model = SLM.initial(each.relation)
                judge = contenders.rough_fit(model, _affordable(training, model, self.seed, 8))
            yield Contender(name, SLM.title), judge

    def kept_fits(self, training: Patterns) -> Iterator[tuple[Contender, Judge]]:
        yield Contender(ABILITY, AbilitySLM.title), Judge.of(fit_ability_alone(training))
        yield Contender(INDEPENDENT, ""), contenders.independent_items(training)
        for name, each in self.derived(training).items():
            for model in contenders.models_for(each.structure, len(training.codes)).values():
                sample = _affordable(training, model, self.seed, 2)
                yield Contender(name, model.title), contenders.rough_fit(model, sample)


def _best_model(
    method: str, derived: Derived, trials: list[Trial], patterns: Patterns
) -> tuple[Trial, Model]:
    # On all respondents a method may find too many states for a model that its splits allowed.
    models = contenders.models_for(derived.structure, len(patterns.codes))
    eligible = [trial for trial in trials if trial.method == method and trial.model in models]
    best = max(eligible, key=lambda trial: trial.log_likelihood)
    return best, models[best.model]


def _affordable(patterns: Patterns, model: Model, seed: int, parts: int = 1) -> Patterns:
    most = _CELLS_PER_PASS // (parts * model.summation.cells_per_row)
    return patterns.sample(max(most, _LEAST_PATTERNS), seed)


def _last_fit(start: Model, patterns: Patterns, seed: int) -> Fit:
    start = start.refined()
    cells = len(patterns.codes) * start.summation.cells_per_row
    if isinstance(start, AbilitySLM) and 2 * cells > _CELLS_PER_PASS:
        # Long diagrams, and learners with few answers, need fewer nodes than the model's rule says.
        answered = np.mean(patterns.codes < MISSING, axis=1).max()
        nodes = bucket(round(start.nodes * np.sqrt(answered) / 2))
        start = start.with_settings(nodes=max(nodes, LEAST_NODES))
    sample = _affordable(patterns, start, seed)
    # A large fit stops sooner, though still where its errors are below those of sampling.
    gain = 1e-2 * min(1, cells / _CELLS_PER_PASS)
    starts = 1 if isinstance(start, AbilitySLM) else None
    return fit_model(start, sample, None, starts, seed, options=start.priors(True), gain=gain)


def in_order(structure: Any, responses: Responses) -> Any:
    """Put the structure's items in the order of the data's."""
    if not isinstance(structure, SurmiseRelation | SkillMap):
        structure = as_structure(structure)
    unanswered = tuple(name for name in responses.empty_columns if name in structure.items)
    structure = spanning(structure, responses.items + unanswered)
    if unanswered:
        kept = tuple(item for item in structure.items if item not in unanswered)
        structure = units_of(structure).restricted(kept)
    if isinstance(structure, SkillMap):
        return structure.in_order_of(responses.items)
    order = match(responses.items, structure.items, "the data", "the structure")
    if isinstance(structure, SurmiseRelation):
        return SurmiseRelation.unchecked(structure.matrix[np.ix_(order, order)], responses.items)
    return type(structure)(structure.states[:, order], responses.items)


def learning_sample(
    data: Data, min_overlap: float | None, seed: int
) -> tuple[Responses, Patterns, float]:
    """Also give the patterns to learn from, of a sample if there are very many rows, and n."""
    responses, rng = as_responses(data), np.random.default_rng(whole_number("seed", seed, 0))
    if responses.is_shared:
        raise InputError("analyze and review run in one process. Several can share other commands.")
    check_size(responses.items, MAX_ITEMS)
    tables = contingency(responses)
    check_evidence(tables, min_overlap)
    if tables.n_rows <= MOST_RESPONDENTS:
        return responses, Patterns.of(responses), tables.n_respondents
    chance = MOST_RESPONDENTS / tables.n_respondents

    def thinned(batch: Batch) -> Batch:
        if batch.weights is None or batch.squares is not None:
            return batch.rows(rng.random(len(batch.codes)) < chance)
        # Each of the respondents that a row counts is drawn alone.
        whole, fraction = np.divmod(batch.weights, 1)
        counts = rng.binomial(whole.astype(np.int64), min(chance, 1))
        counts = counts + fraction * (rng.random(len(whole)) < chance)
        return replace(batch, weights=counts).rows(counts > 0)

    found = Patterns.from_batches(responses.items, map(thinned, responses.map(_without_ids)))
    about = responses.columns, responses.weighting
    patterns = Patterns(found.items, found.codes, found.weights, found.squares, *about)
    return responses, patterns, tables.n_respondents


def _without_ids(batch: Batch) -> Batch:
    return replace(batch, ids=None, carried=None)
