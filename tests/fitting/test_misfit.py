"""Rows that the model misses smoothly, and rows that leave it only after a stretch that it fits."""

import numpy as np
import pytest

import sigmafree as sf


@pytest.mark.parametrize("distortion", [0, 0.005, 0.02, 0.06, 0.2])
def test_a_board_keeps_its_corners_through_a_lens(rng, distortion):
    board, kept = np.mgrid[:9, :6].reshape(2, -1).T * 1.0, []
    for _ in range(20):
        rays = (board - board.mean(0)) / 9 + rng.normal(0, 0.1, 2)
        rays /= 1 + rays @ rng.normal(0, 0.3, (2, 1))
        pixels = 800 * rays * (1 - distortion * np.square(rays).sum(1, keepdims=True))
        kept.append(sf.fit_homography(board, rng.normal(pixels, 0.05)).inliers.mean())
    assert np.mean(np.array(kept) > 0.9) >= 0.8


@pytest.mark.parametrize("outliers", [0, 100])
@pytest.mark.parametrize("sigmas", [1, 3, 60, 200, 1000])
def test_an_oval_is_one_circle(rng, sigmas, outliers):
    for _ in range(5):
        angles = np.linspace(0, 2 * np.pi, 400, endpoint=False)
        radii = rng.normal(1 + 0.01 * np.cos(2 * angles), 0.01 / sigmas)
        rim = radii[:, None] * np.c_[np.cos(angles), np.sin(angles)]
        fit = sf.fit_circle(np.r_[rim, rng.uniform(-1.2, 1.2, (outliers, 2))])
        assert fit.inliers[:400].mean() > 0.95
        np.testing.assert_allclose((*fit.model.center, fit.model.radius), (0, 0, 1), atol=0.003)


def test_a_bowed_plate_is_one_plane(rng):
    kept = []
    for sigmas in np.geomspace(1, 1000, 20):
        places = rng.uniform(-1, 1, (500, 2))
        kept.append(sf.fit_plane(np.c_[places, rng.normal(0.03 * places[:, 0] ** 2, 0.03 / sigmas)]).inliers.mean())
    assert np.mean(kept) > 0.92


@pytest.mark.parametrize("noise", [0, 1e-4, 1e-3])
def test_a_polynomial_follows_all_of_a_smooth_function(rng, noise):
    x = np.linspace(0, 3, 200)
    y = rng.normal(np.sin(x), noise)
    fit, plain = sf.fit_polynomial(x, y, 2), np.polyval(np.polyfit(x, y, 2), x)
    assert fit.inliers.mean() > 0.9
    assert fit.residuals.max() < 2 * np.abs(plain - y).max()


@pytest.mark.parametrize(
    "bent", [lambda x: x - 0.6 * np.maximum(x - 0.7, 0), lambda x: x / (1 + (x / 0.8) ** 20) ** 0.05]
)
def test_a_straight_part_still_wins_before_a_bend(rng, bent):
    x = np.linspace(0, 1, 100)
    for _ in range(20):
        assert abs(sf.fit_linear(x, rng.normal(bent(x), 0.002)).model.coef[0] - 1) < 0.02
