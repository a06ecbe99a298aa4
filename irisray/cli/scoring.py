"""Commands that score all pairs."""

from functools import partial
from typing import Annotated

from typer import Argument, Option, Typer

from irisray import defaults
from irisray.cli.options import Eyes, Gates, Json, MaxRotation, Mirror, ModelFolder, OnRay, Protocol, Segmenter, Sources
from irisray.cli.output import complain, emit, finish, finish_job, progress, say

MATCHERS = "default, elastic, cpgan, gabor-svr, gabor-energy, gabor-phase, iris-code, cgan, or cgan-1, -2a, -2b or -3."
cache = Typer(help="See or clear the encoded images that evaluate keeps.", no_args_is_help=True)


def score(
    probes: Annotated[str, Argument(help="An image, a folder or a manifest.")],
    references: Annotated[str, Argument(help="An image, a folder or a manifest.")],
    out: Annotated[str, Option(help="A .csv or .parquet file.")],
    matcher: Annotated[str, Option(help=MATCHERS)] = "default",
    model: ModelFolder = None,
    segmenter: Segmenter = None,
    gates: Gates = None,
    max_rotation: MaxRotation = defaults.ROTATION,
    mirror: Mirror = False,
    on_ray: OnRay = False,
) -> None:
    """Score every probe against every reference. Higher is more alike."""
    from irisray.data.sources import collect
    from irisray.locations import locate
    from irisray.matching.freedom import Freedom
    from irisray.matching.model import load_model
    from irisray.matching.pairs import score_all
    from irisray.matching.samples import Encoder
    from irisray.matching.score_files import check_score_file, write_scores

    encoder = Encoder(load_model(model, segmenter, gates), (matcher,), Freedom(max_rotation, mirror))
    rows, columns = collect(probes), collect(references)
    pairs = len(rows) * len(columns)
    if on_ray:
        from irisray.cluster.jobs import score_job

        score_job(rows, columns, encoder, locate(out))
        say(f"Wrote {pairs} pairs into {out}.")
        return
    check_score_file(locate(out), inputs=(locate(probes), locate(references)))
    scores, refusals = score_all(rows, columns, encoder, partial(progress, title="Encoding"))
    for name, reason in refusals.items():
        complain(f"{name}: unusable: {reason}")
    names = [row.name for row in rows], [column.name for column in columns]
    scored = write_scores(locate(out), *names, progress(scores, len(rows), "Scoring"))
    say(f"Scored {scored} of {pairs} pairs into {out}.")
    finish(pairs - scored, pairs)


def evaluate(
    sources: Sources,
    out: Annotated[str, Option(help="The folder for metrics.json and report.html.")],
    protocol: Protocol = "default",
    fold: Annotated[list[str] | None, Option(help="Test only this fold's people. Can be repeated.")] = None,
    matcher: Annotated[list[str] | None, Option(help="As for score. Repeat it to compare several.")] = None,
    model: Annotated[list[str] | None, Option(help="A model's folder. Give one for each --fold to pool them.")] = None,
    resolution: Annotated[list[str] | None, Option(help="hr-hr, lr-hr, hr-lr or lr-lr (probe first), or all.")] = None,
    eyes: Eyes = None,
    segmenter: Segmenter = None,
    gates: Gates = None,
    export: Annotated[bool, Option("--export", help="Also write the scores for bob and pyeer.")] = False,
    use_cache: Annotated[bool, Option("--cache/--no-cache", help="Keep encoded images for the next run.")] = True,
    on_ray: OnRay = False,
) -> None:
    """Measure error rates on labelled images, and write a report."""
    from irisray.evaluation.plan import plan_evaluation
    from irisray.evaluation.report import HEADLINES, spell
    from irisray.evaluation.run import evaluate_here
    from irisray.locations import locate

    plan = plan_evaluation(
        sources, protocol, fold or (), matcher or (), model or (), resolution or (), eyes, segmenter, gates
    )
    if on_ray:
        from irisray.cluster.jobs import evaluate_job

        results = evaluate_job(plan, locate(out), export)
    else:
        results = evaluate_here(plan, locate(out), use_cache, export, partial(progress, title="Evaluating"))
    for refusal in results["unusable"]:
        complain("{path}: unusable: {reason}".format(**refusal))
    say("{compared}, {genuine_pairs:,} genuine and {impostor_pairs:,} impostor pairs. Data: {data}.".format(**results))
    say("Protocol {protocol}: {protocol_about} Eyes used: {eyes_used}.".format(**results))
    if results["tested_people_in_training"]:
        say("The model was trained on {tested_people_in_training} of the {people} people tested.".format(**results))
    for name, measures in results["matchers"].items():
        say(f"{name}: " + "; ".join(f"{title}: {spell(key, measures[key])}" for key, title in HEADLINES.items()))
    say(f"{len(results['misfiled'])} images seem misfiled. See {locate(out) / 'report.html'}")
    finish_job(len(results["unusable"]), results["images"])


@cache.command()
def info(as_json: Json = False) -> None:
    """Say where the cache is, and how much it holds."""
    from irisray.evaluation.cache import cache_folder, cache_size

    images, size = cache_size()
    if as_json:
        emit({"folder": str(cache_folder()), "images": images, "bytes": size})
    else:
        say(f"{cache_folder()} holds the templates of {images} images, in {size / 1e6:.1f} MB.")


@cache.command()
def clear() -> None:
    """Delete everything in the cache."""
    from irisray.evaluation.cache import cache_folder, clear_cache

    clear_cache()
    say(f"Cleared {cache_folder()}.")
