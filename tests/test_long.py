import json
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import irisray

pytestmark = pytest.mark.long


def test_a_killed_enrolment_keeps_what_it_acknowledged_and_can_be_finished(tmp_path):
    irisray.simulate(tmp_path / "eyes", 50)
    command = [sys.executable, "-m", "irisray", "enroll", tmp_path / "gallery", tmp_path / "eyes/all.csv", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as enrolling:
        results = [json.loads(enrolling.stdout.readline()) for _ in range(70)]
        acknowledged = {one["path"] for one in results if one["status"] == "enrolled"}
        enrolling.kill()
    with irisray.Gallery(tmp_path / "gallery") as gallery:
        assert gallery.info().templates < 400
        again = gallery.enroll(tmp_path / "eyes/all.csv")
        assert len(acknowledged) > 64
        assert acknowledged <= {one.path for one in again if one.status == "already_enrolled"}
        assert gallery.info().templates == sum(one.status != "unusable" for one in again)


def test_the_wheel_holds_the_model_and_the_pages(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", tmp_path, Path(__file__).parents[1]], check=True
    )
    names = set(zipfile.ZipFile(next(tmp_path.glob("*.whl"))).namelist())
    files = "matching/default_model/weights.safetensors", "evaluation/templates/report.html"
    assert {f"irisray/{name}" for name in (*files, "gallery/migrations/versions/format_1.py")} <= names
