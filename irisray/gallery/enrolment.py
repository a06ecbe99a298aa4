"""From images to entries."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

from irisray.data.records import Record
from irisray.errors import UnusableImage
from irisray.eye.pictures import encode
from irisray.eye.strip import Strip
from irisray.gallery.crops import outline_text
from irisray.gallery.identification import candidates_in
from irisray.gallery.search import SearchSettings, search
from irisray.gallery.session import Session
from irisray.gallery.snapshot import Snapshot
from irisray.gallery.store import Entry, Event, Fate, Superseded
from irisray.matching.features import Grain
from irisray.matching.matchers import bytes_of, make_matcher
from irisray.matching.model import Model
from irisray.parallel import batches, in_order
from irisray.results import Enrolment

IMAGES_PER_COMMIT = 64
CHECK = SearchSettings(fpir=0.0001, top=1)


@dataclass(frozen=True)
class Read:
    """A usable image, whose entry still lacks its template."""

    entry: Entry
    strip: Strip
    grain: Grain


def run_key(records: list[Record]) -> str:
    """Equal for a command and its repetition."""
    digest = hashlib.sha256()
    for record in records:
        digest.update(ascii((record.name, record.labels)).encode())
    return digest.hexdigest()


def enroll_each(
    session: Callable[[], Session], model: Model, records: list[Record], since: int, check: bool
) -> Iterator[Enrolment]:
    """Results come in order, each only after its image is safely on disk.

    `session` is called when there is something to store, since it may create the gallery. People who were deleted after
    change `since` stay deleted. With `check`, an eye that is someone else's is refused.
    """
    done = 0
    while done < len(records):
        try:
            for batch in batches(in_order(partial(_read, model), records[done:]), IMAGES_PER_COMMIT):
                yield from _stored(session, model, batch, since, check)
                done += len(batch)
        except Superseded:
            model = session().model()[1]


def settled(result: Enrolment, fate: Fate) -> Enrolment:
    if fate == "added":
        return result
    if fate == (result.subject, result.eye):
        return replace(result, status="already_enrolled", spectrum=None, spectrum_assumed=None)
    if fate == "deleted":
        reason = "this person or picture was deleted, and only a new `enroll` brings them back"
    else:
        reason = f"this picture is already enrolled as {fate[0]!r} ({fate[1]} eye)"
    return replace(result, status="unusable", reason=reason)


def _read(model: Model, record: Record) -> tuple[Enrolment, Read | None]:
    eye = record.read(model.reader)
    if isinstance(eye, UnusableImage):
        return Enrolment(record.name, *record.identity, "unusable", str(eye)), None
    strip = eye.strip
    entry = Entry(*record.identity, strip.spectrum, eye.digest, b"", encode(eye.crop), outline_text(eye.crop_outline))
    result = Enrolment(record.name, *record.identity, "enrolled", None, strip.spectrum, eye.spectrum_assumed)
    return result, Read(entry, strip, Grain.of(strip, model))


def _stored(
    opened: Callable[[], Session], model: Model, batch: list[tuple[Enrolment, Read | None]], since: int, check: bool
) -> list[Enrolment]:
    results, usable = [result for result, _ in batch], {place: one for place, (_, one) in enumerate(batch) if one}
    if not usable:
        return results
    session = opened()
    generation, current = session.model()
    if current.fingerprint != model.fingerprint:
        raise Superseded
    known = session.store.owners([one.entry.digest for one in usable.values()]) if check else {}
    for place, one in list(usable.items()) if check else ():
        if one.entry.digest not in known and (reason := session.snapshots.run(partial(_whose, session, one))):
            results[place] = replace(results[place], status="unusable", reason=reason)
            del usable[place]
    if usable:
        matcher, reads = make_matcher("default", model), list(usable.values())
        templates = matcher.enrol(matcher.encode_all([one.strip for one in reads], [one.grain for one in reads]))
        entries = [replace(one.entry, template=made) for one, made in zip(reads, bytes_of(templates), strict=True)]
        for place, fate in zip(usable, session.store.add(entries, generation, since), strict=True):
            results[place] = settled(results[place], fate)
    return results


def _whose(session: Session, read: Read, snapshot: Snapshot) -> str | None:
    if not len(snapshot):
        return None
    probe = make_matcher("default", session.model_for(snapshot.model)).probe(read.strip)
    found = search(snapshot, [probe], CHECK, without=read.entry.subject)
    for other in candidates_in(session, found):
        if other.score > found.threshold(CHECK.fpir):
            session.store.log([Event("search", "refused an enrolment", other.subject)])
            return f"this eye is already enrolled as {other.subject!r} ({other.eye} eye); --no-check enrols it anyway"
    return None
