"""Tight rows among noisier ones, and structures that lie near each other: the answer has the most rows."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import sigmafree as sf

SIZE = np.array([640, 480])


def pyramid_matches(rng, count=700):
    """A shifted copy, with each keypoint rounded to the grid of its own level."""
    first = rng.uniform(size=(count, 2)) * SIZE
    shift, shares = rng.uniform(-6, 6, 2), 1.2 ** -np.arange(8)
    steps = 1.2 ** rng.choice(8, (count, 1), p=shares / shares.sum())
    first = np.round(first / steps) * steps
    second = np.round((first + shift + rng.normal(0, 0.25, first.shape) * steps) / steps) * steps
    return first.astype(np.float32), second.astype(np.float32), shift


@pytest.mark.parametrize("fit_map", [sf.fit_homography, sf.fit_similarity])
def test_one_level_of_a_pyramid_is_not_the_motion(rng, fit_map):
    for _ in range(20):
        first, second, shift = pyramid_matches(rng)
        fit = fit_map(first, second)
        assert fit.inliers.mean() > 0.85
        assert np.abs(fit.model.apply(first) - first - shift).mean() < 0.3


def test_the_grids_of_a_pyramid_are_no_parallax(rng):
    assert sum(bool(sf.fit_fundamental(*pyramid_matches(rng)[:2])) for _ in range(30)) <= 1


@pytest.mark.parametrize("decimals", [2, 15])
def test_an_interpolated_gap_of_any_length_is_not_the_trend(rng, decimals):
    for gap in range(20, 160, 10):
        day, start = np.arange(365.0), rng.integers(1, 364 - gap)
        measured, level = (day < start) | (day >= start + gap), rng.normal(10 + 0.08 * day, 0.5)
        fit = sf.fit_linear(day, np.interp(day, day[measured], level[measured]).round(decimals))
        assert fit.inliers[measured].mean() > 0.9, gap


def test_rows_imputed_by_regression_are_not_its_only_inliers(rng):
    for count in range(20, 140, 10):
        x = rng.uniform(0, 10, 300)
        y = rng.normal(1 + 2 * x)
        y[:count] = np.polyval(np.polyfit(x[count:], y[count:], 1), x[:count])
        assert sf.fit_linear(x, y).inliers[count:].mean() > 0.9, count


@pytest.mark.parametrize("share", [0.1, 0.2, 0.3, 0.4])
def test_a_level_shift_of_any_size_does_not_tilt_the_trend(rng, share):
    for sigmas in np.geomspace(8, 200, 8):
        time = np.arange(1000.0)
        fit = sf.fit_linear(time, rng.normal(0.001 * time, 0.1) + 0.1 * sigmas * (time > 1000 * (1 - share)))
        assert fit.model.coef[0] == pytest.approx(0.001, abs=1e-4), sigmas


@pytest.mark.parametrize("fit_map", [sf.fit_homography, sf.fit_similarity])
def test_a_caption_and_a_moving_object_do_not_take_the_background(rng, fit_map):
    for shake in np.geomspace(2, 30, 15):
        first, turns = rng.uniform(size=(300, 2)) * [1280, 720], rng.uniform(0, 7, (2, 1))
        first[:60], first[60:120] = rng.uniform([50, 650], [1200, 700], (60, 2)), rng.uniform(200, 550, (60, 2))
        camera, thing = shake * np.c_[np.cos(turns), np.sin(turns)]
        second = rng.normal(first + camera, 0.2)
        second[:60] = rng.normal(first[:60], 0.01)
        second[60:120] += 1.5 * thing
        assert fit_map(first, second).inliers[120:].mean() > 0.5, shake


@pytest.mark.parametrize("count", [5, 6, 8, 12])
def test_a_blunder_of_twenty_sigmas_among_control_points(rng, count):
    found = []
    for _ in range(30):
        local = rng.uniform(size=(count, 3)) * [800, 500, 15]
        grid = rng.normal(Rotation.from_rotvec([0, 0, 0.4]).apply(local) + np.array([5e5, 4e6, 100]), 0.015)
        grid[0] += Rotation.random(rng=rng).apply([0.45, 0, 0])
        fit = sf.fit_similarity(local, grid)
        found.append(bool(fit) and not fit.inliers[0] and fit.inliers[1:].all())
    assert np.mean(found) >= 0.9


def test_a_skewed_cloud_has_no_buried_line():
    datasets = pytest.importorskip("sklearn.datasets")
    for table, x, y in ((datasets.load_breast_cancer().data, 10, 11), (datasets.load_wine().data, 10, 7)):
        assert sf.fit_linear(table[:, x], table[:, y]).inliers.mean() > 0.95


def test_the_ends_of_a_short_arc_are_no_strays(rng):
    turn = np.radians(np.linspace(0, 25, 12))
    arc = 100 * np.c_[np.cos(turn), np.sin(turn)]
    assert sum(bool(sf.fit_circle(rng.normal(arc, 0.3))) for _ in range(50)) >= 46
