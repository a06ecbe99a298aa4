"""From images to decisions."""

from collections.abc import Iterator
from dataclasses import replace

from irisray.data.records import Record
from irisray.errors import SourceError, UnusableImage
from irisray.eye.reader import Eye
from irisray.gallery.search import Found, SearchSettings, search
from irisray.gallery.session import Session
from irisray.gallery.snapshot import Snapshot
from irisray.gallery.store import Event
from irisray.matching.freedom import Freedom
from irisray.matching.matchers import make_matcher
from irisray.matching.threshold import BASIS
from irisray.parallel import batches, in_order
from irisray.results import Candidate, Identification

MOST_IMAGES = 32  # Of one person in one search.
SEARCHES_PER_COMMIT = 32
Person = list[Record]


def people_in(records: list[Record], together: bool = False) -> list[Person]:
    """Images that share a `probe_id` are one person's, and stand where the first of them does."""
    people: dict[object, list[Record]] = {}
    for number, record in enumerate(records):
        record = replace(record, probe_id=records[0].name) if together else record
        people.setdefault(record.probe_id or number, []).append(record)
    for name, images in people.items():
        if len(images) > MOST_IMAGES:
            raise SourceError(f"probe {name!r} has {len(images)} images, and one search takes at most {MOST_IMAGES}")
    return list(people.values())


def identify_each(session: Session, people: list[Person], settings: SearchSettings) -> Iterator[Identification]:
    """Results come in order, each after the audit log has it."""

    def identify(person: Person) -> Identification:
        return session.snapshots.run(lambda snapshot: _identify(session, snapshot, person, settings))

    for results in batches(in_order(identify, people), SEARCHES_PER_COMMIT):
        matches = (one.candidates[0].subject if one.decision == "match" else None for one in results)
        session.store.log(Event("search", one.decision, subject) for one, subject in zip(results, matches, strict=True))
        yield from results


def candidates_in(session: Session, found: Found) -> tuple[Candidate, ...]:
    """Without anyone who was deleted while the search ran."""
    labels = session.store.labels(found.ids)
    return tuple(
        Candidate(*labels[one], score) for one, score in zip(found.ids, found.scores, strict=True) if one in labels
    )


def _identify(session: Session, snapshot: Snapshot, person: Person, settings: SearchSettings) -> Identification:
    model, name = session.model_for(snapshot.model), person[0].probe_id or person[0].name
    read = [record.read(model.reader) for record in person]
    eyes = [eye for eye in read if isinstance(eye, Eye)]
    if len(eyes) > 1:  # A digest reads every pixel, and a lone picture can't be a repeat.
        eyes = list({eye.digest: eye for eye in eyes}.values())
    refusals = {one.name: str(eye) for one, eye in zip(person, read, strict=True) if isinstance(eye, UnusableImage)}
    result = Identification(name, "unusable", None, settings.fpir, unusable=refusals)
    if not eyes:
        several = person[0].probe_id is not None
        return replace(result, reason="; ".join(f"{one}: {why}" if several else why for one, why in refusals.items()))

    matcher = make_matcher("default", model, settings.freedom)
    found = search(snapshot, [matcher.probe(eye.strip) for eye in eyes], settings)
    promise, basis, spectrum = settings.fpir, BASIS, eyes[0].strip.spectrum
    if calibration := snapshot.calibrations.get(spectrum):
        promise, basis = calibration.promise_for(settings.fpir, len(snapshot))
        as_measured = len(eyes) == 1 and settings.freedom == Freedom() and model.scores_as(snapshot.model)
        basis = basis if as_measured else BASIS
    candidates, threshold = candidates_in(session, found), found.threshold(promise)
    matched = candidates and candidates[0].score > threshold
    reason = "no enrolled eye scored above the threshold" if candidates else "the gallery is empty"
    return replace(
        result,
        decision="match" if matched else "no_match",
        reason=None if matched else reason,
        spectrum=spectrum,
        spectrum_assumed=eyes[0].spectrum_assumed,
        threshold=threshold,
        basis=basis,
        compared=found.compared,
        candidates=candidates,
        images=len(eyes),
    )
