"""The forms in which a model may be given."""

import numpy as np
import pytest
from scenes import scene

import sigmafree as sf


def test_a_plane_may_be_its_four_coefficients(rng):
    case = scene("plane", rng)
    fit = case.fit(initial=-3 * np.r_[case.truth.normal, case.truth.offset], max_iterations=0, refine="none")
    np.testing.assert_allclose(fit.residuals, case.truth.residuals(*case.arrays), atol=1e-12)


def test_a_rounded_matrix_still_gives_a_rigid_motion(rng):
    case = scene("rigid", rng)
    model = case.fit(initial=case.truth.matrix.round(3), max_iterations=0).model
    np.testing.assert_allclose(model.R @ model.R.T, np.eye(3), atol=1e-12)
    assert model.scale == pytest.approx(1, abs=1e-12)


@pytest.mark.parametrize("name", ["rigid", "absolute_pose", "relative_pose"])
@pytest.mark.parametrize("initial", [(), np.eye(3), (np.ones(3), np.ones(3)), (np.ones((3, 3)), np.ones(3))])
def test_what_is_no_pose_is_refused(rng, name, initial):
    with pytest.raises(ValueError, match="initial"):
        scene(name, rng).fit(initial=initial)


@pytest.mark.parametrize("initial", [np.diag([2.0, 2, 2, 1]), sf.Similarity(np.eye(3), np.zeros(3), 2.0)])
def test_a_rigid_fit_takes_no_scale(rng, initial):
    with pytest.raises(ValueError, match="initial must be a rigid motion"):
        scene("rigid", rng).fit(initial=initial)


def test_counts_may_be_whole_floats(rng):
    assert scene("line", rng).fit(max_iterations=np.float32(64), min_inliers=1e2, confidence=1).iterations == 64
    problem = scene("line", rng).arrays
    assert len(sf.find_all(sf.Line, *problem, max_models=1.0)) == 1
    assert all(sf.fit_batch(sf.Line, [problem] * 2, workers=np.float32(1)))
