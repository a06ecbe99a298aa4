"""Search over a snapshot: a shortlist, the full comparison, and a threshold."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from irisray import defaults
from irisray.errors import SettingsError
from irisray.gallery.segments import eye_key
from irisray.gallery.shortlist import best_of_each, shortlist
from irisray.gallery.snapshot import Snapshot
from irisray.matching.freedom import Freedom
from irisray.matching.matchers import Probes, cohort_of
from irisray.matching.threshold import Strangers, check_rate, surprise_for

SMALL_GALLERY = 1000  # Up to this many templates, all are compared.
LEAST_SHORTLIST, SHORTLIST_SHARE = 128, 0.0004
PEOPLE_IN_FULL = 16  # In a search with several images, so many leading people have all their templates compared.
MOST_CANDIDATES = 10_000


@dataclass(frozen=True)
class SearchSettings:
    """`shortlist` forces one of that many templates, or below 1 of that share of the gallery."""

    fpir: float = defaults.FPIR
    top: int = defaults.TOP
    exact: bool = False
    shortlist: float | None = None
    freedom: Freedom = field(default_factory=Freedom)

    def __post_init__(self) -> None:
        check_rate("fpir", self.fpir)
        if not 1 <= self.top <= MOST_CANDIDATES:
            raise SettingsError(f"top must be at least 1 and at most {MOST_CANDIDATES}, not {self.top}")
        if self.shortlist is not None and (self.exact or not 0 < self.shortlist < math.inf):
            raise SettingsError("shortlist must be a positive count or share, and can't go with exact")

    def to_compare(self, size: int) -> int:
        """How many of a gallery's templates get the full comparison."""
        if self.shortlist is not None:
            return min(size, max(1, int(self.shortlist * size if self.shortlist < 1 else self.shortlist)))
        if self.exact or size <= SMALL_GALLERY:
            return size
        return min(size, max(LEAST_SHORTLIST, int(SHORTLIST_SHARE * size), 4 * self.top))


@dataclass(frozen=True)
class Found:
    """The best template of each of the best eyes."""

    ids: list[int]
    scores: list[float]
    compared: int
    strangers: Strangers  # On the scale of the scores.
    chances: float  # How many comparisons the best of the scores amounts to.

    def threshold(self, fpir: float) -> float:
        return self.strangers.score_at(surprise_for(fpir, self.chances))


def search(snapshot: Snapshot, images: Sequence[Probes], settings: SearchSettings, without: str | None = None) -> Found:
    """For one person's images, each a `Probes` of one. The subject `without` is passed over."""
    own = snapshot.places_of(np.array([eye_key(without)])) if without else np.empty(0, np.int64)
    count = settings.to_compare(len(snapshot) - len(own))
    if count < len(snapshot) - len(own):
        places = np.unique(np.concatenate([shortlist(snapshot, image, count, own) for image in images]))
    else:
        places = np.delete(np.arange(len(snapshot)), own)
    cohort = snapshot.cohort()
    cohort = cohort if len(cohort) else cohort_of(snapshot.model, snapshot.layout)
    scores, laws = zip(*(_compare(snapshot, image, places, cohort) for image in images), strict=True)
    best, chances = scores[0], 1.0
    if len(images) > 1:
        (places, best), chances = _together(snapshot, images, laws, places, scores), 1.5
    chosen = best_of_each(snapshot.column("keys", places), best, settings.top)
    ids = snapshot.column("ids", places)[chosen]
    return Found(ids.tolist(), best[chosen].tolist(), len(places), laws[0], chances * (len(snapshot) - len(own)))


def _compare(snapshot: Snapshot, image: Probes, places: np.ndarray, cohort: np.ndarray) -> tuple[np.ndarray, Strangers]:
    evidence = snapshot.mapped(lambda some: image.evidence(some)[0], places, cohort)
    fusion = image.matcher.fusion
    return fusion(evidence[: len(places)]), Strangers(evidence[len(places) :], fusion)


def _together(
    snapshot: Snapshot,
    images: Sequence[Probes],
    laws: Sequence[Strangers],
    places: np.ndarray,
    scores: Sequence[np.ndarray],
) -> tuple[np.ndarray, np.ndarray]:
    """These places and the leading people's others, with one score for each, on the first image's scale."""
    keys, known = snapshot.column("keys", places), np.array(list(map(Strangers.surprise_at, laws, scores)))
    leading = keys[best_of_each(keys >> 2, known.max(axis=0), PEOPLE_IN_FULL)]
    others = np.setdiff1d(snapshot.places_of(leading), places)
    templates = snapshot.take(others)
    more = [law.surprise_at(image.scores(templates)[0]) for image, law in zip(images, laws, strict=True)]
    places, order = np.unique(np.r_[places, others], return_index=True)
    surprises = np.hstack([known, more])[:, order]
    return places, laws[0].scores_at(_fused(surprises, snapshot.column("keys", places), leading))


def _fused(surprises: np.ndarray, keys: np.ndarray, leading: np.ndarray) -> np.ndarray:
    """Each template's surprise, from (images, templates), such that a stranger's is no likelier than one comparison's.

    Images of one eye share their luck, so the best counts, less what it gained by their number. A person's two eyes
    are independent, so their surprises add, less what a sum of two gains by luck. That adds half as many chances.
    """
    fused = surprises.max(axis=0) - math.log(len(surprises))
    for subject in leading >> 2:
        eyes = [np.flatnonzero(keys == subject << 2 | side) for side in (0, 1)]
        if all(map(len, eyes)):
            left, right = (
                (surprises[:, own].max(axis=1) - math.log(len(surprises) * len(own))).clip(0) for own in eyes
            )
            total = (np.add.outer(left, right) * (1 - np.eye(len(left)))).max()
            both = np.concatenate(eyes)
            best = both[fused[both].argmax()]
            fused[best] = max(fused[best], total - math.log1p(total))
    return np.asarray(fused)
