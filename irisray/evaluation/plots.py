"""The report's plots, as PNG content."""

import io
from statistics import NormalDist
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from irisray.evaluation.tally import Tally

DET_TICKS = np.array([0.00001, 0.001, 0.01, 0.05, 0.2, 0.5])
DEEPEST_RANK = 20
probit = np.vectorize(lambda rate: NormalDist().inv_cdf(min(max(rate, 1e-9), 1 - 1e-9)))


def draw_plots(tallies: dict[str, Tally], summaries: dict[str, Any], probes: int) -> dict[str, bytes]:
    """By title: four curves with every matcher on each, and then each matcher's score histograms."""
    everyone = np.ones(probes, int)
    det = _axes("False match rate", "False non-match rate")
    roc = _axes("False match rate", "Genuine accept rate")
    cmc = _axes("Rank, in eyes", "Right eye within that rank")
    reject = _axes("Genuine pairs set aside, lowest quality first", "False non-match rate")
    histograms = {}
    for name, tally in tallies.items():
        curve, ranks = tally.curve(everyone), range(1, DEEPEST_RANK + 1)
        fmr, fnmr = np.r_[1, curve.fmr], np.r_[curve.fnmr[0], curve.fnmr]
        # The curves stop where the false matches run out: nothing is known beyond.
        least = 1 / curve.impostor.sum()
        end = np.argmax(fmr < least / 2) + 1
        fmr, fnmr = np.maximum(fmr[:end], least), fnmr[:end]
        det.step(probit(fmr), probit(fnmr), where="pre", label=name)
        roc.step(fmr, 1 - fnmr, where="pre", label=name)
        cmc.plot(ranks, [tally.cmc(everyone, rank) or 0.0 for rank in ranks], marker=".", label=name)
        steps = summaries[name]["error_against_reject"]
        reject.plot([one["rejected"] for one in steps], [one["fnmr"] for one in steps], marker=".", label=name)
        histogram = histograms[f"Scores of {name}"] = _axes("Score (higher is more alike)", "Pairs")
        for counts, kind, colour in zip(tally.histograms, ("genuine", "impostor"), ("#1a7f45", "#c62828"), strict=True):
            histogram.stairs(counts, tally.histogram_edges, fill=True, alpha=0.6, color=colour, label=kind)
        histogram.set_yscale("symlog", linthresh=1)
    for axis, ticks in ((det.xaxis, DET_TICKS), (det.yaxis, DET_TICKS[1:])):
        axis.set_ticks(probit(ticks), [f"{100 * tick:g}%" for tick in ticks])
    det.set(xlim=probit([DET_TICKS[0] / 2, 0.6]), ylim=probit([DET_TICKS[1] / 2, 0.7]))
    roc.set_xscale("log")
    cmc.set_xticks([1, 5, 10, 15, 20])
    reject.set_ylim(bottom=0)
    plots = {"DET": det, "ROC": roc, "CMC": cmc, "Error against reject": reject, **histograms}
    return {title: _png(axes) for title, axes in plots.items()}


def _axes(across: str, up: str) -> Axes:
    axes = Figure((4.8, 3.6), layout="constrained").subplots()
    axes.set(xlabel=across, ylabel=up)
    axes.grid(alpha=0.3)
    return axes


def _png(axes: Axes) -> bytes:
    axes.legend(fontsize="small")
    file = io.BytesIO()
    figure = axes.get_figure(root=True)
    assert figure is not None
    figure.savefig(file, format="png", dpi=130)
    return file.getvalue()
