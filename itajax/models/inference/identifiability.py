"""The public way to ask what can be identified."""

from typing import Any, Unpack

import numpy as np

from itajax.errors import InputError, whole_number
from itajax.models.blim import BLIM
from itajax.models.constraints import ConstraintOptions, Constraints
from itajax.models.fit import Fit
from itajax.models.inference.rank import Identifiability, analyse, generic_point
from itajax.models.model import Model


def identifiability(
    subject: Any, *, seed: int = 0, **constraints: Unpack[ConstraintOptions]
) -> Identifiability:
    """Find which parameters the distribution of the answers determines.

    Args:
        subject: A structure or a relation, whose BLIM is examined at a generic point; a model, at
            its parameters; or a fit, at its estimates and under its constraints.
        seed: For the generic point and the sampled patterns.
        **constraints: Fixed and tied rates, as `fit_blim` takes them.
    """
    if isinstance(subject, Fit):
        if constraints:
            raise InputError("A fit keeps its own constraints. To try others, pass fit.model.")
        return subject.identifiability
    rng = np.random.default_rng(whole_number("seed", seed, 0))
    model = subject if isinstance(subject, Model) else BLIM(subject, 0.1, 0.1)
    rates, pi = model.parameters
    rules = Constraints.of(model.items, len(rates), len(pi), constraints)
    if isinstance(subject, Model):
        return analyse(model.with_parameters(rules.rates(rates[rules.first_rates]), pi), rules, rng)
    return analyse(generic_point(model, rules, rng), rules, rng)
