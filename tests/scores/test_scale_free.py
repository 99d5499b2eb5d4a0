import math
from itertools import combinations

import numpy as np
import pytest
from scipy import integrate, special

from sigmafree.scores import ScaleFree
from sigmafree.scores.sweep import sweep

PRIORS = [(0.0, 0.0), (1.0, 0.25), (3.5, 1e-4)]


def formula(size, squares, rows, dim, dof, half_width, prior):
    freedom = size * dim - dof
    shape, outliers = freedom / 2 + prior[0], (rows - size) * dim * math.log(2 * half_width)
    return (
        special.gammaln(shape) - shape * np.log(squares / 2 + prior[1]) - freedom / 2 * math.log(2 * math.pi) - outliers
    )


def mixed_residuals(rng, rows, dim):
    return rng.normal(size=(rows, dim)) * np.where(rng.random((rows, 1)) < rng.random(), 10 ** rng.uniform(-5, 0), 30)


@pytest.mark.parametrize("prior", PRIORS)
@pytest.mark.parametrize(("dim", "dof"), [(1, 0), (1, 5), (2, 8), (3, 6)])
def test_equals_the_maximum_over_all_subsets(rng, dim, dof, prior):
    for _ in range(10):
        residuals, half_width = mixed_residuals(rng, 9, dim), 10 ** rng.uniform(-2, 2)
        squares = np.square(residuals).sum(1)
        subsets = [subset for size in range(dof // dim + 1, 10) for subset in combinations(squares, size)]
        best = max(formula(len(subset), sum(subset), 9, dim, dof, half_width, prior) for subset in subsets)
        assert ScaleFree(half_width, prior)(residuals, dof=dof) == pytest.approx(best, rel=1e-10)


@pytest.mark.parametrize("prior", PRIORS)
def test_binning_equals_a_full_sort_on_weighted_rows(rng, prior):
    for _ in range(200):
        rows, dim, half_width = rng.integers(30, 3000), rng.integers(1, 4), 10 ** rng.uniform(-2, 2)
        squares, weights = np.square(mixed_residuals(rng, rows, dim)).sum(1), rng.uniform(0.05, 1, rows)
        order = squares.argsort()
        sizes, sums = weights[order].cumsum(), (weights * squares)[order].cumsum()
        free = sizes * dim - 7 >= 0.999
        best = formula(sizes[free], sums[free], 0, dim, 7, half_width, prior).max()
        found = sweep.run(squares, weights, dim, 7, half_width, np.array([*prior, 0, 0]), np.empty((2, rows)))
        assert found.value == pytest.approx(best, rel=1e-9)


@pytest.mark.parametrize("prior", PRIORS)
def test_closed_form_equals_the_integral_over_the_variance(rng, prior):
    residuals, dof = rng.normal(0, 0.4, 12), 5

    def integrand(log_variance):
        variance = math.exp(log_variance)
        likelihood = (2 * math.pi * variance) ** (-(12 - dof) / 2) * math.exp(-(residuals @ residuals) / (2 * variance))
        return likelihood * variance ** -prior[0] * math.exp(-prior[1] / variance)

    area = integrate.quad(integrand, -12, 25, points=[-3, -1, 1], limit=200)[0]
    # So wide a half-width makes every row an inlier.
    assert ScaleFree(1e6, prior)(residuals, dof=dof) == pytest.approx(math.log(area), rel=1e-7)


def test_finds_its_own_half_width_in_any_units(rng):
    residuals = np.r_[rng.normal(size=600), rng.uniform(-200, 200, 400)]
    for unit in (1e-6, 1, 1e6):
        found = ScaleFree().evaluate(residuals * unit)
        assert found.scale / unit == pytest.approx(1, rel=0.2)
        assert 1.5 < found.cut / unit < 3


def test_rows_that_are_not_finite_are_outliers():
    score = ScaleFree(5.0, (1.0, 0.1))
    assert score([0.1, 0.2, -0.1, np.nan, np.inf]) == pytest.approx(score([0.1, 0.2, -0.1, 1e3, 1e3]))
    assert score([]) == score([np.nan]) == -math.inf


@pytest.mark.parametrize("arguments", [{"half_width": 0}, {"half_width": np.nan}, {"prior": (1, -1)}, {"prior": 3}])
def test_bad_settings_are_named(arguments):
    with pytest.raises(ValueError, match=next(iter(arguments))):
        ScaleFree(**arguments)
