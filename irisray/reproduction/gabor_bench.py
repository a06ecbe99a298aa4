"""The test images of the Gabor paper's experiments, read once and scored under many banks."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import cv2
import numpy as np

from irisray.errors import UnusableImage
from irisray.evaluation.summary import summarise
from irisray.evaluation.tally import Tally
from irisray.evaluation.trial import Trial
from irisray.eye.photo import load_photo
from irisray.eye.strip import Strip
from irisray.gabor.settings import GABOR_SCORES, GaborSettings
from irisray.matching.fusion import Fusion
from irisray.matching.matchers import matcher_of
from irisray.matching.model import Model
from irisray.matching.samples import Sample
from irisray.parallel import in_order

LEVELS = (1.0, 0.7, 1.3, 0.5, 1.6, 0.3)  # Of light, as shares of a photo's own.
MEASURES = ("eer", "fnmr_at_fmr_0.001", "d_prime")
Banks = Mapping[Any, GaborSettings]  # By fold, or under None for all.


class Bench:
    def __init__(self, trial: Trial, readers: Mapping[Any, Model]) -> None:
        self._trial, self._readers = trial, readers
        self._folds = np.array([one.fold if one.fold in readers else None for one in trial.images])
        self._strips: dict[tuple[int, float], Strip | None] = {}
        self._latest: tuple[object, np.ndarray] = (None, np.empty(0))

    def about(self) -> str:
        trial = self._trial
        spectra = " against ".join(
            str(trial.images[side[0]].spectrum).upper() for side in (trial.probes, trial.references)
        )
        people = "Each fold's people were unseen in its tuning." if None not in self._readers else trial.protocol.about
        return "{}, {:,} genuine and {:,} impostor pairs. {}".format(spectra, *trial.count(), people)

    def evidence(self, banks: Banks, levels: int = 1) -> np.ndarray:
        """(probes, references, 2), and NaN for an unusable image. The probes take so many levels of light in turn."""
        if self._latest[0] == (key := (dict(banks), levels)):
            return self._latest[1]
        trial = self._trial
        sides = (
            [(n, LEVELS[n % levels]) for n in trial.probes.tolist()],
            [(n, LEVELS[0]) for n in trial.references.tolist()],
        )
        wanted = [one for one in {*sides[0], *sides[1]} if one not in self._strips]
        self._strips.update(zip(wanted, in_order(lambda one: self._read(*one), wanted), strict=True))
        evidence = np.full((*map(len, sides), len(GABOR_SCORES)), np.nan, np.float32)
        for fold, bank in banks.items():
            rows, columns = (
                {n: strip for n, one in enumerate(side) if self._folds[one[0]] == fold and (strip := self._strips[one])}
                for side in sides
            )
            if rows and columns:
                matcher = matcher_of(replace(self._readers[fold], gabor=bank), Fusion.plain(GABOR_SCORES))
                evidence[np.ix_(list(rows), list(columns))] = matcher.compare([*rows.values()], [*columns.values()])
        self._latest = key, evidence
        return evidence

    def fused(self, banks: Banks, fusions: Mapping[Any, Fusion], levels: int = 1) -> np.ndarray:
        evidence = self.evidence(banks, levels)
        scores = np.full(evidence.shape[:2], np.nan, np.float32)
        for fold, fusion in fusions.items():
            own = (self._folds[self._trial.probes, None] == fold) & ~np.isnan(evidence[..., 0])
            scores[own] = fusion(evidence[own])
        return scores

    def measure(self, scores: np.ndarray) -> dict[str, Any]:
        """As `evaluate` measures, with the EER's interval."""
        summary = summarise(self._trial, Tally(self._trial, scores), [Sample()] * len(self._trial.images))
        return {name: summary[name] for name in MEASURES} | {"eer_interval": summary["intervals"].get("eer")}

    def _read(self, image: int, light: float) -> Strip | None:
        record = self._trial.images[image]
        if light != LEVELS[0]:
            with suppress(UnusableImage):
                relit = cv2.convertScaleAbs(load_photo(record.image, record.part), alpha=light)
                record = replace(record, image=relit, part=None)
        eye = record.read(self._readers[self._folds[image]].reader)
        return None if isinstance(eye, UnusableImage) else eye.strip
