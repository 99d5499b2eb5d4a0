"""From two rays: a rotation, a rotation with its focal length, and a point."""

import math

from sigmafree.jit.algebra import Triple, along, cross, dot, fill, flat, minus, put, times, unit
from sigmafree.jit.arrays import IndexMatrix, Matrix, Vector
from sigmafree.jit.compile import helper, kernel
from sigmafree.jit.lanes import Lanes, lane, splat, sqrt, stack_lanes, with_lane
from sigmafree.solvers.batch import emit, pick_point, pick_ray
from sigmafree.solvers.polynomial import add_product, real_roots
from sigmafree.solvers.rays import pick_direction
from sigmafree.solvers.triangles import LENGTH_TOLERANCE, distance, turning


@helper
def _pick_first(rows: Matrix, samples: IndexMatrix, member: int, zoom: Lanes) -> Triple:
    x, y, z = pick_point(rows, 2, samples, member)
    return unit((x, y, z * zoom))


@helper
def _emit_rotation(rows: Matrix, samples: IndexMatrix, zoom: Lanes, log_zoom: Lanes, models: Matrix, found: int) -> int:
    """It aligns the bisectors, so that both rays share the error. A rotation keeps the angle between them."""
    a1, a2 = _pick_first(rows, samples, 0, zoom), _pick_first(rows, samples, 1, zoom)
    b1, b2 = pick_direction(rows, samples, 0, zoom), pick_direction(rows, samples, 1, zoom)
    valid, zero = abs(distance(a1, a2) - distance(b1, b2)) < LENGTH_TOLERANCE * distance(b1, b2), splat(0.0)
    R = turning(along(a1, a2, zero + 1.0), minus(a1, a2), along(b1, b2, zero + 1.0), minus(b1, b2))
    return emit(models, found, samples, valid, flat(R) + (zero, zero, zero, zero, log_zoom))


@kernel
def two_rays(rows: Matrix, samples: IndexMatrix, constants: Vector, work: Matrix, models: Matrix) -> int:
    return _emit_rotation(rows, samples, splat(1.0), splat(0.0), models, 0)


@kernel
def two_rays_and_focal(rows: Matrix, samples: IndexMatrix, constants: Vector, work: Matrix, models: Matrix) -> int:
    """The angle between the rays is the same in both views, which is a cubic in the squared focal length (Brown,
    Hartley and Nistér 2007). A turn about the axis leaves it open, so the guess is tried too."""
    sines, cosines, cubic, roots = stack_lanes(2, 2), stack_lanes(2, 3), stack_lanes(4), stack_lanes(3)
    for side in range(2):
        a, b = pick_ray(rows, 2 * side, samples, 0), pick_ray(rows, 2 * side, samples, 1)
        normal, overlap = cross(a, b), a[0] * b[0] + a[1] * b[1]
        put(sines[side], 0, (normal[2] * normal[2], normal[0] * normal[0] + normal[1] * normal[1]))
        put(cosines[side], 0, (overlap * overlap, overlap * 2.0, splat(1.0)))
    fill(cubic, splat(0.0))
    for side in range(2):
        add_product(cubic, sines[side], cosines[1 - side], 1.0 - 2 * side)
    found = _emit_rotation(rows, samples, splat(1.0), splat(0.0), models, 0)
    for r in range(real_roots(cubic, roots)):
        zoom, log_zoom = sqrt(roots[r]), splat(0.0)
        for i in range(len(samples)):
            log_zoom = with_lane(log_zoom, i, math.log(lane(zoom, i)))
        found = _emit_rotation(rows, samples, zoom, log_zoom, models, found)
    return found


@kernel
def midpoint(rows: Matrix, samples: IndexMatrix, constants: Vector, work: Matrix, models: Matrix) -> int:
    """Between the nearest points of two rays, nearer to the one that is closer to its camera."""
    d1, d2 = pick_direction(rows, samples, 0, splat(1.0)), pick_direction(rows, samples, 1, splat(1.0))
    o1, o2 = pick_point(rows, 2, samples, 0), pick_point(rows, 2, samples, 1)
    normal, gap = cross(d1, d2), minus(o2, o1)
    normal = times(normal, 1.0 / dot(normal, normal))
    first, second = dot(cross(gap, d2), normal), dot(cross(gap, d1), normal)
    p1, p2 = along(o1, d1, first), along(o2, d2, second)
    point = along(p1, minus(p2, p1), first * first / (first * first + second * second))
    return emit(models, 0, samples, (first > 0.0) & (second > 0.0), point)
