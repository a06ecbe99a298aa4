"""Commands that train a part of a model."""

from typing import Annotated

from typer import Option, Typer

from irisray.cli import runs
from irisray.cli.options import Eyes, Protocol
from irisray.cli.output import bar, say
from irisray.cli.runs import Config, Images, Local, Out, Preset, Start, Steps, WithoutFold, Workers

train = Typer(help="Train a part of a model.", no_args_is_help=True)
PURPOSES = {
    "cpgan": "Train the coupled GAN whose embeddings make the shortlist, on eyes in both spectra.",
    "cgan": "Train a GAN that translates one spectrum into the other, on eyes in both spectra.",
    "segmenter": "Train the segmenter on the simulator, and on photos that the --from model or else Hough labels.",
}


def _add_command(part: str) -> None:
    @train.command(part, help=PURPOSES[part])
    def command(
        out: Out,
        sources: Images = None,
        config: Config = None,
        preset: Preset = "default",
        scenario: Annotated[str | None, Option(help="1, 2a, 2b or 3.", hidden=part != "cgan")] = None,
        steps: Steps = None,
        workers: Workers = 2,
        start: Start = None,
        protocol: Protocol = "default",
        eyes: Eyes = None,
        without_fold: WithoutFold = None,
        local: Local = False,
    ) -> None:
        from irisray.cluster.launch import launch_on_ray
        from irisray.training.plan import planned
        from irisray.training.runs import launch_here, train_into

        changes = runs.changes_in(config, steps=steps, scenario=scenario)
        folder, photos = runs.folder_at(out), runs.photos_in(sources, protocol, without_fold, eyes)
        with (
            planned(part, folder, photos, changes, preset, start, 1 if local else workers) as run,
            bar(run.settings.steps, "Training") as reach,
        ):
            runs.name_refusals(photos)

            def watch(metrics: dict[str, float]) -> None:
                reach(metrics["step"])
                runs.log(metrics)

            model = train_into(folder, run, launch_here if local else launch_on_ray, watch)
        say(f"Wrote model {model.fingerprint} to {out}, from step {model.history[-1]['kept_step']}.")
        runs.finish_run(photos)


for name in PURPOSES:
    _add_command(name)


@train.command()
def fusion(
    out: Out,
    sources: Images = None,
    matcher: Annotated[list[str] | None, Option(help="default or gabor-svr. Otherwise both are fitted.")] = None,
    config: Config = None,
    preset: Preset = "default",
    steps: Steps = None,
    workers: Workers = 2,
    start: Start = None,
    protocol: Protocol = "default",
    eyes: Eyes = None,
    without_fold: WithoutFold = None,
    local: Annotated[bool, Option("--local", hidden=True)] = True,  # It takes seconds, so it never needs Ray.
) -> None:
    """Fit the SVR that fuses a matcher's scores, on people whom the encoders and the filters were not fitted to."""
    from irisray.matching.model import load_model
    from irisray.settings import updated
    from irisray.training.fusion import FusionSettings, fusions_into
    from irisray.training.settings import find_preset

    changes = runs.changes_in(config, steps=steps, matchers=matcher)
    settings = updated(updated(FusionSettings(), find_preset("fusion", preset)), changes)
    photos = runs.photos_in(sources, protocol, without_fold, eyes)
    model = fusions_into(runs.folder_at(out), load_model(start), photos, settings, workers)
    runs.name_refusals(photos)
    for name in settings.matchers:
        fitted = model.fusions[name]
        kernels = ", ".join(f"{kernel} {d_prime:.2f}" for kernel, d_prime in fitted.record["d_prime"].items())
        chosen = fitted.record["chosen"]["kernel"]
        say(f"{name} fuses {' and '.join(fitted.scores)} with the {chosen} kernel. Cross-validated d': {kernels}.")
    say(f"Wrote model {model.fingerprint} to {out}.")
    runs.finish_run(photos)
