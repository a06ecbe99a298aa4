"""Find eyes that are enrolled under two subjects. It works from the templates, so it needs no crop."""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from irisray.errors import SettingsError
from irisray.eye.photo import SPECTRA
from irisray.gallery.identification import candidates_in
from irisray.gallery.search import search
from irisray.gallery.session import Session
from irisray.gallery.snapshot import Snapshot
from irisray.interface import SearchSettings
from irisray.kernels import elastic
from irisray.matching.fusion import Fusion
from irisray.matching.matchers import Probes, matcher_of
from irisray.results import Duplicate

IDS_AT_ONCE = 256
TYPICAL_TEXTURE = 1.2  # Where a code isn't zero.


def parts_of(session: Session, false_matches: float) -> list[range]:
    """The ids to search for, in pieces."""
    if not 1e-6 <= false_matches <= 1e6:
        raise SettingsError(f"false_matches must be from 0.000001 to 1000000, not {false_matches}")
    count = session.store.standing().last_id + 1
    return [range(first, min(first + IDS_AT_ONCE, count)) for first in range(0, count, IDS_AT_ONCE)]


def duplicates_among(session: Session, false_matches: float, ids: range) -> list[Duplicate]:
    """Over all parts, at most about `false_matches` pairs of strangers are among them."""
    return session.snapshots.run(lambda snapshot: list(_searched(session, false_matches, ids, snapshot)))


def merged(duplicates: Iterable[Duplicate]) -> list[Duplicate]:
    """Each pair of eyes once, at its best score, and the likeliest first."""
    best = {
        (one.subject, one.eye, one.other_subject, one.other_eye): one
        for one in sorted(duplicates, key=lambda one: one.score)
    }
    return sorted(best.values(), key=lambda one: -one.score)


def _searched(session: Session, false_matches: float, ids: range, snapshot: Snapshot) -> Iterator[Duplicate]:
    """A template keeps its embedding at one rotation only, so the index is asked with that of its code instead."""
    model, labels = snapshot.model, session.store.labels(ids)
    matcher = matcher_of(model, Fusion.plain(("elastic",)), also=("cpgan",))
    settings = SearchSettings(
        top=16, shortlist=SearchSettings().to_compare(len(snapshot)) if len(snapshot) > 1e4 else 64
    )
    places = snapshot.places_between(ids.start, ids.stop)
    for number, template in zip(snapshot.column("ids", places).tolist(), snapshot.take(places), strict=True):
        if not (label := labels.get(number)):
            continue
        if model.settings.network.pooled:
            ring = template["embedding"].astype(np.float32)[None, :, None, None]
        else:
            texture = TYPICAL_TEXTURE * elastic.unpack(template["code"]).astype(np.float32)
            ring = model.rings(texture[None], SPECTRA[int(template["trust"][2])])
        probe = Probes(matcher, [{"elastic": template["code"][None], "cpgan": ring, "trust": template["trust"][None]}])
        found = search(snapshot, [probe], settings, without=label[0])
        threshold = found.strangers.score_at(math.log(len(snapshot) ** 2 / false_matches))
        for other in candidates_in(session, found) if found.scores and found.scores[0] > threshold else ():
            if other.score > threshold:
                first, second = sorted([label, (other.subject, other.eye)])
                yield Duplicate(*first, *second, other.score, threshold)
