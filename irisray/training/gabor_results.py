"""The folder that `tune gabor` fills: a model, tables, plots and the filters as pictures."""

import json
from collections.abc import Mapping
from dataclasses import asdict, replace

import numpy as np
import tomli_w
from matplotlib.figure import Figure

from irisray.eye.strip import ROWS
from irisray.gabor.bank import make_bank
from irisray.gabor.settings import GABOR_SCORES, GaborSettings
from irisray.locations import Location, names_in, write
from irisray.matching.model import Model
from irisray.training.gabor import (
    SWARM_RANGES,
    Fitnesses,
    Flier,
    Outcome,
    Tuning,
    TuningSettings,
    conclude_tuning,
    plan_tuning,
)
from irisray.training.outputs import write_plot, write_table
from irisray.training.photos import Photos
from irisray.training.runs import CHECKPOINTS, claim
from irisray.training.shots import Shots

FLOWN = "fitnesses.json"


def tune_into(out: Location, start: Model, photos: Photos | None, settings: TuningSettings, fly: Flier) -> Model:
    return search_into(out, start, *plan_tuning(start, photos, settings), fly).model


def search_into(out: Location, start: Model, tuning: Tuning, others: Shots, fly: Flier) -> Outcome:
    """Search, or resume the same search."""
    claim(out, tuning.record | {"from": start.checksum, "fusion": others.data})
    if FLOWN not in names_in(out / CHECKPOINTS):
        write(out / CHECKPOINTS / FLOWN, json.dumps(fly(tuning, out)).encode())
    outcome = conclude_tuning(start, tuning, json.loads((out / CHECKPOINTS / FLOWN).read_bytes()), others)
    _write_results(out, tuning, outcome)
    outcome.model.save(out)
    return outcome


def _write_results(out: Location, tuning: Tuning, outcome: Outcome) -> None:
    settings, rows = tuning.settings, []
    for number, (flight, known) in enumerate(zip(tuning.flights, outcome.fitnesses, strict=True)):
        (point, fitness), (swarm, restart) = flight.best(known), divmod(number, settings.restarts)
        own = {name: getattr(flight.swarm, name) for name in SWARM_RANGES}
        rows.append({"swarm": swarm + 1, **own, "restart": restart + 1, "fitness": fitness, **point})
    write_table(out / "trials.csv", rows)
    blocks = outcome.blocks.items()
    write_table(
        out / "blocks.csv",
        [dict(zip(("rows", "columns", *GABOR_SCORES), (*block, *values), strict=True)) for block, values in blocks],
    )
    best = np.reshape([row["fitness"] for row in rows], (settings.swarms, -1)).mean(axis=1).argmax()
    flight = tuning.flights[best * settings.restarts]
    chosen = replace(settings, swarms=1, steps=flight.iterations, swarm=flight.swarm)
    write(out / "best.toml", tomli_w.dumps(asdict(chosen)).encode())
    by_swarm = {
        f"Swarm {swarm + 1}": outcome.fitnesses[swarm * settings.restarts :][: settings.restarts]
        for swarm in range(settings.swarms)
    }
    write_plot(out / "convergence.png", convergence(by_swarm, outcome.model.history[-1]["fixed_fitness"]))
    write_plot(out / "filters.png", filters(outcome.model.gabor))


def convergence(groups: Mapping[str, list[Fitnesses]], fixed: float) -> Figure:
    """A line for each flight, and a colour for each group."""
    figure = Figure((6.4, 4), layout="constrained")
    axes = figure.subplots()
    for number, (name, flights) in enumerate(groups.items()):
        for restart, known in enumerate(flights):
            best = np.maximum.accumulate(np.ravel(known))
            label = name if restart == 0 and len(groups) <= 10 else None
            axes.plot(np.arange(len(best)) + 1, best, f"C{number % 10}", label=label, linewidth=1)
    axes.axhline(fixed, color="grey", linestyle="--", label="The fixed bank")
    axes.set(xlabel="Evaluations", ylabel="Best fitness so far")
    axes.legend()
    return figure


def filters(settings: GaborSettings) -> Figure:
    """The real parts, each on a square as high as a strip."""
    kernels = [np.pad(one.kernel(ROWS // 2, ROWS // 2).real, 1, constant_values=np.nan) for one in make_bank(settings)]
    tiles = np.reshape([one / np.nanmax(np.abs(one)) for one in kernels], (settings.scales, -1, *kernels[0].shape))
    figure = Figure((0.9 * settings.orientations + 1.6, 0.9 * settings.scales + 1), layout="constrained")
    axes, side = figure.subplots(), len(kernels[0])
    axes.imshow(np.block(list(map(list, tiles))), cmap="gray", vmin=-1, vmax=1)
    bank = make_bank(settings)
    angles = [f"{np.degrees(one.angle):.0f}°" for one in bank[: settings.orientations]]
    wavelengths = [f"{2 * np.pi / one.frequency:.1f}" for one in bank[:: settings.orientations]]
    axes.set_xticks((np.arange(settings.orientations) + 0.5) * side, angles)
    axes.set_yticks((np.arange(settings.scales) + 0.5) * side, wavelengths)
    axes.set(ylabel="Wavelength in pixels", title=f"Kmax {settings.k_max:.3g}, f {settings.factor:.3g}")
    return figure
