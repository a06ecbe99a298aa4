"""The batch jobs, on a private Ray and through a real job server. Both stay on loopback, as does the mock S3."""

import json
import os
import re
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pytest
from pyarrow import parquet

import irisray
from irisray.cluster.local import private_environment
from irisray.data.sources import collect

JOBS = Path(__file__).parents[1] / "jobs"
RAY = str(Path(sys.executable).with_name("ray"))
AWS = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_REGION": "us-east-1",
    "AWS_ACCESS_KEY_ID": "a",
    "AWS_SECRET_ACCESS_KEY": "b",
}


def free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def wait_until(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def write_manifest(path, records, place=lambda record: str(record.image)):
    columns = {name: [getattr(one, name) for one in records] for name in ("subject", "eye", "spectrum")}
    parquet.write_table(pa.table({"path": [place(one) for one in records], **columns}), path)


def as_matrix(table, probes, references):
    """Fails unless each pair is there exactly once."""
    rows = {(row["probe"], row["reference"]): row["score"] for row in table.to_pylist()}
    assert len(rows) == len(table) == len(probes) * len(references)
    return np.array([[rows[one.name, other.name] for other in references] for one in probes], np.float32)


def test_a_job_gives_scores_answers_and_a_bad_image_its_reason(people, tmp_path):
    (tmp_path / "probes.csv").write_text(f"path\ngone.png\n{collect(people / 'vis.csv')[0].image}\n")
    command = [sys.executable, JOBS / "score.py", "probes.csv", people / "nir.csv", "--out", "out"]
    subprocess.run(command, cwd=tmp_path, check=True, timeout=600)
    table, sides = parquet.read_table(tmp_path / "out"), (collect(tmp_path / "probes.csv"), collect(people / "nir.csv"))
    np.testing.assert_array_equal(as_matrix(table, *sides), irisray.score(*sides))
    assert table["reason"].to_pylist() == ["gone.png: the file is missing"] * 16 + [None] * 16
    assert list((tmp_path / "out/_encoded").iterdir()) == []
    other = subprocess.run([*command, "--matcher", "cpgan"], cwd=tmp_path, capture_output=True, text=True, timeout=600)
    assert (other.returncode, "another job's" in other.stderr) == (2, True)


@pytest.fixture(scope="module")
def cluster():
    """A Ray head with its job server. `submit` runs one of the jobs on it."""
    gcs, dashboard, agent, client = free_ports(4)
    options = {
        "port": gcs,
        "dashboard-port": dashboard,
        "dashboard-agent-listen-port": agent,
        "ray-client-server-port": client,
    }
    options |= {
        "node-ip-address": "127.0.0.1",
        "dashboard-host": "127.0.0.1",
        "num-cpus": 2,
        "object-store-memory": 200 << 20,
    }
    start = [RAY, "start", "--head", "--block", "--disable-usage-stats", *(f"--{k}={v}" for k, v in options.items())]
    with private_environment() as variables:
        environment = os.environ | variables | AWS | {"RAY_API_SERVER_ADDRESS": f"http://127.0.0.1:{dashboard}"}

        def submit(script, *arguments, variables=None):
            runtime = json.dumps({"env_vars": variables or {}})
            command = [
                RAY,
                "job",
                "submit",
                "--working-dir",
                JOBS,
                "--runtime-env-json",
                runtime,
                "--",
                sys.executable,
                script,
            ]
            output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
            return subprocess.Popen([*command, *map(str, arguments)], env=environment, **output)

        with subprocess.Popen(start, env=environment, stdout=subprocess.DEVNULL) as head:
            try:
                wait_until(
                    lambda: not subprocess.run([RAY, "job", "list"], env=environment, capture_output=True).returncode
                )
                submit.head = psutil.Process(head.pid)
                yield submit
            finally:
                head.terminate()


def finished(job):
    log = job.communicate(timeout=900)[0]
    assert job.returncode == 0, log
    return log


@pytest.mark.long
def test_a_killed_job_skips_finished_parts_and_writes_no_row_twice(cluster, people, tmp_path):
    # Many names for a few photos make several parts without a long simulation.
    photos = [one.image for one in collect(people / "all.csv")]
    for number in range(1100):
        (tmp_path / f"{number}.png").symlink_to(photos[number % len(photos)])
    write_manifest(tmp_path / "all.parquet", collect(tmp_path))
    arguments = ("score.py", tmp_path / "all.parquet", tmp_path / "all.parquet", "--out", tmp_path / "out")
    first = cluster(*arguments)
    wait_until(lambda: any((tmp_path / "out").glob("part-*")))
    for process in cluster.head.children(recursive=True):
        if process.is_running() and "score.py" in process.cmdline():
            process.kill()
    first.communicate(timeout=300)
    done = {part: part.stat().st_mtime_ns for part in (tmp_path / "out").glob("part-*")}
    assert (first.returncode, 0 < len(done) < 5) == (1, True)
    assert re.search(r"_encoded: 5 of 5 parts were already done", finished(cluster(*arguments)))
    assert done == {part: part.stat().st_mtime_ns for part in done}
    records, expected = collect(tmp_path / "all.parquet"), irisray.score(photos, photos)
    origins = [int(one.image.stem) % len(photos) for one in records]
    np.testing.assert_array_equal(
        as_matrix(parquet.read_table(tmp_path / "out"), records, records), expected[np.ix_(origins, origins)]
    )


@pytest.mark.long
def test_an_evaluation_from_s3_to_s3_equals_the_local_one(cluster, people, tmp_path):
    import boto3
    from moto.server import ThreadedMotoServer

    (port,) = free_ports(1)
    server, address = ThreadedMotoServer("127.0.0.1", port, verbose=False), f"http://127.0.0.1:{port}"
    with pytest.MonkeyPatch.context() as patch, ExitStack() as stack:
        for name, value in AWS.items():
            patch.setenv(name, value)
        server.start()
        stack.callback(server.stop)
        s3 = boto3.client("s3", endpoint_url=address, region_name="us-east-1")
        s3.create_bucket(Bucket="eyes")
        records = collect(people / "all.csv")
        write_manifest(tmp_path / "all.parquet", records, lambda one: one.name)
        s3.upload_file(str(tmp_path / "all.parquet"), "eyes", "set/all.parquet")
        for record in records[1:]:
            s3.upload_file(str(record.image), "eyes", f"set/{record.name}")
        arguments = (
            "evaluate.py",
            "s3://eyes/set/all.parquet",
            "--out",
            "s3://eyes/out",
            "--matcher",
            "default",
            "--matcher",
            "cpgan",
        )
        finished(cluster(*arguments, variables={"AWS_ENDPOINT_URL": address}))
        remote = json.load(s3.get_object(Bucket="eyes", Key="out/metrics.json")["Body"])
        keys = {one["Key"] for one in s3.list_objects_v2(Bucket="eyes", Prefix="out/")["Contents"]}
    write_manifest(tmp_path / "all.parquet", records, lambda one: "gone.png" if one is records[0] else str(one.image))
    local = irisray.evaluate(tmp_path / "all.parquet", tmp_path / "local", matchers=["default", "cpgan"])
    assert remote["unusable"] == [{"path": records[0].name, "reason": "the file is missing"}]
    assert remote["matchers"]["default"] == local["matchers"]["default"]
    assert remote["matchers"]["cpgan"]["d_prime"] == pytest.approx(local["matchers"]["cpgan"]["d_prime"], rel=1e-4)
    assert {"out/report.html", "out/pairs/cpgan/part-000000-000000.parquet"} < keys
    assert not [key for key in keys if "_encoded/probes" in key]
