"""Samples of matches that keep their lengths: the second-order compatibility of Chen and others 2022 (SC2-PCR).

Few false matches lie as far from a true one on both sides, and hardly any from two true ones. So only the first row of
a sample needs much luck.
"""

import math

import numpy as np

from sigmafree.core import interfaces
from sigmafree.core.interfaces import Drawing
from sigmafree.data.working_set import Data
from sigmafree.jit.algebra import dot, minus, pack_count, triple_at
from sigmafree.jit.arrays import IndexMatrix, Indices, RandomState, Vector
from sigmafree.jit.compile import helper, kernel
from sigmafree.jit.lanes import WIDTH, bits, packs, splat, trailing_zeros
from sigmafree.jit.pointers import address_of
from sigmafree.jit.random import below
from sigmafree.samplers.base import draw_distinct

WORD = 7  # Packs whose flags fit in one integer. Few rows are compatible, so it is quicker to visit only those.
APART = 3.0  # Tolerances. Rows nearer each other than that are compatible whatever they are, and fix no rotation.


@helper
def _compatible(points: Vector, length: int, row: int, tolerance: float, found: Indices) -> int:
    """List the rows that keep their distance from one. `points` has six equal parts, one for each coordinate."""
    lanes, span, count = packs(points), len(points) // 6, 0
    own = points[row::span]
    a, b = triple_at(own, 0), triple_at(own, 3)
    for start in range(0, pack_count(length), WORD):
        flags = 0
        for j in range(start, min(start + WORD, pack_count(length))):
            theirs = lanes[j :: span // WIDTH]
            before, after = minus(triple_at(theirs, 0), a), minus(triple_at(theirs, 3), b)
            first, second = dot(before, before), dot(after, after)
            excess = first + second - tolerance * tolerance  # Their difference, squared twice to need no roots.
            kept = (excess * excess < 4.0 * first * second) & (first > splat((APART * tolerance) ** 2))
            flags |= bits(kept) << WIDTH * (j - start)
        flags &= (1 << min(WORD * WIDTH, length - start * WIDTH)) - 1
        while flags:
            found[count] = start * WIDTH + trailing_zeros(flags)
            count, flags = count + 1, flags & flags - 1
    return count


@kernel
def draw(table: Indices, settings: Vector, length: int, drawn: int, random: RandomState, samples: IndexMatrix) -> None:
    """The samples share their first row. `settings` holds the points, room for as many, and the tolerance."""
    span, tolerance = len(table) // 2, settings[-1]
    points, near, seconds, thirds = settings[: 6 * span], settings[6 * span : -1], table[:span], table[span:]
    first = below(random, below(random, length) + 1)  # The likeliest rows come first.
    count = _compatible(points, length, first, tolerance, seconds)
    for c in range(6):
        for i in range(count):
            near[c * span + i] = points[c * span + seconds[i]]
    for s in range(len(samples)):
        second = below(random, below(random, count) + 1)
        others = _compatible(near, count, second, tolerance, thirds)
        if others:
            samples[s, 0], samples[s, 1], samples[s, 2] = first, seconds[second], seconds[thirds[below(random, others)]]
        else:
            draw_distinct(table[:0], 0, length, random, samples[s])


def compatible_drawing(data: Data, tolerance: float) -> Drawing:
    """For samples of three, from matches of 3D points in one scale."""
    points = data.rows.values.ravel()
    settings = np.concatenate((points, np.full(len(points), math.nan), [tolerance]))
    return Drawing(address_of(draw, interfaces.draw), 0, np.empty(len(points) // 3, np.int64), settings)
