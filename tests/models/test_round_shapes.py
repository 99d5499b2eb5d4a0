"""Ellipses, cones and tori: their distances by brute force, their partial views, and the shapes that they tend to."""

import numpy as np
import pytest
from scenes import CURVED, curved, scene, standard_scores
from scipy.spatial import KDTree

import sigmafree as sf


@pytest.mark.parametrize("minor", [1.0, 0.5, 0.1])
def test_an_ellipses_distance_is_to_its_nearest_point(rng, minor):
    turn, points = np.linspace(0, 2 * np.pi, 200_000), rng.uniform(-1.5, 1.5, (500, 2)) * [1, 2 * minor]
    nearest = KDTree(np.c_[np.cos(turn), minor * np.sin(turn)]).query(points)[0]
    found = sf.Ellipse(np.ones(2), np.array([1, minor]), np.pi / 2).residuals(1 + points @ [[0, 1], [-1, 0]])
    np.testing.assert_allclose(found, nearest, rtol=2e-3, atol=2e-5)


def test_distances_from_a_cone_and_a_torus():
    up = np.array([0, 0, 1.0])
    points = [[2, 0, 0], [0, 0, 2], [0, 3, -4], [1, 0, 1]]
    assert sf.Cone(np.zeros(3), up, np.pi / 4).residuals(points) == pytest.approx([2**0.5, 2**0.5, 5, 0])
    assert sf.Torus(np.zeros(3), up, 3, 1).residuals([[3, 0, 0], [0, 6, 4], [0, 0, 4]]) == pytest.approx([1, 4, 4])


@pytest.mark.parametrize("rows", [140, 3000])
def test_an_arc_is_unbiased_and_its_far_side_is_not_bent_through_outliers(rng, rows):
    errors, scores = [], []
    for _ in range(60):
        truth, (points,), _ = curved("ellipse", rng, rows, np.radians(120))
        fit = sf.fit_ellipse(np.r_[rng.normal(points, 1e-3), rng.uniform(size=(rows // 2, 2))])
        errors.append(fit.model.axes - truth.axes)
        scores.append(standard_scores(fit, truth))
    assert (np.abs(np.mean(errors, 0)) < 0.4 * np.std(errors, 0)).all()
    assert np.mean(np.abs(scores) < 2) > 0.88


@pytest.mark.parametrize("name", ["cone", "torus"])
def test_a_quarter_of_a_surface(rng, name):
    truth, (points,), _ = curved(name, rng, 500, np.pi / 2)
    fit = sf.fit(type(truth), np.r_[rng.normal(points, 1e-3), rng.uniform(size=(200, 3))])
    assert np.abs(standard_scores(fit, truth)).max() < 4


@pytest.mark.parametrize(
    ("call", "name", "word"),
    [
        (sf.fit_ellipse, "line", "collinear"),
        (sf.fit_cone, "plane", "coplanar"),
        (sf.fit_cone, "cylinder", "cylinder"),
        (sf.fit_cone, "line_3d", "determine"),
        (sf.fit_torus, "plane", "coplanar"),
        (sf.fit_torus, "sphere", "sphere"),
        (sf.fit_torus, "cylinder", "cylinder"),
        (sf.fit_torus, "circle_3d", "determine"),
    ],
)
@pytest.mark.parametrize(("noise", "outliers"), [(1e-3, 0), (1e-3, 60), (0, 0)])
def test_a_simpler_shape_is_degenerate(rng, call, name, word, noise, outliers):
    for _ in range(3):
        fit = call(*scene(name, rng, 140, outliers, noise).arrays)
        assert fit.status == sf.DEGENERATE
        assert word in fit.reason


def test_a_cone_alone_is_no_torus(rng):
    assert "lie on a cone" in sf.fit_torus(*scene("cone", rng, 140, 0).arrays).reason


def test_a_circle_is_an_ellipse_and_a_slight_taper_a_cone(rng):
    assert sf.fit_ellipse(*scene("circle", rng).arrays).model.axes == pytest.approx([0.3, 0.3], abs=1e-3)
    turn, z = rng.uniform(0, 7, (2, 400))
    points = rng.normal(np.c_[(1 + z / 500) * np.cos(turn), (1 + z / 500) * np.sin(turn), z], 1e-3)
    assert sf.fit_cone(points).model.angle == pytest.approx(1 / 500, rel=0.05)


@pytest.mark.parametrize("name", CURVED)
def test_several_are_found(rng, name):
    first, second = (scene(name, rng, rows, 20).arrays[0] for rows in (300, 200))
    fits = sf.find_all(getattr(sf, name.title()), np.r_[first, second + 1])
    assert [fit.n_inliers for fit in fits] == pytest.approx([300, 200], abs=8)


def test_part_of_a_cone_among_outliers_is_no_torus(rng):
    for angle in np.linspace(0.2, 1.2, 12):
        turn, slant = rng.uniform(0, 2.6, 320), np.sqrt(rng.uniform(0.16, 1, (320, 1)))
        cone = slant * np.c_[np.sin(angle) * np.c_[np.cos(turn), np.sin(turn)], np.full(320, np.cos(angle))]
        outliers = rng.uniform(cone.min(0) - 0.2, cone.max(0) + 0.2, (80, 3))
        assert not sf.fit_torus(np.r_[rng.normal(cone, 0.005), outliers])
