"""Scores in the files that bob.bio.base and pyeer read."""

from contextlib import ExitStack
from urllib.parse import quote

import numpy as np
import pyarrow as pa
from pyarrow import csv

from irisray.evaluation.trial import Trial
from irisray.locations import Location, writing

BOB_COLUMNS = ("probe_template_id", "probe_key", "probe_subject_id", "bio_ref_template_id", "bio_ref_subject_id")
FAILED = -2.0  # For pyeer, which has no word for a failure: below any matcher's scores.


def export_scores(trial: Trial, scores: np.ndarray, folder: Location) -> None:
    """Ids are percent-encoded and start with a letter, so they hold no separator and never read as numbers."""
    images = pa.array([f"image:{quote(record.name, errors='replace')}" for record in trial.images])
    eyes = pa.array([f"eye:{quote('/'.join(record.identity), errors='replace')}" for record in trial.images])
    with ExitStack() as files:
        writers = {}

        def append(name: str, columns: dict[str, pa.Array | np.ndarray]) -> None:
            table, for_bob = pa.table(columns), name.endswith(".csv")
            if name not in writers:
                options = csv.WriteOptions(
                    include_header=for_bob, delimiter="," if for_bob else " ", quoting_style="none"
                )
                path = str(files.enter_context(writing(folder / name)))
                writers[name] = files.enter_context(csv.CSVWriter(path, table.schema, write_options=options))
            writers[name].write_table(table)

        for pairs in trial.blocks():
            block = np.asarray(scores[pairs.rows])
            for line, probe, mated, counted in zip(
                block, trial.probes[pairs.rows], pairs.mated, pairs.counted, strict=True
            ):
                references = trial.references[counted]
                image, eye = (pa.repeat(ids[probe], len(references)) for ids in (images, eyes))
                ids = (image, image, eye, images.take(references), eyes.take(references))
                append("bob.csv", dict(zip(BOB_COLUMNS, ids, strict=True)) | {"score": line[counted]})
                filled = np.nan_to_num(line, nan=FAILED)
                append("pyeer-genuine.txt", {"score": filled[counted & mated]})
                append("pyeer-impostor.txt", {"score": filled[counted & ~mated]})
