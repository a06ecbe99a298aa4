"""Time the search, and each thing that it is made of, beside FAISS's exhaustive indexes."""

import resource
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from secrets import token_hex
from typing import Any

import numpy as np

from irisray.benchmark.population import CHUNK, GALLERY, SEED, Population, strip_of
from irisray.benchmark.timing import Timing, median_ms
from irisray.data.simulator import make_eye, take_photo
from irisray.eye.pictures import encode
from irisray.gallery import Gallery
from irisray.gallery.crops import outline_text
from irisray.gallery.enrolment import IMAGES_PER_COMMIT
from irisray.gallery.identification import candidates_in
from irisray.gallery.index import faiss_module, signs_of
from irisray.gallery.schema import SEGMENT
from irisray.gallery.search import search
from irisray.gallery.segments import Segment
from irisray.gallery.shortlist import Quota, nearest
from irisray.gallery.snapshot import Snapshot
from irisray.gallery.store import Entry
from irisray.interface import SearchSettings
from irisray.kernels.hamming import LEAST_SHARED
from irisray.kernels.sliced import SlicedCodes
from irisray.matching.matchers import bytes_of, make_matcher
from irisray.matching.model import load_model
from irisray.parallel import cores, in_order
from irisray.results import Progress, unwatched

PROBES, BATCH = 40, 16
PEER_BITS, PEER_SHIFTS = 2048, 17
BINARY = f"FAISS IndexBinaryFlat, {PEER_BITS} bits at {PEER_SHIFTS} shifts"
FLAT = "FAISS IndexFlatIP, the same embeddings and rotations"
OPENING = """
import sys, time, torch, faiss
from irisray.benchmark.population import strip_of
from irisray.gallery import Gallery
from irisray.gallery.search import search
from irisray.interface import SearchSettings
from irisray.matching.matchers import make_matcher
strip, start = strip_of(0, "vis"), time.perf_counter()
snapshot = Gallery(sys.argv[1]).session().snapshots.latest()
search(snapshot, [make_matcher("default", snapshot.model).probe(strip)], SearchSettings())
own = next(line for line in open("/proc/self/status") if line.startswith("RssAnon"))
print(time.perf_counter() - start, own.split()[1])
"""


def time_search(size: int, progress: Progress = unwatched) -> Iterator[Timing]:
    """A search is timed from the probe's strip to its named candidates and threshold; a peer's, from ready queries."""
    faiss, matcher, settings = faiss_module(), make_matcher("default", load_model()), SearchSettings()
    faiss.omp_set_num_threads(cores())
    population = Population(matcher, progress)
    folder, strips = population.gallery(size), [strip_of(person, "vis") for person in range(PROBES)]

    def row(case: str, ms: float, peer: str, peer_ms: float, target: float, note: str) -> Timing:
        return Timing(case, ms, peer, peer_ms, peer_ms / ms, target, cores(), size, GALLERY, note)

    with Gallery(folder) as gallery:
        session = gallery.session()

        def answer(strip: Any) -> str | None:
            found = search(session.snapshots.latest(), [matcher.probe(strip)], settings)
            best = candidates_in(session, found)[0]
            return best.subject if best.score > found.threshold(settings.fpir) else None

        matched = sum(answer(strip) == str(person) for person, strip in enumerate(strips))
        note = f"{matched} of {PROBES} simulated VIS probes matched their mates"
        ours = {
            1: median_ms(answer, strips),
            BATCH: median_ms(lambda some: list(in_order(answer, some)), [strips[:BATCH]] * 3) / BATCH,
        }
    seconds, kilobytes = subprocess.check_output([sys.executable, "-c", OPENING, folder], text=True).split()
    memory = f"After importing torch and FAISS. The process then holds {int(kilobytes) / 1024:.0f} MB"
    yield row("opening, and the first search", 1000 * float(seconds), "the goal for a million", 3000, 1, memory)

    photos = [take_photo(make_eye(SEED, person, 1), "nir", 0).pixels for person in range(8)]
    storing, encoding = _enrolment_ms(folder, photos)
    yield row("storing one more photo", storing, "encoding it", encoding, 1, "Each with its crop, 64 in a commit")

    codes = np.concatenate([_peer_codes(one) for one in population.chunks(size)])
    binary, probes = faiss.IndexBinaryFlat(PEER_BITS), _peer_codes(matcher.templates_of(strips[:BATCH])).view(np.uint8)
    binary.add(codes[:, 0].copy().view(np.uint8))
    turned = np.stack([np.roll(probes, shift, axis=2) for shift in range(PEER_SHIFTS)], axis=1)
    flat = faiss.IndexFlatIP(matcher.model.settings.network.dimensions)
    flat.codes.resize(size * flat.code_size)  # Reserves the room: growing by doubling would need twice the memory.
    flat.codes.resize(0)
    for templates in population.chunks(size):
        flat.add(templates["embedding"] * templates["scale"][:, None])
    queries = np.stack([matcher.probe(strip).turned["cpgan"].vectors[0] for strip in strips[:BATCH]])
    for peer, index, inputs, target in ((BINARY, binary, turned[:, :, 0].copy(), 2), (FLAT, flat, queries, 20)):
        for count, case in ((1, "default search"), (BATCH, f"default search, in batches of {BATCH}")):
            some = inputs[:5] if count == 1 else [np.concatenate(list(inputs))]
            theirs = median_ms(partial(index.search, k=settings.top), some) / count
            yield row(case, ours[count], peer, theirs, target, note)

    sliced, theirs = SlicedCodes(codes), median_ms(partial(binary.search, k=settings.top), turned[:8, :, 0].copy())
    scan = median_ms(
        lambda one: sliced.correlation(one[None], LEAST_SHARED, cores()).argmax(), turned[:8].view(np.uint64)
    )
    yield row("rigid masked scan", scan, BINARY, theirs, 2, "The same codes and shifts, and FAISS has no masks")


def time_shortlist(size: int, progress: Progress = unwatched) -> Iterator[Timing]:
    """The index alone, for sizes at which distinct eyes would take too long to make."""
    matcher = make_matcher("default", load_model())
    donors = signs_of(np.concatenate([one["embedding"] for one in Population(matcher, progress).chunks(CHUNK)]))
    rng, sectors, layout = np.random.default_rng(0), np.arange(8), matcher.layout
    before, made = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, []
    for number, first in enumerate(range(0, size, SEGMENT)):
        ids = np.arange(first, min(first + SEGMENT, size))
        signs = donors.reshape(len(donors), 8, -1)[rng.integers(len(donors), size=(len(ids), 8)), sectors]
        made.append(Segment(number, "", "", ids, ids, ids, signs.reshape(len(ids), -1), np.empty(0, layout)))
    snapshot, quota = Snapshot(0, 0, matcher.model, layout, made), Quota(SearchSettings().to_compare(size), size)
    queries = [matcher.probe(strip_of(person, "vis")).turned["cpgan"] for person in range(5)]
    ours = median_ms(lambda one: nearest(snapshot, one, quota, np.empty(0, np.int64)), queries)
    note = f"{1024 * (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / size:.0f} bytes for each"

    faiss = faiss_module()
    faiss.omp_set_num_threads(cores())
    binary = faiss.IndexBinaryFlat(8 * donors.shape[1])
    for segment in made:
        binary.add(segment.signs)
    turned = [signs_of(one.vectors[0]) for one in queries[:3]]
    theirs = median_ms(partial(binary.search, k=quota.wide // len(turned[0])), turned)
    peer, gallery = "FAISS IndexBinaryFlat, the same signs and rotations", "templates recombined from simulated eyes"
    yield Timing("shortlist", ours, peer, theirs, theirs / ours, 1, cores(), size, gallery, note)


def _enrolment_ms(folder: Path, photos: list[np.ndarray]) -> tuple[float, float]:
    """Those who are added are deleted again."""
    with Gallery(folder) as gallery:
        session, matcher = gallery.session(), make_matcher("default", load_model())

        def encoded(photo: np.ndarray) -> Entry:
            eye = matcher.model.reader.eye(photo)
            (template,) = bytes_of(matcher.enrol([matcher.encode(eye.strip)]))
            return Entry("", "right", "nir", eye.digest, template, encode(eye.crop), outline_text(eye.crop_outline))

        entries = list(map(encoded, photos)) * (IMAGES_PER_COMMIT // len(photos))
        encoding = median_ms(lambda some: list(in_order(encoded, some)), [photos * 4] * 3) / (4 * len(photos))
        commits = [[replace(one, subject=token_hex(8), digest=token_hex(32)) for one in entries] for _ in range(9)]
        waiting = iter(commits)
        storing = median_ms(lambda _: session.store.add(next(waiting), generation=1, since=0), commits[1:])
        gallery.delete(*(one.subject for commit in commits for one in commit))
    return storing / len(entries), encoding


def _peer_codes(templates: np.ndarray) -> np.ndarray:
    """Each code's second band: 2,048 signs, and their mask."""
    return np.ascontiguousarray(templates["code"][:, :, PEER_BITS // 64 : PEER_BITS // 32])
