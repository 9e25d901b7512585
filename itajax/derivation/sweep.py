"""All levels of classical item tree analysis side by side, and the choice between them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from itajax.data.tables import ROUNDING, Tables
from itajax.derivation.agreement import Agreement
from itajax.derivation.levels import Levels
from itajax.errors import InputError, non_negative, option


@dataclass(frozen=True)
class Sweep:
    tables: Tables
    agreement: Agreement
    levels: Levels
    contradicting: np.ndarray

    @cached_property
    def ca(self) -> np.ndarray:
        return self.agreement.ca_by_level(self.levels.entry, len(self.levels.values))

    @cached_property
    def consistent(self) -> np.ndarray:
        return np.maximum(self.tables.n - self.contradicting, 0) / self.tables.n

    def candidates(self, min_consistent: float | None) -> np.ndarray:
        return self.levels.transitive & (self.consistent >= (min_consistent or 0) - ROUNDING)

    def choose(self, min_consistent: float | None) -> int:
        """Give the index of the candidate with the largest CA; of tied ones, the first."""
        candidates = self.candidates(min_consistent)
        if not candidates.any():
            most = np.floor(self.consistent[self.levels.transitive].max() * 1e4) / 1e4
            raise InputError(
                f"No transitive level is consistent with {min_consistent} of the respondents; the "
                f"most is {most}. Lower {option('min_consistent')}."
            )
        return int(np.argmax(candidates & (self.ca >= self.ca[candidates].max() - ROUNDING)))


def check_share(min_consistent: float | None) -> None:
    if min_consistent is not None and not 0 < non_negative("min_consistent", min_consistent) <= 1:
        raise InputError(
            f"{option('min_consistent')} is a share above 0 and at most 1, but is {min_consistent}."
        )
