"""The cGAN: a residual generator that translates and perhaps doubles a strip, and its discriminator."""

from itertools import pairwise

from torch import Tensor, nn

from irisray.gan.layers import Residual, channels_last, normed, same_size
from irisray.gan.settings import SCENARIOS, SLOPE, TranslatorSettings


class Translator(nn.Module):
    """From (batch, 1, rows, columns) between -1 and 1 to the same, or to twice the size."""

    def __init__(self, settings: TranslatorSettings, doubles: bool) -> None:
        super().__init__()
        width = settings.width
        self.first = nn.Sequential(same_size(1, width, settings.kernel), nn.PReLU())
        blocks = (Residual(width, width, nn.PReLU()) for _ in range(settings.blocks))
        self.blocks = nn.Sequential(*blocks, *normed(width, width))
        doubling = (same_size(width, 4 * width), nn.PixelShuffle(2), nn.PReLU()) if doubles else ()
        self.last = nn.Sequential(*doubling, same_size(width, 1, settings.kernel), nn.Tanh())

    def forward(self, strips: Tensor) -> Tensor:
        features = self.first(strips)
        return self.last(features + self.blocks(features))


def make_translators(scenario: str, settings: TranslatorSettings) -> nn.Module:
    """One generator for each step of the scenario, in order."""
    steps = pairwise(SCENARIOS[scenario])
    return channels_last(
        nn.Sequential(*(Translator(settings, before.low and not after.low) for before, after in steps))
    )


def make_critic(width: int, rows: int, columns: int) -> nn.Module:
    """Eight convolutions and two dense layers: one logit for a strip of this size, stacked with its condition."""
    layers: list[nn.Module] = [same_size(2, width), nn.LeakyReLU(SLOPE)]
    for number in range(1, 8):
        inputs, outputs = width << (number - 1) // 2, width << number // 2
        layers += [*normed(inputs, outputs, stride=1 + number % 2), nn.LeakyReLU(SLOPE)]
    dense = nn.Linear(8 * width * (rows // 16) * (columns // 16), 16 * width)
    return channels_last(nn.Sequential(*layers, nn.Flatten(), dense, nn.LeakyReLU(SLOPE), nn.Linear(16 * width, 1)))
