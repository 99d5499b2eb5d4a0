import numpy as np
import pytest
from own_models import PlainCircle
from scenes import scene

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
