"""An evaluation as one page that needs no other file."""

from typing import Any

import numpy as np

from irisray.evaluation.misfiled import Misfiled
from irisray.evaluation.pages import render_page
from irisray.evaluation.plan import Plan
from irisray.evaluation.plots import draw_plots
from irisray.evaluation.tally import Tally

PAIRS_SHOWN = 6
MISFILED_SHOWN = 24
UNUSABLE_SHOWN = 200
HEADLINES = {
    "eer": "EER",
    "fnmr_at_fmr_0.01": "FNMR at FMR 0.01",
    "fnmr_at_fmr_0.001": "FNMR at FMR 0.001",
    "rank_1": "Right eye first",
}
MEASURES = HEADLINES | {
    "fnmr_at_fmr_0.0001": "FNMR at FMR 0.0001",
    "gar_at_fmr_0.01": "GAR at FMR 0.01",
    "gar_at_fmr_0.001": "GAR at FMR 0.001",
    "rank_10": "Right eye in the first 10",
    "fnir_at_fpir_0.1": "FNIR at FPIR 0.1",
    "fnir_at_fpir_0.01": "FNIR at FPIR 0.01",
    "auc": "AUC",
    "d_prime": "d'",
    "failure_to_enrol": "References unusable",
    "failure_to_acquire": "Probes unusable",
}


def spell(name: str, value: float | None) -> str:
    """A measure as people read it."""
    if value is None:
        return "not measurable"
    return {"auc": f"{value:.4f}", "d_prime": f"{value:.2f}"}.get(name, f"{value:.2%}")


def render_report(results: dict[str, Any], plan: Plan, tallies: dict[str, Tally], misfiled: list[Misfiled]) -> str:
    """The pictured pairs are the first matcher's."""
    trial = plan.trial
    tally, images = tallies[results["matcher"]], trial.images
    scores = tally.genuine_scores
    worst = [pair for pair in np.argsort(scores, kind="stable") if np.isfinite(scores[pair])][:PAIRS_SHOWN]
    genuine = [
        (tally.genuine_probes[pair], trial.references[tally.genuine_references[pair]], scores[pair]) for pair in worst
    ]
    # Within one spectrum, two images are often each other's nearest stranger.
    impostor: dict[frozenset[int], tuple[int, int, float]] = {}
    for probe in np.argsort(-tally.best_other, kind="stable")[: 2 * PAIRS_SHOWN]:
        if np.isfinite(tally.best_other[probe]):
            reference = trial.references[tally.nearest_other[probe]]
            impostor.setdefault(frozenset((probe, reference)), (probe, reference, tally.best_other[probe]))
    pairs = {
        "genuine": genuine,
        "impostor": list(impostor.values())[:PAIRS_SHOWN],
        "misfiled": [(one.image, one.like, one.score) for one in misfiled[:MISFILED_SHOWN]],
    }
    return render_page(
        "report.html",
        lambda record: plan.encoder_of(record).model.reader,
        results=results,
        measures=MEASURES,
        headlines=HEADLINES,
        spell=spell,
        plots=draw_plots(tallies, results["matchers"], len(trial.probes)),
        pairs={kind: [(images[a], images[b], score) for a, b, score in some] for kind, some in pairs.items()},
        unusable=results["unusable"][:UNUSABLE_SHOWN],
    )
