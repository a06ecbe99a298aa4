"""The shortlist: a FAISS fast-scan index over the embeddings."""

from functools import cache
from types import ModuleType
from typing import Any

import numpy as np

from irisray.errors import GalleryError

GROUP = 4  # Dimensions that share one four-bit code.


@cache
def faiss_module() -> ModuleType:
    """FAISS comes from an extra, so it may be missing."""
    try:
        import faiss
    except ImportError:
        raise GalleryError("FAISS is not installed: install irisray with its `cpu` or its `gpu` extra") from None
    return faiss


class ShortlistIndex:
    """Rows are numbered in the order that they were added."""

    def __init__(self, dimensions: int) -> None:
        faiss = faiss_module()
        self._index: Any = faiss.IndexPQFastScan(dimensions, dimensions // GROUP, 4, faiss.METRIC_INNER_PRODUCT)
        centroids = np.tile(_codebook() / np.sqrt(dimensions), (dimensions // GROUP, 1, 1))
        faiss.copy_array_to_vector(centroids.astype(np.float32).ravel(), self._index.pq.centroids)
        self._index.is_trained = True

    def add(self, embeddings: np.ndarray) -> None:
        self._index.add(embeddings.astype(np.float32))

    def nearest(self, queries: np.ndarray, count: int) -> np.ndarray:
        """The `count` rows that are nearest to any of a probe's rotations, nearest first."""
        # Each rotation supplies a small share of the whole, and FAISS is slow to keep long lists.
        each = min(count, 32 + 3 * count // len(queries))
        while True:
            similarities, rows = self._index.search(queries, each)
            rows = rows.ravel()[np.lexsort((rows.ravel(), -similarities.ravel()))]
            rows = rows[rows >= 0]
            distinct = rows[np.sort(np.unique(rows, return_index=True)[1])]
            if len(distinct) >= count or each == count:
                return np.asarray(distinct[:count])
            each = count


def _codebook() -> np.ndarray:
    """The corners of a cube: an embedding's signs. No gallery needs training, and all agree."""
    return ((np.arange(2**GROUP)[:, None] >> np.arange(GROUP)) & 1) * 2.0 - 1
