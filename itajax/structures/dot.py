"""Hasse diagrams in the language of Graphviz."""

import numpy as np

from itajax.data.items import Item, Items
from itajax.display import printable


def hasse_dot(
    classes: list[Items], covers: np.ndarray, class_index: np.ndarray, support: np.ndarray | None
) -> str:
    lines = ["digraph prerequisites {", "  rankdir=BT;", "  node [shape=box, style=rounded];"]
    for index, members in enumerate(classes):
        label = "\\n".join(map(dot_text, members)).replace('"', '\\"')
        lines.append(f'  n{index} [label="{label}"];')
    for lower, upper in np.argwhere(covers).tolist():
        style = edge_style(class_index, support, lower, upper)
        attributes = ", ".join(f'{name}="{value}"' for name, value in style.items())
        lines.append(f"  n{lower} -> n{upper}{f' [{attributes}]' if style else ''};")
    return "\n".join([*lines, "}", ""])


def edge_style(
    class_index: np.ndarray, support: np.ndarray | None, lower: int, upper: int
) -> dict[str, str]:
    """Give the attributes of the edge between two classes."""
    if support is None:
        return {}
    share = support[np.ix_(class_index == lower, class_index == upper)].mean()
    line = "solid" if share >= 0.5 else "dashed"
    return {"penwidth": f"{0.4 + 2.2 * share**2:.2f}", "style": line, "tooltip": f"{share:.0%}"}


def dot_text(name: Item) -> str:
    # Graphviz reads backslash escapes and HTML entities even in quoted labels.
    return printable(name).replace("\\", "\\\\").replace("&", "&amp;")
