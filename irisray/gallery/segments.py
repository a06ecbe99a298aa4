"""A run of consecutive entries, as a search needs them. One that is full is cached in two files."""

import hashlib
import mmap
import threading
import zlib
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import safetensors.numpy

from irisray.gallery.index import ShortlistIndex, card_for, signs_of
from irisray.gallery.store import checksums
from irisray.locations import write
from irisray.matching.matchers import joined

EYES = ("left", "right", "unknown")
ARRAYS = ("ids", "keys", "sums", "signs")


class Damaged(Exception):
    """A cache file is not what was written."""


def eye_key(subject: str, eye: str = EYES[0]) -> int:
    """A number for an eye. Without its two lowest bits, it is the subject's."""
    return int.from_bytes(hashlib.blake2b(subject.encode(), digest_size=8).digest()) >> 3 << 2 | EYES.index(eye)


@dataclass(eq=False)
class Segment:
    """It never changes, so searches need no lock."""

    number: int
    content: str  # Its tokens in the database.
    cut: str
    ids: np.ndarray
    keys: np.ndarray  # See `eye_key`.
    sums: np.ndarray  # Each template's checksum.
    signs: np.ndarray
    templates: np.ndarray
    mapping: mmap.mmap | None = None  # What the templates lie in, if it is a file.
    _index: ShortlistIndex | None = field(default=None, init=False)
    _lock: threading.Lock = field(default_factory=threading.Lock, init=False)

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def files(self) -> tuple[str, str]:
        return file_names(self.number, self.content)

    @property
    def index(self) -> ShortlistIndex:
        with self._lock:
            if not self._index:
                self._index = ShortlistIndex(self.signs, self.templates["embedding"].shape[1], card_for(self.number))
            return self._index

    def take(self, rows: np.ndarray, into: np.ndarray | None = None) -> np.ndarray:
        """Checking a whole file at each opening would take too long, so each template is checked as it is read."""
        # Reading past the end of a file that was cut short would end the process.
        if self.mapping is not None and self.mapping.size() != self.templates.nbytes:
            raise Damaged(*self.files)
        taken = self.templates.take(rows, out=into, mode="clip")  # In any other mode, numpy fills a buffer first.
        if self.mapping is not None and not np.array_equal(checksums(taken), self.sums[rows]):
            raise Damaged(*self.files)
        return taken

    @classmethod
    def of(cls, tokens: tuple[int, str, str], ids: np.ndarray, keys: np.ndarray, templates: np.ndarray) -> "Segment":
        return cls(*tokens, ids, keys, checksums(templates), signs_of(templates["embedding"]), templates)

    def after(self, earlier: "Segment") -> "Segment":
        """With the entries of that one before its own."""
        ids, keys, sums, signs = (np.concatenate([getattr(earlier, one), getattr(self, one)]) for one in ARRAYS)
        return Segment(
            self.number, self.content, self.cut, ids, keys, sums, signs, joined([earlier.templates, self.templates])
        )

    def save(self, folder: Path) -> None:
        content = safetensors.numpy.save({name: getattr(self, name) for name in ARRAYS})
        write(folder / self.files[1], self.templates.view(np.uint8).data)
        write(folder / self.files[0], content + _seal(content, self.content))

    @classmethod
    def load(cls, folder: Path, tokens: tuple[int, str, str], layout: np.dtype) -> "Segment | None":
        """None if its files are missing, cut off or altered."""
        index, templates = (folder / name for name in file_names(*tokens[:2]))
        if not index.is_file() or not templates.is_file():
            return None
        content = index.read_bytes()
        content, seal = content[:-4], content[-4:]
        if seal != _seal(content, tokens[1]):
            return None
        ids, keys, sums, signs = map(safetensors.numpy.load(content).__getitem__, ARRAYS)
        if templates.stat().st_size != len(ids) * layout.itemsize:
            return None
        with templates.open("rb") as file:
            mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        return cls(*tokens, ids, keys, sums, signs, np.frombuffer(mapping, layout), mapping)


def file_names(number: int, content: str) -> tuple[str, str]:
    return f"{number}-{content}.index", f"{number}-{content}.templates"


def _seal(content: bytes, token: str) -> bytes:
    return zlib.crc32(content, zlib.crc32(token.encode())).to_bytes(4)
