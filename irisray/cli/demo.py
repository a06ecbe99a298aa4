"""The main job on simulated people, through the service, ending in a page."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

from irisray.cli.output import complain, progress, say
from irisray.client import Client
from irisray.data.records import Record
from irisray.data.simulator import make_eye, take_photo
from irisray.evaluation.pages import render_page
from irisray.eye.photo import Spectrum
from irisray.eye.pictures import encode
from irisray.gallery import Gallery
from irisray.matching.model import load_model
from irisray.parallel import in_order
from irisray.results import Identification
from irisray.service.server import serving

SEED = 2027
ENROLLED, SOUGHT, STRANGERS = 100, 12, 4


@dataclass(frozen=True)
class Search:
    """One VIS photo, whose it really is, and what the service said."""

    probe: Record
    enrolled: bool
    answer: Identification

    @property
    def found(self) -> str | None:
        return self.answer.candidates[0].subject if self.answer.decision == "match" else None

    @property
    def outcome(self) -> str:
        if self.found:
            return "found" if self.found == self.probe.subject else "wrong person"
        return "missed" if self.enrolled else "turned away"


def run_demo(out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    references = list(progress(in_order(lambda n: _photo(n, "nir"), range(ENROLLED)), ENROLLED, "Simulating"))
    searches = []
    with tempfile.TemporaryDirectory() as folder:
        with Gallery(folder) as gallery:
            list(progress(gallery.enroll_each(references), ENROLLED, "Enrolling"))
            say(f"Enrolled {gallery.info().subjects} simulated people in near-infrared.")
            token = gallery.create_token("demo", ["search"]).secret
        complain("Starting the service on Ray Serve...")
        with serving(folder) as address, Client(address, token) as client:
            for person in (*range(SOUGHT), *range(ENROLLED, ENROLLED + STRANGERS)):
                probe = _photo(person, "vis")
                searches.append(search := Search(probe, person < ENROLLED, client.identify(probe)[0]))
                who = probe.subject if search.enrolled else "a stranger"
                say(f"Visible-light photo of {who}: {search.found or 'no match'} ({search.outcome})")

    outcomes = [search.outcome for search in searches]
    summary = (
        f"Found {outcomes.count('found')} of {SOUGHT} enrolled people and turned away {outcomes.count('turned away')} "
        f"of {STRANGERS} strangers, with {outcomes.count('wrong person')} wrong matches."
    )
    enrolments = {record.subject: record for record in references}
    page = render_page(
        "demo.html", lambda _: load_model().reader, summary=summary, searches=searches, enrolments=enrolments
    )
    (out / "report.html").write_text(page, "utf-8")
    say(summary)
    say(f"See the pictures in {out / 'report.html'}")


def _photo(person: int, spectrum: Spectrum) -> Record:
    pixels = take_photo(make_eye(SEED, person, 0), spectrum, 0).pixels
    return Record(f"{person}_{spectrum}.png", encode(pixels), f"person-{person:03}", "left", spectrum)
