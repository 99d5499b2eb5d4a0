"""A fundamental matrix against the pose of one usual camera."""

import numpy as np
import pytest
from scenes import scene
from scipy.spatial.transform import Rotation

import sigmafree as sf
from sigmafree.fitting import pipeline, usual_camera

SIZE = np.array([1200.0, 900.0])
K = np.array([[1000, 0, 600], [0, 1000, 450], [0, 0, 1.0]])


def seen(camera, points):
    return sf.Camera(camera).project(points)


def facade(rng, K1=K, K2=K, wrong=0):
    """A wall, a hedge before it, and `wrong` matches on the wall that have slid along other epipolar lines.

    Returns the matches, and the true ones without noise.
    """
    R, t = Rotation.from_rotvec(rng.normal([0, 0.15, 0], 0.03)).as_matrix(), rng.normal([-1, 0, 0.2], 0.1)
    pixels = rng.uniform(0, SIZE, (340 + wrong, 2))
    pixels[:40, 1] = rng.uniform(800, 900, 40)
    rays = sf.Camera(K1).rays(pixels)
    points = rays * 6 / (rays @ (0.2, 0, 1))[:, None]
    points[:40] *= rng.uniform(0.7, 0.75, (40, 1))
    x1, x2 = seen(K1, points), seen(K2, points @ R.T + t)
    true = x1[:340], x2[:340].copy()
    towards = np.array([rng.uniform(300, 900), -2500]) - x2[340:]
    x2[340:] += towards * rng.choice([-0.02, 0.02], (wrong, 1))
    x2 = np.r_[rng.normal(x2, 0.3), rng.uniform(0, SIZE, (60, 2))]
    return (np.r_[rng.normal(x1, 0.3), rng.uniform(0, SIZE, (60, 2))], x2), true


def error_of(fit, true):
    return np.sqrt(np.mean(fit.model.residuals(*true) ** 2))


def test_the_imbalance_is_that_of_the_singular_values(rng):
    camera = np.r_[rng.normal(0, 0.3, 4), 2.0]
    for _ in range(20):
        U, (a, b, _), Vt = np.linalg.svd(rng.normal(size=(3, 3)))
        F = U * (a, b, 0) @ Vt
        focals = 2 / np.sqrt(usual_camera.SQUARED_ZOOMS)
        cameras = np.array([[[[f, 0, x], [0, f, y], [0, 0, 1]] for x, y in camera[:4].reshape(2, 2)] for f in focals])
        a, b, _ = np.linalg.svd([second.T @ F @ first for first, second in cameras], compute_uv=False).T
        assert usual_camera.imbalance(camera, F.ravel()) == pytest.approx(((a * a - b * b) / (a * a + b * b)).min())


def test_slid_windows_do_not_choose_the_epipole(rng, monkeypatch):
    cases = [facade(rng, wrong=100) for _ in range(20)]

    def right():
        return sum(error_of(sf.fit_fundamental(*matches), true) < 0.3 for matches, true in cases)

    assert right() >= 18
    monkeypatch.setattr(pipeline, "as_one_camera", lambda _task, best: best)
    assert right() < 12


def test_cropped_and_zoomed_views_keep_their_own_matrix(rng):
    for _ in range(40):
        K1, K2 = (K * (zoom, zoom, 1) for zoom in np.exp(rng.normal(0, 0.4, 2)))
        K1[:2, 2], K2[:2, 2] = rng.normal(SIZE / 2, 250, (2, 2))
        matches, true = facade(rng, K1, K2)
        assert error_of(sf.fit_fundamental(*matches), true) < 0.3


def test_a_clump_is_no_evidence_for_the_challenger(rng):
    for _ in range(20):
        (x1, x2), true = facade(rng)
        clump = rng.normal(rng.uniform(0, SIZE, (2, 1, 2)), 0.01, (2, 200, 2))
        assert error_of(sf.fit_fundamental(np.r_[x1, clump[0]], np.r_[x2, clump[1]]), true) < 0.5


def test_few_matches_are_not_traded_for_a_lucky_outlier(rng, monkeypatch):
    cases = [scene("fundamental", rng, 25, 25, 5e-4) for _ in range(150)]

    def wrong():
        return sum(bool(fit := case.fit()) and fit.inliers[case.labels].mean() < 0.8 for case in cases)

    challenged = wrong()
    monkeypatch.setattr(pipeline, "as_one_camera", lambda _task, best: best)
    assert challenged <= wrong()


def a_handful(seed):
    """Sixteen true matches at all depths, and four outliers."""
    rng = np.random.default_rng(seed)
    points = sf.Camera(K).rays(x1 := rng.uniform(0, SIZE, (16, 2))) * rng.uniform(3, 7, (16, 1))
    x2 = seen(K, Rotation.from_rotvec(rng.normal(0, 0.1, 3)).apply(points) + rng.normal(0, 0.5, 3))
    return [np.r_[rng.normal(x), rng.uniform(0, SIZE, (4, 2))] for x in (x1, x2)], (x1, x2)


@pytest.mark.parametrize("seed", [2697, 3385])
def test_among_few_matches_the_challenger_must_not_fit_worse(seed):
    matches, true = a_handful(seed)
    assert error_of(sf.fit_fundamental(*matches), true) < 1.5


def few_near_points(seed):
    """Odd cameras see a wall and a few points before it, among as many outliers as matches."""
    rng = np.random.default_rng(seed)
    K1, K2 = (K * (zoom, zoom, 1) for zoom in np.exp(rng.normal(0, 0.5, 2)))
    K1[:2, 2], K2[:2, 2] = rng.normal(SIZE / 2, 300, (2, 2))
    rays = sf.Camera(K1).rays(x1 := rng.uniform(0, SIZE, (400, 2)))
    depths = 5 / (rays @ [*rng.normal(0, 0.1, 2), 1]) * (1 + 0.02 * np.sin(rays @ rng.normal(0, 8, (3, 4))).mean(1))
    depths[:24] *= rng.uniform(0.5, 0.7, 24)
    x2 = seen(K2, Rotation.from_rotvec(rng.normal(0, 0.1, 3)).apply(rays * depths[:, None]) + rng.normal(0, 0.5, 3))
    return [np.r_[rng.normal(x), rng.uniform(x.min(0), x.max(0), (400, 2))] for x in (x1, x2)], (x1, x2)


@pytest.mark.parametrize("seed", [524, 953, 1021, 1133])
def test_outliers_that_line_up_by_chance_are_no_second_reading(seed):
    matches, true = few_near_points(seed)
    assert error_of(sf.fit_fundamental(*matches), true) < 1


LONE_POINTS = pytest.mark.xfail(strict=True, reason="A known fault: lone near points count as little as mismatches.")


@pytest.mark.parametrize("seed", [436, 975, 1297, 1527, 1864, pytest.param(2465, marks=LONE_POINTS)])
def test_the_points_before_a_wavy_wall_choose_the_epipole(seed):
    matches, true = few_near_points(seed)
    assert error_of(sf.fit_fundamental(*matches), true) < 1
