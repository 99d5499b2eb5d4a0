"""Cylinders through two points with normals, or through five points (Devillers and others 2003).

A solution is a point of the axis, its direction and the radius.
"""

from typing import Any

from sigmafree.jit.algebra import Triple, along, apply, cross, dot, fill, frame, minus, put, transposed, unit
from sigmafree.jit.arrays import IndexMatrix, Matrix, Vector
from sigmafree.jit.compile import helper, kernel
from sigmafree.jit.lanes import splat, sqrt, stack_lanes
from sigmafree.solvers.batch import emit, pick_point
from sigmafree.solvers.polynomial import add_product, real_roots, value_at
from sigmafree.solvers.shapes import dual_basis


@kernel
def cylinder_from_normals(rows: Matrix, samples: IndexMatrix, constants: Vector, work: Matrix, models: Matrix) -> int:
    a, b = pick_point(rows, 0, samples, 0), pick_point(rows, 0, samples, 1)
    at_a, at_b = unit(pick_point(rows, 3, samples, 0)), unit(pick_point(rows, 3, samples, 1))
    axis = unit(cross(at_a, at_b))
    across_a, across_b, chord = cross(axis, at_a), cross(axis, at_b), minus(b, a)
    from_a, from_b = dot(chord, across_b) / dot(at_a, across_b), dot(chord, across_a) / dot(at_b, across_a)
    radius = 0.5 * (abs(from_a) + abs(from_b))
    return emit(models, 0, samples, radius > 0.0, along(a, at_a, from_a) + axis + (radius,))


@helper
def _offset_squared(p: Triple, out: Any) -> None:
    """|p x d|^2 for d = (x, y, 1), as out[power of y, power of x]."""
    x, y, z = p
    zero = splat(0.0)
    put(out[0], 0, (x * x + y * y, -2.0 * x * z, y * y + z * z))
    put(out[1], 0, (-2.0 * y * z, -2.0 * x * y, zero))
    put(out[2], 0, (x * x + z * z, zero, zero))


@kernel
def cylinder_through(rows: Matrix, samples: IndexMatrix, constants: Vector, work: Matrix, models: Matrix) -> int:
    """With the first point as origin, the axis passes through c, where 2 c . p = |p x d|^2 for the other four.

    Three of them give c. The fourth leaves a conic in d, and c . d = 0 a cubic; eliminating y gives a sextic in x.
    """
    origin = pick_point(rows, 0, samples, 0)
    first, second = minus(pick_point(rows, 0, samples, 1), origin), minus(pick_point(rows, 0, samples, 2), origin)
    axes = frame(first, second)
    chords = apply(axes, first), apply(axes, second), apply(axes, minus(pick_point(rows, 0, samples, 3), origin))
    last, duals = apply(axes, minus(pick_point(rows, 0, samples, 4), origin)), dual_basis(chords)

    offset, conic, cubic = stack_lanes(3, 3), stack_lanes(3, 3), stack_lanes(4, 8)
    linear, middle, sextic, roots = stack_lanes(2), stack_lanes(6), stack_lanes(9), stack_lanes(6)
    _offset_squared(last, conic)
    for power in range(4):
        fill(cubic[power], splat(0.0))
    for i in range(3):
        _offset_squared(chords[i], offset)
        linear[0], linear[1] = duals[i][2], duals[i][0]
        for power in range(3):
            add_product(cubic[power], offset[power], linear, 1.0)
            for k in range(3):
                conic[power, k] -= dot(duals[i], last) * offset[power, k]
                cubic[power + 1, k] += duals[i][1] * offset[power, k]
    inverse = 1.0 / conic[2, 0]
    for power in range(2):
        for k in range(3):
            conic[power, k] *= inverse
    for power in range(3, 1, -1):  # Modulo the conic y^2 + b y + c, the cubic becomes u y + v.
        for lower in range(2):
            add_product(cubic[power - 2 + lower], cubic[power, : 4 - power], conic[lower], -1.0)
    u, v = cubic[1, :3], cubic[0, :4]
    fill(middle, splat(0.0))
    fill(sextic, splat(0.0))
    add_product(middle, conic[0], u, 1.0)
    add_product(middle, conic[1], v, -1.0)
    add_product(sextic, middle, u, 1.0)
    add_product(sextic, v, v, 1.0)

    found = 0
    for r in range(real_roots(sextic[:7], roots)):
        d = unit((roots[r], -value_at(v, roots[r]) / value_at(u, roots[r]), splat(1.0)))
        c = splat(0.0), splat(0.0), splat(0.0)
        for i in range(3):
            across = cross(chords[i], d)
            c = along(c, duals[i], 0.5 * dot(across, across))
        back, radius = transposed(axes), sqrt(dot(c, c))
        found = emit(
            models, found, samples, radius > 0.0, along(origin, apply(back, c), splat(1.0)) + apply(back, d) + (radius,)
        )
    return found
