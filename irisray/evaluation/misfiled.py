"""Images that look more like another eye's images than like their own eye's."""

from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np

from irisray.evaluation.tally import Tally
from irisray.evaluation.trial import Trial
from irisray.matching.matchers import Probes, make_matcher
from irisray.matching.model import Model
from irisray.matching.samples import Sample
from irisray.matching.threshold import Strangers, surprise_for
from irisray.parallel import in_order

SAME_PERSON_FMR = 0.001  # Left and right are often swapped, and few such pairs are compared.
OTHER_PERSON_FPIR = 0.001
COHORT = 128


@dataclass(frozen=True)
class Misfiled:
    """`image` and `like`, the other eye's most similar image, index the trial's images."""

    image: int
    like: int
    score: float
    votes_for_own: int
    votes_for_other: int


def find_misfiled(trial: Trial, tally: Tally, samples: list[Sample], model: Model) -> list[Misfiled]:
    """Each image meets all of its person's images, in both spectra, and those of the stranger that it is most like.

    Every image that it matches votes for that image's eye, and it votes for its own.
    """
    of_person: dict[int, list[int]] = defaultdict(list)
    for image, sample in enumerate(samples):
        if not sample.reason:
            of_person[trial.person[image]].append(image)
    suspects: dict[int, tuple[float, int]] = {}
    nearest = trial.references[tally.nearest_other].tolist()
    for probe, score, reference in zip(trial.probes.tolist(), tally.best_other, nearest, strict=True):
        for image, other in ((probe, reference), (reference, probe)):
            if np.isfinite(score) and score > suspects.get(image, (-np.inf,))[0]:
                suspects[image] = (score, other)

    matcher, strangers = make_matcher("elastic", model), make_matcher("default", model).cohort[:COHORT]

    def examine(image: int) -> Misfiled | None:
        people = {trial.person[image], trial.person[suspects.get(image, (0, image))[1]]}
        met = np.array([other for person in sorted(people) for other in of_person[person] if other != image], int)
        if not len(met):
            return None
        probe = Probes(matcher, [samples[image].features])
        (scores,) = probe.scores(matcher.enrol([samples[other].features for other in met]))
        law = Strangers(probe.evidence(strangers)[0], matcher.fusion)
        rates = (SAME_PERSON_FMR, 1), (OTHER_PERSON_FPIR, len(samples))
        limits = [law.score_at(surprise_for(*rate)) for rate in rates]
        matched = scores > np.where(trial.person[met] == trial.person[image], limits[0], limits[1])
        votes = Counter(trial.eye[met[matched]].tolist())
        own = votes.pop(trial.eye[image], 0) + 1
        if not votes or (winner := votes.most_common(1)[0])[1] < own:
            return None
        best = np.where(trial.eye[met] == winner[0], scores, -np.inf).argmax()
        return Misfiled(image, int(met[best]), float(scores[best]), own, winner[1])

    usable = sorted(image for images in of_person.values() for image in images)
    return [found for found in in_order(examine, usable) if found]
