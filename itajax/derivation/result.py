"""What the results of all methods that derive a relation have in common."""

from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np

from itajax.data.items import Items
from itajax.data.responses import OtherColumns
from itajax.data.tables import Tables
from itajax.display import Summarised, counted, listing, text_table
from itajax.errors import option
from itajax.structures.structure import SurmiseRelation


@dataclass(frozen=True, eq=False, repr=False)
class DerivedRelation(Summarised):
    tables: Tables
    _min_overlap: float | None
    _columns: OtherColumns

    @property
    def relation(self) -> SurmiseRelation:
        raise NotImplementedError

    @property
    def items(self) -> Items:
        return self.tables.items

    @property
    def constant_items(self) -> Items:
        """The items with no right answer or no wrong one."""
        return tuple(compress(self.items, self.tables.constant))

    @property
    def n_pairs_without_evidence(self) -> int:
        """How many unordered pairs were answered together too rarely to be judged."""
        return int(np.triu(~self.tables.evidence(self._min_overlap), 1).sum())

    def _shared_fields(self) -> dict[str, Any]:
        return {
            "n_respondents": self.tables.n_respondents,
            **self._columns._asdict(),
            **self.relation.to_dict(),
            "constant_items": self.constant_items,
            "n_pairs_without_evidence": self.n_pairs_without_evidence,
        }

    def _heading(self, title: str) -> str:
        size = counted(self.tables.n_respondents, "respondent")
        size += f", {counted(len(self.items), 'item')}"
        return "\n".join([f"{title}: {size}", *self._columns.lines()])

    def _data_cautions(self, measure: str) -> list[str]:
        cautions = []
        solved, failed = self.tables.a.diagonal() > 0, self.tables.d.diagonal() > 0
        for which, meaning in (
            (solved & ~failed, "with no wrong answer, so prerequisites of every other item"),
            (failed & ~solved, "with no right answer, so every other item is their prerequisite"),
            (~solved & ~failed, "with no answer at all"),
        ):
            if which.any():
                names = listing(compress(self.items, which))
                cautions.append(f"Constant items, left out of {measure}, {meaning}: {names}.")
        if not self.tables.complete:
            cautions.append(
                "Some answers are missing. Each pair is judged on those who answered both items, "
                "and its counterexamples are rescaled to all respondents."
            )
        if rare := self.n_pairs_without_evidence:
            cautions.append(
                f"No evidence on {counted(rare, 'pair')} of items, answered together too rarely "
                f"(see {option('min_overlap')}): such pairs are left out of {measure} and "
                "related only "
                "through other items."
            )
        return cautions


def pair_columns(
    relation: SurmiseRelation, name: str, shares: np.ndarray, above: float = 0
) -> dict[str, np.ndarray]:
    """List the relation's pairs and any others `above` a share, by falling share."""
    i, j = np.nonzero(((shares > above) | relation.matrix) & ~np.eye(len(shares), dtype=bool))
    order = np.argsort(-shares[i, j], kind="stable")
    i, j, items = i[order], j[order], np.array(relation.items)
    return {
        "prerequisite": items[i],
        "item": items[j],
        name: shares[i, j],
        "chosen": relation.matrix[i, j],
    }


def pair_table(title: str, name: str, pairs: list[dict[str, Any]], most: int) -> str:
    rows = [
        [
            f"{pair['item']} <- {pair['prerequisite']}",
            f"{pair[name]:.0%}",
            "yes" if pair["chosen"] else "no",
        ]
        for pair in pairs
    ]
    return text_table([[title, name, "chosen"], *rows], most)
