"""The shortlist and the decisions, on snapshots of simulated templates."""

import gc
import threading
from dataclasses import replace
from types import SimpleNamespace

import cv2
import faiss
import numpy as np
import pytest
import torch
from scipy import stats

from irisray.data.simulator import make_eye, take_strip
from irisray.eye.strip import without_outliers
from irisray.gallery import index
from irisray.gallery.search import _fused, search, search_shards
from irisray.gallery.segments import Segment, eye_key
from irisray.gallery.shortlist import Quota, nearest
from irisray.gallery.snapshot import Snapshot
from irisray.interface import SearchSettings
from irisray.kernels import devices, warped
from irisray.matching.calibration import Calibration
from irisray.matching.matchers import make_matcher
from irisray.matching.model import load_model
from irisray.parallel import in_order

SIZE = 600
MATCHER = make_matcher("default", load_model())


def strip(number, spectrum="nir", shot=0):
    """Entry n is eye n % 2 of person n // 2."""
    return take_strip(make_eye(8, number // 2, number % 2), spectrum, shot)


@pytest.fixture(scope="module")
def templates():
    return MATCHER.templates_of(map(strip, range(SIZE)))


def snapshot_of(templates, segment=200, eyes=None):
    ids = np.arange(len(templates))
    keys = np.array([eye_key(str(n // 2), ("left", "right")[n % 2]) for n in (ids if eyes is None else eyes)])
    parts = (slice(start, start + segment) for start in range(0, len(ids), segment))
    segments = [Segment.of((n, "", ""), ids[one], keys[one], templates[one]) for n, one in enumerate(parts)]
    return Snapshot(0, 0, MATCHER.model, MATCHER.layout, segments)


def probe(number, spectrum="vis", shot=1):
    return MATCHER.probe(strip(number, spectrum, shot))


@pytest.mark.parametrize("spectrum", ["vis", "nir"])
def test_a_shortlist_of_one_in_a_hundred_keeps_what_the_exact_search_finds(templates, spectrum):
    snapshot, kept = snapshot_of(templates), []
    for number, image in ((n, probe(n, spectrum)) for n in range(50)):
        exact, short = (search(snapshot, [image], SearchSettings(shortlist=k)) for k in (None, 0.01))
        assert (exact.compared, short.compared, short.threshold(0.01)) == (SIZE, 6, exact.threshold(0.01))
        if exact.scores[0] > exact.threshold(0.01):
            assert exact.ids[0] == number
            kept.append((short.ids[0], short.scores[0]) == (number, exact.scores[0]))
    assert len(kept) >= 42
    assert all(kept)


def test_how_a_gallery_is_cut_into_segments_changes_no_answer(templates):
    found = [search(snapshot_of(templates, cut), [probe(0)], SearchSettings(shortlist=20)) for cut in (SIZE, 130, 37)]
    assert len({(tuple(one.ids), tuple(one.scores), one.threshold(0.01)) for one in found}) == 1


@pytest.mark.parametrize("size", [0, 90, SIZE])
@pytest.mark.parametrize("settings", [{}, {"shortlist": 20}, {"shortlist": 140, "top": 60}], ids=str)
def test_any_number_of_shards_gives_the_answer_of_one(templates, size, settings):
    """Some eyes are enrolled twice, far apart, so that scores tie across shards."""
    eyes, settings = np.r_[np.arange(size), np.arange(size // 10)], SearchSettings(**settings)
    whole = snapshot_of(templates.take(eyes), 50, eyes)

    def told(found):
        return found.ids, found.scores, found.compared, found.size, found.threshold(0.01)

    for images, without in [([probe(2)], None), ([probe(2)], "1"), ([probe(4), probe(5), probe(900)], None)]:
        expected = search(whole, images, settings, without)
        assert not size or (expected.ids[0] // 2 in (1, 2)) == (without is None)
        for count in (2, 5, 20):
            shards = [replace(whole, segments=whole.segments[n::count], first=n == 0) for n in range(count)]

            def spread(step, shards=shards, images=images):
                return [step(one, images) for one in shards]

            found = search_shards(spread, len(whole), len(images), MATCHER.fusion, settings, without)
            assert told(found) == told(expected)


@pytest.mark.parametrize("turns", [1, 8, 15, 30])
def test_the_index_agrees_with_brute_force_on_the_embeddings_signs(templates, turns):
    queries = np.random.default_rng(turns).normal(size=(turns, 1024)).astype(np.float32)
    expected = np.argsort(-queries @ np.where(templates["embedding"] > 0, 1, -1).T)[:, :20]
    rows = index.ShortlistIndex(index.signs_of(templates["embedding"]), 1024).search(queries, 20)[1].reshape(turns, -1)
    assert min(len(set(own) & set(true)) for own, true in zip(rows, expected, strict=True)) >= 18


def test_the_nearest_signs_are_mostly_those_of_a_warped_comparison_with_all(templates):
    queries = probe(3).turned["cpgan"]
    signs = np.where(templates["embedding"] > 0, 1, -1)
    expected = np.argsort(-warped.compare(queries.whole[0], signs, queries.parts).sum(axis=0))
    places, similarities = nearest(snapshot_of(templates), queries, Quota(12, SIZE), np.empty(0, int))
    assert places[similarities.argmax()] == expected[0] == 3
    assert len(set(places) & set(expected[:48])) >= 45
    assert nearest(snapshot_of(templates[:5]), queries, Quota(100, 5), np.array([1]))[0].tolist() == [0, 2, 3, 4]


def test_a_shortlist_keeps_mates_whose_ring_is_sheared(templates):
    """A misplaced pupil turns one side of the ring against the other, which no one rotation undoes."""
    snapshot, kept = snapshot_of(templates), []
    places = np.float32(COLUMN + 6 * np.sin(2 * np.pi * COLUMN / 512)), np.float32(ROW)
    for number in range(60):
        plain = strip(number, "vis", 1)
        pixels = cv2.remap(plain.pixels, *places, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
        image = MATCHER.probe(replace(plain, pixels=pixels))
        exact, short = (search(snapshot, [image], SearchSettings(shortlist=k)) for k in (None, 2))
        if exact.scores[0] > exact.threshold(0.01):
            kept.append(short.ids[0] == number)
    assert len(kept) >= 42
    assert all(kept)


@pytest.mark.parametrize(
    ("settings", "size", "expected"),
    [
        ({}, 1000, 1000),
        ({}, 1001, 128),
        ({}, 10**6, 200),
        ({"top": 100}, 5000, 400),
        ({"exact": True}, 10**6, 10**6),
        ({"shortlist": 0.05}, 544, 27),
    ],
)
def test_how_many_are_compared(settings, size, expected):
    assert SearchSettings(**settings).to_compare(size) == expected


@pytest.mark.parametrize("size", [10, SIZE])
def test_strangers_match_no_more_often_than_promised_and_no_template_draws_them(templates, size):
    snapshot, settings = snapshot_of(templates[:size]), SearchSettings(top=1)
    found = [search(snapshot, [probe(number)], settings) for number in range(1000, 1100)]
    matched = {fpir: sum(one.scores[0] > one.threshold(fpir) for one in found) for fpir in (0.01, 0.1, 0.5)}
    assert matched[0.01] <= 2
    assert matched[0.1] <= 10
    assert 1 < matched[0.5] <= 50
    assert np.bincount([one.ids[0] for one in found]).max() <= stats.binom.isf(0.001 / size, 100, 1 / size) + 2


def test_a_person_who_is_enrolled_many_times_keeps_their_threshold(templates):
    many = np.r_[np.arange(SIZE), np.zeros(SIZE, int)]
    crowded = search(snapshot_of(templates.take(many), eyes=many), [probe(0)], SearchSettings(fpir=0.02, exact=True))
    usual = search(snapshot_of(templates), [probe(0)], SearchSettings())
    assert (crowded.ids, crowded.threshold(0.02)) == (usual.ids, pytest.approx(usual.threshold(0.01), abs=0.001))


ROW, COLUMN = np.indices((64, 512))
PANES = ((COLUMN // 9 + ROW // 14) % 3 > 0) & (COLUMN % 9 > 1) & (abs(ROW - 30) < 22)


def mirroring(middle, strength):
    def spoil(one):
        window = cv2.GaussianBlur(np.float32(PANES & (abs(COLUMN - middle) < 32)), (0, 0), 0.8)
        pixels = (one.pixels + strength * np.median(one.pixels) * window).clip(0, 255)
        return replace(one, pixels=pixels, mask=without_outliers(pixels, one.mask))

    return spoil


@pytest.mark.parametrize(
    "spoil",
    [
        lambda one: replace(one, mask=one.mask & (COLUMN < 256)),
        lambda one: replace(one, mask=one.mask & (abs(COLUMN - 128) < 64)),
        lambda one: replace(one, mask=one.mask & (abs(COLUMN - 128) < 20)),
        lambda one: replace(one, pixels=cv2.GaussianBlur(one.pixels, (0, 0), 1.5)),
        lambda one: replace(one, pixels=cv2.GaussianBlur(one.pixels, (0, 0), 3)),
        mirroring(96, 0.1),
        mirroring(128, 0.3),
    ],
    ids=["half hidden", "a quarter in sight", "a sliver", "blurred", "very blurred", "a faint window", "a clear one"],
)
def test_what_two_strangers_photos_share_does_not_make_them_match(spoil):
    probes, others = ([spoil(strip(number)) for number in range(first, first + 24)] for first in (0, 24))
    references, matches = MATCHER.templates_of(others), 0
    for image in map(MATCHER.probe, probes):
        limit = search(snapshot_of(references[:1]), [image], SearchSettings()).threshold(0.0001)
        matches += np.count_nonzero(image.scores(references) > limit)
    assert matches == 0


def test_two_eyes_that_are_each_too_weak_make_a_match_together(templates):
    snapshot, settings, alone, together = snapshot_of(templates), SearchSettings(shortlist=30), 0, 0
    for person in range(16):
        eyes = [strip(2 * person + side, "vis", 1) for side in (0, 1)]
        noise = np.random.default_rng(person).normal(0, 1, (2, 64, 512)).astype(np.float32)
        images = [
            MATCHER.probe(replace(one, pixels=(one.pixels * (1 + 0.3 * own)).clip(0)))
            for one, own in zip(eyes, noise, strict=True)
        ]
        found = [search(snapshot, some, settings) for some in (images[:1], images[1:], images)]
        first, second, both = (one.scores[0] > one.threshold(1e-6) and one.ids[0] // 2 == person for one in found)
        alone, together = alone + (first or second), together + both
    assert together > alone > 0


@pytest.mark.parametrize("alike", [False, True])
def test_several_images_of_a_stranger_keep_the_promise_whether_or_not_they_share_their_luck(alike):
    rng, keys, best = np.random.default_rng(0), np.array([0, 0, 1, 4, 5, 5]), []
    for _ in range(3000):
        surprises = rng.exponential(size=(4, len(keys)))
        best.append(_fused(surprises[[0, 0, 1, 1]] if alike else surprises, keys, keys[[0, 3]]).max())
    assert 0.01 < np.mean(np.array(best) > np.log(1.5 * len(keys) / 0.1)) < 0.1


def test_a_calibration_tightens_a_broken_promise_and_never_loosens_one():
    rates = np.sort(np.random.default_rng(0).random(4000))
    promise, basis = Calibration(rates / 5, 1000).promise_for(0.01, 1500)
    assert (basis, 0.005 < 5 * promise < 0.01) == ("measured", True)
    assert stats.binom.cdf(np.sum(rates / 5 < promise), 4000, 0.01) <= 0.05
    assert Calibration(rates**0.3, 1000).promise_for(0.01, 1000) == (0.01, "measured")
    assert Calibration(rates**0.3, 1000).promise_for(0.01, 2001) == (0.01, "extrapolated")
    promise, basis = Calibration(rates / 5, 1000).promise_for(1e-5, 1000)
    assert (basis, promise < 1e-5 / 4) == ("extrapolated", True)


@pytest.fixture
def two_cards(monkeypatch):
    """FAISS's calls for a card, answered by the index's CPU twin under a card's limits."""
    made = []

    class Twin:
        def __init__(self, resources, card, flat, options):
            assert (type(flat), options.useFloat16) == (faiss.IndexFlatIP, True)
            self.index = faiss.IndexScalarQuantizer(flat.d, faiss.ScalarQuantizer.QT_fp16, flat.metric_type)
            self.index.add(flat.reconstruct_n())
            self.busy, self.record = resources, SimpleNamespace(card=card, searches=0, freed=False)
            made.append(self.record)

        def search(self, queries, count):
            assert count <= 2048
            assert self.busy.acquire(blocking=False), "two threads use one card's resources"
            self.record.searches += 1
            answer = self.index.search(queries, count)
            self.busy.release()
            return answer

        def __del__(self):
            self.record.freed = True

    calls = {"get_num_gpus": lambda: 2, "StandardGpuResources": threading.Lock, "index_cpu_to_gpu": Twin}
    for name, value in (calls | {"GpuClonerOptions": SimpleNamespace}).items():
        monkeypatch.setattr(faiss, name, value, raising=False)
    monkeypatch.setattr(index, "free_memory", lambda card: (5 << 30) * (len(made) < 4))
    index.cards.cache_clear()
    yield made
    index.cards.cache_clear()


def test_cards_share_the_segments_while_they_have_room_and_give_the_cpus_answers(templates, request):
    images, settings = [probe(number) for number in range(8)], SearchSettings(top=1, shortlist=10)
    expected = [search(snapshot_of(templates, 100), [one], settings) for one in images]
    made, snapshot = request.getfixturevalue("two_cards"), snapshot_of(templates, 100)
    assert [one.index.on_card for one in snapshot.segments] == [True] * 4 + [False] * 2
    found = list(in_order(lambda one: search(snapshot, [one], settings), images))
    assert [(one.ids, one.scores) for one in found] == [(one.ids, one.scores) for one in expected]
    assert [(one.card, one.searches) for one in made] == [(0, 8), (1, 8), (0, 8), (1, 8)]
    snapshot = None
    gc.collect()
    search(snapshot_of(templates, 300), images[:1], settings)
    assert all(one.freed for one in made)


def test_more_neighbours_than_a_card_can_give_come_whole_from_the_cpu(two_cards):
    rng = np.random.default_rng(0)
    large = index.ShortlistIndex(rng.integers(256, size=(3000, 8), dtype=np.uint8), 64, index.card_for(0))
    query = rng.standard_normal((1, 64), np.float32)
    assert [len(set(large.search(query, count)[1])) for count in (2048, 2049)] == [2048, 2049]
    assert two_cards[0].searches == 1


def test_the_exhaustive_comparison_in_torch_gives_the_same_search(templates, monkeypatch):
    snapshot, image = snapshot_of(templates), probe(4)
    expected = search(snapshot, [image], SearchSettings(exact=True))
    monkeypatch.setattr(devices, "accelerator", lambda: torch.device("cpu"))
    monkeypatch.setattr(devices, "WORTH_A_GPU", 1)
    monkeypatch.delattr("irisray.kernels.elastic.compare")
    found = search(snapshot, [image], SearchSettings(exact=True))
    assert (found.ids, found.scores) == (expected.ids, pytest.approx(expected.scores, abs=1e-5))
