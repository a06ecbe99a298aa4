"""Commands that work on a gallery."""

from collections import Counter
from typing import Annotated

from typer import Argument, Option, Typer

from irisray import defaults
from irisray.cli.options import (
    GalleryFolder,
    Gates,
    Json,
    MaxRotation,
    Mirror,
    ModelFolder,
    Segmenter,
    Sources,
    Spectrum,
)
from irisray.cli.output import complain, emit, finish, progress, say
from irisray.results import Identification

upkeep = Typer(help="Look after a gallery.", no_args_is_help=True)


def enroll(
    folder: GalleryFolder,
    sources: Sources,
    subject: Annotated[str | None, Option(help="Whose the images are, if no manifest says.")] = None,
    eye: Annotated[str | None, Option(help="left or right, if no manifest says.")] = None,
    spectrum: Spectrum = None,
    as_json: Json = False,
    model: ModelFolder = None,
    segmenter: Segmenter = None,
    gates: Gates = None,
) -> None:
    """Create or extend a gallery. Running it again adds nothing twice."""
    from irisray.data.sources import collect
    from irisray.gallery import Gallery

    records = collect(sources, subject, eye, spectrum)
    counts: Counter[str] = Counter()
    assumed: Counter[str | None] = Counter()
    with Gallery(folder, model, segmenter=segmenter, gates=gates) as gallery:
        for result in progress(gallery.enroll_each(records), len(records), "Enrolling"):
            counts[result.status] += 1
            assumed[result.spectrum] += bool(result.spectrum_assumed)
            if as_json:
                emit(result.to_dict())
            elif result.reason:
                complain(f"{result.path}: unusable: {result.reason}")
    if not as_json:
        notes = "".join(f" Took {count} for {name} by their colour." for name, count in (+assumed).items())
        tally = f"{counts['enrolled']} enrolled, {counts['already_enrolled']} already there"
        say(f"{tally}, {counts['unusable']} unusable.{notes}")
    finish(counts["unusable"], len(records))


def identify(
    folder: GalleryFolder,
    sources: Sources,
    as_json: Json = False,
    fpir: Annotated[float, Option(help="The share of strangers' searches that may end in a match.")] = defaults.FPIR,
    top: Annotated[int, Option(help="How many candidates to give.")] = defaults.TOP,
    exact: Annotated[bool, Option("--exact", help="Compare every template, with no shortlist.")] = False,
    shortlist: Annotated[float | None, Option(help="Force a shortlist: a count, or a share such as 0.05.")] = None,
    spectrum: Spectrum = None,
    model: ModelFolder = None,
    gates: Gates = None,
    max_rotation: MaxRotation = defaults.ROTATION,
    mirror: Mirror = False,
) -> None:
    """Say whose eye each image shows."""
    from irisray.data.sources import collect
    from irisray.gallery import Gallery
    from irisray.gallery.search import SearchSettings
    from irisray.matching.templates import Freedom

    settings = SearchSettings(fpir, top, exact, shortlist, Freedom(max_rotation, mirror))
    records, unusable = collect(sources, spectrum=spectrum), 0
    with Gallery(folder, model, gates=gates) as gallery:
        for result in progress(gallery.identify_each(records, settings), len(records), "Searching"):
            unusable += result.decision == "unusable"
            if as_json:
                emit(result.to_dict())
            else:
                _describe(result, others=top != defaults.TOP)
    finish(unusable, len(records))


@upkeep.command()
def info(folder: GalleryFolder, as_json: Json = False) -> None:
    """Count a gallery's people, eyes and templates."""
    from irisray.gallery import Gallery

    with Gallery(folder) as gallery:
        about = gallery.info()
    if as_json:
        emit(about.to_dict())
    else:
        say(f"{about.subjects} subjects, {about.eyes} eyes, {about.templates} templates; model {about.model}")


@upkeep.command()
def delete(folder: GalleryFolder, subjects: Annotated[list[str], Argument(metavar="SUBJECT...")]) -> None:
    """Remove people, with their crops and templates."""
    from irisray.gallery import Gallery

    with Gallery(folder) as gallery:
        say(f"Deleted {gallery.delete(*subjects)} templates.")


def _describe(result: Identification, others: bool) -> None:
    if result.decision == "unusable":
        say(f"{result.probe}: unusable: {result.reason}")
        return
    assumed = f", taken for {result.spectrum}" if result.spectrum_assumed else ""
    risk = f"threshold {result.threshold:.2f} for an FPIR of {result.fpir:g}{assumed}"
    if result.decision == "match":
        best = result.candidates[0]
        say(f"{result.probe}: match: {best.subject}, {best.eye} eye, score {best.score:.2f} ({risk})")
    else:
        say(f"{result.probe}: no match: {result.reason} ({risk})")
    for rank, candidate in enumerate(result.candidates if others else (), 1):
        say(f"  {rank}. {candidate.subject}, {candidate.eye} eye, score {candidate.score:.2f}")
