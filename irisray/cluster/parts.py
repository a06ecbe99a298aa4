"""A job as files that are each written whole, so that its folder is its checkpoint. Import only while Ray runs."""

import hashlib
import json
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import ray.data

from irisray.errors import IrisrayError, SettingsError
from irisray.locations import Location, names_in, write

CLAIM = "_job.json"  # Readers of Parquet folders skip names like this.
Tasks = Mapping[str, Callable[[], bytes]]  # Each gives the content of the file of its name.


def claim_job(out: Location, description: object) -> None:
    """Refuse a folder that holds anything but this very job."""
    claim = json.dumps({"job": hashlib.sha256(ascii(description).encode()).hexdigest()}).encode()
    names = {name for name in names_in(out) if not name.endswith(".partial")}
    if not names:
        write(out / CLAIM, claim)
    elif CLAIM not in names or (out / CLAIM).read_bytes() != claim:
        raise SettingsError(f"{out} holds other files, or another job's: choose a new --out")


def run_missing(folder: Location, tasks: Tasks) -> None:
    """Make each file that isn't there yet. A task that runs twice only replaces its file."""
    done = names_in(folder)
    missing = {name: task for name, task in tasks.items() if name not in done}
    print(f"{folder}: {len(tasks) - len(missing)} of {len(tasks)} parts were already done", flush=True)

    def kept(name: str, content: bytes) -> bytes:
        write(folder / name, content)
        return b""

    for _ in _run(missing, kept):
        pass


def contents_of(tasks: Tasks, folder: Location | None) -> Iterator[bytes]:
    """In order. With no folder, nothing is kept."""
    if folder is None:
        made = dict(_run(tasks, lambda _, content: content))
        return (made[name] for name in tasks)
    run_missing(folder, tasks)
    return ((folder / name).read_bytes() for name in tasks)


def _run(tasks: Tasks, then: Callable[[str, bytes], bytes]) -> Iterator[tuple[str, bytes]]:
    """A refusal stops the job with its own message, and not with Ray's account of it."""
    if not tasks:
        return
    names, shared = list(tasks), ray.put(list(tasks.items()))

    def make(row: dict[str, Any]) -> dict[str, Any]:
        name, task = ray.get(shared)[row["id"]]
        try:
            return row | {"content": then(name, task()), "refusal": ""}
        except IrisrayError as error:
            return row | {"content": b"", "refusal": str(error)}

    for row in ray.data.range(len(tasks), override_num_blocks=len(tasks)).map(make).iter_rows():
        if row["refusal"]:
            raise IrisrayError(row["refusal"])
        yield names[row["id"]], row["content"]
