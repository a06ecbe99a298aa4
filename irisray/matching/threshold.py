"""The score that a stranger passes no more often than a stated rate."""

import math

import numpy as np

from irisray.data.simulator import RESERVED_SEED, make_eye, take_strip
from irisray.errors import SettingsError
from irisray.eye.photo import SPECTRA
from irisray.matching.model import ModelSettings
from irisray.matching.templates import make_code

COHORT_SIZE = 512
BASIS = "extrapolated"  # From the cohort's scores: no rate is measured on the user's own people.


def check_rate(name: str, rate: float) -> None:
    if not 1e-12 <= rate <= 0.5:
        raise SettingsError(f"{name} must be a fraction from 1e-12 to 0.5, not {rate}")


def threshold(cohort_scores: np.ndarray, rate: float, comparisons: int) -> float:
    """The score that the best of `comparisons` strangers reaches at `rate`, from one probe's scores on a cohort.

    A score is a maximum over rotations, so a Gumbel law is fitted. Its tail is heavier than the true one, which errs
    on the safe side. Scores far above the rest are the probe's own mates, and are left out.
    """
    middle = np.median(cohort_scores)
    strangers = cohort_scores[cohort_scores <= middle + 10 * np.median(np.abs(cohort_scores - middle))]
    scale = max(float(strangers.std()) * math.sqrt(6) / math.pi, 1e-3)
    location = float(strangers.mean()) - np.euler_gamma * scale
    return location + scale * (math.log(max(comparisons, 1)) - math.log(-math.log1p(-rate)))


def simulate_cohort(settings: ModelSettings) -> np.ndarray:
    """Codes of people who are in no training set and no gallery, half in each spectrum."""
    strips = (take_strip(make_eye(RESERVED_SEED, person, 0), SPECTRA[person % 2], 0) for person in range(COHORT_SIZE))
    return np.stack([make_code(strip, settings) for strip in strips])
