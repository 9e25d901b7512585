"""Simulate arithmetic.csv: 600 made-up learners and nine items with known prerequisites."""

from pathlib import Path

import numpy as np
import pandas as pd

NEEDS = {
    "count": [],
    "add": ["count"],
    "subtract": ["add"],
    "multiply": ["add"],
    "divide": ["subtract", "multiply"],
    "negative_numbers": ["subtract"],
    "fractions": ["divide"],
    "percentages": ["fractions"],
    "equations": ["divide", "negative_numbers"],
}
N_LEARNERS, LEARNING_CHANCE, ERROR_RATE = 600, 0.75, 0.01


def simulate(seed: int = 0) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    students = pd.Index([f"S{number + 1:03}" for number in range(N_LEARNERS)], name="student")
    mastered = pd.DataFrame(index=students)
    for item, needs in NEEDS.items():
        mastered[item] = mastered[needs].all(axis=1) & (rng.random(N_LEARNERS) < LEARNING_CHANCE)
    return (mastered ^ (rng.random(mastered.shape) < ERROR_RATE)).astype(int)


if __name__ == "__main__":
    simulate().to_csv(Path(__file__).with_name("arithmetic.csv"))
