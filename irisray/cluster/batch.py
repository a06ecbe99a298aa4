"""All pairs' scores on Ray Data, in parts that are each written whole and once. Import this only while Ray runs."""

import io
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np
import pyarrow as pa
from pyarrow import compute, parquet

from irisray.cluster.parts import claim_job, run_missing
from irisray.data.records import Record
from irisray.evaluation.cache import code_version
from irisray.locations import Location, names_in, remove
from irisray.matching.samples import Encoder, Sample, Side, score_rows

SHARD = 256  # Images that one task encodes, and probes that one task scores.
SHARDS_ACROSS = 8  # Of references, in one task: half a million pairs.
WORK = "_encoded"  # Readers of Parquet folders skip names like this.
Item = tuple[Record, Encoder]
Shard = tuple[Location, list[Encoder]]  # A file of samples, and each one's encoder.


@dataclass(frozen=True)
class Batch:
    """A job's output folder, which is also its checkpoint."""

    out: Location
    probes: Sequence[Item]
    references: Sequence[Item] | None  # None if they are the probes.

    def claim(self, purpose: object) -> None:
        """Refuse a folder that holds anything but this very job."""
        items = (*self.probes, None, *(self.references or ()))
        described = [item and (item[0], str(item[0].image), item[1].model.checksum, item[1].names) for item in items]
        claim_job(self.out, (purpose, described, code_version()))

    def encode(self) -> None:
        _run_missing(self.out / WORK, {name: partial(_encode, items) for name, items in self._all_shards().items()})

    def score(self, folder: Location, matchers: tuple[str, str]) -> None:
        """Fill `folder` with Parquet parts of `probe,reference,score,reason`."""
        shards = {
            name: (self.out / WORK / name, [encoder for _, encoder in items])
            for name, items in self._all_shards().items()
        }
        tasks = {
            name: partial(_score, shards[probes], [shards[one] for one in references], matchers)
            for name, probes, references in self._parts()
        }
        if set(tasks) - names_in(folder):
            self.encode()
        _run_missing(folder, tasks)

    def samples(self) -> list[Sample]:
        """The probes', and then the references' if they are other images."""
        self.encode()
        return [sample for name in self._all_shards() for sample in _read_shard(self.out / WORK / name)[1]]

    def rows(self, folder: Location) -> Iterator[np.ndarray]:
        """Each probe's scores, read back from the parts."""
        parts: dict[str, list[str]] = {}
        for name, probes, _ in self._parts():
            parts.setdefault(probes, []).append(name)
        for probes, items in self._shards("probes"):
            columns = (_read(folder / name, ["score"])["score"].to_numpy() for name in parts[probes])
            yield from np.hstack([column.reshape(len(items), -1) for column in columns])

    def clean(self) -> None:
        """Remove the templates, which have served their purpose."""
        for name in names_in(self.out / WORK):
            remove(self.out / WORK / name)

    def _all_shards(self) -> dict[str, Sequence[Item]]:
        return dict(self._shards("probes") + self._shards("references"))

    def _shards(self, side: str) -> list[tuple[str, Sequence[Item]]]:
        side, items = (side, self.references) if side == "references" and self.references else ("probes", self.probes)
        return [
            (f"{side}-{start // SHARD:06}.parquet", items[start : start + SHARD])
            for start in range(0, len(items), SHARD)
        ]

    def _parts(self) -> Iterator[tuple[str, str, list[str]]]:
        probes, references = ([name for name, _ in self._shards(side)] for side in ("probes", "references"))
        for row, start in product(range(len(probes)), range(0, len(references), SHARDS_ACROSS)):
            yield (
                f"part-{row:06}-{start // SHARDS_ACROSS:06}.parquet",
                probes[row],
                references[start : start + SHARDS_ACROSS],
            )


def _run_missing(folder: Location, tasks: Mapping[str, Callable[[], pa.Table]]) -> None:
    run_missing(folder, {name: partial(_as_parquet, task) for name, task in tasks.items()})


def _as_parquet(task: Callable[[], pa.Table]) -> bytes:
    parquet.write_table(task(), file := io.BytesIO())
    return file.getvalue()


def _encode(items: Sequence[Item]) -> pa.Table:
    names = [record.name.encode(errors="backslashreplace").decode() for record, _ in items]
    return pa.table({"name": names, "sample": [encoder.encode(record).to_bytes() for record, encoder in items]})


def _score(probe_shard: Shard, reference_shards: list[Shard], matchers: tuple[str, str]) -> pa.Table:
    def read(*shards: Shard) -> tuple[pa.Array, Side]:
        names, samples = _read_shard(*(file for file, _ in shards))
        return names, list(zip(samples, (one for _, encoders in shards for one in encoders), strict=True))

    (probe_names, probes), (reference_names, references) = read(probe_shard), read(*reference_shards)
    scores = np.concatenate(list(score_rows(probes, references, matchers)))
    rows, columns = np.divmod(np.arange(len(scores)), len(references))

    def reasons(names: pa.Array, samples: Side) -> pa.Array:
        pairs = zip(names.to_pylist(), samples, strict=True)
        return pa.array([sample.reason and f"{name}: {sample.reason}" for name, (sample, _) in pairs], pa.string())

    why = reasons(probe_names, probes).take(rows), reasons(reference_names, references).take(columns)
    return pa.table(
        {
            "probe": probe_names.take(rows),
            "reference": reference_names.take(columns),
            "score": pa.array(scores, from_pandas=True),
            "reason": compute.coalesce(compute.binary_join_element_wise(*why, "; "), *why),
        }
    )


def _read(file: Location, columns: list[str] | None = None) -> pa.Table:
    return parquet.ParquetFile(io.BytesIO(file.read_bytes())).read(columns)


def _read_shard(*files: Location) -> tuple[pa.Array, list[Sample]]:
    table = pa.concat_tables(map(_read, files))
    return table["name"].combine_chunks(), [Sample.from_bytes(content) for content in table["sample"].to_pylist()]
