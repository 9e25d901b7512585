"""Pictures that show in a notebook and save as SVG or PNG, and the Hasse diagram."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from itajax.errors import InputError
from itajax.output import FilePath, atomic_file
from itajax.structures.structure import SurmiseRelation

INK, ACCENT, SECOND, MUTED = "#22303c", "#1f6fb2", "#d9822b", "#9aa7b1"


class Picture:
    def __init__(self, render: Callable[[str], bytes]) -> None:
        self._render = render

    def to_svg(self) -> str:
        svg = self._render("svg").decode()
        return svg[svg.index("<svg") :]

    def _repr_svg_(self) -> str:
        return self.to_svg()

    def save(self, path: FilePath) -> None:
        if (kind := Path(path).suffix.lower()[1:]) not in ("svg", "png"):
            raise InputError(f"Cannot tell how to write {path}: end its name in .svg or .png.")
        content = self._render(kind)
        with atomic_file(path) as file:
            file.write(content)


def draw(relation: Any, support: Any = None) -> Picture:
    """Draw the Hasse diagram: arrows lead up from prerequisites, equivalent items share a box.

    Args:
        relation: A `SurmiseRelation`, or a result that has one.
        support: An m × m matrix of shares for the edges' widths, such as the `confidence` of
            `discover`; or the result of `stability`.
    """
    if not isinstance(relation, SurmiseRelation):
        found = getattr(relation, "relation", relation)
        relation = SurmiseRelation(found() if callable(found) else found)
    if support is not None:
        support = np.asarray(getattr(support, "support", support), float)
        if support.shape != relation.matrix.shape:
            raise InputError(f"The support must have the shape {relation.matrix.shape}.")

    def render(kind: str) -> bytes:
        from pygraphviz import AGraph

        graph = AGraph(string=relation.to_dot(support=support))
        # A dense diagram reads better tall, with straight, pale edges behind the boxes.
        is_dense = graph.number_of_edges() > 2 * graph.number_of_nodes()
        graph.graph_attr.update(bgcolor="white", ranksep=0.45, nodesep=0.22, tooltip=" ")
        if is_dense:
            graph.graph_attr.update(
                ranksep=1.2, nodesep=0.08, splines="line", outputorder="edgesfirst"
            )
        # Long searches for fewer crossings gain little on large diagrams.
        graph.graph_attr.update(mclimit=0.3, nslimit=3, **({"dpi": 150} if kind == "png" else {}))
        for node in graph.nodes():
            node.attr.update(
                style="rounded,filled", fillcolor="#eaf2fa", color=ACCENT, fontcolor=INK
            )
            node.attr.update(fontname="Helvetica", fontsize=12, height=0.32, width=0.5, tooltip=" ")
        for edge in graph.edges():
            edge.attr.update(color="#5b6b7870" if is_dense else "#5b6b78", arrowsize=0.6)
        return graph.draw(format=kind, prog="dot")

    return Picture(render)
