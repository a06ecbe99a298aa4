"""The pairs that a protocol compares, described without ever listing them."""

from collections.abc import Collection, Hashable, Iterator
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from irisray.data.protocols import Protocol, Split, check_folds
from irisray.data.records import Record
from irisray.errors import SourceError

PAIRS_AT_ONCE = 2_000_000


@dataclass(frozen=True)
class Pairs:
    """Some probes against every reference."""

    rows: slice
    mated: np.ndarray
    searched: np.ndarray  # What a probe may be compared with.
    counted: np.ndarray  # The same, with each pair only once.


class Trial:
    """`images` holds each image once, and `probes` and `references` index it. An eye's references stand together."""

    def __init__(
        self, split: Split, protocol: Protocol, folds: Collection[str] = (), folds_apart: bool = False
    ) -> None:
        """With `folds_apart`, no pair spans two folds."""
        self.protocol, self._folds_apart = protocol, folds_apart
        check_folds(split.test, folds)
        probes, references = split.test, split.training if protocol.against_training else split.test
        probes, references = ([one for one in side if not folds or one.fold in folds] for side in (probes, references))
        if len({record.spectrum for record in (*probes, *references)}) > 1:
            probes = [record for record in probes if record.spectrum == "vis"]
            references = [record for record in references if record.spectrum == "nir"]
        if not probes or not references:
            raise SourceError(f"the source has too few images for this protocol. {protocol.about}")
        self._one_list = [id(record) for record in probes] == [id(record) for record in references]
        self.images: list[Record] = probes if self._one_list else probes + references
        self.probes = np.arange(len(probes))
        self.references = np.arange(len(self.images) - len(references), len(self.images))

        self.person = _numbered([record.subject for record in self.images])
        self.eye = _numbered([record.identity for record in self.images])
        self._fold = _numbered([record.fold for record in self.images])
        # An image is of one instant with itself, whatever the protocol.
        shared = not protocol.published
        self._instant = _numbered(
            [(one.subject, one.capture) if shared and one.capture else id(one) for one in self.images]
        )
        runs = groupby(self.images, lambda record: (record.identity, record.spectrum))
        self._shot = np.array([shot for _, run in runs for shot, _ in enumerate(run)])

    def blocks(self) -> Iterator[Pairs]:
        step = max(1, PAIRS_AT_ONCE // len(self.references))
        for start in range(0, len(self.probes), step):
            rows = slice(start, min(start + step, len(self.probes)))
            probe, reference = self.probes[rows, None], self.references
            mated = self.eye[probe] == self.eye[reference]
            searched = self._instant[probe] != self._instant[reference]
            if self._folds_apart:
                searched &= self._fold[probe] == self._fold[reference]
            counted = searched
            if self._one_list:
                # Of a pair's two orders, this keeps one, and leaves each image the probe in about half its pairs.
                counted = searched & ((probe < reference) ^ (probe % 2 == reference % 2))
            if self.protocol.later_mates_only:
                counted = searched & (~mated | (self._shot[probe] < self._shot[reference]))
            yield Pairs(rows, mated, searched, counted)

    def count(self) -> tuple[int, int]:
        """Genuine and impostor pairs."""
        counts = [(np.count_nonzero(one.counted & one.mated), np.count_nonzero(one.counted)) for one in self.blocks()]
        genuine, both = np.sum(counts, axis=0).tolist()
        return genuine, both - genuine


def _numbered(labels: list[Hashable]) -> np.ndarray:
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(label, len(numbers)) for label in labels])
