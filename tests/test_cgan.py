from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image
from scipy import ndimage, stats
from training_help import changed_parts, train

import irisray
from irisray.data.simulator import make_eye, take_strip
from irisray.errors import ModelError
from irisray.eye.enhance import enhanced
from irisray.eye.strip import Strip
from irisray.gabor import iris_code
from irisray.gan.cgan import make_critic, make_translators
from irisray.gan.perceptual import Perception, load_vgg
from irisray.gan.settings import SCENARIOS, TranslatorSettings
from irisray.matching.matchers import make_matcher
from irisray.matching.model import load_model
from irisray.training.registration import registered

NIR, VIS, STRANGER = (
    take_strip(make_eye(4, n, 0), spectrum, 0) for n, spectrum in ((0, "nir"), (0, "vis"), (1, "nir"))
)


def alike(first, second):
    both = first.mask & second.mask
    return np.corrcoef(enhanced(first)[both], enhanced(second)[both])[0, 1]


def test_enhancement_is_flat_in_histogram_and_blind_to_lighting():
    plane = enhanced(NIR)
    assert stats.kstest(plane[NIR.mask], "uniform", (-1, 2)).statistic < 0.02
    assert not plane[~NIR.mask].any()
    assert (
        alike(NIR, replace(NIR, pixels=0.6 * NIR.pixels + 20 + 15 * np.float32(np.sin(np.arange(512) * np.pi / 256))))
        > 0.97
    )


def test_registration_undoes_a_turn_and_a_smooth_warp():
    rows, columns = np.indices((64, 512))
    places = [
        (rows + 2.5 * np.sin(columns * np.pi / 128)).clip(0, 63),
        columns + 18 + 2 * np.cos(columns * np.pi / 256),
    ]
    pixels, mask = (
        ndimage.map_coordinates(one, places, order=1, mode="grid-wrap") for one in (NIR.pixels, 1.0 * NIR.mask)
    )
    warped = Strip(pixels, mask > 0.99, "nir")
    turned_back = Strip(np.roll(pixels, 18, 1), np.roll(warped.mask, 18, 1), "nir")
    assert alike(registered(warped, onto=NIR), NIR) > max(0.85, alike(turned_back, NIR) + 0.1)


def test_the_iris_code_is_a_masked_hamming_distance_at_the_best_turn():
    def bits(strip):
        responses = [ndimage.correlate(enhanced(strip), one, mode="wrap") for one in iris_code.FILTERS]
        return np.array(responses)[:, iris_code.POINT_ROWS] > 0, strip.mask[iris_code.POINT_ROWS]

    (probe, probe_mask), (reference, reference_mask), distances = bits(VIS), bits(NIR), []
    for turn in range(-30, 31):
        both = (np.roll(probe_mask, turn, -1) & reference_mask)[:, ::8]
        distances.append((np.roll(probe, turn, -1) != reference)[..., ::8][:, both].mean())
    matcher = make_matcher("iris-code", load_model())
    mate, stranger = matcher.compare([VIS], [NIR, STRANGER]).ravel()
    assert matcher.layout.itemsize == 2 * 1536 // 8
    assert mate == pytest.approx(1 - min(distances), abs=0.002)
    assert 0.5 < stranger < 0.6


def test_the_papers_networks_have_its_sizes():
    with torch.device("meta"):
        sizes = TranslatorSettings(width=64, blocks=16, kernel=9)
        generators = {scenario: make_translators(scenario, sizes) for scenario in SCENARIOS}
        for scenario, generator in generators.items():
            low = SCENARIOS[scenario][0].low
            assert generator(torch.zeros(2, 1, 64 >> low, 512 >> low)).shape == (2, 1, 64, 512)
        critic = make_critic(64, 64, 512)
        assert critic(torch.zeros(2, 2, 64, 512)).shape == (2, 1)
    assert [len(one) for one in generators.values()] == [1, 1, 2, 1]
    layers = [(one.out_channels, one.stride[0]) for one in critic if isinstance(one, torch.nn.Conv2d)]
    assert layers == [(width, stride) for width in (64, 128, 256, 512) for stride in (1, 2)]


def test_the_perceptual_loss_reads_relu_3_3_and_moves_the_generator(vgg, tmp_path):
    perception = Perception(load_vgg(vgg))
    features = perception(torch.from_numpy(enhanced(NIR))[None, None, :, :64])
    assert (features.shape, features.min()) == ((1, 256, 16, 16), 0)
    models = [
        train("cgan", tmp_path / str(weight), {"steps": 1, "vgg": vgg, "perceptual_weight": weight})
        for weight in (0, 9)
    ]
    assert changed_parts(*models) == {"cgan-1"}


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_each_scenario_learns_and_becomes_the_models_cgan(scenario, tmp_path):
    history = []
    changes = {"scenario": scenario, "steps": 30, "checkpoint_every": 15, "learning_rate": 0.02, "validation_share": 0}
    model = train("cgan", tmp_path, changes, history.append)
    assert history[-1]["reconstruction"] < history[0]["reconstruction"]
    assert changed_parts(load_model(), model) == {f"cgan-{scenario}"}
    assert model.fingerprint == load_model().fingerprint
    plain, translating = (make_matcher(name, load_model(tmp_path)) for name in ("iris-code", "cgan"))
    untouched = [plain.templates_of([one]).tobytes() == translating.templates_of([one]).tobytes() for one in (NIR, VIS)]
    assert untouched == [scenario == "3", scenario != "3"]


@pytest.mark.parametrize("matcher", ["iris-code", "cgan-1", "cgan-2a", "cgan-2b", "cgan-3"])
def test_the_shipped_matchers_tell_mates_from_strangers(matcher, people):
    scores = irisray.score(people / "vis.csv", people / "nir.csv", matcher=matcher)
    assert np.mean(scores.argmax(axis=1) == np.arange(16)) >= 0.7


def test_translate_writes_a_picture_nearer_to_the_mate(cli, people, rows, tmp_path):
    vis, nir = (people / rows[spectrum][0]["path"] for spectrum in ("vis", "nir"))
    done = cli("translate", vis, nir, "--scenario", "3", "--out", tmp_path, "--json")
    assert (done.status, done.objects[1]["reason"]) == (1, "scenario 3 translates VIS, and this is not")
    made, source = np.asarray(Image.open(done.objects[0]["picture"])) / 127.5 - 1, irisray.read_eye(vis).strip
    mate = registered(irisray.read_eye(nir).strip, onto=source)
    errors = [np.mean((one - enhanced(mate))[source.mask & mate.mask] ** 2) for one in (made, enhanced(source))]
    assert errors[0] < 0.8 * errors[1]


def test_a_model_without_the_scenario_says_how_to_get_one(people):
    bare = replace(load_model(), history=[])
    with pytest.raises(ModelError, match="no cGAN for scenario 2a"):
        irisray.score(people / "vis.csv", people / "nir.csv", matcher="cgan-2a", model=bare)
