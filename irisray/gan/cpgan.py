"""The cpGAN: a U-Net and a patch discriminator for each spectrum."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from irisray.eye.photo import SPECTRA
from irisray.gan.layers import Residual, RingConv, channels_last, normed, same_size
from irisray.gan.settings import POSITIONS, SLOPE, NetworkSettings

Stages = tuple[list[nn.Module], list[nn.Module]]


class UNet(nn.Module):
    """Its bottleneck is a ring of vectors, which keeps each feature's place round the iris, or else their mean."""

    def __init__(self, settings: NetworkSettings) -> None:
        super().__init__()
        self.settings, width = settings, settings.width
        stages, deepest, rows = (_resnet18, 8, 4) if settings.backbone == "resnet18" else (_narrow, 2, 8)
        self.down, self.up = map(nn.ModuleList, stages(width))
        self.narrow = RingConv(deepest * width, settings.channels, (rows, 1 if settings.pooled else 8), bias=False)
        # All eyes' means are much alike. Unless what they share is taken off, their unit vectors start out as one.
        self.centre = nn.BatchNorm2d(settings.channels, affine=False) if settings.pooled else nn.Identity()
        self.widen = nn.ConvTranspose2d(settings.channels, width, (rows, 1))

    def encode(self, inputs: Tensor) -> list[Tensor]:
        """(batch, 1, rows, columns) to the skip connections, and last the (batch, channels, 1, positions) ring."""
        layers = [inputs]
        for stage in self.down:
            layers.append(stage(layers[-1]))
        if self.settings.pooled:
            return [*layers[1:], self.centre(self.narrow(layers[-1].mean(dim=3, keepdim=True)))]
        ring = self.narrow(layers[-1])
        return [*layers[1:], ring - ring.mean(dim=3, keepdim=True)]

    def decode(self, layers: list[Tensor]) -> Tensor:
        """Rebuild the inputs."""
        *skips, ring = layers
        rising = self.widen(ring / (ring.square().mean(dim=(1, 3), keepdim=True) + 1e-12).sqrt())
        for stage, skip in zip(self.up, reversed(skips), strict=True):
            rising = stage(torch.cat([rising.expand(-1, -1, -1, skip.shape[3]), skip], dim=1))
        return torch.tanh(rising)

    def embeddings(self, ring: Tensor, reach: int) -> Tensor:
        """Unit vectors for each turn of up to `reach` positions either way, or one if pooled: (batch, turns, size)."""
        vectors = ring[:, :, 0].transpose(1, 2).float()
        if not self.settings.pooled:
            turns = torch.arange(-reach, reach + 1, device=ring.device)
            places = (torch.arange(0, POSITIONS, self.settings.stride, device=ring.device) - turns[:, None]) % POSITIONS
            vectors = vectors.index_select(1, places.flatten()).reshape(len(ring), len(turns), -1)
        return functional.normalize(vectors, dim=2)


def _layer(
    inputs: int, outputs: int, kernel: tuple[int, int] = (3, 3), stride: tuple[int, int] = (1, 1), slope: float = 0.2
) -> nn.Sequential:
    return nn.Sequential(RingConv(inputs, outputs, kernel, stride, padding=(1, 0)), nn.LeakyReLU(slope, inplace=True))


def _narrow(width: int) -> Stages:
    """From a 32x256 texture to 8x128, and back."""
    deep = nn.Sequential(_layer(width, 2 * width, (4, 3), (2, 1)), _layer(2 * width, 2 * width))
    rise_deep = nn.Sequential(*_layer(3 * width, width), nn.Upsample(scale_factor=(2, 1)))
    rise_shallow = nn.Sequential(same_size(2 * width, 4), nn.PixelShuffle(2))
    return [_layer(1, width, (4, 6), (2, 2)), deep], [rise_deep, rise_shallow]


def _resnet18(width: int) -> Stages:
    """From a 64x512 strip to 4x32, and back. Each stage has two residual blocks."""

    def blocks(inputs: int, outputs: int) -> list[nn.Module]:
        return [Residual(inputs, outputs, nn.ReLU()), nn.ReLU(), Residual(outputs, outputs, nn.ReLU()), nn.ReLU()]

    widths = [width << doublings for doublings in range(4)]
    down: list[nn.Module] = [nn.Sequential(*normed(1, width, 7, 2), nn.ReLU(), *blocks(width, width))]
    down += [nn.Sequential(nn.MaxPool2d(2), *blocks(wide, wider)) for wide, wider in pairwise(widths)]
    sizes = zip([width, *widths[2::-1]], widths[::-1], [*widths[2::-1], 1], strict=True)
    return down, [
        nn.Sequential(*blocks(rising + skip, skip), nn.ConvTranspose2d(skip, outputs, 2, 2))
        for rising, skip, outputs in sizes
    ]


def make_generators(settings: NetworkSettings) -> nn.Module:
    """A U-Net for each spectrum. They start equal, which couples them from the first step."""
    generators = nn.ModuleDict({spectrum: UNet(settings) for spectrum in SPECTRA})
    generators["vis"].load_state_dict(generators["nir"].state_dict())
    return channels_last(generators)


def make_discriminators(settings: NetworkSettings) -> nn.Module:
    """For each spectrum, a network that gives one real-or-rebuilt logit to each patch."""
    halvings, slope = (3, SLOPE) if settings.backbone == "resnet18" else (2, 0.2)
    widths = [1, *(settings.width << doublings for doublings in range(halvings))]

    def one() -> nn.Module:
        layers = (_layer(inputs, outputs, (4, 4), (2, 2), slope) for inputs, outputs in pairwise(widths))
        return nn.Sequential(*layers, same_size(widths[-1], 1))

    return channels_last(nn.ModuleDict({spectrum: one() for spectrum in SPECTRA}))
