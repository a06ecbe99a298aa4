"""The limits that an eye's quality must keep to in each spectrum, and what to tell whoever took the photo."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from irisray.errors import PoorQuality, SettingsError
from irisray.eye.photo import SPECTRA, Spectrum
from irisray.eye.quality import Quality

Gates = Mapping[str, Mapping[str, Any]]  # By spectrum and measure: the least value, or the least and the most.


class Gate(NamedTuple):
    meaning: str
    advice: str
    nir: float = 0  # The least value by default.
    vis: float = 0


# The first that fails is the one reported, so causes come before their effects.
GATES = {
    "iris_radius": Gate("the iris is too small", "come closer or zoom in", 35, 35),
    "margin_adequacy": Gate("the iris is too near the edge", "centre the eye"),
    "usable_area": Gate("too little of the iris is in sight", "open the eye wide, and take off glasses", 25, 25),
    "grey_scale_utilisation": Gate("the exposure is poor", "light the eye evenly"),
    "sharpness": Gate("the photo is blurred", "focus on the iris and hold still", 1.5, 1.5),
    "detail": Gate("no eye found, or its iris shows no texture", "focus on the iris and add light", 0.25, 0.35),
    "structure": Gate("no eye found, or its iris shows only noise", "focus on the iris and add light", 5, 5),
    "certainty": Gate("the iris's boundaries are unclear", "add light, and keep the photo in colour if it is VIS"),
    "iris_pupil_contrast": Gate("the pupil hardly shows", "add light from the side"),
    "iris_sclera_contrast": Gate("the iris's edge hardly shows", "light the eye evenly"),
    "pupil_dilation": Gate("the pupil is too narrow or too wide", "let the eye settle in ordinary light"),
    "pupil_circularity": Gate("the pupil is not round", "look straight at the camera"),
    "concentricity": Gate("the pupil is off centre", "look straight at the camera"),
    "score": Gate("the overall quality is low", "take a sharp, well-lit photo of a wide-open eye"),
}


def enforce(quality: Quality, spectrum: Spectrum, changed: Gates) -> None:
    """Raise `PoorQuality` for the first measure that is out of its limits. `changed` replaces the defaults."""
    for name, gate in GATES.items():
        least, most = _limits(changed.get(spectrum, {}).get(name, getattr(gate, spectrum)))
        if name in quality and not least <= (value := quality[name]) <= most:
            limit = f"at most {most:g}" if value > most else f"at least {least:g}"
            raise PoorQuality(
                f"{gate.meaning}: {name} is {value:.3g}, and must be {limit} in {spectrum.upper()}; {gate.advice}"
            )


def check_gates(gates: Gates) -> None:
    for spectrum, limits in gates.items():
        if spectrum not in SPECTRA or not isinstance(limits, Mapping):
            raise SettingsError(
                f"gates go in a table for each spectrum, {' or '.join(SPECTRA)}, not under {spectrum!r}"
            )
        for name, limit in limits.items():
            if name not in GATES:
                raise SettingsError(f"unknown gate {name!r}: choose from {', '.join(GATES)}")
            bounds = _limits(limit)
            if len(bounds) != 2 or not all(type(one) in (int, float) for one in bounds) or not bounds[0] <= bounds[1]:
                raise SettingsError(f"gate {name!r} must be a least value or [least, most], not {limit!r}")


def _limits(limit: Any) -> tuple[float, ...]:
    return tuple(limit) if isinstance(limit, list | tuple) else (limit, math.inf)
