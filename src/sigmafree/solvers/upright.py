"""Poses with a known vertical. Both sides are levelled, which leaves a turn about z and a translation."""

from typing import Any

from sigmafree.jit.algebra import (
    Triple,
    along,
    apply,
    cross,
    dot,
    fill,
    flat,
    matrix_at,
    minus,
    null_vector,
    product,
    put,
    times,
    transposed,
    triple_at,
)
from sigmafree.jit.arrays import IndexMatrix, Matrix, Vector
from sigmafree.jit.compile import helper, kernel
from sigmafree.jit.lanes import Lanes, splat, sqrt, stack_lanes
from sigmafree.solvers.batch import emit, pick_point
from sigmafree.solvers.five_point import emit_facing
from sigmafree.solvers.polynomial import add_product, real_roots
from sigmafree.solvers.rays import (
    EITHER_WAY,
    FIRST_LEVEL,
    SECOND_LEVEL,
    pick_direction,
    pick_matches,
    pick_origin,
    tried_zoom,
)


@helper
def _rotation(first: Any, second: Any, cosine: Lanes, sine: Lanes) -> Triple:
    """From the first side to the second, by a turn between their levelled frames."""
    zero = splat(0.0)
    turn = (cosine, -sine, zero), (sine, cosine, zero), (zero, zero, zero + 1.0)
    return product(transposed(second), product(turn, first))


@kernel
def upright_two_point(rows: Matrix, samples: IndexMatrix, constants: Vector, work: Matrix, models: Matrix) -> int:
    """A camera's or a rig's pose (Kukelova, Bujnak and Pajdla 2010). Across both rays, the turned gap between the
    points equals the gap between the rays' origins: a cos + b sin = c."""
    zoom, log_zoom = tried_zoom(samples, constants, 0)
    d1, d2 = pick_direction(rows, samples, 0, zoom), pick_direction(rows, samples, 1, zoom)
    origin, point = pick_origin(rows, samples, 0), pick_point(rows, 2, samples, 0)
    offset = minus(origin, pick_origin(rows, samples, 1))
    gap, normal = minus(point, pick_point(rows, 2, samples, 1)), cross(d1, d2)
    level, second, found = matrix_at(constants, FIRST_LEVEL), matrix_at(constants, SECOND_LEVEL), 0
    n = apply(second, normal)
    for k in range(4 if constants[EITHER_WAY] else 2):
        way = 1.0 if k < 2 else -1.0
        first = level[0], times(level[1], way), times(level[2], way)
        x, y, z = apply(first, gap)
        a, b, c = n[0] * x + n[1] * y, n[1] * x - n[0] * y, dot(normal, offset) - n[2] * z
        size = a * a + b * b
        root = sqrt(size - c * c) * (1.0 if k & 1 else -1.0)
        R = _rotation(first, second, (a * c + b * root) / size, (b * c - a * root) / size)
        span = minus(apply(R, gap), offset)
        depth = dot(cross(span, d2), normal) / dot(normal, normal)
        t = minus(along(origin, d1, depth), apply(R, point))
        ahead = (depth > 0.0) & (dot(cross(span, d1), normal) > 0.0)
        found = emit(models, found, samples, ahead, flat(R) + t + (splat(0.0), log_zoom))
    return found


@kernel
def upright_three_point(rows: Matrix, samples: IndexMatrix, constants: Vector, work: Matrix, models: Matrix) -> int:
    """Relative pose (Fraundorfer, Tanskanen and Pollefeys 2010). The three epipolar planes' normals are quadratic in
    q, the tangent of half the turn, and lie across t. Their determinant is a quartic times 1 + q^2."""
    rays, normals, minor = stack_lanes(3, 6), stack_lanes(3, 3, 3), stack_lanes(5)
    determinant, quartic, roots, entries = stack_lanes(7), stack_lanes(5), stack_lanes(4), stack_lanes(9)
    log_zooms = pick_matches(rows, samples, constants, rays)
    first, second = matrix_at(constants, FIRST_LEVEL), matrix_at(constants, SECOND_LEVEL)
    for i in range(3):
        (x, y, z), b = apply(first, triple_at(rays[i], 0)), apply(second, triple_at(rays[i], 3))
        powers = cross((x, y, z), b), cross((y * -2.0, x * 2.0, splat(0.0)), b), cross((-x, -y, z), b)
        for c in range(3):
            put(normals[i, c], 0, (powers[0][c], powers[1][c], powers[2][c]))
    fill(determinant, splat(0.0))
    for i in range(3):
        fill(minor, splat(0.0))
        for turn in range(1, 3):
            add_product(minor, normals[1, (i + turn) % 3], normals[2, (i + 3 - turn) % 3], 3.0 - 2 * turn)
        add_product(determinant, minor, normals[0, i], 1.0)
    put(quartic, 0, (determinant[0], determinant[1], determinant[2] - determinant[0], determinant[5], determinant[6]))
    found = 0
    for r in range(real_roots(quartic, roots)):
        q = roots[r]
        R = _rotation(first, second, (1.0 - q * q) / (1.0 + q * q), 2.0 * q / (1.0 + q * q))
        for i in range(3):
            put(entries, 3 * i, cross(apply(R, triple_at(rays[i], 0)), triple_at(rays[i], 3)))
        found = emit_facing(models, found, samples, rays, R, null_vector(matrix_at(entries, 0)), log_zooms)
    return found
