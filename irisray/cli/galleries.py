"""Commands that work on a gallery."""

from collections import Counter
from collections.abc import Iterable
from typing import Annotated

from typer import Option

from irisray import defaults
from irisray.cli.opening import opened
from irisray.cli.options import (
    AnyPlace,
    Gates,
    JobFolder,
    Json,
    MaxRotation,
    Mirror,
    ModelFolder,
    OnRay,
    Segmenter,
    Sources,
    Spectrum,
)
from irisray.cli.output import complain, emit, finish, finish_job, progress, say
from irisray.results import Enrolment, Identification


def enroll(
    place: AnyPlace,
    sources: Sources,
    subject: Annotated[str | None, Option(help="Whose the images are, if no manifest says.")] = None,
    eye: Annotated[str | None, Option(help="left or right, if no manifest says.")] = None,
    spectrum: Spectrum = None,
    as_json: Json = False,
    model: ModelFolder = None,
    segmenter: Segmenter = None,
    gates: Gates = None,
    check: Annotated[bool, Option(help="For one person: refuse an eye that is someone else's.")] = True,
    on_ray: OnRay = False,
    out: JobFolder = None,
) -> None:
    """Create or extend a gallery. Running it again adds nothing twice."""
    from irisray.data.sources import collect

    records = collect(sources, subject, eye, spectrum)
    if on_ray or out:
        from irisray.cluster.galleries import Opening, enroll_job

        results = enroll_job(Opening(place, model, segmenter, gates), records, out)
        finish_job(*report_enrolments(results, as_json))
    with opened(place, model, segmenter, gates) as gallery:
        finish(*report_enrolments(progress(gallery.enroll_each(records, check), len(records), "Enrolling"), as_json))


def identify(
    place: AnyPlace,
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
    together: Annotated[bool, Option("--together", help="The images are one person's: give one answer.")] = False,
    on_ray: OnRay = False,
    out: JobFolder = None,
) -> None:
    """Say whose eye each image shows."""
    from irisray.data.sources import collect
    from irisray.interface import SearchSettings, probes_in
    from irisray.matching.freedom import Freedom

    settings = SearchSettings(fpir, top, exact, shortlist, Freedom(max_rotation, mirror))
    people, unusable = probes_in(collect(sources, spectrum=spectrum), together), 0
    if on_ray or out:
        from irisray.cluster.galleries import Opening, identify_job

        decisions: Counter[str] = Counter()
        for answer in identify_job(Opening(place, model, gates=gates), people, settings, out):
            decisions[answer["decision"]] += 1
            if not out:
                emit(answer)
        if out:
            say(f"Wrote {decisions['match']} matches among {len(people)} answers into {out}.")
        finish_job(decisions["unusable"], len(people))
    with opened(place, model, gates=gates) as gallery:
        for result in progress(gallery.identify_each(people, settings), len(people), "Searching"):
            unusable += 2 if result.decision == "unusable" else bool(result.unusable)
            if as_json:
                emit(result.to_dict())
            else:
                _describe(result, others=top != defaults.TOP)
    finish(unusable, 2 * len(people))  # A person with some usable images counts as half done.


def report_enrolments(results: Iterable[Enrolment], as_json: bool) -> tuple[int, int]:
    """Returns how many were unusable, and of how many."""
    counts: Counter[str] = Counter()
    assumed: Counter[str | None] = Counter()
    people: set[str] = set()
    for result in results:
        counts[result.status] += 1
        assumed[result.spectrum] += bool(result.spectrum_assumed)
        if result.status == "enrolled" and len(people) < 2:
            people.add(result.subject)
        if as_json:
            emit(result.to_dict())
        elif result.reason:
            complain(f"{result.path}: unusable: {result.reason}")
    if not as_json:
        notes = "".join(f" Took {count} for {name} by their colour." for name, count in (+assumed).items())
        tally = f"{counts['enrolled']} enrolled, {counts['already_enrolled']} already there"
        say(f"{tally}, {counts['unusable']} unusable.{notes}")
        if len(people) > 1:
            say("To find people who are enrolled twice, run `irisray gallery dedupe`.")
    return counts["unusable"], counts.total()


def _describe(result: Identification, others: bool) -> None:
    if result.decision == "unusable":
        say(f"{result.probe}: unusable: {result.reason}")
        return
    for name, reason in result.unusable.items():
        complain(f"{name}: unusable: {reason}")
    assumed = f", taken for {result.spectrum}" if result.spectrum_assumed else ""
    risk = f"threshold {result.threshold:.2f} for an FPIR of {result.fpir:g}{assumed}"
    if result.decision == "match":
        best = result.candidates[0]
        say(f"{result.probe}: match: {best.subject}, {best.eye} eye, score {best.score:.2f} ({risk})")
    else:
        say(f"{result.probe}: no match: {result.reason} ({risk})")
    for rank, candidate in enumerate(result.candidates if others else (), 1):
        say(f"  {rank}. {candidate.subject}, {candidate.eye} eye, score {candidate.score:.2f}")
