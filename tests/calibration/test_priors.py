import numpy as np
import pytest
from scipy import stats

from sigmafree.calibration.priors import MAX_SHAPE, likeliest_prior, robust_prior


def test_the_robust_prior_ignores_a_wild_problem():
    assert robust_prior([1.0, 4.0, 1e9]) == (1, 4)
    assert robust_prior([1.0, 1e4]) == (1, 100)


@pytest.mark.parametrize("unit", [1e-30, 1, 1e30])
@pytest.mark.parametrize(("shape", "count"), [(0.1, 20), (1, 2), (3, 5), (20, 200)])
def test_the_likeliest_prior_is_scipys(shape, count, unit):
    precisions = np.random.default_rng(1).gamma(shape, 2, count)
    fitted, _, scale = stats.gamma.fit(precisions, floc=0)
    assert likeliest_prior(list(unit / precisions)) == pytest.approx((fitted, unit / scale), rel=1e-4, abs=0)


def test_equal_variances_give_a_firm_but_finite_prior():
    assert likeliest_prior([4.0] * 3) == pytest.approx((MAX_SHAPE, 4 * MAX_SHAPE))
