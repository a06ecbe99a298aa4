"""What the commands that train, tune and reproduce have in common."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from irisray.cli.output import complain, finish_job, progress
from irisray.errors import SettingsError

if TYPE_CHECKING:
    from irisray.locations import Location
    from irisray.training.photos import Photos


def _start(model: str | None) -> str | None:
    if model != "shipped":
        return model
    from irisray.matching.model import SHIPPED

    return str(SHIPPED)


Out = Annotated[str, Option(help="The folder to fill, local or s3://. Repeating the command resumes it.")]
Images = Annotated[list[str] | None, Argument(metavar="[SOURCE]...", help="Default: the simulator.")]
Config = Annotated[Path | None, Option(help="A TOML file of settings.")]
Preset = Annotated[str, Option(help="The settings to begin from: default, paper, or for the cpGAN pooled.")]
Steps = Annotated[int | None, Option(help="In place of the settings' own.")]
Workers = Annotated[int, Option(min=1, max=1024, help="How many work at once.")]
Start = Annotated[
    str | None, Option("--from", callback=_start, help="A model to begin from: its folder, or `shipped`.")
]
WithoutFold = Annotated[str | None, Option(help="Leave out the people of this fold.")]
Local = Annotated[bool, Option("--local", help="Run the same work in this process, without Ray.")]


def changes_in(config: Path | None, **options: Any) -> dict[str, Any]:
    """The file's settings, and over them the options that were given."""
    from irisray.settings import read_toml

    return (read_toml(config) if config else {}) | {key: value for key, value in options.items() if value is not None}


def folder_at(out: str) -> "Location":
    from irisray.cluster.local import reachable
    from irisray.locations import locate

    return reachable(locate(out))


def photos_in(sources: list[str] | None, protocol: str, without_fold: str | None, eyes: Path | None) -> "Photos | None":
    from irisray.training.photos import Photos

    if not sources and (protocol, without_fold, eyes) != ("default", None, None):
        raise SettingsError("the simulator has no protocols, folds or lists of eyes: give a SOURCE")
    return Photos(sources, protocol, without_fold, eyes, partial(progress, title="Reading")) if sources else None


def name_refusals(photos: "Photos | None") -> None:
    for name, reason in photos.refusals.items() if photos else ():
        complain(f"{name}: unusable: {reason}")


def log(metrics: dict[str, float]) -> None:
    complain(", ".join(f"{name} {value:.5g}" for name, value in metrics.items()))


def finish_run(photos: "Photos | None") -> None:
    finish_job(int(bool(photos and photos.refusals)), 2)
