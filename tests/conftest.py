import csv
import json
import shutil
from types import SimpleNamespace

import pytest
import torch
from hypothesis import settings
from safetensors.torch import save_file
from servers import cluster, s3  # noqa: F401

import irisray
from irisray.cli import main
from irisray.gan.perceptual import Perception

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def private_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.fixture(scope="session")
def people(tmp_path_factory):
    """A folder with one photo of each eye of 8 people, in each spectrum."""
    folder = tmp_path_factory.mktemp("people")
    irisray.simulate(folder, 8, seed=11, shots=1)
    return folder


@pytest.fixture(scope="session")
def rows(people):
    """The rows of each of that folder's tables."""
    names = ("nir", "vis", "truth")
    return {name: list(csv.DictReader((people / f"{name}.csv").read_text().splitlines())) for name in names}


@pytest.fixture(scope="session")
def enrolled(people, tmp_path_factory):
    """A gallery of their NIR photos. Tests that change one take `gallery` instead."""
    folder = tmp_path_factory.mktemp("enrolled") / "gallery"
    with irisray.Gallery(folder) as gallery:
        gallery.enroll(people / "nir.csv")
    return folder


@pytest.fixture
def gallery(enrolled, tmp_path):
    with irisray.Gallery(shutil.copytree(enrolled, tmp_path / "gallery")) as copy:
        yield copy


@pytest.fixture
def cli(capsys):
    """Runs a command in this process."""

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        objects = [json.loads(line) for line in out.splitlines()] if "--json" in arguments else None
        return SimpleNamespace(status=stop.value.code, out=out, err=err, objects=objects)

    return run


@pytest.fixture(scope="session")
def vgg(tmp_path_factory):
    """A file shaped like VGG-16's, with random weights."""
    torch.manual_seed(0)
    weights = {name: 2.4 * tensor.contiguous() for name, tensor in Perception().state_dict().items()}
    save_file(weights, file := tmp_path_factory.mktemp("vgg") / "vgg.safetensors")
    return str(file)
