"""Named ways to score all pairs, for `score` and `evaluate`."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field

import numpy as np

from irisray.errors import SettingsError
from irisray.eye.strip import Strip
from irisray.eye.texture import texture_of
from irisray.kernels import elastic
from irisray.matching.model import Model
from irisray.matching.templates import Freedom, TurnedCode, make_code


@dataclass(frozen=True)
class Matcher(ABC):
    model: Model
    freedom: Freedom = field(default_factory=Freedom)

    @abstractmethod
    def encode(self, strip: Strip) -> np.ndarray:
        """All that is needed of an image, as a probe or as a reference."""

    def enrol(self, features: np.ndarray) -> np.ndarray:
        """Stacked features, made ready to be the references of many probes."""
        return features

    @abstractmethod
    def compare(self, probes: np.ndarray, references: np.ndarray) -> np.ndarray:
        """(probes, references) scores, from stacked features and from `enrol`. Higher is more alike."""


class ElasticMatcher(Matcher):
    """The score that `identify` decides on."""

    def encode(self, strip: Strip) -> np.ndarray:
        return make_code(strip, self.model.settings)

    def compare(self, probes: np.ndarray, references: np.ndarray) -> np.ndarray:
        return np.stack([TurnedCode(elastic.unpack(code), self.freedom).scores(references) for code in probes])


class EmbeddingMatcher(Matcher):
    """The cosine between cpGAN embeddings at their best rotation, which the shortlist ranks by."""

    def encode(self, strip: Strip) -> np.ndarray:
        views = self.freedom.views(texture_of(strip, self.model.settings.texture))
        return self.model.rings(views, strip.spectrum).astype(np.float16)

    def enrol(self, features: np.ndarray) -> np.ndarray:
        return self.model.embeddings(features[:, 0], reach=0)[:, 0]

    def compare(self, probes: np.ndarray, references: np.ndarray) -> np.ndarray:
        queries = self.model.embeddings(np.concatenate(list(probes)), self.freedom.positions)
        cosines = queries.reshape(-1, references.shape[1]) @ references.T
        return np.asarray(cosines.reshape(len(probes), -1, len(references)).max(axis=1))


MATCHERS: dict[str, type[Matcher]] = {"default": ElasticMatcher, "cpgan": EmbeddingMatcher}


def find_matcher(name: str) -> type[Matcher]:
    if name not in MATCHERS:
        raise SettingsError(f"unknown matcher {name!r}: choose from {', '.join(MATCHERS)}")
    return MATCHERS[name]
