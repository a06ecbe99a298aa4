"""Commands that look after a gallery."""

from functools import partial
from typing import Annotated

from typer import Argument, Option, Typer

from irisray import defaults
from irisray.cli.galleries import report_enrolments
from irisray.cli.opening import opened
from irisray.cli.options import AnyPlace, GalleryPlace, JobFolder, Json, ModelFolder, OnRay, Segmenter
from irisray.cli.output import complain, emit, finish, progress, say

upkeep = Typer(help="Look after a gallery.", no_args_is_help=True)
File = Annotated[str, Argument(help="A .parquet file, local or s3://.")]


@upkeep.command()
def info(place: AnyPlace, as_json: Json = False) -> None:
    """Count a gallery's people, eyes and templates."""
    with opened(place) as gallery:
        about = gallery.info()
    if as_json:
        emit(about.to_dict())
    else:
        bare = f", {about.without_crops} of them without a crop" if about.without_crops else ""
        say(f"{about.subjects} subjects, {about.eyes} eyes, {about.templates} templates{bare}; model {about.model}")


@upkeep.command()
def people(
    place: AnyPlace,
    like: Annotated[str, Argument(metavar="[TEXT]", help="Only the subjects that hold this.")] = "",
    as_json: Json = False,
) -> None:
    """List the people, with their images."""
    with opened(place) as gallery:
        for person in gallery.people(like):
            if as_json:
                emit(person.to_dict())
            else:
                say(f"{person.subject}: {', '.join(f'{one.eye} {one.spectrum}' for one in person.images)}")


@upkeep.command()
def delete(place: AnyPlace, subjects: Annotated[list[str], Argument(metavar="SUBJECT...")]) -> None:
    """Remove people, with their crops and templates."""
    with opened(place) as gallery:
        say(f"Deleted {gallery.delete(*subjects)} templates.")


@upkeep.command()
def check(place: GalleryPlace, as_json: Json = False) -> None:
    """Read everything, list what is damaged, and rebuild any cache that is."""
    from irisray.gallery import Gallery

    with Gallery(place) as gallery:
        result = gallery.check()
    if as_json:
        emit(result.to_dict())
    else:
        for line in (*result.faults, f"Checked {result.templates} templates, and found {len(result.faults)} faults."):
            say(line)
    finish(int(bool(result.faults)), 2)


@upkeep.command()
def backup(
    place: GalleryPlace, copy: Annotated[str, Argument(help="A new folder, or an empty PostgreSQL database's URL.")]
) -> None:
    """Copy a gallery while it is in use. The copy is a gallery: to restore it, use it, or back it up in turn."""
    from irisray.gallery import Gallery

    with Gallery(place) as gallery, Gallery(copy) as made:
        gallery.backup(copy)
        say(f"Copied {made.info().templates} templates to {made.database.name}.")


@upkeep.command()
def export(
    place: GalleryPlace,
    file: File,
    crops: Annotated[bool, Option(help="Without crops, only this model can use the file.")] = True,
) -> None:
    """Write every entry to Parquet."""
    from irisray.gallery import Gallery

    with Gallery(place) as gallery:
        say(f"Exported {gallery.export(file, crops=crops)} templates to {file}.")


@upkeep.command("import")
def import_(place: GalleryPlace, file: File, as_json: Json = False, model: ModelFolder = None) -> None:
    """Create or extend a gallery from an export. Nobody whom it has deleted comes back."""
    from irisray.gallery import Gallery

    with Gallery(place, model) as gallery:
        finish(*report_enrolments(progress(gallery.import_each(file), None, "Importing"), as_json))


@upkeep.command()
def upgrade(place: GalleryPlace, model: ModelFolder = None, segmenter: Segmenter = None) -> None:
    """Move a gallery to another model. The old one answers until this ends, and repeating the command resumes it."""
    from irisray.gallery import Gallery

    with Gallery(place) as gallery:
        gallery.upgrade(model, segmenter=segmenter, progress=partial(progress, title="Upgrading"))
        say("{templates} templates are of model {model}.".format(**gallery.info().to_dict()))


@upkeep.command()
def dedupe(
    place: GalleryPlace,
    false_matches: Annotated[
        float, Option(help="How many pairs of strangers may be expected among the answers.")
    ] = defaults.FALSE_MATCHES,
    as_json: Json = False,
    on_ray: OnRay = False,
    out: JobFolder = None,
) -> None:
    """List the eyes that are enrolled under two subjects. Nothing is changed."""
    from irisray.gallery import Gallery

    if on_ray or out:
        from irisray.cluster.galleries import Opening, dedupe_job

        found = dedupe_job(Opening(place), false_matches, out)
    else:
        with Gallery(place) as gallery:
            found = gallery.dedupe(false_matches, progress=partial(progress, title="Searching"))
    for one in found if not out else ():
        if as_json:
            emit(one.to_dict())
        else:
            say("{subject} ({eye} eye) is {other_subject} ({other_eye} eye): score {score:.1f}".format(**one.to_dict()))
    (complain if as_json else say)(
        f"{len(found)} pairs of eyes, of which {false_matches:g} or fewer are expected to be strangers."
    )


@upkeep.command()
def calibrate(
    place: GalleryPlace,
    sources: Annotated[
        list[str] | None, Argument(metavar="[SOURCE]...", help="Probes like yours. Default: the gallery's own crops.")
    ] = None,
    searches: Annotated[int, Option(help="How many of the gallery's own eyes to search for.")] = defaults.SEARCHES,
    as_json: Json = False,
) -> None:
    """Measure how often strangers match, and from now on keep to what was measured."""
    from irisray.gallery import Gallery

    with Gallery(place) as gallery:
        results = gallery.calibrate(sources or None, searches=searches, progress=partial(progress, title="Searching"))
    for name, reason in results[0].unusable.items():
        complain(f"{name}: unusable: {reason}")
    for result in results:
        for name, subject in result.suspects.items():
            complain(f"{name} is too like {subject!r} to be a stranger: put its label right, and calibrate again")
        if as_json:
            emit(result.to_dict())
            continue
        say(f"{result.searches} {result.spectrum.upper()} probes met {result.templates} templates, less their own.")
        for rate in result.rates:
            say(
                "  FPIR {fpir:g}: {matches} matched. The threshold is now set for {set_at:.2g} ({basis}).".format(
                    **rate
                )
            )
    finish(int(bool(results[0].unusable)), 2)


@upkeep.command()
def audit(
    place: AnyPlace,
    subject: Annotated[str | None, Option(help="Only what concerns this subject, even a deleted one.")] = None,
    as_json: Json = False,
) -> None:
    """Print who searched, enrolled, deleted and copied, oldest first."""
    with opened(place) as gallery:
        for line in gallery.audit(subject):
            if as_json:
                emit(line.to_dict())
            else:
                say(f"{line.time} {line.actor} {line.action}: {line.outcome} {line.mark or ''}".rstrip())
