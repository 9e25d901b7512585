"""What a model knows of its items beside their parameters."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import jax
import numpy as np


class Doubts:
    """Flags for the items that a fit gave reason to doubt.

    Finding them can take longer than the fit, so it waits until somebody asks.
    """

    def __init__(self, flags: np.ndarray | Callable[[], np.ndarray]) -> None:
        self._flags = flags

    @property
    def flags(self) -> np.ndarray:
        # The function holds the fit's answers, which the model should not keep.
        if callable(self._flags):
            with jax.ensure_compile_time_eval():  # `jit` may ask, when it compares two models.
                self._flags = self._flags()
        return self._flags

    def __eq__(self, other: object) -> bool:
        return self is other or (
            isinstance(other, Doubts) and np.array_equal(self.flags, other.flags)
        )

    def __reduce__(self) -> tuple[type[Doubts], tuple[np.ndarray]]:
        return Doubts, (self.flags,)

    def __repr__(self) -> str:
        return "<doubtful items>"


@dataclass(frozen=True)
class ItemNotes:
    doubtful: Doubts = field(hash=False)
    # By item, if the model was fitted to marks. Scoring reads later marks by them.
    full_marks: Mapping[str, float] = field(default_factory=dict, hash=False)
