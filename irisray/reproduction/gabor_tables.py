"""The Gabor paper's claims, and our measurements set out beneath them."""

from collections.abc import Mapping
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure

from irisray.gabor.settings import GABOR_SCORES
from irisray.training.gabor import BLOCKS, Fitnesses

# Each table's heading, and what the paper reports.
CLAIMS = {
    "roi": ("The region of interest", "With the fixed bank, it prevents 19 to 23% of false non-matches."),
    "division": ("Dividing the response or the image", "Dividing the response gives the higher d' to both features."),
    "filters": (
        "Optimised filters, and each feature against fusion",
        "Both features gain on the fixed bank, and fusion beats both, with EERs of 0.07, 0.34 and 0.46% on its sets.",
    ),
    "kernels": ("The four kernels", "The linear kernel never has the highest d'."),
    "light": ("Changing illumination", "Fusion does about as well with six levels of light as with one."),
}


class Row(NamedTuple):
    table: str
    name: str
    measures: dict[str, Any]


def spell_tables(about: str, rows: list[Row], fitnesses: Mapping[str, list[Fitnesses]], figures: bool) -> str:
    """As Markdown. Without `figures`, the cells are left blank."""

    def spell(value: float | None, scale: float = 100) -> str:
        return f"{scale * value:.2f}" if figures and value is not None else "-"

    lines = [about, "", "Rates are percentages, and the EER has its 95% interval over people."]
    for table, own in groupby(rows, lambda row: row.table):
        lines += ["", "## {}\n\nThe paper: {}".format(*CLAIMS[table]), ""]
        lines += ["| | EER | FNMR at FMR 0.001 | d' |", "|---" * 4 + "|"]
        for _, name, measures in own:
            interval = ", ".join(map(spell, measures["eer_interval"] or [None]))
            cells = (f"{spell(measures['eer'])} [{interval}]", spell(measures["fnmr_at_fmr_0.001"]))
            lines.append(f"| {' | '.join([name, *cells, spell(measures['d_prime'], 1)])} |")
    lines += [
        "",
        "## The swarm against random search",
        "",
        "The best fitness of each restart, on the tuning people.",
        "",
    ]
    lines += ["| | Evaluations in a restart | Mean | Each |", "|---" * 4 + "|"]
    for method, flights in fitnesses.items():
        best = [float(np.max(flight)) for flight in flights]
        each = ", ".join(spell(one, 1) for one in best)
        lines.append(f"| {method} | {np.size(flights[0]):,} | {spell(float(np.mean(best)), 1)} | {each} |")
    return "\n".join(lines) + "\n"


def plot_blocks(curves: Mapping[str, list[dict[tuple[int, int], list[float]]]]) -> Figure:
    """The fixed bank's d' on the tuning people at each block size, averaged over the folds, for each division."""
    figure = Figure((10, 3.6), layout="constrained")
    for place, axes in enumerate(figure.subplots(1, len(GABOR_SCORES))):
        for divide, folds in curves.items():
            d_primes = [np.mean([fold[block][place] for fold in folds]) for block in BLOCKS]
            axes.plot(["{}x{}".format(*block) for block in BLOCKS], d_primes, "o", label=f"Dividing the {divide}")
        axes.set(title=GABOR_SCORES[place], xlabel="Block", ylabel="d'")
        axes.tick_params("x", rotation=90)
    axes.legend()
    return figure
