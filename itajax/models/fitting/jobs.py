"""A fit by several processes: rank 0 searches, and all compute their share of each pass.

Searches of their own would part ways, for processors and libraries round differently.
"""

import json
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any

import jax
import numpy as np

from itajax.data.patterns import Patterns
from itajax.errors import InputError
from itajax.kernels.likelihood import Evaluation
from itajax.models.fitting.expectation import Expectation
from itajax.models.fitting.optimiser import Status
from itajax.models.fitting.problem import Problem, Solution
from itajax.runtime import hosts

# Keys that start with a point cannot be the names of blocks.
_FOUND = ("log_likelihood", "status", "passes", "starts", "starts_at_best", "batch_width")


def together(search: Callable[[Problem], Solution], problem: Problem, data: Patterns) -> Solution:
    """Run `search` on rank 0 while the others serve it, and give its result to all."""

    @cache
    def own_share(settings: str) -> Expectation:
        share = data.taken(hosts.own_share())
        return Expectation(problem.model.summation, [share], **json.loads(settings))

    def one_pass(message: dict[str, Any]) -> Evaluation:
        at = {name: message[name] for name in problem.model.parameters}
        own = own_share(str(message[".settings"]))(at, np.zeros(len(at["beta"]), int))
        return hosts.total(own, lambda *parts: jax.tree.map(np.add, *parts))

    def shared_expectation(
        summation: Any, datasets: Any, n_points: int, **options: Any
    ) -> Callable:
        settings = json.dumps(options | {"n_points": n_points})
        return lambda at, problems: one_pass(hosts.exchange(at | {".settings": settings})[0])

    if hosts.is_first():
        try:
            found = search(replace(problem, expectation=shared_expectation))
            fields = json.dumps({name: getattr(found, name) for name in _FOUND})
            last = {**found.model.parameters, ".settled": found.settled, ".found": fields}
        except InputError as error:
            last = {".refusal": str(error)}
        message = hosts.exchange(last)[0]
    else:
        while ".settings" in (message := hosts.exchange({})[0]):
            one_pass(message)
    if ".refusal" in message:
        raise InputError(str(message[".refusal"]))
    numbers, settled = json.loads(str(message.pop(".found"))), message.pop(".settled")
    numbers |= {"status": Status(numbers["status"]), "settled": settled}
    return Solution(
        problem.model.with_parameters(**message), problem=problem, patterns=data, **numbers
    )
