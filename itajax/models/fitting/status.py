"""How a search can end."""

from enum import StrEnum

from itajax.errors import option


class Status(StrEnum):
    """Why a search ended."""

    CONVERGED = "converged"  # The gradient vanishes, and no probability is stuck at 0.
    OUT_OF_PASSES = "out_of_passes"
    STALLED = "stalled"  # No step improves the likelihood, although the gradient is not 0.
    SADDLE = "saddle"  # A probability stays at 0, although the likelihood would have it grow.

    @property
    def advice(self) -> str:
        if self is Status.OUT_OF_PASSES:
            return f"The fit did not converge: allow more passes with {option('max_passes')}."
        return f"The fit did not converge ({self}): try more {option('starts')}, or a prior."
