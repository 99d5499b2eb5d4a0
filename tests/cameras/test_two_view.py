import pickle

import cv2
import numpy as np
import pytest
from camera_scenes import FISHEYE, GUESS, scene, seen
from scipy.spatial.transform import Rotation

import sigmafree as sf

R = Rotation.from_rotvec([0.1, -0.15, 0.05]).as_matrix()


def views(rng, t, flat, camera=GUESS, noise=0.5):
    rays = np.c_[rng.uniform(-0.4, 0.4, (300, 2)), np.ones(300)]
    X = rays * (6 / (rays @ [0.2, -0.3, 1]) if flat else rng.uniform(4, 12, 300))[:, None]
    return seen(rng, camera, X, noise), seen(rng, camera, X @ R.T + t, noise, np.arange(300) >= 90)


@pytest.mark.parametrize("noise", [0, 0.5])
@pytest.mark.parametrize(
    ("t", "flat", "calibrated", "uncalibrated"),
    [
        ([0, 0, 0], False, sf.Rotation, sf.Homography),
        ([1, 0, 0.2], True, sf.Homography, sf.Homography),
        ([0.2, 0, -1], True, sf.Homography, sf.Homography),
        ([1, 0, 0.2], False, sf.RelativePose, sf.Fundamental),
        ([0.1, 0, 0], False, sf.RelativePose, sf.Fundamental),
    ],
)
def test_names_the_simplest_kind(rng, t, flat, calibrated, uncalibrated, noise):
    right = []
    for _ in range(15):
        x1, x2 = views(rng, t, flat, noise=noise)
        for cameras, kind in (((GUESS, GUESS), calibrated), ((), uncalibrated)):
            fit = sf.fit_two_view(x1, x2, *cameras)
            right.append(bool(fit) and type(fit.model) is kind and fit.inliers[90:].mean() > 0.95)
            assert len(fit.candidates) == 2 + len(cameras)
            assert fit.candidates[type(fit.model).__name__].model is fit.model
    assert sum(right) >= len(right) - 1


def test_wrong_cameras_give_the_fundamental_matrix(rng):
    fit = sf.fit_two_view(*views(rng, [1, 0, 0.2], False, noise=0.2), GUESS.zoomed(0.5), GUESS.zoomed(1.5))
    assert type(fit.model) is sf.Fundamental
    assert fit.inliers[90:].mean() > 0.95


@pytest.mark.parametrize("camera", [None, FISHEYE])
@pytest.mark.parametrize(("t", "kind"), [([0, 0, 0], sf.Rotation), ([1, 0, 0.2], sf.RelativePose)])
def test_wide_lenses_and_rays_choose_between_the_poses(rng, camera, t, kind):
    fit = sf.fit_two_view(*views(rng, t, False, camera), camera, camera)
    assert type(fit.model) is kind
    assert fit.candidates.keys() == {"Rotation", "RelativePose"}


@pytest.mark.parametrize("cameras", [(), (GUESS, GUESS)])
def test_noise_and_few_rows_are_no_model(rng, cameras):
    fits = [sf.fit_two_view(*rng.uniform(0, 800, (2, n, 2)), *cameras, max_iterations=1000) for n in range(60)]
    assert all(fit.status == sf.NO_MODEL for fit in fits)
    assert sf.fit_two_view(*rng.uniform(0, 800, (2, 60, 2)), *cameras, verdict=False)


def test_the_candidates_are_stored(rng):
    fit = sf.fit_two_view(*views(rng, [1, 0, 0.2], False), GUESS, GUESS)
    for again in (pickle.loads(pickle.dumps(fit)), sf.Fit.from_json(fit.to_json())):
        assert again.to_dict(rows=False) == fit.to_dict(rows=False)
        assert [each.n_inliers for each in again.candidates.values()] == [v.n_inliers for v in fit.candidates.values()]


def test_arguments_are_checked(rng):
    x1, x2 = views(rng, [1, 0, 0.2], False)
    with pytest.raises(ValueError, match="camera2 is needed"):
        sf.fit_two_view(x1, x2, GUESS)
    with pytest.raises(ValueError, match="initial must be one of Homography, Fundamental"):
        sf.fit_two_view(x1, x2, initial=np.eye(3))
    with pytest.raises(TypeError, match=r"fit_two_view\(\).*'estimate'"):
        sf.fit_two_view(x1, x2, GUESS, GUESS, estimate="focal")


@pytest.mark.parametrize("name", ["relative focal", "relative panorama", "relative rays"])
def test_triangulation_gives_the_points_and_their_parallax(rng, name):
    pose = scene(name, rng).truth
    X = rng.uniform([-2, -2, 5], [2, 2, 9], (100, 3)) if "focal" in name else rng.normal(0, 5, (100, 3))
    points, angles = pose.triangulate(seen(rng, pose.camera1, X, 0), seen(rng, pose.camera2, pose.apply(X), 0))
    np.testing.assert_allclose(points, X, atol=1e-7)
    other = X + pose.t @ pose.R
    np.testing.assert_allclose(np.cos(angles), (X * other).sum(1) / np.linalg.norm([X, other], axis=2).prod(0))


def test_triangulation_is_as_good_as_the_optimal_method_and_marks_points_behind(rng):
    pose = sf.RelativePose(R, np.array([0.8, 0, 0.6]), GUESS, GUESS.zoomed(2))
    X = rng.uniform([-1, -1, 5], [1, 1, 9], (200, 3))
    x1, x2 = seen(rng, pose.camera1, X, 1), seen(rng, pose.camera2, pose.apply(X), 1)
    best = np.hstack([each[0] for each in cv2.correctMatches(pose.pixel_fundamental(), x1[None], x2[None])])
    points = pose.triangulate(x1, x2)[0]
    ours = np.c_[pose.camera1.project(points), pose.camera2.project(pose.apply(points))]
    assert np.square(ours - np.c_[x1, x2]).sum() < 1.01 * np.square(best - np.c_[x1, x2]).sum()
    assert np.isnan(sf.RelativePose(R, -pose.t, pose.camera1, pose.camera2).triangulate(x1, x2)[0]).all()


def test_candidates_compare_at_the_winners_cut(rng):
    for _ in range(10):
        fit = sf.fit_two_view(*views(rng, [1, 0, 0.2], False), GUESS, GUESS)
        assert [bool(each) for each in fit.candidates.values()] == [False, False, True, True]
        assert max(fit.candidates[kind].n_inliers for kind in ("Rotation", "Homography")) < fit.n_inliers / 2
        turn = sf.fit_two_view(*views(rng, [0, 0, 0], False), GUESS, GUESS)
        assert all(abs(each.n_inliers - turn.n_inliers) < 15 for each in turn.candidates.values())


def test_unrelated_rays_are_no_rotation():
    rng = np.random.default_rng(0)
    assert not any(sf.fit_rotation(*rng.normal(size=(2, 200, 3)), None, None, max_iterations=500) for _ in range(200))
