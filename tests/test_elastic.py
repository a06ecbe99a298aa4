import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from irisray.kernels import elastic


def reference(probe, other, reach):
    """The comparison as the docs state it, on plain numbers."""
    turns, rises = range(-reach - 2, reach + 3), range(5)
    padded = np.pad(probe.astype(int), ((2, 2), (0, 0)))
    products = np.array([[np.roll(padded[rise : rise + 32], turn, 1) * other for rise in rises] for turn in turns])
    patches = products.reshape(len(turns), 5, 4, 8, 8, 32).sum(axis=(3, 5))
    best = np.array([patches[start : start + 5].max(axis=(0, 1)) for start in range(2 * reach + 1)])
    totals = (best - best.mean(axis=0)).sum(axis=(1, 2))
    overlap = np.abs(products).sum(axis=(2, 3)).mean()
    return totals.max() / np.sqrt(overlap + 50), int(best.sum(axis=(1, 2)).argmax()) - reach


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
    assert scores == pytest.approx([score for score, _ in expected], abs=1e-5)
    assert turns.tolist() == [turn for _, turn in expected]


@pytest.mark.parametrize("count", [0, 1, 33, 700])
def test_threads_and_neighbours_change_no_score(count):
    values = random_values(np.random.default_rng(count), count + 1)
    table, codes = elastic.shift_table(values[0], 15), elastic.pack(values)[1:]
    alone = [elastic.compare(table, 15, code[None])[0][0] for code in codes]
    assert elastic.compare(table, 15, codes, threads=3)[0].tolist() == alone


def test_a_turned_and_warped_copy_stands_far_above_a_stranger():
    probe, stranger = random_values(np.random.default_rng(0), 2)
    mate = np.roll(probe, 9, axis=1)
    mate[:, 128:] = np.roll(mate, (2, -3), axis=(0, 1))[:, 128:]
    scores, turns = compare(probe, np.array([mate, stranger]))
    assert scores[0] > 10 * scores[1]
    assert 6 <= turns[0] <= 9


def test_unpacking_undoes_packing():
    (values,) = random_values(np.random.default_rng(0), 1)
    assert np.array_equal(elastic.unpack(elastic.pack(values)), values)


def test_a_table_of_too_few_shifts_is_refused():
    values = random_values(np.random.default_rng(0), 1)
    with pytest.raises(ValueError, match="can't compare"):
        elastic.compare(elastic.shift_table(values[0], 15), 30, elastic.pack(values))


def test_the_kernel_is_right_on_a_cpu_with_no_vector_or_popcount_instructions(tmp_path):
    environment = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": "", "NUMBA_CACHE_DIR": str(tmp_path)}
    test = f"{__file__}::test_the_kernel_equals_the_plain_reference"
    run = subprocess.run([sys.executable, "-m", "pytest", "-q", test], env=environment, capture_output=True, text=True)
    assert "1 passed" in run.stdout, run.stdout
