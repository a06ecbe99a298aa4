"""Installs into clean environments outside the checkout. No package may need a compiler."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import httpx
import pytest
from servers import served

pytestmark = pytest.mark.long
ROOT = Path(__file__).parents[1]


def call(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


@pytest.fixture(scope="module", params=[sys.executable, *os.environ.get("OTHER_PYTHONS", "").split()])
def programs(request, tmp_path_factory):
    """Of an environment with a wheel of the last commit, and the newest dependencies but for torch."""
    folder = tmp_path_factory.mktemp("installed")
    call(request.param, "-m", "venv", folder)
    call(folder / "bin/pip", "wheel", "--no-deps", "--wheel-dir", folder, f"git+{ROOT.as_uri()}")
    wanted = f"{next(folder.glob('*.whl'))}[cpu]", "pytest", "hypothesis", "psutil"
    call(folder / "bin/pip", "install", "--only-binary=:all:", "--constraint", ROOT / "constraints.txt", *wanted)
    yield folder / "bin"
    shutil.rmtree(folder)


def test_the_wheel_has_all_that_the_demo_the_commands_and_the_console_need(programs, people, rows, tmp_path):
    irisray = programs / "irisray"
    assert "with 0 wrong matches" in call(irisray, "demo", cwd=tmp_path)
    call(irisray, "enroll", "gallery", people / "nir.csv", cwd=tmp_path)
    found = call(irisray, "identify", "gallery", people / rows["vis"][0]["path"], cwd=tmp_path)
    assert f"match: {rows['vis'][0]['subject']}" in found
    with served(tmp_path / "gallery", program=[irisray, "serve"]) as own:
        for name in ("", "console.js", "console.css"):
            assert httpx.get(f"{own.url}/{name}", trust_env=False).status_code == 200


@pytest.mark.parametrize("which", ["newest", "oldest"])
def test_images_are_read_and_segmented_with_each_end_of_the_range_of_opencv(programs, which, tmp_path):
    if which == "oldest":
        least = re.search(r'"opencv-python-headless>=(.+?)"', (ROOT / "pyproject.toml").read_text())[1]
        call(programs / "pip", "install", "--only-binary=:all:", f"opencv-python-headless=={least}.*")
    files = (ROOT / f"tests/test_{name}.py" for name in ("photo", "strip", "quality", "segmenter"))
    call(programs / "pytest", "-p", "no:cacheprovider", *files, cwd=tmp_path)
