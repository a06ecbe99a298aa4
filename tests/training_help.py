"""Small settings, and a call that trains with them in this process."""

from unittest.mock import patch

import numpy as np

from irisray.training.plan import planned
from irisray.training.runs import launch_here, train_into

_SHORT = {"steps": 4, "batch": 2, "checkpoint_every": 2, "precision": "fp32"}
TINY = {
    "segmenter": _SHORT,
    "cpgan": _SHORT | {"batch": 4, "validation_pairs": 4, "model": {"network": {"width": 4, "channels": 8}}},
    "cgan": _SHORT
    | {"columns": 32, "perceptual_weight": 0, "validation_pairs": 4, "translator": {"width": 4, "blocks": 1}},
}
# Adam's first steps are all of one size, so a wrong gradient moves a weight by about the rate, and rounding doesn't.
STEADY = {"steps": 3, "decay": False, "learning_rate": 1e-3, "frozen_norms": True, "validation_share": 0.0}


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


def assert_same_weights(first, second):
    trained = [name for name in first.arrays if name.startswith(("generators", "discriminators", "cgan-1"))]
    apart = np.concatenate([np.abs(first.arrays[name] - second.arrays[name]).ravel() for name in trained])
    assert np.mean(apart > 1e-4) < 0.002
