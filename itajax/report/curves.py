"""Learning curves as points on small charts."""

from itertools import groupby
from typing import NamedTuple

from itajax.display import Columns, Plain, records

WIDTH = 200
HEIGHT = 100
_MOST_CURVES = 120
_LEAST_LEARNERS = 10  # A share of fewer would be mostly noise.


class Point(NamedTuple):
    x: float
    right: float  # These two are heights from the top.
    predicted: float
    row: Plain


class Curve(NamedTuple):
    skill: str
    points: list[Point]


def drawn_curves(columns: Columns) -> list[Curve]:
    """Give those of the most practised skills."""
    rows = [row for row in records(columns) if row["learners"] >= _LEAST_LEARNERS]
    curves = []
    for skill, group in groupby(rows, lambda row: row["skill"]):
        if len(own := list(group)) > 1:
            curves.append(Curve(skill, [_point(row, len(own)) for row in own]))
    return sorted(curves, key=lambda curve: -curve.points[0].row["learners"])[:_MOST_CURVES]


def _point(row: Plain, n_points: int) -> Point:
    x = WIDTH * (row["attempt"] - 1) / (n_points - 1)
    right, predicted = (round(HEIGHT * (1 - row[name]), 1) for name in ("right", "predicted"))
    return Point(round(x, 1), right, predicted, row)
