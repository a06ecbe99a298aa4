"""Comparing images with each other, without a gallery."""

from collections.abc import Iterator

import numpy as np

from irisray.data.records import Record
from irisray.errors import UnusableImage
from irisray.kernels.elastic import CODE_SHAPE
from irisray.matching.model import Model
from irisray.matching.templates import Freedom, Probe, make_code
from irisray.matching.threshold import BASIS, check_rate, threshold
from irisray.parallel import in_order
from irisray.results import Progress, Verification, unwatched


def verify_pair(first: Record, second: Record, model: Model, fmr: float, freedom: Freedom) -> Verification:
    """Whether two images show one eye, at a false match rate of `fmr`."""
    check_rate("fmr", fmr)
    records = (first, second)
    eyes = list(in_order(Record.read, records))
    strips = [eye.strip for eye in eyes if not isinstance(eye, UnusableImage)]
    if len(strips) < 2:
        reasons = (
            f"{one.name}: {eye}" for one, eye in zip(records, eyes, strict=True) if isinstance(eye, UnusableImage)
        )
        return Verification("unusable", "; ".join(reasons), fmr)
    # Each takes a turn as the probe, so that their order doesn't matter.
    probes = [Probe(strip, model, freedom) for strip in strips]
    codes = [make_code(strip, model.settings)[None] for strip in reversed(strips)]
    score = sum(float(probe.scores(code)[0]) for probe, code in zip(probes, codes, strict=True)) / 2
    limit = max(threshold(probe.scores(model.cohort), fmr, comparisons=1) for probe in probes)
    return Verification("match" if score > limit else "no_match", None, fmr, score, limit, BASIS)


class Scorer:
    """Scores probes against a fixed list of references. An unusable image scores NaN, and is noted in `refusals`."""

    def __init__(
        self, references: list[Record], model: Model, freedom: Freedom, progress: Progress = unwatched
    ) -> None:
        self.refusals: dict[str, str] = {}
        self._model, self._freedom = model, freedom
        self._codes = np.zeros((len(references), *CODE_SHAPE), np.uint64)
        self._unusable = np.zeros(len(references), bool)
        for index, eye in enumerate(progress(in_order(Record.read, references), len(references))):
            if isinstance(eye, UnusableImage):
                self.refusals[references[index].name], self._unusable[index] = str(eye), True
            else:
                self._codes[index] = make_code(eye.strip, model.settings)

    def rows(self, probes: list[Record]) -> Iterator[np.ndarray]:
        """Each probe's scores, in the references' order."""
        return in_order(self._row, probes)

    def _row(self, probe: Record) -> np.ndarray:
        eye = probe.read()
        if isinstance(eye, UnusableImage):
            self.refusals[probe.name] = str(eye)
            return np.full(len(self._codes), np.nan, np.float32)
        scores = Probe(eye.strip, self._model, self._freedom).scores(self._codes)
        scores[self._unusable] = np.nan
        return scores
