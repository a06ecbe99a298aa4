"""The public sets' folder layouts, which say whose eye each image shows."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

from irisray.data.records import Record, clean_label
from irisray.eye.photo import Spectrum

SUBJECT, EYE = r"(?P<subject>\d{3})", r"(?P<eye>L|R)"
BAND = r"(?P<spectrum>NIR|VIS|VW)"
SHOT = r"[^/]*?(?P<shot>\d+)\D*"  # The last number in a file's name.


@dataclass(frozen=True)
class Layout:
    """`pattern` matches the end of an image's path, without its suffix, in any letter case."""

    name: str  # Goes before each subject's number, so that two sets' people are never taken for each other.
    pattern: str
    spectrum: Spectrum | None = None
    unwrapped: bool = False

    def label(self, record: Record, path: Path) -> Record | None:
        if not (match := re.search(f"/{self.pattern}$", path.with_suffix("").as_posix(), re.IGNORECASE)):
            return None
        parts = match.groupdict()
        eye = clean_label("eye", parts.get("eye", "unknown"))
        spectrum: Spectrum = self.spectrum or ("nir" if parts["spectrum"].upper() == "NIR" else "vis")
        # These rigs take both spectra through one lens at one instant.
        capture = f"{eye}-{int(parts['shot'])}" if "shot" in parts else None
        subject = f"{self.name}-{parts['subject']}"
        return replace(record, subject=subject, eye=eye, spectrum=spectrum, capture=capture, unwrapped=self.unwrapped)


LAYOUTS = (
    Layout("polyu", rf"PolyU_Cross_Norm_Unenhanced/{SUBJECT}/{EYE}/{BAND}/{SHOT}", unwrapped=True),
    Layout("polyu", rf"{SUBJECT}/{EYE}/{BAND}/\d{{3}}_[LR]_(?:NIR|VIS)_(?P<shot>\d+)"),
    Layout("cross-eyed", rf"(?P<eye>L|R|left|right)/{SUBJECT}/{BAND}/{SHOT}"),
    Layout("utiris", rf"RGB Images/\d{{3}}/IMG_{SUBJECT}_{EYE}_\d+", "vis"),
    Layout("utiris", rf"Infrared Images/\d{{3}}/\d{{3}}_[LR]/Img_{SUBJECT}_{EYE}_\d+", "nir"),
    Layout("casia-v1", rf"{SUBJECT}/\d/(?P=subject)_\d_\d+", "nir"),
    Layout("casia-interval", rf"{SUBJECT}/{EYE}/S1(?P=subject)[LR]\d\d", "nir"),
    Layout("casia-thousand", rf"{SUBJECT}/{EYE}/S5(?P=subject)[LR]\d\d", "nir"),
    Layout("iitd", rf"{SUBJECT}/\d\d_{EYE}", "nir"),
    Layout("mmu", r"(?P<subject>\d+)/(?P<eye>left|right)/[^/]+[lr]\d+", "nir"),
    Layout("upol", rf"{SUBJECT}{EYE}_\d+", "vis"),
)


def recognise(records: list[Record]) -> list[Record]:
    """Label a folder's images if most of them follow known layouts. The others stay without labels."""

    def labelled(record: Record) -> Record:
        path = Path(record.name).absolute()
        return next(filter(None, (layout.label(record, path) for layout in LAYOUTS)), record)

    known = [labelled(record) for record in records]
    kinds = Counter(record.unwrapped for record in known if record.subject)
    if 2 * kinds.total() <= len(records):
        return records
    # PolyU's strips were made from its photos. With both, each capture would count twice.
    return [record for record in known if not (record.unwrapped and kinds[False])]
