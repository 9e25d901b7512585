"""What an analysis found about the prerequisites, in plain words."""

import numpy as np

from itajax.analysis.contenders import METHOD_NAMES
from itajax.analysis.holdout import Trial
from itajax.analysis.search import is_degenerate
from itajax.data.items import Items
from itajax.derivation.discovery.result import FIRM
from itajax.display import counted, listing, printable
from itajax.structures.structure import SurmiseRelation

# Log-likelihoods for each respondent that differ by less predict alike.
_ALIKE = 0.005
_FEW_RESPONDENTS = 200


def of_search(
    relation: SurmiseRelation, support: np.ndarray, gain: float, of_ability: float, n: float
) -> list[str]:
    """`gain` is that of the pairs on held-out respondents, `of_ability` that of the ability."""
    if not relation.n_pairs and n < _FEW_RESPONDENTS:
        return [
            "These answers show no prerequisites beyond general ability, but so few learners can "
            f"show only the plainest. It usually takes {_FEW_RESPONDENTS} or more."
        ]
    if not relation.n_pairs:
        how = (
            "Able learners solve more, and that explains which answers go together."
            if of_ability > _ALIKE
            else "The answers hardly go together at all, so the scores mostly repeat them."
        )
        return [f"There are no prerequisites beyond general ability in these answers. {how}"]
    direct = relation.direct_pairs
    n_firm, implied = np.count_nonzero(support[*direct.T] >= FIRM), ""
    if relation.n_pairs > len(direct):
        implied = f" ({relation.n_pairs:,} with those that follow from them)"
    return [
        f"Beyond general ability, the answers show {counted(len(direct), 'direct prerequisite')} "
        f"among {len(relation.items):,} items{implied}. "
        + _firmness(n_firm, len(direct), "The evidence is firm for"),
        f"Knowing them predicts new learners' answers {_compared(gain)} ability alone.",
        "Items that share a passage, a figure or a special topic can look like a pair too. Check "
        "that each pair makes sense.",
    ]


def of_kept(relation: SurmiseRelation, best: Trial, gain: float) -> list[str]:
    """Describe a relation that the user asked for."""
    found = [
        f"As asked, the result is that of {METHOD_NAMES[best.method]}: "
        f"{counted(relation.n_pairs, 'pair')} among {len(relation.items):,} items.",
        f"It predicts new learners' answers {_compared(gain)} general ability alone.",
    ]
    if is_degenerate(relation):
        found[0] += (
            " It makes nearly all items equivalent, which says only that they all go together, "
            "and nothing about prerequisites."
        )
    return found


def of_skills(skills: Items, shares: np.ndarray, is_shown: np.ndarray, gain: float) -> list[str]:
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


def of_advice(names: Items, shares: np.ndarray) -> list[str]:
    """`shares` of the learners are told to learn each next."""
    best = [k for k in np.argsort(-shares, kind="stable")[:3] if shares[k] >= 0.01]
    listed = listing(f"{names[k]} (for {shares[k]:.0%})" for k in best)
    return [f"Most often recommended to learn next: {listed}."] if best else []


def of_support(relation: SurmiseRelation, support: np.ndarray, is_bootstrap: bool) -> str:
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
