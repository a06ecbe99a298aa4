"""Named ways to score a probe against templates: some features, and the fusion of their scores."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from irisray.errors import ModelError, SettingsError
from irisray.eye.strip import COLUMNS, ROWS, Strip
from irisray.gan.settings import SCENARIOS
from irisray.matching.features import Elastic, Embedding, Feature, Fields, Gabor, Grain, IrisCode
from irisray.matching.freedom import Freedom
from irisray.matching.fusion import FUSED, Fusion
from irisray.matching.model import Model
from irisray.parallel import batches, in_order

Encoded = dict[str, np.ndarray]  # One image's features by name, each for all of its views.
FUSIBLE = (Elastic, Embedding, Gabor)
SINGLE = {"elastic": "elastic", "cpgan": "cpgan", "gabor-energy": "energy", "gabor-phase": "phase"}
TRANSLATING = {"cgan": None} | {f"cgan-{scenario}": scenario for scenario in SCENARIOS}
USUAL = Freedom()
BATCH = 32  # Images that are encoded, enrolled or compared together.
AT_ONCE = 4096  # Templates. What a comparison needs beside them stays small, however many there are.


@dataclass(frozen=True, eq=False)
class Matcher:
    model: Model
    features: tuple[Feature, ...]
    fusion: Fusion
    freedom: Freedom = USUAL

    def encode(self, strip: Strip) -> Encoded:
        return self.encode_all([strip])[0]

    def encode_all(self, strips: Sequence[Strip], grains: list[Grain] | None = None) -> list[Encoded]:
        """The networks take them as one batch. Give each view's grain if they are at hand."""
        views = [view for strip in strips for view in self.freedom.views(strip)]
        if grains is None:
            grains = [Grain.of(view, self.model) for view in views if any(one.needs_grain for one in self.features)]
        fields = {feature.name: feature.encode(views, grains) for feature in self.features}
        fields |= {"trust": np.stack([one.trust for one in grains])} if grains else {}
        return [
            dict(zip(fields, own, strict=True))
            for own in zip(*(np.split(one, len(strips)) for one in fields.values()), strict=True)
        ]

    def enrol(self, references: Sequence[Encoded]) -> np.ndarray:
        """Their templates, as a structured array."""
        parts = []
        for start in range(0, len(references), BATCH):
            encoded = self.stacked(references[start : start + BATCH], views=1)
            fields = {name: part for feature in self.features for name, part in feature.enrol(encoded).items()}
            layout = np.dtype([(name, part.dtype, part.shape[1:]) for name, part in fields.items()], align=True)
            parts.append(templates := np.zeros(len(references[start : start + BATCH]), layout))
            for name, part in fields.items():
                templates[name] = part
        return joined(parts)

    def stacked(self, images: Sequence[Encoded], views: int | None = None) -> Fields:
        names = {name for one in self.features for name in (one.name, "trust")[: 1 + one.needs_grain]}
        return {name: np.concatenate([one[name][:views] for one in images]) for name in names}

    def templates_of(self, strips: Iterable[Strip]) -> np.ndarray:
        return joined(list(in_order(lambda some: self.enrol(self.encode_all(some)), batches(strips, BATCH))))

    def probe(self, strip: Strip) -> "Probes":
        return Probes(self, [self.encode(strip)])

    def compare(self, probes: Sequence[Strip], references: Sequence[Strip]) -> np.ndarray:
        """(probes, references, scores) before they are fused."""
        templates = self.templates_of(references)

        def rows(start: int) -> np.ndarray:
            return Probes(self, self.encode_all(probes[start : start + BATCH])).evidence(templates)

        return np.concatenate(list(in_order(rows, range(0, len(probes), BATCH))))

    @cached_property
    def layout(self) -> np.dtype:
        """Of a template."""
        blank = Strip(np.zeros((ROWS, COLUMNS), np.float32), np.ones((ROWS, COLUMNS), bool), "nir")
        return self.enrol([self.encode(blank)]).dtype

    @property
    def cohort(self) -> np.ndarray:
        """Templates of the model's simulated strangers, which only the default matcher has."""
        return cohort_of(self.model, self.layout)


class Probes:
    """Some images, ready to be compared with many templates."""

    def __init__(self, matcher: Matcher, encoded: Sequence[Encoded]) -> None:
        self.matcher, self._count = matcher, len(encoded)
        stacked = matcher.stacked(encoded)
        self.turned = {feature.name: feature.turned(stacked, matcher.freedom) for feature in matcher.features}

    def evidence(self, templates: np.ndarray) -> np.ndarray:
        """(probes, templates, scores) for the fusion, each from its best view."""
        wanted = self.matcher.fusion.scores
        evidence = np.empty((self._count, len(templates), len(wanted)), np.float32)
        for feature in self.matcher.features:
            for start in range(0, len(templates) if set(feature.scores) & set(wanted) else 0, AT_ONCE):
                some = slice(start, start + AT_ONCE)
                views = feature.compare(self.turned[feature.name], templates[some])
                best = views.reshape(self._count, -1, *views.shape[1:]).max(axis=1)
                for place, name in enumerate(feature.scores):
                    if name in wanted:
                        evidence[:, some, wanted.index(name)] = best[..., place]
        return evidence

    def scores(self, templates: np.ndarray) -> np.ndarray:
        """(probes, templates). Higher is more alike."""
        return self.matcher.fusion(self.evidence(templates))


def joined(parts: Sequence[np.ndarray]) -> np.ndarray:
    """Arrays of templates as one. numpy's own would copy them field by field, and drop their padding."""
    return np.concatenate([part.view(f"V{part.itemsize}") for part in parts]).view(parts[0].dtype)


def bytes_of(templates: np.ndarray) -> list[bytes]:
    return [row.tobytes() for row in templates.view(np.uint8).reshape(len(templates), -1)]


def cohort_of(model: Model, layout: np.dtype) -> np.ndarray:
    return model.arrays["cohort"].reshape(-1).view(layout)


def sound(templates: np.ndarray) -> bool:
    """Whether the default matcher could have made them. Others might match everyone."""
    lengths = np.linalg.norm(templates["embedding"] * templates["scale"][:, None].astype(float), axis=1)
    fractions = np.r_[templates["trust"].ravel(), templates["scale"], lengths / 1.05]
    finite = all(np.isfinite(templates[name]).all() for name in templates.dtype.names or ())
    return finite and bool(((fractions >= 0) & (fractions <= 1)).all())


def make_matcher(name: str, model: Model, freedom: Freedom = USUAL) -> Matcher:
    if name in TRANSLATING or name == "iris-code":
        scenario = model.find_scenario(TRANSLATING[name]) if name in TRANSLATING else None
        return Matcher(model, (IrisCode(model, scenario),), Fusion.plain(IrisCode.scores), freedom)
    if name in SINGLE:
        return matcher_of(model, Fusion.plain((SINGLE[name],)), freedom)
    if name not in FUSED:
        names = ", ".join([*FUSED, *SINGLE, "iris-code", *TRANSLATING])
        raise SettingsError(f"unknown matcher {name!r}: choose from {names}")
    if name not in model.fusions:
        raise ModelError(f"the model has no fusion for {name}: `irisray train fusion` makes one")
    # A gallery's templates serve its index too, and any other fusion of these two.
    return matcher_of(model, model.fusions[name], freedom, also=("elastic", "cpgan") if name == "default" else ())


def matcher_of(model: Model, fusion: Fusion, freedom: Freedom = USUAL, also: tuple[str, ...] = ()) -> Matcher:
    features = tuple(kind(model) for kind in FUSIBLE if set(kind.scores) & {*fusion.scores, *also})
    return Matcher(model, features, fusion, freedom)
