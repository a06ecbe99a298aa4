"""Distinct simulated eyes, through the real encoder and kept as templates alone. They are made once, and cached."""

import hashlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from irisray.data.simulator import make_eye, take_strip
from irisray.eye.photo import Spectrum
from irisray.eye.strip import Strip
from irisray.gallery import Gallery
from irisray.gallery.store import Entry
from irisray.locations import cache_home, write
from irisray.matching.matchers import Matcher, bytes_of
from irisray.parallel import in_order
from irisray.results import Progress

SEED = 1234
CHUNK = 2000
GALLERY = "distinct simulated eyes"


def strip_of(person: int, spectrum: Spectrum = "nir") -> Strip:
    return take_strip(make_eye(SEED, person, 0), spectrum, 0)


class Population:
    """Person n is the subject "n", with one NIR image of the left eye."""

    def __init__(self, matcher: Matcher, progress: Progress) -> None:
        self._matcher, self._progress = matcher, progress
        # One eye's code stands for the simulator and the encoder's code, which the fingerprint doesn't cover.
        sample = matcher.templates_of([strip_of(0)])["code"].tobytes()
        key = hashlib.sha256(f"{matcher.model.fingerprint}{matcher.layout}".encode() + sample).hexdigest()[:16]
        self.folder = cache_home() / "bench" / key

    def chunks(self, size: int) -> Iterator[np.ndarray]:
        for start in range(0, size, CHUNK):
            file = self.folder / f"{start}.templates"
            if not file.is_file() or file.stat().st_size != CHUNK * self._matcher.layout.itemsize:
                templates = self._matcher.templates_of(in_order(strip_of, range(start, start + CHUNK)))
                write(file, templates.view(np.uint8).data)
            yield np.fromfile(file, self._matcher.layout)[: size - start]

    def gallery(self, size: int) -> Path:
        """Of the first so many people. One that was left unfinished is finished."""
        folder = self.folder / f"gallery-{size}-{self._matcher.model.checksum}"
        with Gallery(folder, self._matcher.model) as gallery:
            store = gallery.session(create=True).store
            if store.standing().last_id + 1 < size:
                for number, templates in enumerate(self._progress(self.chunks(size), -(-size // CHUNK))):
                    if number * CHUNK > store.standing().last_id:
                        store.add(entries_of(number * CHUNK, templates), generation=1, since=0)
        return folder


def entries_of(first: int, templates: np.ndarray) -> list[Entry]:
    contents = enumerate(bytes_of(templates), first)
    return [Entry(str(person), "left", "nir", hashlib.sha256(one).hexdigest(), one) for person, one in contents]
