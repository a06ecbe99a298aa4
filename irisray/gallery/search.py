"""A search: a shortlist, the full comparison, and a threshold. Its answer is the same for any number of shards."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from irisray.gallery import shard
from irisray.gallery.shard import Scores, Survey
from irisray.gallery.shortlist import Quota, best_of_each, shortlist
from irisray.gallery.snapshot import Snapshot, cohort_among
from irisray.interface import SearchSettings
from irisray.matching.fusion import Fusion
from irisray.matching.matchers import Probes
from irisray.matching.threshold import COHORT_SIZE, Strangers, surprise_for

PEOPLE_IN_FULL = 16  # In a search with several images, so many leading people have all their templates compared.
Step = Callable[[Snapshot, Sequence[Probes]], Any]
Shards = Callable[[Step], list[Any]]  # Has every shard take a step with the person's images, or fails.


@dataclass(frozen=True)
class Found:
    """The best template of each of the best eyes."""

    ids: list[int]
    scores: list[float]
    compared: int
    strangers: Strangers  # On the scale of the scores.
    size: int  # How many templates were searched.
    chances: float  # How many comparisons the best of the scores amounts to.

    def threshold(self, fpir: float) -> float:
        return self.strangers.score_at(surprise_for(fpir, self.chances))


def search(snapshot: Snapshot, images: Sequence[Probes], settings: SearchSettings, without: str | None = None) -> Found:
    """For one person's images, each a `Probes` of one, in a whole gallery. The subject `without` is passed over."""
    fusion = images[0].matcher.fusion
    return search_shards(lambda step: [step(snapshot, images)], len(snapshot), len(images), fusion, settings, without)


def search_shards(
    shards: Shards, total: int, images: int, fusion: Fusion, settings: SearchSettings, without: str | None
) -> Found:
    """`total` sizes the shortlist. The threshold goes by what the shards say that they hold."""
    surveys, listed = _shortlisted(shards, total, settings.to_compare(total), without)
    offered, keys = _by_id(one.cohort for one in surveys)
    cohort = offered[cohort_among(keys)]
    cohort = cohort if len(cohort) == COHORT_SIZE else cohort[:0]
    eyes = max(settings.top, 3 * PEOPLE_IN_FULL) if images > 1 else settings.top
    answers = shards(partial(shard.compare, listed, cohort, eyes, without))
    laws = [Strangers(own, fusion) for own in _by_id(one.cohort for one in answers)[1].swapaxes(0, 1)]
    found, compared = Scores(*_by_id(one.best for one in answers)), sum(one.compared for one in answers)
    size = sum(one.size for one in surveys)
    if images > 1:
        found = _together(shards, found, laws)
        compared += 0 if listed is None else len(np.setdiff1d(found.ids, listed))
    chosen = best_of_each(found.keys, found.scores[:, 0], settings.top)
    chances = size * (1.5 if images > 1 else 1)
    return Found(found.ids[chosen].tolist(), found.scores[chosen, 0].tolist(), compared, laws[0], size, chances)


def _shortlisted(shards: Shards, total: int, count: int, without: str | None) -> tuple[list[Survey], np.ndarray | None]:
    """With the sorted ids that any image chose, or None if all are to be compared."""
    if count >= total:
        return shards(partial(shard.survey, None, without)), None
    for quota in (Quota(count, total), Quota(count, total, lopsided=True)):
        surveys = shards(partial(shard.survey, quota, without))
        images = list(zip(*(one.nominees for one in surveys), strict=True))
        enough = min(quota.wide, sum(one.size for one in surveys))
        if all(sum(len(one.ids) for one in own) >= enough for own in images):
            break
    return surveys, np.unique(np.concatenate([shortlist(own, quota) for own in images]))


def _by_id(parts: Iterable[tuple[np.ndarray, ...]]) -> list[np.ndarray]:
    """Tables whose first column is an id, as one that has each id once, in order."""
    columns = list(map(np.concatenate, zip(*parts, strict=True)))
    order = np.unique(columns[0], return_index=True)[1]
    return [column[order] for column in columns]


def _together(shards: Shards, found: Scores, laws: Sequence[Strangers]) -> Scores:
    """These templates and the leading people's others, with one score for each, on the first image's scale."""

    def surprises(some: Scores) -> np.ndarray:
        return np.array(list(map(Strangers.surprise_at, laws, some.scores.T)))

    leading = found.keys[best_of_each(found.keys >> 2, surprises(found).max(axis=0), PEOPLE_IN_FULL)]
    found = Scores(*_by_id([found, *shards(partial(shard.compare_people, leading))]))
    return found._replace(scores=laws[0].scores_at(_fused(surprises(found), found.keys, leading))[:, None])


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
