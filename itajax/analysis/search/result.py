"""What a search found."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from itajax.analysis.search.links import LEAST_EFFECT
from itajax.analysis.search.trials import Rough
from itajax.models.distributions.ability import AbilitySLM

# Guessing among ten options, or two, with room for error
_LEAST_CHANCE = 0.08
_MOST_CHANCE = 0.6
_LEAST_SHARE = 0.005  # Fewer are not worth a further fit.


@dataclass(frozen=True)
class Searched:
    """The matrices are items × items, with NaN for the pairs that were not tested."""

    alone: Rough  # General ability alone
    best: Rough  # With the prerequisites and the related sets
    chance: np.ndarray  # That the row's item is a prerequisite of the column's
    evidence: np.ndarray  # The log-likelihood that a link between the two adds
    is_rushed: np.ndarray  # For each item: many learners seem not to have reached it.

    @cached_property
    def has_guessers(self) -> bool:
        """Whether they meet the BIC, and solve about as much as guessing among options would."""
        model = self.best.model
        patterns = self.best.fit.patterns
        least = max(np.log(patterns.n), LEAST_EFFECT * patterns.n)
        is_chance = _LEAST_CHANCE < model.parameters["guesser_chance"] < _MOST_CHANCE
        if not is_chance or model.parameters["guesser_share"] < _LEAST_SHARE:
            return False
        without = Rough.of(model, patterns, {"fixed_guesser_share": 0})
        return bool(self.best.fit.log_likelihood - without.fit.log_likelihood > least)

    @property
    def model(self) -> AbilitySLM:
        return self.best.model if self.has_guessers else self.best.model.without_guessers()

    @cached_property
    def support(self) -> np.ndarray:
        """The chance of each pair. One that follows from others has that of its weakest link."""
        relation = self.best.relation
        support = np.nan_to_num(self.chance) * relation.matrix
        np.fill_diagonal(support, 1)
        for item in np.flatnonzero(relation.is_linked):
            below = np.flatnonzero(relation.matrix[:, item])
            above = np.flatnonzero(relation.matrix[item])
            through = np.minimum.outer(support[below, item], support[item, above])
            support[np.ix_(below, above)] = np.maximum(support[np.ix_(below, above)], through)
        return np.where(relation.matrix, support, np.nan_to_num(self.chance).clip(max=0.5))
