"""An image and what is known about it."""

import os
import unicodedata
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from irisray.errors import SourceError, UnusableImage
from irisray.eye.photo import ImageLike, Spectrum
from irisray.eye.reader import Eye, Reader
from irisray.locations import S3Path

SPELLINGS = {
    "eye": {"left": "left", "l": "left", "right": "right", "r": "right", "unknown": "unknown"},
    "spectrum": {"nir": "nir", "vis": "vis"},
}
LONGEST_LABEL = 500  # Characters. PostgreSQL can index no more.
LABELS = ("subject", "eye", "spectrum", "fold", "capture", "probe_id")


@dataclass(frozen=True)
class Record:
    """Labels that weren't given are None."""

    name: str  # The path as the user spelled it.
    image: ImageLike = field(repr=False)
    subject: str | None = None
    eye: str | None = None
    spectrum: Spectrum | None = None
    fold: str | None = None
    capture: str | None = None  # Shared by images that were taken at one instant.
    probe_id: str | None = None  # Shared by images that are searched for as one person.
    unwrapped: bool = False  # The image is a ready-made strip, not a photo.
    part: int | None = None  # Which image of an ISO record that holds several.

    def read(self, reader: Reader) -> Eye | UnusableImage:
        """The eye, or why there is none."""
        try:
            return (
                reader.strip(self.image, self.spectrum)
                if self.unwrapped
                else reader.eye(self.image, self.spectrum, self.part)
            )
        except UnusableImage as refusal:
            return refusal

    @property
    def place(self) -> str | int:
        """Equal for two records of one file, however its path was spelled."""
        if isinstance(self.image, bytes | np.ndarray):
            return id(self)
        file = str(self.image) if isinstance(self.image, S3Path) else os.path.normpath(Path(self.image).absolute())
        return file if self.part is None else f"{file}#{self.part + 1}"

    @property
    def labels(self) -> tuple[str | None, ...]:
        return tuple(getattr(self, kind) for kind in LABELS)

    @property
    def identity(self) -> tuple[str, str]:
        """The subject and the eye. Work that needs them is refused if there is no subject."""
        if self.subject is None:
            raise SourceError(
                f"{self.name} has no subject: list it in a manifest that has a subject column, "
                "enrol it with --subject, or move it out of the set's folder"
            )
        return self.subject, self.eye or "unknown"


def clean_label(kind: str, text: str | None) -> str | None:
    """A label in its one spelling, or None if it is blank."""
    if text is None or not (text := str(text).strip()):
        return None
    if any(unicodedata.category(letter) == "Cs" for letter in text):
        raise SourceError(f"{kind} {text!a} is not UTF-8 text")
    if "\0" in text or len(text) > LONGEST_LABEL:
        raise SourceError(f"{kind} {text[:40]!a} has a NUL character, or is longer than {LONGEST_LABEL}")
    if kind not in SPELLINGS:
        return unicodedata.normalize("NFC", text)  # An accent has two encodings, and they are one name.
    if text.lower() not in SPELLINGS[kind]:
        raise SourceError(f"{kind} must be {' or '.join(dict.fromkeys(SPELLINGS[kind].values()))}, not {text!r}")
    return SPELLINGS[kind][text.lower()]
