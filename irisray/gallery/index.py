"""One segment's FAISS index of its embeddings' signs: fast-scan on the CPU, or flat in fp16 on a card."""

import itertools
import threading
import weakref
from collections import deque
from functools import cache
from types import ModuleType
from typing import Any

import numpy as np

from irisray.errors import GalleryError
from irisray.kernels.devices import free_memory
from irisray.kernels.warped import CORNERS, GROUP

MOST_ON_A_CARD = 2048  # Neighbours. FAISS refuses more there.
SPARE_BYTES = 4 << 30  # Of a card, which are left for the encoders and the exhaustive comparison.


@cache
def faiss_module() -> ModuleType:
    """FAISS comes from an extra, so it may be missing."""
    try:
        import faiss
    except ImportError:
        raise GalleryError("FAISS is not installed: install irisray with its `cpu` or its `gpu` extra") from None
    return faiss


def signs_of(embeddings: np.ndarray) -> np.ndarray:
    return np.packbits(embeddings > 0, axis=1, bitorder="little")


class Card:
    """Nothing on a card is safe for two threads, not even freeing an index, so all of it happens under one lock."""

    def __init__(self, number: int) -> None:
        self._number, self._lock, self._resources = number, threading.Lock(), faiss_module().StandardGpuResources()
        self._indexes: dict[int, Any] = {}
        self._keys, self._retired = itertools.count(), deque[int]()

    def take(self, owner: object, vectors: np.ndarray) -> int | None:
        """Hold them while their owner lives. Returns their key, or None if there is no room."""
        faiss = faiss_module()
        flat, options = faiss.IndexFlatIP(vectors.shape[1]), faiss.GpuClonerOptions()
        flat.add(vectors)
        options.useFloat16 = True
        with self._lock:
            while self._retired:
                del self._indexes[self._retired.pop()]
            if free_memory(self._number) < SPARE_BYTES + vectors.nbytes:
                return None
            self._indexes[key := next(self._keys)] = faiss.index_cpu_to_gpu(
                self._resources, self._number, flat, options
            )
        weakref.finalize(owner, self._retired.append, key)
        return key

    def search(self, key: int, queries: np.ndarray, count: int) -> Any:
        with self._lock:
            return self._indexes[key].search(queries, count)


@cache
def cards() -> list[Card]:
    return [Card(number) for number in range(faiss_module().get_num_gpus())]


def card_for(segment: int) -> Card | None:
    return cards()[segment % len(cards())] if cards() else None


class ShortlistIndex:
    """It needs no training, so all galleries and segments agree. What a card can't do is done on the CPU."""

    def __init__(self, signs: np.ndarray, dimensions: int, card: Card | None = None) -> None:
        faiss, self._size = faiss_module(), len(signs)
        plain = faiss.IndexPQ(dimensions, dimensions // GROUP, 4, faiss.METRIC_INNER_PRODUCT)
        corners = CORNERS / np.float32(dimensions**0.5)
        faiss.copy_array_to_vector(np.tile(corners.ravel(), dimensions // GROUP), plain.pq.centroids)
        plain.is_trained = True
        plain.add_sa_codes(signs)
        self._on_cpu = faiss.IndexPQFastScan(plain)
        self._on_cpu.qbs = 0x2222  # Queries in pairs. With AVX2, FAISS's own threes are a tenth slower.
        self._card, self._key = card, card.take(self, _vectors(signs, dimensions)) if card else None

    @property
    def on_card(self) -> bool:
        return self._key is not None

    def search(self, queries: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The similarities and rows of each query's nearest, on this thread alone."""
        faiss, count = faiss_module(), min(count, self._size)
        if self._card and self._key is not None and count <= MOST_ON_A_CARD:
            similarities, rows = self._card.search(self._key, queries, count)
        else:
            threads = faiss.omp_get_max_threads()
            faiss.omp_set_num_threads(1)
            similarities, rows = self._on_cpu.search(queries, count)
            faiss.omp_set_num_threads(threads)
        return similarities[rows >= 0], rows[rows >= 0]


def _vectors(signs: np.ndarray, dimensions: int) -> np.ndarray:
    """Corners of a cube, of unit length."""
    bits = np.unpackbits(signs, axis=1, count=dimensions, bitorder="little")
    return np.asarray((bits - np.float32(0.5)) * np.float32(2 / dimensions**0.5))
