import numpy as np
import pytest
from stages import working_set

import sigmafree as sf
from sigmafree.data.neighbours import FEW, MANY, SAME_POINT, neighbour_graph
from sigmafree.samplers.learned.crowding import crowding
from sigmafree.samplers.learned.description import _padded


def squared_distances(points):
    return np.square(points[:, :, None] - points[:, None]).sum(0)


@pytest.mark.parametrize(("columns", "rows"), [(2, 16), (3, 203), (4, 501), (9, 64)])
def test_a_graph_of_full_reach_is_that_of_brute_force(rng, columns, rows):
    table = rng.standard_t(2, (rows, columns))
    data = working_set(sf.Linear, table[:, :-1], table[:, -1])
    squares = squared_distances(data.rows.values[:, :rows]) + np.diag(np.full(rows, np.inf))
    np.testing.assert_array_equal(neighbour_graph(data, np.arange(columns), 0, MANY, 100), squares.argsort(1)[:, :MANY])


def test_matches_that_share_a_point_are_not_neighbours(rng):
    x1, x2 = rng.normal(size=(2, 120, 2))
    x2[:60] = x2[np.arange(60) % 3]
    data = working_set(sf.Homography, x1, x2)
    first, second = squared_distances(data.rows.values[:2]), squared_distances(data.rows.values[2:])
    squares = np.where(np.minimum(first, second) > SAME_POINT, first + second, np.inf)
    np.testing.assert_array_equal(neighbour_graph(data, np.arange(4), 2, MANY, 100), squares.argsort(1)[:, :MANY])


def test_a_rough_graph_finds_most_neighbours(rng):
    x1 = rng.uniform(size=(2000, 2))
    data = working_set(sf.Homography, x1, 2 * x1)
    nearest = squared_distances(data.rows.values).argsort(1)[:, 1 : 2 * FEW]
    graph = neighbour_graph(data, np.arange(4), 2, FEW, 1.2)
    assert (graph[:, :, None] == nearest[:, None]).any(2).mean() > 0.85


def test_a_row_stands_in_for_missing_neighbours():
    data = working_set(sf.Line, [[3.0, 0], [0, 0], [1, 0]])
    graph = neighbour_graph(data, np.arange(2), 0, MANY, 100)
    assert data.source[graph[data.source == 0][0]].tolist() == [2, 1] + [0] * (MANY - 2)


def test_crowding_counts_the_rows_in_reach():
    random = np.random.default_rng(1)
    points, reaches = random.normal(size=(2, 77)), random.uniform(0.01, 2, 77)
    expected = (squared_distances(points) < reaches[:, None]).mean(1)
    np.testing.assert_allclose(crowding.run(_padded(points), reaches), expected)
