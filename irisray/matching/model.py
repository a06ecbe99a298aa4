"""A model: one folder with `model.json` and `weights.safetensors`, and never a pickle."""

import hashlib
import json
import os
from dataclasses import asdict, dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import safetensors.numpy

from irisray.errors import ModelError
from irisray.eye.photo import Spectrum
from irisray.eye.texture import TextureSettings
from irisray.gan.settings import NetworkSettings
from irisray.settings import updated

if TYPE_CHECKING:
    from torch import nn

FORMAT = 1
SHIPPED = Path(__file__).parent / "default_model"
FILES = ("model.json", "weights.safetensors")


@dataclass(frozen=True)
class ModelSettings:
    """Everything but the weights that decides what a template holds."""

    texture: TextureSettings = field(default_factory=TextureSettings)
    dead_zone: float = 0.5  # Texture weaker than this share of the local contrast is coded as zero.
    network: NetworkSettings = field(default_factory=NetworkSettings)


@dataclass(frozen=True, eq=False)
class Model:
    """`arrays` holds `generators.*`, `discriminators.*` and `cohort`, the codes of some simulated strangers."""

    settings: ModelSettings
    arrays: dict[str, np.ndarray]
    history: list[dict[str, Any]]  # How and on whom it was trained, oldest run first.

    @classmethod
    def from_files(cls, description: bytes, weights: bytes, name: str) -> "Model":
        try:
            about = json.loads(description)
            version, checksum, settings, history = (about[key] for key in ("format", "sha256", "settings", "history"))
        except (ValueError, KeyError, TypeError) as error:
            raise ModelError(f"{name}: {FILES[0]} is damaged ({error!r}); restore it from a copy") from None
        if version != FORMAT:
            raise ModelError(f"{name}: this irisray reads model format {FORMAT}, not {version}; upgrade irisray")
        if hashlib.sha256(weights).hexdigest() != checksum:
            raise ModelError(f"{name}: {FILES[1]} was altered or cut off; restore it from a copy, or reinstall")
        return cls(updated(ModelSettings(), settings), safetensors.numpy.load(weights), history)

    def to_files(self) -> tuple[bytes, bytes]:
        weights = safetensors.numpy.save({name: np.ascontiguousarray(array) for name, array in self.arrays.items()})
        checksum = hashlib.sha256(weights).hexdigest()
        about = {"format": FORMAT, "sha256": checksum, "settings": asdict(self.settings), "history": self.history}
        return (json.dumps(about, indent=2) + "\n").encode(), weights

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in zip(FILES, self.to_files(), strict=True):
            (folder / name).write_bytes(content)

    @cached_property
    def fingerprint(self) -> str:
        """Equal for two models only if their templates can be compared."""
        digest = hashlib.sha256(json.dumps(asdict(self.settings), sort_keys=True).encode())
        for _, array in sorted(self.part("generators").items()):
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

    @cached_property
    def _generators(self) -> "nn.ModuleDict":
        # Importing torch takes longer than most commands' work, and only an index needs it.
        from irisray.gan.networks import make_generators

        generators = make_generators(self.settings.network)
        self.restore("generators", generators)
        return generators.eval()


ModelLike = Model | str | os.PathLike[str] | None


def load_model(model: ModelLike = None) -> Model:
    """The model in a folder, or by default the one that ships with irisray."""
    if isinstance(model, Model):
        return model
    return _shipped() if model is None else _read(Path(model))


@cache
def _shipped() -> Model:
    return _read(SHIPPED)


def _read(folder: Path) -> Model:
    try:
        description, weights = ((folder / name).read_bytes() for name in FILES)
    except OSError as error:
        raise ModelError(f"{folder} is not a model, which is a folder with {' and '.join(FILES)}: {error}") from None
    return Model.from_files(description, weights, str(folder))
