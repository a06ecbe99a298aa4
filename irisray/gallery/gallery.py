"""A gallery as users see it."""

import os
import threading
from collections.abc import Iterator
from functools import partial

from sqlalchemy import select

from irisray import defaults
from irisray.data.records import Record, clean_label
from irisray.data.sources import Source, collect
from irisray.errors import GalleryError, SettingsError
from irisray.gallery import calibrate, dedupe, enrolment, identification, schema
from irisray.gallery.database import Database, Place
from irisray.gallery.search import SearchSettings
from irisray.gallery.session import Session
from irisray.gallery.store import Event
from irisray.locations import locate
from irisray.matching.freedom import Freedom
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
    Progress,
    unwatched,
)


class Gallery:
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

    def __enter__(self) -> "Gallery":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Release the database and the templates. The next call opens them again."""
        with self._lock:
            self.database.close()
            self._session = None

    def session(self, create: bool = False) -> Session:
        with self._lock:
            self._session = self._session or Session(self.database, self._wanted, self._gates, self._actor, create)
            return self._session

    def enroll(
        self,
        source: Source,
        *,
        subject: str | None = None,
        eye: str | None = None,
        spectrum: str | None = None,
        check: bool = True,
    ) -> list[Enrolment]:
        """Add each usable image once, and say what became of every image.

        If all are one person's, `check` refuses an eye that is already someone else's. After enrolling many, `dedupe`.
        """
        return list(self.enroll_each(collect(source, subject, eye, spectrum), check))

    def enroll_each(self, records: list[Record], check: bool = True, since: int | None = None) -> Iterator[Enrolment]:
        """Results come in order, each only after its image is safely on disk.

        Whoever is deleted after it began, or after change `since`, stays deleted, even if it is resumed.
        """
        check = len({record.identity[0] for record in records}) == 1 and check
        resumable = since is None and len(records) > enrolment.IMAGES_PER_COMMIT
        if resumable or self._session or self.database.exists():
            session, key = self.session(create=True), enrolment.run_key(records)
            model = session.model()[1]
            if since is None:
                since = session.store.begin_run(key) if resumable else session.store.standing().change
        else:
            model = load_model(self._wanted, gates=self._gates)
        yield from enrolment.enroll_each(partial(self.session, create=True), model, records, since or 0, check)
        if resumable:
            session.store.end_run(key)

    def identify(
        self,
        source: Source,
        *,
        spectrum: str | None = None,
        fpir: float = defaults.FPIR,
        top: int = defaults.TOP,
        exact: bool = False,
        shortlist: float | None = None,
        max_rotation: float = defaults.ROTATION,
        mirror: bool = False,
        together: bool = False,
    ) -> list[Identification]:
        """Search for each image. A stranger gets a match in at most about `fpir` of searches.

        Images with one `probe_id`, or with `together` all of them, are one person's and get one answer.
        """
        settings = SearchSettings(fpir, top, exact, shortlist, Freedom(max_rotation, mirror))
        people = identification.people_in(collect(source, spectrum=spectrum), together)
        return list(identification.identify_each(self.session(), people, settings))

    def info(self) -> GalleryInfo:
        subjects, eyes, templates, uncropped = self.session().store.counts()
        return GalleryInfo(subjects, eyes, templates, self.session().model()[1].fingerprint, uncropped)

    def delete(self, *subjects: str) -> int:
        """Remove these people's crops and templates, and return how many. One unknown subject refuses the call."""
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

        with Gallery(place) as copy:
            back_up(self.session().store, copy.database)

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

        commits = -(-self.session().store.counts()[2] // ENTRIES_PER_COMMIT)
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

    def audit(self, subject: str | None = None) -> Iterator[AuditLine]:
        """The log, oldest first: all of it, or what concerns one subject, even a deleted one."""
        from irisray.gallery.transfer import streamed

        store, log, name = self.session().store, schema.audit, clean_label("subject", subject)
        lines = select(log.c.time, log.c.actor, log.c.action, log.c.outcome, log.c.mark).order_by(log.c.id)
        with self.database.reading() as connection:
            for rows in streamed(
                connection, lines if subject is None else lines.where(log.c.mark == store.mark(name or ""))
            ):
                yield from (AuditLine(*row) for row in rows)
