"""Carry out an evaluation: encode, score, tally and report."""

import json
import tempfile
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from irisray.data.records import Record
from irisray.errors import SourceError
from irisray.evaluation.cache import encode_cached
from irisray.evaluation.exports import export_scores
from irisray.evaluation.misfiled import find_misfiled
from irisray.evaluation.plan import Plan, System
from irisray.evaluation.report import render_report
from irisray.evaluation.summary import summarise
from irisray.evaluation.tally import Tally
from irisray.locations import Location, write
from irisray.matching.samples import Sample, score_rows
from irisray.parallel import in_order
from irisray.results import Progress, unwatched


def evaluate_here(
    plan: Plan, out: Location, cache: bool = True, export: bool = False, progress: Progress = unwatched
) -> dict[str, Any]:
    """Do it all on this machine. Returns what `metrics.json` holds."""
    trial = plan.trial

    def encode(record: Record) -> Sample:
        encoder = plan.encoder_of(record)
        return encode_cached(encoder, record) if cache else encoder.encode(record)

    samples = list(progress(in_order(encode, trial.images), len(trial.images)))
    encoded = [(sample, plan.encoder_of(record)) for sample, record in zip(samples, trial.images, strict=True)]
    probes, references = ([encoded[image] for image in side] for side in (trial.probes, trial.references))

    def rows(system: System) -> Iterable[np.ndarray]:
        return progress(score_rows(probes, references, system.matchers), len(probes))

    return conclude(plan, samples, rows, out, export)


def conclude(
    plan: Plan, samples: list[Sample], rows: Callable[[System], Iterable[np.ndarray]], out: Location, export: bool
) -> dict[str, Any]:
    """Write `metrics.json` and `report.html`, given each system's scores a probe at a time."""
    trial, tallies = plan.trial, {}
    for kind, side in (("probe", trial.probes), ("reference", trial.references)):
        if all(samples[image].reason for image in side):
            raise SourceError(
                f"no {kind} is usable; the first, {trial.images[side[0]].name}: {samples[side[0]].reason}"
            )
    for system in plan.systems:
        # Scores wait in a file with no name, so they cost no memory and can't be left behind.
        with tempfile.TemporaryFile() as file:
            for row in rows(system):
                file.write(row.astype(np.float32).tobytes())
            file.flush()
            scores = np.memmap(file, np.float32, "r", shape=(len(trial.probes), len(trial.references)))
            tallies[system.name] = Tally(trial, scores)
            if export:
                export_scores(trial, scores, out / "scores" / system.name)

    summaries = {name: summarise(trial, tally, samples) for name, tally in tallies.items()}
    first = plan.systems[0].name
    misfiled = find_misfiled(trial, tallies[first], samples, plan.encoder_of(trial.images[0]).model)
    images = trial.images
    results = {
        **plan.about,
        "units": "Rates are fractions, and null where they are not measurable. A higher score is more alike.",
        "matcher": first,
        **summaries[first],
        "matchers": summaries,
        "unusable": [{"path": images[n].name, "reason": one.reason} for n, one in enumerate(samples) if one.reason],
        "misfiled": [
            vars(one)
            | {"image": images[one.image].name, "filed_as": images[one.image].identity}
            | {"like": images[one.like].name, "seems_to_be": images[one.like].identity}
            for one in misfiled
        ],
    }
    write(out / "metrics.json", json.dumps(results, indent=2, allow_nan=False).encode())
    write(out / "report.html", render_report(results, plan, tallies, misfiled).encode(errors="backslashreplace"))
    return results
