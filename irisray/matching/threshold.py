"""The score that a stranger passes no more often than a stated rate."""

import math
from dataclasses import replace

import numpy as np

from irisray.data.simulator import RESERVED_SEED, make_eye, take_strip
from irisray.eye.photo import SPECTRA
from irisray.matching.fusion import Fusion
from irisray.matching.matchers import make_matcher
from irisray.matching.model import Model

COHORT_SIZE = 512
# Scores are interpolated between these.
SURPRISES = [-100, -13, -8, -4, -2, *range(0, 32, 2), 36, 48, 64, 100, 200, 500, 10_000]
CROSSINGS = 1e6  # The more, the heavier the tail. Most strangers fit about 20, but a few real pairs stand out.
LAW_MEAN, LAW_DEVIATION = 5.3601, 0.2342  # Of `_height`, for one stranger.
MARGIN = 0.5  # In deviations. Images from one camera are more alike than a cohort of simulated eyes shows.
BASIS = "extrapolated"  # From the cohort's scores: no rate is measured on the user's own people.


def surprise_for(rate: float, comparisons: float) -> float:
    """The surprise that the best of so many strangers reaches at `rate`."""
    return math.log(max(comparisons, 1)) - math.log(-math.log1p(-rate))


def _height(surprise: float) -> float:
    """Rice's formula: a smooth Gaussian process is expected to rise through h CROSSINGS * exp(-h * h / 2) times."""
    square = 2 * (surprise + math.log(CROSSINGS))
    return math.copysign(math.sqrt(abs(square)), square)


class Strangers:
    """How one probe scores against other eyes, from its (cohort, scores) evidence.

    A score's surprise is minus the log of the chance that one stranger reaches it. A score is the maximum over
    rotations of a sum that is nearly Gaussian, so the law of such a maximum is fitted, by its mean and deviation. It is
    set higher and wider than the fit, as a margin. Scores far above the rest are the probe's own mates, and
    are left out.

    A fusion may flatten the tail, so the law is fitted to its linear part. To find a threshold, each stranger is raised
    until that part reaches its limit, and the threshold is the most that the fusion makes of any.
    """

    def __init__(self, cohort: np.ndarray, fusion: Fusion) -> None:
        slopes, span = fusion.slopes, fusion.bounds[1] - fusion.bounds[0]
        linear = cohort @ slopes
        middle = np.median(linear)
        strange = linear <= middle + 10 * np.median(np.abs(linear - middle))
        deviation = max(float(linear[strange].std()), 1e-3)
        self._scale = deviation / LAW_DEVIATION
        self._location = float(linear[strange].mean()) + MARGIN * deviation - LAW_MEAN * self._scale
        self._fusion, self._direction = fusion, span / (span @ slopes)
        self._level = cohort[strange] - np.outer(linear[strange], self._direction)
        self._table: list[float] = []

    def score_at(self, surprise: float) -> float:
        limit = self._location + self._scale * _height(surprise)
        return float(self._fusion(self._level + limit * self._direction).max())

    def scores_at(self, surprises: np.ndarray) -> np.ndarray:
        return np.asarray(np.interp(surprises, SURPRISES, self._scores()))

    def surprise_at(self, scores: np.ndarray) -> np.ndarray:
        return np.asarray(np.interp(scores, self._scores(), SURPRISES))

    def _scores(self) -> list[float]:
        self._table = self._table or list(map(self.score_at, SURPRISES))
        return self._table


def threshold(cohort: np.ndarray, fusion: Fusion, rate: float, comparisons: int) -> float:
    """The score that the best of `comparisons` strangers reaches at `rate`."""
    return Strangers(cohort, fusion).score_at(surprise_for(rate, comparisons))


def with_cohort(model: Model) -> Model:
    """With templates of people who are in no training set and no gallery, half in each spectrum."""
    matcher = make_matcher("default", model)
    strips = (take_strip(make_eye(RESERVED_SEED, person, 0), SPECTRA[person % 2], 0) for person in range(COHORT_SIZE))
    templates = matcher.templates_of(strips)
    return replace(model, arrays=model.arrays | {"cohort": templates.view(np.uint8).reshape(COHORT_SIZE, -1)})
