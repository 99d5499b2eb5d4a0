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
    for _ in range(20):
        x = np.r_[rng.normal(0, 1, 43), rng.normal(-8, 0.05, 4)]
        y = np.r_[rng.normal(x[:43], 0.6), rng.normal(3, 0.3, 4)]
        fit = sf.fit_linear(x, y)
        assert not fit.inliers[43:].any()
        assert fit.model.coef[0] == pytest.approx(1, abs=0.35)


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


@pytest.mark.parametrize("scales", [(1, 1), (1e-9, 1e14)])
def test_without_an_intercept_it_is_least_squares_through_the_origin(rng, scales):
    X = np.c_[rng.uniform(5, 6, (300, 2)), np.ones(300)]
    y = rng.normal(X @ [2, -1, 0.5], 0.01)
    y[:90] = rng.uniform(4, 8, 90)
    fit = sf.fit_linear(X * scales[0], y * scales[1], intercept=False)
    errors = 0.01 * np.sqrt(np.linalg.inv(X[90:].T @ X[90:]).diagonal())
    assert fit.model.intercept == fit.standard_errors["intercept"] == 0
    assert (np.abs(fit.model.coef * scales[0] / scales[1] - np.linalg.lstsq(X[90:], y[90:])[0]) < errors).all()
    np.testing.assert_allclose(fit.standard_errors["coef"] * scales[0] / scales[1], errors, rtol=0.25)
    assert "Column 1 of X depends" in sf.fit_linear(X[:, :1] * [1, 2], y, intercept=False).reason


@pytest.mark.parametrize(("features", "share", "noise"), [(5, 0.1, 0.002), (8, 0.2, 0.002), (3, 0.25, 0.06)])
def test_a_structure_too_rare_to_sample_or_too_noisy_to_see(rng, features, share, noise):
    for _ in range(5):
        X, coef = rng.uniform(-1, 1, (2000, features)), rng.normal(size=features)
        clean = X @ coef
        y = np.where(
            rng.random(2000) < share,
            rng.normal(clean, noise * np.ptp(clean)),
            rng.uniform(clean.min(), clean.max(), 2000),
        )
        assert np.std(X @ (sf.fit_linear(X, y).model.coef - coef)) < noise * np.ptp(clean)


def test_a_bent_relation_is_not_cut_down_to_a_straight_part(rng):
    for _ in range(15):
        x = rng.uniform(-1.7, 1.7, 1500)
        assert sf.fit_linear(x, rng.normal(0.3 * x + 0.6 * x**2, 0.5)).inliers.mean() > 0.9


@pytest.mark.parametrize(("start", "span", "degree"), [(1990, 35, 4), (1.7e9, 3600, 6), (-1e-6, 2e-6, 12)])
def test_a_polynomial_is_well_conditioned_anywhere(rng, start, span, degree):
    x = start + rng.uniform(0, span, 400)
    y = rng.normal(np.sin(3 * (x - start) / span) if degree > 4 else ((x - start) / span) ** 3, 0.01)
    y[:60] += rng.uniform(0.5, 2, 60)
    x[0] = start + 1e4 * span
    fit, exact = sf.fit_polynomial(x, y, degree), np.polynomial.Polynomial.fit(x[60:], y[60:], degree)
    low, high = fit.interval(x[60:])
    assert (fit.inliers == (np.arange(400) >= 60)).mean() > 0.99
    assert (np.abs(fit.model.predict(x[60:]) - exact(x[60:])) < (high - low) / 4).all()
    np.testing.assert_allclose(fit.model.polynomial(x[60:]), fit.model.predict(x[60:]), atol=1e-8)
    # The leverages of least squares sum to its number of parameters.
    assert np.sum(np.square((high - low) / (2 * 1.96 * 0.01))) == pytest.approx(degree + 1, rel=0.35)


def test_a_polynomials_coefficients_and_errors_are_numpys(rng):
    x = rng.uniform(1, 4, 1000)
    y = rng.normal(1 - 2 * x + 0.5 * x**2, 0.1)
    fit, (coef, covariance) = sf.fit_polynomial(x, y, 2), np.polyfit(x, y, 2, cov=True)
    np.testing.assert_allclose(fit.model.coef, coef[::-1], atol=0.01)
    np.testing.assert_allclose(fit.standard_errors["coef"], np.sqrt(covariance.diagonal())[::-1], rtol=0.12)
    assert "too few distinct" in sf.fit_polynomial(x.round(), y, 4).reason
    for degree in (0, 2.5, 99, None):
        with pytest.raises(ValueError, match="degree must"):
            sf.fit_polynomial(x, y, degree)
