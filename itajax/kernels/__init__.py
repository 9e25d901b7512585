"""Pure JAX functions on arrays, for use inside your own `jit`, `grad` and `vmap`."""

from itajax.kernels.ability import ability_log_likelihood
from itajax.kernels.agreement import correlations
from itajax.kernels.answers import correct_rates
from itajax.kernels.blim import blim_log_likelihood
from itajax.kernels.counts import gram, weighted_gram
from itajax.kernels.inductive import diff
from itajax.kernels.levels import first_contradiction, minimax_closure
from itajax.kernels.slm import slm_log_likelihood

__all__ = [
    "ability_log_likelihood",
    "blim_log_likelihood",
    "correct_rates",
    "correlations",
    "diff",
    "first_contradiction",
    "gram",
    "minimax_closure",
    "slm_log_likelihood",
    "weighted_gram",
]
