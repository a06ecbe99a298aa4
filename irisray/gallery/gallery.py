"""A gallery as users see it: enrol, identify, count and delete."""

import json
import os
import threading
from collections.abc import Iterator
from dataclasses import asdict, replace
from itertools import islice
from pathlib import Path

from irisray import defaults
from irisray.data.records import Record, clean_label
from irisray.data.sources import Source, collect
from irisray.errors import ModelError, UnusableImage
from irisray.eye.pictures import encode
from irisray.gallery.search import Searcher, SearchSettings
from irisray.gallery.store import FILE, Entry, Label, Store
from irisray.matching.model import GatesLike, Model, ModelLike, load_model
from irisray.matching.templates import Freedom, Probe, make_template
from irisray.matching.threshold import BASIS
from irisray.parallel import in_order
from irisray.results import Enrolment, GalleryInfo, Identification

IMAGES_PER_COMMIT = 64


class Gallery:
    """A folder of enrolled eyes, which the first enrolment creates. Threads and processes can share it."""

    def __init__(
        self,
        path: str | os.PathLike[str],
        model: ModelLike = None,
        *,
        segmenter: str | None = None,
        gates: GatesLike = None,
    ) -> None:
        """A gallery keeps the model and segmenter that it is created with, and refuses any other.

        It keeps its first gates too. Those given here later apply to this object's calls alone.
        """
        self.path = Path(path)
        self._wanted = None if model is None and segmenter is None else load_model(model, segmenter)
        self._gates = gates
        self._model: Model | None = None
        self._lock = threading.RLock()
        self._store: Store | None = None
        self._searcher: Searcher | None = None
        self._seen = 0

    def __enter__(self) -> "Gallery":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Release the database and the templates. The next call opens them again."""
        with self._lock:
            if self._store:
                self._store.close()
            self._store = self._searcher = self._model = None

    def enroll(
        self, source: Source, *, subject: str | None = None, eye: str | None = None, spectrum: str | None = None
    ) -> list[Enrolment]:
        """Add each usable image once, and say what became of every image."""
        return list(self.enroll_each(collect(source, subject, eye, spectrum)))

    def enroll_each(self, records: list[Record]) -> Iterator[Enrolment]:
        """Results come in order, each only after its image is safely on disk."""
        labelled = [(record, record.identity) for record in records]
        model = load_model(self._wanted, gates=self._gates)
        if (self.path / FILE).exists():
            self._open(create_with=model)  # The file is still empty if its creation was cut short.
            model = self._gated()
        prepared = in_order(lambda pair: _prepare(*pair, model), labelled)
        while batch := list(islice(prepared, IMAGES_PER_COMMIT)):
            entries = [entry for _, entry in batch if entry]
            owners = iter(self._open(create_with=model, expected=model).add(entries) if entries else ())
            yield from (_settled(result, next(owners)) if entry else result for result, entry in batch)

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
    ) -> list[Identification]:
        """Search for each image. A stranger gets a match in at most about `fpir` of searches."""
        settings = SearchSettings(fpir, top, exact, shortlist, Freedom(max_rotation, mirror))
        return list(self.identify_each(collect(source, spectrum=spectrum), settings))

    def identify_each(self, records: list[Record], settings: SearchSettings) -> Iterator[Identification]:
        """Results come in order. Each search sees every enrolment and deletion that was finished before it."""
        model = self._gated()

        def identify(record: Record) -> Identification:
            eye = record.read(model.reader)
            if isinstance(eye, UnusableImage):
                return Identification(record.name, "unusable", str(eye), settings.fpir)
            probe = Probe(eye.strip, model, settings.freedom)
            with self._lock:
                found = self._caught_up().search(probe, settings)
            matched = found.candidates and found.candidates[0].score > found.threshold
            reason = "no enrolled eye scored above the threshold" if found.candidates else "the gallery is empty"
            return Identification(
                record.name,
                "match" if matched else "no_match",
                None if matched else reason,
                settings.fpir,
                eye.strip.spectrum,
                eye.spectrum_assumed,
                basis=BASIS,
                **vars(found),
            )

        return in_order(identify, records)

    def info(self) -> GalleryInfo:
        store = self._open()
        return GalleryInfo(*store.counts(), store.model.fingerprint)

    def delete(self, *subjects: str) -> int:
        """Remove these people's crops and templates, and return how many. One unknown subject refuses the call."""
        return self._open().delete([clean_label("subject", subject) or "" for subject in subjects])

    def _open(self, create_with: Model | None = None, expected: Model | None = None) -> Store:
        with self._lock:
            store = self._store = self._store or Store(self.path, create_with)
        wanted = expected or self._wanted
        if wanted and wanted.fingerprint != store.model.fingerprint:
            raise ModelError(
                f"{self.path} was enrolled with model {store.model.fingerprint}, whose templates can't be compared "
                f"with those of {wanted.fingerprint}: leave out the model, or enrol into a new gallery"
            )
        return store

    def _gated(self) -> Model:
        with self._lock:
            self._model = self._model or self._open().model.with_gates(self._gates)
            return self._model

    def _caught_up(self) -> Searcher:
        store = self._open()
        # If reading fails half-way, the next search starts afresh.
        searcher, self._searcher = self._searcher, None
        with store.changes_since(0 if searcher is None else self._seen) as changes:
            if searcher is None or changes.start_again:
                searcher = Searcher(store.model)
            for chunk in changes.chunks:
                searcher.add(chunk)
        self._searcher, self._seen = searcher, changes.change
        return searcher


def _prepare(record: Record, label: Label, model: Model) -> tuple[Enrolment, Entry | None]:
    eye = record.read(model.reader)
    if isinstance(eye, UnusableImage):
        return Enrolment(record.name, *label, "unusable", str(eye)), None
    spectrum, inside = eye.strip.spectrum, eye.crop_outline
    outline = json.dumps(inside and {"pupil": asdict(inside.pupil), "iris": asdict(inside.iris)})
    entry = Entry(label, spectrum, eye.digest, make_template(eye.strip, model), encode(eye.crop), outline)
    return Enrolment(record.name, *label, "enrolled", None, spectrum, eye.spectrum_assumed), entry


def _settled(result: Enrolment, owner: Label | None) -> Enrolment:
    """The result, given whose picture it already was."""
    if owner is None:
        return result
    if owner == (result.subject, result.eye):
        return replace(result, status="already_enrolled", spectrum=None, spectrum_assumed=None)
    return replace(
        result, status="unusable", reason=f"this picture is already enrolled as {owner[0]!r} ({owner[1]} eye)"
    )
