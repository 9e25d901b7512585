"""Simulate fractions.csv, of 800 made-up learners, and write a skill map with one mistake."""

from pathlib import Path

import numpy as np
import pandas as pd

SKILLS = ["simplify", "add", "common_denominator", "borrow"]
NEEDS = {
    "reduce_6_8": ["simplify"],
    "reduce_10_15": ["simplify"],
    "add_fifths": ["add"],
    "add_sevenths": ["add"],
    "compare_thirds": ["common_denominator"],
    "compare_sixths": ["common_denominator"],
    "one_minus_quarter": ["borrow"],
    "three_minus_half": ["borrow"],
    "add_eighths": ["add", "simplify"],
    "add_unlike": ["add", "common_denominator"],
    "add_unlike_reduce": ["add", "common_denominator", "simplify"],
    "mixed_minus": ["borrow", "simplify"],
    "mixed_minus_unlike": ["borrow", "common_denominator"],
    "mixed_sum": ["add", "borrow"],
}
N_LEARNERS, ERROR_RATE = 800, 0.08


def true_map() -> pd.DataFrame:
    cells = [[skill in needs for skill in SKILLS] for needs in NEEDS.values()]
    return pd.DataFrame(cells, pd.Index(NEEDS, name="item"), SKILLS).astype(int)


def experts_map() -> pd.DataFrame:
    """The expert overlooks that the sum of the eighths must be simplified."""
    table = true_map()
    table.loc["add_eighths", "simplify"] = 0
    return table


def simulate(seed: int = 0) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    ability = rng.normal(size=(N_LEARNERS, 1))
    has = rng.logistic(size=(N_LEARNERS, len(SKILLS))) < ability + np.array([0.5, 1.2, 0.3, 0])
    has[:, 2] &= has[:, 1]  # Adding comes before common denominators.
    mastered = ~has @ true_map().to_numpy().T == 0
    answers = mastered ^ (rng.random(mastered.shape) < ERROR_RATE)
    students = pd.Index([f"S{number + 1:03}" for number in range(N_LEARNERS)], name="student")
    return pd.DataFrame(answers.astype(int), students, list(NEEDS))


if __name__ == "__main__":
    simulate().to_csv(Path(__file__).with_name("fractions.csv"))
    experts_map().to_csv(Path(__file__).with_name("fractions_skills.csv"))
