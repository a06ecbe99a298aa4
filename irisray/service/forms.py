"""What requests may hold. An unknown parameter is refused, since a misspelt `fpir` would quietly raise the risk."""

from dataclasses import replace
from typing import Annotated, Literal

from fastapi import UploadFile
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError
from starlette.formparsers import MultiPartParser

from irisray import defaults
from irisray.data.records import LONGEST_LABEL, Record
from irisray.data.sources import collect, images_in
from irisray.errors import SourceError
from irisray.eye.photo import Spectrum
from irisray.gallery import tokens
from irisray.interface import MOST_BODY_BYTES, MOST_CANDIDATES, MOST_IMAGES, PAGE, SearchSettings
from irisray.matching.freedom import Freedom

MultiPartParser.spool_max_size = MOST_BODY_BYTES  # So that no upload touches the disk.

Subject = Annotated[str, Field(min_length=1, max_length=LONGEST_LABEL)]
Rate = Annotated[float, Field(ge=1e-12, le=0.5)]
Id = Annotated[int, Field(ge=0, le=2**53)]
Eye = Literal["left", "right", "unknown"]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Labels(Strict):
    eye: Eye | None = None
    spectrum: Spectrum | None = None
    unwrapped: bool = False  # It is a ready-made strip.


LABELS = TypeAdapter(list[Labels])


class Upload(Strict):
    image: list[UploadFile] = Field(min_length=1, max_length=MOST_IMAGES)
    labels: str | None = Field(None, description="A JSON array with each image's `eye`, `spectrum` and `unwrapped`.")

    async def records(self, spectrum: str | None, subject: str | None = None, eye: str | None = None) -> list[Record]:
        """A file's name is only ever shown. Its content alone is read."""
        try:
            labels = [Labels()] * len(self.image) if self.labels is None else LABELS.validate_json(self.labels)
        except ValidationError as error:
            raise RequestValidationError([one | {"loc": ("labels", *one["loc"])} for one in error.errors()]) from None
        if len(labels) != len(self.image):
            raise SourceError(f"there are {len(self.image)} images, and labels for {len(labels)}")
        records: list[Record] = []
        for number, (file, own) in enumerate(zip(self.image, labels, strict=True), 1):
            record = Record(file.filename or f"image {number}", await file.read(), **own.model_dump())
            for one in images_in(record):
                taken = any(one.name == other.name for other in records)
                records.append(replace(one, name=f"{one.name} (image {number})") if taken else one)
                if len(records) > MOST_IMAGES:
                    raise SourceError(f"a request takes at most {MOST_IMAGES} images")
        return collect(records, subject, eye, spectrum)


class Reading(Strict):
    spectrum: Spectrum | None = Field(None, description="Otherwise colour is taken for vis, and grey for nir.")


class Comparing(Reading):
    max_rotation: float = Field(defaults.ROTATION, ge=defaults.ROTATION, le=180, description="Degrees each way.")
    mirror: bool = False

    @property
    def freedom(self) -> Freedom:
        return Freedom(self.max_rotation, self.mirror)


class Searching(Comparing):
    fpir: Rate = Field(defaults.FPIR, description="The share of strangers' searches that may end in a match.")
    top: int = Field(defaults.TOP, ge=1, le=MOST_CANDIDATES)
    exact: bool = False
    shortlist: float | None = Field(None, gt=0)

    @property
    def settings(self) -> SearchSettings:
        return SearchSettings(self.fpir, self.top, self.exact, self.shortlist, self.freedom)


class Identifying(Searching):
    together: bool = Field(False, description="Confirms that several images are one person's.")


class Verifying(Comparing):
    fmr: Rate = defaults.FMR


class Inspecting(Reading):
    pictures: bool = Field(False, description="Also draw the boundaries, the mask and the strip.")


class Explaining(Reading):
    enrolled: Id = Field(description="A candidate's `image`.")


class Enrolling(Reading):
    subject: Subject
    eye: Eye | None = None
    check: bool = Field(True, description="Refuse an eye that is someone else's.")


class OnePerson(Strict):
    subject: Subject


class SomePeople(Strict):
    subject: list[Subject] = Field(min_length=1)


class Page(Strict):
    limit: int = Field(100, ge=1, le=PAGE)


class PeoplePage(Page):
    like: str = Field("", max_length=LONGEST_LABEL, description="Text that a subject must hold.")
    after: str = Field("", max_length=LONGEST_LABEL, description="The last subject of the page before.")


class AuditPage(Page):
    subject: Subject | None = None
    after: Id = Field(0, description="The last id of the page before.")


class NewToken(Strict):
    model_config = ConfigDict(strict=True)
    name: str = Field(pattern=f"^{tokens.NAME}$")
    rights: list[Literal["search", "view", "enroll", "admin"]]
    per_minute: int = Field(defaults.PER_MINUTE, ge=1, le=tokens.MOST_PER_MINUTE)
