"""Measure a gallery's false positive rate on its operator's own people."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from sqlalchemy import select

from irisray.data.records import Record
from irisray.errors import GalleryError, UnusableImage
from irisray.eye.strip import Strip
from irisray.gallery.crops import strip_again
from irisray.gallery.identification import candidates_in
from irisray.gallery.schema import calibrations, crops, entries
from irisray.gallery.search import search
from irisray.gallery.session import Session
from irisray.gallery.snapshot import Snapshot
from irisray.gallery.store import Event
from irisray.interface import SearchSettings
from irisray.matching.calibration import Calibration
from irisray.matching.matchers import make_matcher
from irisray.parallel import in_order
from irisray.results import Calibrated, Progress

RATES = (0.1, 0.01, 0.001, 0.0001)
SUSPECT = 1e-4  # A search that would match at this promise, shared among all of them, has found no stranger.
Outcome = tuple[str, str, float, str]  # The probe's name, its spectrum, its rate, and whom it is most like.


def calibrate(session: Session, records: list[Record] | None, searches: int, progress: Progress) -> list[Calibrated]:
    """Each probe is searched for without its own subject. With no records, the probes are the gallery's own crops."""
    first, refusals = session.snapshots.latest(), {}

    def outcome(probe: Record | int) -> Outcome | None:
        name, subject, strip = _own(session, first, probe) if isinstance(probe, int) else _given(session, first, probe)
        if not isinstance(strip, Strip):
            refusals.update({name: strip} if strip else {})
            return None
        return session.snapshots.run(partial(_searched, session, name, subject, strip))

    probes: list[Any] = _sample(first, searches) if records is None else records
    outcomes = [one for one in progress(in_order(outcome, probes), len(probes)) if one]
    if not outcomes:
        cause = next(iter(refusals.values()), "it needs two subjects, and crops or a SOURCE")
        raise GalleryError(f"no search could be made: {cause}")
    results = []
    with session.store.changing() as (connection, now):
        if now.generation != first.generation:
            raise GalleryError("the gallery was upgraded meanwhile: calibrate it again")
        for spectrum in sorted({one[1] for one in outcomes}):
            own = [one for one in outcomes if one[1] == spectrum]
            rates = np.sort([rate for _, _, rate, _ in own]).astype("<f8")
            row = {
                "spectrum": spectrum,
                "generation": now.generation,
                "templates": len(first),
                "rates": rates.tobytes(),
            }
            connection.execute(calibrations.delete().where(calibrations.c.spectrum == spectrum))
            connection.execute(calibrations.insert().values(row))
            suspects = {name: like for name, _, rate, like in own if rate < SUSPECT / len(own)}
            results.append(
                Calibrated(
                    spectrum, len(own), len(first), list(_table(Calibration(rates, len(first)))), suspects, refusals
                )
            )
        session.store.log([Event("calibrate", f"{len(outcomes)} searches")], connection)
    return results


def _table(calibration: Calibration) -> Iterator[dict[str, Any]]:
    for fpir in RATES:
        matches, (promise, basis) = int((calibration.rates < fpir).sum()), calibration.promise_for(fpir, 0)
        yield {
            "fpir": fpir,
            "matches": matches,
            "observed": matches / len(calibration.rates),
            "set_at": promise,
            "basis": basis,
        }


def _sample(snapshot: Snapshot, count: int) -> list[int]:
    """The ids of one image each of some eyes."""
    places = np.arange(len(snapshot))
    firsts = np.unique(snapshot.column("keys", places), return_index=True)[1]
    return list(snapshot.column("ids", places)[np.random.default_rng(0).permutation(firsts)[:count]].tolist())


def _own(session: Session, snapshot: Snapshot, number: int) -> tuple[str, str | None, Strip | str | None]:
    with session.store.database.reading() as connection:
        row = connection.execute(
            select(entries, crops.c.png, crops.c.outline).join(crops).where(entries.c.id == number)
        ).first()
    if row is None:
        return "", None, None
    name = f"{row.subject} ({row.eye} eye)"
    try:
        return name, row.subject, strip_again(row.png, row.outline, row.spectrum, snapshot.model)
    except UnusableImage as refusal:
        return name, None, str(refusal)


def _given(session: Session, snapshot: Snapshot, record: Record) -> tuple[str, str | None, Strip | str | None]:
    eye = record.read(session.model_for(snapshot.model).reader)
    return record.name, record.subject, str(eye) if isinstance(eye, UnusableImage) else eye.strip


def _searched(session: Session, name: str, subject: str | None, strip: Strip, snapshot: Snapshot) -> Outcome | None:
    found = search(snapshot, [make_matcher("default", snapshot.model).probe(strip)], SearchSettings(top=1), subject)
    for best in candidates_in(session, found):
        expected = found.chances * math.exp(-found.strangers.surprise_at(np.array(best.score)))
        return name, strip.spectrum, -math.expm1(-expected), best.subject
    return None
