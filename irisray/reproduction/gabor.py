"""The Gabor paper's experiments on one set. The set's strips are held in memory."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from irisray.data.protocols import find_protocol, split
from irisray.data.records import Record
from irisray.data.simulator.dataset import write_people
from irisray.data.sources import Source, collect
from irisray.errors import SettingsError
from irisray.evaluation.trial import Trial
from irisray.gabor.settings import GABOR_SCORES
from irisray.locations import Location, write
from irisray.matching.fusion import Fusion
from irisray.matching.matchers import matcher_of
from irisray.matching.model import Model, ModelLike, load_model
from irisray.reproduction.gabor_bench import LEVELS, Bench
from irisray.reproduction.gabor_tables import Row, plot_blocks, spell_tables
from irisray.training.fusion import KERNELS, fit_fusion
from irisray.training.gabor import Fitness, Flier, Outcome, Tuning, best_block, plan_tuning, tuning_settings
from irisray.training.gabor_results import convergence, search_into
from irisray.training.outputs import write_plot
from irisray.training.photos import Photos
from irisray.training.runs import claim
from irisray.training.shots import Shots

SMOKE = {
    "gabor": {
        "steps": 2,
        "restarts": 1,
        "swarm": {"particles": 2},
        "gabor": {"scales": 2, "orientations": 2},
        "svr": {"costs": [1.0], "nus": [0.5], "gammas": [1.0]},
    }
}


@dataclass(frozen=True)
class Fitted:
    """What one training set gave."""

    tuning: Tuning
    others: Shots  # The fusion's people.
    searches: dict[str, Outcome]  # By method.

    @property
    def model(self) -> Model:
        return self.searches["swarm"].model


@dataclass(frozen=True)
class Study:
    """Under the default protocol, each fold is tested with what the other folds' people gave."""

    source: Source
    protocol: str
    eyes: Path | None
    models: Sequence[ModelLike]  # None, one, or one for each fold in order.
    preset: str
    changes: Mapping[str, Any]

    def write_tables(self, out: Location, fly: Flier, figures: bool) -> tuple[str, int]:
        """Returns the Markdown and its number of rows. Run again, it skips the flights that it has finished."""
        rules, records = find_protocol(self.protocol), collect(self.source)
        parts, settings = split(records, rules, self.eyes), tuning_settings(self.preset, self.changes)
        folds: list[Any] = [None] if rules.published else sorted({str(one.fold) for one in parts.test})
        if len(self.models) not in (0, 1, len(folds)):
            raise SettingsError(f"give one model, or one for each of the {len(folds)} folds")
        models = [load_model(one) for one in self.models or [None]]
        readers = dict(zip(folds, models * len(folds), strict=False))
        claim(out, {"paper": "gabor", "protocol": self.protocol, "preset": self.preset, "changes": self.changes})

        fitted = {}
        for fold, model in readers.items():
            tuning, others = plan_tuning(model, Photos(records, self.protocol, fold, self.eyes), settings)
            searches = {}
            for method in ("swarm", "random"):
                own = replace(tuning, settings=replace(settings, swarm=replace(settings.swarm, method=method)))
                folder = out / (method if fold is None else f"{method}-without-{folds.index(fold)}")
                searches[method] = search_into(folder, model, own, others, fly)
            fitted[fold] = Fitted(tuning, others, searches)
        bench = Bench(Trial(parts, rules, folds_apart=len(folds) > 1), readers)

        rows = list(_rows(bench, fitted, out))
        fitnesses = {
            method: [flight for one in fitted.values() for flight in one.searches[method].fitnesses]
            for method in ("swarm", "random")
        }
        fixed = np.mean([one.model.history[-1]["fixed_fitness"] for one in fitted.values()])
        write_plot(out / "convergence.png", convergence(fitnesses, float(fixed)))
        text = spell_tables(bench.about(), rows, fitnesses, figures)
        write(out / "tables.md", text.encode())
        write(out / "rows.json", json.dumps([row._asdict() for row in rows], indent=2).encode())
        return text, len(rows)


def _rows(bench: Bench, fitted: Mapping[Any, Fitted], out: Location) -> Iterator[Row]:
    def features(table: str, name: str, banks: Mapping[Any, Any]) -> Iterator[Row]:
        evidence = bench.evidence(banks)
        for place, score in enumerate(GABOR_SCORES):
            yield Row(table, f"{name}, {score}", bench.measure(evidence[..., place]))

    fixed = {fold: one.tuning.settings.gabor for fold, one in fitted.items()}
    yield from features("roi", "With it", fixed)
    yield from features("roi", "Without it", {fold: replace(bank, roi=False) for fold, bank in fixed.items()})

    curves = {}
    for divide in ("response", "image"):
        banks = {fold: replace(bank, divide=divide) for fold, bank in fixed.items()}
        curves[divide] = [Fitness(fitted[fold].tuning.shots, bank).of_blocks(bank) for fold, bank in banks.items()]
        for (fold, bank), blocks in zip(list(banks.items()), curves[divide], strict=True):
            banks[fold] = replace(bank, block=best_block(blocks))
        sizes = " and ".join("{}x{}".format(*bank.block) for bank in banks.values())
        yield from features("division", f"The {divide}, in blocks of {sizes}", banks)
    write_plot(out / "blocks.png", plot_blocks(curves))

    for method, name in (("random", "Random search"), ("swarm", "The swarm")):
        models = {fold: one.searches[method].model for fold, one in fitted.items()}
        banks, fusions = (
            {k: one.gabor for k, one in models.items()},
            {k: one.fusions["gabor-svr"] for k, one in models.items()},
        )
        yield from features("filters", name, banks)
        yield Row("filters", f"{name}, fused", bench.measure(bench.fused(banks, fusions)))

    evidence = {
        fold: matcher_of(one.model, Fusion.plain(GABOR_SCORES)).compare(one.others.probes, one.others.references)
        for fold, one in fitted.items()
    }
    for kernel in KERNELS:
        own = {
            fold: fit_fusion(evidence[fold], one.others, replace(one.tuning.settings.svr, kernels=(kernel,)))
            for fold, one in fitted.items()
        }
        yield Row("kernels", kernel, bench.measure(bench.fused(banks, own)))
    for levels in range(1, len(LEVELS) + 1):
        yield Row("light", f"{levels} of {len(LEVELS)} levels", bench.measure(bench.fused(banks, fusions, levels)))


def smoke_set(folder: Path) -> list[Record]:
    write_people(folder / "eyes", 8, shots=2, layout="polyu-strips")
    records = [one for one in collect(folder / "eyes") if one.spectrum == "nir"]
    return [replace(one, fold=str(number // 4 % 2)) for number, one in enumerate(records)]
