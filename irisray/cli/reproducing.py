"""The command that repeats the papers' experiments."""

import tempfile
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from irisray.cli import runs
from irisray.cli.output import say
from irisray.cli.runs import Local, Out, Workers
from irisray.errors import SettingsError

if TYPE_CHECKING:
    from irisray.locations import Location


def reproduce(
    sources: Annotated[list[str] | None, Argument(metavar="[DATA]...", help="Known sets' roots, or manifests.")] = None,
    out: Out = "irisray-tables",
    paper: Annotated[str, Option(help="gan for its tables II to IX, or gabor.")] = "gan",
    smoke: Annotated[bool, Option("--smoke", help="Only check the wiring, on a few simulated people.")] = False,
    config: Annotated[Path | None, Option(help="A TOML file with tables of settings: cgan, cpgan or gabor.")] = None,
    preset: Annotated[str, Option(help="paper, or default for narrow networks and a shorter search.")] = "paper",
    eyes: Annotated[Path | None, Option(help="A table of the subjects, and perhaps eyes, to use.")] = None,
    protocol: Annotated[str | None, Option(help="For gabor: one of its own. Default: unseen people, by fold.")] = None,
    model: Annotated[list[str] | None, Option(help="For gabor: the model that reads photos, or each fold's.")] = None,
    workers: Workers = 1,
    local: Local = False,
) -> None:
    """Repeat a paper's experiments, and print them beside what it reports."""
    from irisray.cluster.launch import fly_on_ray, launch_on_ray
    from irisray.cluster.local import on_ray
    from irisray.reproduction import gabor, gan
    from irisray.training.gabor import fly_here
    from irisray.training.runs import launch_here

    if paper not in ("gan", "gabor") or bool(sources) == smoke or (paper == "gan" and (protocol or model)):
        raise SettingsError("give DATA or --smoke, and --paper gan or gabor; --protocol and --model are for gabor")
    tiny, changes, local = (gan if paper == "gan" else gabor).SMOKE, runs.changes_in(config), local or smoke
    if not all(key in tiny and isinstance(changes[key], dict) for key in changes):
        raise SettingsError(f"keep the settings in tables named {' and '.join(tiny)}")
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        folder: Location = scratch / "out" if smoke else runs.folder_at(out)
        if smoke:
            changes = {part: tiny[part] | changes.get(part, {}) for part in tiny}
        if not local:
            stack.enter_context(on_ray(workers + 1))
        if paper == "gan":
            sets = gan.smoke_sets(scratch) if smoke else gan.name_sets(sources or [])
            launch, count = (launch_here, 1) if local else (launch_on_ray, workers)
            rows = list(gan.Reproduction(sets, folder, preset, changes, eyes, count, launch, runs.log).rows())
            text, done = gan.write_tables(folder, rows, figures=not smoke), len(rows)
        else:
            fly = fly_here if local else partial(fly_on_ray, workers, runs.log)
            source = gabor.smoke_set(scratch) if smoke else sources or []
            study = gabor.Study(source, protocol or "default", eyes, model or [], preset, changes.get("gabor", {}))
            text, done = study.write_tables(folder, fly, figures=not smoke)
    for line in text.splitlines():
        say(line)
    say(f"All {done} rows ran. A smoke test gives no figures." if smoke else f"See {out}.")
