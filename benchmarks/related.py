"""A fit with declared testlets, against the bifactor model of R's mirt."""

from itertools import groupby
from pathlib import Path

import itajax
from benchmarks.harness import Case, Measured, in_r, reference

MIRT = "bfactor of R's mirt"
_IN_R = """
suppressMessages(library(mirt))
answers <- read.csv(commandArgs(TRUE)[1])
testlet <- as.integer(factor(substr(names(answers), 1, 2)))
seconds <- system.time(fit <- bfactor(answers, testlet, verbose = FALSE))[["elapsed"]]
cat(sprintf(" %.6f %f", extract.mirt(fit, "logLik"), seconds))
"""


def testlets(folder: Path) -> tuple[itajax.Responses, Path]:
    """The first two letters of an item's name tell its testlet."""
    data = itajax.read_responses(reference("../classroom/math_grade4.csv"))
    data = itajax.Responses(data.to_numpy(), data.items)
    data.to_frame().astype(int).to_csv(folder / "answers.csv", index=False)
    return data, folder / "answers.csv"


def our_fit(given: tuple[itajax.Responses, Path]) -> float:
    sets = [list(names) for _, names in groupby(given[0].items, lambda name: name[:2])]
    return itajax.fit_slm(given[0], related=sets).log_likelihood


def fit_in_r(given: tuple[itajax.Responses, Path]) -> Measured:
    return in_r(_IN_R, [given[1]])


def is_as_high(ours: float, theirs: float) -> bool:
    print(f"| | Log-likelihoods: {ours:,.1f} and {theirs:,.1f} |")
    return ours >= theirs


CASES = [
    Case(
        "related: fit, math_grade4",
        testlets,
        our_fit,
        {MIRT: fit_in_r},
        {MIRT: 10},
        agree=is_as_high,
    )
]
