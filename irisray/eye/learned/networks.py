"""Two small U-Nets: the locator looks at a thumbnail, and the tracer at a close-up of one iris."""

from collections.abc import Callable
from itertools import pairwise

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from irisray.eye.learned.settings import GRAIN, PLANES
from irisray.eye.strip import LOG_LEVELS


class Layer(nn.Sequential):
    def __init__(self, inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> None:
        convolution = nn.Conv2d(inputs, outputs, kernel, stride, padding=1, bias=False)
        super().__init__(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class UNet(nn.Module):
    """Halves a picture five times and doubles it three times. `finer` then splits each cell into that many a side."""

    def __init__(self, widths: tuple[int, ...], planes: int, finer: int) -> None:
        super().__init__()
        stages = (nn.Sequential(Layer(wide, wider, stride=2), Layer(wider, wider)) for wide, wider in pairwise(widths))
        self.down = nn.ModuleList([Layer(3, widths[0], 4, 2), *stages])
        rising = list(pairwise(widths[:0:-1]))
        self.narrow = nn.ModuleList(nn.Conv2d(wider, wide, 1) for wider, wide in rising)
        self.up = nn.ModuleList(Layer(wide, wide) for _, wide in rising)
        self.head = nn.Sequential(nn.Conv2d(widths[1], planes * finer**2, 1), nn.PixelShuffle(finer))

    def forward(self, pictures: Tensor) -> Tensor:
        """(batch, height, width, 3) from `standardised` to (batch, planes, rows, columns)."""
        features, skips = pictures.permute(0, 3, 1, 2), []
        for stage in self.down:
            features = stage(features)
            skips.append(features)
        for narrow, up, skip in zip(self.narrow, self.up, skips[-2:0:-1], strict=True):
            features = up(functional.interpolate(narrow(features), scale_factor=2.0, mode="bilinear") + skip)
        return self.head(features)


def make_networks() -> nn.ModuleDict:
    """A locator cell holds whether an iris is centred near it, the way to that centre in radii, and the log radius."""
    locator, tracer = UNet((16, 24, 32, 48, 64), 4, finer=1), UNet((16, 32, 48, 64, 80), len(PLANES), finer=2)
    networks = nn.ModuleDict({"locator": locator, "tracer": tracer})
    return networks.to(memory_format=torch.channels_last)  # type: ignore[call-overload]


def for_inference(network: nn.Module) -> Callable[[np.ndarray], np.ndarray]:
    """A call from a picture of any size to (rows, columns, planes). Each norm is folded into its convolution."""
    for layer in [module for module in network.eval().modules() if isinstance(module, Layer)]:
        layer[0] = nn.utils.fuse_conv_bn_eval(layer[0], layer[1])  # type: ignore[arg-type,type-var]
        del layer[1]

    def look(picture: np.ndarray) -> np.ndarray:
        below, beside = (-side % GRAIN for side in picture.shape[:2])
        seen = standardised(cv2.copyMakeBorder(picture, 0, below, 0, beside, cv2.BORDER_REPLICATE))
        with torch.inference_mode():
            return np.asarray(network(torch.from_numpy(seen)[None])[0].permute(1, 2, 0).numpy())

    return look


def standardised(picture: np.ndarray) -> np.ndarray:
    """What the networks see of a grey or RGB picture: three log channels, whatever the exposure and contrast."""
    log = cv2.LUT(picture if picture.ndim == 3 else cv2.cvtColor(picture, cv2.COLOR_GRAY2RGB), LOG_LEVELS)
    sampled = log[::3, ::3]
    return (log - sampled.mean()) / (sampled.std() + np.float32(0.1))
