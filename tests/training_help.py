"""Small settings, and a call that trains with them in this process."""

from unittest.mock import patch

from irisray.training.plan import planned
from irisray.training.runs import launch_here, train_into

_SHORT = {"steps": 4, "batch": 2, "checkpoint_every": 2, "precision": "fp32"}
TINY = {
    "segmenter": _SHORT,
    "cpgan": _SHORT | {"batch": 4, "validation_pairs": 4, "model": {"network": {"width": 4, "channels": 8}}},
    "cgan": _SHORT
    | {"columns": 32, "perceptual_weight": 0, "validation_pairs": 4, "translator": {"width": 4, "blocks": 1}},
}


@patch("irisray.matching.threshold.COHORT_SIZE", 64)
@patch("irisray.training.fusion.REFIT_IMAGES", 32)
def train(part, out, changes=None, watch=lambda metrics: None, **options):
    with planned(part, out, changes=TINY[part] | (changes or {}), **options) as run:
        return train_into(out, run, launch_here, watch)


def changed_parts(first, second):
    return {
        name.split(".")[0]
        for name, array in second.arrays.items()
        if name not in first.arrays or array.tobytes() != first.arrays[name].tobytes()
    }
