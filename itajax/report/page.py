"""The report: one HTML page with its pictures inline."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from itajax.display import counted, listing, number, printable
from itajax.report import plots
from itajax.report.pictures import draw

if TYPE_CHECKING:
    from itajax.analysis.result import Analysis

# Past this Graphviz takes minutes, and nobody could read the result.
_MOST_EDGES = 1_200


def render(analysis: Analysis, title: str, method_names: dict[str, str]) -> str:
    pages = Environment(
        loader=PackageLoader("itajax.report", "."), autoescape=True, undefined=StrictUndefined
    )
    pages.filters.update(counted=counted, listing=listing, number=number, printable=printable)
    # Graphviz and matplotlib escape the names in their SVG.
    pages.filters["svg"] = lambda picture: Markup(picture.to_svg())
    relation, model, classical = analysis.relation, analysis.model, analysis.derived["ita"].result
    rates = model.rates_by_column(np.array(analysis.fit_report.rates, object))
    is_drawn = relation.n_pairs > 0 and relation.class_covers.sum() <= _MOST_EDGES
    tables = classical.tables
    return pages.get_template("page.html").render(
        a=analysis,
        title=title,
        names=method_names,
        plots=plots,
        classical=classical,
        columns=analysis.data.columns,
        missing=1 - tables.overlap.diagonal().mean() / tables.n,
        diagram=draw(relation, analysis.support) if is_drawn else None,
        rates=list(zip(model.items, rates["beta"], rates["eta"], strict=True)),
        goodness=analysis.fit_report.goodness,
        residuals=analysis.fit.pair_residuals().head(5).to_dict("records")
        if len(model.items) <= 300
        else [],
    )
