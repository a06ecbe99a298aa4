"""Each kind of evidence: how a strip is encoded, what a template keeps of it, and how the two are compared."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from irisray.eye.enhance import enhanced
from irisray.eye.strip import COLUMNS, Strip
from irisray.eye.texture import texture_of
from irisray.gabor import features as gabor
from irisray.gabor.iris_code import SPACING, iris_code
from irisray.gabor.settings import GABOR_SCORES
from irisray.gan.settings import POSITIONS, SCENARIOS
from irisray.kernels import elastic, hamming, warped
from irisray.kernels.devices import accelerator_for
from irisray.matching.freedom import Freedom
from irisray.matching.guards import Guard, guarded, trust_in
from irisray.matching.model import Model

Fields = dict[str, np.ndarray]  # Each has an image in every row.
ELASTIC_GUARD = Guard(usual=2.3, reach=1.35, by_area=False)
USUAL_COSINE = 3.7  # To be divided by the root of the dimensions.
EMBEDDING_PARTS = 2 * elastic.SECTORS


@dataclass(frozen=True)
class Grain:
    """What the elastic comparison and the cpGAN both begin from."""

    texture: np.ndarray
    values: np.ndarray  # The texture as -1, 0 or +1.
    trust: np.ndarray

    @classmethod
    def of(cls, strip: Strip, model: Model) -> "Grain":
        texture, dead_zone = texture_of(strip, model.settings.texture), model.settings.dead_zone
        values = (texture > dead_zone).view(np.int8) - (texture < -dead_zone).view(np.int8)
        return cls(texture, values, trust_in(values, strip.spectrum))


@dataclass(frozen=True)
class Feature(ABC):
    """Templates are a structured array with the fields that `enrol` gives."""

    scores: ClassVar[tuple[str, ...]]
    needs_grain: ClassVar[bool] = False
    model: Model

    @property
    def name(self) -> str:
        """Of its own field in what is encoded."""
        return self.scores[0]

    @abstractmethod
    def encode(self, strips: list[Strip], grains: list[Grain]) -> np.ndarray:
        """All that is needed of each image, as a probe or as a reference, but for the `trust` field."""

    @abstractmethod
    def enrol(self, encoded: Fields) -> Fields:
        """What a template keeps."""

    @abstractmethod
    def turned(self, encoded: Fields, freedom: Freedom) -> Any:
        """Probes, made ready for many references."""

    @abstractmethod
    def compare(self, probes: Any, templates: np.ndarray) -> np.ndarray:
        """(probes, templates, scores). Higher is more alike."""


class Elastic(Feature):
    """A code whose patches may each move a little."""

    scores, needs_grain = ("elastic",), True

    def encode(self, strips: list[Strip], grains: list[Grain]) -> np.ndarray:
        return elastic.pack(np.stack([one.values for one in grains]))

    def enrol(self, encoded: Fields) -> Fields:
        return {"code": encoded[self.name], "trust": encoded["trust"]}

    def turned(self, encoded: Fields, freedom: Freedom) -> tuple[list[np.ndarray], int, np.ndarray]:
        reach = freedom.reach(elastic.COLUMNS)
        return (
            [elastic.shift_table(elastic.unpack(code), reach) for code in encoded[self.name]],
            reach,
            encoded["trust"],
        )

    def compare(self, probes: Any, templates: np.ndarray) -> np.ndarray:
        (tables, reach, trust), codes = probes, np.ascontiguousarray(templates["code"])
        if device := accelerator_for(len(codes)):
            from irisray.kernels import tensor

            sectors = [tensor.elastic(table, reach, codes, device).T for table in tables]
        else:
            sectors = [elastic.compare(table, reach, codes)[0].T for table in tables]
        return guarded(np.stack(sectors, axis=1), trust, templates["trust"], ELASTIC_GUARD)[..., None]


@dataclass(frozen=True)
class Queries:
    """Probes' embeddings at each rotation."""

    vectors: np.ndarray  # (probes, turns, dimensions), of unit length.
    whole: np.ndarray  # The same as whole numbers, to be multiplied by each probe's scale.
    scales: np.ndarray
    parts: int  # Round the ring, each of which may turn on its own.
    trust: np.ndarray

    def shares(self, templates: np.ndarray) -> np.ndarray:
        """Of the cosines, with no guards: (parts, probes, templates)."""
        products = np.stack([warped.compare(one, templates["embedding"], self.parts) for one in self.whole], axis=1)
        return np.asarray(products * self.scales * templates["scale"])


class Embedding(Feature):
    """The warped cosine between cpGAN embeddings. Each number is rounded to a byte."""

    scores, needs_grain = ("cpgan",), True

    def encode(self, strips: list[Strip], grains: list[Grain]) -> np.ndarray:
        planes = np.stack(
            [self.model.settings.plane_of(*one) for one in zip(strips, (one.texture for one in grains), strict=True)]
        )
        spectra = np.array([strip.spectrum for strip in strips])
        rings: dict[int, np.ndarray] = {}
        for spectrum in set(spectra.tolist()):
            own = np.flatnonzero(spectra == spectrum)
            rings.update(zip(own.tolist(), self.model.rings(planes[own], spectrum), strict=True))
        return np.stack([rings[place] for place in range(len(strips))]).astype(np.float16)

    def enrol(self, encoded: Fields) -> Fields:
        whole, scales = _rounded(self.model.embeddings(encoded[self.name], reach=0)[:, 0])
        return {"embedding": whole.astype(np.int8), "scale": scales[:, 0], "trust": encoded["trust"]}

    def turned(self, encoded: Fields, freedom: Freedom) -> Queries:
        vectors = self.model.embeddings(encoded[self.name], freedom.reach(POSITIONS))
        whole, scales = _rounded(vectors.reshape(len(vectors), -1))
        network = self.model.settings.network
        parts = min(EMBEDDING_PARTS, network.dimensions // network.channels)
        return Queries(vectors, whole.reshape(vectors.shape), scales, parts, encoded["trust"])

    def compare(self, probes: Queries, templates: np.ndarray) -> np.ndarray:
        count = elastic.SECTORS if probes.parts >= elastic.SECTORS else 1
        sectors = np.array([sum(some) for some in np.split(probes.shares(templates), count)])
        guard = Guard(usual=USUAL_COSINE / probes.whole.shape[2] ** 0.5, reach=1.3, by_area=True)
        return guarded(sectors, probes.trust, templates["trust"], guard)[..., None]


def _rounded(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    scales = np.maximum(np.abs(vectors).max(axis=-1, keepdims=True), 1e-9) / np.float32(127)
    return np.rint(vectors / scales), scales


class Gabor(Feature):
    """The Gabor paper's block energy and phase. Its features at every turn are large, so a strip waits unfiltered."""

    scores = GABOR_SCORES

    @property
    def name(self) -> str:
        return "gabor"

    def encode(self, strips: list[Strip], grains: list[Grain]) -> np.ndarray:
        return np.stack([gabor.region_of(strip, self.model.gabor) for strip in strips])

    def enrol(self, encoded: Fields) -> Fields:
        blocks = gabor.Regions(encoded[self.name]).features(self.model.gabor).turned(0)
        return {name: part[:, 0] for name, part in blocks._asdict().items()}

    def turned(self, encoded: Fields, freedom: Freedom) -> tuple[gabor.Features, int]:
        return gabor.Regions(encoded[self.name]).features(self.model.gabor), freedom.reach(COLUMNS)

    def compare(self, probes: tuple[gabor.Features, int], templates: np.ndarray) -> np.ndarray:
        features, reach = probes
        return features.scores(gabor.Blocks(*(templates[name][:, None] for name in gabor.Blocks._fields)), reach)


@dataclass(frozen=True)
class IrisCode(Feature):
    """An OSIRIS-style code of the enhanced strip. With a scenario, its source spectrum is translated first."""

    scores = ("iris-code",)
    scenario: str | None = None

    @property
    def name(self) -> str:
        return f"cgan-{self.scenario}" if self.scenario else "iris-code"

    def encode(self, strips: list[Strip], grains: list[Grain]) -> np.ndarray:
        source = self.scenario and SCENARIOS[self.scenario][0].spectrum
        planes = (
            self.model.translate(one, str(self.scenario)) if one.spectrum == source else enhanced(one) for one in strips
        )
        return np.stack([iris_code(plane, strip.mask) for plane, strip in zip(planes, strips, strict=True)])

    def enrol(self, encoded: Fields) -> Fields:
        return {"bits": hamming.turned(encoded[self.name], SPACING, 0)[:, 0]}

    def turned(self, encoded: Fields, freedom: Freedom) -> np.ndarray:
        return hamming.turned(encoded[self.name], SPACING, freedom.reach(COLUMNS))

    def compare(self, probes: np.ndarray, templates: np.ndarray) -> np.ndarray:
        return hamming.agreement(probes, templates["bits"])[..., None]
