"""Pictures with no eye, full of things that look a little like one."""

import cv2
import numpy as np

from irisray.data.simulator.fields import field
from irisray.data.simulator.scene import DARK_SKIN, PALE_SKIN


def clutter(side: int, rng: np.random.Generator, centred: bool = False) -> np.ndarray:
    """Three planes of blobs, ovals, lines and letters. With `centred`, an oval sits where an iris would."""
    uniform = rng.uniform

    def colour() -> list[float]:
        return (uniform(0, 1) ** 1.5 * 255 * np.exp(rng.normal(0, 0.25, 3))).tolist()

    def point() -> tuple[int, int]:
        return int(rng.integers(side)), int(rng.integers(side))

    skin = PALE_SKIN + rng.random() * (DARK_SKIN - PALE_SKIN)
    picture = np.full((side, side, 3), np.clip(skin if rng.random() < 0.5 else colour(), 0, 255), np.uint8)
    for _ in range(rng.choice([0, 2, 6, 20])):
        kind, size = rng.random(), 1 + int(rng.exponential(side / 10))
        if kind < 0.45:
            axes, width = (size, int(size * uniform(0.4, 1.1))), int(rng.choice([-1, -1, 1, 3]))
            cv2.ellipse(picture, point(), axes, uniform(0, 180), 0, 360, colour(), width, cv2.LINE_AA)
        elif kind < 0.7:
            cv2.line(picture, point(), point(), colour(), 1 + size // 3, cv2.LINE_AA)
        elif kind < 0.85:
            cv2.rectangle(picture, point(), point(), colour(), -1)
        else:
            text = "".join(rng.choice(list("Oo0@QeaG869 ."), 8))
            cv2.putText(picture, text, (point()[0] - side // 2, point()[1]), 0, size / 12, colour(), 1 + size // 8)
    if centred:
        axes = (side * uniform(0.25, 0.42, 2)).astype(int).tolist()
        cv2.ellipse(picture, (side // 2, side // 2), axes, uniform(0, 180), 0, 360, colour(), -1, cv2.LINE_AA)
    planes = np.stack(cv2.split(picture)).astype(np.float32)
    for _ in range(2):
        rows, columns = np.exp(uniform(1.5, 4.2) + rng.normal(0, 0.15, 2))
        blobs = np.tanh(field(rng, rows, columns, (side, side)) * uniform(0.3, 3))
        planes *= np.exp(blobs * (rng.exponential(0.3) * rng.normal(1, 0.25, (3, 1, 1))).astype(np.float32))
    return planes
