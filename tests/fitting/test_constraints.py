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


def test_what_rests_on_a_bound_is_not_reported_as_measured(rng):
    angles = rng.uniform(0, 1, 300)
    arc = rng.normal(20 * np.c_[np.cos(angles), np.sin(angles)], 0.1)
    free, sought, known = (sf.fit_circle(arc, radius=radius) for radius in ((10, 30), (10, 18), (18.5, 18.6)))
    assert (free.status, sought.status, known.status) == (sf.OK, sf.DEGENERATE, sf.OK)
    assert not free.reason
    assert np.isfinite(free.standard_errors["radius"])
    for fit in sought, known:
        assert "bound" in fit.reason
        assert np.isnan(fit.standard_errors["radius"])
        assert np.isfinite(fit.standard_errors["center"]).all()
    level = sf.fit_line(np.c_[angles, rng.normal(0.02 * angles, 0.005)], direction=[1, 0], max_angle=0.5)
    assert level
    assert np.isnan(level.standard_errors["direction"]).all()
