"""A matcher's measures, with intervals from a bootstrap over people, and broken down by kind of probe."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from irisray.evaluation.tally import Measures, Tally
from irisray.evaluation.trial import Trial
from irisray.matching.samples import Sample
from irisray.metrics import error_against_reject

RESAMPLES = 500
LEAST_PEOPLE = 5  # With fewer, an interval would only mislead.
# Each breakdown's trait, and the names of its lowest, middle and highest third.
BREAKDOWNS = {
    "darkness": ("grey_level", ("darkest", "middle", "lightest")),
    "quality": ("score", ("worst", "middle", "best")),
    "resolution": ("iris_radius", ("smallest", "middle", "largest")),
}


def summarise(trial: Trial, tally: Tally, samples: list[Sample]) -> dict[str, Any]:
    """A measure that the pairs can't support is None, and is listed under `not_measurable`."""
    failed = np.array([bool(sample.reason) for sample in samples])
    everyone = np.ones(len(trial.probes), int)

    def measure(times: np.ndarray) -> Measures:
        """`times` says how often each person counts."""
        weights = times[trial.person]
        failures = {
            name: float(np.average(failed[side], weights=weights[side])) if weights[side].any() else None
            for name, side in (("failure_to_enrol", trial.references), ("failure_to_acquire", trial.probes))
        }
        return tally.measure(weights[trial.probes]) | failures

    measures = measure(np.ones(trial.person.max() + 1, int))
    resampled = [measure(times) for times in _resamples(trial)]
    intervals = {}
    for name in (name for name, value in measures.items() if value is not None):
        if values := [value for one in resampled if (value := one[name]) is not None]:
            intervals[name] = np.quantile(values, (0.025, 0.975)).tolist()
    quality = np.array([sample.traits.get("score", -1) for sample in samples])
    worse = np.minimum(quality[trial.probes[tally.genuine_probes]], quality[trial.references[tally.genuine_references]])
    return {
        **measures,
        **_sizes(tally, everyone),
        "intervals": intervals,
        "not_measurable": [name for name, value in measures.items() if value is None],
        "error_against_reject": error_against_reject(tally.genuine_scores, worse),
        "breakdowns": {name: list(_thirds(trial, tally, samples, *how)) for name, how in BREAKDOWNS.items()},
    }


def _resamples(trial: Trial) -> Iterator[np.ndarray]:
    """People with probes and people with only references are each redrawn among themselves."""
    probing = np.unique(trial.person[trial.probes])
    groups = [group for group in (probing, np.setdiff1d(trial.person, probing)) if len(group)]
    rng = np.random.default_rng(0)
    for _ in range(RESAMPLES if len(probing) >= LEAST_PEOPLE else 0):
        drawn = np.concatenate([rng.choice(group, len(group)) for group in groups])
        yield np.bincount(drawn, minlength=trial.person.max() + 1)


def _thirds(
    trial: Trial, tally: Tally, samples: list[Sample], trait: str, names: tuple[str, ...]
) -> Iterator[dict[str, Any]]:
    """Probes that were unusable have no traits, and form a group of their own."""
    values = np.array([samples[probe].traits.get(trait, np.nan) for probe in trial.probes])
    known = ~np.isnan(values)
    third = np.searchsorted(np.quantile(values[known], (1 / 3, 2 / 3)), values) if known.any() else values
    groups = {name: known & (third == number) for number, name in enumerate(names)}
    groups["unusable"] = np.array([bool(samples[probe].reason) for probe in trial.probes])
    for name, chosen in groups.items():
        if chosen.any():
            span = [float(values[chosen].min()), float(values[chosen].max())] if known[chosen].all() else None
            weights = chosen.astype(int)
            yield {"group": name, "trait": trait, "range": span, **_sizes(tally, weights), **tally.measure(weights)}


def _sizes(tally: Tally, weights: np.ndarray) -> dict[str, int]:
    curve, searches = tally.curve(weights), tally.searches(weights)
    return {
        "probes": int(weights.sum()),
        "genuine_pairs": int(curve.genuine.sum()),
        "impostor_pairs": int(tally.impostor_pairs @ weights),
        "mated_searches": int(searches.genuine.sum()),
        "non_mated_searches": int(searches.impostor.sum()),
    }
