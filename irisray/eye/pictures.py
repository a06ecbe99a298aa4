"""Pictures that show what the segmenter found."""

import base64
import io

import cv2
import numpy as np
from PIL import Image

from irisray.eye.geometry import turn
from irisray.eye.outline import MOST_COVER, Outline
from irisray.eye.reader import Eye
from irisray.eye.strip import COLUMNS, Strip

CIRCLE_COLOUR, MASK_COLOUR = (60, 230, 90), (40, 70, 160)
COVER_COLOURS = ((255, 200, 40), (40, 200, 255), (255, 60, 200))  # Lids, lashes and reflections.


def draw_eye(eye: Eye) -> np.ndarray:
    """In RGB: the crop with its boundaries and what hides them, above the strip with its mask."""
    above = [_draw_outline(eye.crop, eye.crop_outline)] if eye.crop_outline else []
    return np.vstack([*above, _draw_strip(eye.strip)])


def _draw_outline(crop: np.ndarray, outline: Outline) -> np.ndarray:
    scale = COLUMNS / crop.shape[1]
    picture = cv2.resize(_rgb(crop), (COLUMNS, round(len(crop) * scale)), interpolation=cv2.INTER_CUBIC)
    outline = outline.moved(scale)
    y, x = np.indices(picture.shape[:2], np.float32)
    cover = (outline.hidden((x, y)) > MOST_COVER) & (
        np.hypot(x - outline.iris.x, y - outline.iris.y) < 1.1 * outline.iris.r
    )[..., None]
    for plane, colour in enumerate(COVER_COLOURS):
        hidden = cover[..., plane] & ~cover[..., :plane].any(axis=2)
        picture[hidden] = 0.75 * picture[hidden] + 0.25 * np.array(colour)
    for circle in (outline.pupil, outline.iris):
        points = (np.stack(circle.points(turn(90)), axis=1) * 16).astype(np.int32)
        cv2.polylines(picture, [points], True, CIRCLE_COLOUR, 2, cv2.LINE_AA, 4)
    return picture


def _draw_strip(strip: Strip) -> np.ndarray:
    """The strip in RGB at full contrast, tinted blue where it is masked."""
    seen = strip.pixels[strip.mask]
    picture = _rgb((128 + 45 * (strip.pixels - seen.mean()) / seen.std()).clip(0, 255).astype(np.uint8))
    picture[~strip.mask] = picture[~strip.mask] // 3 + MASK_COLOUR
    return picture


def encode(picture: np.ndarray, kind: str = "PNG") -> bytes:
    """A grey or RGB picture as a file's content."""
    file = io.BytesIO()
    Image.fromarray(picture).save(file, kind, compress_level=1, quality=85)
    return file.getvalue()


def data_url(content: bytes, kind: str = "png") -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def _rgb(picture: np.ndarray) -> np.ndarray:
    return picture if picture.ndim == 3 else cv2.cvtColor(picture, cv2.COLOR_GRAY2RGB)
