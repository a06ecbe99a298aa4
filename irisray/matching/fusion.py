"""Several scores as one. A fitted regression is kept as a table, which is quick to read and can be made to rise."""

from dataclasses import dataclass, field
from itertools import product
from typing import Any

import numpy as np

FUSED = ("default", "gabor-svr")  # The matchers that have one.
SCORES = ("elastic", "cpgan", "energy", "phase")


@dataclass(frozen=True, eq=False)
class Fusion:
    """`table` has an axis for each score, evenly spaced from `bounds[0]` to `bounds[1]`, and rises along all.

    Beyond the bounds it goes on at its mean slopes, so no two scores tie there.
    """

    scores: tuple[str, ...]
    bounds: np.ndarray
    table: np.ndarray
    record: dict[str, Any] = field(default_factory=dict)  # How and on whom it was fitted.

    @classmethod
    def plain(cls, scores: tuple[str, ...]) -> "Fusion":
        """Their sum."""
        corners = np.indices((2,) * len(scores), float)
        return cls(scores, np.repeat([[0.0], [1.0]], len(scores), axis=1), corners.sum(axis=0))

    @property
    def slopes(self) -> np.ndarray:
        rises = [(self.table.take(-1, axis) - self.table.take(0, axis)).mean() for axis in range(self.table.ndim)]
        return np.asarray(rises / (self.bounds[1] - self.bounds[0]))

    def __call__(self, evidence: np.ndarray) -> np.ndarray:
        """From (..., scores) to (...)."""
        (low, high), cells = self.bounds, len(self.table) - 1
        inside = evidence.clip(low, high)
        places = np.moveaxis((inside - low) * (cells / (high - low)), -1, 0)
        below = np.minimum(places.astype(np.intp), cells - 1)
        shares = (below + 1 - places, places - below)
        fused = (evidence - inside) @ self.slopes
        for corner in product((0, 1), repeat=len(low)):
            values = self.table[tuple(below[axis] + side for axis, side in enumerate(corner))]
            for axis, side in enumerate(corner):
                values *= shares[side][axis]
            fused += values
        return np.asarray(fused, np.float32)
