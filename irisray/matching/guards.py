"""What keeps a stranger's score down when two images are both blurred, both mostly hidden, or mirror the same thing."""

from dataclasses import dataclass

import numpy as np

from irisray.eye.photo import SPECTRA, Spectrum
from irisray.kernels.elastic import COLUMNS

LAGS = (3, 6)  # Across and along the ring.
USUAL_GRAIN = 3.0  # How many of a code's values tell one fact, where the iris is in focus.
USUAL_SHARE = 0.36  # Of a code's values that aren't zero, where the eye is open.
# A score is at most this many times what lies outside its best quarter of the ring. Within one spectrum, two photos may
# come from one camera and share its reflections, while mates have evidence to spare.
SPREAD = {"across": 3.5, "within": 2.0}
# Real strangers' far tail is also heavier within one spectrum, so only this share of a score's excess counts there.
EXCESS_WITHIN = 0.75


@dataclass(frozen=True)
class Guard:
    """What differs from one kind of score to another."""

    usual: float  # About one stranger in twenty scores higher. The best quarter may always add this much.
    reach: float  # What agrees in one quarter also raises its neighbours, and so accounts for this many times its part.
    by_area: bool  # Whether an image that is mostly hidden is weighted down.


def trust_in(values: np.ndarray, spectrum: Spectrum) -> np.ndarray:
    """From a code's values: a weight of at most 1 for its sharpness, one for its area, and its spectrum's number.

    Fewer independent facts agree by luck more easily, and the weights take that back.
    """
    flat = values.astype(np.float32).ravel()
    padded = np.pad(flat, (LAGS[1], LAGS[0] * COLUMNS + LAGS[1]))
    rows = (padded[lag * COLUMNS :][: len(flat) + 2 * LAGS[1]] for lag in range(LAGS[0] + 1))
    shown = max(int(np.count_nonzero(flat)), 1)
    own, *below = (np.square(np.correlate(row, flat) / shown).sum() for row in rows)
    grain = max(own + 2 * sum(below), USUAL_GRAIN)
    whole = min(shown / len(flat) / USUAL_SHARE, 1)
    return np.array([(USUAL_GRAIN / grain) ** 0.4, whole**0.3, SPECTRA.index(spectrum)], np.float32)


def guarded(sectors: np.ndarray, probes: np.ndarray, references: np.ndarray, guard: Guard) -> np.ndarray:
    """The score, from its (sectors, probes, references) parts and each side's `trust_in`."""
    probe, reference = probes.T[:, :, None], references.T[:, None]
    weight = probe[0] * reference[0] * (probe[1] * reference[1] if guard.by_area else 1)
    weight *= reference[0] * reference[1]  # A cohort allows for the probe's flaws, but not for a reference's like them.
    total = sum(sectors)
    score, within = weight * total, probe[2] == reference[2]
    if len(sectors) > 1:
        rest = weight * (total - guard.reach * (sectors + np.roll(sectors, 1, axis=0)).max(axis=0))
        spread = np.where(within, np.float32(SPREAD["within"]), np.float32(SPREAD["across"]))
        score = np.minimum(score, np.maximum(spread * rest, guard.usual + rest.clip(0)))
    return np.asarray(score - within * (score - guard.usual).clip(0) * (1 - EXCESS_WITHIN))
