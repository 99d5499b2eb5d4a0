"""Agreement among neighbours: a true match and its neighbours move by nearly one affine map; a false one has none."""

from typing import Any

import numpy as np

from sigmafree.data.neighbours import FEW as NEIGHBOURS
from sigmafree.jit.algebra import pack_count
from sigmafree.jit.arrays import IndexMatrix, Indices, Matrix, Vector
from sigmafree.jit.compile import inlined, stage
from sigmafree.jit.lanes import WIDTH, Lanes, maximum, packs, splat, stack_lanes, with_lane

ANCHORS = 5  # Each pair of this many nearest neighbours proposes a map; the others check it.
TOLERANCE = 0.45  # Of a neighbour's offset: surfaces curve, and keypoints are noisy. Set by AUC on real matches.


@inlined
def _best_map(offsets: Any, width: int) -> Lanes:
    """The most neighbours, counted softly, that follow one affine map through two others."""
    tolerance, by_x, by_y = stack_lanes(NEIGHBOURS), stack_lanes(5), stack_lanes(5)
    for k in range(NEIGHBOURS):
        length = splat(0.0)
        for column in range(2, width):
            length += offsets[k, column] * offsets[k, column]
        tolerance[k] = 1.0 / (length * TOLERANCE**2)
    best = splat(0.0)
    for b in range(1, ANCHORS):
        for a in range(b):
            inverse = 1.0 / (offsets[a, 0] * offsets[b, 1] - offsets[a, 1] * offsets[b, 0])
            for column in range(2, width):
                by_x[column] = (offsets[a, column] * offsets[b, 1] - offsets[b, column] * offsets[a, 1]) * inverse
                by_y[column] = (offsets[b, column] * offsets[a, 0] - offsets[a, column] * offsets[b, 0]) * inverse
            support = splat(0.0)
            for k in range(NEIGHBOURS):
                if k != a and k != b:
                    error = splat(0.0)
                    for column in range(2, width):
                        miss = offsets[k, column] - by_x[column] * offsets[k, 0] - by_y[column] * offsets[k, 1]
                        error += miss * miss
                    support += maximum(1.0 - error * tolerance[k], 0.0)
            best = maximum(support, best)
    return best


@stage
def votes(values: Matrix, graph: IndexMatrix, columns: Indices, radii: Vector) -> Vector:
    """For each row, from 0 to 6. `columns` are the two of one side, then the two or three of the other."""
    n, offsets = len(graph), stack_lanes(NEIGHBOURS, 5)
    found = np.empty(pack_count(n) * WIDTH)
    for j in range(pack_count(n)):
        for c in range(len(columns)):
            line, factor = values[columns[c]], 1.0 / radii[columns[c]]
            for k in range(NEIGHBOURS):
                others = splat(0.0)
                for i in range(WIDTH):
                    others = with_lane(others, i, line[np.uint64(graph[min(j * WIDTH + i, n - 1), k])])
                offsets[k, c] = (others - packs(line)[j]) * factor
        # With its width known, each case unrolls.
        packs(found)[j] = _best_map(offsets, 4) if len(columns) == 4 else _best_map(offsets, 5)
    return found[:n]
