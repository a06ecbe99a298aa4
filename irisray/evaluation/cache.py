"""Encoded images, kept by content and model in a private folder, so that each is encoded once."""

import hashlib
import shutil
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from safetensors import SafetensorError

from irisray.data.records import Record
from irisray.errors import UnusableImage
from irisray.eye.photo import read_content
from irisray.locations import cache_home, write
from irisray.matching.samples import Encoder, Sample


def cache_folder() -> Path:
    return cache_home() / "samples"


def cache_size() -> tuple[int, int]:
    """Images and bytes."""
    sizes = [file.stat().st_size for file in cache_folder().glob("*/*.safetensors")]
    return len(sizes), sum(sizes)


def clear_cache() -> None:
    if cache_folder().exists():
        shutil.rmtree(cache_folder())


def encode_cached(encoder: Encoder, record: Record) -> Sample:
    """Arrays, and files that can't be read, are not kept."""
    if isinstance(record.image, np.ndarray):
        return encoder.encode(record)
    try:
        content = read_content(record.image)
    except UnusableImage as refusal:
        return Sample(reason=str(refusal))
    how = repr(
        (code_version(), encoder.model.checksum, encoder.freedom, record.spectrum, record.unwrapped, record.part)
    )
    key = hashlib.sha256(how.encode() + content).hexdigest()
    file = cache_folder() / key[:2] / f"{key}.safetensors"
    try:
        kept = Sample.from_bytes(file.read_bytes())
    except (FileNotFoundError, SafetensorError):
        kept = Sample()
    if kept.reason or not encoder.lacking(kept.features):
        return kept
    sample = encoder.encode(replace(record, image=content), kept.features)
    sample = replace(sample, features=kept.features | sample.features)
    cache_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
    write(file, sample.to_bytes())
    return sample


@cache
def code_version() -> str:
    """Changes with any code that a sample depends on, so that a stale one is never used."""
    package = Path(__file__).parents[1]
    files = sorted(
        file for part in ("eye", "gabor", "gan", "kernels", "matching") for file in (package / part).rglob("*.py")
    )
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
