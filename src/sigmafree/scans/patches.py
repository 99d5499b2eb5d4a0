"""The flat patch about each point of a cloud, at the finest scale that has one."""

from typing import NamedTuple

import numpy as np

from sigmafree.data.tree import Tree, graph_of, tree_of
from sigmafree.jit.algebra import along, apply, cofactors, dot, longer, minus, pack_count, put, times, unit
from sigmafree.jit.arrays import IndexMatrix, Indices, Mask, Matrix
from sigmafree.jit.compile import helper, stage
from sigmafree.jit.lanes import WIDTH, maximum, packs, splat, sqrt, with_lane

NEIGHBOURS = 16
NORMAL, OFFSET, THICKNESS, WIDE, BULK = 0, 3, 4, 5, 6  # The lines of a table of patches.
FLAT = 0.25  # The most thickness for a width. Scatter is hardly ever that flat.
NARROW = 0.003  # Of the squared length, added to the squared thickness: one line of a scanner is no patch.
THINNING, FEWEST = 4, 256  # Each scale has a quarter of the last one's points, so its patches are twice as wide.


class Patches(NamedTuple):
    tree: Tree
    graph: IndexMatrix  # Where a patch is of a coarser scale, half of the neighbours are too.
    table: Matrix  # Each patch's unit normal and offset, its thickness and width as deviations, and their ratio.
    rough: Mask  # Whether its nearest neighbours alone made no flat patch.


@stage
def fit_patches(points: Matrix, graph: IndexMatrix) -> Matrix:
    """The principal axes of each point's neighbours. It is left out itself, so that a stray has no patch of its own."""
    n, count = len(graph), graph.shape[1] - 1
    table = np.empty((BULK + 1, pack_count(n) * WIDTH))
    for j in range(pack_count(n)):
        first = mean = a = b = c = (splat(0.0), splat(0.0), splat(0.0))
        for k in range(1, count + 1):
            x = y = z = splat(0.0)
            for i in range(WIDTH):
                other = np.uint64(graph[min(j * WIDTH + i, n - 1), k])
                x, y = with_lane(x, i, points[0, other]), with_lane(y, i, points[1, other])
                z = with_lane(z, i, points[2, other])
            first = (x, y, z) if k == 1 else first
            gap = minus((x, y, z), first)
            share = times(gap, splat(1.0 / count))
            mean, a, b, c = (
                along(mean, share, 1.0),
                along(a, share, gap[0]),
                along(b, share, gap[1]),
                along(c, share, gap[2]),
            )
        spread = along(a, mean, -mean[0]), along(b, mean, -mean[1]), along(c, mean, -mean[2])
        # The cofactors' largest axis is the spread's least, so the power method finds it.
        inverse = cofactors(spread)
        normal = unit(longer(longer(inverse[0], inverse[1]), inverse[2]))
        for _ in range(3):
            normal = unit(apply(inverse, normal))
        least = maximum(dot(normal, apply(spread, normal)), 0.0)
        half = 0.5 * (spread[0][0] + spread[1][1] + spread[2][2] - least)
        excess = sqrt(maximum(half * half - dot(normal, apply(inverse, normal)), 0.0))
        least *= count / (count - 3.0)
        bulk = sqrt((least + NARROW * (half + excess)) / maximum(half - excess, 0.0))
        entries = normal + (-dot(normal, along(first, mean, 1.0)), sqrt(least), sqrt(half), bulk)
        put(packs(table)[:, j], 0, entries)
    return table


@helper
def _holds(table: Matrix, patch: int, points: Matrix, point: int) -> bool:
    height = table[OFFSET, patch]
    for c in range(3):
        height += table[NORMAL + c, patch] * points[c, point]
    return bool(abs(height) <= 3.0 * table[THICKNESS, patch] + 1e-6 * table[WIDE, patch])


@stage
def _borrow(points: Matrix, graph: IndexMatrix, lenders: Indices, lent: Matrix, table: Matrix) -> Indices:
    """Give each point that has no flat patch the flattest that holds it of those that its neighbours can lend.

    `lenders` names each point's column in `lent`, or is -1. Returns the column that each point took, or -1.
    """
    taken = np.empty(len(graph), np.int64)
    for i in range(len(graph)):
        best, least = -1, FLAT
        for k in range(0 if table[BULK, i] < FLAT else graph.shape[1]):
            patch = lenders[graph[i, k]]
            if patch >= 0 and lent[BULK, patch] < least and _holds(lent, patch, points, i):
                best, least = patch, lent[BULK, patch]
        taken[i] = best
        for line in range(len(table) if best >= 0 else 0):
            table[line, i] = lent[line, best]
    return taken


def patches_of(values: Matrix, length: int) -> Patches:
    """For the points in the first three lines of a table."""
    tree = tree_of(values[:3], length)
    graph = graph_of(tree, NEIGHBOURS)
    table = fit_patches.run(tree.points, graph)
    rough = ~(table[BULK, :length] < FLAT)
    _borrow.run(tree.points, graph, np.arange(length), table.copy(), table)
    if length >= THINNING * FEWEST and rough.any():
        coarse = patches_of(tree.points[:, :length:THINNING], -(-length // THINNING))
        places, lenders = THINNING * coarse.tree.order, np.full(length, -1)
        # From afar a cluttered desk is flat too. Noise is another matter: it leaves few finer patches flat.
        noisy = np.flatnonzero(rough[places][coarse.graph].mean(1) > 0.5)
        lenders[places[noisy]] = noisy
        taken = _borrow.run(tree.points, graph, lenders, coarse.table, table)
        graph[taken >= 0, NEIGHBOURS // 2 :] = places[coarse.graph[taken[taken >= 0], 1::2]]
    return Patches(tree, graph, table, rough)


def dithered(points: Matrix, random: np.random.Generator) -> Matrix:
    """A depth camera's points lie in layers, each an exact plane. This spreads them over the gaps between."""
    layered = [c for c in range(3) if 2 * len(np.unique(some := points[c, :2048])) < len(some)]
    if len(layered) != 1:
        return points
    levels, level = np.unique(points[layered[0]], return_inverse=True)
    if len(levels) < NEIGHBOURS:
        return points
    gaps, points = np.diff(levels, prepend=-np.inf, append=np.inf), points.copy()
    points[layered[0]] += np.minimum(gaps[:-1], gaps[1:])[level] * random.uniform(-0.6, 0.6, len(level))
    return points
