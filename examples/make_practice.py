"""Make practice.csv: a made-up log of 240 learners who practise six skills over some weeks."""

from pathlib import Path

import numpy as np
import pandas as pd

# How easily each is learnt. practice_map.csv has their prerequisites.
SKILLS = {
    "add": 0.4,
    "subtract": 0,
    "multiply": -0.3,
    "divide": -0.7,
    "fractions": -1,
    "percent": -0.6,
}
N_ITEMS = 8  # Of each skill


def logistic(logit: float) -> float:
    return 1 / (1 + np.exp(-logit))


def simulate(n_learners: int = 240, seed: int = 0) -> pd.DataFrame:
    """A session ends after four right answers in a row. Skills fade between sessions."""
    rng = np.random.default_rng(seed)
    easiness = {skill: rng.normal(0, 0.6, N_ITEMS) for skill in SKILLS}
    rows = []
    for learner in range(n_learners):
        ability = rng.normal()
        time = pd.Timestamp("2030-01-07 09:00")
        has = {skill: rng.random() < logistic(ease - 1 + ability) for skill, ease in SKILLS.items()}
        begun = list(SKILLS)[: rng.integers(2, len(SKILLS) + 1)]
        last_practised: dict[str, pd.Timestamp] = {}
        for skill in [*begun, *rng.choice(begun, 2)]:
            time += pd.Timedelta(days=int(rng.integers(1, 6)))
            days = (time - last_practised.get(skill, time)).days
            has[skill] &= rng.random() < np.exp(-days * 0.02 * np.exp(-ability / 2))
            streak = 0
            for item in rng.permutation(N_ITEMS):
                time += pd.Timedelta(seconds=int(rng.integers(20, 120)))
                right = rng.random() < logistic(
                    easiness[skill][item] + (2.2 if has[skill] else -1.2)
                )
                rows.append((f"L{learner + 1:03}", f"{skill}_{item + 1}", skill, int(right), time))
                has[skill] |= rng.random() < logistic(SKILLS[skill] - 1.3 + 0.6 * ability)
                streak = streak + 1 if right else 0
                if streak == 4:
                    break
            last_practised[skill] = time
    log = pd.DataFrame(rows, columns=["learner", "item", "skill", "correct", "time"])
    return log.sort_values("time", kind="stable")


if __name__ == "__main__":
    simulate().to_csv(Path(__file__).with_name("practice.csv"), index=False)
