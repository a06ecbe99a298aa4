"""Search over a snapshot: a shortlist, the full comparison, and a threshold."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from irisray import defaults
from irisray.errors import SettingsError
from irisray.gallery.index import cards
from irisray.gallery.segments import eye_key
from irisray.gallery.snapshots import Snapshot
from irisray.matching.features import plain_cosines
from irisray.matching.freedom import Freedom
from irisray.matching.matchers import AT_ONCE, Probes, cohort_of, joined
from irisray.matching.threshold import Strangers, check_rate, surprise_for
from irisray.parallel import cores, shared_out

SMALL_GALLERY = 1000  # Up to this many templates, all are compared.
LEAST_SHORTLIST, SHORTLIST_SHARE = 128, 0.0004
WIDER = 4  # The index finds so many times the shortlist, and their cosines choose among them.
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
        places = np.unique(np.concatenate([_shortlist(snapshot, image, count, own) for image in images]))
    else:
        places = np.delete(np.arange(len(snapshot)), own)
    cohort = snapshot.cohort()
    cohort = cohort if len(cohort) else cohort_of(snapshot.model, snapshot.layout)
    scores, laws = zip(*(_compare(snapshot, image, places, cohort) for image in images), strict=True)
    keys, best, chances = snapshot.column("keys", places), scores[0], 1.0
    if len(images) > 1:
        leading = keys[
            _best_of_each(
                keys >> 2,
                np.max([law.surprise_at(one) for law, one in zip(laws, scores, strict=True)], axis=0),
                PEOPLE_IN_FULL,
            )
        ]
        extra = np.setdiff1d(snapshot.places_of(leading), places)
        places, order = np.unique(np.r_[places, extra], return_index=True)
        surprises = np.array(
            [
                law.surprise_at(np.r_[known, image.scores(snapshot.take(extra))[0]])[order]
                for image, known, law in zip(images, scores, laws, strict=True)
            ]
        )
        keys = snapshot.column("keys", places)
        best, chances = laws[0].scores_at(_fused(surprises, keys, leading)), 1.5
    chosen = _best_of_each(keys, best, settings.top)
    ids = snapshot.column("ids", places)[chosen]
    return Found(ids.tolist(), best[chosen].tolist(), len(places), laws[0], chances * (len(snapshot) - len(own)))


def nearest(snapshot: Snapshot, queries: np.ndarray, count: int) -> np.ndarray:
    """The sorted places of at least `count` entries whose signs are nearest to any query, if there are so many.

    What a segment gives doesn't depend on the others, and ties are kept, so spreading them changes nothing.
    """
    spread = 3 / len(queries)  # A query seldom holds more than three times its share.

    def scan(some: slice) -> list[tuple[np.ndarray, np.ndarray]]:
        found = []
        for segment, start in zip(snapshot.segments[some], snapshot.starts[some], strict=True):
            similarities, rows = segment.index.search(
                queries, 8 + math.ceil(spread * count * len(segment) / len(snapshot))
            )
            found.append((similarities, start + rows))
        return found

    while True:
        parts = shared_out(scan, len(snapshot.segments), max(cores(), len(cards())))
        similarities, places = map(np.concatenate, zip(*(one for part in parts for one in part), strict=True))
        firsts = _best_of_each(places, similarities, count)
        if len(firsts) == min(count, len(snapshot)) or spread >= 1:
            return np.unique(places[similarities >= similarities[firsts[-1]]])
        spread = 1


def _shortlist(snapshot: Snapshot, image: Probes, count: int, passed_over: np.ndarray) -> np.ndarray:
    queries = image.turned["cpgan"]
    wide = nearest(snapshot, np.concatenate(list(queries.vectors)), WIDER * count + len(passed_over))
    wide = np.setdiff1d(wide, passed_over, assume_unique=True)
    cosines = _in_chunks(snapshot, wide, partial(plain_cosines, queries))
    return wide[np.argsort(-cosines, kind="stable")[:count]]


def _compare(snapshot: Snapshot, image: Probes, places: np.ndarray, cohort: np.ndarray) -> tuple[np.ndarray, Strangers]:
    evidence = _in_chunks(snapshot, places, lambda some: image.evidence(some)[0], cohort)
    fusion = image.matcher.fusion
    return fusion(evidence[: len(places)]), Strangers(evidence[len(places) :], fusion)


def _in_chunks(
    snapshot: Snapshot, places: np.ndarray, work: Callable[[np.ndarray], np.ndarray], more: np.ndarray | None = None
) -> np.ndarray:
    """`work` on the templates at these places and then on some more, on every core, and never on many at once."""
    last = np.empty(0, snapshot.layout) if more is None else more

    def share(some: slice) -> list[np.ndarray]:
        ends = ((start, min(start + AT_ONCE, some.stop)) for start in range(some.start, some.stop, AT_ONCE))
        return [
            work(
                joined(
                    [snapshot.take(places[start:stop]), last[max(start - len(places), 0) : max(stop - len(places), 0)]]
                )
            )
            for start, stop in ends
        ]

    return np.concatenate(
        [one for part in shared_out(share, len(places) + len(last), cores(), least=256) for one in part]
    )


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


def _best_of_each(keys: np.ndarray, scores: np.ndarray, count: int) -> np.ndarray:
    """Where the `count` best keys have their best scores, best first. The earlier wins a tie."""
    wanted = 8 * count
    while True:
        least = np.partition(scores, -wanted)[-wanted] if wanted < len(scores) else -np.inf
        order = (high := np.flatnonzero(scores >= least))[np.argsort(-scores[high], kind="stable")]
        firsts = order[np.sort(np.unique(keys[order], return_index=True)[1])]
        if len(firsts) >= count or wanted >= len(scores):
            return firsts[:count]
        wanted *= 8
