"""`review`: which pairs of an expert's map the answers support, and which they contradict."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, cast

import numpy as np
from numpy.typing import ArrayLike

from itajax.analysis import contenders
from itajax.analysis.preparing import in_order, learning_sample
from itajax.analysis.skill_review import SkillReview, review_skills
from itajax.analysis.workflow import Procedure
from itajax.data.items import Item, positions_of
from itajax.data.patterns import Patterns
from itajax.data.responses import Data, OtherColumns, Responses
from itajax.data.tables import contingency
from itajax.derivation.discovery import method as discovery
from itajax.derivation.discovery.result import FIRM
from itajax.display import Columns, Plain, Tabular, counted, frame, paragraph, records, text_table
from itajax.errors import InputError
from itajax.models.inference.margins import Predicted
from itajax.models.units.base import Arrays, Structure
from itajax.models.units.related import Related, related_positions
from itajax.output import FilePath, csv_text, write_text
from itajax.structures.known_pairs import KnownPairs, Pairs
from itajax.structures.skill_map import SkillMap
from itajax.structures.structure import KnowledgeStructure, SurmiseRelation

if TYPE_CHECKING:
    import pandas as pd

    from itajax.report.pictures import Picture

SUPPORTED = "supported"
CONTRADICTED = "contradicted"
OPEN = "no evidence"
MISSING = "missing"
# A pair is contradicted below this confidence, given enough counterexamples to point to.
_DOUBT = 0.05
_LEAST_COUNTEREXAMPLES = 10
# A pair with less confidence is not fitted: a false one would distort the true ones around it.
_PLAUSIBLE = 0.2


@dataclass(frozen=True, eq=False, repr=False)
class Review(Tabular):
    """Its table has each direct pair of the map, with its verdict and the figures behind it."""

    relation: SurmiseRelation  # The map, over all the data's items
    n_respondents: float
    _columns: OtherColumns
    _pairs: Arrays
    _missing: Arrays

    @property
    def verdicts(self) -> dict[tuple[Item, Item], str]:
        """By (prerequisite, item)."""
        return {(x["prerequisite"], x["item"]): x["verdict"] for x in records(self._pairs)}

    def table(self) -> Columns:
        return self._pairs

    @property
    def missing(self) -> pd.DataFrame:
        """The firm pairs that the map lacks, in the same columns, the strongest first."""
        return frame(self._missing)

    def to_dict(self) -> Plain:
        tables = {"pairs": records(self._pairs), "missing": records(self._missing)}
        return {"n_respondents": self.n_respondents, **self._columns._asdict(), **tables}

    def to_csv(self, path: FilePath | None = None) -> str:
        """Give, and write to `path`, the map's pairs and then the missing ones."""
        pairs = [*records(self._pairs), *records(self._missing)]
        rows = (["" if cell is None else cell for cell in pair.values()] for pair in pairs)
        return write_text(csv_text(list(self._pairs), rows, has_text=True), path)

    def draw(self) -> Picture:
        """Draw the map with each pair's verdict, and the missing pairs."""
        from itajax.report.diagrams import draw_verdicts

        missing = {(x["prerequisite"], x["item"]): MISSING for x in records(self._missing)}
        return draw_verdicts(self.relation.items, self.verdicts | missing)

    def findings(self) -> list[str]:
        n = {x: int(np.sum(self._pairs["verdict"] == x)) for x in (SUPPORTED, CONTRADICTED, OPEN)}
        sentences = [
            f"Of the map's {counted(sum(n.values()), 'direct pair')}, the answers support "
            f"{n[SUPPORTED]:,} and contradict {n[CONTRADICTED]:,}."
        ]
        if n[OPEN]:
            sentences[0] += f" On {n[OPEN]:,} they give no clear evidence beyond general ability."
        if n_related := int(np.sum(self._pairs["related"] & (self._pairs["verdict"] == OPEN))):
            sentences[0] += (
                f" In {n_related:,} of those the items go together, but in no clear order."
            )
        if n[CONTRADICTED]:
            sentences.append(
                "A pair is contradicted if learners master the item without its prerequisite, more "
                "often than slips and guesses explain. It may still be a good order to teach in."
            )
        if n_missing := len(self._missing["item"]):
            sentences.append(
                f"The answers show {counted(n_missing, 'firm pair')} that the map lacks."
            )
        return sentences

    def summary(self) -> str:
        size = f"{counted(self.n_respondents, 'respondent')}, "
        size += counted(len(self.relation.items), "item")
        ranks = [CONTRADICTED, MISSING, OPEN, SUPPORTED]
        pairs = records(self._pairs) + records(self._missing)
        rows = []
        for pair in sorted(pairs, key=lambda pair: ranks.index(pair["verdict"])):
            counts = (f"{pair[name]:,.0f}" for name in ("n", "counterexamples", "expected"))
            rows.append([f"{pair['item']} <- {pair['prerequisite']}", pair["verdict"], *counts])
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
    relation: Structure | Pairs | ArrayLike,
    data: Data,
    *,
    related: Related | None = None,
    seed: int = 0,
    min_overlap: float | None = None,
) -> Review | SkillReview:
    """Judge an expert's map by the answers, with a general ability allowed for.

    Args:
        relation: A `SurmiseRelation` or a list of (prerequisite, item) pairs, for a `Review` of
            each direct pair. Or a `SkillMap`, for a `SkillReview` of its cells.
        data: A `Responses`, an array or a frame.
        related: As for `analyze`, when pairs are reviewed.
        seed: For the samples that are taken of large data.
        min_overlap: See `Tables.evidence`.
    """
    if isinstance(relation, Responses) or isinstance(data, SurmiseRelation | SkillMap):
        raise InputError("review takes the map first, and then the answers.")
    given = _as_map(relation)
    responses, patterns, n_respondents = learning_sample(data, min_overlap, seed)
    if isinstance(given, SkillMap):
        if related:
            raise InputError(
                "Related items need a map of pairs. In a skill map, give each set a skill."
            )
        return review_skills(cast(SkillMap, in_order(given, responses)), patterns, seed)
    spanned = cast(SurmiseRelation, in_order(given, responses))
    if not spanned.n_pairs:
        raise InputError("The map has no pairs to review. To find some, use analyze.")
    sets = None if related is None else related_positions(related, responses.items)
    methods = set(contenders.methods_for(len(patterns.items))) & {"discover"}
    procedure = Procedure(list(methods), min_overlap, seed, KnownPairs.of(patterns.items), sets)
    tables = _verdicts(spanned, _direct_pairs(spanned, given), patterns, procedure)
    return Review(spanned, n_respondents, responses.columns, *tables)


def _as_map(given: Structure | Pairs | ArrayLike) -> SurmiseRelation | SkillMap:
    if isinstance(given, SurmiseRelation | SkillMap):
        return given
    if isinstance(given, KnowledgeStructure):
        return given.relation()
    is_square = len(set(getattr(given, "shape", ()))) == 1
    if is_square and np.isin(np.asarray(given), (0, 1)).all():
        return SurmiseRelation.closure(given)
    return SurmiseRelation.from_pairs(cast(list[tuple[Item, Item]], given))


def _verdicts(
    relation: SurmiseRelation, pairs: np.ndarray, patterns: Patterns, procedure: Procedure
) -> tuple[Arrays, Arrays]:
    """Run the search with the map's plausible pairs. Tabulate all of them, and the missing ones."""
    tables = contingency(patterns)
    derived = procedure.derived(patterns)
    if discovered := contenders.discovery_among(derived):
        confidence = discovered.confidence
        is_judged = discovered.has_evidence
    else:
        confidence = _confidences(patterns, pairs, procedure.min_overlap)
        is_judged = tables.evidence(procedure.min_overlap)
    is_plausible = is_judged & (confidence > np.clip(confidence.T, _PLAUSIBLE, 0.5))
    proposed = pairs[is_plausible[*pairs.T]]
    proposed = proposed[np.argsort(-confidence[*proposed.T], kind="stable")]
    searched = procedure.searched(patterns, derived, proposed)
    is_firm = is_judged & (searched.support >= FIRM)
    is_refuted = is_judged & (confidence < _DOUBT) & (tables.c >= _LEAST_COUNTEREXAMPLES)
    is_refuted &= ~searched.best.relation.matrix
    verdicts = np.select([is_firm, is_refuted], [SUPPORTED, CONTRADICTED], OPEN)
    predicted = Predicted.of(searched.alone.model)
    names = np.array(patterns.items, object)
    is_related = np.zeros(is_firm.shape, bool)
    for members in searched.best.model.units.sets:
        is_related[np.ix_(members, members)] = True

    def columns(pairs: np.ndarray, verdicts: np.ndarray | str) -> Arrays:
        i, j = pairs.T
        return {
            "prerequisite": names[i],
            "item": names[j],
            "verdict": np.broadcast_to(verdicts, len(pairs)),
            "n": tables.overlap[i, j],
            "counterexamples": tables.c[i, j],
            "expected": tables.overlap[i, j] * (predicted.right[j] - predicted.both[i, j]),
            "confidence": confidence[i, j],
            "evidence": searched.evidence[i, j],
            "support": searched.support[i, j],
            "related": is_related[i, j],
        }

    missing = searched.best.relation.edge_positions
    missing = missing[(is_firm & ~relation.matrix)[*missing.T]]
    missing = missing[np.argsort(-searched.evidence[*missing.T], kind="stable")]
    return columns(pairs, verdicts[*pairs.T]), columns(missing, MISSING)


def _direct_pairs(relation: SurmiseRelation, given: SurmiseRelation) -> np.ndarray:
    """Of the equally direct pairs of equivalent items, take those that the expert wrote."""
    index = relation.class_index
    is_whole = set(map(str, given.items)) <= set(map(str, relation.items))
    written = given.spanning(relation.items).stated_pairs if is_whole else []
    stated = [positions_of(pair, relation.items) for pair in written]
    if not stated or len(relation.classes) == len(index) or len(stated) == relation.n_pairs:
        return relation.edge_positions
    lower, upper = index[(pairs := np.array(stated)).T]
    return pairs[relation.class_covers[lower, upper] | (lower == upper)]


def _confidences(patterns: Patterns, pairs: np.ndarray, min_overlap: float | None) -> np.ndarray:
    """Run `discover` on the items of some pairs at a time, where all would be too many."""
    confidence = np.full((len(patterns.items),) * 2, 0.5)
    for some in np.array_split(pairs, -(-len(pairs) // (discovery.MAX_ITEMS // 2))):
        items = np.unique(some)
        names = tuple(str(item) for item in items)
        part = Patterns(names, patterns.codes[:, items], patterns.weights, patterns.squares)
        discovered = discovery.discover(part, min_overlap=min_overlap)
        confidence[np.ix_(items, items)] = discovered.confidence
    return confidence
