"""What a group of learners knows, and should learn next."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from itajax.data.items import Items
from itajax.data.rows import distinct_rows, row_flags, row_words
from itajax.models.scoring.scores import Scores
from itajax.models.scoring.totals import ScoreTotals


@dataclass(frozen=True)
class Group:
    """Under a skill map all of this is about skills. Rows without any answer do not count."""

    totals: ScoreTotals
    # Of the learners with enough answers, or else of all, the share who are told to learn each
    recommended: np.ndarray
    _states: Counter[bytes]

    @classmethod
    def of(cls, batches: Iterable[Scores]) -> "Group":
        totals, states, advice = [], Counter[bytes](), []
        for scores in batches:
            weights = (scores.n_answers > 0) * (1.0 if scores.weights is None else scores.weights)
            totals.append(replace(scores, weights=weights).totals())
            likeliest = scores.state if scores.profile is None else scores.profile
            words, position = distinct_rows(row_words(likeliest))
            rows = map(np.ndarray.tobytes, row_flags(words, likeliest.shape[1]))
            states.update(dict(zip(rows, np.bincount(position, weights), strict=True)))
            # The first bin takes the empty places, and the last sums the weights.
            places = np.c_[scores.recommended, np.full(len(scores), likeliest.shape[1])] + 1
            sides = (x.repeat(places.shape[1]) for x in (weights * ~scores.few_answers, weights))
            advice.append([np.bincount(places.ravel(), side)[1:] for side in sides])
        informed, everyone = np.sum(advice, axis=0)
        counts = informed if informed[-1] else everyone
        return cls(sum(totals[1:], totals[0]), counts[:-1] / counts[-1], states)

    def commonest_states(self, most: int) -> list[tuple[Items, float]]:
        names, total = np.array(self.totals.about.taught, object), self._states.total()
        ranked = self._states.most_common(most)
        return [(tuple(names[np.frombuffer(state, bool)]), float(n / total)) for state, n in ranked]
