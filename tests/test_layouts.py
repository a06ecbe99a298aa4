from itertools import product

import pytest

import irisray
from irisray.data.sources import collect
from irisray.errors import SourceError

# Each set's path, subject prefix, and the spellings of NIR and VIS that it has.
TREES = {
    "polyu": ("PolyU_Cross_Session_1/PolyU_Cross_Iris/{s:03}/{E}/{b}/{s:03}_{E}_{b}_{n}.tiff", "NIR", "VIS"),
    "polyu strips": ("PolyU_Cross_Norm_Unenhanced/{s:03}/{E}/{b}/{s:03}_{E}_{b}_{n}_imno.bmp", "NIR", "VIS"),
    "cross-eyed": ("{E}/{s:03}/{b}/image_{n}.png", "NIR", "VW"),
    "utiris rgb": ("RGB Images/{s:03}/IMG_{s:03}_{E}_{n}.JPG", None, ""),
    "utiris infrared": ("Infrared Images/{s:03}/{s:03}_{E}/Img_{s:03}_{E}_{n}.bmp", "", None),
    "casia-v1": ("{s:03}/1/{s:03}_1_{n}.bmp", "", None),
    "casia-interval": ("{s:03}/{E}/S1{s:03}{E}{n:02}.jpg", "", None),
    "casia-thousand": ("{s:03}/{E}/S5{s:03}{E}{n:02}.jpg", "", None),
    "iitd": ("{s:03}/{n:02}_{E}.bmp", "", None),
    "mmu": ("{s:03}/{eye}/name{e}{n}.bmp", "", None),
    "upol": ("{s:03}{E}_{n}.png", None, ""),
}


def touch(root, path):
    (root / path).parent.mkdir(parents=True, exist_ok=True)
    (root / path).touch()
    return str(root / path)


@pytest.mark.parametrize("spelling", [str, str.lower])
@pytest.mark.parametrize("name", TREES)
def test_each_set_is_recognised_from_its_root(name, spelling, tmp_path):
    pattern, *bands = TREES[name]
    expected = {}
    for subject, eye, shot, (spectrum, band) in product(
        (7, 120), ("left", "right"), (1, 12), zip(("nir", "vis"), bands, strict=True)
    ):
        if band is not None:
            path = touch(
                tmp_path, spelling(pattern.format(s=subject, E=eye[0].upper(), e=eye[0], eye=eye, b=band, n=shot))
            )
            expected[path] = (f"{name.split()[0]}-{subject:03}", "unknown" if name == "casia-v1" else eye, spectrum)
    records = collect(tmp_path)
    assert {one.name: (one.subject, one.eye, one.spectrum) for one in records} == expected
    assert {one.unwrapped for one in records} == {name == "polyu strips"}
    # Where both spectra are taken at once, each NIR image shares its instant with just one VIS image.
    instants = {(one.subject, one.capture) for one in records if one.capture}
    assert len(instants) == (8 if None not in bands else 0)


def test_a_root_with_polyus_photos_and_strips_gives_the_photos(tmp_path):
    photo, _ = (touch(tmp_path, TREES[name][0].format(s=1, E="L", b="NIR", n=1)) for name in ("polyu", "polyu strips"))
    assert [one.name for one in collect(tmp_path)] == [photo]


def test_a_stray_image_in_a_set_is_named_and_a_given_subject_overrules_a_layout(tmp_path):
    for name in ("001L_1.png", "001L_2.png", "poster.png"):
        touch(tmp_path, name)
    with pytest.raises(SourceError, match=r"poster\.png has no subject"):
        irisray.evaluate(tmp_path, tmp_path / "out")
    assert {one.subject for one in collect(tmp_path, subject="ana")} == {"ana"}


@pytest.mark.parametrize("layout", ["polyu", "polyu-strips"])
def test_a_simulated_polyu_tree_can_be_inspected_enrolled_and_searched(layout, tmp_path, cli):
    assert irisray.simulate(tmp_path / "set", 2, seed=1, shots=1, layout=layout) == 8
    assert cli("inspect", tmp_path / "set", "--pictures", tmp_path / "drawn").status == 0
    records = collect(tmp_path / "set")
    with irisray.Gallery(tmp_path / "gallery") as gallery:
        gallery.enroll([one for one in records if one.spectrum == "nir"])
        probes = [one for one in records if one.spectrum == "vis"]
        best = [result.candidates[0] for result in gallery.identify(probes)]
    assert [(one.subject, one.eye) for one in best] == [one.identity for one in probes]
