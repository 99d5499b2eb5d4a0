"""Rigs and single points: the forms that their arguments may take, and those that are refused."""

from types import SimpleNamespace

import numpy as np
import pycolmap
import pytest
from camera_scenes import FISHEYE, GUESS, scene, seen

import sigmafree as sf

FORMS = [
    lambda R, t: (R.tolist(), t[:, None]),
    lambda R, t: np.c_[R, t],
    lambda R, t: np.r_[np.c_[R, t], [[0, 0, 0, 1]]].tolist(),
    lambda R, t: {"R": R, "t": t},
    lambda R, t: SimpleNamespace(R=R, t=t),
    lambda R, t: pycolmap.Rigid3d(np.c_[R, t]),
    sf.Rigid,
]


@pytest.mark.parametrize("form", FORMS)
def test_a_pose_may_come_in_many_forms(rng, form):
    case = scene("rig pinhole", rng)
    fit = sf.fit_rig_pose(*case.arguments[:3], [GUESS.K] * 3, [form(view.R, view.t) for view in case.truth.rig])
    np.testing.assert_allclose(fit.model.t, case.fit().model.t, atol=1e-6)


def test_a_rig_of_unlike_cameras_in_a_utm_map(rng):
    case, cameras = scene("rig pinhole", rng, 200, 0), [GUESS, FISHEYE, GUESS.zoomed(3)]
    (_, X, index, _, rig), x, utm = case.arguments, np.empty((200, 2)), np.array([5e5, 5e6, 100])
    for k, pose in enumerate(case.truth.poses):
        x[index == k] = seen(rng, cameras[k], pose.apply(X[index == k]), 0.5)
    x[:50] = rng.uniform(0, 800, (50, 2))
    fit = sf.fit_rig_pose(x, X + utm, index, cameras, rig)
    assert fit.sigma == pytest.approx(0.5, rel=0.15)
    assert np.linalg.norm(fit.model.center - utm - case.truth.center) < 0.005
    for k, pose in enumerate(fit.model.poses):
        rows = (index == k) & fit.inliers
        np.testing.assert_allclose(pose.residuals(x[rows], X[rows] + utm), fit.residuals[rows], rtol=0.01, atol=1e-4)


@pytest.mark.parametrize(
    ("place", "value", "message"),
    [
        (2, np.full(200, 3), "camera_index must hold whole numbers from 0 to 2"),
        (2, np.full(200, -1), "camera_index"),
        (2, np.full(200, 0.5), "camera_index"),
        (2, np.full(200, np.nan), "camera_index"),
        (2, np.zeros(7), "camera_index has 7 rows"),
        (3, [GUESS] * 2, "cameras has 2 cameras"),
        (3, [GUESS, GUESS, None], r"cameras\[2\] is needed"),
        (3, [GUESS, np.zeros((3, 3)), GUESS], r"cameras\[1\]: K must be"),
        (3, None, "cameras is needed"),
        (3, "camera", "cameras: K"),
        (4, [], "rig must hold"),
        (4, None, "rig must be a list of poses"),
        (4, np.eye(4), "rig must be a list of poses"),
        (4, [(np.eye(3), [0, 0, np.nan])] * 3, "rig must be"),
        (4, [np.eye(4), 2 * np.eye(4), np.eye(4)], r"rig\[1\] has an R that is no rotation"),
        (4, [np.diag([1, 1, -1, 1])] * 3, r"rig\[0\]"),
    ],
)
def test_a_malformed_rig_is_named(rng, place, value, message):
    arguments = list(scene("rig pinhole", rng).arguments)
    arguments[place] = value
    with pytest.raises(ValueError, match=message):
        sf.fit_rig_pose(*arguments)


@pytest.mark.parametrize(
    ("name", "keywords", "message"),
    [
        ("absolute focal", {"estimate": "shared_focal"}, "estimate must be 'focal' or 'focal\\+distortion'"),
        ("relative focal", {"estimate": True}, "estimate must be"),
        ("absolute fisheye", {"estimate": "focal"}, "estimate needs"),
        ("relative rays", {"estimate": "focal"}, "estimate needs"),
        ("absolute gravity", {"gravity": [0, 0, 0]}, "gravity must be finite and not zero"),
        ("absolute gravity", {"gravity": [0, 1]}, "gravity must be the vertical"),
        ("relative gravity", {"gravity": [0, 1, 0]}, "gravity must be a pair"),
        ("rig gravity", {"gravity": "down"}, "gravity"),
    ],
)
def test_a_malformed_option_is_named(rng, name, keywords, message):
    with pytest.raises(ValueError, match=message):
        scene(name, rng).fit(**keywords)


def test_no_rows_are_no_model():
    assert sf.fit_rig_pose([], [], [], GUESS, [np.eye(4)]).status == sf.NO_MODEL
    assert sf.fit_point([], [], GUESS).status == sf.NO_MODEL


@pytest.mark.parametrize(("inliers", "outliers", "least"), [(3, 0, 0.9), (4, 1, 0.9), (6, 3, 0.97)])
def test_a_point_from_a_short_track(rng, inliers, outliers, least):
    cases = [scene("point pinhole", rng, inliers, outliers) for _ in range(100)]
    fits = [(case.fit(), case) for case in cases]
    assert np.mean([bool(fit) for fit, _ in fits]) >= least
    assert max(np.linalg.norm(fit.model.point - case.truth.point) for fit, case in fits if fit) < 0.2


def test_a_distant_point_is_not_fixed(rng):
    shifts = rng.normal(0, 1e-4, (20, 3))
    poses = [(np.eye(3), t) for t in shifts]
    assert not any(sf.fit_point(seen(rng, GUESS, shifts + [1, 2, 9], 0.5), poses, GUESS) for _ in range(20))


@pytest.mark.parametrize("off", [30, 60, 300])
def test_one_wrong_match_in_four_views_is_left_out(rng, off):
    for shifts in rng.normal(0, 0.5, (30, 4, 3)):
        track = seen(rng, GUESS, shifts + [0.5, 0.2, 7], 0.5)
        track[0, 0] += off
        fit = sf.fit_point(track, [(np.eye(3), t) for t in shifts], GUESS)
        assert fit.inliers.tolist() == [False, True, True, True]


def test_a_transposed_pose_is_refused():
    pose = np.eye(4)
    pose[:3, 3] = 0.3, 0, 0
    with pytest.raises(ValueError, match=r"rig must be .* 0, 0, 0, 1"):
        sf.fit_rig_pose([], [], [], GUESS, [np.eye(4), pose.T])
