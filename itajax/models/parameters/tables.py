"""Naming the entries of blocks, and arranging them in tables by item and by skill."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from itajax.display import text_table
from itajax.models.parameters.blocks import Block
from itajax.models.units.base import Arrays, Units


def entry_names(blocks: Sequence[Block], units: Units) -> dict[str, list[str]]:
    """Name each block's entries, as "beta[a]"."""
    return {b.name: [f"{b.name}[{label}]" for label in units.labels(b.over)] for b in blocks}


def by_noun(
    by_block: Mapping[str, ArrayLike], blocks: Sequence[Block], units: Units
) -> dict[str, Arrays]:
    """Arrange something about each parameter in columns, by "item" and by "skill"."""
    tables: dict[str, Arrays] = {}
    for block in blocks:
        if block.over != "states":
            column = units.by_name(np.asarray(by_block[block.name]), block.over)
            tables.setdefault(units.noun_of(block.over), {})[block.name] = column
    return tables


def as_text(
    cells: Mapping[str, ArrayLike],
    blocks: Sequence[Block],
    units: Units,
    titles: Mapping[str, str] | None = None,
) -> str:
    """Lay out a text for each parameter, under each block's title or else its name."""
    texts = []
    for noun, columns in by_noun(cells, blocks, units).items():
        names = next(units.names(b.over) for b in blocks if units.noun_of(b.over) == noun)
        header = [noun, *(titles[name] if titles else name for name in columns)]
        texts.append(text_table([header, *zip(names, *columns.values(), strict=True)]))
    return "\n\n".join(texts)
