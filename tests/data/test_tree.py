"""The k-d tree, against brute force."""

import numpy as np
import pytest
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

from sigmafree.data.tree import components, graph_of, nearest, proxies, tree_of


@pytest.mark.parametrize("dim", [1, 2, 3, 5])
@pytest.mark.parametrize("n", [1, 7, 8, 9, 100, 1001])
@pytest.mark.parametrize("rounded", [False, True])
def test_nearest_points_are_those_of_brute_force(rng, dim, n, rounded):
    points, queries = rng.normal(size=(dim, n)), rng.normal(size=(dim, 64))
    points = points.round() if rounded else points
    tree = tree_of(points, n)
    assert np.array_equal(tree.points[:, :n], points[:, tree.order])
    distances = cdist(queries[:, :61].T, tree.points[:, :n].T)
    found = nearest(tree, queries, 61, 5, reach=1.5)
    expected = np.sort(np.c_[np.where(distances < 1.5, distances, np.inf), np.full((61, 5), np.inf)])[:, :5]
    np.testing.assert_allclose(np.where(found < 0, np.inf, np.take_along_axis(distances, found, 1)), expected, 1e-8)


def test_a_point_is_its_own_proxy_and_wild_queries_stay_in_range(rng):
    points = rng.uniform(size=(3, 1003))
    tree = tree_of(points, 1003)
    assert np.array_equal(tree.order[proxies.run(tree, points, 1003)], np.arange(1003))
    wild = proxies.run(tree, rng.choice([np.nan, np.inf, -np.inf, 1e300, 0], (3, 200)), 200)
    assert 0 <= wild.min() <= wild.max() < 1003


def test_components_are_scipys(rng):
    graph, chosen = graph_of(tree_of(rng.uniform(size=(2, 500)), 500), 4), rng.random(500) < 0.7
    starts, stops = np.arange(500).repeat(4), graph.ravel()
    kept = chosen[starts] & chosen[stops]
    expected = connected_components(coo_array((kept[kept], (starts[kept], stops[kept])), (500, 500)), False)[1][chosen]
    found = components.run(graph, chosen)
    assert (found[~chosen] == -1).all()
    assert np.array_equal(found[chosen, None] == found[chosen], expected[:, None] == expected)
