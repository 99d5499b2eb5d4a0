"""Estimated lenses, gravity, rays, wide lenses, rigs and points, through the tests that every model passes."""

import pickle

import numpy as np
import pytest
from camera_scenes import GUESS, NAMES, PANORAMA, scene, seen, standard_scores
from matplotlib.figure import Figure
from stages import solutions, working_set

import sigmafree as sf
from sigmafree.core.loss import Loss
from sigmafree.core.rows import squares_of
from sigmafree.models import ray_homography
from sigmafree.verdict.covariance import linearised, stepped

# These solve at a focal length that they guess, so they are exact only for that one.
GUESSING = [name for name in NAMES if "focal" in name and not name.startswith("rotation")]


def rows_of(case):
    return working_set(type(case.truth), *case.arguments, **case.keywords)


def own_residuals(model, case):
    return model.residuals(*case.arguments[: 3 if isinstance(model, sf.Point) else len(model.inputs)])


@pytest.mark.parametrize("name", NAMES)
def test_solver_recovers_exact_models(rng, name):
    solved = []
    for _ in range(10):
        data = rows_of(scene(name, rng, 32, 0, 0.0))
        for _ in range(20):
            sample = rng.choice(32, data.geometry.sample_size, replace=False)
            models = solutions.run(data.geometry, data.rows.values, sample[None])
            squares = [data.squares(model)[sample if name in GUESSING else slice(None)] for model in models]
            solved += [any(each.max() < 1e-12 for each in squares)] * bool(squares or name not in GUESSING)
    assert len(solved) > 100
    assert np.mean(solved) > 0.97


def check_jacobian(geometry, rows, vector):
    terms = linearised.run(geometry, rows, vector, Loss(1.0, 1.0))[0][:, : geometry.dim]

    def moved(delta):
        return squares_of(geometry, stepped.run(geometry, vector, delta), rows.values)

    np.testing.assert_allclose(np.square(terms[0]).sum(0), moved(np.zeros(geometry.directions)), rtol=1e-7)
    for direction in geometry.free:
        delta = 1e-6 * np.eye(geometry.directions)[direction]
        expected = (moved(delta) - moved(-delta)) / 2e-6
        np.testing.assert_allclose(2 * (terms[0] * terms[1 + direction]).sum(0), expected, rtol=1e-4, atol=1e-7)


@pytest.mark.parametrize("name", NAMES)
def test_jacobian_matches_finite_differences(rng, name):
    case = scene(name, rng, 32, 0, 10.0)
    data = rows_of(case)
    check_jacobian(data.spec.reporting_geometry(data.frame), data.rows, data.spec.encode(case.truth, data.frame))


def test_jacobian_of_a_homography_between_rays(rng):
    case = scene("relative rays", rng, 32, 0)
    data = rows_of(case)
    check_jacobian(ray_homography.SPEC.geometry(data.frame), data.rows, case.truth.R.ravel())


@pytest.mark.parametrize("name", NAMES)
def test_sigma_is_unbiased_and_intervals_cover(rng, name):
    cases = [scene(name, rng, 150, 100, noise) for noise in np.geomspace(1e-3, 1, 200)]
    fits = [(case.fit(), case) for case in cases]
    fits = [(fit, case) for fit, case in fits if fit]
    assert len(fits) > 194
    assert np.mean([fit.sigma / case.sigma for fit, case in fits]) == pytest.approx(1, abs=0.03)
    assert np.mean([fit.inliers == case.labels for fit, case in fits]) > 0.99
    assert 0.91 < np.mean([np.abs(standard_scores(fit, case.truth)) < 1.96 for fit, case in fits]) < 0.98


@pytest.mark.parametrize("name", NAMES)
def test_uniform_noise_is_no_model(rng, name):
    fits = [scene(name, rng, 0, rows).fit(max_iterations=1000) for rows in [8, 20] * 40 + [50] * 20 + [200, 1000]]
    assert sum(fit.status != sf.NO_MODEL for fit in fits) < 0.01 * len(fits)


@pytest.mark.parametrize("name", NAMES)
def test_exact_rows_give_the_exact_model_and_an_initial_one_is_refined(rng, name):
    case = scene(name, rng, noise=0.0)
    for fit in (case.fit(), case.fit(initial=case.truth, max_iterations=0)):
        assert np.array_equal(fit.inliers, case.labels)
        assert max(np.abs(offset).max() for offset in fit.model.offsets_from(case.truth).values()) < 1e-6


@pytest.mark.parametrize("name", NAMES)
def test_results_are_stored_plotted_and_batched(rng, name):
    case = scene(name, rng)
    case.arguments[0][:3], case.labels[:3] = [[np.nan], [np.inf], [1e300]], False
    fit = case.fit()
    assert not fit.inliers[:2].any()
    (batched,) = sf.fit_batch(type(case.truth), [(*case.arguments, case.keywords)])
    for again in (sf.Fit.from_json(fit.to_json()), pickle.loads(pickle.dumps(fit)), batched):
        assert again.to_dict(rows=False) == fit.to_dict(rows=False)
        np.testing.assert_allclose(own_residuals(again.model, case)[case.labels], fit.residuals[case.labels], atol=1e-6)
    assert fit.plot(figure=Figure()).axes[0].collections


@pytest.mark.parametrize("zoom", [0.3, 4])
@pytest.mark.parametrize("name", ["absolute focal", "relative shared_focal", "rotation shared_focal"])
def test_a_guess_may_be_far_off(rng, name, zoom):
    case = scene(name, rng)
    true = getattr(case.truth, case.truth.cameras[0])
    case.arguments = (*case.arguments[:2], *[true.zoomed(zoom)] * len(case.truth.cameras))
    fit = case.fit()
    assert fit
    assert getattr(fit.model, case.truth.cameras[0]).focal == pytest.approx(true.focal, rel=0.1)


def test_a_guess_keeps_its_distortion(rng):
    true = sf.Camera(GUESS.K, [-0.1, 0.02, 0.002, -0.001])
    X = rng.uniform([-2, -2, 5], [2, 2, 9], (200, 3))
    fit = sf.fit_absolute_pose(rng.normal(true.project(X), 0.1), X, true.zoomed(1.4), estimate="focal")
    np.testing.assert_allclose(fit.model.camera.project(X), true.project(X), atol=2)
    assert fit.sigma == pytest.approx(0.1, rel=0.15)


@pytest.mark.parametrize("noise", [0, 0.5])
def test_a_focal_length_that_the_rows_do_not_fix_is_said_to_be_so(rng, noise):
    true, X = GUESS.zoomed(0.7), rng.uniform([-2, -2, 5], [2, 2, 9], (200, 3))
    wall, roll = X * [1, 1, 0] + [0, 0, 7], np.array([[0.8, -0.6, 0], [0.6, 0.8, 0], [0, 0, 1]])
    x, facing, rolled, shifted = (seen(rng, true, each, noise) for each in (X, wall, X @ roll, X + [1, 0, 0]))
    for fit in (
        sf.fit_absolute_pose(facing, wall, GUESS, estimate="focal"),
        sf.fit_rotation(x, rolled, GUESS, GUESS, estimate="shared_focal"),
    ):
        assert fit.status == sf.DEGENERATE
        assert "do not fix the focal length" in fit.reason
        assert not noise or fit.standard_errors["focal"] > 0.2 * fit.model.focal
    # A step sideways is the same pose at any focal length.
    fit = sf.fit_relative_pose(x, shifted, GUESS, GUESS, estimate="shared_focal")
    assert "do not fix the focal length" in fit.reason
    assert not noise or (fit and fit.model.t[0] > 0.999 and fit.standard_errors["focal1"] > 0.2 * fit.model.focal1)


@pytest.mark.parametrize("name", ["absolute gravity", "relative gravity", "rig gravity"])
def test_gravity_needs_fewer_samples_and_its_error_does_not_reach_the_pose(rng, name):
    case = scene(name, rng, 80, 240)
    gravity = np.array(case.keywords["gravity"])
    tilted = gravity + rng.normal(0, 0.005, gravity.shape) * np.linalg.norm(gravity, axis=-1, keepdims=True)
    plain, upright = (case.fit(gravity=each, sampler=sf.samplers.Uniform()) for each in (None, tilted))
    assert upright.iterations < plain.iterations / 3
    assert np.abs(standard_scores(upright, case.truth)).max() < 4.5


def test_gravity_in_a_map_with_another_vertical(rng):
    case = scene("absolute gravity", rng)
    assert np.array_equal(case.fit(gravity=(case.truth.R[:, 1], [0, 1, 0])).inliers, case.labels)


@pytest.mark.parametrize("camera", [None, PANORAMA])
def test_a_full_sphere_shows_a_turn_with_no_translation(rng, camera):
    case = scene("rotation rays", rng, noise=0.0)
    x1, x2 = (seen(rng, camera, rays, 0.5) for rays in case.arguments[:2])
    fit = sf.fit_relative_pose(x1, x2, camera, camera)
    assert fit.status == sf.DEGENERATE
    assert sf.metrics.rotation_error(fit.simpler.R, case.truth.R) < 0.05


def test_rays_have_residuals_in_radians_at_any_length_and_straight_back(rng):
    pose = sf.AbsolutePose(np.eye(3), np.zeros(3))
    X = [[0, 0, -5], [np.sin(0.1), 0, -np.cos(0.1)], [1, 0, 0], [0, 0, 1]]
    assert pose.residuals([[0, 0, -1], [0, 0, -7], [0, 3, 0], [0, 0, 0]], X) == pytest.approx(
        [0, 0.1, np.pi / 2, np.inf]
    )


def test_a_panorama_has_no_seam():
    point = [[1e-3, 0, -1]]
    across = PANORAMA.project([[-1e-3, 0, -1]])
    assert sf.AbsolutePose(np.eye(3), np.zeros(3), PANORAMA).residuals(across, point) == pytest.approx(1.273, abs=1e-3)
