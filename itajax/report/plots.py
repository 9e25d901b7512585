"""Plots of the results. None of them touches matplotlib's global state."""

from __future__ import annotations

import io
import warnings
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol

from itajax.display import printable
from itajax.report.pictures import ACCENT, INK, MUTED, SECOND, Picture

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from itajax.derivation.classical_result import ITAResult
    from itajax.models.fit import Fit

_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "itajax",
    "text.parse_math": False,  # Names are text, dollar signs too.
    "text.usetex": False,
    "font.size": 10,
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "text.color": INK,
    "axes.edgecolor": MUTED,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}
_WIDTH, _ROW_HEIGHT, _MOST_ROWS = 6.4, 0.22, 200


class Analysed(Protocol):
    """What the plots need of an `Analysis`."""

    @property
    def readiness(self) -> pd.DataFrame: ...

    def comparison_rows(self) -> list[dict[str, Any]]: ...


class Plot(Picture):
    """A picture whose matplotlib `figure` can be changed before it is shown or saved."""

    def __init__(self, height: float, paint: Callable[[Any], None]) -> None:
        super().__init__(self._saved)
        self._height, self._paint = height, paint

    @cached_property
    def figure(self) -> Figure:
        from matplotlib import rc_context
        from matplotlib.figure import Figure

        with rc_context(_STYLE):
            self._paint(figure := Figure((_WIDTH, self._height), layout="constrained"))
        return figure

    def _saved(self, kind: str) -> bytes:
        from matplotlib import rc_context

        with rc_context(_STYLE), warnings.catch_warnings():
            unstamped = None
            if kind == "svg":  # The viewer's fonts draw the text.
                warnings.filterwarnings("ignore", "Glyph .* missing")
                unstamped = dict.fromkeys(["Date", "Creator", "Format", "Type"])
            self.figure.savefig(content := io.BytesIO(), format=kind, dpi=150, metadata=unstamped)
        return content.getvalue()


def _label_rows(axes: Any, names: Sequence[object]) -> None:
    texts = [printable(name) for name in names]
    axes.set_yticks(range(len(texts)), [t if len(t) <= 36 else t[:35] + "…" for t in texts])
    axes.set_ylim(len(texts) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)


def plot_levels(result: ITAResult) -> Plot:
    """Plot CA and p_L over the levels of classical item tree analysis."""

    def paint(figure: Any) -> None:
        levels, transitive = result.levels, result.to_frame()
        levels = levels[:: max(1, len(levels) // 2000)]
        panels = figure.subplots(2, sharex=True)
        for axes, column, name in zip(
            panels, ("ca", "consistent"), ("CA", "Share consistent"), strict=True
        ):
            axes.step(
                levels["level"], levels[column], where="post", color=MUTED, lw=1, label="all levels"
            )
            axes.plot(
                transitive["level"],
                transitive[column],
                "o",
                color=ACCENT,
                ms=3.5,
                label="transitive",
            )
            axes.axvline(result.level, color=SECOND, lw=1.2, label="chosen")
            axes.set_ylabel(name)
        panels[1].set_xlabel("Level: counterexamples tolerated for each pair")
        figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)

    return Plot(3.9, paint)


def plot_rates(fit: Fit) -> Plot:
    """Plot each item's slip and guess rates, with 95% intervals where the summary has them."""
    items = fit.items[:_MOST_ROWS]

    def paint(figure: Any) -> None:
        rates = fit.report().rates_by_item
        panels = figure.subplots(1, 2, sharey=True, sharex=True)
        for axes, kind, title in zip(
            panels, ("beta", "eta"), ("Slip (β)", "Guess (η)"), strict=True
        ):
            for row, rate in enumerate(rates[kind][: len(items)]):
                is_loose = rate["status"] == "unidentified"
                if rate.get("low") is not None:
                    axes.plot([rate["low"], rate["high"]], [row, row], color=ACCENT, lw=1.5)
                colours = {"color": SECOND, "mfc": "white"} if is_loose else {"color": ACCENT}
                axes.plot(rate["estimate"], row, "o", ms=5, **colours)
            axes.set_title(title, fontsize=10)
            axes.grid(axis="x", color="#e6ebef")
            _label_rows(axes, items)
        panels[0].set_xlim(left=-0.02)
        panels[0].plot([], [], "o-", color=ACCENT, ms=5, label="estimate and 95% interval")
        panels[0].plot([], [], "o", color=SECOND, mfc="white", ms=5, label="not identified")
        figure.legend(loc="outside upper center", ncols=2)

    return Plot(1.1 + _ROW_HEIGHT * len(items), paint)


def plot_comparison(analysis: Analysed) -> Plot:
    """Plot how much better than general ability alone each model predicts held-out respondents."""
    rows = analysis.comparison_rows()[1:]

    def paint(figure: Any) -> None:
        axes = figure.subplots()
        colours = [ACCENT if row["chosen"] else MUTED for row in rows]
        axes.barh(range(len(rows)), [row["gain"] for row in rows], 0.6, color=colours)
        axes.axvline(0, color=INK, lw=0.8)
        axes.set_xlabel("Gain in log-likelihood per held-out respondent")
        _label_rows(axes, [", ".join(filter(None, (row["method"], row["model"]))) for row in rows])

    return Plot(0.8 + 0.3 * len(rows), paint)


def plot_readiness(analysis: Analysed, most: int = 30) -> Plot:
    """Plot the items that most of the group are ready to learn."""
    table = analysis.readiness.sort_values("ready", ascending=False, kind="stable")[:most]

    def paint(figure: Any) -> None:
        axes, rows = figure.subplots(), range(len(table))
        axes.barh(rows, 100 * table["ready"], 0.7, color=SECOND, label="ready to learn it")
        axes.barh(
            rows,
            100 * table["mastered"],
            0.7,
            100 * table["ready"],
            color="#bcd6ec",
            label="master it",
        )
        axes.set(xlim=(0, 100), xlabel="Per cent of the respondents")
        _label_rows(axes, list(table.index))
        figure.legend(loc="outside upper center", ncols=2)

    return Plot(1.0 + _ROW_HEIGHT * len(table), paint)
