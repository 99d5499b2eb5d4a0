"""Two scans, thinned to one scale that their own extent sets."""

import math
from typing import NamedTuple

import numpy as np

from sigmafree.data.distinct import label_equal
from sigmafree.data.tree import Tree, graph_of, nearest, tree_of
from sigmafree.jit.arrays import IndexMatrix, Indices, Matrix, Vector
from sigmafree.jit.compile import stage
from sigmafree.scans.patches import BULK, FLAT, NEIGHBOURS, OFFSET, WIDE, fit_patches, patches_of

# Voxels of the smaller scan: enough to show furniture in a room. And the most of the larger.
VOXELS, MAX_VOXELS = 2500, 20_000


class Surface(NamedTuple):
    """Points with their patches, all in the tree's order."""

    tree: Tree
    patches: Matrix
    graph: IndexMatrix

    @property
    def length(self) -> int:
        return len(self.tree.order)

    @property
    def points(self) -> Matrix:
        return self.tree.points[:, : self.length]

    @property
    def normals(self) -> Matrix:
        return self.patches[:OFFSET, : self.length]

    def nearest_to(self, points: Matrix, reach: float, count: int = 1) -> IndexMatrix:
        padded = np.full((3, points.shape[1] + -points.shape[1] % 8), math.nan)
        padded[:, : points.shape[1]] = points
        return nearest(self.tree, padded, points.shape[1], count, reach)

    def widths(self, places: Indices) -> Vector:
        return self.patches[WIDE, places]


def in_full(points: Matrix) -> Surface:
    patches = patches_of(points, points.shape[1])
    return Surface(patches.tree, np.nan_to_num(patches.table, nan=0.0, posinf=0.0), patches.graph)


def without_strays(surface: Surface) -> Matrix:
    """Each stray would fill a voxel of its own."""
    flat = surface.patches[BULK, : surface.length] < FLAT
    return surface.points[:, flat] if flat.mean() > 0.5 else surface.points


@stage
def _voxels(cells: Matrix) -> Indices:
    n, size = cells.shape[1], 16
    while size < 3 * n:
        size *= 2
    first = np.empty(n, np.int64)
    label_equal(cells, np.arange(n), np.empty(size, np.int64), first)
    return first


def voxel_means(points: Matrix, size: float) -> Matrix:
    first = _voxels.run(np.floor(np.ascontiguousarray(points) / size))
    counts = np.bincount(first)
    return np.array([np.bincount(first, line)[counts > 0] for line in points]) / counts[counts > 0]


def voxel_size(a: Matrix, b: Matrix) -> float:
    """For clouds with a radius of about 1. A surface's voxels go as the inverse square of their size."""
    size, wanted = 0.05, min(VOXELS, 0.6 * min(a.shape[1], b.shape[1]))
    for _ in range(6):
        fewer, more = sorted(voxel_means(points, size).shape[1] for points in (a, b))
        size *= (factor := math.sqrt(max(fewer / wanted, more / MAX_VOXELS)))
        if abs(factor - 1) < 0.05:
            break
    return size


def thinned(points: Matrix, size: float) -> Surface:
    means = voxel_means(points, size)
    tree = tree_of(means, means.shape[1])
    graph = graph_of(tree, NEIGHBOURS)
    return Surface(tree, np.nan_to_num(fit_patches.run(tree.points, graph), nan=0.0, posinf=0.0), graph)
