"""Camera pose from three points: the law of cosines reduced to a quartic (Grunert 1841; Fischler and Bolles 1981).

The depths are s, (1 + x) s and (1 + y) s. Working in x and y, and in chords, keeps distant points well conditioned.
"""

from sigmafree.jit.algebra import fill, put, times
from sigmafree.jit.arrays import IndexMatrix, Matrix, Vector
from sigmafree.jit.compile import kernel
from sigmafree.jit.lanes import splat, sqrt, stack_lanes
from sigmafree.solvers.batch import emit
from sigmafree.solvers.polynomial import add_product, real_roots, value_at
from sigmafree.solvers.rays import pick_direction, tried_zoom
from sigmafree.solvers.triangles import align, pick_triangle, sides


@kernel
def p3p(rows: Matrix, samples: IndexMatrix, constants: Vector, work: Matrix, models: Matrix) -> int:
    """Rows hold the normalised image point, then the 3D point."""
    zoom, log_zoom = tried_zoom(samples, constants, 0)
    first, second = pick_direction(rows, samples, 0, zoom), pick_direction(rows, samples, 1, zoom)
    rays = first, second, pick_direction(rows, samples, 2, zoom)
    points = pick_triangle(rows, 2, samples)
    (a, b, c), (ka, kb, kc) = sides(points), sides(rays)
    A, C, ka, kb, kc = a * a / (b * b), c * c / (b * b), ka * ka, kb * kb, kc * kc

    # With g = y^2 + kb (1 + y): x^2 + kc (1 + x) = C g, and the other two equations give x = N(y) / D(y).
    N, D, rest, scaled = stack_lanes(3), stack_lanes(2), stack_lanes(3), stack_lanes(4)
    quartic, roots = stack_lanes(5), stack_lanes(4)
    put(N, 0, ((A - C) * kb - ka + kc, (A - C) * kb - ka, A - C - 1.0))
    D[0], D[1] = ka - kc, ka - 2.0
    put(rest, 0, (kc - C * kb, -C * kb, -C))
    put(scaled, 0, (kc * N[0], kc * N[1], kc * N[2]))
    scaled[3] = splat(0.0)
    add_product(scaled, rest, D, 1.0)
    fill(quartic, splat(0.0))
    add_product(quartic, scaled, D, 1.0)
    add_product(quartic, N, N, 1.0)

    found = 0
    for r in range(real_roots(quartic, roots)):
        y = roots[r]
        x, depth = value_at(N, y) / value_at(D, y), b / sqrt(y * y + kb * (1.0 + y))
        seen = times(rays[0], depth), times(rays[1], depth * (1.0 + x)), times(rays[2], depth * (1.0 + y))
        entries = align(points, seen, splat(1.0)) + (splat(0.0), log_zoom)
        found = emit(models, found, samples, (x > -1.0) & (y > -1.0), entries)
    return found
