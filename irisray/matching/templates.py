"""From a strip to what is stored and what is searched with."""

import math
from dataclasses import dataclass

import numpy as np

from irisray import defaults
from irisray.errors import SettingsError
from irisray.eye.strip import Strip
from irisray.eye.texture import texture_of
from irisray.gan.settings import POSITIONS
from irisray.kernels import elastic
from irisray.matching.model import Model, ModelSettings


@dataclass(frozen=True)
class Freedom:
    """How a probe may differ from its mate: a turn, in degrees each way, and perhaps a mirror image."""

    max_rotation: float = defaults.ROTATION
    mirror: bool = False

    def __post_init__(self) -> None:
        if not defaults.ROTATION <= self.max_rotation <= 180:
            raise SettingsError(
                f"max_rotation must be from {defaults.ROTATION:g} to 180 degrees, not {self.max_rotation}"
            )

    @property
    def reach(self) -> int:
        """In a code's columns."""
        return math.ceil(self.max_rotation / 360 * elastic.COLUMNS)

    @property
    def positions(self) -> int:
        """The same in an embedding's positions."""
        return self.reach * POSITIONS // elastic.COLUMNS

    def views(self, plane: np.ndarray) -> np.ndarray:
        """A mirror swaps left and right, which takes each angle to 180 degrees less it."""
        mirrored = [np.roll(plane[:, ::-1], plane.shape[1] // 2 + 1, axis=1)] if self.mirror else []
        return np.stack([plane, *mirrored])


@dataclass(frozen=True)
class Template:
    """What a gallery keeps of an image: the code for the elastic comparison, and the embedding for the index."""

    code: np.ndarray
    embedding: np.ndarray


class TurnedCode:
    """A code's values at every shift, ready to be compared with many codes."""

    def __init__(self, values: np.ndarray, freedom: Freedom = Freedom()) -> None:
        self._reach = freedom.reach
        self._tables = [elastic.shift_table(view, self._reach) for view in freedom.views(values)]

    def scores(self, codes: np.ndarray, threads: int = 1) -> np.ndarray:
        """Higher is more alike."""
        return np.max([elastic.compare(table, self._reach, codes, threads)[0] for table in self._tables], axis=0)

    def turn_to(self, code: np.ndarray) -> int:
        """By how many columns it must turn to line up with one code."""
        return int(elastic.compare(self._tables[0], self._reach, code[None])[1][0])


class Probe(TurnedCode):
    """A strip made ready for a search: its turned code, and its embeddings when an index asks for them."""

    def __init__(self, strip: Strip, model: Model, freedom: Freedom = Freedom()) -> None:
        self._texture = texture_of(strip, model.settings.texture)
        self._model, self._strip, self._freedom = model, strip, freedom
        super().__init__(_ternary(self._texture, model.settings), freedom)

    def queries(self) -> np.ndarray:
        """The embedding at each rotation."""
        plane = self._model.settings.plane_of(self._strip, self._texture)
        rings = self._model.rings(self._freedom.views(plane), self._strip.spectrum)
        return np.concatenate(list(self._model.embeddings(rings, self._freedom.positions)))


def make_code(strip: Strip, settings: ModelSettings) -> np.ndarray:
    """The code alone, which needs no network."""
    return elastic.pack(_ternary(texture_of(strip, settings.texture), settings))


def make_template(strip: Strip, model: Model) -> Template:
    texture = texture_of(strip, model.settings.texture)
    rings = model.rings(model.settings.plane_of(strip, texture)[None], strip.spectrum)
    embedding = model.embeddings(rings, reach=0)[0, 0]
    return Template(elastic.pack(_ternary(texture, model.settings)), embedding.astype(np.float16))


def _ternary(texture: np.ndarray, settings: ModelSettings) -> np.ndarray:
    return (texture > settings.dead_zone).view(np.int8) - (texture < -settings.dead_zone).view(np.int8)
