"""Points on a grid, as pixels are. Some fit any shape exactly."""

import numpy as np
import pytest
from skimage.draw import circle_perimeter, line

import sigmafree as sf


@pytest.mark.parametrize(("model", "dim"), [(sf.Line, 2), (sf.Circle, 2), (sf.Plane, 3)])
def test_a_lattice_is_no_structure(rng, model, dim):
    assert not any(sf.fit(model, rng.integers(0, side, (1000, dim))) for side in (48, 64, 100, 200, 400))


@pytest.mark.parametrize("side", [20, 32, 64, 200])
def test_a_stroke_among_specks_is_a_line(rng, side):
    for end in np.linspace(3, side - 1, 6).astype(int):
        points = np.r_[np.c_[line(0, 3, side - 1, end)], rng.integers(0, side, (side // 2, 2))]
        assert sf.fit_line(points).inliers[:side].mean() > 0.9


def test_a_drawn_circle_keeps_its_pixels():
    for radius in range(30, 90):
        assert sf.fit_circle(np.unique(np.c_[circle_perimeter(100, 100, radius)], axis=0)).inliers.mean() > 0.9


@pytest.mark.parametrize("count", [30_000, 40_000, 100_000])
def test_rows_that_all_repeat_are_no_filled_in_value(rng, count):
    angles = rng.uniform(0, 4.5, count)
    arc = rng.normal(100 * np.c_[np.cos(angles), np.sin(angles)], 0.12)
    fit = sf.fit_circle(np.round(np.r_[arc, rng.uniform(-120, 120, (count // 4, 2))] / 1.2) * 1.2)
    assert fit.model.radius == pytest.approx(100, abs=0.1)
