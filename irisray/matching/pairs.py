"""Comparing images with each other, without a gallery."""

from collections.abc import Iterator

import numpy as np

from irisray.data.records import Record
from irisray.errors import UnusableImage
from irisray.matching.freedom import Freedom
from irisray.matching.matchers import Probes, make_matcher
from irisray.matching.model import Model
from irisray.matching.samples import Encoder, score_rows
from irisray.matching.threshold import BASIS, threshold
from irisray.parallel import in_order
from irisray.results import Progress, Verification, unwatched
from irisray.settings import check_rate


def verify_pair(first: Record, second: Record, model: Model, fmr: float, freedom: Freedom) -> Verification:
    """Whether two images show one eye, at a false match rate of `fmr`."""
    check_rate("fmr", fmr)
    records = (first, second)
    eyes = list(in_order(lambda record: record.read(model.reader), records))
    strips = [eye.strip for eye in eyes if not isinstance(eye, UnusableImage)]
    if len(strips) < 2:
        reasons = (
            f"{one.name}: {eye}" for one, eye in zip(records, eyes, strict=True) if isinstance(eye, UnusableImage)
        )
        return Verification("unusable", "; ".join(reasons), fmr)
    # Each takes a turn as the probe, so that their order doesn't matter.
    matcher = make_matcher("default", model, freedom)
    encoded = [matcher.encode(strip) for strip in strips]
    probes = [Probes(matcher, [one]) for one in encoded]
    score = (
        sum(probe.scores(matcher.enrol([other])).item() for probe, other in zip(probes, encoded[::-1], strict=True)) / 2
    )
    limit = max(threshold(probe.evidence(matcher.cohort)[0], matcher.fusion, fmr, comparisons=1) for probe in probes)
    return Verification("match" if score > limit else "no_match", None, fmr, score, limit, BASIS)


def score_all(
    probes: list[Record], references: list[Record], encoder: Encoder, progress: Progress = unwatched
) -> tuple[Iterator[np.ndarray], dict[str, str]]:
    """Each probe's scores under the encoder's one matcher, and why each unusable image was."""
    (name,) = encoder.names
    keys = [(one.place, one.spectrum) for one in (*probes, *references)]
    records = dict(zip(keys, (*probes, *references), strict=True))  # A file on both sides is encoded once.
    samples = dict(zip(records, progress(in_order(encoder.encode, records.values()), len(records)), strict=True))
    rows, columns = ([(samples[key], encoder) for key in side] for side in (keys[: len(probes)], keys[len(probes) :]))
    refusals = {records[key].name: sample.reason for key, sample in samples.items() if sample.reason}
    return score_rows(rows, columns, (name, name)), refusals
