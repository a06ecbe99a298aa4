"""Search over templates in memory: a shortlist, the elastic comparison, and a threshold."""

import math
from dataclasses import dataclass, field

import numpy as np

from irisray import defaults
from irisray.errors import SettingsError
from irisray.gallery.index import ShortlistIndex
from irisray.gallery.store import Chunk, Label
from irisray.kernels.elastic import CODE_SHAPE
from irisray.matching.model import Model
from irisray.matching.templates import Freedom, Probe
from irisray.matching.threshold import COHORT_SIZE, check_rate, threshold
from irisray.parallel import cores
from irisray.results import Candidate

SMALL_GALLERY = 5000  # Up to this many templates, all are compared.
LEAST_SHORTLIST = 1000
SHORTLIST_SHARE = 0.002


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
        if self.top < 1:
            raise SettingsError(f"top must be at least 1, not {self.top}")
        if self.shortlist is not None and (self.exact or not 0 < self.shortlist < math.inf):
            raise SettingsError("shortlist must be a positive count or share, and can't go with exact")

    def to_compare(self, size: int) -> int:
        """How many of a gallery's templates get the elastic comparison."""
        if self.shortlist is not None:
            return min(size, max(1, int(self.shortlist * size if self.shortlist < 1 else self.shortlist)))
        if self.exact or size <= SMALL_GALLERY:
            return size
        return min(size, max(LEAST_SHORTLIST, int(SHORTLIST_SHARE * size), self.top))


@dataclass(frozen=True)
class Found:
    candidates: tuple[Candidate, ...]
    threshold: float
    compared: int


class Searcher:
    """Not safe for an addition during a search: its owner takes turns."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._labels: list[Label] = []
        self._codes = np.empty((0, *CODE_SHAPE), np.uint64)
        self._index = ShortlistIndex(model.settings.network.dimensions)
        self._cohort: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self._labels)

    def add(self, chunk: Chunk) -> None:
        size = len(self) + len(chunk.labels)
        if size > len(self._codes):
            roomier = np.empty((2 * size, *CODE_SHAPE), np.uint64)  # Pages that aren't written cost nothing.
            roomier[: len(self)] = self._codes[: len(self)]
            self._codes = roomier
        self._codes[len(self) : size] = chunk.codes
        self._index.add(chunk.embeddings)
        self._labels += chunk.labels
        self._cohort = None

    def search(self, probe: Probe, settings: SearchSettings) -> Found:
        count, threads = settings.to_compare(len(self)), cores()
        rows = None if count == len(self) else np.sort(self._index.nearest(probe.queries(), count))
        scores = probe.scores(self._codes[:count] if rows is None else self._codes[rows], threads)
        best: dict[Label, float] = {}
        for place in np.argsort(-scores, kind="stable"):
            best.setdefault(self._labels[place if rows is None else rows[place]], float(scores[place]))
            if len(best) == settings.top:
                break
        limit = threshold(probe.scores(self._strangers(), threads), settings.fpir, len(self))
        return Found(tuple(Candidate(*label, score) for label, score in best.items()), limit, len(scores))

    def _strangers(self) -> np.ndarray:
        """A seeded sample with one code for each eye, or the model's simulated eyes if the gallery has too few."""
        if self._cohort is None:
            drawn = np.random.default_rng(0).choice(len(self), min(len(self), 8 * COHORT_SIZE), replace=False)
            rows = list({self._labels[row]: row for row in drawn}.values())[:COHORT_SIZE]
            self._cohort = self._codes[rows] if len(rows) == COHORT_SIZE else self._model.cohort
        return self._cohort
