"""From images to decisions."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from irisray.errors import UnusableImage
from irisray.gallery.reading import Reading
from irisray.gallery.search import Found
from irisray.gallery.session import Session
from irisray.gallery.store import Event
from irisray.interface import Probe, SearchSettings, unanswered
from irisray.matching.freedom import Freedom
from irisray.matching.model import Model
from irisray.matching.threshold import BASIS
from irisray.parallel import batches, in_order
from irisray.results import Candidate, Identification

SEARCHES_PER_COMMIT = 32


def identify_each(session: Session, probes: list[Probe], settings: SearchSettings) -> Iterator[Identification]:
    """Results come in order, each after the audit log has it."""

    def identify(probe: Probe) -> Identification:
        return session.with_model(partial(_identify, session, probe, settings))

    for results in batches(in_order(identify, probes), SEARCHES_PER_COMMIT):
        matches = (one.candidates[0].subject if one.decision == "match" else None for one in results)
        session.store.log(Event("search", one.decision, subject) for one, subject in zip(results, matches, strict=True))
        yield from results


def candidates_in(session: Session, found: Found) -> tuple[Candidate, ...]:
    """Without anyone who was deleted while the search ran."""
    labels = session.store.labels(found.ids)
    return tuple(
        Candidate(*labels[one], score, one) for one, score in zip(found.ids, found.scores, strict=True) if one in labels
    )


def _identify(session: Session, probe: Probe, settings: SearchSettings, model: Model) -> Identification:
    read = list(session.workers.read(model, probe, settings.freedom, keep=False))
    # A picture that was given twice counts once.
    eyes = list({eye.encoded["elastic"].tobytes(): eye for eye in read if isinstance(eye, Reading)}.values())
    refusals = {place: str(eye) for place, eye in enumerate(read) if isinstance(eye, UnusableImage)}
    result = unanswered(probe, refusals, settings.fpir)
    if not eyes:
        return result

    found = session.workers.find(session, model, [eye.encoded for eye in eyes], settings, None)
    promise, basis = settings.fpir, BASIS
    if calibration := session.store.calibration(eyes[0].spectrum):
        promise, basis = calibration.promise_for(settings.fpir, found.size)
        as_measured = len(eyes) == 1 and settings.freedom == Freedom() and model.scores_as(session.snapshots.model()[1])
        basis = basis if as_measured else BASIS
    candidates, threshold = candidates_in(session, found), found.threshold(promise)
    matched = candidates and candidates[0].score > threshold
    reason = "no enrolled eye scored above the threshold" if candidates else "the gallery is empty"
    return replace(
        result,
        decision="match" if matched else "no_match",
        reason=None if matched else reason,
        spectrum=eyes[0].spectrum,
        spectrum_assumed=eyes[0].spectrum_assumed,
        threshold=threshold,
        basis=basis,
        compared=found.compared,
        candidates=candidates,
        images=len(eyes),
    )
