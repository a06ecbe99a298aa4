"""Named ways to score all pairs, for `score` and `evaluate`."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field

import numpy as np

from irisray.errors import SettingsError
from irisray.eye.enhance import enhanced
from irisray.eye.strip import COLUMNS, Strip
from irisray.gabor import iris_code
from irisray.gan.settings import SCENARIOS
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
        views = self.freedom.views(self.model.settings.plane_of(strip))
        return self.model.rings(views, strip.spectrum).astype(np.float16)

    def enrol(self, features: np.ndarray) -> np.ndarray:
        return self.model.embeddings(features[:, 0], reach=0)[:, 0]

    def compare(self, probes: np.ndarray, references: np.ndarray) -> np.ndarray:
        queries = self.model.embeddings(np.concatenate(list(probes)), self.freedom.positions)
        cosines = queries.reshape(-1, references.shape[1]) @ references.T
        return np.asarray(cosines.reshape(len(probes), -1, len(references)).max(axis=1))


@dataclass(frozen=True)
class CodeMatcher(Matcher):
    """An OSIRIS-style code of the enhanced strip. With a scenario, its source spectrum is translated first."""

    scenario: str | None = None

    def encode(self, strip: Strip) -> np.ndarray:
        translated = self.scenario and SCENARIOS[self.scenario][0].spectrum == strip.spectrum
        plane = self.model.translate(strip, str(self.scenario)) if translated else enhanced(strip)
        return np.stack(list(map(iris_code.iris_code, self.freedom.views(plane), self.freedom.views(strip.mask))))

    def enrol(self, features: np.ndarray) -> np.ndarray:
        return iris_code.at_points(features[:, 0], np.zeros(1, int))[:, 0]

    def compare(self, probes: np.ndarray, references: np.ndarray) -> np.ndarray:
        reach = self.freedom.reach * COLUMNS // elastic.COLUMNS
        turned = iris_code.at_points(probes, np.arange(-reach, reach + 1)).reshape(len(probes), -1, references.shape[1])
        return np.stack([iris_code.agreement(one, references).max(axis=0) for one in turned])


MATCHERS: dict[str, type[Matcher]] = {"default": ElasticMatcher, "cpgan": EmbeddingMatcher, "iris-code": CodeMatcher}
TRANSLATING = {"cgan": None} | {f"cgan-{scenario}": scenario for scenario in SCENARIOS}


def make_matcher(name: str, model: Model, freedom: Freedom) -> Matcher:
    if name in TRANSLATING:
        return CodeMatcher(model, freedom, model.find_scenario(TRANSLATING[name]))
    if name not in MATCHERS:
        raise SettingsError(f"unknown matcher {name!r}: choose from {', '.join([*MATCHERS, *TRANSLATING])}")
    return MATCHERS[name](model, freedom)
