"""The bank and its two features, against direct convolution."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as some
from scipy import signal
from scipy.spatial import distance

from irisray.data.simulator import make_eye, take_strip
from irisray.errors import SettingsError
from irisray.gabor.bank import make_bank
from irisray.gabor.features import Regions, region_of
from irisray.gabor.responses import Planes
from irisray.gabor.settings import BLOCK_COLUMNS, BLOCK_ROWS, BOUNDS, GaborSettings

FIRST, MATE, STRANGER = (take_strip(make_eye(6, n, 0), "nir", shot) for n, shot in ((0, 0), (0, 1), (1, 0)))
SMALL = GaborSettings(32, 1.5, 2, 3)
banks = some.builds(
    GaborSettings,
    *(some.floats(*ends) if isinstance(ends[0], float) else some.integers(*ends) for ends in BOUNDS.values()),
    some.tuples(some.sampled_from(BLOCK_ROWS), some.sampled_from(BLOCK_COLUMNS)),
)


def equation_1(one, rows, columns):
    y, x = np.mgrid[-rows : rows + 1, -columns : columns + 1]
    k, sigma = one.frequency, one.sigma
    wave = np.exp(1j * k * (x * np.cos(one.angle) + y * np.sin(one.angle)))
    return k**2 / sigma**2 * np.exp(-(k**2) * (x**2 + y**2) / (2 * sigma**2)) * (wave - np.exp(-(sigma**2) / 2))


def convolved(plane, one):
    reach = int(5 * one.width) + 1
    padded = np.pad(np.pad(plane, ((0, 0), (reach, reach)), "wrap"), ((47, 47), (0, 0)))
    return signal.convolve(padded, equation_1(one, 47, reach), "valid")


def scores(probe, reference, settings=SMALL, reach=30):
    first, second = (Regions(region_of(one, settings)[None]).features(settings) for one in (probe, reference))
    return first.scores(second.turned(0), reach)[0, 0]


def test_the_fixed_bank_is_octaves_down_from_a_quarter_turn_and_ignores_a_flat_picture():
    bank = make_bank(GaborSettings())
    assert [2 * np.pi / one.frequency for one in bank[::4]] == pytest.approx([4, 8, 16, 32, 64, 128])
    assert np.degrees([one.angle for one in bank[:4]]) == pytest.approx([45, 90, 135, 180])
    assert 64 / bank[0].sigma / 2**5 == pytest.approx(64 / (2 * (2**6 - 1)))  # The paper's sigma, of the lowest band.
    for one in make_bank(GaborSettings(32, 2, 1, 3)):
        assert abs(one.kernel(30, 30).sum()) < 1e-6 < abs(one.kernel(30, 30).real.clip(0).sum())


@given(banks.filter(lambda one: make_bank(one)[-1].width < 500), some.integers(0, 55))
def test_blocks_of_the_response_are_those_of_direct_convolution(settings, number):
    bank, (rows, columns) = make_bank(settings), settings.block
    plane, one = np.random.default_rng(number).standard_normal((48, 512)), bank[number % len(bank)]
    magnitudes, sums = Planes(plane[None]).divided_after(one, settings.block)
    response = convolved(plane, one)
    for start in (0, 4, 508):
        blocks = np.roll(response, -start, axis=1)[:, :columns].reshape(-1, rows, columns)
        tolerance = 0.005 * np.abs(response).max()
        assert magnitudes[start // 4, 0] == pytest.approx(abs(blocks[:, ::2, ::4]).mean(axis=(1, 2)), abs=tolerance)
        assert sums[start // 2, 0] == pytest.approx(blocks.sum(axis=(1, 2)), abs=tolerance * rows * columns)


def test_a_block_of_the_image_is_filtered_alone():
    plane, one = np.random.default_rng(0).standard_normal((48, 512)), make_bank(SMALL)[4]
    magnitudes, sums = Planes(plane[None]).divided_before(one, (8, 16))
    alone = signal.convolve2d(np.roll(plane, -504, axis=1)[16:24, :16], equation_1(one, 7, 15), "same")
    assert (magnitudes[126, 0, 2], sums[252, 0, 2]) == pytest.approx((abs(alone[::2, ::4]).mean(), alone.sum()), 1e-4)


def test_the_scores_are_the_two_distances_over_the_blocks_that_both_show():
    def blocks(strip, turn):
        region = np.roll(region_of(strip, SMALL).astype(float), turn, axis=1)
        responses = np.array([convolved(np.nan_to_num(region), one) for one in make_bank(SMALL)]).reshape(
            6, 6, 8, 64, 8
        )
        sums, seen = responses.sum(axis=(2, 4)), np.isfinite(region).reshape(6, 8, 64, 8).mean(axis=(1, 3)) >= 0.75
        return abs(responses[:, :, ::2, :, ::4]).mean(axis=(2, 4)), np.r_[sums.real, sums.imag] > 0, seen

    (energy, phase, seen), euclidean, hammings = blocks(MATE, 0), [], []
    for turn in range(-8, 9, 2):
        own_energy, own_phase, own_seen = blocks(FIRST, turn)
        both = seen & own_seen
        hammings.append(distance.hamming(own_phase[:, both].ravel(), phase[:, both].ravel()))
        if turn % 4 == 0:
            euclidean.append(
                distance.euclidean(
                    *(one / np.linalg.norm(one) for one in (own_energy[:, both].ravel(), energy[:, both].ravel()))
                )
            )
    assert scores(FIRST, MATE, reach=8) == pytest.approx([1 - min(euclidean) / 2**0.5, 1 - min(hammings)], abs=0.002)


@pytest.mark.parametrize("divide", ["response", "image"])
def test_a_mate_scores_above_a_stranger_and_a_turn_within_reach_costs_nothing(divide):
    settings = replace(SMALL, divide=divide)
    turned = replace(FIRST, pixels=np.roll(FIRST.pixels, 16, axis=1), mask=np.roll(FIRST.mask, 16, axis=1))
    assert (scores(FIRST, MATE, settings) > scores(FIRST, STRANGER, settings) + 0.02).all()
    assert scores(turned, FIRST, settings) == pytest.approx([1, 1], abs=0.005)
    assert scores(turned, FIRST, settings, reach=8)[1] < 0.7


def test_what_is_masked_or_outside_the_region_has_no_say_unless_the_region_is_off():
    noise = np.random.default_rng(0).uniform(0, 255, (64, 512)).astype(np.float32)
    spoilt = replace(FIRST, pixels=np.where(FIRST.mask, FIRST.pixels, noise))
    assert scores(spoilt, MATE) == pytest.approx(scores(FIRST, MATE))
    whole = replace(SMALL, roi=False)
    assert (region_of(FIRST, SMALL).shape, region_of(FIRST, whole).shape) == ((48, 512), (64, 512))
    assert scores(spoilt, MATE, whole) != pytest.approx(scores(FIRST, MATE, whole), abs=0.003)


@pytest.mark.parametrize("columns", [0, 8])
def test_a_sliver_of_iris_does_not_score_well_even_against_itself(columns):
    sliver = replace(FIRST, mask=(np.arange(512) < columns) & (np.arange(64) < 8)[:, None])
    assert (scores(sliver, sliver) < 0.6).all()


@pytest.mark.parametrize(
    ("changes", "cause"),
    [({"scales": 8}, "scales must be from 1 to 7"), ({"k_max": np.nan}, "k_max"), ({"block": (5, 8)}, "block's rows")],
)
def test_an_impossible_bank_is_refused(changes, cause):
    with pytest.raises(SettingsError, match=cause):
        GaborSettings(**changes)
