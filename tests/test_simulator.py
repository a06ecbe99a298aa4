import numpy as np
import pytest
from PIL import Image

import irisray
from irisray.data.simulator import RESERVED_SEED, make_eye, take_photo, take_strip
from irisray.errors import SettingsError
from irisray.matching.matchers import make_matcher
from irisray.matching.model import load_model


def score(first, second):
    return make_matcher("elastic", load_model()).compare([first], [second]).item()


def test_a_seed_fixes_every_pixel():
    first, again, other = (take_photo(make_eye(seed, 3, 0), "vis", 1).pixels for seed in (5, 5, 6))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)
    strips = [take_strip(make_eye(5, 3, 0), "nir", 1) for _ in range(20)]
    assert len({strip.pixels.tobytes() for strip in strips}) == 1


@pytest.mark.parametrize("spectrum", ["nir", "vis"])
def test_a_fast_strip_shows_the_same_iris_as_its_photo_and_not_the_other_eye(spectrum):
    left, right = make_eye(5, 0, 0), make_eye(5, 0, 1)
    photographed = irisray.read_eye(take_photo(left, spectrum, 0).pixels).strip
    assert score(take_strip(left, spectrum, 0), photographed) > 15
    assert score(take_strip(right, spectrum, 0), photographed) < 4


def test_melanin_darkens_vis_and_hides_the_texture_that_nir_sees():
    eyes = sorted((make_eye(5, person, 0) for person in range(60)), key=lambda eye: eye.melanin)
    strips = [(take_strip(eye, "vis", 0), take_strip(eye, "nir", 0)) for eye in eyes]
    scores = [score(vis, nir) for vis, nir in strips]
    brightness = [np.median(vis.pixels[vis.mask]) for vis, _ in strips]
    assert np.mean(scores[:15]) > 1.3 * np.mean(scores[-15:])
    assert np.mean(brightness[:15]) > 1.3 * np.mean(brightness[-15:])


def test_written_truth_describes_the_written_photos(people, rows):
    assert (len(rows["nir"]), len(rows["vis"]), len(rows["truth"])) == (16, 16, 32)
    for row in rows["truth"]:
        y, x = np.nonzero(np.asarray(Image.open(people / row["mask"])))
        assert np.hypot(x - float(row["iris_x"]), y - float(row["iris_y"])).max() == pytest.approx(
            float(row["iris_r"]), abs=1
        )
        assert Image.open(people / row["path"]).mode == {"nir": "L", "vis": "RGB"}[row["spectrum"]]


def test_simulate_spares_other_files_and_the_training_seeds(tmp_path):
    (tmp_path / "nir.csv").write_text("mine")
    with pytest.raises(SettingsError, match="already holds other files"):
        irisray.simulate(tmp_path, 1)
    with pytest.raises(SettingsError, match="seed"):
        irisray.simulate(tmp_path / "new", 1, seed=RESERVED_SEED)
    assert (tmp_path / "nir.csv").read_text() == "mine"
