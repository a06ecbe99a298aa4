"""Layers that the GANs share. Each wraps round the ring."""

from typing import Any

import torch
from torch import Tensor, nn


class _Wrap(torch.autograd.Function):
    """Circular padding. Autograd's own gradient for it fills and adds two more tensors of the whole size."""

    @staticmethod
    def forward(context: Any, input: Tensor, before: int, after: int) -> Tensor:
        context.margins = before, after
        return torch.cat([input[..., input.shape[3] - before :], input, input[..., :after]], dim=3)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        (before, after), width = context.margins, gradient.shape[3] - sum(context.margins)
        inner = gradient[..., before : before + width].clone()
        inner[..., width - before :] += gradient[..., :before]
        inner[..., :after] += gradient[..., before + width :]
        return inner, None, None


class RingConv(nn.Conv2d):
    """A convolution that is circular along the ring, so that turning its input turns its output."""

    def forward(self, input: Tensor) -> Tensor:
        margin = self.kernel_size[1] - self.stride[1]
        return super().forward(_Wrap.apply(input, margin // 2, margin - margin // 2))


class Residual(nn.Module):
    """Two 3x3 convolutions with batch norms, added to their input."""

    def __init__(self, inputs: int, outputs: int, activation: nn.Module) -> None:
        super().__init__()
        self.branch = nn.Sequential(*normed(inputs, outputs), activation, *normed(outputs, outputs))
        self.shortcut = nn.Identity() if inputs == outputs else nn.Conv2d(inputs, outputs, 1, bias=False)

    def forward(self, features: Tensor) -> Tensor:
        return self.branch(features) + self.shortcut(features)


def same_size(inputs: int, outputs: int, kernel: int = 3, stride: int = 1, bias: bool = True) -> RingConv:
    """The size is divided by `stride`, and otherwise kept."""
    return RingConv(inputs, outputs, kernel, stride, padding=(kernel // 2, 0), bias=bias)


def normed(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> tuple[nn.Module, nn.Module]:
    return same_size(inputs, outputs, kernel, stride, bias=False), nn.BatchNorm2d(outputs)


def channels_last(module: nn.Module) -> nn.Module:
    """The layout in which convolutions are fastest."""
    return module.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
