import numpy as np
import pytest

from irisray.data.simulator import make_eye, take_strip
from irisray.gallery.index import ShortlistIndex
from irisray.gallery.search import Searcher, SearchSettings
from irisray.gallery.store import Chunk
from irisray.matching.model import load_model
from irisray.matching.templates import Probe, make_template

SIZE = 600


@pytest.fixture(scope="module")
def chunk():
    templates = [make_template(take_strip(make_eye(8, n, 0), "nir", 0), load_model()) for n in range(SIZE)]
    labels = [(str(n), "left") for n in range(SIZE)]
    return Chunk(labels, np.stack([one.code for one in templates]), np.stack([one.embedding for one in templates]))


def searcher_of(chunk, *cuts):
    searcher = Searcher(load_model())
    for start, end in zip((0, *cuts), cuts, strict=False):
        searcher.add(Chunk(chunk.labels[start:end], chunk.codes[start:end], chunk.embeddings[start:end]))
    return searcher


def probe(person, spectrum="vis"):
    return Probe(take_strip(make_eye(8, person, 0), spectrum, 1), load_model())


@pytest.mark.parametrize("spectrum", ["vis", "nir"])
def test_a_shortlist_of_one_in_a_hundred_keeps_what_the_exact_search_finds(chunk, spectrum):
    searcher, kept = searcher_of(chunk, SIZE), []
    for person in range(60):
        exact, short = (searcher.search(probe(person, spectrum), SearchSettings(shortlist=k)) for k in (None, 0.01))
        assert (exact.compared, short.compared, short.threshold) == (SIZE, 6, exact.threshold)
        if exact.candidates[0].score > exact.threshold:
            assert exact.candidates[0].subject == str(person)
            kept.append(short.candidates[0] == exact.candidates[0])
    assert len(kept) >= 48
    assert np.mean(kept) >= 0.95


def test_adding_in_pieces_changes_no_answer(chunk):
    settings = SearchSettings(shortlist=20)
    assert searcher_of(chunk, 1, 40, 41, SIZE).search(probe(0), settings) == searcher_of(chunk, SIZE).search(
        probe(0), settings
    )


def test_the_threshold_rises_with_the_gallery_and_with_caution(chunk):
    cases = ((10, 0.01), (400, 0.01), (400, 0.0001))
    small, large, careful = (
        searcher_of(chunk, n).search(probe(0), SearchSettings(fpir)).threshold for n, fpir in cases
    )
    assert small < large < careful


def test_the_index_agrees_with_brute_force_on_the_embeddings_signs(chunk):
    index, queries = ShortlistIndex(1024), probe(3).queries()
    index.add(chunk.embeddings)
    expected = np.argsort(-(queries @ np.sign(chunk.embeddings).T).max(axis=0))
    found = index.nearest(queries, 50)
    assert found[0] == expected[0] == 3
    assert len(set(found) & set(expected[:50])) >= 47


def test_asking_for_more_than_there_is_gives_each_row_once(chunk):
    index = ShortlistIndex(1024)
    index.add(chunk.embeddings[:5])
    assert sorted(index.nearest(probe(0).queries(), 100)) == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(
    ("settings", "size", "expected"),
    [
        ({}, 5000, 5000),
        ({}, 5001, 1000),
        ({}, 10**6, 2000),
        ({"exact": True}, 10**6, 10**6),
        ({"shortlist": 0.05}, 544, 27),
    ],
)
def test_how_many_are_compared(settings, size, expected):
    assert SearchSettings(**settings).to_compare(size) == expected
