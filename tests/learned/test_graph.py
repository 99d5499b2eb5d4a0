import numpy as np
import pytest

from sigmafree.samplers.learned.description import _padded
from sigmafree.learned.graph import NEIGHBOURS, SAME_POINT, crowding, nearest_rows


def neighbours_of(points, split=0):
    rising = points[-1].argsort()
    return nearest_rows.run(_padded(points[:, rising]), rising, len(points) - 1, split)


def squared_distances(points):
    return np.square(points[:, :, None] - points[:, None]).sum(0)


@pytest.mark.parametrize(("columns", "rows"), [(1, 40), (2, 16), (3, 203), (4, 1001), (9, 64)])
def test_neighbours_are_those_of_brute_force(columns, rows):
    points = np.random.default_rng(rows).standard_t(2, (columns, rows))
    squares = squared_distances(points) + np.diag(np.full(rows, np.inf))
    neighbours, distances = neighbours_of(points)
    np.testing.assert_array_equal(neighbours, squares.argsort(1)[:, :NEIGHBOURS])
    np.testing.assert_allclose(distances, np.sort(squares, 1)[:, :NEIGHBOURS], rtol=1e-7)


def test_matches_that_share_a_point_are_not_neighbours():
    points = np.random.default_rng(0).normal(size=(4, 120))
    points[2:, :60] = points[2:, np.arange(60) % 3]
    first, second = squared_distances(points[:2]), squared_distances(points[2:])
    squares = np.where(np.minimum(first, second) > SAME_POINT, first + second, np.inf)
    np.testing.assert_array_equal(neighbours_of(points, 2)[0], squares.argsort(1)[:, :NEIGHBOURS])


def test_a_row_stands_in_for_missing_neighbours():
    neighbours, _ = neighbours_of(np.array([[3.0, 0.0, 1.0]]))
    assert neighbours[0].tolist() == [2, 1] + [0] * (NEIGHBOURS - 2)


def test_equal_rows_are_each_others_neighbours():
    neighbours, distances = neighbours_of(np.ones((2, 50)))
    assert all(len({row, *line}) == NEIGHBOURS + 1 for row, line in enumerate(neighbours.tolist()))
    assert distances.max() < 1e-200


def test_crowding_counts_the_rows_in_reach():
    random = np.random.default_rng(1)
    points, reaches = random.normal(size=(2, 77)), random.uniform(0.01, 2, 77)
    expected = (squared_distances(points) < reaches[:, None]).mean(1)
    np.testing.assert_allclose(crowding.run(_padded(points), reaches), expected)
