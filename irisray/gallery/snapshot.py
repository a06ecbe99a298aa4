"""A gallery, or one shard of it, at one change, as searches see it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from irisray.gallery.segments import Segment
from irisray.matching.matchers import AT_ONCE, joined
from irisray.matching.model import Model
from irisray.matching.threshold import COHORT_SIZE
from irisray.parallel import cores, shared_out


@dataclass(eq=False)
class Snapshot:
    """An entry's place counts through the segments in order."""

    change: int
    generation: int
    model: Model
    layout: np.dtype
    segments: list[Segment]
    first: bool = True  # Whether it is the first shard, or the only one.
    _cohort: tuple[np.ndarray, np.ndarray, np.ndarray] | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        self.starts = np.cumsum([0, *map(len, self.segments)])
        self._firsts = [one.ids[0] for one in self.segments[1:]]

    def __len__(self) -> int:
        return int(self.starts[-1])

    def take(self, places: np.ndarray) -> np.ndarray:
        """The templates at sorted places."""
        taken, done = np.empty(len(places), self.layout), 0
        for segment, rows in self._split(places):
            segment.take(rows, taken[done : (done := done + len(rows))])
        return taken

    def column(self, name: str, places: np.ndarray) -> np.ndarray:
        """The `ids` or `keys` at sorted places."""
        return np.concatenate([np.empty(0, np.int64), *(getattr(one, name)[rows] for one, rows in self._split(places))])

    def places_of(self, keys: np.ndarray) -> np.ndarray:
        """Of every template of these eyes' subjects."""
        return self._where(lambda own: np.isin(own >> 2, keys >> 2))

    def places_between(self, first: int, end: int) -> np.ndarray:
        """Of the ids from `first` up to `end`."""
        return np.arange(*sum((np.searchsorted(one.ids, (first, end)) for one in self.segments), np.zeros(2, int)))

    def places_at(self, ids: np.ndarray) -> np.ndarray:
        """Of those of these sorted ids that are here."""
        found = [np.empty(0, np.int64)]
        for segment, start, own in zip(
            self.segments, self.starts, np.split(ids, np.searchsorted(ids, self._firsts)), strict=False
        ):
            rows = np.searchsorted(segment.ids[:-1], own)
            found.append(start + rows[segment.ids[rows] == own])
        return np.concatenate(found)

    @property
    def cohort(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The ids, keys and templates that it offers to the threshold's cohort."""
        if self._cohort is None:
            # Keys are evenly spread, so few are below this.
            for limit in (2**63 * 2 * COHORT_SIZE // (len(self) + 2 * COHORT_SIZE + 1), 2**63 - 1):
                places = self._where(partial(np.greater_equal, limit))
                if len(places := places[cohort_among(self.column("keys", places))]) == COHORT_SIZE:
                    break
            self._cohort = self.column("ids", places), self.column("keys", places), self.take(places)
        return self._cohort

    def mapped(
        self,
        work: Callable[[np.ndarray], np.ndarray],
        places: np.ndarray,
        more: np.ndarray | None = None,
        at_once: int = AT_ONCE,
    ) -> np.ndarray:
        """`work` on the templates at these places and then on some more: on every core, and never on many at once."""
        last = np.empty(0, self.layout) if more is None else more

        def chunk(start: int, stop: int) -> np.ndarray:
            first, end = (max(one - len(places), 0) for one in (start, stop))
            taken = self.take(places[start:stop])
            return work(joined([taken, last[first:end]]) if end else taken)

        def share(some: slice) -> np.ndarray:
            starts = range(some.start, max(some.stop, 1), at_once)
            return np.concatenate([chunk(start, min(start + at_once, some.stop)) for start in starts])

        return np.concatenate(shared_out(share, len(places) + len(last), cores(), least=256))

    def _where(self, wanted: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """The places whose keys are wanted."""
        own = (start + np.flatnonzero(wanted(one.keys)) for one, start in zip(self.segments, self.starts, strict=False))
        return np.concatenate([np.empty(0, np.int64), *own])

    def _split(self, places: np.ndarray) -> Iterator[tuple[Segment, np.ndarray]]:
        cuts = np.searchsorted(places, self.starts).tolist()
        for segment, start, first, last in zip(self.segments, self.starts, cuts, cuts[1:], strict=False):
            if first < last:
                yield segment, places[first:last] - start


def cohort_among(keys: np.ndarray) -> np.ndarray:
    """Where each of the eyes with the lowest keys first comes, in order."""
    return np.sort(np.unique(keys, return_index=True)[1][:COHORT_SIZE])
