"""Rows that were measured again and again at a few sites, where each site has an error of its own."""

import numpy as np
import pytest
from scipy.stats import linregress, t

import sigmafree as sf

K = np.array([[800, 0, 500], [0, 800, 500], [0, 0, 1]])


def calibration(rng, levels, replicates, shared):
    """The shared error is in sigmas of a replicate."""
    x = np.linspace(1, 10, levels).repeat(replicates)
    return x, rng.normal(2 * x + 1 + rng.normal(0, 0.01 * shared, levels).repeat(replicates), 0.01)


@pytest.mark.parametrize("shared", [0, 1, 2, 5, 12, 30, 100])
@pytest.mark.parametrize(("levels", "replicates"), [(8, 3), (12, 10)])
def test_a_calibration_keeps_its_levels_and_its_bands_cover(rng, levels, replicates, shared):
    fits = [sf.fit_linear(*calibration(rng, levels, replicates, shared)) for _ in range(100)]
    assert np.mean([fit.inliers.mean() > 0.9 for fit in fits]) >= 0.85
    assert np.mean([low < 21 < high for (low,), (high,) in (fit.interval([10.0]) for fit in fits)]) >= 0.8


def test_the_fit_is_least_squares_on_the_means(rng):
    x = np.arange(12.0).repeat(5)
    y = rng.normal(x + 0.2 * np.tile([1, -0.6, 0.3, -1], 3).repeat(5), 0.01)
    fit, means = sf.fit_linear(x, y), linregress(x[::5], y.reshape(12, 5).mean(1))
    assert fit.inliers.all()
    assert fit.model.coef[0] == pytest.approx(means.slope, abs=1e-6)
    assert fit.standard_errors["coef"][0] == pytest.approx(means.stderr, rel=0.25)
    for each in (fit, sf.Fit.from_json(fit.to_json())):
        low, high = each.interval([0.0])
        assert (high - low) / 2 == pytest.approx(t.ppf(0.975, 10) * fit.standard_errors["intercept"], rel=1e-3)
        assert "at 12 places" in each.summary()


@pytest.mark.parametrize("shared", [0, 5])
def test_a_wrong_level_and_a_wrong_replicate_are_still_outliers(rng, shared):
    right = 0
    for _ in range(40):
        x, y = calibration(rng, 10, 5, shared)
        wrong = (x == x[20]) | (np.arange(50) == 7)
        right += np.array_equal(sf.fit_linear(x, y + 2 * wrong).inliers, ~wrong)
    assert right >= 36


def test_a_curve_is_fitted_to_the_means_too(rng):
    x, kept = np.linspace(1, 10, 10).repeat(6), 0
    for _ in range(30):
        y = rng.normal(10 * x / (3 + x) + rng.normal(0, 0.1, 10).repeat(6), 0.01)
        kept += sf.fit_curve(lambda x, top, half: top * x / (half + x), x, y, p0=[8, 2]).inliers.all()
    assert kept >= 27


@pytest.mark.parametrize("shared", [0, 3, 10, 30])
@pytest.mark.parametrize("frames", [5, 300])
def test_markers_may_be_seen_in_many_frames(rng, shared, frames):
    kept = 0
    for _ in range(20):
        points = rng.uniform(-1, 1, (10, 3)) + (0, 0, 4)
        pixels = rng.normal(sf.Camera(K).project(points), 0.05 * shared).repeat(frames, 0)
        fit = sf.fit_absolute_pose(rng.normal(pixels, 0.05), points.repeat(frames, 0), K)
        kept += bool(fit) and fit.inliers.mean() > 0.95
    assert kept >= 18


@pytest.mark.parametrize("clumps", [2, 3, 5])
def test_a_few_clumps_are_no_plane(rng, clumps):
    for _ in range(10):
        floor = np.c_[rng.random((200, 2)), rng.normal(0.5, 0.003, 200)]
        repeats = rng.normal(rng.random((clumps, 3)).repeat(100, 0), 1e-4)
        assert sf.fit_plane(np.r_[floor, repeats]).inliers[:200].mean() > 0.95


def test_a_mean_trusts_the_precise_replicates(rng):
    x, noise = np.arange(1.0, 9).repeat(5), np.tile([0.02, 0.02, 0.02, 2, 2], 8)
    for _ in range(30):
        y = rng.normal(2 * x + rng.normal(0, 0.03, 8).repeat(5), noise)
        assert abs(sf.fit_linear(x, y, noise=noise).model.coef[0] - 2) < 0.04


@pytest.mark.parametrize("levels", [4, 5, 8])
def test_a_saturated_top_level_is_left_out(rng, levels):
    x = np.arange(1.0, levels + 1).repeat(3)
    fits = [sf.fit_linear(x, rng.normal(2 * x - (x == levels), 0.05)) for _ in range(40)]
    assert np.mean([abs(fit.model.coef[0] - 2) < 0.1 for fit in fits]) >= 0.85
