import math
import subprocess
import sys

import numpy as np
import pytest
import torch

import irisray
from irisray import Gallery
from irisray.errors import SettingsError, TrainingError
from irisray.gan.losses import coupling_loss
from irisray.gan.networks import UNet
from irisray.gan.settings import NetworkSettings
from irisray.training.plan import Photos, plan_cpgan
from irisray.training.runs import launch_here, train_into

TINY = {"steps": 4, "batch": 4, "checkpoint_every": 2, "model": {"network": {"width": 4, "channels": 8}}}


def train(out, changes=TINY, watch=lambda metrics: None, photos=None, start=None):
    return train_into(out, plan_cpgan(photos, changes, start), launch_here, watch)


def test_coupling_is_the_papers_equation_five_in_a_case_worked_by_hand():
    # The mates are 0 and 1 apart. The impostors are 1 and sqrt(2) apart, against a margin of 1.2.
    cosines = torch.tensor([[1.0, 0.5], [0.0, 0.5]])[..., None]
    loss = coupling_loss(cosines, torch.eye(2, dtype=torch.bool), margin=1.2, impostor_weight=3)
    assert loss.item() == pytest.approx((0 + 1) / 2 / 2 + 3 * (0.2**2 + 0) / 2 / 2)


def test_pointing_one_spectrum_away_from_the_other_earns_nothing():
    cosines, same = torch.tensor([[0.5, 0.1], [-0.1, 0.5]])[..., None], torch.eye(2, dtype=torch.bool)
    shifted = torch.where(same[..., None], cosines, cosines - 0.2)
    assert coupling_loss(shifted, same, math.sqrt(2), 100) == pytest.approx(
        coupling_loss(cosines, same, math.sqrt(2), 100)
    )


def test_turning_a_texture_gives_the_embedding_of_that_turn():
    torch.manual_seed(0)
    network, texture = UNet(NetworkSettings()), torch.randn(1, 32, 256)
    turns = network.embeddings(network.encode(texture)[0], 7)
    turned = network.embeddings(network.encode(texture.roll(6, 2))[0], 0)
    assert torch.allclose(turns[0, 7 + 3], turned[0, 0], atol=1e-5)


def test_training_separates_mates_and_moves_all_four_networks(tmp_path):
    history = []
    early = train(tmp_path / "early", TINY | {"steps": 1})
    late = train(tmp_path / "late", TINY | {"steps": 90, "batch": 8, "checkpoint_every": 30}, history.append)
    assert history[-1]["separation"] > 1.15 * history[0]["separation"]
    assert history[-1]["reconstruction"] < history[0]["reconstruction"]
    same = {name.split(".")[0] for name in late.arrays if np.array_equal(early.arrays[name], late.arrays[name])}
    assert same == {"cohort", "segmenter"}


def test_a_resumed_run_ends_with_the_weights_of_an_unbroken_one(tmp_path):
    def interrupt(metrics):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(tmp_path / "broken", watch=interrupt)
    history = []
    resumed = train(tmp_path / "broken", watch=history.append)
    assert [metrics["step"] for metrics in history] == [4]
    assert resumed.to_files() == train(tmp_path / "whole").to_files()
    with pytest.raises(TrainingError, match="holds another run"):
        train(tmp_path / "broken", TINY | {"seed": 1})


def test_a_model_trained_on_photos_names_its_people_and_can_enrol(people, rows, tmp_path):
    model = train(tmp_path / "model", photos=Photos(people / "all.csv", without_fold="1"))
    assert model.history[-1]["data"]["subjects"] == sorted(
        {row["subject"] for row in rows["nir"] if row["fold"] == "0"}
    )
    Gallery(tmp_path / "gallery", tmp_path / "model").enroll(people / "nir.csv")
    assert Gallery(tmp_path / "gallery").info().model == model.fingerprint
    further = train(tmp_path / "further", {"steps": 1, "batch": 2, "learning_rate": 1e-9}, start=tmp_path / "model")
    assert len(further.history) == len(model.history) + 1
    assert all(np.allclose(further.arrays[name], array, atol=1e-6) for name, array in model.arrays.items())


def test_training_keeps_to_its_protocols_images(tmp_path):
    irisray.simulate(tmp_path, 2, shots=7, layout="polyu-strips")
    for image in tmp_path.rglob("*_[567].png"):
        image.write_bytes(b"")
    assert {name[-6:] for name in plan_cpgan(Photos(tmp_path, "cross-eyed"), TINY).refusals} == {"_5.png"}


def test_low_resolution_changes_only_its_own_spectrum():
    sharp, blurred = (plan_cpgan(None, {"resolution": one}).pairs.batch(0, 0, 2) for one in ("hr-hr", "lr-hr"))
    assert [np.array_equal(sharp[:, side], blurred[:, side]) for side in (0, 1)] == [False, True]


def test_runs_that_cant_work_are_refused(people, tmp_path):
    with pytest.raises(TrainingError, match="both NIR and VIS"):
        plan_cpgan(Photos(people / "nir.csv"), TINY)
    with pytest.raises(SettingsError, match="no image is in fold '7'"):
        plan_cpgan(Photos(people / "all.csv", without_fold="7"), TINY)
    with pytest.raises(TrainingError, match="lower learning_rate"):
        train(tmp_path, TINY | {"learning_rate": 1e30})


def test_local_training_needs_no_ray_faiss_or_database(tmp_path):
    program = (
        "import sys; sys.modules.update(dict.fromkeys(['ray', 'faiss', 'sqlalchemy', 'pydantic', 'fastapi']));"
        "import pathlib; from irisray.training import plan, runs;"
        "runs.train_into(pathlib.Path(sys.argv[1]), plan.plan_cpgan(None, {'steps': 1}), runs.launch_here, print)"
    )
    subprocess.run([sys.executable, "-c", program, tmp_path], check=True)
    assert (tmp_path / "model.json").exists()
