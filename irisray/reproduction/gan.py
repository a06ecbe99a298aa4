"""Train and test each of the GAN paper's experiments. Run again, it skips what it has finished."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from irisray.data.records import Record
from irisray.data.simulator.dataset import write_people
from irisray.data.sources import collect
from irisray.errors import SourceError
from irisray.evaluation.plan import plan_evaluation
from irisray.evaluation.run import evaluate_here
from irisray.locations import Location, names_in, write
from irisray.matching.model import FILES, Model, load_model
from irisray.reproduction.gan_figures import TABLES, Experiment, experiments
from irisray.settings import updated
from irisray.training.photos import Photos
from irisray.training.plan import PARTS, planned
from irisray.training.runs import Launcher, Watch, claim, train_into
from irisray.training.settings import find_preset

MEASURES = ("gar_at_fmr_0.1", "gar_at_fmr_0.01", "gar_at_fmr_0.001", "eer")
SMOKE_SETS = {"polyu": (2, 12), "wvu": (6, 1), "cross-eyed": (2, 6)}  # People, and shots of each eye.
_SMOKE = {"steps": 1, "batch": 2}
SMOKE = {
    "cgan": _SMOKE | {"columns": 32, "critic_width": 2, "translator": {"width": 4, "blocks": 1}},
    "cpgan": _SMOKE | {"rebuilt": 1, "model": {"network": {"width": 4, "channels": 8}}},
}


@dataclass(frozen=True)
class Reproduction:
    """`changes` holds settings for each part, on top of the preset."""

    sets: Mapping[str, list[Record]]
    out: Location
    preset: str
    changes: Mapping[str, Mapping[str, Any]]
    eyes: Path | None  # Which of PolyU's to use.
    workers: int
    launch: Launcher
    watch: Watch

    def rows(self) -> Iterator[tuple[Experiment, dict[str, Any]]]:
        """Each experiment with its `metrics.json`."""
        names = {name: hashlib.sha256(ascii(records).encode()).hexdigest() for name, records in self.sets.items()}
        eyes = self.eyes and hashlib.sha256(self.eyes.read_bytes()).hexdigest()
        for part in SMOKE:
            self._settings(part, {})  # A mistake must not cost the folder.
        claim(self.out, {"sets": names, "preset": self.preset, "changes": self.changes, "eyes": eyes})
        for row in experiments(list(self.sets)):
            model, name = self._model(row)
            folder = self.out / "reports" / f"{name}-{row.method.resolution}-on-{row.tested_on}"
            if "report.html" not in names_in(folder):
                tested, method = row.tested_on, row.method
                plan = plan_evaluation(
                    self.sets[tested], tested, (), [method.matcher], [model], [method.resolution], self._eyes_of(tested)
                )
                evaluate_here(plan, folder, cache=False)
            yield row, json.loads((folder / "metrics.json").read_bytes())

    def _model(self, row: Experiment) -> tuple[Model, str]:
        """Rows whose settings come out equal share one."""
        part, on = row.method.part, row.trained_on
        if part is None:
            return load_model(), row.method.matcher
        settings = self._settings(part, dict(row.method.changes))
        name = f"{part}-{on}-{hashlib.sha256(json.dumps(settings).encode()).hexdigest()[:8]}"
        folder = self.out / "models" / name
        if set(FILES) <= names_in(folder):
            return load_model(folder), name
        photos = Photos(self.sets[on], on, eyes=self._eyes_of(on))
        with planned(part, folder, photos, settings, workers=self.workers) as run:
            return train_into(folder, run, self.launch, self.watch), name

    def _settings(self, part: str, changes: dict[str, Any]) -> dict[str, Any]:
        preset = updated(PARTS[part][1](), find_preset(part, self.preset))
        return asdict(updated(updated(preset, self.changes.get(part, {})), changes))

    def _eyes_of(self, name: str) -> Path | None:
        return self.eyes if name == "polyu" else None


def name_sets(sources: list[str]) -> dict[str, list[Record]]:
    """PolyU and Cross-Eyed are known by their subjects. Any other set takes WVU's place, and its protocol."""
    sets: dict[str, list[Record]] = {}
    for source in sources:
        records = collect(source)
        name = next((one for one in TABLES if records[0].identity[0].startswith(f"{one}-")), "wvu")
        if name in sets:
            raise SourceError(f"{source} and an earlier source would both be tested as {name}")
        sets[name] = records
    return sets


def smoke_sets(folder: Path) -> dict[str, list[Record]]:
    """A few simulated strips in the place of each set."""
    sets = {}
    for seed, (name, (people, shots)) in enumerate(SMOKE_SETS.items()):
        write_people(folder / name, people, seed, shots, "polyu-strips")
        sets[name] = [replace(one, subject=f"{name}-{one.subject}", capture=None) for one in collect(folder / name)]
    return sets


def write_tables(out: Location, rows: list[tuple[Experiment, dict[str, Any]]], figures: bool) -> str:
    """As Markdown, which is also returned. Without `figures`, only the pair counts are shown."""
    lines: list[str] = []
    for number, (row, results) in enumerate(rows):
        if not number or rows[number - 1][0].table != row.table:
            lines += ["", f"## Table {row.table}", "", "Percentages, each with the published figure in brackets.", ""]
            lines += [
                "| Method | Trained on | Tested on | Pairs | GAR at FAR 0.1 | 0.01 | 0.001 | EER |",
                "|---" * 8 + "|",
            ]
        measured = (results[key] if figures else None for key in MEASURES)
        cells = (
            f"{_spell(ours, 100)} ({_spell(theirs, 1)})" for ours, theirs in zip(measured, row.published, strict=True)
        )
        pairs = "{genuine_pairs:,}; {impostor_pairs:,}".format(**results)
        lines.append(f"| {' | '.join([row.name, row.trained_on, row.tested_on, pairs, *cells])} |")
    text = "\n".join(lines[1:]) + "\n"
    write(out / "tables.md", text.encode())
    return text


def _spell(value: float | None, scale: float) -> str:
    return "-" if value is None else f"{scale * value:.2f}"
