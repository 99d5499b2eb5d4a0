import numpy as np
import pytest
from scenes import GEOMETRIC, scene
from scipy.spatial.transform import Rotation

import sigmafree as sf

K = np.array([[800.0, 0, 500], [0, 800, 500], [0, 0, 1]])
CAMERA = sf.Camera(K)
R = Rotation.from_rotvec([0.03, -0.08, 0.05]).as_matrix()
SIDEWAYS, FORWARD = np.array([0.96, 0, 0.28]), np.array([0.28, 0, 0.96])


def views(rng, t, off_plane=0, relief=0.4, noise=0.5, outliers=60):
    """200 matches on a plane, the first `off_plane` of them moved in depth."""
    pixels = rng.uniform(50, 950, (200, 2))
    rays = np.c_[CAMERA.normalise(pixels), np.ones(200)]
    depths = 5 / (rays @ [0.2, -0.3, 1])
    depths[:off_plane] *= 1 + rng.uniform(-relief, relief, off_plane)
    seen = rng.normal(CAMERA.project(rays * depths[:, None] @ R.T + t), noise)
    seen[200 - outliers :] = rng.uniform(0, 1000, (outliers, 2))
    return rng.normal(pixels, noise), seen


def pose_error(model, t):
    if isinstance(model, sf.Fundamental):
        return max(sf.metrics.fundamental_pose_errors(model.matrix, K, K, R, t))
    return max(sf.metrics.rotation_error(model.R, R), sf.metrics.translation_error(model.t, t))


@pytest.mark.parametrize("name", GEOMETRIC)
def test_identical_rows(rng, name):
    case = scene(name, rng)
    case.arrays = tuple(array[[0] * 50] for array in case.arrays)
    fit = case.fit()
    assert fit.status == sf.DEGENERATE
    assert "coincide" in fit.reason


@pytest.mark.parametrize(("noise", "outliers"), [(0, 0), (1e-3, 0), (1e-3, 40)])
@pytest.mark.parametrize("name", ["plane", "circle", "homography", "affine", "rigid", "similarity", "absolute_pose"])
def test_collinear_inliers(rng, name, noise, outliers):
    case = scene(name, rng)
    line = case.arrays[name == "absolute_pose"]
    line = line[0] + rng.uniform(-0.5, 1.5, (200, 1)) * (line.mean(0) - line[0] + 0.3)
    if name in ("plane", "circle"):
        arrays = [rng.normal(line, noise)]
    elif name == "absolute_pose":
        arrays = [rng.normal(case.truth.camera.project(case.truth.apply(line)), noise), line]
    else:
        arrays = [line, rng.normal(case.truth.apply(line), noise)]
    case.arrays = tuple(
        np.r_[new[outliers:], old[~case.labels][:outliers]] for new, old in zip(arrays, case.arrays, strict=True)
    )
    fit = case.fit()
    assert fit.status == sf.DEGENERATE
    assert "collinear" in fit.reason


@pytest.mark.parametrize("call", [sf.fit_sphere, sf.fit_cylinder])
def test_a_plane_is_no_sphere_or_cylinder(rng, call):
    assert "coplanar" in call(*scene("plane", rng).arrays).reason


def test_a_clump_is_no_line(rng):
    assert "coincident" in sf.fit_line(np.r_[rng.normal(0.5, 1e-3, (60, 2)), rng.uniform(size=(100, 2))]).reason


@pytest.mark.parametrize("noise", [0, 0.5])
def test_a_pure_rotation_gives_the_rotation(rng, noise):
    x1, x2 = views(rng, np.zeros(3), noise=noise)
    fit = sf.fit_relative_pose(x1, x2, K, K)
    assert fit.status == sf.DEGENERATE
    assert "rotation" in fit.reason
    assert sf.metrics.rotation_error(fit.simpler.R, R) < 0.05


@pytest.mark.parametrize("noise", [0, 0.5])
@pytest.mark.parametrize("t", [np.zeros(3), SIDEWAYS])
def test_a_planar_scene_gives_the_homography_for_f(rng, t, noise):
    x1, x2 = views(rng, t, noise=noise)
    fit = sf.fit_fundamental(x1, x2)
    assert fit.status == sf.DEGENERATE
    assert np.median(fit.simpler.residuals(x1[:140], x2[:140])) < 1.2


@pytest.mark.parametrize(("off_plane", "relief"), [(12, 0.4), (200, 0.05)])
def test_a_few_points_off_a_plane_or_a_little_relief_decide(rng, off_plane, relief):
    right, wrong = [], 0
    for _ in range(100):
        x1, x2 = views(rng, SIDEWAYS, off_plane, relief)
        fits = sf.fit_fundamental(x1, x2), sf.fit_relative_pose(x1, x2, K, K)
        # With little parallax, noise alone moves F's pose by degrees. A wrong epipole is off by tens.
        close = [bool(fit) and pose_error(fit.model, SIDEWAYS) < most for fit, most in zip(fits, (15, 5), strict=True)]
        wrong += close != [bool(fit) for fit in fits]
        right.append(close)
    assert wrong <= 1
    # Some of a dozen random depths hardly leave the plane, and the rest may then be too few to beat 60 outliers.
    assert (np.mean(right, axis=0) >= (0.8 if off_plane == 12 else 0.97, 0.98)).all()


def test_a_plane_whose_twin_pose_puts_points_behind_is_resolved(rng):
    fit = sf.fit_relative_pose(*views(rng, SIDEWAYS), K, K)
    assert fit
    assert pose_error(fit.model, SIDEWAYS) < 2


def test_a_plane_with_two_valid_poses_offers_both(rng):
    fits = [sf.fit_relative_pose(*views(rng, -FORWARD), K, K) for _ in range(10)]
    assert sum(fit.status == sf.DEGENERATE for fit in fits) >= 7
    for fit in fits:
        assert min(pose_error(model, -FORWARD) for model in (fit.model, fit.alternative or fit.model)) < 4


def test_parallax_of_a_few_sigmas_counts_if_no_noise_is_that_large(rng):
    assert np.mean([bool(scene("fundamental", rng, 300, 200, 0.01).fit()) for _ in range(20)]) >= 0.9


def test_a_few_mismatches_along_a_facade_are_no_depth(rng):
    for _ in range(10):
        x1 = rng.uniform(0, 1000, (500, 2))
        x2 = rng.normal(x1, 0.2)
        x2[:8, 0] += 11 * rng.choice([-3, -2, -1, 1, 2, 3], 8)
        x2[8:24] += rng.normal(0, 60, (16, 2))
        assert sf.fit_fundamental(x1, x2).status == sf.DEGENERATE
