from types import SimpleNamespace

import cv2
import numpy as np
import pycolmap
import pytest
from scipy.spatial.transform import Rotation

import sigmafree as sf
from sigmafree.camera.lenses import COLMAP_MODELS

K = np.array([[700.0, 0, 510], [0, 720, 390], [0, 0, 1]])
COEFFICIENTS = np.array([-0.2, 0.05, 0.002, -0.001, 0.004, 0.01, -0.003, 0.001, 0.002, -0.001, 0.001, 0.0005])
FISHEYE = np.array([0.03, -0.01, 0.002, -0.0005])
CAMERAS = [sf.Camera(K, COEFFICIENTS[:5]), sf.Camera(K, [-0.15, 0.02], "radial"), sf.Camera(K, FISHEYE, "fisheye")]


@pytest.fixture
def points(rng):
    return rng.uniform([-3, -2.5, 4], [3, 2.5, 8], (300, 3))


@pytest.mark.parametrize("count", [4, 5, 8, 12])
def test_projection_matches_opencv(points, count):
    expected = cv2.projectPoints(points, np.zeros(3), np.zeros(3), K, COEFFICIENTS[:count])[0][:, 0]
    np.testing.assert_allclose(sf.Camera(K, COEFFICIENTS[None, :count]).project(points), expected, atol=1e-8)


def test_fisheye_projection_matches_opencv(points):
    expected = cv2.fisheye.projectPoints(points[None], np.zeros((3, 1)), np.zeros((3, 1)), K, FISHEYE)[0].reshape(-1, 2)
    np.testing.assert_allclose(sf.Camera(K, FISHEYE, "fisheye").project(points), expected, atol=1e-8)


@pytest.mark.parametrize("name", sorted(pycolmap.CameraModelId.__members__.keys() - {"INVALID"}))
def test_projection_and_rays_match_colmap(points, name):
    kind, focals, count = COLMAP_MODELS[name]
    usual = np.r_[FISHEYE, COEFFICIENTS[4:]] if "fisheye" in kind else COEFFICIENTS
    extra = {"fov": [0.9], "eucm": [0.6, 1.1]}.get(kind, usual[:count])
    params = [*[700, 720][:focals], 510, 390, *extra] if focals else [1000, 800]
    theirs = pycolmap.Camera(model=name, width=1000, height=800, params=params)
    points = points if focals else points - [0, 0, 6]
    pixels = theirs.img_from_cam(points)
    poselib_like = SimpleNamespace(model_name=lambda: name, params=params)
    for source in (theirs, {"model": name, "params": params}, poselib_like):
        ours = sf.Camera.from_colmap(source)
        np.testing.assert_allclose(ours.project(points), pixels, atol=1e-8)
        np.testing.assert_allclose(ours.rays(pixels), theirs.cam_ray_from_img(pixels), atol=1e-7)
    np.testing.assert_allclose(sf.Camera(**ours.to_dict()).project(points), pixels, atol=1e-8)


def test_a_fisheye_sees_behind_itself():
    angles = np.radians(np.linspace(0, 110, 50))
    rays = np.c_[np.sin(angles), 0 * angles, np.cos(angles)]
    np.testing.assert_allclose(CAMERAS[2].rays(CAMERAS[2].project(rays)), rays, atol=1e-10)
    assert np.isnan(CAMERAS[2].normalise(CAMERAS[2].project(rays[-1:]))).all()


def test_a_zoom_keeps_the_distortion_in_pixels(points):
    camera = sf.Camera(K, COEFFICIENTS)
    np.testing.assert_allclose(camera.zoomed(1.7).project(points * [1, 1, 1.7]), camera.project(points))


def test_a_guess_is_centred():
    assert sf.Camera.guess(1000, 801).K.tolist() == [[1200, 0, 499.5], [0, 1200, 400], [0, 0, 1]]
    with pytest.raises(ValueError, match="height"):
        sf.Camera.guess(1000, 0)


@pytest.mark.parametrize("camera", [sf.Camera(K + np.diag([5, 0], 1)), *CAMERAS])
def test_normalise_undoes_project(points, camera):
    np.testing.assert_allclose(camera.normalise(camera.project(points)), points[:, :2] / points[:, 2:], atol=1e-10)


def test_a_fisheye_is_inverted_to_its_rim():
    angles = np.radians(np.linspace(0, 88, 50))
    rays = np.c_[np.tan(angles), 0 * angles, np.ones(50)]
    np.testing.assert_allclose(CAMERAS[2].normalise(CAMERAS[2].project(rays)), rays[:, :2], rtol=1e-8, atol=1e-12)


def test_pixels_that_no_ray_reaches_are_nan():
    assert np.isnan(sf.Camera(K, [-0.5], "radial").normalise([[5000, 390]])).all()


@pytest.mark.parametrize("camera", CAMERAS)
def test_both_poses_measure_noise_in_the_distorted_image(rng, points, camera):
    R, t = Rotation.from_rotvec([0.05, -0.1, 0.02]).as_matrix(), np.array([0.8, 0, 0.6])
    x1, x2 = rng.normal(camera.project(points), 0.5), rng.normal(camera.project(points @ R.T + t), 0.5)
    x2[:80] = rng.uniform([0, 0], [1000, 800], (80, 2))
    absolute, relative = sf.fit_absolute_pose(x2, points, camera), sf.fit_relative_pose(x1, x2, camera, camera)
    for fit in (absolute, relative):
        assert fit.sigma == pytest.approx(0.5, rel=0.15)
        assert sf.metrics.rotation_error(fit.model.R, R) < 0.2
        assert sf.metrics.translation_error(fit.model.t, t) < 1
    seen = camera.project(absolute.model.apply(points))
    np.testing.assert_allclose(absolute.residuals, np.linalg.norm(seen - x2, axis=1), rtol=1e-8)


def test_an_unknown_model_lists_the_known_ones(points):
    with pytest.raises(ValueError, match=r"camera: unknown camera model 'OMNI'.*PINHOLE.*OPENCV_FISHEYE"):
        sf.fit_absolute_pose(points[:, :2], points, {"model": "OMNI", "params": [1, 1, 0, 0, 0.1]})
    with pytest.raises(ValueError, match="pinhole, radial, opencv, fisheye"):
        sf.Camera(K, model="omni")


@pytest.mark.parametrize("scale", [1 + 2e-16, 2, 1e-3, -1])
def test_a_matrix_is_taken_up_to_scale_and_rounding(scale):
    camera = sf.Camera((K + np.tril(np.full((3, 3), 1e-9), -1)) * scale)
    np.testing.assert_allclose(camera.K, K, rtol=1e-14)
    assert camera.K[2, 2] == 1


@pytest.mark.parametrize("matrix", [K.T, K * [1, -1, 1], K * [1, 1, 0], K * np.nan, K + 0.01])
def test_a_matrix_of_another_form_is_refused(matrix):
    with pytest.raises(ValueError, match="K must be"):
        sf.Camera(matrix)
