"""What commands and calls answer. `to_dict` gives the object that `--json` prints and HTTP returns."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, Protocol, TypeVar

Decision = Literal["match", "no_match", "unusable"]
Item = TypeVar("Item")


class Progress(Protocol):
    """Passes items through while it shows how many of `total` have gone by."""

    def __call__(self, items: Iterable[Item], total: int) -> Iterable[Item]: ...


def unwatched(items: Iterable[Item], total: int) -> Iterable[Item]:
    return items


@dataclass(frozen=True)
class Result:
    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


@dataclass(frozen=True)
class Candidate(Result):
    """An enrolled eye, with the best score of its images."""

    subject: str
    eye: str
    score: float
    image: int  # That image's id.


@dataclass(frozen=True)
class Identification(Result):
    """A match is always the first candidate. Candidates below the threshold are not evidence of identity."""

    probe: str
    decision: Decision
    reason: str | None
    fpir: float
    spectrum: str | None = None
    spectrum_assumed: bool | None = None
    threshold: float | None = None
    basis: str | None = None
    compared: int = 0  # How many templates had the full comparison.
    candidates: tuple[Candidate, ...] = ()
    images: int = 0  # How many were searched with.
    unusable: dict[str, str] = field(default_factory=dict)  # Why each of the others wasn't.


@dataclass(frozen=True)
class Verification(Result):
    decision: Decision
    reason: str | None
    fmr: float
    score: float | None = None
    threshold: float | None = None
    basis: str | None = None


@dataclass(frozen=True)
class Enrolment(Result):
    path: str
    subject: str
    eye: str
    status: Literal["enrolled", "already_enrolled", "unusable"]
    reason: str | None = None
    spectrum: str | None = None
    spectrum_assumed: bool | None = None
    enrolled_as: str | None = None  # The subject who already has this picture or eye, if it was refused for that.


@dataclass(frozen=True)
class Inspection(Result):
    """Circles are in the upright photo's pixels."""

    path: str
    usable: bool
    reason: str | None = None
    spectrum: str | None = None
    spectrum_assumed: bool | None = None
    pupil: dict[str, float] | None = None
    iris: dict[str, float] | None = None
    quality: dict[str, float] | None = None
    picture: str | None = None  # A `data:` URL, if the service was asked for one.


@dataclass(frozen=True)
class Translation(Result):
    path: str
    picture: str | None
    reason: str | None = None


@dataclass(frozen=True)
class GalleryInfo(Result):
    subjects: int
    eyes: int
    templates: int
    model: str  # Its fingerprint.
    without_crops: int  # Templates that no later model can make again.


@dataclass(frozen=True)
class Check(Result):
    templates: int
    faults: tuple[str, ...]


@dataclass(frozen=True)
class Duplicate(Result):
    """Two enrolled eyes that seem to be one. The score is the elastic comparison's."""

    subject: str
    eye: str
    other_subject: str
    other_eye: str
    score: float
    threshold: float


@dataclass(frozen=True)
class Calibrated(Result):
    """What searches with probes of one spectrum showed."""

    spectrum: str
    searches: int
    templates: int
    rates: list[dict[str, Any]]  # For each promised `fpir`: `matches`, `observed`, `set_at` and `basis`.
    suspects: dict[str, str]  # Probes that are too like a subject to be a stranger's.
    unusable: dict[str, str]


@dataclass(frozen=True)
class EnrolledImage(Result):
    id: int
    eye: str
    spectrum: str
    origin: str  # photo, strip, or template for one that has no crop.


@dataclass(frozen=True)
class Person(Result):
    subject: str
    images: tuple[EnrolledImage, ...]


@dataclass(frozen=True)
class Token(Result):
    name: str
    rights: tuple[str, ...]
    per_minute: int
    created: str
    revoked: str | None
    secret: str | None = field(default=None, repr=False)  # Known only when it is made.


@dataclass(frozen=True)
class AuditLine(Result):
    id: int
    time: str
    actor: str
    action: str
    outcome: str
    mark: str | None  # Stands for the subject that it concerns.
