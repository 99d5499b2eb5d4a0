"""Rows that allow two accounts: wider noise or a second structure, a wave or a crest, one arc or several circles."""

import numpy as np
import pytest

import sigmafree as sf


def decay(t, height, rate, base):
    return height * np.exp(-rate * t) + base


def peak(t, height, middle, width):
    return height * np.exp(-0.5 * ((t - middle) / width) ** 2)


@pytest.mark.parametrize("floor", [0.02, 0.1, 0.3])
def test_intervals_cover_under_a_floor_plus_a_share_of_the_value(rng, floor):
    t = np.linspace(0, 10, 50)
    truth = decay(t, 100, 1, 0)
    fits = [sf.fit_curve(decay, t, rng.normal(truth, floor + 0.05 * truth), p0=[80, 1.2, 0]) for _ in range(100)]
    errors = np.array([(fit.model.params[0] - 100) / fit.standard_errors["params"][0] for fit in fits if fit])
    assert len(errors) >= 92
    assert np.mean(np.abs(errors) < 2.07) > 0.85


def test_a_narrow_peak_keeps_its_noisy_top(rng):
    t = np.linspace(0, 100, 200)
    truth = peak(t, 100, 50, 2)
    for _ in range(20):
        fit = sf.fit_curve(peak, t, rng.normal(truth, 0.3 + 0.05 * truth), p0=[80, 49, 2.4])
        assert fit.inliers[truth > 25].mean() > 0.8


def test_counts_need_not_differ_by_one(rng):
    t = np.linspace(0, 100, 200)
    for _ in range(30):
        fit = sf.fit_curve(peak, t, rng.poisson(peak(t, 200, 50, 2)), p0=[160, 49, 2.4])
        assert fit
        np.testing.assert_allclose(fit.model.params, (200, 50, 2), rtol=0.12)


@pytest.mark.parametrize("period", [5, 7, 12, 52, 180, 365])
def test_a_trend_runs_through_its_seasons(rng, period):
    day = np.arange(1000)
    for phase in np.linspace(0, 6, 7):
        fit = sf.fit_linear(day, rng.normal(0.05 * day + 20 * np.sin(2 * np.pi * day / period + phase)))
        assert abs(fit.model.intercept + 500 * fit.model.coef[0] - 25) < 3


def test_a_baseline_runs_under_its_peaks(rng):
    t = np.linspace(0, 100, 600)
    peaks = sum(peak(t, height, middle, 2) for height, middle in zip((30, 80, 50, 20), (15, 40, 60, 85), strict=True))
    for _ in range(10):
        fit = sf.fit_linear(t, rng.normal(5 + 0.1 * t + peaks, 0.1))
        assert abs(fit.model.intercept - 5) < 0.15


@pytest.mark.parametrize("count", [60, 200, 1000])
def test_crossing_lines_are_not_noise_that_grows(rng, count):
    for _ in range(15):
        x, slopes = rng.uniform(-10, 10, count), np.where(np.arange(count) < 0.35 * count, 1.2, 1)
        assert abs(sf.fit_linear(x, rng.normal(slopes * x, 0.1)).model.coef[0] - 1) < 0.02


def test_a_ring_beside_another_is_not_its_roughness(rng):
    for gap in np.linspace(8.5, 12, 8):
        angles, radii = rng.uniform(0, 2 * np.pi, 400), rng.normal(np.repeat([10, 10 + 0.03 * gap], 200), 0.03)
        assert len(sf.find_all(sf.Circle, radii[:, None] * np.c_[np.cos(angles), np.sin(angles)])) == 2


def test_small_circles_are_found_among_many(rng):
    centres = 60 * np.mgrid[:6, :4].reshape(2, -1).T + rng.uniform(-3, 3, (24, 2))
    angles = rng.uniform(0, 2 * np.pi, (24, 150))
    rims = centres[:, None] + rng.normal(22, 0.5, (24, 150, 1)) * np.stack((np.cos(angles), np.sin(angles)), -1)
    points = np.r_[rims.reshape(-1, 2), centres.repeat(80, 0) + rng.normal(0, 8, (24 * 80, 2))]
    for seed in range(10):
        assert abs(sf.fit_circle(points, seed=seed).model.radius - 22) < 0.5


def test_stereo_points_keep_their_distant_rows(rng):
    def seen(points):
        depths = points[:, 2:]
        return points * rng.normal(1, 0.3 * depths / 400) + rng.normal(0, 0.3 / 720, points.shape) * depths

    kept = []
    for _ in range(20):
        rays = np.c_[rng.uniform(-0.7, 0.7, 300), rng.uniform(-0.25, 0.25, 300), np.ones(300)]
        points = rays * np.exp(rng.uniform(np.log(3), np.log(60), (300, 1)))
        kept.append(sf.fit_rigid(seen(points), seen(points - (0, 0, 1))).inliers.mean())
    assert np.mean(kept) > 0.85


def test_a_few_landmarks_may_be_noisier_with_range(rng):
    for _ in range(20):
        rays, ranges = rng.normal(size=(20, 3)), 50 ** rng.random((20, 1))
        points = rays / np.linalg.norm(rays, axis=1, keepdims=True) * ranges
        assert sf.fit_rigid(points, rng.normal(points + 1, 0.002 * ranges)).n_inliers >= 17


def test_the_low_end_of_a_calibration_is_no_filled_gap(rng):
    amounts = np.geomspace(1, 1000, 100)
    for _ in range(20):
        halved = rng.permutation(100) < 10
        fit = sf.fit_linear(amounts, 2 * amounts * rng.normal(1, 0.03, 100) / (1 + halved))
        assert fit.inliers[halved].sum() <= 1
        assert abs(fit.model.intercept) < 0.1


def test_rare_categories_get_their_coefficients(rng):
    for _ in range(5):
        X, wild = np.c_[rng.normal(size=(20_000, 4)), rng.random((20_000, 4)) < 0.001], rng.random(20_000) < 0.2
        truth = np.repeat([1, 10], 4)
        fit = sf.fit_linear(X, rng.normal(X @ truth, 0.3) + wild * rng.uniform(5, 50, 20_000))
        np.testing.assert_allclose(fit.model.coef, truth, atol=0.5)


@pytest.mark.parametrize("count", [30, 100, 500, 1500])
def test_plain_structures_are_found_whole(rng, count):
    for _ in range(10):
        angles, radii = rng.uniform(0, 2 * np.pi, (2, count)), rng.normal(0.3, 0.01, (2, count))
        points = np.stack((radii * np.cos(angles) + [[0], [0.8]], radii * np.sin(angles)), -1).reshape(-1, 2)
        assert [fit.n_inliers > 0.85 * count for fit in sf.find_all(sf.Circle, points)] == [True, True]


@pytest.mark.parametrize("lines", [3, 5, 6])
def test_a_fan_of_regressions_is_not_proportional_noise(rng, lines):
    x, slopes = rng.random(100 * lines), np.arange(1, lines + 1)
    fits = sf.find_all(sf.Linear, x, rng.normal(slopes.repeat(100) * x, 0.005))
    np.testing.assert_allclose(sorted(fit.model.coef[0] for fit in fits), slopes, atol=0.01)


def test_a_motion_may_be_far_noisier_than_the_other(rng):
    for noise in (0.2, 1, 2, 4):
        points, second = rng.uniform(0, 1000, (400, 2)), np.arange(400)[:, None] >= 200
        fits = sf.find_all(sf.Similarity, points, rng.normal(points + 100 * second, np.where(second, 0.2, noise)))
        assert [fit.n_inliers > 180 for fit in fits] == [True, True]


def test_matches_keep_their_noisier_half(rng):
    for ratio in np.geomspace(1, 10, 12):
        points = rng.uniform(0, 1000, (1000, 2))
        moved = rng.normal(points @ [[0.9, 0.2], [-0.2, 0.9]], 0.2 * np.where(points[:, :1] > 500, ratio, 1))
        assert sf.fit_homography(points, moved).inliers.mean() > 0.9, ratio


@pytest.mark.parametrize(("share", "highest"), [(0.75, 10), (0.35, 0), (0.45, 0)])
def test_a_curve_is_no_band_through_outliers_or_dropouts(rng, share, highest):
    for _ in range(10):
        x, wrong = rng.uniform(0, 20, 400), rng.permutation(400) < 400 * share
        y = np.where(wrong, rng.uniform(0, highest, 400), rng.normal(10 * x / (2 + x), 0.05))
        fit = sf.fit_curve(lambda x, top, half: top * x / (half + x), x, y, p0=[9, 2.2])
        np.testing.assert_allclose(fit.model.params, (10, 2), rtol=0.03)


def test_slipped_tracks_are_seldom_parallax(rng):
    accepted = 0
    for _ in range(100):
        points = rng.uniform(0, 1000, (30, 2))
        slips = rng.uniform(-30, 30, (30, 2)) * (np.arange(30)[:, None] < 3)
        accepted += bool(sf.fit_fundamental(points, rng.normal(1.02 * points + 15 + slips, 0.4)))
    assert accepted <= 10
