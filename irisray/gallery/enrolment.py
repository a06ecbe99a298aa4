"""From images to entries."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import replace

from irisray.data.records import Record
from irisray.errors import UnusableImage
from irisray.eye.photo import load_photo
from irisray.eye.reader import digest_of
from irisray.gallery.identification import candidates_in
from irisray.gallery.reading import Reading
from irisray.gallery.session import Session
from irisray.gallery.store import Entry, Event, Fate, Store, Superseded
from irisray.gallery.workers import Workers
from irisray.interface import SearchSettings
from irisray.matching.model import Model
from irisray.parallel import batches, in_order
from irisray.results import Candidate, Enrolment

IMAGES_PER_COMMIT = 64
CHECK = SearchSettings(fpir=0.0001, top=1)
Batch = list[tuple[Record, Reading | UnusableImage]]


def run_key(records: list[Record]) -> str:
    """Equal for a command and its repetition."""
    digest = hashlib.sha256()
    for record in records:
        digest.update(ascii((record.name, record.labels)).encode())
    return digest.hexdigest()


def enroll_each(
    session: Callable[[], Session], workers: Workers, model: Model, since: int, check: bool, records: list[Record]
) -> Iterator[Enrolment]:
    """Results come in order, each only after its image is safely on disk.

    `session` is called when there is something to store, since it may create the gallery. People who were deleted after
    change `since` stay deleted. With `check`, an eye that is someone else's is refused.
    """
    while records:
        done = 0
        try:
            readings = workers.read(model, records, CHECK.freedom, keep=True)
            for batch in batches(zip(records, readings, strict=True), IMAGES_PER_COMMIT):
                yield from _stored(session, model, batch, since, check)
                done += len(batch)
        except Superseded:
            model = session().model()[1]
        records = records[done:]


def with_repeats(
    store: Store, records: list[Record], enroll: Callable[[list[Record]], Iterator[Enrolment]]
) -> Iterator[Enrolment]:
    """Pictures that are already enrolled are only decoded, and the rest go to `enroll`.

    A repeated command has them all at its start, so looking for them ends at the first batch that has none.
    """
    done = 0
    for batch in batches(zip(records, in_order(_digest, records), strict=True), IMAGES_PER_COMMIT):
        if not (owners := store.owners([digest for _, digest in batch])):
            break
        others = enroll([record for record, digest in batch if digest not in owners])
        for record, digest in batch:
            offered = Enrolment(record.name, *record.identity, "enrolled")
            yield settled(offered, owners[digest]) if digest in owners else next(others)
        done += len(batch)
    yield from enroll(records[done:])


def _digest(record: Record) -> str:
    try:
        return digest_of(load_photo(record.image, record.part))
    except UnusableImage:
        return ""


def settled(result: Enrolment, fate: Fate) -> Enrolment:
    if fate == "added":
        return result
    if fate == (result.subject, result.eye):
        return replace(result, status="already_enrolled", spectrum=None, spectrum_assumed=None)
    if fate == "deleted":
        reason = "this person or picture was deleted, and only a new `enroll` brings them back"
        return replace(result, status="unusable", reason=reason)
    reason = f"this picture is already enrolled as {fate[0]!r} ({fate[1]} eye)"
    return replace(result, status="unusable", reason=reason, enrolled_as=fate[0])


def _stored(opened: Callable[[], Session], model: Model, batch: Batch, since: int, check: bool) -> list[Enrolment]:
    results = [
        Enrolment(record.name, *record.identity, "enrolled", None, one.spectrum, one.spectrum_assumed)
        if isinstance(one, Reading)
        else Enrolment(record.name, *record.identity, "unusable", str(one))
        for record, one in batch
    ]
    usable = {place: one for place, (_, one) in enumerate(batch) if isinstance(one, Reading)}
    if not usable:
        return results
    session = opened()
    generation, current = session.model()
    if current.fingerprint != model.fingerprint:
        raise Superseded
    known = session.store.owners([one.digest for one in usable.values()]) if check else {}
    for place, one in list(usable.items()) if check and session.store.size() else ():
        if one.digest not in known and (other := _whose(session, current, one, results[place].subject)):
            advice = "--no-check, or check=false, enrols it anyway"
            reason = f"this eye is already enrolled as {other.subject!r} ({other.eye} eye); {advice}"
            results[place] = replace(results[place], status="unusable", reason=reason, enrolled_as=other.subject)
            del usable[place]
    entries = [
        Entry(*batch[place][0].identity, one.spectrum, one.digest, one.template, one.png, one.outline)
        for place, one in usable.items()
    ]
    for place, fate in zip(usable, session.store.add(entries, generation, since) if entries else (), strict=True):
        results[place] = settled(results[place], fate)
    return results


def _whose(session: Session, model: Model, reading: Reading, subject: str) -> Candidate | None:
    found = session.workers.find(session, model, [reading.encoded], CHECK, subject)
    for other in candidates_in(session, found):
        if other.score > found.threshold(CHECK.fpir):
            session.store.log([Event("search", "refused an enrolment", other.subject)])
            return other
    return None
