"""`python -m benchmarks [WORD ...]` runs the cases whose names hold any of the words, or all."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import (
    ability,
    blim,
    classical,
    discovery,
    halves,
    harness,
    inductive,
    inference,
    precision,
    related,
    release,
    scale,
    skills,
    slm,
    tracing,
    transforms,
    workflow,
)

CASES = [
    *classical.CASES,
    *inductive.CASES,
    *discovery.CASES,
    *blim.CASES,
    *halves.CASES,
    *inference.CASES,
    *slm.CASES,
    *ability.CASES,
    *related.CASES,
    *skills.CASES,
    *transforms.CASES,
    *tracing.CASES,
    *release.CASES,
    *workflow.CASES,
    *scale.CASES,
    *precision.CASES,
]


def main(words: list[str]) -> int:
    cases = [case for case in CASES if not words or any(word in case.name for word in words)]
    if not cases:
        sys.exit("No case matches. The cases are:\n" + "\n".join(case.name for case in CASES))
    print(harness.HEADER)
    passed = True
    for case in cases:
        with TemporaryDirectory() as folder:
            passed &= harness.run(case, Path(folder))
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
