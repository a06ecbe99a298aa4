"""The routes that take images."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any, Generic, TypeVar

from fastapi import APIRouter, File, Query
from fastapi.responses import JSONResponse

from irisray.data.records import Record
from irisray.errors import SourceError, UnusableImage
from irisray.gallery import Gallery, browsing
from irisray.gallery.store import Event
from irisray.gallery.workers import Answer
from irisray.interface import probes_in
from irisray.matching.pairs import verify_pair
from irisray.results import Enrolment, Identification, Inspection, Result, Verification
from irisray.service import forms
from irisray.service.office import Caller, Enroller, Examiner, Searcher
from irisray.service.pictures import Explanation, explained, inspected
from irisray.service.problems import reply_to

router = APIRouter(tags=["eyes"])
Images = Annotated[forms.Upload, File(media_type="multipart/form-data")]
Item = TypeVar("Item")


@dataclass(frozen=True)
class Results(Result, Generic[Item]):
    results: list[Item]


@router.post("/identify", response_model=Identification)
async def identify(caller: Searcher, form: Images, query: Annotated[forms.Identifying, Query()]) -> JSONResponse:
    """Say whose eye it is. With `together`, several images of one or both eyes get one answer."""
    records = await form.records(query.spectrum)
    if len(records) > 1 and not query.together:
        raise SourceError("for several images, add together=true if they are one person's, or use /v1/identify/batch")
    (result,) = await _searched(caller, records, query, query.together)
    return _reply(result, [result.reason if result.decision == "unusable" else None])


@router.post("/identify/batch", response_model=Results[Identification])
async def identify_batch(caller: Searcher, form: Images, query: Annotated[forms.Searching, Query()]) -> JSONResponse:
    """Search for each image on its own."""
    results = await _searched(caller, await form.records(query.spectrum), query, together=False)
    return _reply(Results(results), [one.reason if one.decision == "unusable" else None for one in results])


@router.post("/verify", response_model=Verification)
async def verify(caller: Searcher, form: Images, query: Annotated[forms.Verifying, Query()]) -> JSONResponse:
    """Say whether two images show the same eye."""
    first, second = _exactly(2, await form.records(query.spectrum))
    work = partial(verify_pair, first, second, fmr=query.fmr, freedom=query.freedom)

    def verified(gallery: Gallery) -> Verification:
        result: Verification = _on_encoder(work, gallery)
        gallery.session().store.log([Event("verify", result.decision)])
        return result

    result = await caller.work(2, verified)
    return _reply(result, [result.reason])


@router.post("/inspect", response_model=Results[Inspection])
async def inspect(caller: Searcher, form: Images, query: Annotated[forms.Inspecting, Query()]) -> JSONResponse:
    """Give each image's boundaries and quality."""
    records = await form.records(query.spectrum)
    results: list[Inspection] = await caller.work(
        len(records), partial(_on_encoder, partial(inspected, records, query.pictures))
    )
    return _reply(Results(results), [one.reason for one in results])


@router.post("/explain")
async def explain(caller: Examiner, form: Images, query: Annotated[forms.Explaining, Query()]) -> Explanation:
    """Line an image up with an enrolled one, and show where they agree."""
    (record,) = _exactly(1, await form.records(query.spectrum))

    def drawn(gallery: Gallery) -> Explanation:
        row = browsing.crop(gallery.session().store, query.enrolled)
        return _on_encoder(partial(explained, record, bytes(row.png), row.outline, row.spectrum), gallery)

    return await caller.work(1, drawn)


@router.post("/enroll", response_model=Results[Enrolment])
async def enroll(caller: Enroller, form: Images, query: Annotated[forms.Enrolling, Query()]) -> JSONResponse:
    """Add one person's images. A picture is known by its pixels, so repeating the request adds nothing twice."""
    records = await form.records(query.spectrum, query.subject, query.eye)
    results = await caller.work(len(records), lambda gallery: gallery.enroll(records, check=query.check))
    if "search" not in caller.token.rights:  # Naming the other person would make an enrolment a search.
        hidden: dict[str, Any] = {"enrolled_as": None, "reason": "this eye is already enrolled, under other labels"}
        results = [replace(one, **hidden) if one.enrolled_as else one for one in results]
    return _reply(Results(results), [one.reason for one in results])


async def _searched(
    caller: Caller, records: list[Record], query: forms.Searching, together: bool
) -> list[Identification]:
    probes, settings = probes_in(records, together), query.settings
    results = await caller.work(len(records), lambda gallery: list(gallery.identify_each(probes, settings)))
    for result in results:
        caller.office.metrics.decisions.labels(result.decision).inc()
    return results


def _on_encoder(work: partial[Answer], gallery: Gallery) -> Answer:
    session = gallery.session()
    return session.with_model(lambda model: session.workers.run(model, work))


def _exactly(count: int, records: list[Record]) -> list[Record]:
    if len(records) != count:
        raise SourceError(f"this takes exactly {count} of `image`, and was given {len(records)}")
    return records


def _reply(answer: Result, refusals: Sequence[str | None]) -> JSONResponse:
    """As with a command's exit status, a request fails only if every image did."""
    if all(refusals):
        return reply_to(UnusableImage(refusals[0]), answer.to_dict())
    return JSONResponse(answer.to_dict())
