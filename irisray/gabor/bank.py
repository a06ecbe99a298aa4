"""The Gabor paper's DC-free filters (its equations 1 to 5)."""

import math
from dataclasses import dataclass

import numpy as np

from irisray.gabor.settings import GaborSettings

UNIT = 256  # Frequencies are cycles in this many pixels, which makes the paper's Kmax of 64 the usual quarter turn.


@dataclass(frozen=True)
class Filter:
    frequency: float  # In radians a pixel.
    angle: float  # Zero is along the ring.
    sigma: float  # The envelope's deviation, in radians of the wave.

    @property
    def width(self) -> float:
        """The envelope's deviation in pixels."""
        return self.sigma / self.frequency

    def factors(self, down: np.ndarray, along: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The filter is the sum of two terms, the wave and its mean, and each is a product of a factor for each axis.

        Returns both terms' factors at these offsets across the ring, and then at those along it.
        """

        def terms(offsets: np.ndarray, share: float) -> np.ndarray:
            envelope = np.exp(-0.5 * (offsets / self.width) ** 2) / self.width
            return np.stack([envelope * np.exp(1j * share * self.frequency * offsets), envelope])

        lengthwise = terms(along, math.cos(self.angle))
        lengthwise[1] *= -math.exp(-(self.sigma**2) / 2)
        return terms(down, math.sin(self.angle)), lengthwise

    def kernel(self, rows: int, columns: int) -> np.ndarray:
        """Out to so many rows and columns each way."""
        across, lengthwise = self.factors(np.arange(-rows, rows + 1), np.arange(-columns, columns + 1))
        return np.asarray(across.T @ lengthwise)


def make_bank(settings: GaborSettings) -> list[Filter]:
    """Finest first. Sigma is such that the bands, each two deviations wide, add up to Kmax."""
    shares = [settings.factor**-scale for scale in range(settings.scales)]
    return [
        Filter(2 * math.pi * settings.k_max * share / UNIT, math.pi * turn / settings.orientations, 2 * sum(shares))
        for share in shares
        for turn in range(1, settings.orientations + 1)
    ]
