import numpy as np
import pytest
from scenes import GEOMETRIC, MATCHES, MOTIONS, NAMES, scene

import sigmafree as sf


@pytest.mark.parametrize("name", GEOMETRIC)
def test_uniform_noise_is_no_model(rng, name):
    fits = [scene(name, rng, 0, rows).fit(max_iterations=2000) for rows in [20] * 70 + [50] * 25 + [200] * 5 + [3000]]
    assert sum(fit.status != sf.NO_MODEL for fit in fits) < 0.01 * len(fits)
    assert fits[-1].model is None
    assert not fits[-1].inliers.any()
    assert not fits[-1].probabilities.any()


@pytest.mark.parametrize("name", GEOMETRIC)
def test_a_gaussian_blob_is_no_model(rng, name):
    case = scene(name, rng, 0, 1500)
    case.arrays = tuple(rng.normal(array.mean(), 0.2, array.shape) for array in case.arrays)
    assert not case.fit(max_iterations=2000)


@pytest.mark.parametrize("name", MATCHES)
def test_clustered_keypoints_matched_at_random_are_no_model(rng, name):
    case = scene(name, rng, 0, 600)
    case.arrays = tuple(rng.normal(array[rng.integers(4, size=600)], 0.01) for array in case.arrays)
    assert not case.fit(max_iterations=2000)


@pytest.mark.parametrize("name", NAMES)
def test_one_repeated_outlier_does_not_outvote_the_model(rng, name):
    case = scene(name, rng)
    worst = case.truth.residuals(*case.arrays).argmax()
    case.arrays = tuple(np.concatenate([array, array[[worst] * 500]]) for array in case.arrays)
    fit = case.fit()
    assert (fit.inliers[:200] == case.labels).mean() > 0.95
    assert not fit.inliers[200:].any()


@pytest.mark.parametrize("name", GEOMETRIC)
def test_repeating_noise_makes_it_no_more_significant(rng, name):
    case = scene(name, rng, 0, 40)
    case.arrays = tuple(np.repeat(array, 10, axis=0) for array in case.arrays)
    assert case.fit(max_iterations=2000).status == sf.NO_MODEL


@pytest.mark.parametrize("name", MATCHES + MOTIONS)
@pytest.mark.parametrize("side", [0, 1])
def test_many_matches_to_one_point_count_once(rng, name, side):
    case = scene(name, rng)
    extra = [rng.uniform(array.min(0), array.max(0), (400, array.shape[1])) for array in case.arrays]
    extra[side][:] = extra[side][0]
    case.arrays = tuple(map(np.concatenate, zip(case.arrays, extra, strict=True)))
    assert case.fit().inliers[:200][case.labels].mean() > 0.95


def test_a_repeated_point_near_a_large_plane_does_not_pull_it(rng):
    points = np.c_[rng.uniform(size=(80_000, 2)), rng.normal(0, 1e-3, 80_000)]
    points[:30_000] = 0.5, 0.5, 2e-3
    plane = sf.fit_plane(points).model
    assert abs(plane.normal @ [0.5, 0.5, 0] + plane.offset) < 3e-5


def test_without_a_verdict_noise_gives_its_best_model(rng):
    assert scene("line", rng, 0, 100).fit(verdict=False)
