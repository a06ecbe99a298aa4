"""What an evaluation will compare, settled and checked before any image is encoded."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from irisray.data import protocols
from irisray.data.records import Record
from irisray.data.simulator.dataset import MARKER
from irisray.data.sources import Source, collect
from irisray.errors import SettingsError, SourceError
from irisray.evaluation.trial import Trial
from irisray.matching.model import GatesLike, ModelLike, load_model
from irisray.matching.samples import LOW, Encoder


@dataclass(frozen=True)
class System:
    """A matcher at one resolution setting: a row of the report."""

    name: str
    matchers: tuple[str, str]  # Its names for the probes and for the references.


@dataclass(frozen=True)
class Plan:
    trial: Trial
    systems: list[System]
    encoders: dict[str | None, Encoder]  # By fold, or under None for every fold.
    about: dict[str, Any]  # The data, the protocol and the models, for the report.

    def encoder_of(self, record: Record) -> Encoder:
        return self.encoders.get(record.fold) or self.encoders[None]


def plan_evaluation(
    source: Source,
    protocol: str = "default",
    folds: Sequence[str] = (),
    matchers: Sequence[str] = (),
    models: Sequence[ModelLike] = (),
    resolutions: Sequence[str] = (),
    eyes: Path | None = None,
    segmenter: str | None = None,
    gates: GatesLike = None,
) -> Plan:
    """With several models, each tests the fold in the same place of `folds`, and the results are pooled."""
    rules = protocols.find_protocol(protocol)
    folds = list(dict.fromkeys(map(str, folds)))
    expanded = (protocols.RESOLUTIONS if name == "all" else [name] for name in resolutions or ["hr-hr"])
    settings = list(dict.fromkeys(name for names in expanded for name in names))
    systems = []
    for matcher, setting in product(dict.fromkeys(matchers) or ["default"], settings):
        probe, reference = (matcher + LOW * low for low in protocols.find_resolution(setting))
        systems.append(System(matcher if settings == ["hr-hr"] else f"{matcher}-{setting}", (probe, reference)))
    # The search for misfiled images always uses the elastic codes.
    names = tuple(sorted({"elastic", *(name for system in systems for name in system.matchers)}))
    loaded = [load_model(model, segmenter, gates) for model in models or [None]]
    if len(loaded) > 1 and len(folds) != len(loaded):
        raise SettingsError("to pool folds, give one model for each fold, in the same order")
    keys: Sequence[str | None] = folds if len(loaded) > 1 else [None]
    encoders = {key: Encoder(model, names) for key, model in zip(keys, loaded, strict=True)}

    trial = Trial(protocols.split(collect(source), rules, eyes), rules, folds, folds_apart=len(loaded) > 1)
    genuine, impostor = trial.count()
    if not genuine or not impostor:
        raise SourceError(
            f"an evaluation needs both kinds of pair, and this has {genuine} genuine and {impostor} impostor"
        )
    trained = {key: encoder.model.people_seen() for key, encoder in encoders.items()}
    seen = {one.subject for one in trial.images if one.subject in trained[one.fold if one.fold in trained else None]}
    if seen and rules.strangers_only:
        raise SettingsError(
            f"protocol {protocol} needs other people, and the model was trained on {len(seen)} of these"
        )
    about = {
        "data": "simulated" if all(map(_is_simulated, {_folder(one) for one in trial.images})) else "as supplied",
        "protocol": protocol,
        "protocol_about": rules.about,
        "eyes_used": f"those listed in {eyes.name}" if eyes else "all",
        "folds": list(folds),
        "compared": " against ".join(
            str(trial.images[side[0]].spectrum).upper() for side in (trial.probes, trial.references)
        ),
        "people": int(trial.person.max()) + 1,
        "eyes": int(trial.eye.max()) + 1,
        "images": len(trial.images),
        "models": [model.fingerprint for model in loaded],
        "tested_people_in_training": len(seen),
    }
    return Plan(trial, systems, encoders, about)


def _folder(record: Record) -> Path | None:
    return record.image.parent if isinstance(record.image, Path) else None


def _is_simulated(folder: Path | None) -> bool:
    return folder is not None and any((one / MARKER).exists() for one in (folder, *folder.absolute().parents))
