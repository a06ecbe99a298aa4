import csv
import json
import shutil
import tempfile
from types import SimpleNamespace

import pytest
import torch
from hypothesis import settings
from safetensors.torch import save_file
from servers import cluster, desk, postgres, s3  # noqa: F401

import irisray
from irisray.cli import main
from irisray.data.sources import collect
from irisray.gallery import schema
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


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.long)])
def new_place(request, tmp_path, monkeypatch):
    """Gives places for new galleries. Their segments are short, so that a few entries fill several."""
    monkeypatch.setattr(schema, "SEGMENT", 4)
    if request.param == "postgresql":
        return request.getfixturevalue("postgres")
    return lambda: tempfile.mkdtemp(dir=tmp_path)


@pytest.fixture(scope="session")
def strips(tmp_path_factory):
    """Ready-made strips of 8 people, which need no segmenter: two of each eye in each spectrum."""
    folder = tmp_path_factory.mktemp("strips")
    irisray.simulate(folder, 8, seed=31, shots=2, layout="polyu-strips")
    return folder


@pytest.fixture(scope="session")
def shots(strips):
    """Picks their records by person (from 1), eye, spectrum and shot (from 0)."""
    records = collect(strips)

    def pick(people=range(1, 9), eyes=("left", "right"), spectrum="nir", shot=0):
        wanted = [f"polyu-{person:03}" for person in people]
        own = [one for one in records if one.subject in wanted and one.eye in eyes and one.spectrum == spectrum]
        return own[shot::2]

    return pick


@pytest.fixture
def filled(new_place, shots):
    """A gallery of both eyes of the first 6, in each kind of database."""
    with irisray.Gallery(place := new_place()) as gallery:
        gallery.enroll(shots(range(1, 7)))
        gallery.place = place
        yield gallery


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
