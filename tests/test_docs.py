import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
import typer
from PIL import Image

import irisray
from irisray.cli import app
from irisray.data.sources import collect

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]
# These need Ray, a public set or another server. Their own tests run them, and here they are only parsed.
ELSEWHERE = re.compile(r"irisray (tune|reproduce|serve)|PolyU|postgresql://|--from tuned|--model tuned|best\.toml")


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


def commands(page):
    """Each one's line, and its arguments."""
    for line in "".join(examples(page, "sh")).splitlines():
        if found := re.search(r"(?:^|\$\()irisray ([^)>&#]*)", line):
            yield line, shlex.split(found[1])


@pytest.fixture
def few_people(monkeypatch):
    """For what follows each training."""
    monkeypatch.setattr("irisray.matching.threshold.COHORT_SIZE", 64)
    monkeypatch.setattr("irisray.training.fusion.REFIT_IMAGES", 32)


@pytest.fixture
def workplace(people, tmp_path, monkeypatch):
    """The current folder has the files that the examples name."""
    monkeypatch.chdir(shutil.copytree(people, tmp_path / "work"))
    Image.open(collect("vis.csv")[0].image).save("photo.jpg", quality=95)
    shutil.copy("all.csv", "photos.csv")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_is_one_that_irisray_takes(page):
    for _, arguments in commands(page):
        command = typer.main.get_command(app)
        while hasattr(command, "commands"):
            command = command.commands[arguments.pop(0)]
        command.make_context("irisray", arguments)


@pytest.mark.usefixtures("workplace", "few_people")
@pytest.mark.parametrize("page", ["README.md", "docs/recipes.md", "docs/evaluation.md", "docs/training.md"])
def test_the_commands_run_with_training_cut_short(page, cli):
    Path("segmenter.toml").write_text("batch = 4")
    Path("cpgan.toml").write_text("batch = 4\nvalidation_pairs = 4")
    for line, arguments in commands(page):
        if not ELSEWHERE.search(line):
            if arguments[0] == "train":
                shutil.rmtree(arguments[arguments.index("--out") + 1], ignore_errors=True)
                arguments += ["--local", "--steps", "2", "--config", f"{arguments[1]}.toml"]
            done = cli(*arguments)
            assert done.status == 0, (line, done.err)


@pytest.mark.usefixtures("workplace")
def test_the_services_examples_run(desk, gallery, cli, capsys, monkeypatch):
    Path("gallery").symlink_to(gallery.database.folder)
    irisray.simulate("other", 1, seed=2, shots=1)
    shutil.copy(collect("other/nir.csv")[0].image, "new.png")
    for line, arguments in commands("docs/http.md"):
        if not ELSEWHERE.search(line):
            done = cli(*(one.replace("http://127.0.0.1:8000", desk.url) for one in arguments))
            assert done.status == 0, (line, done.err)
            if line.startswith("export"):
                monkeypatch.setenv("IRISRAY_TOKEN", done.out.strip())
    script = examples("docs/http.md", "sh")[1].replace("http://127.0.0.1:8000", desk.url).partition("\nirisray")[0]
    answers = subprocess.check_output(script.replace("curl", "curl -s --noproxy '*'"), shell=True, text=True)
    assert ('"decision":"match"' in answers, '"status":"enrolled"' in answers) == (True, True)
    exec(examples("docs/python.md", "python")[1].replace("http://127.0.0.1:8000", desk.url), {})
    assert capsys.readouterr().out == "match left\n"


@pytest.mark.usefixtures("few_people")
def test_the_python_examples_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec(examples("docs/python.md", "python")[0], {})
    lines = capsys.readouterr().out.splitlines()
    assert lines[:3] == ["match sim1-00001", "match", "(12, 12)"]
    exec(examples("docs/training.md", "python")[0], {})
    assert (tmp_path / "model/model.json").exists()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.+)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]
