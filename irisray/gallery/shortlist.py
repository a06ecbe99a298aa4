"""The few templates that a search compares in full."""

import math
from functools import partial

import numpy as np

from irisray.gallery.index import cards
from irisray.gallery.snapshot import Snapshot
from irisray.matching.features import plain_cosines
from irisray.matching.matchers import Probes
from irisray.parallel import cores, shared_out

WIDER = 4  # The index finds so many times the shortlist, and their cosines choose among them.


def shortlist(snapshot: Snapshot, image: Probes, count: int, passed_over: np.ndarray) -> np.ndarray:
    queries = image.turned["cpgan"]
    wide = nearest(snapshot, np.concatenate(list(queries.vectors)), WIDER * count + len(passed_over))
    wide = np.setdiff1d(wide, passed_over, assume_unique=True)
    cosines = snapshot.mapped(partial(plain_cosines, queries), wide)
    return wide[np.argsort(-cosines, kind="stable")[:count]]


def nearest(snapshot: Snapshot, queries: np.ndarray, count: int) -> np.ndarray:
    """The sorted places of at least `count` entries whose signs are nearest to any query, if there are so many.

    What a segment gives doesn't depend on the others, and ties are kept, so spreading them changes nothing.
    """
    spread = 3 / len(queries)  # A query seldom holds more than three times its share.

    def scan(some: slice) -> list[tuple[np.ndarray, np.ndarray]]:
        found = []
        for segment, start in zip(snapshot.segments[some], snapshot.starts[some], strict=True):
            each = 8 + math.ceil(spread * count * len(segment) / len(snapshot))
            similarities, rows = segment.index.search(queries, each)
            found.append((similarities, start + rows))
        return found

    while True:
        parts = shared_out(scan, len(snapshot.segments), max(cores(), len(cards())))
        similarities, places = map(np.concatenate, zip(*(one for part in parts for one in part), strict=True))
        firsts = best_of_each(places, similarities, count)
        if len(firsts) == min(count, len(snapshot)) or spread >= 1:
            return np.unique(places[similarities >= similarities[firsts[-1]]])
        spread = 1


def best_of_each(keys: np.ndarray, scores: np.ndarray, count: int) -> np.ndarray:
    """Where the `count` best keys have their best scores, best first. The earlier wins a tie."""
    wanted = 8 * count
    while True:
        least = np.partition(scores, -wanted)[-wanted] if wanted < len(scores) else -np.inf
        order = (high := np.flatnonzero(scores >= least))[np.argsort(-scores[high], kind="stable")]
        firsts = order[np.sort(np.unique(keys[order], return_index=True)[1])]
        if len(firsts) >= count or wanted >= len(scores):
            return firsts[:count]
        wanted *= 8
