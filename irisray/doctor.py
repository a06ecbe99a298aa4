"""Check an install, and each GPU path against the CPU's answers."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib import metadata
from typing import Any

import numpy as np
import torch

from irisray import api
from irisray.data.simulator import make_eye, take_photo, take_strip
from irisray.errors import IrisrayError
from irisray.gallery import index
from irisray.gan.cpgan import make_generators
from irisray.kernels import elastic, hamming, tensor
from irisray.kernels.sliced import SlicedCodes
from irisray.matching.matchers import make_matcher
from irisray.matching.model import load_model
from irisray.results import Result
from irisray.training.runs import best_device

TOLERANCE = 0.01  # Of the largest of the CPU's answers.


@dataclass(frozen=True)
class Finding(Result):
    check: str
    status: str  # ok, failed or skipped.
    detail: str


class Skipped(Exception):
    pass


def examine() -> Iterator[Finding]:
    """With no card, the code that a card would run is checked on the CPU."""
    device = best_device()
    checks: dict[str, Callable[[torch.device], str]] = {
        "packages": _packages,
        "a simulated mate and stranger": _verification,
        f"encoding in torch, on {device.type}": _encoding,
        f"the elastic comparison in torch, on {device.type}": _elastic,
        f"the rigid comparison in torch, on {device.type}": _rigid,
        "the shortlist on each card": _shortlist,
    }
    for name, check in checks.items():
        try:
            yield Finding(name, "ok", check(device))
        except Skipped as reason:
            yield Finding(name, "skipped", str(reason))
        except Exception as error:  # Whatever is broken, the other checks should still be made.
            yield Finding(name, "failed", str(error) or type(error).__name__)


def _packages(_: torch.device) -> str:
    builds = sorted({one.name for one in metadata.distributions() if one.name.lower().startswith("faiss")})
    if len(builds) > 1:
        raise IrisrayError(f"{' and '.join(builds)} overwrite each other: uninstall both, and install one")
    index.faiss_module()
    return ", ".join(f"{name} {metadata.version(name)}" for name in ("irisray", "torch", "numba", "ray", *builds))


def _verification(_: torch.device) -> str:
    probe = take_photo(make_eye(3, 1, 0), "vis", 0).pixels
    others = [take_photo(make_eye(3, person, 0), "nir", 0).pixels for person in (1, 2)]
    if (decisions := [api.verify(probe, other).decision for other in others]) != ["match", "no_match"]:
        raise IrisrayError(f"they gave {' and '.join(decisions)}")
    return f"model {load_model().fingerprint} tells them apart"


def _encoding(_: torch.device) -> str:
    model = load_model()
    generators: Any = make_generators(model.settings.network).eval()
    model.restore("generators", generators)
    planes = np.stack([model.settings.plane_of(take_strip(make_eye(3, n, 0), "nir", 0)) for n in range(8)])
    with torch.inference_mode():
        alone = [
            generators["nir"].encode(one[None, None])[-1] for one in torch.from_numpy(model.settings.squashed(planes))
        ]
    return _compared(model.rings(planes, "nir"), torch.cat(alone).numpy())


def _elastic(device: torch.device) -> str:
    codes = _cohort()["code"]
    table = elastic.shift_table(elastic.unpack(codes[0].copy()), 15)
    return _compared(
        tensor.elastic(table, 15, codes, device).sum(axis=1), elastic.compare(table, 15, codes)[0].sum(axis=1)
    )


def _rigid(device: torch.device) -> str:
    codes = np.ascontiguousarray(_cohort()["code"])
    probes, least = codes[:12].reshape(4, 3, *codes.shape[1:]), hamming.LEAST_SHARED
    return _compared(tensor.correlation(probes, codes, least, device), SlicedCodes(codes).correlation(probes, least))


def _shortlist(_: torch.device) -> str:
    if not (cards := index.cards()):
        raise Skipped("FAISS sees no card: that needs one, and the `gpu` extra")
    cohort = _cohort()
    signs, queries = index.signs_of(cohort["embedding"]), cohort["embedding"][:8] * cohort["scale"][:8, None]
    expected = index.ShortlistIndex(signs, queries.shape[1]).search(queries, 1)
    found = [index.ShortlistIndex(signs, queries.shape[1], card) for card in cards]
    if not all(one.on_card for one in found):
        raise IrisrayError("a card is full, or torch can't see it, so its share of the index stays on the CPU")
    answers = [one.search(queries, 1) for one in found]
    if any(not np.array_equal(rows, expected[1]) for _, rows in answers):
        raise IrisrayError("a card found other neighbours than the CPU")
    return f"{len(cards)} cards; " + _compared(np.stack([one for one, _ in answers]), expected[0])


def _cohort() -> np.ndarray:
    return make_matcher("default", load_model()).cohort


def _compared(found: np.ndarray, expected: np.ndarray) -> str:
    apart = float(np.abs(found - expected).max() / np.abs(expected).max())
    if not apart <= TOLERANCE:
        raise IrisrayError(f"its answers are {apart:.1%} away from the CPU's")
    return f"within {apart:.2%} of the CPU's answers"
