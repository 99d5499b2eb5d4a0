"""Surfaces in dense clouds, against simulated scans whose labels are known."""

from functools import cache

import numpy as np
import pytest
from rooms import panoptic_quality, room

import sigmafree as sf

MIXED = [sf.Plane, sf.Sphere, sf.Cylinder]


@cache
def scanned(layout, warp=0.0):
    return room(layout, np.random.default_rng(layout), 30_000, warp=warp)


def sheet(rng, n, low, high, noise=0.002):
    """A box that is flat along one axis."""
    return rng.normal(rng.uniform(low, high, (n, 3)), noise)


@pytest.mark.parametrize(("layout", "warp", "least"), [(0, 0, 0.93), (2, 0, 0.93), (3, 0.006, 0.85)])
@pytest.mark.parametrize("kinds", [[sf.Plane], MIXED])
def test_a_room_is_cut_into_its_surfaces(layout, warp, least, kinds):
    scan = scanned(layout, warp)
    fits = sf.find_all(kinds, scan.points)
    assert panoptic_quality(scan, [fit.inliers for fit in fits], kinds) > least
    assert np.sum([fit.inliers for fit in fits], 0).max() == 1
    for fit in fits[:10]:
        assert type(fit.model) is scan.kinds[np.bincount(scan.labels[fit.inliers] + 1).argmax() - 1]
        np.testing.assert_allclose(fit.residuals, fit.model.residuals(scan.points), atol=1e-9)
        assert fit.residuals[fit.inliers].max() <= fit.threshold
        assert np.array_equal(fit.probabilities >= 0.5, fit.inliers)


def test_surfaces_depend_on_neither_seed_nor_units():
    points = scanned(0).points
    first, *others = (
        [fit.n_inliers for fit in sf.find_all(MIXED, scale * points + shift, seed=seed)[:8]]
        for seed, scale, shift in ((0, 1, 0), (1, 1e-3, 0), (2, 1e3, 5e8))
    )
    assert all(other == pytest.approx(first, rel=0.03) for other in others)


@pytest.mark.parametrize(("kind", "radius"), [(sf.Sphere, 0.35), (sf.Cylinder, 0.2)])
def test_one_small_shape_is_found_among_walls(kind, radius):
    scan = scanned(2)
    fit, own = sf.fit(kind, scan.points), (scan.labels >= 0) & (scan.kinds[scan.labels] == kind)
    assert fit.model.radius == pytest.approx(radius, abs=4 * fit.standard_errors["radius"] + 1e-3)
    assert (fit.inliers & own).sum() > 0.9 * (fit.inliers | own).sum()
    assert sf.fit(kind, scan.points, radius=(0.6, 0.9)).status is sf.NO_MODEL


def test_a_plane_paints_no_stripes(rng):
    table, walls = sheet(rng, 12_000, [0, 0, 1], [1, 1, 1]), sheet(rng, 8000, [1, -0.5, 0.7], [1, 1.5, 1.3])
    found = sf.fit_plane(np.r_[table, walls]).inliers
    assert found[:12_000].mean() > 0.98
    assert not found[12_000:][np.abs(walls[:, 1] - 0.5) > 0.65].any()


def test_rolling_ground_is_whole_and_its_bushes_are_left(rng):
    x, y = rng.uniform(-20, 20, (2, 30_000))
    height = 0.25 * np.sin(x / 4) * np.cos(y / 5) * (np.abs(y) > 6) + rng.normal(0, 0.01, 30_000)
    bushes = rng.normal(rng.uniform([-18, -18, 1.2], [18, 18, 1.5], (12, 3)).repeat(800, 0), 0.45)
    fit = sf.fit_plane(np.r_[np.c_[x, y, height], bushes])
    assert fit.inliers[:30_000].mean() > 0.95
    assert fit.inliers[30_000:].mean() < 0.1


@pytest.mark.parametrize("degrees", [8, 15, 25, 40])
def test_a_shallow_roof_has_two_planes(rng, degrees):
    x, y = rng.uniform(-1, 1, (2, 16_000))
    fits = sf.find_all(sf.Plane, np.c_[x, y, rng.normal(np.tan(np.radians(degrees)) * np.maximum(x, 0), 0.002)])
    assert [fit.n_inliers for fit in fits] == pytest.approx([8000, 8000], rel=0.05)


def test_a_depth_cameras_layers_are_one_wall(rng):
    u, v = rng.uniform(-0.5, 0.5, (2, 40_000))
    depth = 1 / (0.002 * np.round(rng.normal((1 - 0.4 * u) / 3, 0.0004) / 0.002))
    (fit,) = sf.find_all(sf.Plane, np.c_[u, v, np.ones(40_000)] * depth[:, None])
    assert fit.inliers.mean() > 0.98
    assert fit.model.normal[0] / fit.model.normal[2] == pytest.approx(-0.4, abs=0.01)


@pytest.mark.parametrize("n", [400, 6000])
def test_connected_parts_two_tables(rng, n):
    tables = [sheet(rng, size, [x, 0, 1], [x + 1, 1, 1]) for size, x in ((n, 0), (n // 2, 2))]
    points = np.concatenate([*tables, rng.uniform(0, 3, (n // 10, 3))])
    assert [fit.n_inliers for fit in sf.find_all(sf.Plane, points)] == pytest.approx([1.5 * n], rel=0.02)
    pieces = sf.find_all(sf.Plane, points, connected=True)
    assert [fit.n_inliers for fit in pieces] == pytest.approx([n, n / 2], rel=0.02)
    assert [fit.extent.area for fit in pieces] == pytest.approx([1, 1], rel=0.15)


def test_a_sparse_plane_in_scatter_is_found_beside_a_dense_one(rng):
    floor, wall = sheet(rng, 20_000, [0, 0, 0], [1, 1, 0], 0.001), sheet(rng, 300, [0.5, 0, 0.1], [0.5, 1, 1], 0.001)
    fits = sf.find_all(sf.Plane, np.r_[floor, wall, rng.uniform(0, 1, (5000, 3))])
    assert len(fits) == 2
    assert fits[1].inliers[20_000:20_300].mean() > 0.9


def test_given_normals_part_what_distance_cannot(rng):
    """A strip of louvres, too fine to show in the points, lies in the plane of a wall."""
    points = sheet(rng, 10_000, [0, 0, 0], [2, 1, 0])
    normals = np.where(points[:, :1] < 1.4, [0, 0, 1.0], [0.8, 0, 0.6])
    other = sheet(rng, 2000, [0, 0, 0.1], [0, 1, 1])
    (fit, *_) = sf.find_all(sf.Plane, np.r_[points, other], np.r_[normals, np.tile([1.0, 0, 0], (2000, 1))])
    assert fit.inliers[:10_000][points[:, 0] < 1.4].mean() > 0.98
    assert fit.inliers[:10_000][points[:, 0] > 1.65].mean() < 0.02


def test_constraints_and_limits_choose_among_surfaces():
    points = scanned(0).points
    level = sf.find_all(MIXED, points, direction=[0, 0, 1], max_angle=5, radius=(0.1, 0.25), min_inliers=300)
    assert {type(fit.model) for fit in level} == {sf.Plane, sf.Cylinder}
    assert all(abs(getattr(fit.model, "normal", [1] * 3)[2]) > 0.99 and fit.n_inliers >= 300 for fit in level)
    assert len(sf.find_all(MIXED, points, max_models=3)) == 3


@pytest.mark.parametrize("spoil", [np.nan, np.inf, 1e200, 0.0])
def test_rows_that_are_missing_or_repeated_change_little(spoil):
    points = scanned(0).points
    fits = sf.find_all(sf.Plane, np.r_[points, np.full((9000, 3), spoil)])
    assert fits[0].n_inliers == pytest.approx(sf.fit_plane(points).n_inliers, rel=0.03)
    assert not any(fit.inliers[len(points) :].any() for fit in fits)


@pytest.mark.parametrize("gap", [0.01, 0.02, 0.04, 0.08])
def test_close_sheets_stay_apart_however_dense(rng, gap):
    points = np.concatenate([sheet(rng, 6000, [0, 0, z], [1, 1, z], 0.0005) for z in (0, gap, 2 * gap)])
    assert [fit.n_inliers for fit in sf.find_all(sf.Plane, points)] == pytest.approx([6000] * 3, rel=0.02)
    assert sf.fit_plane(points).n_inliers == pytest.approx(6000, rel=0.02)


def turned(rng, n, radii, heights, noise, center=(0, 0, 0)):
    """A cylinder or a cone about z."""
    share, angle = rng.uniform(0, [[1], [2 * np.pi]], (2, n))
    radius, z = (np.interp(share, (0, 1), ends) for ends in (radii, heights))
    return rng.normal(np.c_[radius * np.cos(angle), radius * np.sin(angle), z] + center, noise)


@pytest.mark.parametrize("seed", range(4))
def test_a_shoulder_and_a_ramp_are_parted(seed):
    rng = np.random.default_rng(seed)
    shaft = np.r_[turned(rng, 6000, [0.1, 0.1], [0, 1], 1e-3), turned(rng, 5000, [0.11, 0.11], [1, 2], 1e-3)]
    assert [fit.model.radius for fit in sf.find_all(MIXED, shaft)] == pytest.approx([0.1, 0.11], abs=2e-4)
    ramp = sheet(rng, 30_000, [0, 0, 0], [12, 2, 0], 0.003)
    ramp[:, 2] += np.interp(ramp[:, 0], [5, 9], [0, 0.2])
    assert [abs(fit.model.normal[0]) for fit in sf.find_all(MIXED, ramp)] == pytest.approx([0, 0.05, 0], abs=2e-3)


@pytest.mark.parametrize("seed", range(4))
def test_a_cone_on_a_floor_is_a_cone(seed):
    rng = np.random.default_rng(seed)
    points = np.r_[sheet(rng, 20_000, [-3, -3, 0], [3, 3, 0]), turned(rng, 5000, [0.14, 0.02], [0, 0.6], 0.002)]
    assert [type(fit.model) for fit in sf.find_all([*MIXED, sf.Cone, sf.Torus], points)] == [sf.Plane, sf.Cone]
    assert sf.fit_cone(points).model.angle == pytest.approx(np.arctan(0.2), abs=2e-3)


@pytest.mark.parametrize("seed", range(4))
def test_neither_stairs_nor_a_row_of_pipes_is_one_plane(seed):
    rng, corners = np.random.default_rng(seed), np.arange(8)[:, None] * [0.28, 0, 0.17]
    stairs = [sheet(rng, 4000, each, each + [0.28, 1.2, 0], 0.007) for each in corners]
    stairs += [sheet(rng, 2400, each - [0, 0, 0.17], each + [0, 1.2, 0], 0.007) for each in corners]
    assert abs(sf.fit_plane(np.concatenate(stairs)).model.normal).max() > 0.999
    pipes = [turned(rng, 8000, [0.1, 0.1], [0, 3], 0.002, (0.22 * k, 0, 0)) for k in range(5)]
    assert sf.fit_plane(np.concatenate(pipes)).status is sf.NO_MODEL
