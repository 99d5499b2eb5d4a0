"""Rigid motions and similarities from the fewest matches, by aligning frames (Horn 1987, section 2)."""

from typing import Any

from sigmafree.jit.algebra import Triple, along, apply, dot, flat, frame, minus, product, times, transposed
from sigmafree.jit.arrays import IndexMatrix, Matrix, Vector
from sigmafree.jit.compile import helper, inlined, kernel
from sigmafree.jit.lanes import Lanes, bits, splat, sqrt
from sigmafree.solvers.batch import emit, pick_point

# A clean sample whose lengths differ by more than this share is too small to give a useful pose.
LENGTH_TOLERANCE = 0.15
FREE_SCALE = 0


@helper
def turning(a1: Triple, a2: Triple, b1: Triple, b2: Triple) -> Triple:
    """The rotation that takes a1 along b1, and a2 towards b2."""
    return product(transposed(frame(b1, b2)), frame(a1, a2))


@helper
def align(a: Triple, b: Triple, scale: Lanes) -> Any:
    """R and t, as 12 entries, with b = scale R a + t for two triangles."""
    R = turning(minus(a[1], a[0]), minus(a[2], a[0]), minus(b[1], b[0]), minus(b[2], b[0]))
    one = splat(1.0)
    sum_a, sum_b = along(along(a[0], a[1], one), a[2], one), along(along(b[0], b[1], one), b[2], one)
    return flat(R) + times(along(sum_b, apply(R, sum_a), -scale), one / 3.0)


@helper
def pick_triangle(rows: Matrix, first: int, samples: IndexMatrix) -> Triple:
    """Three points. Two points of a 2D problem gain a third: their midpoint, lifted by their distance."""
    a, b = pick_point(rows, first, samples, 0), pick_point(rows, first, samples, 1)
    if samples.shape[1] > 2:
        return a, b, pick_point(rows, first, samples, 2)
    return a, b, ((a[0] + b[0]) * 0.5, (a[1] + b[1]) * 0.5, distance(a, b))


@inlined
def distance(a: Triple, b: Triple) -> Lanes:
    gap = minus(a, b)
    return sqrt(dot(gap, gap))


@helper
def sides(corners: Triple) -> Triple:
    """The lengths opposite each corner."""
    return distance(corners[1], corners[2]), distance(corners[0], corners[2]), distance(corners[0], corners[1])


@kernel
def similar_triangles(rows: Matrix, samples: IndexMatrix, constants: Vector, work: Matrix, models: Matrix) -> int:
    """R, t and scale. Its one constant is 1 if the scale is free."""
    a, b = pick_triangle(rows, 0, samples), pick_triangle(rows, 3, samples)
    before, after = sides(a), sides(b)
    scale = dot(before, after) / dot(before, before) if constants[FREE_SCALE] else splat(1.0)
    valid = scale > 0.0
    for i in range(3):
        valid &= abs(after[i] - scale * before[i]) < LENGTH_TOLERANCE * after[i]
    if not bits(valid):
        return 0
    entries = align(a, b, scale)
    if samples.shape[1] == 2:
        zero = splat(0.0)
        entries = entries[:11] + (zero,)
    return emit(models, 0, samples, valid, entries + (scale,))
