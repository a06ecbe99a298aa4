"""The perceptual loss: how far apart two pictures are at VGG-16's ReLU3-3."""

from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn
from torch.nn import functional

from irisray.errors import TrainingError
from irisray.gan.layers import channels_last

BLOCKS = ((3, 64, 64), (64, 128, 128), (128, 256, 256, 256))
MEAN, DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # Of the photos that it was trained on.


class Perception(nn.Module):
    """Layers are numbered as torchvision numbers them. Nothing here is trained."""

    def __init__(self, weights: dict[str, np.ndarray] | None = None) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for widths in BLOCKS:
            for inputs, outputs in pairwise(widths):
                layers += [nn.Conv2d(inputs, outputs, 3, padding=1), nn.ReLU(inplace=True)]
            layers.append(nn.MaxPool2d(2))
        self.features = nn.Sequential(*layers[:-1])
        if weights:
            self.restore(weights)
        channels_last(self.requires_grad_(False))

    def restore(self, weights: dict[str, np.ndarray]) -> None:
        self.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})

    def forward(self, pictures: Tensor) -> Tensor:
        """Of grey (batch, 1, rows, columns) pictures from -1 to 1."""
        mean, deviation = (pictures.new_tensor(values)[:, None, None] for values in (MEAN, DEVIATION))
        return self.features(((pictures + 1) / 2 - mean) / deviation)

    def loss(self, made: Tensor, real: Tensor) -> Tensor:
        """The GAN paper's equation 16."""
        return functional.l1_loss(self(made), self(real))


def load_vgg(place: str) -> dict[str, np.ndarray]:
    """The first three blocks, from a safetensors file, or from a repository of that name on Hugging Face."""
    from huggingface_hub import hf_hub_download

    network = Perception()
    try:
        file = place if Path(place).suffix == ".safetensors" else hf_hub_download(place, "model.safetensors")
        with safe_open(file, "np") as stored:
            weights = {name: stored.get_tensor(name) for name in network.state_dict()}
        network.restore(weights)
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        raise TrainingError(
            f"can't load VGG-16 from {place}: set `vgg` to its .safetensors file, or `perceptual_weight` to 0 ({error})"
        ) from None
    return weights
