"""The loop that every part shares."""

import math
import struct
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from tensorboardX.proto.event_pb2 import Event
from training_help import TINY, changed_parts, train

import irisray
from irisray.errors import ModelError, SettingsError, TrainingError
from irisray.matching.model import load_model
from irisray.training.cpgan import CpganRun
from irisray.training.photos import Photos
from irisray.training.plan import planned

GANS = pytest.mark.parametrize("part", ["cpgan", "cgan"])


@pytest.mark.parametrize("part", TINY)
def test_a_resumed_run_ends_with_the_weights_of_an_unbroken_one(part, tmp_path):
    def interrupt(metrics):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(part, tmp_path / "broken", watch=interrupt)
    history = []
    resumed = train(part, tmp_path / "broken", watch=history.append)
    assert [metrics["step"] for metrics in history] == [4]
    assert resumed.to_files() == train(part, tmp_path / "whole").to_files()
    with pytest.raises(TrainingError, match="holds another run"):
        train(part, tmp_path / "broken", {"seed": 1})


def test_a_fresh_part_ignores_the_first_models_weights_for_it_and_keeps_its_others(tmp_path):
    start = train(
        "cgan", tmp_path / "start", {"fresh": True}, start=train("segmenter", tmp_path / "first", {"seed": 1})
    )
    fresh = train("segmenter", tmp_path / "fresh", {"fresh": True}, start=start)
    assert changed_parts(train("segmenter", tmp_path / "alone"), fresh) == {"cgan-1"}
    assert [run["seed"] for run in fresh.history if run["part"] == "segmenter"] == [0]


def test_the_checkpoint_with_the_lowest_validation_eer_is_kept(tmp_path, monkeypatch):
    eers, steady = iter([0.3, 0.1, 0.2]), {"decay": False}
    shorter = train("cpgan", tmp_path / "shorter", steady | {"validation_share": 0})
    monkeypatch.setattr(CpganRun, "validate", lambda *_: next(eers))
    model = train("cpgan", tmp_path / "longer", steady | {"steps": 6})
    assert (model.history[-1]["kept_step"], model.history[-1]["validation_eer"]) == (4, 0.1)
    assert changed_parts(shorter, model) == set()


@GANS
def test_tensorboard_gets_the_losses_the_eer_and_a_picture(part, tmp_path):
    history = []
    train(part, tmp_path, watch=history.append)
    content, values = sorted((tmp_path / "tensorboard").glob("*tfevents*"))[-1].read_bytes(), {}
    while content:  # Each record is a length, a checksum, an event and a checksum.
        (length,) = struct.unpack_from("<Q", content)
        event, content = Event.FromString(content[12 : 12 + length]), content[16 + length :]
        values |= {(event.step, value.tag): value for value in event.summary.value}
    for name in ("reconstruction", "adversarial", "validation_eer"):
        assert values[4, name].simple_value == pytest.approx(history[-1][name])
    assert values[4, "sample"].image.encoded_image_string.startswith(b"\x89PNG")


@GANS
def test_mixed_precision_gives_nearly_the_same_losses(part, tmp_path):
    history = []
    for precision in ("fp32", "bf16"):
        train(part, tmp_path / precision, {"steps": 1, "precision": precision}, history.append)
    assert history[0]["reconstruction"] != history[1]["reconstruction"]
    assert history[0]["reconstruction"] == pytest.approx(history[1]["reconstruction"], rel=0.03)


@GANS
def test_a_model_trained_on_photos_names_its_people_and_leaves_no_strips(part, people, rows, tmp_path):
    model = train(part, tmp_path / "model", photos=Photos(people / "all.csv", without_fold="1"), preset="default")
    assert model.history[-1]["data"]["subjects"] == sorted(
        {row["subject"] for row in rows["nir"] if row["fold"] == "0"}
    )
    assert {one.name for one in (tmp_path / "model").iterdir()} == {
        *("model.json", "weights.safetensors", "checkpoints", "tensorboard")
    }
    still = {"steps": 1, "learning_rate": 1e-9, "frozen_norms": True}
    further = train(part, tmp_path / "further", still, start=tmp_path / "model")
    assert len(further.history) == len(model.history) + 1
    weights = ((name, array) for name, array in model.arrays.items() if name != "cohort")
    assert all(np.allclose(further.arrays[name], array, atol=1e-6) for name, array in weights)


def test_workers_shares_make_up_one_batch_and_validation_has_other_people(people, tmp_path, vgg):
    with planned("cpgan", tmp_path, Photos(people / "all.csv"), {"vgg": vgg}, for_search=True) as run:
        assert (len(run.pairs.files), len(run.held_out.files), len(run.data["validation_subjects"])) == (12, 4, 2)
        assert not set(run.pairs.files) & set(run.held_out.files)
        eyes, whole = run.pairs.batch(0, 5, 14, slice(None))
        halves = [pair for share in (slice(7), slice(7, 14)) for pair in run.pairs.batch(0, 5, 14, share)[1]]
    assert (len(set(eyes[:12])), list(eyes[12:])) == (12, list(eyes[:2]))
    assert all(np.array_equal(first.vis.pixels, second.vis.pixels) for first, second in zip(whole, halves, strict=True))


def test_training_keeps_to_its_protocols_images(tmp_path):
    irisray.simulate(tmp_path / "eyes", 2, shots=7, layout="polyu-strips")
    for image in tmp_path.rglob("*_[567].png"):
        image.write_bytes(b"")
    with planned("cgan", tmp_path, photos := Photos(tmp_path / "eyes", "cross-eyed"), TINY["cgan"]) as run:
        assert {name[-6:] for name in photos.refusals} == {"_5.png"}
        assert all(pair.at_once for pair in run.own_pairs(0, 0)[1])


@pytest.mark.parametrize(
    ("part", "changes", "error", "cause"),
    [
        ("cpgan", {"learning_rate": 1e30}, TrainingError, "stopped being a number"),
        ("cgan", {"perceptual_weight": 1, "vgg": "missing.safetensors"}, TrainingError, "can't load VGG-16"),
        ("cgan", {"scenario": "4"}, SettingsError, "choose from 1, 2a, 2b, 3"),
        ("cgan", {"columns": 50}, SettingsError, "multiple of 32"),
        ("cpgan", {"margin": math.nan}, SettingsError, "margin must be zero or more"),
        ("cpgan", {"precision": "fp8"}, SettingsError, "precision must be"),
        ("cpgan", {"model": {"network": {"backbone": "resnet18"}}}, SettingsError, "always pooled"),
    ],
)
def test_a_run_that_cant_work_stops_with_its_cause(part, changes, error, cause, tmp_path):
    with pytest.raises(error, match=cause):
        train(part, tmp_path, changes)


@pytest.mark.parametrize(("part", "networks"), [("cpgan", "generators"), ("cgan", "cgan-1")])
def test_networks_that_have_collapsed_stop_the_run(part, networks, tmp_path):
    model = train(part, tmp_path / "first", {"steps": 1})
    dead = {name: 0 * array for name, array in model.arrays.items() if name.startswith(networks)}
    with pytest.raises(TrainingError, match="by step 2 the networks give every eye one answer"):
        train(part, tmp_path / "dead", start=replace(model, arrays=model.arrays | dead))


def test_unfit_sources_and_starts_are_refused(people, tmp_path):
    with pytest.raises(TrainingError, match="both NIR and VIS"):
        train("cpgan", tmp_path, photos=Photos(people / "nir.csv"))
    with pytest.raises(SettingsError, match="no image is in fold '7'"):
        train("cpgan", tmp_path, photos=Photos(people / "all.csv", without_fold="7"))
    with pytest.raises(SettingsError, match="keep its network's sizes"):
        train("cpgan", tmp_path, start=load_model())
    with (
        pytest.raises(SettingsError, match="keep its network's sizes"),
        planned("cpgan", tmp_path, preset="pooled", start=load_model()),
    ):
        pass
    with pytest.raises(ModelError, match="other sizes"):
        train("cgan", tmp_path, start=load_model())


def test_a_run_clears_only_its_own_leftovers_and_overwrites_nobodys_weights(tmp_path):
    mine, stale = tmp_path / "_strips-mine", tmp_path / f"_strips-{'0' * 32}"
    for folder in (mine, stale):
        folder.mkdir()
    (tmp_path / "weights.safetensors").write_text("mine")
    with pytest.raises(TrainingError, match="holds another run or model"):
        train("cgan", tmp_path)
    assert stale.exists()
    (tmp_path / "weights.safetensors").unlink()
    train("cgan", tmp_path)
    assert (mine.exists(), stale.exists()) == (True, False)


def test_local_training_needs_no_ray_faiss_or_database(tmp_path):
    program = (
        "import sys; sys.modules.update(dict.fromkeys(['ray', 'faiss', 'sqlalchemy', 'pydantic', 'fastapi']))\n"
        "import pathlib; from irisray.training import plan, runs; out = pathlib.Path(sys.argv[1])\n"
        "with plan.planned('cpgan', out, changes={'steps': 1, 'validation_pairs': 2}) as run:\n"
        "    runs.train_into(out, run, runs.launch_here, print)"
    )
    subprocess.run([sys.executable, "-c", program, tmp_path], check=True)
    assert (tmp_path / "model.json").exists()
