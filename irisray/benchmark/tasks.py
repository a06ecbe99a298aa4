"""Time each feature through each interface, on some simulated photos and on ten times as many."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from secrets import randbelow
from typing import Any

from irisray import api
from irisray.benchmark.service import client_of
from irisray.benchmark.timing import Timing, median_ms, timed_ms
from irisray.client import Client
from irisray.data.sources import collect
from irisray.gallery import Gallery
from irisray.matching.model import load_model
from irisray.matching.translation import translate_each
from irisray.parallel import cores
from irisray.results import Progress, unwatched

PEOPLE = 10  # In the smaller set. Each has two eyes, and a photo of each in each spectrum.
PHOTOS = "simulated photos"
HALF_OF_OSIRIS_MS = 17.5
ONE_CORE = """
import os, sys
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
from irisray.benchmark.timing import median_ms
from irisray.data.sources import collect
from irisray.eye.photo import load_photo
from irisray.eye.pictures import encode
from irisray.matching.matchers import make_matcher
from irisray.matching.model import load_model
matcher = make_matcher("default", load_model())
files = [encode(load_photo(one.image), "BMP") for one in collect(sys.argv[1])]
print(median_ms(lambda file: matcher.enrol([matcher.encode(matcher.model.reader.eye(file).strip)]), files))
"""


@dataclass(frozen=True)
class Set:
    """Manifests, a gallery of the NIR photos, and its export."""

    nir: Path
    vis: Path
    all: Path
    gallery: Path
    export: Path


@dataclass(frozen=True)
class Task:
    """A command, in which {out} is a new place and the other names are a set's; and its other forms."""

    command: str
    call: Callable[[Set, Gallery, Path], object]
    through_http: Callable[[Set, Client], object] | None = None
    as_job: bool = False


def _translate(own: Set, _: Gallery, out: Path) -> object:
    return list(translate_each(collect(own.nir), load_model(), None, out))


TASKS = {
    "inspect": Task("inspect {vis}", lambda own, *_: api.inspect(own.vis), lambda own, http: http.inspect(own.vis)),
    "enroll": Task(
        "enroll {out} {nir}",
        lambda own, _, out: Gallery(out).enroll(own.nir),
        lambda own, http: http.enroll(own.nir),
        True,
    ),
    "identify": Task(
        "identify {gallery} {vis}",
        lambda own, gallery, _: gallery.identify(own.vis),
        lambda own, http: http.identify(own.vis),
        True,
    ),
    "score": Task("score {vis} {nir} --out {out}.csv", lambda own, *_: api.score(own.vis, own.nir), as_job=True),
    "evaluate": Task(
        "evaluate {all} --no-cache --out {out}",
        lambda own, _, out: api.evaluate(own.all, out, cache=False),
        as_job=True,
    ),
    "translate": Task("translate {nir} --out {out}", _translate),
    "dedupe": Task("gallery dedupe {gallery}", lambda _, gallery, __: gallery.dedupe(), as_job=True),
    "calibrate": Task("gallery calibrate {gallery}", lambda _, gallery, __: gallery.calibrate()),
    "check": Task("gallery check {gallery}", lambda _, gallery, __: gallery.check()),
    "backup": Task("gallery backup {gallery} {out}", lambda _, gallery, out: gallery.backup(out)),
    "export": Task("gallery export {gallery} {out}.parquet", lambda _, gallery, out: gallery.export(f"{out}.parquet")),
    "import": Task("gallery import {out} {export}", lambda own, _, out: Gallery(out).import_(own.export)),
}


def time_tasks(progress: Progress = unwatched) -> Iterator[Timing]:
    """Python and HTTP are warm. A command starts a process, and a job also starts a private Ray."""
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        folder, seed = Path(name), randbelow(10**6)
        sets = [_made(folder / str(people), people, seed + people) for people in (PEOPLE, 10 * PEOPLE)]
        galleries = [stack.enter_context(Gallery(own.gallery)) for own in sets]
        places = (folder / f"out-{number}" for number in range(10**6))
        yield from _goals(sets[0])
        for title, task in progress(TASKS.items(), len(TASKS)):
            task.call(sets[0], galleries[0], next(places))
            pairs = zip(sets, galleries, strict=True)
            yield _row(f"{title}, Python", [_busy(task.call, own, gallery, next(places)) for own, gallery in pairs])
            for interface, more in [("command", ""), ("job", " --ray")][: 1 + task.as_job]:
                commands = (_words(task.command + more, own, next(places)) for own in sets)
                yield _row(f"{title}, {interface}", [_busy(_command, *words) for words in commands], on_ray=bool(more))
        yield from _through_http(sets, shutil.copytree(sets[0].gallery, next(places)))


def _made(folder: Path, people: int, seed: int) -> Set:
    api.simulate(folder, people, seed=seed, shots=1)
    own = Set(*(folder / name for name in ("nir.csv", "vis.csv", "all.csv", "gallery", "export.parquet")))
    with Gallery(own.gallery) as gallery:
        gallery.enroll(own.nir)
        gallery.export(own.export)
    return own


def _goals(own: Set) -> Iterator[Timing]:
    pair = [str(collect(one)[0].image) for one in (own.vis, own.nir)]
    template = float(subprocess.check_output([sys.executable, "-c", ONE_CORE, own.nir]))
    for case, ms, peer, goal, size in [
        ("--help", median_ms(_command, ["--help"] * 5), "the goal", 300, 0),
        ("verify, command", median_ms(lambda _: _command("verify", *pair), range(3)), "the goal", 3000, 2),
        ("a BMP to a template, on one core", template, "half of OSIRIS's, measured elsewhere", HALF_OF_OSIRIS_MS, 1),
    ]:
        yield Timing(case, ms, peer, goal, goal / ms, 1, cores(), size, PHOTOS, "The median")


def _through_http(sets: list[Set], folder: Path) -> Iterator[Timing]:
    with Gallery(folder) as gallery:
        gallery.delete(*(one.subject for one in gallery.people()))
    with client_of(folder) as client:
        for title, task in TASKS.items():
            if task.through_http:
                yield _row(f"{title}, HTTP", [_busy(task.through_http, own, client) for own in sets], on_ray=True)


def _words(command: str, own: Set, out: Path) -> list[str]:
    return [word.format(out=out, **vars(own)) for word in command.split()]


def _command(*words: str) -> None:
    """Status 1 only means that some photo was unusable."""
    done = subprocess.run([sys.executable, "-m", "irisray", *words], capture_output=True, text=True)
    if done.returncode > 1:
        raise OSError(f"irisray {' '.join(words)} failed: {done.stderr}")


def _busy(work: Callable[..., object], *arguments: Any) -> tuple[float, float]:
    """Its time, and how many cores it and its children kept busy."""
    before, ms = sum(os.times()[:4]), timed_ms(work, *arguments)
    return ms, 1000 * (sum(os.times()[:4]) - before) / ms


def _row(case: str, timed: list[tuple[float, float]], on_ray: bool = False) -> Timing:
    """Ray's processes aren't this one's children, so their work can't be counted."""
    (small, _), (large, busy) = timed
    note = f"A tenth took {small:.0f} ms" + ("" if on_ray else f", and the whole kept {busy:.1f} cores busy")
    return Timing(
        case, large, "ten times a tenth of it", 10 * small, 10 * small / large, 1, cores(), 20 * PEOPLE, PHOTOS, note
    )
