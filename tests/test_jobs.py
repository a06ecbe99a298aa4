"""The batch jobs, on a private Ray and through a real job server. Both stay on loopback, as does the mock S3."""

import json
import re
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import parquet
from servers import JOBS, finished, wait_until

import irisray
from irisray.data.sources import collect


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
def test_an_evaluation_from_s3_to_s3_equals_the_local_one(cluster, s3, people, tmp_path):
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
    finished(cluster(*arguments, variables=s3.variables))
    remote = json.load(s3.get_object(Bucket="eyes", Key="out/metrics.json")["Body"])
    keys = {one["Key"] for one in s3.list_objects_v2(Bucket="eyes", Prefix="out/")["Contents"]}
    write_manifest(tmp_path / "all.parquet", records, lambda one: "gone.png" if one is records[0] else str(one.image))
    local = irisray.evaluate(tmp_path / "all.parquet", tmp_path / "local", matchers=["default", "cpgan"])
    assert remote["unusable"] == [{"path": records[0].name, "reason": "the file is missing"}]
    assert remote["matchers"]["default"] == local["matchers"]["default"]
    assert remote["matchers"]["cpgan"]["d_prime"] == pytest.approx(local["matchers"]["cpgan"]["d_prime"], rel=1e-4)
    assert {"out/report.html", "out/pairs/cpgan/part-000000-000000.parquet"} < keys
    assert not [key for key in keys if "_encoded/probes" in key]
