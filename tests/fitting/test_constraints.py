import numpy as np
import pytest

import sigmafree as sf


@pytest.fixture
def wall_and_floor(rng):
    points = rng.uniform(size=(1000, 3))
    points[:500, 0], points[500:750, 2] = rng.normal(0.2, 1e-3, 500), rng.normal(0.1, 1e-3, 250)
    return points


def test_a_direction_picks_the_smaller_plane(wall_and_floor):
    assert sf.fit_plane(wall_and_floor).model.normal[0] > 0.999
    assert sf.fit_plane(wall_and_floor, direction=[0, 0, -7], max_angle=10).model.normal[2] > 0.9999


def test_a_predicate_picks_the_smaller_plane(wall_and_floor):
    assert sf.fit_plane(wall_and_floor, accept=lambda plane: plane.offset > -0.15).model.normal[2] > 0.9999


def test_refinement_does_not_leave_the_cone(rng):
    x = rng.uniform(size=300)
    points = rng.normal(np.c_[x, np.tan(np.radians(5.2)) * x], 0.003)
    assert sf.fit_line(points, direction=[1, 0], max_angle=5).model.direction[0] >= np.cos(np.radians(5)) - 1e-12


def test_a_radius_range_picks_the_smaller_ring(rng):
    angles, radii = rng.uniform(0, 7, 400), np.r_[np.full(300, 50), np.full(100, 20)]
    points = rng.normal(np.c_[np.cos(angles), np.sin(angles)] * radii[:, None], 0.1)
    assert sf.fit_circle(points, radius=(10, 30)).model.radius == pytest.approx(20, abs=0.05)
    assert sf.fit_circle(points, radius=(20.05, 30), verdict=False).model.radius >= 20.05 - 1e-9


def test_nothing_admissible_is_no_model(wall_and_floor):
    fit = sf.fit_plane(wall_and_floor, accept=lambda _: False, max_iterations=50)
    assert fit.status == sf.NO_MODEL
    assert "constraints" in fit.reason


def test_an_error_in_the_predicate_reaches_the_caller(wall_and_floor):
    with pytest.raises(ZeroDivisionError):
        sf.fit_plane(wall_and_floor, accept=lambda _: 1 / 0)
