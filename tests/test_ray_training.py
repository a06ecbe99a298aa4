"""Ray Train and Ray Tune, for real, in child processes."""

import contextlib
import csv
import subprocess
import tomllib

import psutil
import pytest
import tomli_w
import torch
from servers import IRISRAY, finished, run
from torch.nn import functional
from training_help import STEADY, TINY, assert_same_weights, train

import irisray
from irisray.gan.perceptual import Perception, load_vgg
from irisray.matching.model import load_model

long = pytest.mark.long


@pytest.fixture
def config(tmp_path, vgg):
    def write(part, **changes):
        (file := tmp_path / f"{part}.toml").write_text(tomli_w.dumps(TINY[part] | {"vgg": vgg} | changes))
        return "--config", str(file)

    return write


@pytest.mark.parametrize(("part", "some"), [("cpgan", "rebuilt"), pytest.param("cgan", "perceived", marks=long)])
def test_two_workers_agree_with_one_on_the_same_batch(part, some, config, vgg, tmp_path):
    settings = STEADY | {"perceptual_weight": 0.1, "vgg": vgg}
    done = run("train", part, *config(part, batch=2, **settings, **{some: 1}), "--out", tmp_path / "two")
    two, one = load_model(tmp_path / "two"), train(part, tmp_path / "one", settings | {"batch": 4, some: 2})
    assert (two.fingerprint in done.stdout, two.history[-1]["workers"]) == (True, 2)
    assert_same_weights(two, one)
    with pytest.raises(AssertionError):
        assert_same_weights(two, train(part, tmp_path / "half", settings | {"batch": 2, some: 1}))


@long
def test_after_a_worker_is_killed_the_run_ends_with_an_unbroken_runs_weights(config, tmp_path):
    command = ["train", "cpgan", *config("cpgan", steps=120, checkpoint_every=20, validation_share=0.0), "--out"]
    with subprocess.Popen([*IRISRAY, *command, tmp_path / "broken"], stderr=subprocess.PIPE, text=True) as broken:
        next(line for line in broken.stderr if line.startswith("step 60,"))
        workers = [one for one in psutil.Process(broken.pid).children(True) if "TrainWorker" in " ".join(one.cmdline())]
        workers[-1].kill()
        rest = broken.stderr.read()
    assert (broken.returncode, len(workers), "step 20," in rest, "step 120," in rest) == (0, 2, False, True), rest
    run(*command, tmp_path / "whole")
    assert load_model(tmp_path / "broken").to_files() == load_model(tmp_path / "whole").to_files()
    assert "step 20," not in run(*command, tmp_path / "whole").stderr
    other = subprocess.run([*IRISRAY, *command, tmp_path / "whole", "--steps", "9"], capture_output=True, text=True)
    assert (other.returncode, "holds another run" in other.stderr) == (2, True)


@long
def test_a_run_that_diverges_on_ray_says_so(config, tmp_path):
    command = [*IRISRAY, "train", "cpgan", *config("cpgan", learning_rate=1e30), "--out", tmp_path / "out"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, "error: a loss stopped being a number" in done.stderr) == (2, True)


@long
def test_a_job_trains_on_photos_with_its_checkpoints_on_s3(cluster, s3, config, people, tmp_path):
    arguments = ("cgan", people / "all.csv", *config("cgan"), "--scenario", "2b", "--out", "s3://eyes/run")
    finished(cluster("train.py", *arguments, variables=s3.variables))
    keys = [one["Key"] for one in s3.list_objects_v2(Bucket="eyes", Prefix="run/")["Contents"]]
    assert [any(part in key for key in keys) for part in ("state.pt", "tfevents", "_strips")] == [True, True, False]
    done = run("translate", people / "nir.csv", "--model", "s3://eyes/run", "--out", tmp_path / "pictures")
    assert "Wrote 16 pictures" in done.stdout
    assert "step 2," not in finished(cluster("train.py", *arguments, variables=s3.variables))


def trials_in(folder):
    return list(csv.DictReader((folder / "trials.csv").read_text().splitlines()))


def test_a_search_writes_a_model_a_table_a_plot_and_settings_that_train_takes(config, cli, people, tmp_path):
    out = tmp_path / "search"
    run("tune", "lambdas", people / "all.csv", "--part", "cgan", *config("cgan"), "--trials", 3, "--out", out)
    trials, best = trials_in(out), tomllib.loads((out / "best.toml").read_text())
    assert len({trial["adversarial_weight"] for trial in trials}) == 3
    assert float(trials[0]["best_eer"]) == min(float(trial["best_eer"]) for trial in trials)
    record = load_model(out).history[-1]
    assert best["adversarial_weight"] == record["adversarial_weight"] == float(trials[0]["adversarial_weight"])
    assert len(record["data"]["validation_subjects"]) == 2
    assert (out / "trials.png").read_bytes().startswith(b"\x89PNG")
    assert cli("train", "cgan", "--local", "--config", out / "best.toml", "--out", tmp_path / "model").status == 0


@long
@pytest.mark.parametrize("search", ["optuna", "random"])
def test_a_killed_search_goes_on_and_repeats_no_finished_trial(search, config, tmp_path):
    settings = config("cpgan", steps=24, checkpoint_every=6, validation_pairs=16)
    command = [
        "tune",
        "lambdas",
        *settings,
        "--search",
        search,
        "--trials",
        "6",
        "--workers",
        "1",
        "--out",
        tmp_path / "out",
    ]
    with subprocess.Popen([*IRISRAY, *command], stderr=subprocess.PIPE, text=True) as first:
        next(line for line in first.stderr if line.startswith("trial 4,"))
        for process in [psutil.Process(first.pid), *psutil.Process(first.pid).children(True)]:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
    earliest = min((tmp_path / "out").rglob("state.pt"), key=lambda file: file.stat().st_mtime)
    written, log = earliest.stat().st_mtime_ns, run(*command).stderr
    trials = trials_in(tmp_path / "out")
    assert (len(trials), len({trial["margin"] for trial in trials})) == (6, 6)
    assert (earliest.stat().st_mtime_ns, log.count("step 6,") <= 4) == (written, True), log


@long
def test_a_search_runs_as_a_job(cluster, config, tmp_path):
    finished(cluster("tune.py", "lambdas", *config("cpgan"), "--trials", 2, "--out", tmp_path / "out"))
    assert len(trials_in(tmp_path / "out")) == 2


@long
def test_the_smoke_test_runs_every_row_of_every_table_and_gives_no_figures(vgg, tmp_path):
    (tmp_path / "vgg.toml").write_text(tomli_w.dumps({"cgan": {"vgg": vgg}, "cpgan": {"vgg": vgg}}))
    lines = run("reproduce", "--smoke", "--config", tmp_path / "vgg.toml").stdout.splitlines()
    assert [line.split()[-1] for line in lines if line.startswith("##")] == [
        "II",
        "III",
        "IV",
        "V",
        "VI",
        "VII",
        "VIII",
        "IX",
    ]
    cells = [line.split(" | ")[4:] for line in lines if line.startswith(("| c", "| Iris"))]
    assert len(cells) == 3 * 10 + 3 * 4 + 6 + 7
    assert {cell[:3] for row in cells for cell in row} == {"- ("}


@long
def test_a_job_reproduces_the_table_of_the_set_that_it_is_given(cluster, people, vgg, tmp_path):
    quick = {part: TINY[part] | {"steps": 1} for part in ("cgan", "cpgan")}
    (tmp_path / "quick.toml").write_text(tomli_w.dumps(quick))
    arguments = (
        people / "all.csv",
        "--preset",
        "default",
        "--config",
        tmp_path / "quick.toml",
        "--out",
        tmp_path / "out",
    )
    finished(cluster("reproduce.py", *arguments))
    row = next(line for line in (tmp_path / "out/tables.md").read_text().splitlines() if "Iris code hr-hr" in line)
    eer = irisray.evaluate(people / "all.csv", tmp_path / "own", protocol="wvu", matchers=["iris-code"])["eer"]
    assert row.endswith(f"| {100 * eer:.2f} (2.14) |")


@long
def test_the_published_vgg_loads_and_ranks_blur_by_degree():
    perception, pictures = (
        Perception(load_vgg("timm/vgg16.tv_in1k")),
        torch.rand(1, 1, 64, 64, generator=torch.manual_seed(0)),
    )
    losses = [perception.loss(functional.avg_pool2d(pictures, side, 1, side // 2), pictures) for side in (1, 3, 9)]
    assert 0 == losses[0] < losses[1] < losses[2]
