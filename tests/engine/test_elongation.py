import numpy as np
import problems
import pytest

import sigmafree as sf

TURN = np.array([[0.8, 0.6], [-0.6, 0.8]])


def shots(widths, rows, count):
    """Views of a map, with Gaussian noise of these widths along two slanted axes."""
    rng = np.random.default_rng(0)
    for _ in range(count):
        p = problems.generate("absolute_pose", rng, rows, inlier_share=1.0, noise=0.0, quality=False)
        yield p | {"x": p["x"] + rng.normal(0, widths, (rows, 2)) @ TURN}


def over_least_squares(cases):
    ours, plain = (
        problems.errors_of("absolute_pose", [problems.solved("absolute_pose", p, **options) for p in cases], cases)
        for options in ({}, {"threshold": 50, "refine": "once"})
    )
    return ours.mean() / plain.mean()


@pytest.mark.parametrize(("rows", "count"), [(200, 60), (3000, 30)])
def test_elongated_noise_is_fitted_better_than_by_least_squares(rows, count):
    assert over_least_squares(list(shots((1.5, 0.3), rows, count))) < 0.85  # A round loss gives 1.1.


@pytest.mark.parametrize("rows", [20, 200])
def test_round_noise_loses_little(rows):
    assert over_least_squares(list(shots((1.0, 1.0), rows, 100))) < 1.05


def test_noise_along_one_axis_alone_keeps_its_inliers(rng):
    x1 = rng.uniform(0, 1000, (300, 2))
    fit = sf.fit_homography(x1, x1 + rng.normal(20, (1, 0), (300, 2)))
    assert fit.inliers.mean() > 0.97
    assert np.abs(fit.model.apply(x1) - x1 - 20).max() < 1
