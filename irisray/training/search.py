"""What `tune lambdas` searches, and what it leaves in its folder."""

from dataclasses import asdict, dataclass
from typing import Any

import tomli_w
from matplotlib.figure import Figure

from irisray.errors import SettingsError
from irisray.locations import Location, write
from irisray.training.loop import Run
from irisray.training.outputs import write_plot, write_table

# On a log scale. The weights' ranges take in the paper's tables VIII and IX and our own defaults.
RANGES = {
    "cgan": {"adversarial_weight": (1e-7, 1.0), "perceptual_weight": (2e-4, 0.2)},
    "cpgan": {
        "adversarial_weight": (1e-3, 1.0),
        "perceptual_weight": (1e-3, 1.0),
        "reconstruction_weight": (0.01, 1.0),
        "margin": (0.7, 1.5),
    },
}
METHODS = ("optuna", "random")
GOAL = "best_eer"  # The lowest validation EER of a trial so far.


@dataclass(frozen=True)
class Search:
    """Each trial repeats `run` with other weights. The first keeps the run's own, as far as the ranges allow."""

    run: Run
    trials: int
    method: str

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise SettingsError(f"unknown search {self.method!r}: choose from {', '.join(METHODS)}")

    @property
    def ranges(self) -> dict[str, tuple[float, float]]:
        return RANGES[self.run.part]

    @property
    def first(self) -> dict[str, float]:
        return {
            name: min(max(getattr(self.run.settings, name), low), high) for name, (low, high) in self.ranges.items()
        }

    @property
    def record(self) -> dict[str, Any]:
        return self.run.record | {"trials": self.trials, "search": self.method}


def write_results(out: Location, search: Search, trials: list[dict[str, float]]) -> None:
    """`trials` is best first, each with its weights, its last step and its GOAL."""
    write_table(out / "trials.csv", trials)
    best = asdict(search.run.settings) | {name: trials[0][name] for name in search.ranges}
    write(out / "best.toml", tomli_w.dumps(best).encode())

    figure = Figure((3.2 * len(search.ranges) + 1, 3.2), layout="constrained")
    panels = figure.subplots(1, len(search.ranges), sharey=True)
    for axes, name in zip(panels, search.ranges, strict=True):
        values, eers, steps = ([trial[key] for trial in trials] for key in (name, GOAL, "step"))
        points = axes.scatter(values, eers, c=steps, vmin=0, vmax=search.run.settings.steps)
        axes.set(xscale="log", xlabel=name)
    panels[0].set_ylabel("Validation EER")
    figure.colorbar(points, ax=panels, label="Steps before it stopped")
    write_plot(out / "trials.png", figure)
