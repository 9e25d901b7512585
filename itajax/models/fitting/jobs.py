"""A fit by several processes: rank 0 searches, and all compute their share of each pass.

Searches of their own would part ways, for processors and libraries round differently. A message
holds the blocks by name, and whatever else under a key that starts with a point.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache

import jax
import numpy as np

from itajax.data.patterns import Patterns
from itajax.errors import InputError
from itajax.models.fitting.expectation import Expectation, Pass, Settings, Totals
from itajax.models.fitting.problem import Problem
from itajax.models.fitting.solution import Solution
from itajax.models.fitting.status import Status
from itajax.models.parameters.blocks import Parameters
from itajax.models.summation import Summation
from itajax.runtime import hosts

_SHARED_FIELDS = ("log_likelihood", "status", "passes", "starts", "starts_at_best", "batch_width")


def together(search: Callable[[Problem], Solution], problem: Problem, data: Patterns) -> Solution:
    """Run `search` on rank 0 while the others serve it, and give its result to all."""

    @cache
    def own_share(settings: str) -> Expectation:
        share = data.taken(hosts.own_share())
        return Expectation(problem.model.summation, [share], Settings(*json.loads(settings)))

    def serve(request: Mapping[str, np.ndarray]) -> Totals:
        parameters = {name: request[name] for name in problem.model.parameters}
        datasets = np.zeros(len(parameters["beta"]), int)
        own = own_share(str(request[".settings"]))(parameters, datasets)
        return hosts.total(own, lambda *parts: jax.tree.map(np.add, *parts))

    def shared_pass(summation: Summation, datasets: Sequence[Patterns], settings: Settings) -> Pass:
        def one_pass(parameters: Parameters, datasets: np.ndarray) -> Totals:
            return serve(hosts.exchange({**parameters, ".settings": json.dumps(settings)})[0])

        return one_pass

    if hosts.is_first():
        message = hosts.exchange(_ending(search, replace(problem, pass_maker=shared_pass)))[0]
    else:
        while ".settings" in (message := hosts.exchange({})[0]):
            serve(message)
    if ".refusal" in message:
        raise InputError(str(message[".refusal"]))
    fields = json.loads(str(message.pop(".fields")))
    fields["status"] = Status(fields["status"])
    fields["settled"] = message.pop(".settled")
    model = problem.model.with_parameters(**message)
    return Solution(model, problem=problem, patterns=data, **fields)


def _ending(search: Callable[[Problem], Solution], problem: Problem) -> dict[str, object]:
    """Run the search, and give the message that tells the others how it ended."""
    try:
        solution = search(problem)
    except InputError as error:
        return {".refusal": str(error)}
    fields = json.dumps({name: getattr(solution, name) for name in _SHARED_FIELDS})
    return {**solution.model.parameters, ".settled": solution.settled, ".fields": fields}
