"""`review`: which pairs of an expert's map the answers support, and which they contradict."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from itajax.analysis import contenders
from itajax.analysis.preparing import in_order, learning_sample
from itajax.analysis.search import MOST_GATES, Search, Tested, is_affordable
from itajax.analysis.skill_review import SkillReview, review_skills
from itajax.analysis.workflow import Procedure
from itajax.data.items import positions_of
from itajax.data.patterns import Patterns
from itajax.data.responses import Data, OtherColumns, Responses
from itajax.data.tables import contingency
from itajax.derivation.discovery import method as discovery
from itajax.derivation.discovery.result import FIRM
from itajax.display import Summarised, counted, paragraph, records, text_table
from itajax.errors import InputError
from itajax.models.inference.margins import Predicted
from itajax.output import FilePath, csv_text, write_text
from itajax.structures.known_pairs import KnownPairs
from itajax.structures.skill_map import SkillMap
from itajax.structures.structure import KnowledgeStructure, SurmiseRelation

if TYPE_CHECKING:
    import pandas as pd

    from itajax.report.pictures import Picture

SUPPORTED, CONTRADICTED, OPEN, MISSING = "supported", "contradicted", "no evidence", "missing"
# A pair is contradicted below this confidence, given so many counterexamples.
_DOUBT, _LEAST_COUNTEREXAMPLES = 0.05, 10
# What an expert's pair must add to the log-likelihood: in all, and for each respondent
_LEAST_EVIDENCE, _LEAST_EFFECT = 3.0, 0.0005


@dataclass(frozen=True, eq=False, repr=False)
class Review(Summarised):
    relation: SurmiseRelation  # The map, over all the data's items
    n_respondents: float
    _columns: OtherColumns
    _pairs: dict[str, np.ndarray]
    _missing: dict[str, np.ndarray]

    @property
    def verdicts(self) -> dict[tuple[Any, Any], str]:
        """By (prerequisite, item)."""
        return {(x["prerequisite"], x["item"]): x["verdict"] for x in records(self._pairs)}

    def to_frame(self) -> pd.DataFrame:
        """Tabulate each direct pair of the map, with its verdict and the figures behind it."""
        import pandas as pd

        return pd.DataFrame(self._pairs)

    @property
    def missing(self) -> pd.DataFrame:
        """The firm pairs that the map lacks, in the same columns, the strongest first."""
        import pandas as pd

        return pd.DataFrame(self._missing)

    def to_dict(self) -> dict[str, Any]:
        found = {"pairs": records(self._pairs), "missing": records(self._missing)}
        return {"n_respondents": self.n_respondents, **self._columns._asdict(), **found}

    def to_csv(self, path: FilePath | None = None) -> str:
        """Give, and write to `path`, the map's pairs and then the missing ones."""
        found = [*records(self._pairs), *records(self._missing)]
        rows = (["" if cell is None else cell for cell in row.values()] for row in found)
        return write_text(csv_text(list(self._pairs), rows, has_text=True), path)

    def draw(self) -> Picture:
        """Draw the map with each pair's verdict, and the missing pairs."""
        from itajax.report.diagrams import draw_verdicts

        missing = {(x["prerequisite"], x["item"]): MISSING for x in records(self._missing)}
        return draw_verdicts(self.relation.items, self.verdicts | missing)

    def findings(self) -> list[str]:
        n = {x: int(np.sum(self._pairs["verdict"] == x)) for x in (SUPPORTED, CONTRADICTED, OPEN)}
        found = [
            f"Of the map's {counted(sum(n.values()), 'direct pair')}, the answers support "
            f"{n[SUPPORTED]:,} and contradict {n[CONTRADICTED]:,}."
        ]
        if n[OPEN]:
            found[0] += f" On {n[OPEN]:,} they give no clear evidence beyond general ability."
        if n[CONTRADICTED]:
            found.append(
                "A pair is contradicted if learners master the item without its prerequisite, more "
                "often than slips and guesses explain. It may still be a good order to teach in."
            )
        if n_missing := len(self._missing["item"]):
            found.append(f"The answers show {counted(n_missing, 'firm pair')} that the map lacks.")
        return found

    def summary(self) -> str:
        size = f"{counted(self.n_respondents, 'respondent')}, "
        size += counted(len(self.relation.items), "item")
        place = {CONTRADICTED: 0, MISSING: 1, OPEN: 2, SUPPORTED: 3}
        found = sorted(
            records(self._pairs) + records(self._missing), key=lambda x: place[x["verdict"]]
        )
        rows = [
            [
                f"{x['item']} <- {x['prerequisite']}",
                x["verdict"],
                *(f"{x[name]:,.0f}" for name in ("n", "counterexamples", "expected")),
            ]
            for x in found
        ]
        assumptions = [*self._columns.lines(), *self.relation.direction("the map")]
        header = [
            "item <- what it needs",
            "verdict",
            "answered both",
            "only item right",
            "by ability",
        ]
        return "\n\n".join(
            [
                "\n".join([f"Review of the map: {size}", *assumptions]),
                "\n".join(map(paragraph, self.findings())),
                text_table([header, *rows], 60),
                "The last column is how many would have only the item right if ability were all.",
            ]
        )


def review(
    relation: Any, data: Data, *, seed: int = 0, min_overlap: float | None = None
) -> Review | SkillReview:
    """Judge an expert's map by the answers, with a general ability allowed for.

    Args:
        relation: A `SurmiseRelation` or a list of (prerequisite, item) pairs, for a `Review` of
            each direct pair. Or a `SkillMap`, for a `SkillReview` of its cells.
        data: A `Responses`, an array or a frame.
        seed: For the samples that are taken of large data.
        min_overlap: See `Tables.evidence`.
    """
    if isinstance(relation, Responses) or isinstance(data, SurmiseRelation | SkillMap):
        raise InputError("review takes the map first, and then the answers.")
    if isinstance(relation, KnowledgeStructure):
        relation = relation.relation()
    elif not isinstance(relation, SurmiseRelation | SkillMap):
        is_square = (
            len(set(getattr(relation, "shape", ()))) == 1
            and np.isin(np.asarray(relation), (0, 1)).all()
        )
        relation = (
            SurmiseRelation.closure(relation) if is_square else SurmiseRelation.from_pairs(relation)
        )
    responses, patterns, n_respondents = learning_sample(data, min_overlap, seed)
    given, relation = relation, in_order(relation, responses)
    if isinstance(relation, SkillMap):
        return review_skills(relation, patterns, seed)
    if not relation.n_pairs:
        raise InputError("The map has no pairs to review. To find some, use analyze.")
    known = KnownPairs.of(patterns.items)
    plan = Procedure(contenders.methods_for(len(patterns.items)), min_overlap, seed, known)
    derived = plan.derived(patterns)
    alone, found = plan.searched(patterns, derived)
    tables, pairs = contingency(patterns), _direct_pairs(relation, given)
    is_judged = tables.evidence(min_overlap)
    if discovered := contenders.discovery_among(derived):
        confidence = discovered.confidence
        is_judged = discovered.has_evidence
    else:
        confidence = _confidences(patterns, pairs, min_overlap)
    is_refuted = is_judged & (confidence < _DOUBT) & (tables.c >= _LEAST_COUNTEREXAMPLES)
    # An expert's word makes a pair likely enough to be tried, with a lower bar than the search's.
    bar = max(_LEAST_EVIDENCE, _LEAST_EFFECT * alone.patterns.n)
    is_plausible = is_judged & (confidence > np.minimum(confidence.T, 0.5)) & (confidence > 0.2)
    prior = np.where(relation.matrix, np.log(FIRM / (1 - FIRM)) - bar, found.prior_log_odds)
    joined = _joined(found.model.relation, pairs[is_plausible[*pairs.T]], confidence)
    if joined != found.model.relation:
        found = Search(alone, is_judged, known).pruned(joined, prior, found)
    found = Tested(found.fit, prior)
    # The support says that two items are linked, and the confidence that the link is this pair.
    is_firm = is_judged & (found.support >= FIRM) & (confidence >= FIRM)
    is_linked = found.model.relation.matrix
    verdict = np.select([is_firm, is_refuted & ~is_linked], [SUPPORTED, CONTRADICTED], OPEN)
    evidence = np.full(verdict.shape, np.nan)
    evidence[*found.dependence.pairs.T] = found.dependence.evidence
    predicted, names = Predicted.of(alone.model), np.array(patterns.items, object)

    def columns(pairs: np.ndarray, verdicts: Any) -> dict[str, np.ndarray]:
        i, j = pairs.T
        return {
            "prerequisite": names[i],
            "item": names[j],
            "verdict": np.broadcast_to(verdicts, len(pairs)),
            "n": tables.overlap[i, j],
            "counterexamples": tables.c[i, j],
            "expected": tables.overlap[i, j] * (predicted.right[j] - predicted.both[i, j]),
            "confidence": confidence[i, j],
            "evidence": evidence[i, j],
            "support": found.support[i, j],
        }

    own = found.model.relation.edge_positions
    own = own[(is_firm & ~relation.matrix)[*own.T]]
    own = own[np.argsort(-evidence[*own.T], kind="stable")]
    tabled = columns(pairs, verdict[*pairs.T]), columns(own, MISSING)
    return Review(relation, n_respondents, responses.columns, *tabled)


def _direct_pairs(relation: SurmiseRelation, given: SurmiseRelation) -> np.ndarray:
    """Of the equally direct pairs of equivalent items, take those that the expert wrote."""
    index, is_whole = (
        relation.class_index,
        set(map(str, given.items)) <= set(map(str, relation.items)),
    )
    written = given.spanning(relation.items).stated_pairs if is_whole else []
    stated = [positions_of(pair, relation.items) for pair in written]
    if not stated or len(relation.classes) == len(index) or len(stated) == relation.n_pairs:
        return relation.edge_positions
    lower, upper = index[(pairs := np.array(stated)).T]
    return pairs[relation.class_covers[lower, upper] | (lower == upper)]


def _confidences(patterns: Patterns, pairs: np.ndarray, min_overlap: float | None) -> np.ndarray:
    """Run `discover` on the items of some pairs at a time, where all would be too many."""
    found = np.full((len(patterns.items),) * 2, 0.5)
    for some in np.array_split(pairs, -(-len(pairs) // (discovery.MAX_ITEMS // 2))):
        items = np.unique(some)
        names = tuple(str(item) for item in items)
        part = Patterns(names, patterns.codes[:, items], patterns.weights, patterns.squares)
        found[np.ix_(items, items)] = discovery.discover(part, min_overlap=min_overlap).confidence
    return found


def _joined(relation: SurmiseRelation, pairs: np.ndarray, rank: np.ndarray) -> SurmiseRelation:
    """Add the pairs, or the likelier of them if all would make the diagram too wide to sum."""
    pairs = pairs[np.argsort(-rank[*pairs.T], kind="stable")]
    while len(pairs):
        edges = relation.matrix.copy()
        edges[*pairs.T] = True
        wider = SurmiseRelation.closure(edges, relation.items)
        if is_affordable(wider, 4 * MOST_GATES + 8 * len(edges)):
            return wider
        pairs = pairs[: len(pairs) * 3 // 4]
    return relation
