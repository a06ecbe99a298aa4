import math

import numpy as np
import pytest
import torch
from torch import nn
from training_help import changed_parts, train

import irisray
from irisray.gan.cpgan import UNet
from irisray.gan.layers import RingConv
from irisray.gan.losses import adversarial_losses, coupling_loss
from irisray.gan.settings import NetworkSettings
from irisray.matching.model import load_model
from irisray.training.plan import planned


def test_coupling_is_the_papers_equation_five_in_a_case_worked_by_hand():
    # The mates are 0 and 1 apart. The impostors are 1 and sqrt(2) apart, against a margin of 1.2.
    cosines = torch.tensor([[1.0, 0.5], [0.0, 0.5]])[..., None]
    loss = coupling_loss(cosines, torch.eye(2, dtype=torch.bool), margin=1.2, impostor_weight=3)
    assert loss.item() == pytest.approx((0 + 1) / 2 / 2 + 3 * (0.2**2 + 0) / 2 / 2)


def test_pointing_one_spectrum_away_from_the_other_earns_nothing():
    cosines, same = torch.tensor([[0.5, 0.1], [-0.1, 0.5]])[..., None], torch.eye(2, dtype=torch.bool)
    shifted = torch.where(same[..., None], cosines, cosines - 0.2)
    assert coupling_loss(shifted, same, math.sqrt(2), 100) == pytest.approx(
        coupling_loss(cosines, same, math.sqrt(2), 100)
    )


def test_the_adversarial_losses_are_equation_fours_logs():
    fooled, judged = adversarial_losses(torch.logit, torch.tensor([0.2]), torch.tensor([0.9]))
    assert (fooled.item(), judged.item()) == pytest.approx((-math.log(0.2), -math.log(0.9) - math.log(0.8)))


@pytest.mark.parametrize(("kernel", "stride"), [(3, 1), (4, 2), (9, 1), (1, 1)])
def test_a_ring_convolution_and_its_gradient_are_torchs_circular_one(kernel, stride):
    torch.manual_seed(0)
    ours, inputs = RingConv(2, 3, kernel, stride), torch.randn(2, 2, 10, 16, requires_grad=True)
    theirs = nn.Conv2d(2, 3, kernel, stride, padding=(0, (kernel - stride) // 2), padding_mode="circular")
    theirs.load_state_dict(ours.state_dict())
    outputs = [layer(inputs) for layer in (ours, theirs)]
    assert torch.allclose(*outputs, atol=1e-5)
    assert torch.allclose(*(torch.autograd.grad(one.square().sum(), inputs)[0] for one in outputs), atol=1e-5)


@pytest.mark.parametrize(("pooled", "turn"), [(False, 7 + 3), (True, 0)])
def test_turning_a_texture_gives_the_embedding_of_that_turn(pooled, turn):
    torch.manual_seed(0)
    network, texture = UNet(NetworkSettings(pooled=pooled)).eval(), torch.randn(1, 1, 32, 256)
    turns = network.embeddings(network.encode(texture)[-1], 7)
    turned = network.embeddings(network.encode(texture.roll(6, 3))[-1], 0)
    assert torch.allclose(turns[0, turn], turned[0, 0], atol=1e-5)


def test_the_paper_preset_has_resnet_18s_layers_and_the_published_weights(tmp_path, vgg):
    with planned("cpgan", tmp_path, changes={"vgg": vgg}, preset="paper") as run, torch.device("meta"):
        settings, encoder = run.settings, UNet(run.settings.model.network).down
    assert (settings.adversarial_weight, settings.perceptual_weight, settings.reconstruction_weight) == (1, 0.3, 0.3)
    assert (settings.batch, settings.learning_rate, settings.betas) == (16, 2e-4, (0.5, 0.999))
    widths = [layer.out_channels for layer in encoder.modules() if isinstance(layer, RingConv)]
    assert widths == [64] * 5 + [128] * 4 + [256] * 4 + [512] * 4


def test_training_separates_mates_and_moves_all_four_networks(tmp_path):
    history, early = [], train("cpgan", tmp_path / "early", {"steps": 1})
    longer = {"steps": 75, "batch": 8, "checkpoint_every": 25, "validation_share": 0}
    late = train("cpgan", tmp_path / "late", longer, history.append)
    assert history[-1]["separation"] > 1.15 * history[0]["separation"]
    assert history[-1]["reconstruction"] < history[0]["reconstruction"]
    same = {name for name, array in late.arrays.items() if np.array_equal(early.arrays[name], array)}
    assert not any(name.startswith(("generators", "discriminators")) for name in same)
    assert changed_parts(load_model(), late) == {"generators", "discriminators", "cohort"}
    assert late.fusions["default"].slopes[1] != load_model().fusions["default"].slopes[1]


@pytest.mark.parametrize("preset", ["pooled", "paper"])
def test_a_pooled_model_can_be_enrolled_with_and_indexed(preset, people, rows, tmp_path, vgg):
    small = {"steps": 1, "batch": 2, "rebuilt": 1, "vgg": vgg, "model": {"network": {"width": 4, "channels": 64}}}
    model = train("cpgan", tmp_path / "model", small, preset=preset)
    assert model.settings.network.dimensions == 64
    gallery = irisray.Gallery(tmp_path / "gallery", tmp_path / "model")
    gallery.enroll(people / "nir.csv")
    (found,) = gallery.identify(people / rows["nir"][5]["path"], shortlist=15, mirror=True)
    assert (found.compared, found.candidates[0].subject) == (15, rows["nir"][5]["subject"])


def test_low_resolution_changes_only_its_own_spectrum(tmp_path):
    with planned("cpgan", tmp_path, changes={"resolution": "lr-hr", "batch": 2}) as run:
        pair = run.own_pairs(0, 0)[1][0]
    assert [np.array_equal(one.pixels, seen.pixels) for one, seen in zip(pair, run.as_seen(pair), strict=False)] == [
        False,
        True,
    ]
