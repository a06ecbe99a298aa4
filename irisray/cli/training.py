"""Commands that train a part of a model."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from irisray.cli.options import Eyes, Protocol
from irisray.cli.output import bar, complain, finish, progress, say
from irisray.errors import SettingsError

train = Typer(help="Train a part of a model.", no_args_is_help=True)


def _add_command(part: str, purpose: str, images: str) -> None:
    @train.command(part, help=purpose)
    def command(
        out: Annotated[Path, Option(help="The new model's folder. Repeating the command resumes it.")],
        sources: Annotated[list[str] | None, Argument(metavar="[SOURCE]...", help=images)] = None,
        config: Annotated[Path | None, Option(help="A TOML file of settings.")] = None,
        steps: Annotated[int | None, Option(help="In place of the settings' own.")] = None,
        workers: Annotated[int, Option(min=1, max=64, help="Ray Train workers, on this machine.")] = 2,
        start: Annotated[Path | None, Option("--from", help="A model to begin from.")] = None,
        protocol: Protocol = "default",
        eyes: Eyes = None,
        without_fold: Annotated[str | None, Option(help="Leave out the people of this fold.")] = None,
        local: Annotated[bool, Option("--local", help="Run the same loop in this process, without Ray.")] = False,
    ) -> None:
        from irisray.cluster.launch import launch_on_ray
        from irisray.settings import read_toml
        from irisray.training.plan import Photos, plan_cpgan, plan_segmenter
        from irisray.training.runs import launch_here, train_into

        if not sources and (protocol, without_fold, eyes) != ("default", None, None):
            raise SettingsError("the simulator has no protocols, folds or lists of eyes: give a SOURCE")
        photos = Photos(sources, protocol, without_fold, eyes, partial(progress, title="Reading")) if sources else None
        changes = (read_toml(config) if config else {}) | ({} if steps is None else {"steps": steps})
        run = (plan_cpgan if part == "cpgan" else plan_segmenter)(photos, changes, start, 1 if local else workers)
        for name, reason in run.refusals.items():
            complain(f"{name}: unusable: {reason}")
        with bar(run.settings.steps, "Training") as reach:

            def watch(metrics: dict[str, float]) -> None:
                reach(metrics["step"])
                complain(", ".join(f"{name} {value:.5g}" for name, value in metrics.items()))

            model = train_into(out, run, launch_here if local else launch_on_ray, watch)
        say(f"Wrote model {model.fingerprint} to {out}.")
        finish(len(run.refusals), len(run.refusals) + 1)


_add_command(
    "cpgan",
    "Train the coupled GAN whose embeddings make the shortlist.",
    "Eyes in both spectra. Default: the simulator.",
)
_add_command(
    "segmenter",
    "Train the networks that find the iris and what hides it.",
    "Photos to train on beside the simulator, labelled by the --from model or else by Hough.",
)
