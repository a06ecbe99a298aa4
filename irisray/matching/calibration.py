"""What searches for known strangers showed of a threshold's promise."""

from dataclasses import dataclass

import numpy as np

CONFIDENCE = 0.95
GROWTH = 2  # A measurement holds until the gallery is this many times as large.
STRICTEST = 1e-3  # Of the rate that was asked for. Data that calls for less has a person under two names in it.


@dataclass(frozen=True)
class Calibration:
    rates: np.ndarray  # Sorted: for each search, the lowest promised FPIR at which it ended in a match.
    templates: int  # In the gallery then.

    @property
    def least_measurable(self) -> float:
        return float(1 - (1 - CONFIDENCE) ** (1 / len(self.rates)))

    def promise_for(self, fpir: float, templates: int) -> tuple[float, str]:
        """The FPIR to set the threshold at, which is never above the one asked for, and the basis of the answer."""
        from scipy.special import bdtr

        rate = max(fpir, self.least_measurable)
        likely = bdtr(np.arange(len(self.rates)), len(self.rates), rate) <= 1 - CONFIDENCE
        share = min(1, self.rates[max(int(likely.sum()) - 1, 0)] / rate)
        measured = rate == fpir and templates <= GROWTH * self.templates and share >= STRICTEST
        return fpir * max(share, STRICTEST), "measured" if measured else "extrapolated"
