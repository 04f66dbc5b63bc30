"""The random generators: their distributions, and that a seed decides their draws."""

import math
from collections.abc import Callable
from statistics import NormalDist
from typing import Any

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from numpy.typing import NDArray

from pycuda import curandom, gpuarray

pytestmark = pytest.mark.usefixtures("device")

COUNT = 1 << 16
# Kolmogorov and Smirnov's distance, which one fair sample in a thousand exceeds.
FAIR = 1.95 / math.sqrt(COUNT)


def seeded(seed: int = 1, offset: int = 0) -> curandom.XORWOWRandomNumberGenerator:
    return curandom.XORWOWRandomNumberGenerator(
        lambda n: gpuarray.to_gpu(np.full(n, seed, np.int32)), offset
    )


def distance(values: gpuarray.GPUArray, cdf: Callable[[float], float]) -> float:
    places = np.array([cdf(value) for value in np.sort(values.get()).tolist()])
    return np.abs(places - np.linspace(0, 1, len(places))).max()


def test_the_generator_is_philox() -> None:
    # The published answer for a counter and a key of zeros starts with these two words.
    assert seeded(0).gen_uniform(1, np.uint64).get() == 0x6627E8D5_E169C58D


def test_rand_is_uniform_and_follows_numpys_seed() -> None:
    np.random.seed(3)
    first, second = curandom.rand(COUNT), curandom.rand(COUNT)
    np.random.seed(3)
    assert_array_equal(curandom.rand(COUNT).get(), first.get())
    assert distance(first, float) < FAIR
    assert abs(np.corrcoef(first.get(), second.get())[0, 1]) < 0.02


@pytest.mark.parametrize("make", [seeded, curandom.ScrambledSobol64RandomNumberGenerator])
def test_normal_distributions(make: Callable[[], Any]) -> None:
    generator = make()
    assert distance(generator.gen_normal(COUNT, np.float32), NormalDist().cdf) < FAIR
    values = generator.gen_log_normal(COUNT, np.float64, 2, 0.5)
    assert distance(values, lambda value: NormalDist(2, 0.5).cdf(math.log(value))) < FAIR


@pytest.mark.parametrize("mean", [0.2, 13, 900, 20_000])
def test_poisson_distribution(mean: float) -> None:
    counts = np.bincount(seeded().gen_poisson(COUNT, np.uint32, mean).get())
    chances = [math.exp(k * math.log(mean) - mean - math.lgamma(k + 1)) for k in range(len(counts))]
    assert np.abs(np.cumsum(counts / COUNT - chances)).max() < FAIR


def test_poisson_means_can_come_from_the_array() -> None:
    values = gpuarray.to_gpu(np.tile(np.uint32([0, 4, 50]), (20_000, 1)))
    seeded().fill_poisson(values)
    assert_allclose(values.get().mean(0), [0, 4, 50], rtol=0.02)
    assert_allclose(values.get().var(0), [0, 4, 50], rtol=0.05)


def test_draws_continue_and_can_be_skipped() -> None:
    def draw(generator: Any, rounds: int = 1) -> NDArray[Any]:
        return generator.gen_uniform((rounds, generator.generators_per_block), np.float32).get()

    generator, expected = seeded(), draw(seeded(), 6)
    assert_array_equal(draw(generator, 2), expected[:2])
    assert_array_equal(draw(generator), expected[2:3])
    generator.call_skip_ahead(2)
    assert_array_equal(draw(generator), expected[5:])
    assert_array_equal(draw(seeded(offset=4)), expected[4:5])
    moved = seeded()
    moved.call_skip_ahead_sequence(1)
    for other in (moved, seeded(2)):
        assert (draw(other) != expected[0]).all()


def test_sobol_points_are_evenly_spread() -> None:
    generator = curandom.Sobol32RandomNumberGenerator()
    points = generator.gen_uniform((1024, generator.generators_per_block), np.float32).get()
    assert (np.arange(1024) == np.sort((points * 1024).astype(int), axis=0).T).all()
    for dimensions in ([0, 1], [2, 3]):
        assert (np.histogram2d(*points.T[dimensions], 8, [(0, 1)] * 2)[0] == 16).all()


def test_integers_have_no_normal_distribution() -> None:
    with pytest.raises(NotImplementedError, match="int32"):
        seeded().gen_normal(4, np.int32)
