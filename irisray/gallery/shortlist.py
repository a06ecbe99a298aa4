"""The few templates that a search compares in full. Each shard nominates some, and the choice is made among all."""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from irisray.gallery.index import cards
from irisray.gallery.snapshot import Snapshot
from irisray.matching.features import plain_cosines
from irisray.matching.matchers import Probes
from irisray.parallel import cores, shared_out

WIDER = 4  # The index finds so many times the shortlist, and their cosines choose among them.
UNEVEN = 3  # A rotation seldom holds more than so many times its share of them.


class Quota(NamedTuple):
    """A shortlist of `length` is wanted from a gallery of `total`."""

    length: int
    total: int
    lopsided: bool = False  # Allow for one rotation to hold them all.


class Nominees(NamedTuple):
    ids: np.ndarray
    similarities: np.ndarray  # Of their signs.
    cosines: np.ndarray


def nominees(snapshot: Snapshot, image: Probes, quota: Quota, passed_over: np.ndarray) -> Nominees:
    queries = image.turned["cpgan"]
    places, similarities = nearest(snapshot, np.concatenate(list(queries.vectors)), quota, passed_over)
    return Nominees(
        snapshot.column("ids", places), similarities, snapshot.mapped(partial(plain_cosines, queries), places)
    )


def shortlist(shards: Sequence[Nominees], count: int) -> np.ndarray:
    """Its ids. The lower wins a tie."""
    ids, similarities, cosines = map(np.concatenate, zip(*shards, strict=True))
    wide = _highest(similarities, WIDER * count)
    return np.asarray(ids[wide][np.lexsort((ids[wide], -cosines[wide]))[:count]])


def nearest(
    snapshot: Snapshot, queries: np.ndarray, quota: Quota, passed_over: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The sorted places of the entries whose signs are nearest to any query, and how near.

    What a segment gives doesn't depend on the others, and ties are kept, so spreading them changes nothing.
    """
    share = WIDER * quota.length / quota.total * (1 if quota.lopsided else UNEVEN / len(queries))
    passed = np.diff(np.searchsorted(passed_over, snapshot.starts)).tolist()

    def scan(some: slice) -> list[tuple[np.ndarray, np.ndarray]]:
        found = []
        for segment, start, more in zip(snapshot.segments[some], snapshot.starts[some], passed[some], strict=True):
            similarities, rows = segment.index.search(queries, 8 + more + math.ceil(share * len(segment)))
            found.append((similarities, start + rows))
        return found

    parts = [one for part in shared_out(scan, len(passed), max(cores(), len(cards()))) for one in part]
    similarities, places = map(np.concatenate, zip((np.empty(0, np.float32), passed_over[:0]), *parts, strict=True))
    wanted = ~np.isin(places, passed_over)
    similarities, places = similarities[wanted], places[wanted]
    least = similarities[best_of_each(places, similarities, WIDER * quota.length)].min(initial=np.inf)
    high = np.flatnonzero(similarities >= least)
    high = high[np.argsort(-similarities[high])]
    places, firsts = np.unique(places[high], return_index=True)
    return places, similarities[high[firsts]]


def best_of_each(keys: np.ndarray, scores: np.ndarray, count: int) -> np.ndarray:
    """Where the `count` best keys have their best scores, best first. The earlier wins a tie."""
    wanted = 8 * count
    while True:
        order = (high := _highest(scores, wanted))[np.argsort(-scores[high], kind="stable")]
        firsts = order[np.sort(np.unique(keys[order], return_index=True)[1])]
        if len(firsts) >= count or wanted >= len(scores):
            return firsts[:count]
        wanted *= 8


def _highest(scores: np.ndarray, count: int) -> np.ndarray:
    """Where they are, with any that tie with the last."""
    return np.flatnonzero(scores >= (np.partition(scores, -count)[-count] if count < len(scores) else -np.inf))
