"""Commands that work on images alone."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from irisray import defaults
from irisray.cli.options import Gates, Json, MaxRotation, Mirror, ModelFolder, Scenario, Segmenter, Sources, Spectrum
from irisray.cli.output import complain, emit, finish, progress, say


def simulate(
    out: Annotated[Path, Argument(help="A new or empty folder.")],
    people: Annotated[int, Option(help="Each has two eyes.")] = 20,
    seed: Annotated[int, Option(help="Another seed gives other people.")] = 0,
    shots: Annotated[int, Option(help="Photos of each eye in each spectrum.")] = 2,
    layout: Annotated[str, Option(help="plain, polyu, or polyu-strips for strips alone.")] = "plain",
) -> None:
    """Write simulated eyes in both spectra, with their ground truth and manifests."""
    from irisray.data.simulator.dataset import write_people

    count = write_people(out, people, seed, shots, layout, partial(progress, title="Simulating eyes"))
    say(f"Wrote {count} images to {out}.")


def inspect(
    sources: Sources,
    as_json: Json = False,
    pictures: Annotated[Path | None, Option(help="Draw each eye's boundaries, mask and strip in this folder.")] = None,
    spectrum: Spectrum = None,
    model: ModelFolder = None,
    segmenter: Segmenter = None,
    gates: Gates = None,
) -> None:
    """Show each image's boundaries and quality, or why it is unusable."""
    from irisray.data.inspection import inspect_each
    from irisray.data.sources import collect
    from irisray.matching.model import load_model

    reader = load_model(model, segmenter, gates).reader
    records, unusable = collect(sources, spectrum=spectrum), 0
    for result in progress(inspect_each(records, reader, pictures), len(records), "Inspecting"):
        unusable += not result.usable
        if as_json:
            emit(result.to_dict())
        elif result.quality:
            circles = {"pupil": result.pupil, "iris": result.iris}
            found = ["{} radius {r:.0f} at ({x:.0f}, {y:.0f})".format(name, **c) for name, c in circles.items() if c]
            area = "{usable_area:.0f}% in sight, quality {score:.0f}".format(**result.quality)
            say(f"{result.path}: {', '.join([str(result.spectrum), *found, area])}")
        else:
            say(f"{result.path}: unusable: {result.reason}")
    finish(unusable, len(records))


def verify(
    first: Annotated[str, Argument(metavar="IMAGE")],
    second: Annotated[str, Argument(metavar="IMAGE")],
    as_json: Json = False,
    fmr: Annotated[float, Option(help="The share of different eyes that may match.")] = defaults.FMR,
    model: ModelFolder = None,
    segmenter: Segmenter = None,
    gates: Gates = None,
    max_rotation: MaxRotation = defaults.ROTATION,
    mirror: Mirror = False,
) -> None:
    """Say whether two images show the same eye."""
    from irisray import api

    result = api.verify(
        first, second, fmr=fmr, model=model, segmenter=segmenter, gates=gates, max_rotation=max_rotation, mirror=mirror
    )
    if as_json:
        emit(result.to_dict())
    elif result.reason:
        say(f"unusable: {result.reason}")
    else:
        verdict = result.decision.replace("_", " ")
        say(f"{verdict}: score {result.score:.2f}, threshold {result.threshold:.2f} for an FMR of {fmr:g}")
    finish(result.decision == "unusable", 1)


def translate(
    sources: Sources,
    out: Annotated[Path, Option(help="The folder for the pictures.")],
    scenario: Scenario = None,
    as_json: Json = False,
    spectrum: Spectrum = None,
    model: ModelFolder = None,
    segmenter: Segmenter = None,
    gates: Gates = None,
) -> None:
    """Write each image's strip as a cGAN translates it into the other spectrum."""
    from irisray.data.sources import collect
    from irisray.matching.model import load_model
    from irisray.matching.translation import translate_each

    records, unusable = collect(sources, spectrum=spectrum), 0
    results = translate_each(records, load_model(model, segmenter, gates), scenario, out)
    for result in progress(results, len(records), "Translating"):
        unusable += bool(result.reason)
        if as_json:
            emit(result.to_dict())
        elif result.reason:
            complain(f"{result.path}: unusable: {result.reason}")
    if not as_json:
        say(f"Wrote {len(records) - unusable} pictures to {out}.")
    finish(unusable, len(records))
