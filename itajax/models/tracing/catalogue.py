"""The terms that a tracing model may have, with their priors."""

from typing import NamedTuple

from itajax.kernels.tracing.terms import ABILITY, Term, Terms

# The covariates, beside the ability. docs/tracing.md defines them.
RECENT = "recent_form"
LASTING = "lasting_form"
PRACTICE = "practice"
EXPERIENCE = "experience"
ELSEWHERE = "elsewhere"
PAUSE = "pause"
# By how much an answer counts less in each form with each later attempt: half after one attempt,
# and half after 34. A third form in between predicts hardly better.
FADING = {RECENT: 0.5, LASTING: 0.98}
# The longer a skill has rested, the likelier it is forgotten: these weights stay above 0.
RESTS = (ELSEWHERE, PAUSE)


class Features(NamedTuple):
    ability: bool
    forgetting: bool
    item_effects: bool
    has_times: bool


class Prior(NamedTuple):
    """Normal priors. The spreads are those that best predict held-out learners of public logs."""

    centre: float  # Of the mean
    spread: float
    of_skills: float = 0  # The standard deviation of their effects, if they have any
    of_items: float = 0


# The centres describe a usual skill: a third have it at first, a fifth learn it with each attempt,
# and a right answer has a chance of 0.35 without it and 0.85 with it. Only tiny logs need them.
PRIORS = {
    ("start", ""): Prior(-0.7, 1.5, 0.6),
    ("start", ABILITY): Prior(1, 0.7, 0.2),
    ("start", EXPERIENCE): Prior(0, 0.3),
    ("learn", ""): Prior(-1.4, 1.5, 0.6),
    ("learn", ABILITY): Prior(0.5, 0.7, 0.2),
    ("learn", PRACTICE): Prior(0, 0.3),
    ("forget", ""): Prior(-4.5, 1.5, 0.6),
    ("forget", ABILITY): Prior(-0.5, 0.7, 0.2),
    ("forget", PRACTICE): Prior(0, 0.3),
    ("forget", ELSEWHERE): Prior(0.5, 1),
    ("forget", PAUSE): Prior(0.1, 2),
    ("level", ""): Prior(0.55, 1.5, 0.6, 0.9),
    ("level", RECENT): Prior(0, 0.5, 0, 0.5),
    ("level", LASTING): Prior(0, 0.5, 0, 0.25),
    ("gap", ""): Prior(2.25, 1, 0.6, 0.7),
    ("gap", RECENT): Prior(0, 0.5),
    ("gap", LASTING): Prior(0, 0.5),
}
_OF_ABILITY = (ABILITY, RECENT, LASTING, PRACTICE, EXPERIENCE)

TERMS_BY_NAME = {Term(*key).name: Term(*key) for key in PRIORS}


def terms_for(features: Features) -> Terms:
    return tuple(
        Term(logit, covariate, prior.of_skills > 0, features.item_effects and prior.of_items > 0)
        for (logit, covariate), prior in PRIORS.items()
        if (features.ability or covariate not in _OF_ABILITY)
        and (features.forgetting or logit != "forget")
        and (features.has_times or covariate != PAUSE)
    )
