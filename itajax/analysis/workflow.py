"""`analyze`: from answers to the best model and its report."""

from __future__ import annotations

from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from itajax.analysis import contenders, holdout
from itajax.analysis.contenders import BASELINE, GIVEN, Derived
from itajax.analysis.result import Analysis
from itajax.data.items import match
from itajax.data.patterns import Patterns
from itajax.data.responses import Data, Responses, as_responses
from itajax.derivation.tables import check_evidence, contingency
from itajax.display import counted
from itajax.errors import InputError, option, whole_number
from itajax.models.fit import fit_model
from itajax.runtime import progress
from itajax.structures.structure import SurmiseRelation, as_structure

MOST_RESPONDENTS, LEAST_RESPONDENTS = 100_000, 12


def analyze(
    data: Data,
    *,
    method: str | None = None,
    structure: Any = None,
    seed: int = 0,
    min_overlap: float | None = None,
) -> Analysis:
    """Derive relations by each method, fit models to them, and keep the one that predicts best.

    `write` on the result makes the report and the other files of `itajax analyze`.

    Args:
        data: A `Responses`, an array or a frame.
        method: Keep the best model of this method, "discover", "ita" or "iita", even if another
            is better.
        structure: Keep the best model of this relation or structure instead.
        seed: For the held-out rows, the starts and the bootstraps.
        min_overlap: See `Tables.evidence`.
    """
    responses, seed = as_responses(data), whole_number("seed", seed, 0)
    if responses.is_shared:
        raise InputError("analyze runs in one process. Several can share the other commands.")
    methods = [BASELINE, *contenders.methods_for(len(responses.items))]
    if method is not None and structure is not None:
        raise InputError(f"Pass {option('method')} or {option('structure')}, not both.")
    if method not in (None, *methods[1:]):
        raise InputError(f"{option('method')} must be {' or '.join(methods[1:])}, not {method!r}.")
    if structure is not None:
        structure = structure if isinstance(structure, SurmiseRelation) else as_structure(structure)
        match(structure.items, responses.items, "the structure", "the data")
        methods, method = [*methods, GIVEN], GIVEN
    patterns, n_respondents = _sample(responses, min_overlap, seed)
    held_out = holdout.splits(patterns, seed)
    if patterns.n < LEAST_RESPONDENTS or not held_out:
        raise InputError(
            f"Comparing methods needs at least {LEAST_RESPONDENTS} respondents, but there are only "
            f"{counted(patterns.n, 'respondent')}. discover, ita and iita take any number."
        )

    def derive(method: str, answers: Responses) -> Derived:
        if method == GIVEN:
            return Derived(_in_order(structure, patterns))
        return contenders.derive(method, answers, len(patterns.codes), min_overlap)

    trials = holdout.compare(patterns, held_out, methods, derive)
    with progress.muted():
        derived = {name: derive(name, patterns) for name in methods}
    models = cache(
        lambda name: contenders.models_for(name, derived[name].structure, len(patterns.codes))
    )

    # On all respondents a method may find no pairs, which is the baseline's model, or too many
    # states for the BLIM.
    empty = {name for name in methods if getattr(derived[name].structure, "n_pairs", 1) == 0}
    trials = [
        replace(trials[0], method=trial.method) if trial.method in empty else trial
        for trial in trials
        if trial.method not in empty or trial.model == "SLM"
    ]
    eligible = [t for t in trials if method in (None, t.method) and t.model in models(t.method)]
    if not eligible:
        raise InputError(f"No model of {method} could be fitted to every split. Try another seed.")
    best = max(eligible, key=lambda trial: trial.log_likelihood)
    model = models(best.method)[best.model]
    options = contenders.priors(
        BASELINE if best.method in empty else best.method, model, best.smoothing
    )
    fit = fit_model(model, patterns, seed=seed, **options)
    return Analysis(
        responses,
        n_respondents,
        derived,
        trials,
        best,
        method is not None,
        len(held_out),
        fit,
        seed,
        min_overlap,
    )


def _in_order(structure: Any, patterns: Patterns) -> Any:
    """Put the structure's items in the order of the data's."""
    order = match(patterns.items, structure.items, "the data", "the structure")
    if isinstance(structure, SurmiseRelation):
        return SurmiseRelation.unchecked(structure.matrix[np.ix_(order, order)], patterns.items)
    return type(structure)(structure.states[:, order], patterns.items)


def _sample(responses: Responses, min_overlap: float | None, seed: int) -> tuple[Patterns, float]:
    """Give the patterns to learn from, of a random sample if there are very many rows, and n."""
    tables = contingency(responses)
    check_evidence(tables, min_overlap)
    if tables.n_rows <= MOST_RESPONDENTS:
        patterns = Patterns.of(responses)
    else:
        rng = np.random.default_rng(seed)

        def thinned(batch: Any) -> Any:
            kept = rng.random(len(batch.codes)) < MOST_RESPONDENTS / tables.n_rows
            weights = None if batch.weights is None else batch.weights[kept]
            return replace(batch, codes=batch.codes[kept], weights=weights)

        patterns = Patterns.from_batches(responses.items, map(thinned, responses.map(lambda x: x)))
    # Shares become respondents.
    patterns = Patterns(
        patterns.items, patterns.codes, patterns.weights / tables.unit, responses.columns
    )
    return patterns, tables.n / tables.unit
