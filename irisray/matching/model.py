"""A model: one folder with `model.json` and `weights.safetensors`, and never a pickle."""

import hashlib
import json
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import safetensors.numpy

from irisray.errors import ModelError, SettingsError
from irisray.eye.gates import Gates, check_gates
from irisray.eye.learned.refine import refine
from irisray.eye.learned.segment import EyeFinder
from irisray.eye.outline import Segmenter
from irisray.eye.photo import SPECTRA, Spectrum
from irisray.eye.reader import Reader
from irisray.eye.texture import TextureSettings
from irisray.gan.settings import NetworkSettings
from irisray.settings import read_toml, updated

if TYPE_CHECKING:
    from torch import nn

FORMAT = 2
SEGMENTERS = ("learned", "hough")
SHIPPED = Path(__file__).parent / "default_model"
FILES = ("model.json", "weights.safetensors")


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


@dataclass(frozen=True, eq=False)
class Model:
    """`arrays` holds `segmenter.*`, `generators.*`, `discriminators.*` and `cohort`: simulated strangers' codes."""

    settings: ModelSettings
    arrays: dict[str, np.ndarray]
    history: list[dict[str, Any]]  # How and on whom it was trained, oldest run first.
    gates: Gates = field(default_factory=dict)  # The quality limits that differ from the defaults.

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
        return cls(updated(ModelSettings(), settings), safetensors.numpy.load(weights), history, about.get("gates", {}))

    def to_files(self) -> tuple[bytes, bytes]:
        weights = safetensors.numpy.save({name: np.asarray(array, order="C") for name, array in self.arrays.items()})
        checksum = hashlib.sha256(weights).hexdigest()
        about = {"format": FORMAT, "sha256": checksum, "settings": asdict(self.settings), "gates": self.gates}
        return (json.dumps(about | {"history": self.history}, indent=2) + "\n").encode(), weights

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in zip(FILES, self.to_files(), strict=True):
            (folder / name).write_bytes(content)

    @cached_property
    def fingerprint(self) -> str:
        """Equal for two models only if their templates can be compared."""
        digest = hashlib.sha256(json.dumps(asdict(self.settings), sort_keys=True).encode())
        for part in ("segmenter", "generators") if self.settings.segmenter == "learned" else ("generators",):
            for _, array in sorted(self.part(part).items()):
                digest.update(array.tobytes())
        return digest.hexdigest()[:16]

    @property
    def cohort(self) -> np.ndarray:
        return self.arrays["cohort"]

    def part(self, name: str) -> dict[str, np.ndarray]:
        """The arrays under one prefix."""
        return {key.removeprefix(f"{name}."): array for key, array in self.arrays.items() if key.startswith(f"{name}.")}

    def restore(self, name: str, networks: "nn.Module") -> None:
        """Load one part's weights into networks of its shape."""
        import torch

        networks.load_state_dict({key: torch.tensor(array) for key, array in self.part(name).items()})

    def rings(self, textures: np.ndarray, spectrum: Spectrum) -> np.ndarray:
        """The encoder's output for a batch of textures, from which the embedding at any rotation can be read."""
        import torch

        generator: Any = self._generators[spectrum]
        with torch.inference_mode():
            return np.asarray(generator.encode(torch.from_numpy(textures))[0].contiguous().numpy())

    def embeddings(self, rings: np.ndarray, reach: int) -> np.ndarray:
        """At each turn within `reach` positions: (batch, turns, dimensions)."""
        import torch

        generator: Any = self._generators["nir"]  # Either would do: this step has no weights.
        return np.asarray(generator.embeddings(torch.tensor(rings, dtype=torch.float32), reach).numpy())

    @property
    def reader(self) -> Reader:
        return Reader(lambda: self._segmenter, self.gates)

    def with_gates(self, gates: "GatesLike") -> "Model":
        """With these limits, or those in a TOML file, in place of its own for the same measures."""
        if gates is None:
            return self
        check_gates(changes := gates if isinstance(gates, Mapping) else read_toml(Path(gates)))
        return replace(self, gates={one: {**self.gates.get(one, {}), **changes.get(one, {})} for one in SPECTRA})

    @cached_property
    def _segmenter(self) -> Segmenter:
        if self.settings.segmenter == "hough":
            from irisray.eye.classical.segment import find_eyes

            return Segmenter(find_eyes)
        from irisray.eye.learned.networks import for_inference, make_networks

        self.restore("segmenter", networks := make_networks())
        return Segmenter(EyeFinder(for_inference(networks["locator"]), for_inference(networks["tracer"])), refine)

    @cached_property
    def _generators(self) -> "nn.ModuleDict":
        from irisray.gan.networks import make_generators

        generators = make_generators(self.settings.network)
        self.restore("generators", generators)
        return generators.eval()


ModelLike = Model | str | os.PathLike[str] | None
GatesLike = Gates | str | os.PathLike[str] | None


def load_model(model: ModelLike = None, segmenter: str | None = None, gates: GatesLike = None) -> Model:
    """The model in a folder, or by default the one that ships with irisray, perhaps with another segmenter or gates."""
    if not isinstance(model, Model):
        model = _shipped() if model is None else _read(Path(model))
    if segmenter not in (None, model.settings.segmenter):
        model = replace(model, settings=updated(model.settings, {"segmenter": segmenter}))
    return model.with_gates(gates)


@cache
def _shipped() -> Model:
    return _read(SHIPPED)


def _read(folder: Path) -> Model:
    try:
        description, weights = ((folder / name).read_bytes() for name in FILES)
    except OSError as error:
        raise ModelError(f"{folder} is not a model, which is a folder with {' and '.join(FILES)}: {error}") from None
    return Model.from_files(description, weights, str(folder))
