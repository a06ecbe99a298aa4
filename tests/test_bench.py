"""That each benchmark runs and reports what it should. No time is judged here."""

import json
import subprocess
import sys

import pytest


def test_bench_measures_both_peers_on_a_gallery_that_it_builds_once(cli, monkeypatch):
    monkeypatch.setattr("irisray.benchmark.population.CHUNK", 550)
    rows = cli("bench", "--search", "--size", 1100, "--json").objects
    assert [row["peer"].split()[1].strip(",") for row in rows if row["case"] == "default search"] == [
        "IndexBinaryFlat",
        "IndexFlatIP",
    ]
    for row in rows:
        assert (row["size"], row["ratio"], row["gallery"]) == (
            1100,
            row["peer_ms"] / row["ms"],
            "distinct simulated eyes",
        )
    monkeypatch.delattr("irisray.benchmark.population.in_order")
    monkeypatch.setattr("irisray.benchmark.search.CHUNK", 1100)
    (row,) = cli("bench", "--shortlist", "--size", 20_000, "--json").objects
    assert (row["case"], "recombined" in row["gallery"]) == ("shortlist", True)


def test_bench_gets_one_fitness_from_the_swarms_code_and_from_plain_filtering(cli, monkeypatch):
    monkeypatch.setattr("irisray.benchmark.gabor.BANKS", [(40, 1.4, 2, 3)])
    (row,) = cli("bench", "--gabor", "--json").objects
    ours, plain = map(float, row["note"].split()[1::2])
    assert ours == pytest.approx(plain, rel=0.01)


def test_bench_times_both_gans_beside_a_plain_loop(cli, monkeypatch):
    monkeypatch.setattr("irisray.benchmark.training.STEPS", 1)
    rows = cli("bench", "--training", "--json").objects
    assert [row["case"] for row in rows] == ["cpgan step", "cgan step"]
    assert [row["ratio"] for row in rows] == [row["peer_ms"] / row["ms"] for row in rows]


def bench_alone(shortening, *options):
    """In a process of its own, since it starts a Ray."""
    script = f"from irisray.cli import main; from irisray.benchmark import service, tasks; {shortening}; main()"
    lines = subprocess.check_output([sys.executable, "-c", script, "bench", "--json", *options], timeout=600)
    return [json.loads(line) for line in lines.splitlines()]


@pytest.mark.long
def test_bench_gives_the_services_latency_and_throughput_for_each_number_of_callers():
    rows = bench_alone("service.PHOTOS, service.ROUNDS = 8, 8", "--http", "--size", "1100", "--shards", "2")
    assert [row["clients"] for row in rows] == [1, 8, 64]
    for row in rows:
        assert row["note"].startswith("64 requests to 2 shards")
        assert 0 < row["ms"] <= row["p99_ms"]
        assert row["per_second"] > 0


@pytest.mark.long
def test_bench_times_a_task_through_each_interface():
    rows = bench_alone("tasks.PEOPLE = 1; tasks.TASKS = {'enroll': tasks.TASKS['enroll']}", "--tasks")
    assert [row["case"] for row in rows[3:]] == [f"enroll, {way}" for way in ("Python", "command", "job", "HTTP")]
    assert [row["size"] for row in rows] == [0, 2, 1, 20, 20, 20, 20]
