"""The search for a bank, in this process and on Ray Tune, and the Gabor paper's experiments."""

import contextlib
import csv
import json
import subprocess
import tomllib
from dataclasses import replace

import numpy as np
import psutil
import pytest
import tomli_w
from servers import IRISRAY, finished, run

import irisray
from irisray.data.sources import collect
from irisray.errors import TrainingError
from irisray.matching.model import load_model
from irisray.training.gabor import Fitness, fly_here, plan_tuning, tuning_settings
from irisray.training.gabor_results import tune_into
from irisray.training.photos import Photos

long = pytest.mark.long
QUICK = {
    "steps": 3,
    "restarts": 2,
    "images": 16,
    "swarm": {"particles": 3},
    "svr": {"kernels": ["rbf"], "costs": [1.0], "nus": [0.5], "gammas": [2.0]},
}


@pytest.fixture
def config(tmp_path):
    (tmp_path / "quick.toml").write_text(tomli_w.dumps(QUICK))
    return "--config", tmp_path / "quick.toml"


def table(file):
    return list(csv.DictReader(file.read_text().splitlines()))


@pytest.mark.parametrize("spectra", [("nir",), ("nir", "vis")])
def test_the_fitness_is_the_mean_d_prime_that_evaluate_gives_the_two_features(spectra, strips, tmp_path):
    records, settings = [one for one in collect(strips) if one.spectrum in spectra], tuning_settings("default")
    tuning, others = plan_tuning(load_model(), Photos(records), settings)
    own, held = (set(one.data["subjects"]) for one in (tuning.shots, others))
    assert (len(own), len(held), own & held) == (4, 4, set())
    model, tested = replace(load_model(), gabor=settings.gabor), [one for one in records if one.subject in own]
    results = irisray.evaluate(tested, tmp_path, models=[model], matchers=["gabor-energy", "gabor-phase"])
    assert (tuning.shots.genuine.sum(), tuning.shots.impostor.sum()) == (
        results["genuine_pairs"],
        results["impostor_pairs"],
    )
    expected = np.mean([one["d_prime"] for one in results["matchers"].values()])
    assert Fitness(tuning.shots, settings.gabor)(settings.gabor) == pytest.approx(expected, rel=0.01)


def test_a_flight_that_is_taken_up_again_ends_the_same_and_repeats_no_evaluation(strips, monkeypatch):
    tuning, _ = plan_tuning(load_model(), Photos(strips), tuning_settings("default", QUICK))
    whole, calls = list(tuning.flown(tuning.flights[0], []))[-1], []
    evaluate = Fitness.__call__
    monkeypatch.setattr(Fitness, "__call__", lambda *arguments: calls.append(1) or evaluate(*arguments))
    assert (list(tuning.flown(tuning.flights[0], whole[:2]))[-1], len(calls)) == (whole, 3)


def test_ray_tune_ends_with_the_model_of_one_process_and_writes_its_files(strips, config, tmp_path):
    done = run("tune", "gabor", strips, *config, "--swarms", 2, "--out", out := tmp_path / "ray")
    settings = tuning_settings("default", QUICK, {"swarms": 2})
    here = tune_into(tmp_path / "here", load_model(), Photos(strips), settings, fly_here)
    assert (load_model(out).gabor, str(here.gabor) in done.stdout) == (here.gabor, True)
    trials, blocks = table(out / "trials.csv"), table(out / "blocks.csv")
    assert (len(trials), len({one["inertia"] for one in trials}), len(blocks)) == (4, 2, 16)
    assert here.gabor.k_max == float(max(trials, key=lambda one: float(one["fitness"]))["k_max"])
    best = max(blocks, key=lambda one: float(one["energy"]) + float(one["phase"]))
    assert here.gabor.block == (int(best["rows"]), int(best["columns"]))
    assert tuning_settings("default", tomllib.loads((out / "best.toml").read_text())).swarms == 1
    assert all((out / name).read_bytes().startswith(b"\x89PNG") for name in ("convergence.png", "filters.png"))
    assert sum(file.stat().st_size for file in (out / "checkpoints").rglob("*")) < 500_000  # So, no strips.
    assert here.fingerprint == load_model().fingerprint
    assert len(here.people_seen(["gabor"]) | set(here.fusions["gabor-svr"].record["data"]["subjects"])) == 6


def test_the_papers_budget_and_too_few_people(strips):
    settings = tuning_settings("paper")
    assert (settings.swarm.particles, settings.steps, settings.restarts) == (10, 100, 5)
    with pytest.raises(TrainingError, match=r"needs 4 people with genuine pairs.*found 3"):
        plan_tuning(load_model(), Photos(collect(strips)[:24]), settings)


@long
def test_a_killed_search_goes_on_and_ends_as_an_unbroken_one_with_other_workers(strips, config, tmp_path):
    command = ["tune", "gabor", strips, *config, "--steps", "12", "--out"]
    with subprocess.Popen(
        [*IRISRAY, *command, tmp_path / "broken", "--workers", "1"], stderr=subprocess.PIPE, text=True
    ) as first:
        next(line for line in first.stderr if line.startswith("trial 2, step 9,"))
        for process in [psutil.Process(first.pid), *psutil.Process(first.pid).children(True)]:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
    log = run(*command, tmp_path / "broken").stderr
    assert (log.count("step 12,"), log.count("fitness") < 12) == (1, True), log
    run(*command, tmp_path / "whole", "--workers", "3")
    assert load_model(tmp_path / "broken").to_files() == load_model(tmp_path / "whole").to_files()


@long
def test_jobs_tune_a_bank_and_repeat_the_experiments(cluster, strips, config, tmp_path):
    finished(cluster("tune.py", "gabor", strips, *config, "--search", "random", "--out", tmp_path / "model"))
    assert load_model(tmp_path / "model").history[-1]["swarm"]["method"] == "random"
    (tmp_path / "study.toml").write_text(tomli_w.dumps({"gabor": QUICK | {"gabor": {"scales": 2}}}))
    irisray.simulate(tmp_path / "eyes", 4, shots=4, layout="polyu-strips")
    options = ("--paper", "gabor", "--protocol", "gabor-casia-v1", "--config", tmp_path / "study.toml")
    finished(cluster("reproduce.py", tmp_path / "eyes", *options, "--out", tmp_path / "out"))
    rows = {
        name: measures for _, name, measures in map(dict.values, json.loads((tmp_path / "out/rows.json").read_text()))
    }
    own = irisray.evaluate(
        tmp_path / "eyes", tmp_path, protocol="gabor-casia-v1", matchers=["gabor-svr"], models=[tmp_path / "out/swarm"]
    )
    assert rows["The swarm, fused"]["d_prime"] == pytest.approx(own["d_prime"], rel=1e-3)
    assert rows["The swarm, fused"] == rows["1 of 6 levels"] != rows["6 of 6 levels"]


@long
def test_the_smoke_test_runs_every_experiment_and_gives_no_figures():
    lines = run("reproduce", "--paper", "gabor", "--smoke").stdout.splitlines()
    assert sum(line.startswith("## ") for line in lines) == 6
    assert sum(line.endswith("] | - | - |") for line in lines) == 24
