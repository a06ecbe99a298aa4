import numpy as np
import pytest
import torch
from training_help import changed_parts, train

import irisray
from irisray.data.simulator import make_eye
from irisray.data.simulator.hard_cases import Plate, take_plate
from irisray.errors import TrainingError
from irisray.eye.geometry import Circle
from irisray.eye.learned.networks import for_inference, make_networks, standardised
from irisray.matching.model import load_model
from irisray.training.muon import orthogonalised
from irisray.training.photos import Photos
from irisray.training.plan import planned
from irisray.training.segmenter import examples


def test_labels_stay_on_their_pixels_through_every_turn_and_slant(monkeypatch):
    monkeypatch.setattr(examples, "disguise", lambda *_: None)
    monkeypatch.setattr(examples, "_finish", lambda view, pixels, *_: pixels[0].astype(np.uint8))
    iris, pupil = Circle(150.3, 99.6, 54), Circle(155, 96, 22, (0.04, 0.02))
    points = Circle(0, 0, 1).grid(200, 300)
    pixels = np.uint8(20 + 100 * (pupil.distance_past(points) > 0) + 100 * (iris.distance_past(points) > 0))
    plate, seen = Plate(pixels, pupil, iris, np.zeros((200, 300, 3), np.uint8)), 0
    for seed in range(20):
        picture, targets, _ = examples.close_up(plate, np.random.default_rng(seed))
        if targets.any():
            halved, seen = picture[..., 0].reshape(64, 2, 64, 2).mean(axis=(1, 3)), seen + 1
            dark = halved < halved.min() + 0.4 * np.ptp(halved)
            assert np.sum(dark != (targets[0] > 0.5)) < 0.07 * dark.sum()
    assert seen > 15


def test_a_simulated_plates_lids_hide_what_its_picture_lacks():
    plates = [take_plate(make_eye(1, n, 0), "nir", np.random.default_rng(n)) for n in range(12)]
    for plate in plates:
        pupil = plate.pupil.distance_past(Circle(0, 0, 1).grid(*plate.pixels.shape)) < -2
        clear = pupil & (plate.cover.max(axis=2) < 20)
        assert plate.closed or not clear.any() or np.median(plate.pixels[clear]) < 30


def test_folding_the_norms_changes_no_answer():
    network = make_networks()
    load_model().restore("segmenter", network)
    picture = np.random.default_rng(0).integers(0, 256, (64, 96, 3), np.uint8)
    expected = network["tracer"].eval()(torch.from_numpy(standardised(picture))[None])[0].permute(1, 2, 0)
    assert for_inference(network["tracer"])(picture) == pytest.approx(expected.detach().numpy(), abs=1e-3)


def test_muons_update_is_near_the_polar_factor():
    matrix = torch.randn(16, 72, generator=torch.Generator().manual_seed(0)) * torch.logspace(0, -1.5, 16)[:, None]
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    assert torch.linalg.matrix_norm(orthogonalised(matrix) - left @ right, 2) < 0.35


def test_training_lowers_the_losses_and_keeps_the_other_parts(tmp_path):
    history, default = [], load_model()
    model = train("segmenter", tmp_path, {"steps": 60, "batch": 3, "checkpoint_every": 20}, history.append)
    assert all(history[-1][name] < 0.7 * history[0][name] for name in ("pupil", "iris", "lids", "presence"))
    assert changed_parts(default, model) == {"segmenter"}
    assert model.fingerprint != default.fingerprint
    assert [run["data"] for run in model.history if run["part"] == "segmenter"] == [{"source": "simulator"}]


def test_adapting_to_photos_names_their_people_and_gives_a_working_model(people, rows, tmp_path):
    photos = Photos(people / "all.csv", without_fold="1")
    model = train("segmenter", tmp_path, {"learning_rate": 1e-4}, photos=photos, start=load_model())
    assert model.history[-1]["data"]["subjects"] == sorted(
        {row["subject"] for row in rows["nir"] if row["fold"] == "0"}
    )
    pair = (people / rows[spectrum][0]["path"] for spectrum in ("vis", "nir"))
    assert irisray.verify(*pair, model=tmp_path).decision == "match"


def test_houghs_labels_teach_only_the_boundaries(people, tmp_path):
    with planned("segmenter", tmp_path, Photos(people / "nir.csv", without_fold="1")) as run:
        assert [plate.doubt.min() for group in run.examples.groups for plate in group] == [255] * 8


def test_strips_are_no_use_to_a_segmenter(tmp_path):
    irisray.simulate(tmp_path / "eyes", 1, shots=1, layout="polyu-strips")
    with pytest.raises(TrainingError, match="ready-made strip"):
        train("segmenter", tmp_path, photos=Photos(tmp_path / "eyes"))
