"""Recognising the matrix, KST and SRBT formats of R's kstIO, whose rows are strings of digits."""

import re
from typing import NamedTuple

from itajax.data.schema.header import Header


class Stated(NamedTuple):
    """What such a file says about itself"""

    kind: str | None = None
    n_items: int | None = None
    n_rows: int | None = None


def field_format(text: str) -> tuple[Header, Stated] | None:
    srbt = re.match(r"\s*#SRBT\s+\S+\s+(\w+)", text, re.I)
    kind = srbt[1].lower() if srbt else None
    numbered = enumerate(map(str.strip, text[: 2**18].splitlines()))
    lines = [(number, line) for number, line in numbered if line and not line.startswith("#")][:3]
    texts, n_counts = [text for _, text in lines], 1 if kind == "relation" else 2
    if not texts or not all(text.isascii() and text.isdigit() for text in texts):
        return None
    # "10" and "11" look like rows, but rows all have one length.
    is_matrix = len(set(map(len, texts))) == 1 and not set("".join(texts[:2])) - {"0", "1"}
    if len(texts) <= n_counts or (not kind and (is_matrix or len(texts[0]) > 5)):
        return Header(",", lines[0][0], ["pattern"], note="Read in the matrix format."), Stated()
    note, counts = (
        f"Read in the {'SRBT' if kind else 'KST'} format.",
        list(map(int, texts[:n_counts])),
    )
    return Header(",", lines[n_counts][0], ["pattern"], note=note), Stated(
        kind, counts[0], counts[-1]
    )


def kind_of(table: object) -> str | None:
    return (getattr(table, "stated", None) or Stated()).kind
