"""Write simulated people to a folder: photos, ground truth and manifests."""

import csv
import math
from itertools import product
from pathlib import Path
from typing import Any

from irisray.data.simulator.anatomy import RESERVED_SEED, make_eye
from irisray.data.simulator.camera import take_photo
from irisray.errors import SettingsError
from irisray.eye.photo import SPECTRA
from irisray.eye.pictures import encode
from irisray.parallel import in_order
from irisray.results import Progress, unwatched

SIDES = ("left", "right")
MANIFEST = ("path", "subject", "eye", "spectrum", "fold")
MARKER = ".simulated"


def write_people(out: Path, people: int, seed: int = 0, shots: int = 2, progress: Progress = unwatched) -> int:
    """`shots` photos of both eyes of each person, in both spectra. Returns how many were written."""
    if people < 1 or shots < 1 or not 0 <= seed < RESERVED_SEED:
        raise SettingsError(f"people and shots must be at least 1, and seed from 0 to {RESERVED_SEED - 1}")
    if out.exists() and any(out.iterdir()) and not (out / MARKER).exists():
        raise SettingsError(f"{out} already holds other files: choose a new or empty folder")
    for folder in (*SPECTRA, "masks"):
        (out / folder).mkdir(parents=True, exist_ok=True)
    (out / MARKER).touch()

    def write_eye(which: tuple[int, ...]) -> list[dict[str, Any]]:
        person, side = which
        eye, subject, rows = make_eye(seed, person, side), f"sim{seed}-{person:05}", []
        for spectrum, shot in product(SPECTRA, range(shots)):
            photo, name = take_photo(eye, spectrum, shot), f"{subject}_{SIDES[side]}_{spectrum}_{shot}.png"
            (out / spectrum / name).write_bytes(encode(photo.pixels))
            (out / "masks" / name).write_bytes(encode(photo.mask))
            row = dict(zip(MANIFEST, (f"{spectrum}/{name}", subject, SIDES[side], spectrum, person % 2), strict=True))
            truth = {
                f"{part}_{axis}": getattr(getattr(photo, part), axis) for part in ("pupil", "iris") for axis in "xyr"
            }
            truth |= {"rotation": math.degrees(photo.rotation), "melanin": eye.melanin}
            rows.append(row | {"mask": f"masks/{name}"} | {key: round(value, 3) for key, value in truth.items()})
        return rows

    rows = [row for rows in progress(in_order(write_eye, product(range(people), range(2))), 2 * people) for row in rows]
    for name in (*SPECTRA, "all", "truth"):
        with (out / f"{name}.csv").open("w", newline="") as file:
            writer = csv.DictWriter(
                file, list(rows[0]) if name == "truth" else MANIFEST, extrasaction="ignore", lineterminator="\n"
            )
            writer.writeheader()
            writer.writerows(row for row in rows if name not in SPECTRA or row["spectrum"] == name)
    return len(rows)
