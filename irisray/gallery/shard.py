"""One shard's steps in a search. They speak of ids, since it may change between two, or another replica may answer."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from irisray.gallery.segments import eye_key
from irisray.gallery.shortlist import Nominees, Quota, best_of_each, nominees
from irisray.gallery.snapshot import Snapshot
from irisray.matching.matchers import Probes, cohort_of


class Survey(NamedTuple):
    size: int
    cohort: tuple[np.ndarray, np.ndarray]  # The ids and keys that it offers.
    nominees: list[Nominees]  # For each image.


class Scores(NamedTuple):
    ids: np.ndarray
    keys: np.ndarray
    scores: np.ndarray  # (templates, images)


class Comparison(NamedTuple):
    compared: int
    best: Scores
    cohort: tuple[np.ndarray, np.ndarray]  # Its ids, and (strangers, images, scores) of evidence.


def survey(quota: Quota | None, without: str | None, snapshot: Snapshot, images: Sequence[Probes]) -> Survey:
    """The subject `without` is passed over, here and below."""
    own = _places_of(snapshot, without)
    found = [nominees(snapshot, image, quota, own) for image in images] if quota else []
    return Survey(len(snapshot) - len(own), snapshot.cohort[:2], found)


def compare(
    ids: np.ndarray | None,
    cohort: np.ndarray,
    eyes: int,
    without: str | None,
    snapshot: Snapshot,
    images: Sequence[Probes],
) -> Comparison:
    """With its own of these ids or with all, to give each image's best `eyes`; and with its own of the `cohort`.

    If that has no ids, the first shard takes the model's strangers.
    """
    places = (
        np.delete(np.arange(len(snapshot)), _places_of(snapshot, without)) if ids is None else snapshot.places_at(ids)
    )
    if len(cohort) or not snapshot.first:
        offered, _, templates = snapshot.cohort
        chosen = np.flatnonzero(np.isin(offered, cohort))
        cohort, strangers = offered[chosen], templates.take(chosen)
    else:
        strangers = cohort_of(snapshot.model, snapshot.layout)
        cohort = np.arange(len(strangers))
    evidence = _evidence(snapshot, images, places, strangers)
    found = _scores(snapshot, images, places, evidence[: len(places)])
    best = np.unique(np.concatenate([best_of_each(found.keys, own, eyes) for own in found.scores.T]))
    return Comparison(len(places), Scores(*(one[best] for one in found)), (cohort, evidence[len(places) :]))


def compare_people(keys: np.ndarray, snapshot: Snapshot, images: Sequence[Probes]) -> Scores:
    """With every template of these eyes' subjects."""
    places = snapshot.places_of(keys)
    return _scores(snapshot, images, places, _evidence(snapshot, images, places))


def _places_of(snapshot: Snapshot, subject: str | None) -> np.ndarray:
    return snapshot.places_of(np.array([eye_key(subject)])) if subject else np.empty(0, np.int64)


def _evidence(
    snapshot: Snapshot, images: Sequence[Probes], places: np.ndarray, more: np.ndarray | None = None
) -> np.ndarray:
    return snapshot.mapped(lambda some: np.stack([image.evidence(some)[0] for image in images], axis=1), places, more)


def _scores(snapshot: Snapshot, images: Sequence[Probes], places: np.ndarray, evidence: np.ndarray) -> Scores:
    return Scores(snapshot.column("ids", places), snapshot.column("keys", places), images[0].matcher.fusion(evidence))
