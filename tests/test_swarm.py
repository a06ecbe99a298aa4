"""The swarm, on functions whose optima are known."""

from itertools import islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as some
from scipy.optimize import rosen

from irisray.gabor.swarm import SwarmSettings, fly

MIXED = {"x": (-5.0, 5.0), "y": (-5.0, 5.0), "m": (1, 7), "n": (1, 8)}


def course(function, bounds, iterations, seed=0, **settings):
    flight = fly(bounds, SwarmSettings(**settings), [seed], lambda points: [function(**one) for one in points])
    return list(islice(flight, iterations))


def best_of(function, bounds, iterations, seeds=range(5), **settings):
    rounds = (one for seed in seeds for one in course(function, bounds, iterations, seed, **settings))
    return max((pair for one in rounds for pair in zip(*one, strict=True)), key=lambda pair: pair[1])


def bowl(x, y, m=3, n=6):
    return -((x - 1.5) ** 2 + (y + 2) ** 2 + (m - 3) ** 2 + (n - 6) ** 2)


def rastrigin(x, y):
    return -sum(one**2 + 10 - 10 * np.cos(2 * np.pi * one) for one in (x, y))


@pytest.mark.parametrize(
    ("function", "names", "optimum"),
    [
        (bowl, "xymn", (1.5, -2, 3, 6)),
        (rastrigin, "xy", (0, 0)),
        (lambda x, y: -rosen([x, y]), "xy", (1, 1)),
        (lambda m, n: m - abs(n - 1), "mn", (7, 1)),
        (lambda x, y: x - y, "xy", (5, -5)),
    ],
)
def test_five_restarts_of_the_papers_budget_find_the_optimum(function, names, optimum):
    point, _ = best_of(function, {name: MIXED[name] for name in names}, 100)
    assert list(point.values()) == pytest.approx(optimum, abs=0.02)


def test_it_beats_random_search_at_equal_cost_on_a_smooth_function():
    swarm, random = (best_of(bowl, MIXED, 30, method=method)[1] for method in ("swarm", "random"))
    assert swarm > random / 100 > random


@given(some.integers(0, 10**6), some.floats(0.01, 0.5), some.integers(1, 3))
def test_points_keep_within_the_bounds_and_both_speed_limits(seed, speed_limit, flip_limit):
    bounds = MIXED | {"m": (0, 7), "n": (0, 15)}
    limits = {"speed_limit": speed_limit, "flip_limit": flip_limit, "bit_c1": 1.0, "bit_c2": 1.0}
    places = np.array([[list(one.values()) for one in points] for points, _ in course(bowl, bounds, 8, seed, **limits)])
    low, high = np.array(list(bounds.values())).T
    assert ((low <= places) & (places <= high)).all()
    assert abs(np.diff(places[..., :2], axis=0)).max() <= 10 * speed_limit + 1e-9
    wholes = places[..., 2:].astype(int)
    assert np.bitwise_count(wholes[1:] ^ wholes[:-1]).sum(axis=2).max() == flip_limit


def test_a_seed_fixes_the_course_and_every_whole_number_can_come_up():
    assert course(bowl, MIXED, 5, seed=1) == course(bowl, MIXED, 5, seed=1) != course(bowl, MIXED, 5, seed=2)
    points = [one for points, _ in course(bowl, MIXED, 30, method="random") for one in points]
    assert ({one["m"] for one in points}, {one["n"] for one in points}) == (set(range(1, 8)), set(range(1, 9)))
