"""Where a gallery's heavy work is done. These do it in this process, and the service has others."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from irisray.data.records import Record
from irisray.errors import UnusableImage
from irisray.gallery.reading import Reading, Seen, finished, look
from irisray.gallery.search import Found, Step, search
from irisray.gallery.snapshot import Snapshot
from irisray.gallery.store import Superseded
from irisray.interface import SearchSettings
from irisray.matching.freedom import Freedom
from irisray.matching.matchers import Encoded, Probes, make_matcher
from irisray.matching.model import Model
from irisray.parallel import batches, cores, in_order

if TYPE_CHECKING:
    from irisray.gallery.session import Session

IMAGES_AT_ONCE = 8  # On one thread.
Answer = TypeVar("Answer")


class Workers:
    """A call raises `Superseded` if the gallery was upgraded so that `model` no longer fits it."""

    def read(
        self, model: Model, records: list[Record], freedom: Freedom, keep: bool
    ) -> Iterator[Reading | UnusableImage]:
        def read(some: list[Record]) -> list[Reading | UnusableImage]:
            seen = [look(model, record, freedom, keep) for record in some]
            readings = iter(finished(model, [one for one in seen if isinstance(one, Seen)]))
            return [next(readings) if isinstance(one, Seen) else one for one in seen]

        parts = list(batches(records, min(IMAGES_AT_ONCE, -(-len(records) // cores()))))
        return (one for part in in_order(read, parts) for one in part)

    def find(
        self, session: "Session", model: Model, images: Sequence[Encoded], settings: SearchSettings, without: str | None
    ) -> Found:
        step = partial(search, settings=settings, without=without)
        found: Found = session.snapshots.run(partial(take_step, step, model, images, settings.freedom))
        return found

    def run(self, model: Model, work: Callable[[Model], Answer]) -> Answer:
        """Anything else that needs the networks."""
        return work(model)


def take_step(step: Step, model: Model, images: Sequence[Encoded], freedom: Freedom, snapshot: Snapshot) -> Any:
    if model.fingerprint != snapshot.model.fingerprint:
        raise Superseded
    matcher = make_matcher("default", model, freedom)
    return step(snapshot, [Probes(matcher, [one]) for one in images])
