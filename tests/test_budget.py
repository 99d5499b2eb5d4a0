import itertools
from fractions import Fraction
from math import comb

import numpy as np
import pytest

from sigmafree.budget import required_iterations


def test_five_inliers_of_ten():
    assert required_iterations(5, 10, 2, 0.99) == (19, 17, pytest.approx(4.5), pytest.approx(63**0.5 / 2))


@pytest.mark.parametrize("confidence", [Fraction(1, 2), Fraction(3, 4), Fraction(7, 8), Fraction(99, 100)])
def test_each_budget_is_the_least_that_reaches_the_confidence(confidence):
    for size, inliers, rows in itertools.combinations_with_replacement(range(1, 9), 3):
        found = required_iterations(inliers, rows, size, float(confidence))
        exact, independent = Fraction(comb(inliers, size), comb(rows, size)), Fraction(inliers, rows) ** size
        for draws, chance in ((found.exact, exact), (found.independent, independent)):
            assert (1 - chance) ** draws <= 1 - confidence < (1 - chance) ** (draws - 1)


def test_against_simulated_draws():
    clean = np.random.default_rng(0).hypergeometric(6, 6, 3, 400_000) == 3
    waits, found = np.diff(np.flatnonzero(clean)), required_iterations(6, 12, 3, 0.9)
    assert (waits.mean(), waits.std()) == pytest.approx((found.expected, found.spread), rel=0.02)
    assert np.mean(waits <= found.exact) == pytest.approx(0.9, abs=0.015)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((0.5, 10, 2), "inliers must be a whole number"),
        ((1, 10, 2), "sample_size <= inliers"),
        ((11, 10, 2), "inliers <= rows"),
        ((5, 10, 0), "1 <= sample_size"),
        ((5, 10, 2, 1.0), "confidence"),
        ((5, 10, 2, float("nan")), "confidence"),
        ((200, 10**6, 200), "too rarely"),
    ],
)
def test_bad_arguments(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        required_iterations(*arguments)
