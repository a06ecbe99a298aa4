"""Time a training step beside a plain fp32 eager loop over the same networks, losses and batch."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from irisray.benchmark.timing import Timing, median_ms
from irisray.gan.layers import RingConv
from irisray.training.loop import Learner, uses_bf16
from irisray.training.pairs import Pair
from irisray.training.plan import planned
from irisray.training.runs import best_device

STEPS = 12
TARGET = 2


@dataclass(frozen=True)
class _OneBatch:
    """Keeps the simulator out of the timing."""

    made: tuple[np.ndarray, list[Pair]]

    def batch(self, *_: Any) -> tuple[np.ndarray, list[Pair]]:
        return self.made


def time_training() -> Iterator[Timing]:
    """The default presets, without the perceptual loss, so that nothing is downloaded."""
    device = best_device()
    for part in ("cpgan", "cgan"):
        with TemporaryDirectory() as out, planned(part, Path(out), changes={"perceptual_weight": 0}) as made:
            run: Any = made
            run = replace(run, pairs=_OneBatch(run.own_pairs(0, 0)))
            full = replace(run, settings=replace(run.settings, precision="fp32"))
            ours = in_fp32 = median_ms(Learner(run, device).learn, range(STEPS))
            if uses_bf16(run.settings.precision, device):
                in_fp32 = median_ms(Learner(full, device).learn, range(STEPS))
            with _plain(Learner(full, device)) as learner:
                plain = median_ms(learner.learn, range(STEPS))
        size = run.settings.batch
        note = f"{2000 * size / ours:.0f} images a second on {device.type}; bf16 gives a factor of {in_fp32 / ours:.2f}"
        peer, threads = "a plain fp32 eager loop", torch.get_num_threads()
        yield Timing(f"{part} step", ours, peer, plain, plain / ours, TARGET, threads, size, "simulated eyes", note)


@contextmanager
def _plain(learner: Learner) -> Iterator[Learner]:
    """With torch's usual layout, its own circular padding, and Adam unfused."""

    def padded(layer: RingConv, input: Tensor) -> Tensor:
        margin = layer.kernel_size[1] - layer.stride[1]
        return nn.Conv2d.forward(layer, functional.pad(input, (margin // 2, margin - margin // 2, 0, 0), "circular"))

    for part in learner.parts.values():
        if isinstance(part, nn.Module):
            for weight in part.parameters():
                weight.data = torch.empty(weight.shape, device=weight.device).copy_(weight.data)
        else:
            part.param_groups[0]["fused"] = None
    with patch.object(RingConv, "forward", padded), patch("irisray.training.cpgan._pick", Tensor.__getitem__):
        yield learner
