"""The page that shows each learner."""

import base64
import hashlib
from importlib.resources import files
from typing import Any

import numpy as np
from markupsafe import Markup

from itajax.data.items import Items
from itajax.data.responses import as_numpy
from itajax.display import printable
from itajax.models.scoring.scores import Scores
from itajax.report.page import render
from itajax.structures.matrices import digit_rows

# A probability is stored as one letter, from "a" for 0 in so many steps.
_STEPS = 20
_UNUSUAL = 0.01


def render_learners(scores: Scores | None, title: str, most: int, doubtful: Items) -> str:
    """Without scores, the page says where they are."""
    script = files("itajax.report").joinpath("learners.js").read_text("utf-8")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    content = None if scores is None else _content(scores, doubtful)
    given = {"script": Markup(script), "digest": digest, "title": title, "most": most}
    return render("learners.html", content=content, **given)


def _content(scores: Scores, doubtful: Items) -> dict[str, Any]:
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


def _texts(cells: list[Any]) -> list[str]:
    return ["" if cell is None else printable(cell) for cell in cells]
