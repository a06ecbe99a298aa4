"""Enrolling, searching and finding duplicates as Ray jobs. Their parts hold one JSON object a line."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from irisray.cluster.jobs import anywhere
from irisray.cluster.local import on_ray, reachable
from irisray.data.records import Record
from irisray.errors import GalleryError, SettingsError
from irisray.gallery import Gallery, dedupe
from irisray.gallery.database import is_url
from irisray.gallery.enrolment import run_key
from irisray.gallery.store import Event
from irisray.interface import Probe, SearchSettings
from irisray.locations import Location, locate, write
from irisray.parallel import batches, cores
from irisray.results import Duplicate, Enrolment, Result

PART = 256  # Images or people in one task.
SQLITE_REFUSAL = (
    "a gallery in a folder can't be shared by several nodes: `irisray gallery backup` moves it to PostgreSQL"
)
Work = Callable[[Gallery], Iterable[Result]]


@dataclass(frozen=True)
class Opening:
    """What a worker needs to open a gallery."""

    place: str = field(repr=False)  # It may hold a password.
    model: str | None = None
    segmenter: str | None = None
    gates: Path | None = None
    actor: str | None = None
    node: str | None = None  # The only one that may open it.

    def gallery(self) -> Gallery:
        return Gallery(self.place, self.model, segmenter=self.segmenter, gates=self.gates, actor=self.actor)


def enroll_job(opening: Opening, records: list[Record], out: str | None) -> Iterator[Enrolment]:
    """With no `out`, a job that is submitted again reads every image again, and adds none twice."""
    for record in records:
        record.identity  # noqa: B018 - It refuses a record with no subject.
    key = run_key(records)
    with _job(opening, out, ("enroll", key), create=True) as (gallery, run):
        since = gallery.session().store.begin_run(f"job {key}")
        parts = batches(map(anywhere, records), PART)
        lines = run(
            {
                f"{n:06}": partial(Gallery.enroll_each, records=one, check=False, since=since)
                for n, one in enumerate(parts)
            }
        )
    return (Enrolment(**line) for line in lines)


def identify_job(
    opening: Opening, people: list[Probe], settings: SearchSettings, out: str | None
) -> Iterator[dict[str, Any]]:
    described = ("identify", run_key([record for person in people for record in person]), settings)
    with _job(opening, out, described) as (_, run):
        parts = batches((list(map(anywhere, person)) for person in people), PART)
        return run(
            {
                f"{number:06}": partial(Gallery.identify_each, probes=one, settings=settings)
                for number, one in enumerate(parts)
            }
        )


def dedupe_job(opening: Opening, false_matches: float, out: str | None) -> list[Duplicate]:
    """Also leaves them in `out`, as duplicates.jsonl."""
    with _job(opening, out, ("dedupe", false_matches)) as (gallery, run):
        parts = dedupe.parts_of(gallery.session(), false_matches)
        gallery.session().store.log([Event("dedupe", "begun")])
        lines = run({f"{ids.start:010}-{ids.stop}": partial(_duplicates, false_matches, ids) for ids in parts})
    found = dedupe.merged(Duplicate(**line) for line in lines)
    if out:
        write(locate(out) / "duplicates.jsonl", _lines(found))
    return found


@contextmanager
def _job(
    opening: Opening, out: str | None, described: object, create: bool = False
) -> Iterator[tuple[Gallery, Callable[[Mapping[str, Work]], Iterator[dict[str, Any]]]]]:
    folder: Location | None = reachable(locate(out)) if out else None
    if not is_url(opening.place):
        opening = replace(opening, place=str(reachable(Path(opening.place), "the gallery")))
    model = opening.model and str(one.absolute() if isinstance(one := locate(opening.model), Path) else one)
    opening = replace(opening, model=model, gates=opening.gates and opening.gates.absolute())
    with on_ray(cores()), opening.gallery() as gallery:
        import ray

        from irisray.cluster.parts import claim_job, contents_of

        if gallery.database.folder:
            if sum(node["Alive"] for node in ray.nodes()) > 1:
                raise SettingsError(SQLITE_REFUSAL)
            opening = replace(opening, node=ray.get_runtime_context().get_node_id())
        session = gallery.session(create)
        opening = replace(opening, actor=session.store.actor)
        if folder:
            claim_job(folder, (described, session.store.mark("", "gallery"), session.model()[1].checksum))

        def run(works: Mapping[str, Work]) -> Iterator[dict[str, Any]]:
            tasks = {f"part-{name}.jsonl": partial(_task, opening, work) for name, work in works.items()}
            return (json.loads(line) for part in contents_of(tasks, folder) for line in part.splitlines())

        yield gallery, run


def _task(opening: Opening, work: Work) -> bytes:
    import ray

    if opening.node not in (None, ray.get_runtime_context().get_node_id()):  # The cluster has grown since.
        raise GalleryError(SQLITE_REFUSAL)
    return _lines(work(_opened(opening)))


@cache
def _opened(opening: Opening) -> Gallery:
    """A worker keeps its templates from one task to the next."""
    return opening.gallery()


def _duplicates(false_matches: float, ids: range, gallery: Gallery) -> Iterable[Result]:
    return dedupe.duplicates_among(gallery.session(), false_matches, ids)


def _lines(results: Iterable[Result]) -> bytes:
    return "".join(json.dumps(one.to_dict()) + "\n" for one in results).encode()
