"""The page that shows each learner."""

import base64
import hashlib
from dataclasses import replace
from importlib.resources import files
from typing import Any

import numpy as np
from markupsafe import Markup

from itajax.data.items import Items
from itajax.data.responses import as_numpy
from itajax.display import Plain, printable
from itajax.models.scoring.scores import Scores
from itajax.models.tracing.scores import TracingScores
from itajax.report.page import render
from itajax.structures.matrices import digit_rows

# A probability is stored as one letter, from "a" for 0 in so many steps.
_STEPS = 20
_UNUSUAL = 0.01
_FEW_ATTEMPTS = 3


def render_learners(scores: Scores | None, title: str, most: int, doubtful: Items) -> str:
    """Without scores, the page says where they are."""
    return _page(None if scores is None else _content(scores, doubtful), title, most)


def render_traced_learners(
    scores: TracingScores | None, title: str, most: int, id_name: str
) -> str:
    return _page(None if scores is None else _traced_content(scores, id_name), title, most)


def _page(content: Plain | None, title: str, most: int) -> str:
    script = files("itajax.report").joinpath("learners.js").read_text("utf-8")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    given = {"script": Markup(script), "digest": digest, "title": title, "most": most}
    return render("learners.html", content=content, **given)


def _content(scores: Scores, doubtful: Items) -> Plain:
    names, has_skills = scores.about.topics, scores.skills is not None
    # What most know comes first, so that the table reads like a staircase.
    order = np.argsort(-scores.known.mean(axis=0), kind="stable")
    place = np.r_[np.argsort(order), -1]
    ids = np.arange(1, len(scores) + 1) if scores.ids is None else scores.ids
    carried = {} if scores.carried is None else scores.carried.to_pydict()
    return {
        "noun": "skill" if has_skills else "item",
        "names": [printable(names[index]) for index in order],
        "doubtful": [names[index] in doubtful for index in order],
        "idName": printable(scores.id_name or "Row"),
        "ids": _texts(as_numpy(ids).tolist()),
        "labels": [[printable(name), _texts(cells)] for name, cells in carried.items()],
        "steps": _STEPS,
        "known": digit_rows(np.rint(_STEPS * scores.known[:, order]), "a"),
        "answers": None if has_skills else digit_rows(scores.codes[:, order]),
        "nAnswers": scores.n_answers.tolist(),
        "few": scores.few_answers.astype(int).tolist(),
        "guessed": None
        if scores.guessing is None
        else (scores.guessing > 0.5).astype(int).tolist(),
        "unusual": (scores.person_fit < _UNUSUAL).astype(int).tolist(),
        "sure": np.rint(100 * scores.accuracy).clip(max=99).astype(int).tolist(),
        "next": [[k for k in row if k >= 0] for row in place[scores.recommended].tolist()],
    }


def _traced_content(scores: TracingScores, id_name: str) -> Plain:
    rows = replace(scores, settings=scores.settings._replace(every_skill=True)).rows
    shape = len(scores.state.ids), len(scores.skills)
    is_started = rows.n_attempts.reshape(shape) > 0
    order = np.argsort(-is_started.sum(axis=0), kind="stable")
    mastery, n_attempts, n_right, rank = (
        column.reshape(shape)[:, order]
        for column in (rows.mastery, rows.n_attempts, rows.n_right, rows.recommended)
    )
    # Rounding must not carry a mastery across the threshold.
    least_known = int(np.ceil(round(_STEPS * scores.settings.threshold, 6)))
    steps = np.rint(_STEPS * mastery)
    is_known = mastery >= scores.settings.threshold
    steps = np.where(is_known, steps.clip(least_known), steps.clip(max=least_known - 1))
    sure = np.average(np.maximum(mastery, 1 - mastery), axis=1, weights=n_attempts > 0)
    n_answers = n_attempts.sum(axis=1)
    carried = scores.state.carried
    return {
        "noun": "skill",
        "names": [printable(scores.skills[index]) for index in order],
        "doubtful": [False] * len(order),
        "idName": printable(id_name),
        "ids": _texts(scores.ids.tolist()),
        "labels": [[printable(name), _texts(x.to_pylist())] for name, x in carried.items()],
        "steps": _STEPS,
        "threshold": least_known / _STEPS,
        "known": digit_rows(steps, "a"),
        "practice": [
            {int(skill): [int(right[skill]), int(made[skill])] for skill in np.flatnonzero(made)}
            for right, made in zip(n_right, n_attempts, strict=True)
        ],
        "nAnswers": n_answers.tolist(),
        "few": (n_answers < _FEW_ATTEMPTS).astype(int).tolist(),
        "sure": np.rint(100 * sure).clip(max=99).astype(int).tolist(),
        "next": [sorted(np.flatnonzero(own).tolist(), key=own.__getitem__) for own in rank],
    }


def _texts(cells: list[Any]) -> list[str]:
    return ["" if cell is None else printable(cell) for cell in cells]
