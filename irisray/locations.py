"""Files on this machine or at `s3://` addresses, behind the few calls that irisray makes on them."""

import os
import posixpath
import re
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import IO, Any

from irisray.errors import SourceError

SCHEME = "s3://"


@dataclass(frozen=True)
class S3Path:
    """Stands in for a `Path`. Credentials, region and endpoint come from the usual AWS variables."""

    key: str  # With its bucket.

    def __str__(self) -> str:
        return SCHEME + self.key

    def __truediv__(self, name: str) -> "S3Path":
        return S3Path(posixpath.normpath(posixpath.join(self.key, name)))

    @property
    def parent(self) -> "S3Path":
        return S3Path(posixpath.dirname(self.key))

    @property
    def suffix(self) -> str:
        return posixpath.splitext(self.key)[1]

    def open(self, mode: str) -> IO[bytes]:
        try:
            file: IO[bytes] = (s3().open_input_file if mode == "rb" else s3().open_output_stream)(self.key)
        except FileNotFoundError:
            raise
        except OSError as error:
            # Not the image's fault, so it must stop the work rather than be recorded as an unusable image.
            raise SourceError(f"{self} can't be reached: {error}") from None
        return file

    def read_bytes(self) -> bytes:
        with self.open("rb") as file:
            return file.read()


Location = Path | S3Path


def locate(place: str | os.PathLike[str] | S3Path, within: Location | None = None) -> Location:
    """A path or an address. A relative one is taken from `within`."""
    if isinstance(place, S3Path):
        return place
    if (text := os.fspath(place)).startswith(SCHEME):
        return S3Path(text.removeprefix(SCHEME).rstrip("/"))
    return Path(text) if within is None else within / text


def is_service(place: str) -> bool:
    return place.lower().startswith(("http://", "https://"))


def cache_home() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "irisray"


def names_in(folder: Location) -> set[str]:
    """Empty if there is no such folder."""
    if isinstance(folder, Path):
        return {path.name for path in folder.iterdir()} if folder.exists() else set()
    from pyarrow.fs import FileSelector

    return {info.base_name for info in s3().get_file_info(FileSelector(folder.key, allow_not_found=True))}


def remove(file: Location) -> None:
    if isinstance(file, Path):
        file.unlink()
    else:
        s3().delete_file(file.key)


@contextmanager
def scratch(folder: Location, prefix: str) -> Iterator[Location]:
    """A new place in `folder`, deleted on leaving. If all went well, so are those that killed processes left."""
    names = {own := f"{prefix}{uuid.uuid4().hex}"}
    try:
        yield folder / own
        names = {name for name in names_in(folder) if re.fullmatch(f"{prefix}[0-9a-f]{{32}}", name)}
    finally:
        for place in (folder / name for name in names):
            if isinstance(place, Path):
                shutil.rmtree(place, ignore_errors=True)
            elif names_in(place):
                s3().delete_dir(place.key)


@contextmanager
def writing(target: Location) -> Iterator[Path]:
    """A private local file to write, which becomes `target`, whole, only if the writing ends well."""
    if isinstance(target, Path):
        with _private_file(target) as partial:
            yield partial
    else:
        with tempfile.NamedTemporaryFile() as local:
            yield Path(local.name)
            with target.open("wb") as remote:
                shutil.copyfileobj(local, remote)


def write(target: Location, content: bytes | memoryview) -> None:
    with writing(target) as partial:
        partial.write_bytes(content)


@contextmanager
def _private_file(path: Path) -> Iterator[Path]:
    """Only its owner can read it: an iris can't be reissued."""
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder")
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    handle, name = tempfile.mkstemp(prefix=".", suffix=".partial", dir=path.parent)
    os.close(handle)
    try:
        yield Path(name)
        Path(name).replace(path)
    finally:
        Path(name).unlink(missing_ok=True)


@cache
def s3() -> Any:
    from pyarrow.fs import S3FileSystem

    region = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")
    return S3FileSystem(endpoint_override=os.environ.get("AWS_ENDPOINT_URL"), region=region)
