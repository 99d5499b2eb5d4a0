"""A rig's pose from three points on rays with different origins: an octic (Nistér and Stewénius 2007).

The unknown is the first point's depth. Each other point lies s along its ray from the foot of the first, with s^2 = D
quadratic in that depth. The distance between those two gives A + B s2 + C s3 + E s2 s3 = 0, and then U + V s2 = 0.
"""

from typing import Any

from sigmafree.jit.algebra import Triple, along, apply, cofactors, dot, fill, minus, put, transposed
from sigmafree.jit.arrays import IndexMatrix, Matrix, Vector
from sigmafree.jit.compile import helper, kernel
from sigmafree.jit.lanes import Lanes, splat, sqrt, stack_lanes, where
from sigmafree.solvers.batch import emit
from sigmafree.solvers.polynomial import NEWTON_STEPS, add_product, real_roots, value_at
from sigmafree.solvers.rays import pick_direction, pick_origin
from sigmafree.solvers.triangles import align, pick_triangle, sides


@helper
def _drop(origin: Triple, ray: Triple, other: Triple, across: Triple, side: Lanes, D: Any) -> tuple[Triple, Triple]:
    """From the first point to its foot on another ray, as a + depth b. `D` gets its coefficients."""
    gap = minus(other, origin)
    a, b = along(gap, across, -dot(gap, across)), along((-ray[0], -ray[1], -ray[2]), across, dot(ray, across))
    put(D, 0, (side * side - dot(a, a), dot(a, b) * -2.0, -dot(b, b)))
    return a, b


@helper
def _octic(A: Any, B: Any, C: Any, E: Lanes, D2: Any, D3: Any, U: Any, V: Any, octic: Any) -> None:
    work = stack_lanes(3, 7)
    for i in range(3):
        fill(work[i], splat(0.0))
    fill(U, splat(0.0))
    fill(V, splat(0.0))
    fill(octic, splat(0.0))
    add_product(work[0], B, B, 1.0)
    add_product(work[1], C, C, 1.0)
    for i in range(3):
        work[1, i] += E * E * D2[i]
    add_product(U, A, A, 1.0)
    add_product(U, work[0, :3], D2, 1.0)
    add_product(U, work[1, :3], D3, -1.0)
    add_product(V, A, B, 2.0)
    put(work[0], 0, (C[0] * E, C[1] * E))
    add_product(V, work[0, :2], D3, -2.0)
    add_product(work[2], V, V, 1.0)
    add_product(octic, U, U, 1.0)
    add_product(octic, work[2], D2, -1.0)


@helper
def _corners(origins: Triple, rays: Triple, depths: Triple) -> Triple:
    first, second = along(origins[0], rays[0], depths[0]), along(origins[1], rays[1], depths[1])
    return first, second, along(origins[2], rays[2], depths[2])


@helper
def _polished(origins: Triple, rays: Triple, lengths: Triple, depths: Triple) -> Triple:
    """Newton's method on the triangle's sides wins back the digits that squaring twice has lost."""
    zero = splat(0.0)
    for _ in range(NEWTON_STEPS):
        p, q, r = _corners(origins, rays, depths)
        a, b, c = minus(q, r), minus(p, r), minus(p, q)
        errors = (
            dot(a, a) - lengths[0] * lengths[0],
            dot(b, b) - lengths[1] * lengths[1],
            dot(c, c) - lengths[2] * lengths[2],
        )
        slopes = (
            (zero, dot(a, rays[1]), -dot(a, rays[2])),
            (dot(b, rays[0]), zero, -dot(b, rays[2])),
            (dot(c, rays[0]), -dot(c, rays[1]), zero),
        )
        inverse = cofactors(slopes)
        depths = along(depths, apply(transposed(inverse), errors), -0.5 / dot(inverse[0], slopes[0]))
    return depths


@kernel
def rig_p3p(rows: Matrix, samples: IndexMatrix, constants: Vector, work: Matrix, models: Matrix) -> int:
    one, zero, points = splat(1.0), splat(0.0), pick_triangle(rows, 2, samples)
    d1, o1 = pick_direction(rows, samples, 0, one), pick_origin(rows, samples, 0)
    d2, o2 = pick_direction(rows, samples, 1, one), pick_origin(rows, samples, 1)
    d3, o3 = pick_direction(rows, samples, 2, one), pick_origin(rows, samples, 2)
    lengths, D2, D3, A, B, C = (
        sides(points),
        stack_lanes(3),
        stack_lanes(3),
        stack_lanes(3),
        stack_lanes(2),
        stack_lanes(2),
    )
    U, V, octic, roots = stack_lanes(5), stack_lanes(4), stack_lanes(9), stack_lanes(8)
    (a2, b2), (a3, b3) = _drop(o1, d1, o2, d2, lengths[2], D2), _drop(o1, d1, o3, d3, lengths[1], D3)
    a, b, E = minus(a2, a3), minus(b2, b3), dot(d2, d3) * -2.0
    put(A, 0, (dot(a, a) - lengths[0] * lengths[0], dot(a, b) * 2.0, dot(b, b)))
    for i in range(3):
        A[i] += D2[i] + D3[i]
    put(B, 0, (dot(a, d2) * 2.0, dot(b, d2) * 2.0))
    put(C, 0, (dot(a, d3) * -2.0, dot(b, d3) * -2.0))
    _octic(A, B, C, E, D2, D3, U, V, octic)
    found, origins, rays = 0, (o1, o2, o3), (d1, d2, d3)
    for r in range(real_roots(octic, roots)):
        depth = roots[r]
        s2 = sqrt(value_at(D2, depth)) * where(value_at(U, depth) * value_at(V, depth) > 0.0, -1.0, 1.0)
        sign = (value_at(A, depth) + value_at(B, depth) * s2) * (value_at(C, depth) + E * s2)
        s3 = sqrt(value_at(D3, depth)) * where(sign > 0.0, -1.0, 1.0)
        p1 = along(o1, d1, depth)
        depths = _polished(origins, rays, lengths, (depth, dot(minus(p1, o2), d2) + s2, dot(minus(p1, o3), d3) + s3))
        entries = align(points, _corners(origins, rays, depths), one) + (zero, zero)
        found = emit(models, found, samples, (depths[0] > 0.0) & (depths[1] > 0.0) & (depths[2] > 0.0), entries)
    return found
