"""What an analysis found, in plain words."""

import numpy as np

from itajax.analysis.contenders import INDEPENDENT, METHOD_NAMES
from itajax.analysis.holdout import Trial
from itajax.analysis.outcome import Outcome
from itajax.analysis.search import is_degenerate
from itajax.data.items import Items
from itajax.derivation.discovery.result import FIRM
from itajax.display import counted, listing, printable
from itajax.models.inference.goodness import SELECTIVE
from itajax.models.scoring.recommending import avoided
from itajax.structures.structure import SurmiseRelation

# Log-likelihoods for each respondent that differ by less predict alike.
_ALIKE = 0.005
# In the recovery study, fewer respondents show hardly any pair, and more show nearly all.
_FEW_RESPONDENTS = 200
_MANY_RESPONDENTS = 2_000
_NOT_REVIEWED = (
    "The skill map has too many combinations of skills to be checked against the answers. To check "
    "it, review one topic's skills at a time."
)


def of_analysis(outcome: Outcome) -> list[str]:
    """The most important come first."""
    of_items = outcome.fit.item_fit().findings()
    sentences = [*filter(None, [of_items.pop("miskeyed", None)]), *_of_structure(outcome)]
    sentences += _of_advice(outcome.group.totals.about.topics, outcome.group.recommended)
    sentences.append(outcome.accuracy.sentence())
    if (few := outcome.group.totals.mean("few_answers")) > 0:
        share = f"{few:.0%}" if few >= 0.01 else "Under 1%"
        sentences.append(
            f"{share} of the learners gave few answers. They are marked, and their scores "
            "mostly repeat the group's."
        )
    if outcome.discovery and (n_unknown := outcome.discovery.n_pairs_without_evidence):
        sentences.append(
            f"The answers say little about {counted(n_unknown, 'pair')} of items, which were "
            "seldom shown together, or shown according to earlier answers."
        )
    goodness = outcome.fit_report.goodness
    sentences += [*of_items.values(), SELECTIVE if goodness.is_selective else goodness.verdict()]
    if not outcome.fit.converged:
        sentences.append("The fit did not converge, so do not rely on its rates and scores.")
    for method, derived in outcome.derived.items():
        if derived.rank and method == outcome.method:
            sentences.append(
                f"The relation of {METHOD_NAMES[method]} was too dense to fit, so another of "
                "its candidates was used."
            )
    if outcome.fit.n < 0.999 * outcome.n_respondents:
        sentences.append(
            "The model was learnt from a random "
            f"{counted(round(outcome.fit.n), 'respondent')}; all were scored."
        )
    return sentences


def _of_structure(outcome: Outcome) -> list[str]:
    gains = {row["method"]: row["gain"] for row in outcome.comparison_rows()}
    gain = outcome.best.log_likelihood - outcome.trials[0].log_likelihood
    if outcome.tested:
        if outcome.relation.n_pairs:
            sentences = _of_search(outcome.relation, outcome.tested.support, outcome.best, gain)
        else:
            sentences = [_of_no_pairs(-gains[INDEPENDENT], outcome.patterns.n)]
        is_certain = np.isinf(outcome.tested.prior_log_odds)
        if n_required := int(is_certain.sum()) - len(is_certain):
            sentences[0] = (
                f"You required {counted(n_required, 'pair')}, whatever the answers say; review "
                f"would test them. With those, there are {outcome.relation.n_pairs:,}."
            )
        return sentences
    if skills := outcome.model.skills:
        is_shown = ~avoided(outcome.model.units, outcome.model.is_doubtful)
        mastered, _ = outcome.group.totals.shares()
        advice = outcome.skill_review.findings() if outcome.skill_review else [_NOT_REVIEWED]
        return [
            *_of_skills(skills, mastered, is_shown, gain),
            *advice,
            *outcome.model.units.cautions(),
        ]
    sentences = of_kept(outcome.relation, outcome.best, gain)
    if outcome.support is not None and outcome.relation.n_pairs:
        sentences.append(
            _of_support(outcome.relation, outcome.support, outcome.stability is not None)
        )
    return sentences


def _of_no_pairs(of_ability: float, n: float) -> str:
    """`of_ability` is the gain of the ability on held-out respondents."""
    lead = "These answers show no prerequisites beyond general ability"
    if n < _FEW_RESPONDENTS:
        return (
            f"{lead}, but so few learners can show only the plainest. It usually takes "
            f"{_FEW_RESPONDENTS} or more."
        )
    if of_ability <= _ALIKE:
        return f"{lead}. They hardly go together at all, so the scores mostly repeat them."
    weak = " Weak ones may show only in a larger group." if n < _MANY_RESPONDENTS else ""
    return f"{lead}. Able learners solve more, and that explains which answers go together.{weak}"


def _of_search(
    relation: SurmiseRelation, support: np.ndarray, trial: Trial, gain: float
) -> list[str]:
    """`trial` is the same search on a part of the respondents, and `gain` its lead on the rest."""
    direct = relation.direct_pairs
    n_firm = np.count_nonzero(support[*direct.T] >= FIRM)
    implied = ""
    if relation.n_pairs > len(direct):
        implied = f" ({relation.n_pairs:,} with those that follow from them)"
    return [
        f"Beyond general ability, the answers show {counted(len(direct), 'direct prerequisite')} "
        f"among {len(relation.items):,} items{implied}. "
        + _firmness(n_firm, len(direct), "The evidence is firm for"),
        f"Knowing them predicts new learners' answers {_compared(gain)} ability alone."
        if trial.n_pairs
        else "The same search on two thirds of the learners found no pairs. So another group may "
        "well show none, and they could not be tested on new learners.",
        "Items that share a passage, a figure or a special topic can look like a pair too. Check "
        "that each pair makes sense.",
    ]


def of_kept(relation: SurmiseRelation, best: Trial, gain: float) -> list[str]:
    """Describe a relation that the user asked for."""
    sentences = [
        f"As asked, the result is that of {METHOD_NAMES[best.method]}: "
        f"{counted(relation.n_pairs, 'pair')} among {len(relation.items):,} items.",
        f"It predicts new learners' answers {_compared(gain)} general ability alone.",
    ]
    if is_degenerate(relation):
        sentences[0] += (
            " It makes nearly all items equivalent, which says only that they all go together, "
            "and nothing about prerequisites."
        )
    return sentences


def _of_skills(skills: Items, shares: np.ndarray, is_shown: np.ndarray, gain: float) -> list[str]:
    """`shares` of the group master the skills."""
    ranked = [
        f"{printable(skills[k])} ({shares[k]:.0%})" for k in np.argsort(-shares) if is_shown[k]
    ]
    n_ends = min(3, len(ranked) // 2)
    ends = f" The group is strongest in {listing(ranked[:n_ends])}, "
    ends += f"and weakest in {listing(ranked[::-1][:n_ends])}."
    return [
        f"Each learner is scored on {counted(len(skills), 'skill')}.{ends if n_ends else ''}",
        f"The skills predict new learners' answers {_compared(gain)} general ability alone."
        + (
            " So one overall score says as much, and the skills' scores add little."
            if gain < -_ALIKE
            else ""
        ),
    ]


def _of_advice(names: Items, shares: np.ndarray) -> list[str]:
    """`shares` of the learners are told to learn each next."""
    best = [k for k in np.argsort(-shares, kind="stable")[:3] if shares[k] >= 0.01]
    listed = listing(f"{names[k]} (for {shares[k]:.0%})" for k in best)
    return [f"Most often recommended to learn next: {listed}."] if best else []


def _of_support(relation: SurmiseRelation, support: np.ndarray, is_bootstrap: bool) -> str:
    n_firm = np.count_nonzero(relation.matrix & (support >= FIRM)) - len(relation.items)
    measure = "in resampled groups" if is_bootstrap else "by its confidence"
    lead = f"The method's own support, {measure}, is at least {FIRM:.0%} for"
    return _firmness(n_firm, relation.n_pairs, lead) + " That does not allow for general ability."


def _firmness(n_firm: int | np.intp, n_pairs: int, lead: str) -> str:
    if n_firm == n_pairs:
        return f"{lead} {'it' if n_pairs == 1 else 'all of them'}."
    rest = "the others" if n_firm else "them"
    return f"{lead} {n_firm or 'none'} of the pairs; treat {rest} as tentative."


def _compared(gain: float) -> str:
    return (
        "better than" if gain > _ALIKE else "worse than" if gain < -_ALIKE else "about as well as"
    )
