"""The few templates that a search compares in full. Each shard nominates some, and the choice is made among all."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from irisray.gallery.index import cards
from irisray.gallery.snapshot import Snapshot
from irisray.kernels import warped
from irisray.matching.features import Queries
from irisray.matching.matchers import Probes
from irisray.parallel import cores, shared_out

FOUND_SHARE = 0.0015  # Of a segment, which the index finds at each rotation.
BLEND = 0.15  # A query takes in this much of the next turn either way, for mates that fit none of them well.
WIDER, WIDE_SHARE = 4, 0.0016  # Signs nominate so many times the shortlist, or this share of the gallery.
UNEVEN = 3  # A rotation seldom holds more than so many times its share of them.


class Quota(NamedTuple):
    """A shortlist of `length` is wanted from a gallery of `total`."""

    length: int
    total: int
    lopsided: bool = False  # Allow for one rotation to hold them all.

    @property
    def wide(self) -> int:
        """How many are nominated. Their cosines choose among them."""
        return max(WIDER * self.length, int(WIDE_SHARE * self.total))


class Nominees(NamedTuple):
    ids: np.ndarray
    similarities: np.ndarray  # Of their signs.
    cosines: np.ndarray


def nominees(snapshot: Snapshot, image: Probes, quota: Quota, passed_over: np.ndarray) -> Nominees:
    queries = image.turned["cpgan"]
    places, similarities = nearest(snapshot, queries, quota, passed_over)
    cosines = snapshot.mapped(lambda some: np.max(sum(queries.shares(some)), 0), places, at_once=warped.BLOCK)
    return Nominees(snapshot.column("ids", places), similarities, cosines)


def shortlist(shards: Sequence[Nominees], quota: Quota) -> np.ndarray:
    """Its ids. The lower wins a tie."""
    ids, similarities, cosines = map(np.concatenate, zip(*shards, strict=True))
    wide = _highest(similarities, quota.wide)
    return np.asarray(ids[wide][np.lexsort((ids[wide], -cosines[wide]))[: quota.length]])


def nearest(
    snapshot: Snapshot, queries: Queries, quota: Quota, passed_over: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The sorted places of the entries whose signs are nearest, and how near.

    The index finds each rotation's nearest rigidly, and those are compared again with their parts free to turn. What a
    segment gives doesn't depend on the others, and ties are kept, so spreading them changes nothing.
    """
    beside = np.pad(queries.vectors, ((0, 0), (1, 1), (0, 0)))
    vectors = np.concatenate(list(queries.vectors + BLEND * (beside[:, 2:] + beside[:, :-2])))
    tables, turns = list(map(warped.sign_table, queries.whole)), queries.whole.shape[1]
    share = max(FOUND_SHARE, quota.wide / quota.total * (1 if quota.lopsided else UNEVEN / len(vectors)))
    passed = np.diff(np.searchsorted(passed_over, snapshot.starts)).tolist()

    def scan(some: slice) -> list[tuple[np.ndarray, np.ndarray]]:
        found = []
        for segment, start, more in zip(snapshot.segments[some], snapshot.starts[some], passed[some], strict=True):
            chosen = np.zeros(len(segment), bool)
            chosen[segment.index.search(vectors, 8 + more + math.ceil(share * len(segment)))[1]] = True
            signs = segment.signs.take(rows := np.flatnonzero(chosen), axis=0)
            views = np.stack([warped.compare_signs(table, turns, signs, queries.parts) for table in tables])
            found.append(((views * queries.scales).max(axis=0), start + rows))
        return found

    parts = [one for part in shared_out(scan, len(passed), max(cores(), len(cards()))) for one in part]
    similarities, places = map(np.concatenate, zip((np.empty(0, np.float32), passed_over[:0]), *parts, strict=True))
    wanted = np.flatnonzero(~np.isin(places, passed_over))
    high = wanted[_highest(similarities[wanted], quota.wide)]
    return places[high], similarities[high]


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
