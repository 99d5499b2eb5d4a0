import camera_scenes
import numpy as np
import pytest
import scenes

import sigmafree as sf


@pytest.mark.parametrize("count", [1, 2, 5])
def test_a_stack_may_have_one_layer_or_flat_layers(rng, count):
    x = rng.uniform(0, 9, (count, 50, 2))
    shifts = [fit.model.matrix[0, 2] for fit in sf.fit_batch(sf.Affine, (x, rng.normal(x + 3, 1e-4)))]
    assert shifts == pytest.approx([3] * count, abs=1e-3)
    fits = sf.fit_batch(sf.Polynomial, [x[..., 0], rng.normal(2 * x[..., 0], 1e-4)], degree=1)
    assert [fit.model.coef[1] for fit in fits] == pytest.approx([2] * count, abs=1e-3)
    with pytest.raises(ValueError, match="problems"):
        sf.fit_batch(sf.Polynomial, (x[0, :, 0], x[..., 0]), degree=1)


def test_stacked_arrays_and_tensors_are_one_problem_a_layer(rng):
    import torch

    cases = [scenes.scene("absolute_pose", rng) for _ in range(4)]
    x, X = (np.stack(arrays) for arrays in zip(*(case.arrays for case in cases), strict=True))
    K, quality = cases[0].cameras[0], rng.random(x.shape[:2])
    expected = [case.fit(quality=own).model.t for case, own in zip(cases, quality, strict=True)]
    for problems in (x, X, K), (torch.tensor(x, requires_grad=True), torch.tensor(X), np.stack([K] * 4)):
        fits = sf.fit_batch(sf.AbsolutePose, problems, quality=torch.tensor(quality))
        np.testing.assert_array_equal([fit.model.t for fit in fits], expected)
    with pytest.raises(ValueError, match=r"problems\[1\] has 3"):
        sf.fit_batch(sf.AbsolutePose, (x, X[:3], K))


def test_a_mistake_in_a_stack_is_raised_at_once(rng):
    x1, x2 = rng.random((2, 6, 120, 2))
    with pytest.raises(ValueError, match="stacked arrays"):
        sf.fit_batch(sf.Homography, (x1[0], x2[0]))
    with pytest.raises(ValueError, match=r"quality must have shape \(6, 120\)"):
        sf.fit_batch(sf.Homography, (x1, x2), quality=np.ones((3, 120)))


def assert_same(fits, expected):
    for fit, serial in zip(fits, expected, strict=True):
        assert fit.status is serial.status is sf.Status.OK
        np.testing.assert_array_equal(fit.residuals, serial.residuals)


@pytest.mark.parametrize("count", [1, 2, 3, 4])
def test_a_rig_is_shared_or_stacked_whatever_its_number_of_cameras(rng, count):
    x, X, index, cameras, rig = (case := camera_scenes.scene("rig pinhole", rng)).arguments
    orders = [rng.permutation(len(x)) for _ in range(count)]
    stack = x[orders], X[orders], index[orders]
    pairs = [(view.R, view.t) for view in case.truth.rig]
    cameras, matrices = [view.camera for view in case.truth.rig], np.stack([np.c_[pair] for pair in pairs])
    expected = [sf.fit_rig_pose(*problem, cameras, pairs) for problem in zip(*stack, strict=True)]
    columns = [(R, t[:, None]) for R, t in pairs]
    for rig in (
        pairs,
        columns,
        case.truth.rig,
        matrices,
        matrices.tolist(),
        [pairs] * count,
        np.stack([matrices] * count),
    ):
        assert_same(sf.fit_batch(sf.RigPose, (*stack, cameras, rig)), expected)
    assert_same(sf.fit_batch(sf.RigPose, (*stack, [cameras] * count, pairs)), expected)


@pytest.mark.parametrize("count", [1, 3, 12])
def test_points_take_shared_or_stacked_poses(rng, count):
    cases = [camera_scenes.scene("point pinhole", rng, 10, 2).arguments for _ in range(count)]
    x, poses, camera = np.stack([case[0] for case in cases]), np.stack([case[1] for case in cases]), cases[0][2]
    expected = [sf.fit(sf.Point, *case) for case in cases]
    assert_same(sf.fit_batch(sf.Point, (x, poses, camera)), expected)
    assert_same(sf.fit_batch(sf.Point, (x,), poses=poses, cameras=camera), expected)
    assert_same(sf.fit_batch(sf.Point, (x[[0] * count], poses[0], camera)), expected[:1] * count)


@pytest.mark.parametrize("count", [1, 3])
def test_normals_and_options_are_stacked_in_every_form(rng, count):
    import torch

    points = rng.normal(0, [1, 1, 0.01], (count, 80, 3))
    normals, quality = rng.normal([0, 0, 1], 0.01, points.shape), rng.random(points.shape[:2])
    expected = [sf.fit_plane(p, n, quality=q) for p, n, q in zip(points, normals, quality, strict=True)]
    assert_same(sf.fit_batch(sf.Plane, (points, normals, {"quality": quality})), expected)
    tensors = list(torch.tensor(quality, requires_grad=True))
    assert_same(sf.fit_batch(sf.Plane, points, normals=normals, quality=tensors), expected)
    assert_same(sf.fit_batch(sf.Plane, (points, None)), map(sf.fit_plane, points))
