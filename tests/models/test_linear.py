import numpy as np
import pandas as pd
import pytest

import sigmafree as sf


@pytest.mark.parametrize("leverage", [0, 3])
def test_thirty_features_of_any_scale(rng, leverage):
    X, coef, scales = rng.normal(size=(400, 30)), rng.normal(size=30), 10 ** rng.uniform(-6, 6, 30)
    y = rng.normal(X @ coef, 0.1)
    y[:120] += rng.uniform(5, 30, 120)
    X[:120] += leverage
    fit = sf.fit_linear(X * scales, y)
    np.testing.assert_allclose(fit.model.coef * scales, coef, atol=0.04)


def test_twenty_clean_rows_are_kept(rng):
    kept = []
    for _ in range(60):
        X = rng.normal(size=(20, 2))
        kept.append(sf.fit_linear(X, rng.normal(X.sum(1))).n_inliers)
    assert np.mean(kept) > 19
    assert np.quantile(kept, 0.1) >= 18


def test_a_cluster_of_leverage_points_is_flagged(rng):
    x = np.r_[rng.normal(0, 1, 43), rng.normal(-8, 0.05, 4)]
    y = np.r_[rng.normal(x[:43], 0.6), rng.normal(3, 0.3, 4)]
    fit = sf.fit_linear(x, y)
    assert not fit.inliers[43:].any()
    assert fit.model.coef[0] == pytest.approx(1, abs=0.3)


def test_clean_data_give_least_squares_and_its_errors(rng):
    X = rng.normal(size=(2000, 3))
    y = rng.normal(X @ [1, 2, 3] + 4)
    design, fit = np.c_[X, np.ones(2000)], sf.fit_linear(X, y)
    errors = np.sqrt(np.linalg.inv(design.T @ design).diagonal())
    assert (np.abs(np.r_[fit.model.coef, fit.model.intercept] - np.linalg.lstsq(design, y)[0]) < 0.6 * errors).all()
    np.testing.assert_allclose(np.sqrt(fit.covariance.diagonal()), errors, rtol=0.12)
    np.testing.assert_allclose(np.abs(fit.model.predict(X) - y), fit.residuals, atol=1e-9)


def test_no_relation_is_still_a_regression(rng):
    fit = sf.fit_linear(rng.normal(size=200), rng.normal(size=200))
    assert fit
    assert abs(fit.model.coef[0]) < 3.5 * fit.standard_errors["coef"][0]


def test_replicates_are_evidence(rng):
    x = rng.uniform(size=50)
    y = rng.normal(x, 0.1)
    once, four_times = sf.fit_linear(x, y), sf.fit_linear(np.tile(x, 4), np.tile(y, 4))
    assert four_times.standard_errors["coef"] == pytest.approx(once.standard_errors["coef"] / 2, rel=0.2)


def test_rare_categories_are_fitted(rng):
    X = np.c_[rng.normal(size=600), np.eye(60)[np.arange(600) % 60][:, :8]]
    y = rng.normal(X @ np.arange(1, 10), 0.1)
    y[300:400] += 20
    np.testing.assert_allclose(sf.fit_linear(X, y).model.coef, np.arange(1, 10), atol=0.2)


def test_as_many_rows_as_coefficients():
    fit = sf.fit_linear([1, 3], [1, 5])
    assert (fit.model.coef[0], fit.model.intercept) == pytest.approx((2, -1))
    assert fit.inliers.all()


@pytest.mark.parametrize(("column", "cause"), [(lambda a: 0 * a + 3, "is constant"), (lambda a: 2 * a - 1, "depends")])
def test_an_undetermined_feature_is_named(rng, column, cause):
    a = rng.normal(size=50)
    fit = sf.fit_linear(pd.DataFrame({"age": a, "extra": column(a)}), rng.normal(a))
    assert fit.status == sf.DEGENERATE
    assert f"Column extra of X {cause}" in fit.reason
