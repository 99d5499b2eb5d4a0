import numpy as np
import pytest
from own_models import PlainCircle
from scenes import rotation, scene

import sigmafree as sf


def together(cases):
    return [np.concatenate(arrays) for arrays in zip(*(case.arrays for case in cases), strict=True)]


@pytest.mark.parametrize("name", ["line", "plane", "cylinder", "homography", "rigid", "relative_pose"])
def test_finds_each_structure_with_its_own_noise(rng, name):
    sizes, noises = (500, 350, 250), (2e-4, 1e-3, 5e-4)
    cases = [scene(name, rng, size, 60, noise) for size, noise in zip(sizes, noises, strict=True)]
    arrays = together(cases)
    fits = sf.find_all(type(cases[0].truth), *arrays, *cases[0].cameras)
    assert [fit.n_inliers for fit in fits] == pytest.approx(sizes, rel=0.08)
    assert [fit.sigma for fit in fits] == pytest.approx(noises, rel=0.2)
    assert np.sum([fit.inliers for fit in fits], axis=0).max() == 1
    assert fits[0].inliers[:560][cases[0].labels].mean() > 0.97
    for fit in fits:
        np.testing.assert_allclose(fit.residuals, fit.model.residuals(*arrays), atol=1e-9)


def test_noise_holds_nothing(rng):
    assert sf.find_all(sf.Plane, rng.uniform(size=(2000, 3))) == []
    assert sf.find_all(sf.Plane, np.empty((0, 3))) == []


@pytest.mark.parametrize("roughness", ["laplace", "student", "waves", "steps"])
def test_one_rough_surface_is_not_sliced(rng, roughness):
    xy = rng.uniform(size=(20_000, 2))
    z = {
        "laplace": rng.laplace(0, 0.004, 20_000),
        "student": 0.003 * rng.standard_t(3, 20_000),
        "waves": rng.normal(0.006 * np.sin(40 * xy[:, 0]), 0.002),
        "steps": 0.004 * np.round(rng.normal(0, 1, 20_000)),
    }[roughness]
    fits = sf.find_all(sf.Plane, np.r_[np.c_[xy, z], rng.uniform(-0.5, 1, (2000, 3))])
    assert len(fits) == 1
    assert fits[0].inliers[:20_000].mean() > 0.85


def test_parallel_planes_stay_apart_and_max_models_stops(rng):
    points = np.c_[rng.uniform(size=(3000, 2)), rng.normal(0.05 * (np.arange(3000) % 3), 0.001)]
    assert sorted(-fit.model.offset for fit in sf.find_all(sf.Plane, points)) == pytest.approx([0, 0.05, 0.1], abs=1e-3)
    assert len(sf.find_all(sf.Plane, points, max_models=2)) == 2


def test_a_users_model(rng):
    (ring,) = scene("circle", rng).arrays
    fits = sf.find_all(PlainCircle, np.r_[ring, 0.5 * ring], max_iterations=1500)
    assert sorted(fit.model.radius for fit in fits) == pytest.approx([0.15, 0.3], abs=1e-3)


def test_each_sparse_structure_is_of_the_simplest_kind(rng):
    cases = [scene(name, rng, size, 40) for name, size in (("plane", 500), ("sphere", 400), ("cylinder", 300))]
    points = np.concatenate([case.arrays[0] + [0, 0, 0.8 * k] for k, case in enumerate(cases)])
    fits = sf.find_all([sf.Cylinder, sf.Sphere, sf.Plane], points)
    assert [type(fit.model) for fit in fits] == [sf.Plane, sf.Sphere, sf.Cylinder]
    assert [fit.n_inliers for fit in fits] == pytest.approx([500, 400, 300], rel=0.05)


@pytest.mark.parametrize(("models", "message"), [([], "one or more"), ([sf.Homography, sf.Fundamental], "alike")])
def test_a_list_of_models_is_checked(models, message):
    with pytest.raises(ValueError, match=message):
        sf.find_all(models, np.zeros((9, 2)), np.zeros((9, 2)))


@pytest.mark.parametrize("seed", range(4))
def test_small_objects_keep_their_own_motions(seed):
    """One fundamental matrix can hold two of them nearly as well as their own do."""
    rng, camera, x1, x2 = np.random.default_rng(seed), sf.Camera([[800, 0, 400], [0, 800, 300], [0, 0, 1]]), [], []
    for center in ([-1.2, -0.6, 4], [1.2, -0.5, 4], [0, 0.7, 4]):
        body = rng.uniform(-0.35, 0.35, (70, 3))
        x1.append(camera.project(body + center))
        x2.append(camera.project(body @ rotation(rng, 3, 0.15).T + center + rng.normal(0, 0.2, 3)))
    x1, x2 = (rng.normal(np.concatenate([*x, rng.uniform(0, [800, 600], (80, 2))]), 0.3) for x in (x1, x2))
    fits = sf.find_all(sf.Fundamental, x1, x2)
    shares = np.array([fit.inliers[:210].reshape(3, 70).mean(1) for fit in fits])
    assert sorted(shares.argmax(1)) == [0, 1, 2]
    assert shares.max(1).min() > 0.9
