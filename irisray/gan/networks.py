"""The cpGAN: a U-Net and a patch discriminator for each spectrum. Every layer wraps round the ring."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from irisray.eye.photo import SPECTRA
from irisray.gan.settings import POSITIONS, NetworkSettings

DEEPEST_ROWS = 8


class RingConv(nn.Conv2d):
    """A convolution that is circular along the ring, so that turning its input turns its output."""

    def forward(self, input: Tensor) -> Tensor:
        margin = self.kernel_size[1] - self.stride[1]
        before, after = input[..., input.shape[3] - margin // 2 :], input[..., : margin - margin // 2]
        return super().forward(torch.cat([before, input, after], dim=3))


def _layer(inputs: int, outputs: int, kernel: tuple[int, int] = (3, 3), stride: tuple[int, int] = (1, 1)) -> nn.Module:
    return nn.Sequential(RingConv(inputs, outputs, kernel, stride, padding=(1, 0)), nn.LeakyReLU(0.2))


class UNet(nn.Module):
    """Its bottleneck is a ring of vectors, which keeps each feature's place round the iris."""

    def __init__(self, settings: NetworkSettings) -> None:
        super().__init__()
        width = settings.width
        self.stride = settings.stride
        self.shallow = _layer(1, width, (4, 6), (2, 2))
        self.deep = nn.Sequential(_layer(width, 2 * width, (4, 3), (2, 1)), _layer(2 * width, 2 * width))
        self.narrow = RingConv(2 * width, settings.channels, (DEEPEST_ROWS, 8), bias=False)
        self.widen = nn.ConvTranspose2d(settings.channels, width, (DEEPEST_ROWS, 1))
        self.rise_deep = _layer(3 * width, width)
        self.rise_shallow = nn.Sequential(RingConv(2 * width, 4, 3, padding=(1, 0)), nn.PixelShuffle(2))

    def encode(self, textures: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """(batch, 32, 256) textures to (batch, channels, 1, positions) rings, and the two skip connections."""
        shallow = self.shallow(squash(textures))
        deep = self.deep(shallow)
        ring = self.narrow(deep)
        return ring - ring.mean(dim=3, keepdim=True), deep, shallow

    def decode(self, ring: Tensor, deep: Tensor, shallow: Tensor) -> Tensor:
        """Rebuild the squashed textures."""
        ring = ring / (ring.square().mean(dim=(1, 3), keepdim=True) + 1e-12).sqrt()
        rising = self.rise_deep(torch.cat([self.widen(ring), deep], dim=1)).repeat_interleave(2, dim=2)
        return torch.tanh(self.rise_shallow(torch.cat([rising, shallow], dim=1)))

    def embeddings(self, ring: Tensor, reach: int) -> Tensor:
        """Unit vectors for each turn of up to `reach` positions either way: (batch, turns, dimensions)."""
        turns = torch.arange(-reach, reach + 1, device=ring.device)
        places = (torch.arange(0, POSITIONS, self.stride, device=ring.device) - turns[:, None]) % POSITIONS
        vectors = ring[:, :, 0].transpose(1, 2).index_select(1, places.flatten())
        return functional.normalize(vectors.reshape(len(ring), len(turns), -1), dim=2)


def squash(textures: Tensor) -> Tensor:
    """What the networks see: one channel, in which no highlight can dominate."""
    return torch.tanh(textures)[:, None]


def make_generators(settings: NetworkSettings) -> nn.ModuleDict:
    """A U-Net for each spectrum. They start equal, which couples them from the first step."""
    generators = nn.ModuleDict({spectrum: UNet(settings) for spectrum in SPECTRA})
    generators["vis"].load_state_dict(generators["nir"].state_dict())
    return generators.to(memory_format=torch.channels_last)  # type: ignore[call-overload]


def make_discriminators(settings: NetworkSettings) -> nn.ModuleDict:
    """For each spectrum, a network that gives one real-or-rebuilt logit to each patch."""
    width = settings.width

    def one() -> nn.Module:
        halvings = [_layer(inputs, outputs, (4, 4), (2, 2)) for inputs, outputs in ((1, width), (width, 2 * width))]
        return nn.Sequential(*halvings, RingConv(2 * width, 1, 3, padding=(1, 0)))

    return nn.ModuleDict({spectrum: one() for spectrum in SPECTRA})
