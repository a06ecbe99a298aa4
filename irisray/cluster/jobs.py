"""Scoring and evaluation as Ray jobs. Submitted again, a job skips what it has finished."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from irisray.cluster.local import on_ray, reachable
from irisray.data.records import Record
from irisray.evaluation.plan import Plan
from irisray.evaluation.run import conclude
from irisray.locations import Location
from irisray.matching.samples import Encoder
from irisray.parallel import cores


def score_job(probes: list[Record], references: list[Record], encoder: Encoder, out: Location) -> None:
    """Write every pair to Parquet parts in `out`."""
    out = reachable(out)
    with on_ray(cores()):
        from irisray.cluster.batch import Batch

        rows, columns = ([(anywhere(record), encoder) for record in side] for side in (probes, references))
        batch = Batch(out, rows, None if rows == columns else columns)
        batch.claim(("score", encoder.freedom))
        batch.score(out, (encoder.names[0], encoder.names[0]))
        batch.clean()


def evaluate_job(plan: Plan, out: Location, export: bool) -> dict[str, Any]:
    """Write each matcher's Parquet parts under `out`/pairs, and then the metrics and the report."""
    out = reachable(out)
    with on_ray(cores()):
        from irisray.cluster.batch import Batch

        trial = plan.trial
        items = [(anywhere(record), plan.encoder_of(record)) for record in trial.images]
        batch = Batch(out, items[: len(trial.probes)], items[len(trial.probes) :] or None)
        batch.claim(("evaluate", plan.systems))
        for system in plan.systems:
            batch.score(out / "pairs" / system.name, system.matchers)
        results = conclude(plan, batch.samples(), lambda system: batch.rows(out / "pairs" / system.name), out, export)
        batch.clean()
        return results


def anywhere(record: Record) -> Record:
    """Workers have another current folder."""
    return replace(record, image=record.image.absolute()) if isinstance(record.image, Path) else record
