"""Diagrams of prerequisites. Their separate parts lie in rows, and unrelated items are listed."""

import textwrap
from collections.abc import Mapping, Sequence
from itertools import starmap
from typing import Any

import numpy as np

from itajax.data.items import Items
from itajax.display import listing, printable
from itajax.errors import InputError
from itajax.report.pictures import ACCENT, INK, MUTED, Picture
from itajax.structures.dot import dot_text, edge_style
from itajax.structures.structure import SurmiseRelation

# In points. Wider parts are drawn from left to right, which makes them tall instead.
WIDTH = 760
_GAP, _LONGEST_LINE, _MOST_NAMES, _MOST_LISTED = 18, 22, 10, 400
_VERDICTS: dict[str, dict[str, Any]] = {
    "supported": {"color": "#1b7f4b", "penwidth": 2.2},
    "contradicted": {"color": "#c62828", "penwidth": 1.6, "style": "dashed", "arrowhead": "tee"},
    "no evidence": {"color": MUTED},
    "missing": {"color": ACCENT, "penwidth": 1.6, "style": "dotted"},
}
_KEY = (
    "Thick green: supported. Dashed red: contradicted. Thin grey: no evidence. "
    "Dotted blue: missing from the map."
)
_KEY_OF_SETS = "The items in a dashed shape are related, in no order."

Edges = Mapping[tuple[int, int], dict[str, Any]]


def draw(relation: Any, support: Any = None) -> Picture:
    """Draw the Hasse diagram: arrows lead on from prerequisites, equivalent items share a box.

    Args:
        relation: A `SurmiseRelation`, or a result that has one. Its related sets are drawn too.
        support: An m × m matrix of shares for the edges' widths, such as the `confidence` of
            `discover`; or the result of `stability`.
    """
    related = getattr(relation, "related", ())
    if not isinstance(relation, SurmiseRelation):
        found = getattr(relation, "relation", relation)
        relation = SurmiseRelation(found() if callable(found) else found)
    boxes, edges = _hasse(relation, support)
    return _picture(boxes, edges, [_KEY_OF_SETS] if related else [], related)


def draw_parts(
    relation: SurmiseRelation, support: Any = None, related: Sequence[Items] = ()
) -> list[Picture]:
    """Draw each connected part alone, the largest first, for a page to arrange."""
    boxes, edges = _hasse(relation, support)
    return [
        Picture(_renderer(graph))
        for graph in [*_laid_out(boxes, edges)[0], *starmap(_set_graph, enumerate(related))]
    ]


def draw_verdicts(items: Items, verdicts: Mapping[tuple[Any, Any], str]) -> Picture:
    place = {item: index for index, item in enumerate(items)}
    edges = {(place[i], place[j]): _VERDICTS[x] | {"tooltip": x} for (i, j), x in verdicts.items()}
    return _picture([(item,) for item in items], edges, [_KEY])


def _hasse(relation: SurmiseRelation, support: Any) -> tuple[list[Items], Edges]:
    if support is not None:
        support = np.asarray(getattr(support, "support", support), float)
        if support.shape != relation.matrix.shape:
            raise InputError(f"The support must have the shape {relation.matrix.shape}.")
    covers = np.argwhere(relation.class_covers).tolist()
    return relation.classes, {
        (i, j): edge_style(relation.class_index, support, i, j) for i, j in covers
    }


def _label(names: Items) -> str:
    shown = [*map(printable, names[:_MOST_NAMES])]
    shown += [f"and {len(names) - _MOST_NAMES:,} more"] if len(names) > _MOST_NAMES else []
    # Breaking a name would make its parts look like several items.
    lines = (
        textwrap.wrap(shown[0], _LONGEST_LINE, break_long_words=False) if len(shown) == 1 else shown
    )
    # PyGraphviz takes a label in angle brackets for HTML.
    return "\\n".join(map(dot_text, lines)).replace("<", "&lt;")


def _graph(**attributes: Any) -> Any:
    from pygraphviz import AGraph

    graph = AGraph(directed=True, strict=False, bgcolor="white", tooltip=" ", **attributes)
    graph.node_attr.update(shape="box", style="rounded,filled", fillcolor="#eaf2fa", color=ACCENT)
    graph.node_attr.update(fontname="Helvetica", fontsize=12, fontcolor=INK, tooltip=" ")
    graph.node_attr.update(height=0.32, width=0.5, margin="0.1,0.04")
    graph.edge_attr.update(color="#5b6b78", arrowsize=0.6)
    return graph


def _size(graph: Any) -> list[float]:
    return [float(x) for x in graph.graph_attr["bb"].split(",")[2:]]


def _laid_out(boxes: Sequence[Items], edges: Edges) -> tuple[list[Any], list[Any]]:
    """Give a graph for each connected part, and the items that are in none."""
    import networkx as nx

    whole = nx.DiGraph(list(edges))
    whole.add_nodes_from(index for index, names in enumerate(boxes) if len(names) > 1)

    def laid_out(part: set[int], direction: str) -> Any:
        own = sorted(whole.edges(part))
        # Long searches for fewer crossings gain little on large diagrams.
        graph = _graph(rankdir=direction, ranksep=0.4, nodesep=0.18, mclimit=0.3, nslimit=3)
        if len(own) > 2 * len(part):  # Straight, pale edges behind the boxes read better.
            graph.graph_attr.update(ranksep=1, splines="line", outputorder="edgesfirst")
            graph.edge_attr.update(color="#5b6b7870")
        for index in sorted(part):
            graph.add_node(f"n{index}", label=_label(boxes[index]))
        for i, j in own:
            graph.add_edge(f"n{i}", f"n{j}", **edges[i, j])
        graph.layout("dot")
        return graph

    graphs = []
    for part in sorted(nx.weakly_connected_components(whole), key=lambda x: (-len(x), min(x))):
        graph = laid_out(part, "BT")
        if _size(graph)[0] > WIDTH:
            graph = min(graph, laid_out(part, "LR"), key=lambda each: _size(each)[0])
        graphs.append(graph)
    return graphs, [names[0] for index, names in enumerate(boxes) if index not in whole]


def _set_graph(number: int, names: Items) -> Any:
    """Related items lie in one dashed shape, without any arrow."""
    graph = _graph()
    style = {"shape": "octagon", "style": "dashed,filled", "fillcolor": "#f6f6f2", "color": MUTED}
    graph.add_node(f"set{number}", label=_label(names), **style)
    graph.layout("dot")
    return graph


def _renderer(graph: Any) -> Any:
    """Draw a graph where its boxes and edges already lie."""

    def render(kind: str) -> bytes:
        return graph.draw(format=kind, prog="nop2", args="-Gdpi=150" if kind == "png" else "")

    return render


def _picture(
    boxes: Sequence[Items], edges: Edges, notes: list[str], related: Sequence[Items] = ()
) -> Picture:
    def render(kind: str) -> bytes:
        parts, lone = _laid_out(boxes, edges)
        parts += starmap(_set_graph, enumerate(related))
        lone = [item for item in lone if not any(item in names for names in related)]
        sizes = np.array([_size(part) for part in parts]).reshape(-1, 2) + _GAP
        width = max(WIDTH, *sizes[:, 0], np.sqrt(sizes.prod(axis=1).sum()))
        text = [*notes, *([f"In no pair: {listing(lone, _MOST_LISTED)}."] if lone else [])]
        lines = [line for each in text for line in textwrap.wrap(each, int(width / 7))]
        whole, left, top, height = _graph(outputorder="edgesfirst"), 0.0, 0.0, 0.0
        for part, (across, down) in zip(parts, sizes, strict=True):
            if left + across > width + _GAP:
                left, top, height = 0, top - height, 0
            for node in part.nodes():
                whole.add_node(node, **_moved(node.attr, left, top - down))
            for edge in part.edges():
                whole.add_edge(
                    *edge, **_moved(dict(part.edge_attr) | dict(edge.attr), left, top - down)
                )
            left, height = left + across, max(height, down)
        whole.graph_attr.update(fontname="Helvetica", fontsize=11, fontcolor=INK, labeljust="l")
        whole.graph_attr["label"] = "".join(f"{dot_text(line)}\\l" for line in lines).replace(
            "<", "&lt;"
        )
        return _renderer(whole)(kind)

    return Picture(render)


def _moved(attributes: Mapping[str, str], right: float, up: float) -> dict[str, str]:
    """Shift the points of a `pos`, which read "x,y" or, for an arrow's end, "e,x,y"."""
    points = (point.split(",") for point in attributes["pos"].split())
    moved = (",".join([*end, f"{float(x) + right}", f"{float(y) + up}"]) for *end, x, y in points)
    return {k: x for k, x in attributes.items() if x} | {"pos": " ".join(moved)}
