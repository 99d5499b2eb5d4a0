import numpy as np
import pytest
from stages import working_set

import sigmafree as sf
from sigmafree.learned.scenes import two_views
from sigmafree.samplers.learned.description import _padded, describe
from sigmafree.samplers.learned.motion import local_motion


def described(model, *arrays, **options):
    return describe(working_set(model, *arrays, **options))


def test_a_description_does_not_depend_on_units():
    x1, x2, _, _, quality = two_views(np.random.default_rng(3), planar=False)
    extra = np.random.default_rng(0).normal(size=(len(x1), 2))
    plain = described(sf.Fundamental, x1, x2, quality=quality, features=extra)
    moved = described(sf.Fundamental, x1 / 512 + 7, x2 * 32 - 900, quality=np.exp(quality), features=extra * 1e6 + 5)
    np.testing.assert_array_equal(plain.neighbours, moved.neighbours)
    assert np.isclose(plain.features, moved.features, atol=1e-3).mean() > 0.999  # A row may lie just at a reach.


@pytest.mark.parametrize("rows", [4, 9, 300])
def test_awkward_rows_give_finite_features(rows):
    x = np.random.default_rng(0).normal(size=(rows, 4))
    x[0], x[1:, 2:] = 1e140, x[1, 2:]
    quality, features = np.r_[np.nan, np.inf, np.zeros(rows - 2)], np.c_[np.ones(rows), np.r_[np.nan, x[1:, 0]]]
    description = described(sf.Homography, x[:, :2], x[:, 2:], quality=quality, features=features)
    assert np.isfinite(description.features).all()
    assert 0 <= description.neighbours.min() <= description.neighbours.max() < rows


def test_local_motion_recovers_a_similarity():
    x1, angle, scale = np.random.default_rng(0).uniform(-1, 1, (2, 200)), 0.7, 1.5
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    points = np.r_[x1, scale * turn @ x1]
    points[2:, :20] = np.random.default_rng(1).uniform(-1.5, 1.5, (2, 20))
    nearest = np.square(points[:, :, None] - points[:, None]).sum(0).argsort(1)[:, 1:16].copy()
    motion = local_motion.run(_padded(points), nearest)
    expected = np.log(scale), np.log(2) - 1, np.cos(angle), np.sin(angle), 0
    np.testing.assert_allclose(np.median(motion[2:7, 20:], 1), expected, atol=1e-9)
    assert np.median(motion[8, 20:]) > 3
    assert np.median(motion[8, :20]) < 0.1
