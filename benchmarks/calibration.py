"""Checks by simulation that intervals and tests hold their stated levels."""

import sys

import numpy as np

import itajax
from benchmarks import simulated


def coverage(model: "itajax.BLIM", n: int, method: str, samples: int) -> tuple[float, int]:
    """Give the share of 95% intervals of identified interior rates that hold the true rate."""
    truth, covered = np.r_[model.beta, model.eta], []
    for seed in range(samples):
        fit = itajax.fit_blim(model.simulate(n, seed), model.structure, starts=4)
        table = fit.standard_errors(method, replicates=300, seed=seed)[: len(truth)]
        holds = (table["low"] <= truth) & (truth <= table["high"])
        covered += list(holds[table["status"] == "estimated"])
    return float(np.mean(covered)), len(covered)


def rejections(model: "itajax.BLIM", n: int, samples: int) -> float:
    fits = (itajax.fit_blim(model.simulate(n, seed), model.structure) for seed in range(samples))
    p_values = [fit.goodness_of_fit(199, seed).p_value for seed, fit in enumerate(fits, samples)]
    return float(np.mean(np.array(p_values) <= 0.05))


def main() -> int:
    model, passed = simulated.blim(12, 20, seed=1), True
    print(f"{model.describe()}\n\n| Check | Samples | Result | Target |\n|---|---|---|---|")

    def row(check: str, samples: int, share: float, low: float, high: float) -> None:
        nonlocal passed
        passed &= (met := low <= share <= high)
        target = f"{low:.0%} to {high:.0%} {'met' if met else 'MISSED'}"
        print(f"| {check} | {samples} | {share:.1%} | {target} |", flush=True)

    for method, n, samples in (
        ("information", 345, 200),
        ("information", 2_000, 200),
        ("bootstrap", 2_000, 60),
    ):
        share, count = coverage(model, n, method, samples)
        row(f"Coverage of {count:,} intervals by {method}, n = {n:,}", samples, share, 0.92, 0.98)
    row(
        "Rejections at 5% by the bootstrap test, n = 345",
        400,
        rejections(model, 345, 400),
        0.02,
        0.09,
    )
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
