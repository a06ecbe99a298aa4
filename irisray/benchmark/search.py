"""Time the search beside FAISS's exhaustive indexes."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from irisray.benchmark.timing import Timing, median_ms
from irisray.data.simulator import make_eye, take_strip
from irisray.eye.strip import Strip
from irisray.gallery.index import faiss_module
from irisray.gallery.search import Searcher, SearchSettings
from irisray.gallery.store import CHUNK, Chunk
from irisray.kernels.elastic import CODE_SHAPE, ROWS
from irisray.matching.model import Model, load_model
from irisray.matching.templates import Probe, make_template
from irisray.parallel import cores, in_order
from irisray.results import Progress, unwatched

SEED = 1234
DONORS = 1000  # Simulated eyes whose sectors are recombined.
PROBES = 40  # Each has one mate, which is not a donor.
SECTORS = 8
PEER_BITS, PEER_SHIFTS = 2048, 17
GALLERY = "templates recombined from simulated eyes"


def time_search(size: int, progress: Progress = unwatched) -> Iterator[Timing]:
    """A search is timed from the probe's strip to its candidates and threshold; a peer's, from ready queries."""
    faiss, model = faiss_module(), load_model()
    faiss.omp_set_num_threads(cores())
    searcher, binary = Searcher(model), faiss.IndexBinaryFlat(PEER_BITS)
    flat = faiss.IndexFlatIP(model.settings.network.dimensions)
    flat.codes.resize(size * flat.code_size)  # Reserves the room: growing by doubling would need twice the memory.
    flat.codes.resize(0)
    for chunk in progress(_gallery(size, model), 1 + -(-(size - PROBES) // CHUNK)):
        searcher.add(chunk)
        binary.add(_peer_bits(chunk.codes))
        flat.add(chunk.embeddings.astype(np.float32))

    strips = [take_strip(make_eye(SEED, person, 0), "vis", 0) for person in range(PROBES)]
    settings = SearchSettings()

    def search(strip: Strip) -> str:
        return searcher.search(Probe(strip, model), settings).candidates[0].subject

    found = sum(search(strip) == str(person) for person, strip in enumerate(strips))
    note = f"The mate came first for {found} of {PROBES} simulated VIS probes"
    ours = median_ms(search, strips)
    codes = [make_template(strip, model).code for strip in strips[:8]]
    turned = [
        _peer_bits(np.stack([np.roll(code.view(np.uint8), s, axis=1) for s in range(PEER_SHIFTS)])) for code in codes
    ]
    queries = [Probe(strip, model).queries() for strip in strips[:5]]
    peers = (
        (f"FAISS IndexBinaryFlat, {PEER_BITS} bits at {PEER_SHIFTS} shifts", binary, turned, 2),
        ("FAISS IndexFlatIP, the same embeddings and rotations", flat, queries, 20),
    )
    for name, index, inputs, target in peers:
        theirs = median_ms(partial(index.search, k=settings.top), inputs)
        yield Timing("default search", ours, name, theirs, theirs / ours, target, cores(), size, GALLERY, note)


def _gallery(size: int, model: Model) -> Iterator[Chunk]:
    """The probes' mates, then templates that take each eighth of the ring from another donor."""
    people = range(PROBES + DONORS)
    templates = list(
        in_order(lambda person: make_template(take_strip(make_eye(SEED, person, 0), "nir", 0), model), people)
    )
    codes, embeddings = np.stack([one.code for one in templates]), np.stack([one.embedding for one in templates])
    yield Chunk([(str(person), "left") for person in range(PROBES)], codes[:PROBES], embeddings[:PROBES])
    rng, sectors = np.random.default_rng(SEED), np.arange(SECTORS)
    code_sectors = codes.reshape(len(codes), 2 * ROWS // 8, SECTORS, -1)
    for start in range(PROBES, size, CHUNK):
        count = min(CHUNK, size - start)
        donors = rng.integers(PROBES, len(codes), (count, SECTORS))
        yield Chunk(
            [(str(number), "left") for number in range(start, start + count)],
            code_sectors[donors, :, sectors].transpose(0, 2, 1, 3).reshape(count, *CODE_SHAPE),
            embeddings.reshape(len(codes), SECTORS, -1)[donors, sectors].reshape(count, -1),
        )


def _peer_bits(codes: np.ndarray) -> np.ndarray:
    """The signs of each code's second band: 2,048 bits, with no mask."""
    return np.ascontiguousarray(codes[:, 0].view(np.uint8)[:, PEER_BITS // 8 : PEER_BITS // 4])
