"""Protocols: which images may be trained on, and which are tested against which."""

import hashlib
import math
import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from irisray.data.manifest import read_table
from irisray.data.records import Record, clean_label
from irisray.errors import SettingsError, SourceError, UnusableImage
from irisray.eye.photo import infer_spectrum, load_photo
from irisray.parallel import in_order

# Whether the probe (VIS) and the reference (NIR) are at low resolution.
RESOLUTIONS = {"hr-hr": (False, False), "lr-hr": (True, False), "hr-lr": (False, True), "lr-lr": (True, True)}


@dataclass(frozen=True)
class Protocol:
    """Shots are counted for each eye and spectrum, in the natural order of their names."""

    about: str
    published: bool = True  # A paper's own, which keeps pairs that were captured at one instant.
    both_spectra: bool = False
    training_shots: int | None = None  # The first so many train, and the rest test.
    test_shots: int | None = None  # At most.
    shuffled: bool = False  # Shots are taken in a seeded random order.
    test_share: float | None = None  # The last so many of the people test, and the rest train.
    against_training: bool = False  # The references are the training images.
    later_mates_only: bool = False  # A genuine pair counts only if its reference is a later shot than its probe.
    strangers_only: bool = False  # A model that has seen any of the tested people is refused.


PROTOCOLS = {
    "default": Protocol("All pairs, except those captured at one instant.", published=False),
    "cross-set": Protocol(
        "All pairs, except those captured at one instant, with a model trained on other people.",
        published=False,
        strangers_only=True,
    ),
    "polyu": Protocol(
        "The GAN paper's own for PolyU: 10 shots of each eye train, and the next 5 of the same eyes test. "
        "The paper's pair counts imply 280 of the 418 eyes, and it doesn't say which.",
        both_spectra=True,
        training_shots=10,
        test_shots=5,
        later_mates_only=True,
    ),
    "cross-eyed": Protocol(
        "The GAN paper's own for Cross-Eyed: 5 shots of each eye train, and the next 3 of the same eyes test.",
        both_spectra=True,
        training_shots=5,
        test_shots=3,
    ),
    "wvu": Protocol(
        "The GAN paper's own for WVU: one shot of each eye of 30% of the people tests, and the other people train. "
        "The paper doesn't say which people; these are the last by name.",
        both_spectra=True,
        test_shots=1,
        test_share=0.3,
    ),
    "gabor-casia-v1": Protocol(
        "After the Gabor paper, which leaves this split open: the first visit's 3 shots of each eye train and are "
        "the references, and the rest of the same eyes test.",
        training_shots=3,
        against_training=True,
    ),
    "gabor-casia-v4": Protocol(
        "The Gabor paper's own for CASIA V4-Interval: 5 random shots of each eye train and are the references, "
        "and the rest of the same eyes test.",
        training_shots=5,
        shuffled=True,
        against_training=True,
    ),
    "gabor-jlubr": Protocol(
        "The Gabor paper's own for JLUBR: 25 random shots of each eye train and are the references, "
        "and 20 more of the same eyes test.",
        training_shots=25,
        test_shots=20,
        shuffled=True,
        against_training=True,
    ),
}


@dataclass(frozen=True)
class Split:
    """Every record has a subject, a spectrum and a fold. Each eye's records stand together, in shot order."""

    training: list[Record]
    test: list[Record]


def find_protocol(name: str) -> Protocol:
    if name not in PROTOCOLS:
        raise SettingsError(f"unknown protocol {name!r}: choose from {', '.join(PROTOCOLS)}")
    return PROTOCOLS[name]


def find_resolution(name: str) -> tuple[bool, bool]:
    if name not in RESOLUTIONS:
        raise SettingsError(f"unknown resolution {name!r}: choose from {', '.join(RESOLUTIONS)}")
    return RESOLUTIONS[name]


def split(records: list[Record], protocol: Protocol, eyes: Path | None = None) -> Split:
    """The one division that training and evaluation share. `eyes` is a table of the subjects and eyes to use."""
    records = _distinct(records)
    _check_eyes(records)
    folds = _folds(records)
    shots: dict[tuple[str, str, str | None], list[Record]] = defaultdict(list)
    for record in sorted(_with_spectra(_listed(records, eyes)), key=lambda one: (one.identity, natural(one.name))):
        shots[*record.identity, record.spectrum].append(replace(record, fold=folds[record.identity[0]]))
    if protocol.both_spectra and len({spectrum for *_, spectrum in shots}) < 2:
        raise SourceError("this protocol compares VIS with NIR, and the source has only one of them")
    people = sorted({subject for subject, *_ in shots}, key=natural)
    tested = set(people[-math.ceil(protocol.test_share * len(people)) :] if protocol.test_share else people)

    training, test = [], []
    for key, group in shots.items():
        if protocol.shuffled:
            group = [group[index] for index in np.random.default_rng(_number(repr(key))).permutation(len(group))]
        if protocol.training_shots:
            training += group[: protocol.training_shots]
        elif not (protocol.test_share and key[0] in tested):
            training += group
        if key[0] in tested:
            test += group[protocol.training_shots :][: protocol.test_shots]
    return Split(training, test)


def check_folds(records: list[Record], folds: Collection[str]) -> None:
    known = {record.fold for record in records}
    if unknown := sorted(set(folds) - known):
        raise SettingsError(f"no image is in fold {unknown[0]!r}: the folds are {', '.join(sorted(map(str, known)))}")


def natural(text: str) -> list[str | int]:
    """A sort key under which 2 comes before 10."""
    return [int(part) if index % 2 else part.lower() for index, part in enumerate(re.split(r"(\d+)", text))]


def _distinct(records: list[Record]) -> list[Record]:
    """Each file once, so that none is compared with itself."""
    firsts: dict[str | int, Record] = {}
    for record in records:
        if firsts.setdefault(record.place, record).labels != record.labels:
            raise SourceError(f"{record.name} is given twice, with different labels")
    return list(firsts.values())


def _check_eyes(records: list[Record]) -> None:
    """Without its eye, an image's pairs with the same person are neither genuine nor impostor."""
    sided = {record.subject for record in records if record.eye in ("left", "right")}
    for record in records:
        subject, eye = record.identity
        if record.eye is None or (eye == "unknown" and subject in sided):
            raise SourceError(
                f"{record.name} needs its eye: left or right, or unknown if {subject!r} has just one eye here"
            )


def _folds(records: list[Record]) -> dict[str, str]:
    """Each person's fold: the manifest's, or else 0 or 1 by their name alone, so that more data moves nobody."""
    given: dict[str, str] = {}
    for record in records:
        subject = record.identity[0]
        if record.fold is not None and given.setdefault(subject, record.fold) != record.fold:
            raise SourceError(f"{record.name} is in fold {record.fold}, but {subject!r} is also in {given[subject]}")
    others = {record.identity[0] for record in records} - set(given)
    return given | {subject: str(_number(subject) % 2) for subject in others}


def _number(text: str) -> int:
    return int.from_bytes(hashlib.sha256(text.encode(errors="replace")).digest()[:8])


def _listed(records: list[Record], eyes: Path | None) -> list[Record]:
    if eyes is None:
        return records
    wanted = {
        (clean_label("subject", row["subject"]) or "", clean_label("eye", row.get("eye")))
        for _, row in read_table(eyes, "subject")
    }
    present = {label for record in records for label in (record.identity, (record.subject, None))}
    if absent := sorted(wanted - present, key=str):
        raise SourceError(
            f"{eyes} lists {absent[0]}, which the source lacks; its subjects are like {records[0].subject!r}"
        )
    return [record for record in records if record.identity in wanted or (record.subject, None) in wanted]


def _with_spectra(records: list[Record]) -> list[Record]:
    """Infer the spectra that no label gives. An image that can't be read goes with the probes."""

    def inferred(record: Record) -> Record:
        try:
            return replace(record, spectrum=infer_spectrum(load_photo(record.image, record.part)))
        except UnusableImage:
            return record

    known = [record for record in records if record.spectrum]
    known += in_order(inferred, [record for record in records if not record.spectrum])
    visible = any(record.spectrum == "vis" for record in known)
    return [record if record.spectrum else replace(record, spectrum="vis" if visible else "nir") for record in known]
