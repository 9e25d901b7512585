"""Trivial patterns: all answers wrong, or all right (Ünlü & Albert 2004).

They say nothing about prerequisites, yet they move CA and can change the chosen level.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from itajax.data.items import Items
from itajax.data.packed import PackedRows, any_item
from itajax.data.tables import Tables, count
from itajax.derivation.agreement import Agreement
from itajax.derivation.sweep import Sweep
from itajax.display import Summarised, counted, number, paragraph, text_table

if TYPE_CHECKING:
    import pandas as pd


def count_trivial(rows: PackedRows, items: Items) -> tuple[Tables, float]:
    """Give the tables of a batch's trivial rows, and the weight of those that are all right."""
    some_right, some_wrong = any_item(rows.right), any_item(rows.wrong(len(items)))
    trivial = some_right ^ some_wrong
    all_right = rows.size(trivial & some_right)[0]
    if rows.complete or not trivial.any():
        return Tables.of_trivial_rows(items, *rows.size(trivial), all_right), all_right
    return count(rows.only(trivial), items), all_right


@dataclass(frozen=True, eq=False, repr=False)
class TrivialPatterns(Summarised):
    """How much a result owes to respondents whose answers are all wrong or all right.

    `ca_without` and the next three fields are None if the other respondents leave nothing to judge
    or to choose.
    """

    all_wrong: float
    all_right: float
    ca_without: float | None  # Of the chosen relation, on the other respondents
    bias: float | None  # CA on all respondents minus `ca_without`
    level_without: float | None  # The level that the other respondents choose
    n_pairs_without: int | None  # The size of that level's relation
    _relation: np.ndarray
    _tables: Tables
    _min_overlap: float | None

    @classmethod
    def of(
        cls,
        all_wrong: float,
        all_right: float,
        sweep: Sweep,
        rest: Sweep | None,
        chosen: int,
        min_consistent: float | None,
        min_overlap: float | None,
    ) -> TrivialPatterns:
        """Compare the analysis of all respondents with that of the `rest`."""
        relation = sweep.levels.entry <= chosen
        ca = bias = level = n_pairs = None
        if rest is not None:
            same_levels = rest.levels is sweep.levels
            ca = float(rest.ca[chosen]) if same_levels else rest.agreement.ca(relation)
            bias = float(sweep.ca[chosen]) - ca
            if rest.candidates(min_consistent).any():
                index = rest.choose(min_consistent)
                level, n_pairs = rest.levels.values[index].item(), int(rest.levels.n_pairs[index])
        return cls(
            all_wrong, all_right, ca, bias, level, n_pairs, relation, sweep.tables, min_overlap
        )

    @property
    def share(self) -> float:
        return min(1.0, (self.all_wrong + self.all_right) / self._tables.n)

    def _default_steps(self) -> list[float]:
        n = self._tables.n
        return [0, n // 2 if isinstance(n, int) and n > 2 else n / 2, 2 * n]

    def _grid(self, all_wrong: Sequence[float], all_right: Sequence[float]) -> list[list[float]]:
        def ca(wrong: float, right: float) -> float:
            tables = self._tables.with_trivial_rows(wrong, right)
            return Agreement.of(tables, self._min_overlap).ca(self._relation)

        return [[ca(wrong, right) for right in all_right] for wrong in all_wrong]

    def grid(
        self, all_wrong: Sequence[float] | None = None, all_right: Sequence[float] | None = None
    ) -> pd.DataFrame:
        """Give the relation's CA if so many trivial rows were added; by default 0, n/2 and 2n."""
        import pandas as pd

        rows, columns = (
            self._default_steps() if steps is None else np.atleast_1d(steps).tolist()
            for steps in (all_wrong, all_right)
        )
        return pd.DataFrame(
            self._grid(rows, columns),
            index=pd.Index(rows, name="all_wrong"),
            columns=pd.Index(columns, name="all_right"),
        )

    def to_frame(self) -> pd.DataFrame:
        return self.grid()

    def to_dict(self) -> dict[str, Any]:
        fields = {name: value for name, value in vars(self).items() if not name.startswith("_")}
        steps = self._default_steps()
        grid = {"all_wrong": steps, "all_right": steps, "ca": self._grid(steps, steps)}
        return {"share": self.share, **fields, "grid": grid}

    def summary(self) -> str:
        text = (
            f"Trivial patterns: {self.share:.1%} of the respondents ({number(self.all_wrong)} all "
            f"wrong, {number(self.all_right)} all right). They say nothing about prerequisites, "
            "yet they move CA."
        )
        if self.ca_without is None:
            text += " Without them nothing is left to judge."
        elif self.share:
            text += f" Without them CA is {self.ca_without:.4f} (bias {self.bias:+.4f}), and "
            if self.level_without is None:
                text += "no level qualifies."
            else:
                text += f"CA chooses level {number(self.level_without)}"
                text += f", with {counted(self.n_pairs_without or 0, 'pair')}."
        steps = self._default_steps()
        header = ["CA with rows added", *(f"+{number(step)} all right" for step in steps)]
        rows = [
            [f"+{number(step)} all wrong", *(f"{ca:.4f}" for ca in row)]
            for step, row in zip(steps, self._grid(steps, steps), strict=True)
        ]
        return f"{paragraph(text)}\n{text_table([header, *rows])}"
