"""Many adaptive tests side by side, to see how many questions an accuracy needs."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Integral
from typing import Unpack

import numpy as np

from itajax.data.cells import MISSING
from itajax.data.responses import Data, Responses
from itajax.display import Plain, Tabular, counted, paragraph, text_table
from itajax.errors import InputError, whole_number
from itajax.models.scoring.rules import Rules, TestOptions
from itajax.models.scoring.scorer import Scorer
from itajax.runtime import progress


@dataclass(frozen=True, eq=False, repr=False)
class SimulatedTests(Tabular):
    """Everyone is asked up to `max_items`, so that longer tests can be judged too."""

    asked: np.ndarray  # For each learner the items' positions, in order; then -1
    accuracies: np.ndarray  # For each learner the expected one after 0, 1, 2, ... questions
    n_questions: np.ndarray  # After which the stopping rule would end each learner's test

    index = "questions"

    @classmethod
    def of(cls, scorer: Scorer, learners: Data, **options: Unpack[TestOptions]) -> SimulatedTests:
        model = scorer.model
        rules = Rules.of(options)
        would_answer = _codes_of(scorer, learners, rules.seed or 0)
        codes = np.full_like(would_answer, MISSING)
        is_open = rules.allowed(model) & (would_answer != MISSING)
        n_steps = min(rules.max_items, int(is_open.sum(axis=1).max(initial=0)))
        asked = np.full((len(codes), n_steps), -1)
        accuracies = []
        is_over = []
        for step in range(n_steps + 1):
            with progress.muted():
                scores = scorer.score(Responses(codes, model.items, missing=MISSING))
            accuracies.append(scores.accuracy)
            endings = rules.endings(model, scores, is_open, step)
            is_over.append(np.any(list(endings.values()), axis=0))
            if step < n_steps:
                asked[:, step] = rules.choice(model, scores, is_open, step)
                rows = np.flatnonzero(asked[:, step] >= 0)
                cells = rows, asked[rows, step]
                codes[cells] = would_answer[cells]
                is_open[cells] = False
            progress.report("Testing", step / max(n_steps, 1))
        return cls(asked, np.transpose(accuracies), np.argmax(is_over, axis=0))

    def questions_for(self, accuracy: float) -> int | None:
        """Tell how many questions give this accuracy on average; None if these are too few."""
        least = Rules.of({"accuracy": accuracy}).accuracy
        enough = np.flatnonzero(self.accuracies.mean(axis=0) >= least)
        return int(enough[0]) if len(enough) else None

    def table(self) -> dict[str, np.ndarray]:
        steps = np.arange(self.accuracies.shape[1])
        done = np.mean(self.n_questions[:, None] <= steps, axis=0)
        return {"questions": steps, "accuracy": self.accuracies.mean(axis=0), "done": done}

    def to_dict(self) -> Plain:
        columns = {name: values.tolist() for name, values in self.table().items()}
        return {"mean_questions": float(self.n_questions.mean())} | columns

    def summary(self) -> str:
        last = self.accuracies[np.arange(len(self.asked)), self.n_questions]
        text = (
            f"Adaptive tests of {counted(len(self.asked), 'learner')} end after "
            f"{self.n_questions.mean():.1f} questions on average, when {last.mean():.1%} of the "
            "single diagnoses are expected to be right."
        )
        rows = [
            [row["questions"], f"{row['accuracy']:.1%}", f"{row['done']:.0%}"]
            for row in self.to_records()
        ]
        return f"{paragraph(text)}\n{text_table([['questions', 'accuracy', 'tests done'], *rows])}"


def _codes_of(scorer: Scorer, learners: Data, seed: int) -> np.ndarray:
    """Draw so many learners' answers, or bring real ones into the model's order."""
    if isinstance(learners, Integral):
        rng = np.random.default_rng(seed)
        _, codes = scorer.model.draw(rng, whole_number("learners", learners, 1))
    else:
        codes = scorer.score(learners).codes
    if not len(codes):
        raise InputError("There are no learners to test.")
    return codes
