"""Error rates. Scores are similarities, a score at the threshold is accepted, and a failure scores minus infinity."""

from dataclasses import dataclass

import numpy as np

EXACT_ERRORS = 200  # Rates are exact up to this many missed mates, and at most 0.5% of themselves too high beyond.
LEAST_ERRORS = 3  # A rate is measurable if this many errors would not exceed it.
STARTING_FNMR = 0.1
REJECTED_SHARES = np.arange(11) / 20


def thresholds_for(genuine: np.ndarray) -> np.ndarray:
    """The thresholds worth counting at: between two genuine scores, only the false matches change."""
    ordered = np.sort(genuine[np.isfinite(genuine)])
    steps = np.log(max(len(ordered), 1) / EXACT_ERRORS) / np.log(1.005)
    places = np.r_[np.arange(EXACT_ERRORS), EXACT_ERRORS * 1.005 ** np.arange(max(steps, 0))].astype(int)
    return np.unique(ordered[places[places < len(ordered)]])


def bin_of(scores: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """How many thresholds each score passes."""
    return np.searchsorted(thresholds, scores, side="right")


@dataclass(frozen=True)
class Curve:
    """How many genuine and impostor scores pass exactly 0, 1, 2, ... thresholds. None means not measurable."""

    genuine: np.ndarray
    impostor: np.ndarray

    @classmethod
    def of(cls, genuine: np.ndarray, impostor: np.ndarray) -> "Curve":
        thresholds = thresholds_for(genuine)
        return cls(
            *(np.bincount(bin_of(one, thresholds), minlength=len(thresholds) + 1) for one in (genuine, impostor))
        )

    @property
    def measurable(self) -> bool:
        return bool(self.genuine.any() and self.impostor.any())

    @property
    def fnmr(self) -> np.ndarray:
        """At each threshold, and then at one that nothing passes."""
        return np.cumsum(self.genuine) / self.genuine.sum()

    @property
    def fmr(self) -> np.ndarray:
        return (self.impostor.sum() - np.cumsum(self.impostor)) / self.impostor.sum()

    def eer(self) -> float | None:
        """The lowest rate that one threshold keeps both errors within."""
        return float(np.maximum(self.fnmr, self.fmr).min()) if self.measurable else None

    def fnmr_at(self, fmr: float) -> float | None:
        """At the lowest threshold whose FMR is within `fmr`."""
        if not self.measurable or self.impostor.sum() * fmr < LEAST_ERRORS - 1e-9:
            return None
        return float(self.fnmr[self.fmr <= fmr].min())

    def auc(self) -> float | None:
        """The chance that a genuine score is above an impostor's. A tie counts against it."""
        return float(self.genuine[1:] @ (1 - self.fmr[:-1]) / self.genuine.sum()) if self.measurable else None


def error_against_reject(genuine: np.ndarray, quality: np.ndarray) -> list[dict[str, float]]:
    """The FNMR that is left as the pairs of lowest quality are set aside, at a threshold that first misses a tenth."""
    missed = genuine < np.sort(genuine)[int(STARTING_FNMR * len(genuine))]
    missed |= ~np.isfinite(genuine)
    # Pairs of equal quality go together, or their order would decide.
    kept = (quality >= least for least in np.sort(quality)[(REJECTED_SHARES * len(quality)).astype(int)])
    return [{"rejected": float(1 - some.mean()), "fnmr": float(missed[some].mean())} for some in kept]


def separation(genuine: np.ndarray, impostor: np.ndarray) -> float:
    """d' of these scores, or zero if they are too few or all alike."""
    moments = (np.array([len(one), one.sum(), one @ one]) for one in (genuine.astype(float), impostor.astype(float)))
    return d_prime(*moments) or 0.0


def d_prime(genuine: np.ndarray, impostor: np.ndarray) -> float | None:
    """From each kind's count, sum and sum of squares, over the pairs that have a score."""
    count, total, squares = np.stack([genuine, impostor], axis=1)
    if count.min() < 2:
        return None
    means = total / count
    variance = float(np.mean(squares / count - means**2))
    return float(means[0] - means[1]) / variance**0.5 if variance > 1e-12 else None
