"""A k-d tree whose leaves are packs of eight points. Eight queries walk it together, ten times as fast as SciPy's."""

import math
from typing import NamedTuple

import numpy as np

from sigmafree.data.neighbours import FAR, insert
from sigmafree.jit.algebra import fill, pack_count
from sigmafree.jit.arrays import IndexMatrix, Indices, Mask, Matrix, Tensor, Vector
from sigmafree.jit.compile import helper, inlined, stage
from sigmafree.jit.lanes import (
    TAGS,
    WIDTH,
    Lanes,
    bits,
    float_bits,
    lane,
    maximum,
    minimum,
    packs,
    splat,
    stack_integers,
    stack_lanes,
    tagged,
    total,
)
from sigmafree.jit.random import mix

MAX_NEIGHBOURS, MAX_PENDING = 32, 64
LOW, HIGH = 0, 1


class Tree(NamedTuple):
    """A node is a range of packs, and is named by the pack at its middle, where it splits."""

    points: Matrix  # One coordinate to a line, in the tree's order, padded with NaN.
    order: Indices  # Which of the given points each one is.
    axes: Indices
    cuts: Vector
    boxes: Tensor  # The bounds of a node's two halves, at twice its name and the next.


@helper
def _partition(keys: Indices, middle: int) -> None:
    """Put the `middle` smallest of distinct keys first. Lomuto's scheme needs no branch on the data."""
    low, high = 0, len(keys) - 1
    while low < high:
        chosen = low + np.int64(mix(np.uint64(keys[low])) >> np.uint64(1)) % (high - low + 1)
        pivot, keys[chosen], place = keys[chosen], keys[high], low
        for i in range(low, high):
            key = keys[np.uint64(i)]
            keys[np.uint64(i)], keys[np.uint64(place)] = keys[np.uint64(place)], key
            place += key < pivot
        keys[high], keys[place] = keys[place], pivot
        low, high = (place + 1, high) if place < middle else (low, place - 1 if place > middle else low)


@helper
def _bound(values: Matrix, rows: Indices, box: Matrix) -> int:
    """Set the rows' box, and return its longest axis."""
    longest = 0
    for c in range(len(values)):
        line, low, high = values[c], math.inf, -math.inf
        for row in rows:
            low, high = minimum(line[np.uint64(row)], low), maximum(line[np.uint64(row)], high)
        box[LOW, c], box[HIGH, c] = low, high
        longest = c if high - low > box[HIGH, longest] - box[LOW, longest] else longest
    return longest


@stage
def _build(values: Matrix, n: int) -> tuple[Matrix, Indices, Indices, Vector, Tensor]:
    leaves = pack_count(n)
    order, axes, cuts = np.empty(n, np.int64), np.empty(leaves, np.int64), np.empty(leaves)
    boxes, pending, top = np.empty((2 * leaves, 2, len(values))), stack_integers(MAX_PENDING, 3), 1
    for i in range(n):
        order[i] = i
    axes[0] = cuts[0] = pending[0, 0] = pending[0, 2] = 0
    pending[0, 1] = leaves
    while top:
        top -= 1
        first, stop, box = pending[top, 0], pending[top, 1], boxes[pending[top, 2]]
        rows, middle = order[first * WIDTH : stop * WIDTH], (first + stop) // 2
        axis = _bound(values, rows, box)
        if middle > first:
            line = values[axis]
            for i in range(len(rows)):  # Keys that sort as the floats do, with the row in their last bits.
                word = float_bits(line[np.uint64(rows[i])])
                rows[i] += (word ^ ((word >> 63) & 0x7FFF_FFFF_FFFF_FFFF)) & -TAGS
            _partition(rows, (middle - first) * WIDTH)
            for i in range(len(rows)):
                rows[i] &= TAGS - 1
            axes[middle], cuts[middle] = axis, line[rows[(middle - first) * WIDTH]]
            for side in range(2):
                pending[top, 0], pending[top, 1] = (middle, stop) if side else (first, middle)
                pending[top, 2] = 2 * middle + side
                top += 1
    points = np.empty((len(values), leaves * WIDTH))
    for c in range(len(values)):
        for i in range(leaves * WIDTH):
            points[c, i] = values[c, order[i]] if i < n else math.nan
    return points, order, axes, cuts, boxes


def tree_of(values: Matrix, length: int) -> Tree:
    """Of the first `length` points of a table: from one to `TAGS` of them, all finite."""
    return Tree(*_build.run(np.ascontiguousarray(values), length))


@inlined
def _to_box(box: Matrix, queries: Matrix, j: int) -> Lanes:
    square = splat(0.0)
    for c in range(len(queries)):
        x = packs(queries)[c, j]
        gap = maximum(0.0, maximum(box[LOW, c] - x, x - box[HIGH, c]))  # The padding stays NaN.
        square += gap * gap
    return square


@stage
def _nearest(tree: Tree, queries: Matrix, length: int, count: int, reach: float) -> IndexMatrix:
    found, nearest = np.empty((length, count), np.int64), stack_lanes(MAX_NEIGHBOURS)
    pending, squares = stack_integers(MAX_PENDING, 2), stack_lanes(MAX_PENDING)
    for j in range(pack_count(length)):
        fill(nearest[:count], tagged(splat(minimum(reach * reach, FAR)), TAGS - 1))
        pending[0, 0], pending[0, 1], squares[0], top = 0, len(tree.cuts), splat(0.0), 1
        while top:
            top -= 1
            first, stop = pending[top, 0], pending[top, 1]
            if not bits(squares[top] < nearest[count - 1]):
                continue
            middle = (first + stop) // 2
            if middle > first:
                left = _to_box(tree.boxes[2 * middle], queries, j)
                right = _to_box(tree.boxes[2 * middle + 1], queries, j)
                swap = int(total(minimum(left - right, 0.0)) + total(maximum(left - right, 0.0)) < 0.0)
                pending[top + swap, 0], pending[top + swap, 1], squares[top + swap] = first, middle, left
                pending[top + 1 - swap, 0], pending[top + 1 - swap, 1], squares[top + 1 - swap] = middle, stop, right
                top += 2
                continue
            for i in range(first * WIDTH, min(stop * WIDTH, len(tree.order))):
                square = splat(1e-290)  # A tag on zero would make a denormal number, which is slow.
                for c in range(len(queries)):
                    gap = packs(queries)[c, j] - tree.points[c, i]
                    square += gap * gap
                if bits(square < nearest[count - 1]):
                    insert(nearest, count, tagged(square, i))
        for k in range(count):
            for i in range(min(WIDTH, length - j * WIDTH)):
                tag = float_bits(lane(nearest[k], i)) & (TAGS - 1)
                found[j * WIDTH + i, k] = tag if tag < len(tree.order) else -1
    return found


def nearest(tree: Tree, queries: Matrix, length: int, count: int, reach: float = math.inf) -> IndexMatrix:
    """For each query, the places in the tree of its `count` nearest points, in order; -1 for none within `reach`.

    It is fast if the queries of a pack lie together, as another tree's points do.
    """
    assert count <= MAX_NEIGHBOURS
    return _nearest.run(tree, queries, length, count, reach)


def graph_of(tree: Tree, count: int) -> IndexMatrix:
    """Each point itself, then its nearest others. It stands in for those that it lacks."""
    graph = nearest(tree, tree.points, len(tree.order), count)
    return graph if graph.min() >= 0 else np.where(graph < 0, np.arange(len(graph))[:, None], graph)


def mutual(graph: IndexMatrix) -> IndexMatrix:
    """Only the links that go both ways: a stray between two groups has both as neighbours, but neither has it."""
    itself = np.arange(len(graph))[:, None]
    return np.where((graph[graph] == itself[:, None]).any(2), graph, itself)


@stage
def proxies(tree: Tree, queries: Matrix, length: int) -> Indices:
    """For queries in any order, the place of the nearest point in the leaf that each falls in."""
    found, stops, leaves = np.empty(length, np.int64), stack_integers(64), len(tree.cuts)
    for start in range(0, length, len(stops)):
        firsts, span = found[start : start + len(stops)], leaves
        fill(firsts, 0)
        fill(stops, leaves)
        while span > 1:  # A level at a time, so that many walks overlap.
            span = (span + 1) // 2
            for i in range(len(firsts)):
                middle = np.uint64((firsts[i] + stops[i]) >> 1)
                below = queries[np.uint64(tree.axes[middle]), np.uint64(start + i)] < tree.cuts[middle]
                shift = below & (np.int64(middle) > firsts[i])
                stops[i] += (np.int64(middle) - stops[i]) * shift
                firsts[i] += (np.int64(middle) - firsts[i]) * (1 - shift)
        for i in range(len(firsts)):
            square = splat(0.0)
            for c in range(len(tree.points)):
                gap = packs(tree.points)[c, firsts[i]] - queries[c, start + i]
                square += gap * gap
            least, best = math.inf, 0
            for k in range(WIDTH):
                closer = lane(square, k) < least
                least, best = minimum(lane(square, k), least), best + (k - best) * closer
            firsts[i] = firsts[i] * WIDTH + best
    return found


@inlined
def _root(parents: Indices, i: int) -> int:
    while parents[i] != i:
        parents[i] = parents[parents[i]]
        i = parents[i]
    return i


@stage
def components(graph: IndexMatrix, chosen: Mask) -> Indices:
    """For each chosen point, the first that it is linked to through chosen ones; -1 for the others."""
    parents = np.empty(len(graph), np.int64)
    for i in range(len(graph)):
        parents[i] = i
    for i in range(len(graph)):
        for k in range(graph.shape[1] if chosen[i] else 0):
            if chosen[graph[i, k]]:
                one, other = _root(parents, i), _root(parents, graph[i, k])
                parents[max(one, other)] = min(one, other)
    for i in range(len(graph)):
        parents[i] = parents[parents[i]] if chosen[i] else -1
    return parents
