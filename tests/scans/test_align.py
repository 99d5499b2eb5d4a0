"""Aligning raw scans, against simulated ones whose motion is known."""

from functools import cache

import numpy as np
import pytest
from rooms import room
from scipy.spatial.transform import Rotation

import sigmafree as sf

MOTION = sf.Rigid(Rotation.from_rotvec([2.0, -1.0, 0.5]).as_matrix(), np.array([30.0, -20.0, 5.0]))


@cache
def scan(layout, x):
    return room(layout, np.random.default_rng([layout, x > 0]), 20_000, station=(x, -x / 2, 0)).points


def faces(rng, size, chosen):
    points, face = rng.uniform(size=(8000, 3)), rng.choice(chosen, 8000)
    points[np.arange(8000), face // 2] = face % 2
    return rng.normal(points * size, 0.005)


@pytest.mark.parametrize("unit", [1e-3, 1e3])
def test_two_stations_are_aligned_in_any_unit(unit):
    a = np.r_[scan(0, -0.4), np.full((50, 3), np.nan)]
    fit = sf.align(unit * a, unit * MOTION.apply(scan(0, 0.5)))
    assert fit
    np.testing.assert_allclose(fit.model.R, MOTION.R, atol=1e-3)
    assert (np.abs(fit.model.t - unit * MOTION.t) < 5 * fit.standard_errors["t"] + 2e-4 * unit).all()
    assert 0.002 < fit.sigma / unit < 0.008
    assert 0.7 < fit.inliers.mean() < 0.97


def test_inliers_are_the_rows_that_overlap():
    a, b = scan(2, -0.4), scan(2, 0.5)
    fit = sf.align(a[a[:, 0] < 1.5], MOTION.apply(b[b[:, 0] > -1.5]))
    x = a[a[:, 0] < 1.5, 0]
    assert fit
    assert fit.inliers[x > -1.4].mean() > 0.75
    assert not fit.inliers[x < -1.7].any()


def test_a_start_is_refined_and_accept_is_obeyed():
    a, b = scan(0, -0.4), MOTION.apply(scan(0, 0.5))
    fit = sf.align(a, b, initial=(MOTION.R, MOTION.t + 0.05), max_iterations=0)
    np.testing.assert_allclose(fit.model.t, MOTION.t, atol=2e-3)
    assert sf.align(a, b, accept=lambda model: False).status is sf.NO_MODEL


def test_what_does_not_overlap_is_refused(rng):
    a = scan(0, -0.4)
    assert sf.align(a, 0.8 * scan(2, 0.5)).status is sf.NO_MODEL
    assert sf.align(a[a[:, 0] < -0.3], a[a[:, 0] > 0.3]).status is sf.NO_MODEL
    assert sf.align(*rng.uniform(size=(2, 3000, 3))).status is sf.NO_MODEL
    assert "fit_rigid" in sf.align(a[:50], a[:50]).reason


@pytest.mark.parametrize(("size", "chosen"), [([4, 3, 1], [4]), ([10, 2, 2.5], [2, 3, 4, 5]), ([5, 4, 2.5], range(6))])
def test_a_bare_wall_corridor_or_room_is_degenerate(rng, size, chosen):
    assert sf.align(faces(rng, size, chosen), MOTION.apply(faces(rng, size, chosen))).status is sf.DEGENERATE


@pytest.mark.parametrize("seed", range(6))
def test_a_rigid_motion_of_one_match_in_eighty_is_found(seed):
    rng = np.random.default_rng(seed)
    a, b = scan(0, -0.4)[:4000], rng.permutation(scan(0, 0.5)[:4000])
    b[:50] = rng.normal(a[:50], 0.03)
    fit = sf.fit_rigid(a, MOTION.apply(b), seed=seed)
    assert fit.inliers[:50].mean() > 0.9


def test_a_room_whose_furniture_was_all_changed_may_be_turned_round():
    assert not any(sf.align(scan(layout, -0.4), scan(layout + 1, 0.5)) for layout in range(4))
