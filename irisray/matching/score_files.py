"""Write all pairs' scores as CSV or Parquet, a probe at a time."""

import os
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
from pyarrow import csv, parquet

from irisray.errors import SettingsError
from irisray.locations import Location, writing

SCHEMA = pa.schema({"probe": pa.string(), "reference": pa.string(), "score": pa.float32()})
WRITERS = {".csv": csv.CSVWriter, ".parquet": parquet.ParquetWriter}
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def check_score_file(out: Location, inputs: Iterable[Location]) -> None:
    if any(os.path.realpath(str(out)) == os.path.realpath(str(source)) for source in inputs):
        raise SettingsError(f"--out would overwrite {out}, which is also an input")
    if out.suffix.lower() not in WRITERS:
        raise SettingsError(f"--out must end in {' or '.join(WRITERS)}, not {out}")


def write_scores(out: Location, probes: list[str], references: list[str], rows: Iterable[np.ndarray]) -> int:
    """NaN is written as an empty score. Returns how many pairs had one."""
    suffix = out.suffix.lower()

    def spelled(path: str) -> str:
        # A spreadsheet would run such a name as a formula. With "./" it is the same path, and text.
        path = path.encode(errors="backslashreplace").decode()
        return f"./{path}" if suffix == ".csv" and path.startswith(FORMULA_STARTS) else path

    names, scored = pa.array(map(spelled, references), pa.string()), 0
    with writing(out) as partial, WRITERS[suffix](str(partial), SCHEMA) as writer:
        for probe, row in zip(probes, rows, strict=True):
            scores = pa.array(row, from_pandas=True)
            writer.write_table(pa.table([pa.repeat(spelled(probe), len(row)), names, scores], schema=SCHEMA))
            scored += len(row) - scores.null_count
    return scored
