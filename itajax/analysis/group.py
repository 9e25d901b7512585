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
        totals = []
        advice = []
        states = Counter[bytes]()
        for scores in batches:
            weights = (scores.n_answers > 0) * (1.0 if scores.weights is None else scores.weights)
            totals.append(replace(scores, weights=weights).totals())
            states.update(_likeliest(scores, weights))
            advice.append(
                [_advice(scores, weights * ~scores.few_answers), _advice(scores, weights)]
            )
        informed, everyone = np.sum(advice, axis=0)
        counts = informed if informed[-1] else everyone
        return cls(sum(totals[1:], totals[0]), counts[:-1] / counts[-1], states)

    def commonest_states(self, most: int) -> list[tuple[Items, float]]:
        names = np.array(self.totals.about.topics, object)
        total = self._states.total()
        ranked = self._states.most_common(most)
        return [(tuple(names[np.frombuffer(state, bool)]), float(n / total)) for state, n in ranked]


def _likeliest(scores: Scores, weights: np.ndarray) -> dict[bytes, float]:
    """Count the learners by their likeliest set of topics."""
    flags = scores.state if scores.profile is None else scores.profile
    words, position = distinct_rows(row_words(flags))
    rows = map(np.ndarray.tobytes, row_flags(words, flags.shape[1]))
    return dict(zip(rows, np.bincount(position, weights), strict=True))


def _advice(scores: Scores, weights: np.ndarray) -> np.ndarray:
    """Count the learners who are told to learn each topic, and last all learners."""
    is_given = scores.recommended >= 0
    each = np.broadcast_to(weights[:, None], is_given.shape)[is_given]
    n_topics = len(scores.about.topics)
    return np.r_[np.bincount(scores.recommended[is_given], each, n_topics), weights.sum()]
