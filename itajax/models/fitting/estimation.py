"""The steps of a fit: its start and its priors, the search, and what the model then remembers."""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from itajax.data.items import Items, match
from itajax.data.patterns import Patterns
from itajax.data.responses import Responses
from itajax.errors import InputError, option, whole_number
from itajax.models import effort
from itajax.models.doubts import doubts
from itajax.models.fitting import jobs, smoothing
from itajax.models.fitting.problem import Problem
from itajax.models.fitting.restart import Restart
from itajax.models.fitting.search import planned_starts, search
from itajax.models.fitting.solution import Solution
from itajax.models.model import Model
from itajax.models.notes import Doubts, ItemNotes
from itajax.models.parameters.blocks import FIXED
from itajax.models.parameters.constraints import Options, given_options
from itajax.models.parameters.layout import Layout
from itajax.runtime import progress
from itajax.runtime.devices import chosen_precision

# For each parameter, in a search that only serves to centre the priors of the next
_TOLERANCE_BEFORE_REFITTING = 1e-3
_TOLERANCE_IF_COSTLY = 1e-5
# Without a finite maximum, the slopes would grow for as long as the search is allowed.
_PASSES_IF_DIVERGING = 1_000


class Method(NamedTuple):
    """How to search. `fit_blim` explains the fields."""

    name: str | None = None
    starts: int | None = None
    seed: int = 0
    max_passes: int = 10_000
    # With this, a fit is rough. It stops where a further step would gain less log-likelihood for
    # each parameter, and keeps the start's nodes.
    tolerance: float | None = None


def estimate(
    start: Model, responses: Responses, method: Method, options: Options, earlier: Model | None
) -> Solution:
    """An `earlier` model lends its parameters to the `start`."""
    method = _checked(method, start)
    restart = None if earlier is None else Restart(earlier, start, responses)
    if restart:
        patterns = restart.patterns
        start = restart.model
        method = method._replace(starts=method.starts or 1)
    else:
        patterns = Patterns.of(responses, start.items, f"the {start.units.noun}")
        start = start.renamed(patterns.items)
    estimation = _Estimation(patterns, method, given_options(options), restart, responses.is_shared)
    solution = estimation.solved(start)
    progress.report("Fitting", 1)
    full_marks = (restart.full_marks if restart else {}) | _full_marks(responses, start.items)
    notes = ItemNotes(Doubts(partial(_doubts, solution.model, patterns, restart)), full_marks)
    return replace(solution, model=solution.model.with_notes(notes))


def _checked(method: Method, model: Model) -> Method:
    name = str(method.name or model.methods[0]).lower()
    if name not in model.methods:
        raise InputError(
            f"For the {model.title}, {option('method')} must be one of "
            f"{', '.join(model.methods)}, not {name!r}."
        )
    return method._replace(name=name, max_passes=whole_number("max_passes", method.max_passes, 1))


@dataclass(frozen=True)
class _Estimation:
    patterns: Patterns
    method: Method
    options: Options
    restart: Restart | None
    is_shared: bool  # By several processes

    @property
    def _is_smoothed(self) -> bool:
        return self.method.name == "map"

    def solved(self, start: Model) -> Solution:
        """Search a second time if the priors, or the nodes, should suit the first estimates."""
        is_exact = self.method.tolerance is None
        is_repeated = is_exact and self._is_smoothed and start.priors_follow_fit
        is_refit = self.restart is not None
        tolerance = self.method.tolerance
        if is_repeated and not is_refit and self.method.starts == 1:
            tolerance = _TOLERANCE_BEFORE_REFITTING
        solution = self._searched(start, self.method.starts, is_refit, tolerance)
        refined = solution.model.refined() if is_exact else solution.model
        if is_repeated or refined is not solution.model:
            last = self._searched(refined, 1, is_fitted=True, tolerance=None)
            solution = replace(
                last,
                passes=solution.passes + last.passes,
                starts=solution.starts,
                starts_at_best=solution.starts_at_best,
            )
        if self.restart:
            model = self.restart.with_earlier_shares(solution.model)
            solution = replace(solution, model=model, changes=self.restart.changes)
        if self._is_smoothed:
            solution = replace(solution, without_smoothing=partial(self._maximised, solution))
        return solution

    def _searched(
        self, model: Model, starts: int | None, is_fitted: bool, tolerance: float | None
    ) -> Solution:
        layout = self._layout(model, model.priors(is_fitted) if self._is_smoothed else {})
        problem = Problem(
            model,
            layout,
            str(self.method.name),
            self.method.max_passes,
            model.tolerance if tolerance is None else tolerance * layout.n_parameters,
            chosen_precision(),
        )
        if self._is_smoothed and layout.is_state.any() and "pi_prior" not in self.options:
            width, _ = planned_starts(problem, self.patterns, starts)
            with progress.muted():
                model, priors = smoothing.fitted_priors(problem, self.patterns, width, self.options)
            layout = self._layout(model, priors)
            problem = replace(problem, model=model, layout=layout, is_prior_fitted=True)
        solve = partial(search, patterns=self.patterns, starts=starts, seed=self.method.seed)
        return jobs.together(solve, problem, self.patterns) if self.is_shared else solve(problem)

    def _layout(self, model: Model, priors: Options) -> Layout:
        """In a refit, what no answer bears on keeps its value, unless the options fix another."""
        layout = model.layout({**priors, **self.options})
        if self.restart is None:
            return layout
        blocks = layout.blocks
        held = {name: x & (blocks[name].group != FIXED) for name, x in self.restart.held.items()}
        return layout.holding(held, self.restart.values)

    def _maximised(self, smoothed: Solution) -> Solution:
        """Search on from the smoothed estimates, without any prior."""
        model = smoothed.model
        no_priors = {name: x for name, x in self.options.items() if not name.endswith("_prior")}
        layout = replace(self, options=no_priors)._layout(model, {})
        starts = self.method.starts
        passes = self.method.max_passes
        tolerance = model.tolerance
        if effort.is_plain_maximum_costly(model, self.patterns):
            tolerance = max(tolerance, _TOLERANCE_IF_COSTLY)
        if model.may_diverge:
            starts = 1
            passes = min(passes, _PASSES_IF_DIVERGING)
        problem = Problem(model, layout, "ml", passes, tolerance, smoothed.problem.precision)
        maximum = search(problem, self.patterns, starts, self.method.seed)
        # Steeper slopes need more nodes, as in any other fit.
        refined = maximum.model.refined()
        if refined is maximum.model:
            return maximum
        return search(replace(problem, model=refined), self.patterns, 1, self.method.seed)


def _doubts(model: Model, patterns: Patterns, restart: Restart | None) -> np.ndarray:
    is_doubtful = doubts(model, patterns)
    return restart.doubts(is_doubtful) if restart else is_doubtful


def _full_marks(responses: Responses, items: Items) -> dict[str, float]:
    """Give the answers' full marks under the model's names for the items."""
    marks = responses.full_marks
    if not marks:
        return {}
    places = match(items, responses.items, "the model", "the data", may_lack=True, may_add=True)
    pairs = zip(items, places, strict=True)
    in_data = {str(item): str(responses.items[place]) for item, place in pairs if place >= 0}
    return {item: marks[name] for item, name in in_data.items() if name in marks}
