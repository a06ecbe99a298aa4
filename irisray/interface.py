"""What a gallery offers, whether it is opened directly or reached through the service."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self, TypeVar

from irisray import defaults
from irisray.data.records import Record
from irisray.data.sources import Source, collect
from irisray.errors import SettingsError, SourceError
from irisray.matching.freedom import Freedom
from irisray.results import AuditLine, Enrolment, GalleryInfo, Identification, Person, Token
from irisray.settings import check_rate

SMALL_GALLERY = 1000  # Up to this many templates, all are compared.
LEAST_SHORTLIST, SHORTLIST_SHARE = 128, 0.0002
MOST_CANDIDATES = 10_000
MOST_IMAGES = 32  # Of one person in one search.
MOST_BODY_BYTES = 100_000_000  # Of a request to the service.
PAGE = 1000  # People or lines of the audit log, at most.
Probe = list[Record]  # One person's images.
Item = TypeVar("Item")
Key = TypeVar("Key")


@dataclass(frozen=True)
class SearchSettings:
    """`shortlist` forces one of that many templates, or below 1 of that share of the gallery."""

    fpir: float = defaults.FPIR
    top: int = defaults.TOP
    exact: bool = False
    shortlist: float | None = None
    freedom: Freedom = field(default_factory=Freedom)

    def __post_init__(self) -> None:
        check_rate("fpir", self.fpir)
        if not 1 <= self.top <= MOST_CANDIDATES:
            raise SettingsError(f"top must be at least 1 and at most {MOST_CANDIDATES}, not {self.top}")
        if self.shortlist is not None and (self.exact or not 0 < self.shortlist < math.inf):
            raise SettingsError("shortlist must be a positive count or share, and can't go with exact")

    def to_compare(self, size: int) -> int:
        """How many of a gallery's templates get the full comparison."""
        if self.shortlist is not None:
            return min(size, max(1, int(self.shortlist * size if self.shortlist < 1 else self.shortlist)))
        if self.exact or size <= SMALL_GALLERY:
            return size
        return min(size, max(LEAST_SHORTLIST, int(SHORTLIST_SHARE * size), 4 * self.top))


def probes_in(records: list[Record], together: bool = False) -> list[Probe]:
    """Images that share a `probe_id` are one person's, and stand where the first of them does."""
    probes: dict[object, Probe] = {}
    for number, record in enumerate(records):
        record = replace(record, probe_id=records[0].name) if together else record
        probes.setdefault(record.probe_id or number, []).append(record)
    for name, images in probes.items():
        if len(images) > MOST_IMAGES:
            raise SourceError(f"probe {name!r} has {len(images)} images, and one search takes at most {MOST_IMAGES}")
    return list(probes.values())


def unanswered(probe: Probe, refusals: Mapping[int, str], fpir: float) -> Identification:
    """The answer if no image is usable, from why those at some places aren't."""
    named = {probe[place].name: refusals[place] for place in sorted(refusals)}
    reason = "; ".join(f"{name}: {why}" if probe[0].probe_id else why for name, why in named.items())
    return Identification(probe[0].probe_id or probe[0].name, "unusable", reason, fpir, unusable=named)


def one_persons(records: list[Record]) -> bool:
    """A record with no subject is refused."""
    return len({record.identity[0] for record in records}) == 1


def paged(page: Callable[[Key], list[Item]], after: Key, key: Callable[[Item], Key]) -> Iterator[Item]:
    """Every item, from a call that gives some of those after a key."""
    while items := page(after):
        yield from items
        after = key(items[-1])


class AnyGallery(ABC):
    """Threads can share one."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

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
        return list(self.identify_each(probes_in(collect(source, spectrum=spectrum), together), settings))

    @abstractmethod
    def enroll_each(self, records: list[Record], check: bool = True) -> Iterator[Enrolment]:
        """Results come in order, each only after its image is safely on disk."""

    @abstractmethod
    def identify_each(self, probes: list[Probe], settings: SearchSettings) -> Iterator[Identification]:
        """Results come in order, each only after the audit log has it."""

    @abstractmethod
    def info(self) -> GalleryInfo:
        """Count the people, eyes and templates."""

    @abstractmethod
    def people(self, like: str = "") -> Iterator[Person]:
        """Everyone whose subject holds this text, in the order of their subjects."""

    @abstractmethod
    def person(self, subject: str) -> Person:
        """Raises `NotFound` if they aren't enrolled."""

    @abstractmethod
    def crop(self, image: int) -> bytes:
        """The stored crop of one of a person's `images`, by its `id`, as PNG."""

    @abstractmethod
    def delete(self, *subjects: str) -> int:
        """Remove these people's crops and templates, and return how many. One unknown subject refuses the call."""

    @abstractmethod
    def audit(self, subject: str | None = None) -> Iterator[AuditLine]:
        """The log, oldest first: all of it, or what concerns one subject, even a deleted one."""

    @abstractmethod
    def create_token(self, name: str, rights: Sequence[str], per_minute: int = defaults.PER_MINUTE) -> Token:
        """For a caller of the service. Only this answer has its `secret`."""

    @abstractmethod
    def tokens(self) -> list[Token]:
        """Revoked ones too."""

    @abstractmethod
    def revoke_token(self, name: str) -> None:
        """From its next request on. The name is never given again, so the audit log stays unambiguous."""

    @abstractmethod
    def close(self) -> None:
        """Release connections and memory."""
