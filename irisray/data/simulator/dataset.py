"""Write simulated people to a folder: photos, ground truth and manifests."""

import csv
import math
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from irisray.data.simulator.anatomy import RESERVED_SEED, Anatomy, make_eye
from irisray.data.simulator.camera import SimulatedPhoto, take_photo, take_strip
from irisray.errors import SettingsError
from irisray.eye.photo import SPECTRA
from irisray.parallel import in_order
from irisray.results import Progress, unwatched

SIDES = ("left", "right")
MANIFEST = ("path", "subject", "eye", "spectrum", "fold")
MARKER = ".simulated"
PATHS = {
    "plain": "{spectrum}/{subject}_{eye}_{spectrum}_{shot}.png",
    "polyu": "PolyU_Cross_Session_1/PolyU_Cross_Iris/{N:03}/{E}/{S}/{N:03}_{E}_{S}_{n}.tiff",
    "polyu-strips": "PolyU_Cross_Norm_Unenhanced/{N:03}/{E}/{S}/{N:03}_{E}_{S}_{n}.png",
}


def write_people(
    out: Path, people: int, seed: int = 0, shots: int = 2, layout: str = "plain", progress: Progress = unwatched
) -> int:
    """`shots` images of both eyes of each person, in both spectra. Returns how many were written."""
    if people < 1 or shots < 1 or not 0 <= seed < RESERVED_SEED:
        raise SettingsError(f"people and shots must be at least 1, and seed from 0 to {RESERVED_SEED - 1}")
    if layout not in PATHS or (layout != "plain" and people > 999):
        raise SettingsError(f"layout must be one of {', '.join(PATHS)}, and PolyU's names stop at 999 people")
    recipe = f"people={people} seed={seed} shots={shots} layout={layout}\n"
    if out.exists() and any(out.iterdir()) and not ((out / MARKER).exists() and (out / MARKER).read_text() == recipe):
        raise SettingsError(f"{out} already holds other files: choose a new or empty folder")
    out.mkdir(parents=True, exist_ok=True)
    (out / MARKER).write_text(recipe)

    def save(path: str, pixels: np.ndarray) -> None:
        (out / path).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(out / path, compress_level=1)

    def write_eye(which: tuple[int, ...]) -> list[dict[str, Any]]:
        person, side = which
        eye, rows = make_eye(seed, person, side), []
        for spectrum, shot in product(SPECTRA, range(shots)):
            row: dict[str, Any] = {"subject": f"sim{seed}-{person:05}", "eye": SIDES[side], "spectrum": spectrum}
            path = PATHS[layout].format(**row, shot=shot, N=person + 1, E="LR"[side], S=spectrum.upper(), n=shot + 1)
            row = {"path": path, **row, "fold": person % 2}
            if layout == "polyu-strips":
                save(path, np.rint(take_strip(eye, spectrum, shot).pixels).astype(np.uint8))
            else:
                photo = take_photo(eye, spectrum, shot)
                save(path, photo.pixels)
                if layout == "plain":
                    row |= {"mask": f"masks/{Path(path).name}", **_truth(photo, eye)}
                    save(row["mask"], photo.mask)
            rows.append(row)
        return rows

    rows = [row for rows in progress(in_order(write_eye, product(range(people), range(2))), 2 * people) for row in rows]
    if layout == "plain":
        for name in (*SPECTRA, "all", "truth"):
            chosen = [row for row in rows if name not in SPECTRA or row["spectrum"] == name]
            _write_table(out / f"{name}.csv", list(rows[0]) if name == "truth" else MANIFEST, chosen)
    return len(rows)


def _truth(photo: SimulatedPhoto, eye: Anatomy) -> dict[str, float]:
    truth = {f"{part}_{axis}": getattr(getattr(photo, part), axis) for part in ("pupil", "iris") for axis in "xyr"}
    truth |= {"rotation": math.degrees(photo.rotation), "melanin": eye.melanin}
    return {name: round(value, 3) for name, value in truth.items()}


def _write_table(path: Path, columns: Sequence[str], rows: list[dict[str, Any]]) -> None:
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, columns, extrasaction="ignore", lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
