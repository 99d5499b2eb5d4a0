"""Noise that changes at once from one part of a structure to another."""

import numpy as np
import pytest
from scenes import scene

import sigmafree as sf

NAMES = ["line", "line_3d", "plane", "circle", "cylinder", "rigid", "homography", "absolute_pose", "polynomial"]


def with_a_step(name, rng, ratio, outliers, across=False):
    """The scene, and which of its rows are the noisier."""
    case = scene(name, rng, 300, outliers, 0.0)
    place = case.arrays[0]
    along = place[:, place[case.labels].std(0).argmax()]
    noisy = along > np.quantile(along[case.labels], rng.uniform(0.3, 0.7))
    if across:
        noisy = np.digitize(along, np.quantile(along[case.labels], (0.3, 0.7))) == 1
    measured = case.arrays[0 if name == "absolute_pose" else -1]
    measured += (rng.normal(size=measured.shape).T * np.where(noisy, 3e-3, 3e-3 / ratio)).T
    return case, noisy


@pytest.mark.parametrize("across", [False, True], ids=["to one side", "across the middle"])
@pytest.mark.parametrize("name", NAMES)
def test_a_step_of_any_height_keeps_the_noisier_rows(rng, name, across):
    kept = []
    for ratio in np.geomspace(2, 25, 12):
        case, noisy = with_a_step(name, rng, ratio, 60, across)
        fit = case.fit()
        kept.append(fit.inliers[case.labels & noisy].mean())
        assert fit.inliers[case.labels & ~noisy].mean() > 0.9
    assert np.sort(kept)[1] > 0.85


@pytest.mark.parametrize("band", [(0.5, 2), (0.3, 0.6)])
def test_it_is_weighted_least_squares_with_the_true_noise(rng, band):
    for _ in range(10):
        x = rng.uniform(size=400)
        sigma = np.where((x > band[0]) & (x < band[1]), 0.01, 0.0005)
        y = rng.normal(x, sigma)
        fit, (best, covariance) = sf.fit_linear(x, y), np.polyfit(x, y, 1, w=1 / sigma, cov="unscaled")
        assert fit.model.coef[0] == pytest.approx(best[0], abs=np.sqrt(covariance[0, 0]))
        assert np.median(np.abs(np.log(fit.noise / sigma))) < 0.2


@pytest.mark.parametrize("kind", ["to one side", "anywhere", "a short burst"])
def test_a_stretch_that_is_no_white_noise_stays_out(rng, kind):
    for _ in range(10):
        x = rng.uniform(size=500)
        wrong = x > (0.93 if kind == "a short burst" else 0.7)
        errors = {
            "to one side": np.abs(rng.normal(0, 0.01, 500)),
            "anywhere": rng.uniform(size=500) - x,
            "a short burst": rng.normal(0, 0.01, 500),
        }[kind]
        fit = sf.fit_linear(x, rng.normal(x + wrong * errors, 0.0005))
        assert fit.inliers[wrong & (np.abs(errors) > 0.009)].mean() < 0.2


def test_the_step_survives_far_outliers(rng):
    for _ in range(5):
        case, noisy = with_a_step("rigid", rng, 15, 300)
        case.arrays[1][~case.labels] *= 1e4
        assert case.fit().inliers[case.labels & noisy].mean() > 0.85


def test_a_curve_does_not_bend_to_a_clump(rng):
    for share in np.geomspace(0.25, 1.5, 12):
        case = scene("curve", rng, 200, 0, 1e-3)
        clump = rng.normal((rng.uniform(), rng.uniform(1.4, 2)), 1e-4, (int(200 * share), 2))
        x, y = (np.r_[np.ravel(own), more] for own, more in zip(case.arrays, clump.T, strict=True))
        fit = sf.fit(sf.Curve, x, y, **case.keywords)
        assert fit.inliers[:200].mean() > 0.95
        assert not fit.inliers[200:].any()


def test_the_low_end_of_a_dilution_series_is_no_clump(rng):
    x = np.geomspace(0.01, 1000, 60)
    truth = 10 * x**1.2 / (50**1.2 + x**1.2)
    for _ in range(10):
        fit = sf.fit_curve(
            lambda x, a, b, c: a * x**c / (b**c + x**c), x, rng.normal(truth, 0.03 * truth), [12, 60, 1.4]
        )
        assert fit.model.predict(x[:1])[0] == pytest.approx(truth[0], rel=0.04)


def test_a_clump_apart_does_not_hand_a_line_to_the_slab_around_it(rng):
    for _ in range(100):
        points = np.c_[rng.uniform(size=400), rng.normal(0, np.repeat((1e-3, 0.015), (250, 150)))]
        clump = rng.normal((rng.uniform(), 0.5), 1e-4, (250, 2))
        assert sf.fit_line(np.r_[points, clump]).sigma < 2e-3
