"""Inputs in which a few rows are exact for a dull reason, or too few to hold the noise up."""

import numpy as np
import pytest
from scenes import rotation, scene

import sigmafree as sf


@pytest.fixture
def rngs():
    return [np.random.default_rng(seed) for seed in range(20)]


def sloping(rng, rows, noise):
    x = np.linspace(0, 10, rows)
    return rng.normal(np.c_[x, 0.5 * x + 1], noise)


def has_the_slope(fit, tolerance=0.05):
    return bool(fit) and abs(fit.model.direction[1] / fit.model.direction[0] - 0.5) < tolerance


@pytest.mark.parametrize(("rows", "noise"), [(6, 0.02), (10, 0.2), (15, 0.2)])
def test_a_small_clean_line_keeps_its_rows(rngs, rows, noise):
    fits = [sf.fit_line(sloping(rng, rows, noise)) for rng in rngs]
    assert sum(fit.n_inliers >= 0.8 * rows and fit.sigma > 0.2 * noise for fit in fits) >= 19


@pytest.mark.parametrize(
    ("name", "rows", "noise"),
    [("sphere", 15, 6e-3), ("circle", 12, 6e-3), ("plane", 12, 1e-2), ("relative_pose", 8, 5e-4)],
)
def test_small_clean_scenes_do_not_collapse(rngs, name, rows, noise):
    fits = [scene(name, rng, rows, 0, noise).fit() for rng in rngs]
    assert sum(bool(fit) and fit.sigma < 0.1 * noise for fit in fits) <= 1
    assert sum(bool(fit) or fit.alternative is not None for fit in fits) >= 19


def test_five_points_in_a_row():
    assert sf.fit_line([[0, 0], [1, 1.1], [2, 1.9], [3, 3.2], [4, 3.9]]).n_inliers == 5


def test_replicates_at_exact_x_are_not_a_vertical_line(rngs):
    x = np.repeat(np.arange(6.0), 10)
    assert all(has_the_slope(sf.fit_line(np.c_[x, rng.normal(0.5 * x, 0.1)])) for rng in rngs)


def test_dropouts_to_zero_do_not_beat_a_larger_line(rngs):
    for rng in rngs:
        assert has_the_slope(sf.fit_line(np.r_[sloping(rng, 100, 0.05), np.c_[rng.uniform(0, 10, 25), np.zeros(25)]]))


def test_scan_profiles_are_not_the_plane(rngs):
    for rng in rngs:
        x, y = rng.uniform(0, 10, 600), np.arange(600) % 3 * 5.0
        z = np.where(rng.random(600) < 0.3, rng.uniform(-5, 5, 600), rng.normal(0.1 * x, 0.05))
        assert sf.fit_plane(np.c_[x, y, z]).model.normal[2] > 0.99


def test_lattices_do_not_collapse_onto_one_layer(rngs):
    angles = np.linspace(0, 2 * np.pi, 200, endpoint=False)
    for rng in rngs:
        u = rng.uniform(0, 20, (1000, 2))
        circle = sf.fit_circle(np.round(rng.normal(10 * np.c_[np.cos(angles), np.sin(angles)], 0.3)))
        plane = sf.fit_plane(np.round(rng.normal(np.c_[u, u @ [0.1, 0.2]], 0.3)))
        line = sf.fit_line(np.round(3 * sloping(rng, 200, 0.1)))
        assert circle.model.radius == pytest.approx(10, abs=0.3)
        assert all(0.2 < fit.sigma < 0.7 for fit in (circle, plane, line))


@pytest.mark.parametrize("noise", [0, 0.005])
def test_a_gridded_box_has_six_faces(rng, noise):
    grid = (np.indices((20, 20)).reshape(2, -1).T + 0.5) / 20
    faces = [np.roll(np.c_[rng.normal(side, noise, 400), grid], axis, 1) for axis in range(3) for side in (0, 1)]
    fits = sf.find_all(sf.Plane, np.concatenate(faces) * [1, 2, 3])
    assert [fit.n_inliers for fit in fits] == pytest.approx([400] * 6, rel=0.15)


def test_a_tight_clump_does_not_hide_the_line(rngs):
    for rng in rngs:
        fit = sf.fit_line(np.r_[sloping(rng, 100, 0.05), rng.normal([3, 8], 0.001, (40, 2))])
        assert has_the_slope(fit)
        assert np.isfinite(fit.residuals).all()


def test_a_sample_that_lacks_a_category_is_no_fit(rngs):
    for rng in rngs:
        X = np.c_[rng.normal(size=300), np.eye(8)[rng.integers(0, 8, 300)][:, 1:]]
        y = rng.normal(X @ np.arange(1, 9), 0.3) + np.r_[rng.uniform(5, 30, 30), np.zeros(270)]
        np.testing.assert_allclose(sf.fit_linear(X, y).model.coef, np.arange(1, 9), atol=0.35)


def test_filled_in_values_are_not_the_regression(rngs):
    for rng in rngs:
        x = rng.uniform(0, 100, 500)
        y = np.where(np.arange(500) < 150, 100.0, rng.normal(2 * x, 5))
        assert sf.fit_linear(x, y).model.coef[0] == pytest.approx(2, abs=0.05)


@pytest.mark.parametrize(("share", "depth"), [(0.6, 1e3), (0.85, 1e4)])
def test_near_landmarks_fix_the_position_that_far_ones_leave_free(rngs, share, depth):
    camera = sf.Camera([[800, 0, 500], [0, 800, 500], [0, 0, 1]])
    for rng in rngs:
        depths = np.where(rng.random(300) < share, depth * rng.uniform(0.9, 1.1, 300), rng.uniform(5, 20, 300))
        X = np.c_[rng.uniform(-0.5, 0.5, (300, 2)), np.ones(300)] * depths[:, None]
        x = np.r_[rng.uniform(0, 1000, (60, 2)), rng.normal(camera.project(X[60:] + [1, 0, 0]), 0.5)]
        np.testing.assert_allclose(sf.fit_absolute_pose(x, X, camera).model.t, [1, 0, 0], atol=0.03)


def test_an_unjudged_model_of_a_users_fits_clean_data(rng):
    class Location:
        sample_size, judged = 1, False

        def __init__(self, centre):
            self.centre = centre

        @classmethod
        def from_sample(cls, x):
            return cls(x[0])

        def residuals(self, x):
            return x - self.centre

    fit = sf.fit(Location, np.r_[rng.normal(5, 0.1, 100), rng.uniform(-20, 20, 20)])
    assert (fit.model.centre, fit.sigma) == pytest.approx((5, 0.1), abs=0.03)


def test_rounded_points_keep_their_rounding_as_noise():
    x = np.arange(20.0)
    for slope in np.linspace(0.13, 0.9, 12):
        assert sf.fit_line(np.c_[x, np.round(slope * x)]).n_inliers >= 18
    assert sf.fit_line(np.c_[x[:10], [0.1, 1.1, 1.9, 3.0, 4.2, 5.1, 5.8, 7.1, 8.0, 8.9]]).n_inliers == 10
    assert sf.fit_line(np.r_[np.c_[x, 2 * x], [[3, 30], [15, 2], [9, 0]]]).sigma < 1e-9


def test_a_distant_chessboard_is_not_mirrored(rng):
    camera = sf.Camera([[800, 0, 500], [0, 800, 500], [0, 0, 1]])
    board, mirrored = np.c_[0.03 * np.indices((9, 6)).reshape(2, -1).T, np.zeros(54)], 0
    for _ in range(50):
        truth = sf.AbsolutePose(rotation(rng, 3, 0.3), np.array([0, 0, 3.0]), camera)
        x = rng.normal(camera.project(truth.apply(board)), 0.3)
        fit = sf.fit_absolute_pose(x, board, camera)
        mirrored += np.square(fit.residuals).sum() > np.square(truth.residuals(x, board)).sum() + 10 * 0.3**2
    assert mirrored == 0
