"""A model: one folder with `model.json` and `weights.safetensors`, and never a pickle."""

import hashlib
import json
import os
import threading
from collections.abc import Callable, Collection, Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cache, cached_property, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numpy as np
import safetensors.numpy

from irisray.errors import ModelError, SettingsError
from irisray.eye.enhance import enhanced
from irisray.eye.gates import Gates, check_gates
from irisray.eye.learned.refine import refine
from irisray.eye.learned.segment import EyeFinder
from irisray.eye.outline import Segmenter
from irisray.eye.photo import SPECTRA, Spectrum
from irisray.eye.reader import Reader
from irisray.eye.strip import Strip, reduced
from irisray.eye.texture import TextureSettings, texture_of
from irisray.gabor.settings import GABOR_SCORES, GaborSettings
from irisray.gan.settings import SCENARIOS, NetworkSettings, TranslatorSettings, check_scenario
from irisray.kernels.devices import accelerator
from irisray.locations import Location, S3Path, locate, write
from irisray.matching.fusion import Fusion
from irisray.settings import read_toml, updated

if TYPE_CHECKING:
    from torch import nn

FORMAT = 3
SEGMENTERS = ("learned", "hough")
SHIPPED = Path(__file__).parent / "default_model"
FILES = ("model.json", "weights.safetensors")
Built = TypeVar("Built")
_BUILDING = threading.Lock()


@dataclass(frozen=True)
class ModelSettings:
    """Everything but the weights that decides what a template holds."""

    segmenter: str = "learned"
    texture: TextureSettings = field(default_factory=TextureSettings)
    dead_zone: float = 0.5  # Texture weaker than this share of the local contrast is coded as zero.
    network: NetworkSettings = field(default_factory=NetworkSettings)

    def __post_init__(self) -> None:
        if self.segmenter not in SEGMENTERS:
            raise SettingsError(f"unknown segmenter {self.segmenter!r}: choose from {', '.join(SEGMENTERS)}")

    def plane_of(self, strip: Strip, texture: np.ndarray | None = None) -> np.ndarray:
        """What the cpGAN looks at: the paper's sees the enhanced strip. Give the `texture` if it is at hand."""
        if self.network.backbone == "resnet18":
            return enhanced(strip)
        return texture_of(strip, self.texture) if texture is None else texture

    def squashed(self, planes: np.ndarray) -> np.ndarray:
        """Between -1 and 1, so that no highlight can dominate."""
        return planes if self.network.backbone == "resnet18" else np.tanh(planes)


def _once(build: Callable[["Model"], Built]) -> Callable[["Model"], Built]:
    @wraps(build)
    def built(model: "Model") -> Built:
        with _BUILDING:
            if build.__name__ not in model._built:
                model._built[build.__name__] = build(model)
        return cast(Built, model._built[build.__name__])

    return built


@dataclass(frozen=True, eq=False)
class Model:
    """`arrays` holds `segmenter.*`, `generators.*`, `discriminators.*`, `cgan-*.*` and the templates of a `cohort`."""

    settings: ModelSettings
    arrays: dict[str, np.ndarray]
    history: list[dict[str, Any]]  # How and on whom it was trained, oldest run first.
    gates: Gates = field(default_factory=dict)  # The quality limits that differ from the defaults.
    gabor: GaborSettings = field(default_factory=GaborSettings)
    fusions: Mapping[str, Fusion] = field(default_factory=dict)  # By matcher.
    # The networks, as each is first needed. Models that differ only in their gates share them.
    _built: dict[str, Any] = field(default_factory=dict, init=False, repr=False)

    def __post_init__(self) -> None:
        check_gates(self.gates)

    @classmethod
    def from_files(cls, description: bytes, weights: bytes, name: str) -> "Model":
        try:
            about = json.loads(description)
            version, checksum, settings, history = (about[key] for key in ("format", "sha256", "settings", "history"))
        except (ValueError, KeyError, TypeError) as error:
            raise ModelError(f"{name}: {FILES[0]} is damaged ({error!r}); restore it from a copy") from None
        if version != FORMAT:
            raise ModelError(
                f"{name}: this irisray reads model format {FORMAT}, not {version}; use the irisray that made it"
            )
        if hashlib.sha256(weights).hexdigest() != checksum:
            raise ModelError(f"{name}: {FILES[1]} was altered or cut off; restore it from a copy, or reinstall")
        arrays = safetensors.numpy.load(weights)
        fusions = {
            name: Fusion(tuple(own.pop("scores")), arrays.pop(f"{name}.bounds"), arrays.pop(f"{name}.table"), own)
            for name, own in about["fusions"].items()
        }
        gabor = updated(GaborSettings(), about["gabor"])
        return cls(updated(ModelSettings(), settings), arrays, history, about["gates"], gabor, fusions)

    def to_files(self) -> tuple[bytes, bytes]:
        fusions = sorted(self.fusions.items())
        tables = {f"{name}.{part}": getattr(one, part) for name, one in fusions for part in ("bounds", "table")}
        arrays = self.arrays | tables
        weights = safetensors.numpy.save({name: np.asarray(array, order="C") for name, array in arrays.items()})
        about = {
            "format": FORMAT,
            "sha256": hashlib.sha256(weights).hexdigest(),
            "settings": asdict(self.settings),
            "gates": self.gates,
            "gabor": asdict(self.gabor),
            "fusions": {name: {"scores": one.scores, **one.record} for name, one in fusions},
            "history": self.history,
        }
        return (json.dumps(about, indent=2) + "\n").encode(), weights

    def save(self, folder: Location) -> None:
        for name, content in zip(FILES, self.to_files(), strict=True):
            write(folder / name, content)

    @cached_property
    def fingerprint(self) -> str:
        """Equal for two models only if their templates can be compared."""
        digest = hashlib.sha256(json.dumps(asdict(self.settings), sort_keys=True).encode())
        if "default" in self.fusions and set(self.fusions["default"].scores) & set(GABOR_SCORES):
            digest.update(json.dumps(asdict(self.gabor)).encode())
        for part in ("segmenter", "generators") if self.settings.segmenter == "learned" else ("generators",):
            for _, array in sorted(self.part(part).items()):
                digest.update(array.tobytes())
        return digest.hexdigest()[:16]

    @cached_property
    def checksum(self) -> str:
        """Changes with anything in the model."""
        return hashlib.sha256(self.to_files()[0]).hexdigest()[:16]

    def scores_as(self, other: "Model") -> bool:
        """Whether the two default matchers, given equal templates, give equal scores."""
        own, theirs = self.fusions["default"], other.fusions["default"]
        return own.scores == theirs.scores and all(
            np.array_equal(*(getattr(one, part) for one in (own, theirs))) for part in ("bounds", "table")
        )

    def people_seen(self, parts: Collection[str] | None = None) -> set[str]:
        """The subjects that these parts were fitted to, or by default any part that is in use."""
        runs = [*self.history, *({"part": "fusion", **fusion.record} for fusion in self.fusions.values())]
        used = (run for run in runs if run["part"] != "segmenter" or self.settings.segmenter == "learned")
        return {one for run in used if not parts or run["part"] in parts for one in run["data"].get("subjects", ())}

    def part(self, name: str) -> dict[str, np.ndarray]:
        """The arrays under one prefix."""
        return {key.removeprefix(f"{name}."): array for key, array in self.arrays.items() if key.startswith(f"{name}.")}

    def restore(self, name: str, networks: "nn.Module") -> None:
        """Load one part's weights into networks of its shape."""
        import torch

        try:
            networks.load_state_dict({key: torch.tensor(array) for key, array in self.part(name).items()})
        except RuntimeError:
            raise ModelError(f"the model's {name} has other sizes than these settings give") from None

    def rings(self, planes: np.ndarray, spectrum: Spectrum) -> np.ndarray:
        """The encoder's output for a batch of `plane_of`, from which the embedding at any rotation can be read."""
        import torch

        with torch.inference_mode():
            inputs = torch.from_numpy(self.settings.squashed(planes))[:, None].to(accelerator())
            return np.asarray(self._generators()[spectrum].encode(inputs)[-1].cpu().contiguous().numpy())

    def find_scenario(self, scenario: str | None) -> str:
        """By default, the cGAN's scenario that was trained last."""
        trained = [run["scenario"] for run in self.history if run["part"] == "cgan"]
        check_scenario(scenario := scenario or (trained or ["1"])[-1])
        if scenario not in trained:
            raise ModelError(f"the model has no cGAN for scenario {scenario}: `irisray train cgan` makes one")
        return scenario

    def translate(self, strip: Strip, scenario: str) -> np.ndarray:
        """What the cGAN makes of a strip of the scenario's first spectrum, in the form that `enhanced` gives."""
        import torch

        plane = reduced(enhanced(strip)) if SCENARIOS[scenario][0].low else enhanced(strip)
        with torch.inference_mode():
            return np.asarray(
                self._translators()[scenario](torch.from_numpy(plane)[None, None])[0, 0].numpy() * strip.mask
            )

    def embeddings(self, rings: np.ndarray, reach: int) -> np.ndarray:
        """At each turn within `reach` positions: (batch, turns, dimensions)."""
        import torch

        generator = self._generators()["nir"]  # Either would do: this step has no weights.
        return np.asarray(generator.embeddings(torch.tensor(rings, dtype=torch.float32), reach).numpy())

    @property
    def reader(self) -> Reader:
        return Reader(self._segmenter, self.gates)

    def with_gates(self, gates: "GatesLike") -> "Model":
        """With these limits, or those in a TOML file, in place of its own for the same measures."""
        if gates is None:
            return self
        check_gates(changes := gates if isinstance(gates, Mapping) else read_toml(Path(gates)))
        model = replace(self, gates={one: {**self.gates.get(one, {}), **changes.get(one, {})} for one in SPECTRA})
        object.__setattr__(model, "_built", self._built)
        return model

    @_once
    def _segmenter(self) -> Segmenter:
        if self.settings.segmenter == "hough":
            from irisray.eye.classical.segment import find_eyes

            return Segmenter(find_eyes)
        from irisray.eye.learned.networks import for_inference, make_networks

        self.restore("segmenter", networks := make_networks())
        return Segmenter(EyeFinder(for_inference(networks["locator"]), for_inference(networks["tracer"])), refine)

    @_once
    def _generators(self) -> Any:
        from irisray.gan.cpgan import make_generators

        generators = make_generators(self.settings.network)
        self.restore("generators", generators)
        return generators.to(accelerator()).eval()

    @_once
    def _translators(self) -> dict[str, Any]:
        from irisray.gan.cgan import make_translators

        sizes = {run["scenario"]: run["translator"] for run in self.history if run["part"] == "cgan"}
        networks = {one: make_translators(one, updated(TranslatorSettings(), sizes[one])).eval() for one in sizes}
        for scenario, network in networks.items():
            self.restore(f"cgan-{scenario}", network)
        return networks


ModelLike = Model | S3Path | str | os.PathLike[str] | None
GatesLike = Gates | str | os.PathLike[str] | None


def load_model(model: ModelLike = None, segmenter: str | None = None, gates: GatesLike = None) -> Model:
    """The model in a folder, or by default the one that ships with irisray, perhaps with another segmenter or gates."""
    if not isinstance(model, Model):
        model = _shipped() if model is None else _read(locate(model))
    if segmenter not in (None, model.settings.segmenter):
        model = replace(model, settings=updated(model.settings, {"segmenter": segmenter}))
    return model.with_gates(gates)


@cache
def _shipped() -> Model:
    return _read(SHIPPED)


def _read(folder: Location) -> Model:
    try:
        description, weights = ((folder / name).read_bytes() for name in FILES)
    except OSError as error:
        raise ModelError(f"{folder} is not a model, which is a folder with {' and '.join(FILES)}: {error}") from None
    return Model.from_files(description, weights, str(folder))
