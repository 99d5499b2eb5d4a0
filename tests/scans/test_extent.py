"""Extents, against figures whose size is known."""

import pickle

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import sigmafree as sf

POSE = sf.Rigid(Rotation.from_rotvec([0.3, 0.5, 1.0]).as_matrix(), np.array([5e5, 4e6, 100.0]))


@pytest.mark.parametrize(
    ("inside", "area", "borders"),
    [
        (lambda x, y: x < 9, 12, 1),
        (lambda x, y: (x < 2) | (y < 1.5), 9, 1),
        (lambda x, y: np.hypot(x - 2, y - 1.5) > 1, 12 - np.pi, 2),
        (lambda x, y: np.abs(x - 2) > 0.5, 9, 2),
    ],
)
def test_a_planes_outline_follows_its_points(rng, inside, area, borders):
    points = rng.normal(rng.uniform(0, [4, 3, 0], (12_000, 3)), 0.002)
    fit = sf.fit_plane(POSE.apply(points[inside(*points.T[:2])]))
    assert fit.extent.area == pytest.approx(area, rel=0.03)
    assert len(fit.extent.borders) == borders
    assert fit.model.residuals(np.r_[fit.extent.outline, fit.extent.point[None]]).max() < 1e-6


@pytest.mark.parametrize(("kind", "radius"), [(sf.Line, 0.0), (sf.Cylinder, 0.3)])
def test_an_axis_ends_where_its_points_do_but_for_strays(rng, kind, radius):
    turn, along = rng.uniform(0, 7, 1000), np.r_[rng.uniform(0, 5, 998), -3, 9]
    extent = sf.fit(
        kind, POSE.apply(rng.normal(np.c_[radius * np.cos(turn), radius * np.sin(turn), along], 1e-3))
    ).extent
    assert extent.length == pytest.approx(5, abs=0.05)
    np.testing.assert_allclose(extent.point, POSE.apply([[0, 0, 2.5]])[0], rtol=0, atol=0.03)
    assert np.linalg.norm(extent.ends[1] - extent.ends[0]) == pytest.approx(extent.length)


def test_extents_are_stored_and_only_shapes_have_them(rng):
    points = rng.normal(rng.uniform(0, [4, 3, 0], (300, 3)), 0.002)
    for copy in (lambda fit: sf.Fit.from_json(fit.to_json(rows=False)), lambda fit: pickle.loads(pickle.dumps(fit))):
        np.testing.assert_array_equal(copy(sf.fit_plane(points)).extent.outline, sf.fit_plane(points).extent.outline)
    assert sf.fit_rigid(points, points + 1).extent is None
    assert sf.fit_plane(points[:2]).extent is None


def test_an_extent_outlives_its_array(rng):
    points = rng.normal(rng.uniform(0, [4, 3, 0], (2000, 3)), 0.002)
    fit = sf.fit_plane(points)
    points[:] = 0
    assert fit.extent.area == pytest.approx(12, rel=0.05)


def test_a_printed_plane_holds_in_map_coordinates(rng):
    points = POSE.apply(rng.normal(rng.uniform(0, [4, 3, 0], (300, 3)), 0.002))
    fit = sf.fit_plane(points)
    assert eval(repr(fit.model), {"Plane": sf.Plane}).residuals(points).std() < 0.002
    assert str(fit.extent.point.tolist()) in repr(fit)
    assert str(fit.extent.point.tolist()) in fit.summary()
