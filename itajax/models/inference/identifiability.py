"""The public way to ask what can be identified."""

from typing import Unpack

import numpy as np

from itajax.errors import InputError, whole_number
from itajax.models.distributions.free import BLIM
from itajax.models.fitting.solution import Solution
from itajax.models.inference.rank import Identifiability, analyse
from itajax.models.inference.uncertainty import Uncertainty
from itajax.models.model import Model
from itajax.models.parameters.constraints import ConstraintOptions, given_options
from itajax.models.units.base import Structure


def identifiability(
    subject: Structure | Model | Solution,
    *,
    seed: int = 0,
    **constraints: Unpack[ConstraintOptions],
) -> Identifiability:
    """Find which parameters the distribution of the answers determines.

    Args:
        subject: A structure or a relation, whose BLIM is examined at a generic point; a model, at
            its parameters; or a fit, at its estimates and under its constraints.
        seed: For the generic point and the sampled patterns.
        **constraints: Fixed and tied rates, as `fit_blim` takes them.
    """
    if isinstance(subject, Solution):
        if constraints:
            raise InputError("A fit keeps its own constraints. To try others, pass fit.model.")
        return Uncertainty(subject).identifiability
    rng = np.random.default_rng(whole_number("seed", seed, 0))
    is_model = isinstance(subject, Model)
    model = subject if isinstance(subject, Model) else BLIM.initial(subject)
    layout = model.layout(given_options(constraints))
    point = layout.vector(model.parameters) if is_model else layout.drawn(rng, 1, generic=True)[0]
    return analyse(model.with_parameters(**layout.parameters(point)), layout, rng)
