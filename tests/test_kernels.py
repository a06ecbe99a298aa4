import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

from irisray.kernels import elastic, hamming, tensor, warped
from irisray.kernels.sliced import SlicedCodes
from irisray.training.runs import best_device

DEVICE = best_device()


def reference(probe, other, reach):
    """The comparison as the docs state it, on plain numbers."""
    turns, rises = range(-reach - 2, reach + 3), range(5)
    padded = np.pad(probe.astype(int), ((2, 2), (0, 0)))
    products = np.array([[np.roll(padded[rise : rise + 32], turn, 1) * other for rise in rises] for turn in turns])
    products *= np.repeat([5, 4, 4, 3], 8)[:, None]
    alone = products.reshape(len(turns), 5, 4, 8, 8, 32).sum(axis=(3, 5))
    neighbours = np.array([[[[0, 0.5, 0], [0.5, 1, 0.5], [0, 0.5, 0]]]])
    patches = signal.convolve(np.pad(alone, ((0, 0),) * 3 + ((1, 1),), "wrap"), neighbours, "same", "direct")[..., 1:-1]
    best = np.array([patches[start : start + 5].max(axis=(0, 1)) for start in range(2 * reach + 1)])
    turn = int(best.sum(axis=(1, 2)).argmax())
    overlap = np.square(products).sum(axis=(2, 3)).mean()
    return (best[turn] - best.mean(axis=0)).sum(axis=0) / 2 / np.sqrt(overlap + 800), turn - reach


def random_values(rng, count, density=0.6):
    values = rng.choice([-1, 1], (count, 32, 256)) * (rng.random((count, 32, 256)) < density)
    for one in values:
        one[rng.integers(32) :, rng.integers(256) :][:, : rng.integers(100)] = 0
    return values.astype(np.int8)


def compare(probe, others, reach=15, threads=1):
    return elastic.compare(elastic.shift_table(probe, reach), reach, elastic.pack(others), threads)


@given(st.integers(0, 2**32), st.sampled_from([1, 6, 15, 16, 40]), st.sampled_from([0.0, 0.02, 0.6, 1.0]))
def test_the_kernel_equals_the_plain_reference(seed, reach, density):
    probe, *others = random_values(np.random.default_rng(seed), 3, density)
    scores, turns = compare(probe, np.array(others), reach)
    expected = [reference(probe, other, reach) for other in others]
    on_torch = tensor.elastic(elastic.shift_table(probe, reach), reach, elastic.pack(np.array(others)), DEVICE)
    for found in (scores, on_torch):
        assert found == pytest.approx(np.array([sectors for sectors, _ in expected]), abs=1e-4)
    assert turns.tolist() == [turn for _, turn in expected]


@pytest.mark.parametrize("count", [0, 1, 33, 700])
def test_threads_and_neighbours_change_no_score(count):
    values = random_values(np.random.default_rng(count), count + 1)
    table, codes = elastic.shift_table(values[0], 15), elastic.pack(values)[1:]
    alone = [elastic.compare(table, 15, code[None])[0][0].tolist() for code in codes]
    assert elastic.compare(table, 15, codes, threads=3)[0].tolist() == alone


def test_a_turned_and_warped_copy_stands_far_above_a_stranger():
    probe, stranger = random_values(np.random.default_rng(0), 2)
    mate = np.roll(probe, 9, axis=1)
    mate[:, 128:] = np.roll(mate, (2, -3), axis=(0, 1))[:, 128:]
    scores, turns = compare(probe, np.array([mate, stranger]))
    assert scores[0].sum() > 10 * scores[1].sum()
    assert 6 <= turns[0] <= 9


def test_unpacking_undoes_packing():
    (values,) = random_values(np.random.default_rng(0), 1)
    assert np.array_equal(elastic.unpack(elastic.pack(values)), values)


def test_a_table_of_too_few_shifts_is_refused():
    values = random_values(np.random.default_rng(0), 1)
    with pytest.raises(ValueError, match="can't compare"):
        elastic.compare(elastic.shift_table(values[0], 15), 30, elastic.pack(values))


@given(st.integers(0, 1000), st.sampled_from([1, 2, 7, 33]), st.sampled_from([1, 5, 511, 513, 2100]))
def test_each_rigid_kernel_counts_as_numpy_does(seed, words, count):
    rng = np.random.default_rng(seed)
    probes, codes = (rng.integers(2**64, size=(*shape, 2, words), dtype=np.uint64) for shape in ((2, 3), (count,)))
    probes[0, 0, 1], probes[1, 0, 1] = 2**64 - 1, 0
    codes[0] = probes[0, 0]
    both = probes[:, :, None, 1] & codes[:, 1]
    shared, differing = (
        np.bitwise_count(one).sum(axis=3, dtype=int) for one in (both, both & (probes[:, :, None, 0] ^ codes[:, 0]))
    )
    tosses = np.maximum(96 - shared, 0)
    expected = 1 - ((differing + tosses / 2) / (shared + tosses)).min(axis=1)
    assert hamming.agreement(probes, codes) == pytest.approx(expected, abs=1e-6)
    for found in (SlicedCodes(codes).correlation(probes, 96, threads=2), tensor.correlation(probes, codes, 96, DEVICE)):
        assert np.abs(0.5 + found / 2 - expected).max() < (1e-3 if DEVICE.type == "cuda" else 1e-6)


@pytest.mark.long
def test_the_kernels_are_right_on_a_cpu_with_no_vector_or_popcount_instructions(tmp_path):
    environment = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": "", "NUMBA_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-m", "pytest", "-q", __file__, "-k", "plain_reference or as_numpy"]
    run = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert "2 passed" in run.stdout, run.stdout


def plain_warped(probe, embedding, parts):
    """Each part's share at the best rotation, a number at a time."""
    products = (probe * embedding).reshape(len(probe), parts, -1).sum(axis=2)

    def pooled(turn, part):
        return np.dot([0.25, 0.5, 0.25], products[turn].take([part - 1, part, part + 1], mode="wrap"))

    def best(turn, part):
        near = (other for other in (turn - 1, turn, turn + 1) if 0 <= other < len(probe))
        return max(pooled(other, part) * (1 if other == turn else 0.8) for other in near)

    return max(([best(turn, part) for part in range(parts)] for turn in range(len(probe))), key=sum)


@pytest.mark.parametrize(("turns", "dimensions", "parts"), [(15, 1024, 16), (1, 12, 1), (35, 64, 16), (16, 72, 2)])
def test_the_warped_cosine_equals_a_plain_loop_for_bytes_and_for_signs(turns, dimensions, parts):
    rng = np.random.default_rng(turns)
    probe = rng.integers(-127, 128, (turns, dimensions)).astype(np.float32)
    embeddings = rng.integers(-127, 128, (warped.BLOCK + 3, dimensions), np.int8)
    signs, some = np.packbits(embeddings > 0, axis=1, bitorder="little"), [0, 1, 130, -1]
    shares = warped.compare(probe, embeddings, parts)
    scores = warped.compare_signs(warped.sign_table(probe), turns, signs, parts)
    for one in some:
        assert shares[:, one] == pytest.approx(plain_warped(probe, embeddings[one], parts), abs=0.1)
        corner = np.where(embeddings[one] > 0, 1, -1)
        assert scores[one] == pytest.approx(sum(plain_warped(probe, corner, parts)), abs=0.1)
    assert np.array_equal(warped.compare(probe, embeddings[some], parts), shares[:, some])
    assert np.array_equal(warped.compare_signs(warped.sign_table(probe), turns, signs[some], parts), scores[some])


def test_the_warped_cosine_is_the_cosine_where_nothing_slips():
    probe = np.random.default_rng(0).integers(-127, 128, (15, 1024)).astype(np.float32)
    assert warped.compare(probe, probe[4:5], 16).sum() == pytest.approx(probe[4] @ probe[4])
    assert warped.compare(probe[:1], -probe[:1], 1).sum() == pytest.approx(-probe[0] @ probe[0])


def test_signs_of_another_length_are_refused():
    with pytest.raises(ValueError, match="can't compare"):
        warped.compare_signs(warped.sign_table(np.ones((15, 64), np.float32)), 15, np.ones((3, 7), np.uint8), 16)
