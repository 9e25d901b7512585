"""What an analysis found, in plain words."""

import numpy as np

from itajax.analysis.contenders import INDEPENDENT, METHOD_NAMES, SEARCH
from itajax.analysis.holdout import Trial
from itajax.analysis.outcome import Outcome
from itajax.analysis.search.trials import is_degenerate
from itajax.data.items import Items
from itajax.derivation.classical_result import ITAResult
from itajax.derivation.discovery.result import FIRM
from itajax.display import counted, listing, printable
from itajax.errors import option
from itajax.models.inference.goodness import SELECTIVE
from itajax.models.scoring.recommending import avoided
from itajax.structures.structure import SurmiseRelation

# Log-likelihoods for each respondent differ clearly if by two standard errors, and by this much.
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
    sentences += _of_effort(outcome)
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
    gain = _clear_gain(outcome.best, outcome.trials[0])
    if outcome.searched:
        return _of_search(outcome, outcome.searched.support, gain)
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


def _clear_gain(trial: Trial, baseline: Trial) -> float:
    """Give 0 for one that is not clear."""
    gain = trial.log_likelihood - baseline.log_likelihood
    return gain if abs(gain) > max(2 * trial.gain_se, _ALIKE) else 0


def _of_search(outcome: Outcome, support: np.ndarray, gain: float) -> list[str]:
    """`gain` is that of the same search on a part of the respondents, judged on the rest."""
    relation = outcome.relation
    sentences = [_of_pairs(relation, support) if relation.n_pairs else _of_no_pairs(outcome)]
    if n_required := int(outcome.known.required.sum()) - len(relation.items):
        sentences[0] = (
            f"You required {counted(n_required, 'pair')}, whatever the answers say; review "
            f"would test them. In all, the relation has {counted(relation.n_pairs, 'pair')}."
        )
    if related := outcome.related:
        largest = max(related, key=len)
        sentences.append(
            f"The model has {counted(len(related), 'set')} of related items, such as "
            f"{listing(largest, 6)}. They go together, as items on one passage or "
            "topic do, but that says nothing of which to teach first."
        )
    if outcome.method != SEARCH:
        return sentences
    if outcome.best.n_pairs or outcome.best.n_related_sets:
        return [*sentences, f"In predicting new learners' answers, this {_compared(gain)}."]
    return [
        *sentences,
        "The same search on two thirds of the learners found nothing beyond ability. So another "
        "group may well show nothing, and this could not be tested on new learners.",
    ]


def _of_no_pairs(outcome: Outcome) -> str:
    lead = "These answers show no prerequisites beyond general ability"
    n = outcome.patterns.n
    if n < _FEW_RESPONDENTS:
        return (
            f"{lead}, but so few learners can show only the plainest. It usually takes "
            f"{_FEW_RESPONDENTS} or more."
        )
    weak = " Weak ones may show only in a larger group." if n < _MANY_RESPONDENTS else ""
    if outcome.related:
        return f"{lead}: where items go together, the answers show no direction.{weak}"
    independent = next(trial for trial in outcome.trials if trial.method == INDEPENDENT)
    if outcome.trials[0].log_likelihood - independent.log_likelihood <= _ALIKE:
        return f"{lead}. They hardly go together at all, so the scores mostly repeat them."
    return f"{lead}. Able learners solve more, and that explains which answers go together.{weak}"


def _of_pairs(relation: SurmiseRelation, support: np.ndarray) -> str:
    direct = relation.direct_pairs
    n_firm = np.count_nonzero(support[*direct.T] >= FIRM)
    implied = ""
    if relation.n_pairs > len(direct):
        implied = f" ({relation.n_pairs:,} with those that follow from them)"
    return (
        f"Beyond general ability, the answers show {counted(len(direct), 'direct prerequisite')} "
        f"among {len(relation.items):,} items{implied}. "
    ) + _firmness(n_firm, len(direct), "The evidence is firm for")


def _of_effort(outcome: Outcome) -> list[str]:
    """Say who did not, or could not, try all items."""
    sentences = []
    if rushed := outcome.rushed_items:
        sentences.append(
            f"Many learners seem to have run out of time: from about {printable(rushed[0])} on, "
            "their answers are wrong up to the last column. So no prerequisites were sought among "
            "those items. To read such answers as missing, pass "
            f"{option('unreached', 'missing')}."
        )
    if outcome.model.has_guessers:
        sentences.append(
            f"About {outcome.group.totals.mean('guessing'):.0%} of the learners seem to have "
            "answered at random. They are marked, and their scores say little."
        )
    return sentences


def of_classical(result: ITAResult) -> str:
    return (
        f"Classical item tree analysis finds {counted(result.relation.n_pairs, 'pair')}, with a CA "
        f"of {result.ca:.3f}. It tells what may be surmised from what: who solves an item has "
        "nearly always solved those before it. That is an order of difficulty, and no claim about "
        "learning."
    )


def of_comparison(outcome: Outcome) -> str:
    reason = "The search's result is kept in any case, for only it tests a pair's direction."
    if not outcome.searched:
        reason = "Of the models for your choice, the best is kept."
    return (
        "The gain is in log-likelihood for each learner, and is clear from two standard errors on. "
        "Each row was derived from two thirds of the learners, so its pairs can differ from those "
        f"above. {reason}"
    )


def of_kept(relation: SurmiseRelation, best: Trial, gain: float) -> list[str]:
    """Describe a relation that the user asked for."""
    sentences = [
        f"As asked, the result is that of {METHOD_NAMES[best.method]}: "
        f"{counted(relation.n_pairs, 'pair')} among {len(relation.items):,} items.",
        f"In predicting new learners' answers, it {_compared(gain)}.",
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
        f"In predicting new learners' answers, the model of skills {_compared(gain)}."
        + (
            " So one overall score says as much, and the skills' scores add little."
            if gain < 0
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


def _compared(clear_gain: float) -> str:
    if not clear_gain:
        return "shows no clear difference from general ability alone"
    return f"does {'better' if clear_gain > 0 else 'worse'} than general ability alone"
