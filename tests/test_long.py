import json
import subprocess
import sys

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
