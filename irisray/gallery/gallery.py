"""A gallery as users see it."""

import os
import threading
from collections.abc import Iterator, Sequence
from copy import copy
from functools import partial
from operator import attrgetter

from irisray import defaults
from irisray.data.records import Record, clean_label
from irisray.data.sources import Source, collect
from irisray.errors import GalleryError, SettingsError
from irisray.gallery import browsing, calibrate, dedupe, enrolment, identification, tokens
from irisray.gallery.database import Database, Place
from irisray.gallery.session import Session
from irisray.gallery.store import Event
from irisray.gallery.workers import Workers
from irisray.interface import AnyGallery, Probe, SearchSettings, one_persons, paged
from irisray.locations import locate
from irisray.matching.model import GatesLike, ModelLike, load_model
from irisray.parallel import in_order
from irisray.results import (
    AuditLine,
    Calibrated,
    Check,
    Duplicate,
    Enrolment,
    GalleryInfo,
    Identification,
    Person,
    Progress,
    Token,
    unwatched,
)


class Gallery(AnyGallery):
    """A folder or a PostgreSQL URL, which the first enrolment fills. Threads and processes can share it."""

    def __init__(
        self,
        place: Place,
        model: ModelLike = None,
        *,
        segmenter: str | None = None,
        gates: GatesLike = None,
        actor: str | None = None,
    ) -> None:
        """A gallery keeps the model and segmenter that it is created with, and refuses any with other templates.

        It keeps its first gates too. Those given here later apply to this object's calls alone. The audit log names
        `actor`, or else this process's user.
        """
        self.database = Database(place)
        self._wanted = None if model is None and segmenter is None else load_model(model, segmenter)
        self._gates, self._actor = gates, clean_label("actor", actor)
        self._lock = threading.Lock()
        self._session: Session | None = None

    def close(self) -> None:
        """Release the database and the templates. The next call opens them again."""
        with self._lock:
            self.database.close()
            self._session = None

    def session(self, create: bool = False) -> Session:
        with self._lock:
            self._session = self._session or Session(self.database, self._wanted, self._gates, self._actor, create)
            return self._session

    def acting(self, actor: str, workers: Workers) -> "Gallery":
        """The same open gallery, as one caller of the service has it."""
        other = copy(self)
        other._session = self.session().acting(actor, workers)
        return other

    def enroll_each(self, records: list[Record], check: bool = True, since: int | None = None) -> Iterator[Enrolment]:
        """Whoever is deleted after it began, or after change `since`, stays deleted, even if it is resumed."""
        check = one_persons(records) and check
        resumable = since is None and len(records) > enrolment.IMAGES_PER_COMMIT
        if resumable or self._session or self.database.exists():
            session, key = self.session(create=True), enrolment.run_key(records)
            model, workers = session.model()[1], session.workers
            if since is None:
                since = session.store.begin_run(key) if resumable else session.store.standing().change
        else:
            model, workers = load_model(self._wanted, gates=self._gates), Workers()
        enroll = partial(enrolment.enroll_each, partial(self.session, create=True), workers, model, since or 0, check)
        if resumable:
            yield from enrolment.with_repeats(session.store, records, enroll)
            session.store.end_run(key)
        else:
            yield from enroll(records)

    def identify_each(self, probes: list[Probe], settings: SearchSettings) -> Iterator[Identification]:
        return identification.identify_each(self.session(), probes, settings)

    def info(self) -> GalleryInfo:
        subjects, eyes, templates, uncropped = self.session().store.counts()
        return GalleryInfo(subjects, eyes, templates, self.session().model()[1].fingerprint, uncropped)

    def delete(self, *subjects: str) -> int:
        session = self.session()
        count = session.store.delete([clean_label("subject", subject) or "" for subject in subjects])
        session.snapshots.sweep()
        if not self.database.scrub():
            raise GalleryError(
                "they are deleted, but a long read such as a backup keeps their rows in the journal: "
                "run `irisray gallery check` when it has ended"
            )
        return count

    def check(self) -> Check:
        """Read everything, list what is damaged, and rebuild any cache that is."""
        from irisray.gallery.check import check

        return check(self.session())

    def backup(self, place: Place) -> None:
        """Copy it, as it is at one moment, to a new folder or an empty database. The copy is a gallery."""
        from irisray.gallery.transfer import back_up

        with Gallery(place) as target:
            back_up(self.session().store, target.database)

    def export(self, file: str | os.PathLike[str], *, crops: bool = True) -> int:
        """Write every entry to Parquet, and return how many."""
        from irisray.gallery.transfer import export_entries

        return export_entries(self.session().store, locate(file), crops)

    def import_(self, file: str | os.PathLike[str]) -> list[Enrolment]:
        """Add an export's entries, and say what became of each."""
        return list(self.import_each(file))

    def import_each(self, file: str | os.PathLike[str]) -> Iterator[Enrolment]:
        from irisray.gallery.transfer import import_entries

        return import_entries(partial(self.session, create=True), locate(file))

    def upgrade(self, model: ModelLike = None, *, segmenter: str | None = None, progress: Progress = unwatched) -> None:
        """Move to this model, or to the one that ships with irisray. If it is stopped, call it again."""
        from irisray.gallery.upgrade import ENTRIES_PER_COMMIT, upgrade_each

        commits = -(-self.session().store.size() // ENTRIES_PER_COMMIT)
        for _ in progress(upgrade_each(self.session(), load_model(model, segmenter)), commits):
            pass
        self._wanted = None
        self.close()

    def dedupe(
        self, false_matches: float = defaults.FALSE_MATCHES, *, progress: Progress = unwatched
    ) -> list[Duplicate]:
        """Eyes that are enrolled under two subjects. Over all pairs, at most about `false_matches` are strangers."""
        session = self.session()
        parts = dedupe.parts_of(session, false_matches)
        session.store.log([Event("dedupe", "begun")])
        found = progress(in_order(partial(dedupe.duplicates_among, session, false_matches), parts), len(parts))
        return dedupe.merged(one for part in found for one in part)

    def calibrate(
        self, source: Source | None = None, *, searches: int = defaults.SEARCHES, progress: Progress = unwatched
    ) -> list[Calibrated]:
        """Measure the FPIR on these images, or on `searches` of the gallery's own, and from now on keep to it.

        An image with no subject must be of someone who is not enrolled.
        """
        if searches < 1:
            raise SettingsError(f"searches must be at least 1, not {searches}")
        return calibrate.calibrate(self.session(), None if source is None else collect(source), searches, progress)

    def people(self, like: str = "") -> Iterator[Person]:
        return paged(partial(browsing.people, self.session().store, like), "", attrgetter("subject"))

    def person(self, subject: str) -> Person:
        return browsing.person(self.session().store, subject)

    def crop(self, image: int) -> bytes:
        return bytes(browsing.crop(self.session().store, image).png)

    def audit(self, subject: str | None = None) -> Iterator[AuditLine]:
        return paged(partial(browsing.audit_lines, self.session().store, subject), 0, attrgetter("id"))

    def create_token(self, name: str, rights: Sequence[str], per_minute: int = defaults.PER_MINUTE) -> Token:
        return tokens.create(self.session().store, name, rights, per_minute)

    def tokens(self) -> list[Token]:
        return tokens.listed(self.session().store)

    def revoke_token(self, name: str) -> None:
        tokens.revoke(self.session().store, name)
