"""Every model through the public call, and the conventions of what it returns."""

import cv2
import numpy as np
import pytest
from scenes import GEOMETRIC, NAMES, K, scene, standard_scores
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

import sigmafree as sf

UTM = np.array([5e5, 5e6, 100.0])


@pytest.mark.parametrize("name", NAMES)
def test_finds_the_model_among_outliers(rng, name):
    case = scene(name, rng, 150, 150)
    fit = case.fit()
    assert fit
    assert type(fit.model) is type(case.truth)
    assert (fit.inliers == case.labels).mean() > 0.96
    assert np.abs(standard_scores(fit, case.truth)).max() < 4.5
    assert np.array_equal(fit.inliers, fit.residuals <= fit.threshold)
    np.testing.assert_allclose(fit.model.residuals(*case.arrays), fit.residuals, rtol=1e-6, atol=1e-11)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("unit", [1e-3, 1e3])
def test_units_change_nothing(rng, name, unit):
    case = scene(name, rng)
    before = case.fit()
    case.arrays = tuple(array * unit for array in case.arrays)
    case.cameras = tuple(np.diag([unit, unit, 1]) @ camera for camera in case.cameras)
    after = case.fit(**{"p0": np.multiply(case.keywords["p0"], unit)} if name == "curve" else {})
    assert np.array_equal(after.inliers, before.inliers)
    assert after.sigma / unit == pytest.approx(before.sigma, rel=1e-3)


@pytest.mark.parametrize("name", NAMES)
def test_an_initial_model_is_refined_with_no_samples(rng, name):
    case = scene(name, rng)
    fit = case.fit(initial=case.truth, max_iterations=0)
    assert fit.iterations == 0
    assert (fit.inliers == case.labels).mean() > 0.96


def test_residuals_follow_their_definitions(rng):
    case = scene("fundamental", rng)
    pairs = zip(*(np.c_[x, np.ones(200)] for x in case.arrays), strict=True)
    sampson = [cv2.sampsonDistance(a, b, case.truth.matrix) for a, b in pairs]
    np.testing.assert_allclose(case.truth.residuals(*case.arrays) ** 2, sampson, rtol=1e-6)

    case = scene("relative_pose", rng)
    F = np.linalg.inv(K).T @ case.truth.essential @ np.linalg.inv(K)
    np.testing.assert_allclose(case.truth.residuals(*case.arrays), sf.Fundamental(F).residuals(*case.arrays), rtol=1e-6)

    case = scene("homography", rng)
    moved = cv2.perspectiveTransform(case.arrays[0][None], case.truth.matrix)[0]
    np.testing.assert_allclose(
        case.truth.residuals(*case.arrays), np.linalg.norm(moved - case.arrays[1], axis=1), rtol=1e-6
    )

    assert sf.Cylinder(np.zeros(3), np.array([0, 0, 1.0]), 2.0).residuals([[3, 4, 9]]) == pytest.approx([3])
    assert sf.Line(np.ones(2), np.array([1.0, 0])).residuals([[7, -2], [np.nan, 0]]) == pytest.approx([3, np.inf])


@pytest.mark.parametrize("name", ["homography", "affine", "rigid", "similarity", "similarity_2d"])
def test_transforms_invert(rng, name):
    case = scene(name, rng)
    model, points = case.fit().model, case.arrays[0]
    np.testing.assert_allclose(model.inverse().apply(model.apply(points)), points, atol=1e-12)
    image = np.c_[points, np.ones(200)] @ model.matrix.T
    np.testing.assert_allclose(image[:, :-1] / image[:, -1:], model.apply(points), atol=1e-12)


def test_a_fundamental_matrix_has_rank_two(rng):
    for solver in ("7-point", "8-point"):
        assert np.linalg.svd(scene("fundamental", rng).fit(solver=solver).model.matrix)[1][2] < 1e-12


@pytest.mark.parametrize("call", [sf.fit_rigid, sf.fit_similarity])
@pytest.mark.parametrize("dim", [2, 3])
def test_a_mirror_image_never_gives_a_reflection(rng, call, dim):
    a = rng.uniform(size=(200, dim))
    fit = call(a, a * np.r_[-1, np.ones(dim - 1)], verdict=False)
    assert np.linalg.det(fit.model.R) == pytest.approx(1)
    assert fit.inliers.mean() < 1 or fit.sigma > 0.05


@pytest.mark.parametrize("flat", [False, True])
def test_camera_pose_in_a_utm_map(rng, flat):
    X = rng.uniform([-20, -20, 40], [20, 20, 80], (200, 3))
    X[:, 2] = 60 + 0.3 * X[:, 0] if flat else X[:, 2]
    R, camera = Rotation.random(rng=rng).as_matrix(), sf.Camera([[900, 0, 500], [0, 900, 500], [0, 0, 1]])
    x = rng.normal(camera.project(X), 0.5)
    x[:60] = rng.uniform(0, 1000, (60, 2))
    pose = sf.fit_absolute_pose(x, X @ R + UTM, camera).model
    assert np.linalg.norm(pose.center - UTM) < 0.15
    assert sf.metrics.rotation_error(pose.R, R) < 0.15
    np.testing.assert_allclose(pose.inverse().apply(pose.apply(X + UTM)), X + UTM, atol=1e-6)


def test_a_short_arc_gives_an_unbiased_geometric_radius(rng):
    radii = []
    for _ in range(100):
        angles = rng.uniform(0, np.radians(20), 100)
        points = rng.normal(np.c_[np.cos(angles), np.sin(angles)], 0.002)
        radii.append(sf.fit_circle(points).model.radius)
    assert abs(np.mean(radii) - 1) < 0.3 * np.std(radii)
    geometric = least_squares(lambda p: np.hypot(*(points - p[:2]).T) - p[2], [0, 0, 1]).x[2]
    assert abs(radii[-1] - geometric) < 0.5 * np.std(radii)


def test_a_long_cylinder_without_normals(rng):
    angles = rng.uniform(0, 2 * np.pi, 300)
    points = rng.normal(np.c_[np.cos(angles), np.sin(angles), rng.uniform(0, 20, 300)], 0.02)
    points[:100] = rng.uniform([-2, -2, 0], [2, 2, 20], (100, 3))
    model = sf.fit_cylinder(points).model
    assert model.radius == pytest.approx(1, abs=0.01)
    assert model.direction[2] > 0.9999


def test_a_small_sphere_in_a_large_cloud(rng):
    spokes = rng.normal(size=(300, 3))
    ball = rng.normal(0.3 + 0.05 * spokes / np.linalg.norm(spokes, axis=1, keepdims=True), 5e-4)
    assert sf.fit_sphere(np.r_[ball, rng.uniform(size=(6000, 3))]).model.radius == pytest.approx(0.05, rel=0.01)


def test_a_thin_surface_wins_over_the_slab_around_the_scene(rng):
    points = rng.uniform([0, 0, 0], [4, 4, 1], (20_000, 3))
    points[:3000, 0] = rng.normal(1, 0.004, 3000)
    fit = sf.fit_plane(points)
    assert fit.model.normal[0] > 0.9999
    assert fit.sigma == pytest.approx(0.004, rel=0.1)


@pytest.mark.parametrize("name", [name for name in GEOMETRIC if name != "cylinder"])
def test_many_rows_all_sharpen_the_model(rng, name):
    case = scene(name, rng, 45_000, 15_000)
    fit = case.fit()
    assert np.abs(standard_scores(fit, case.truth)).max() < 4.5
    few = scene(name, np.random.default_rng(20270102), 450, 150).fit()
    assert np.trace(fit.covariance) < np.trace(few.covariance) / 20
