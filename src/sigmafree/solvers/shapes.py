"""Lines, planes, circles and spheres through the fewest points."""

from sigmafree.jit.algebra import Triple, along, apply, cofactors, cross, dot, minus, times, transposed, unit
from sigmafree.jit.arrays import IndexMatrix, Matrix, Vector
from sigmafree.jit.compile import inlined, kernel
from sigmafree.jit.lanes import splat, sqrt
from sigmafree.solvers.batch import emit, pick_point


@kernel
def line_through(rows: Matrix, samples: IndexMatrix, constants: Vector, work: Matrix, models: Matrix) -> int:
    a, b = pick_point(rows, 0, samples, 0), pick_point(rows, 0, samples, 1)
    direction = unit(minus(b, a))
    return emit(models, 0, samples, direction[0] < 2.0, along(a, direction, -dot(a, direction)) + direction)


@kernel
def plane_through(rows: Matrix, samples: IndexMatrix, constants: Vector, work: Matrix, models: Matrix) -> int:
    a = pick_point(rows, 0, samples, 0)
    normal = unit(cross(minus(pick_point(rows, 0, samples, 1), a), minus(pick_point(rows, 0, samples, 2), a)))
    return emit(models, 0, samples, normal[0] < 2.0, normal + (-dot(normal, a),))


@inlined
def dual_basis(chords: Triple) -> Triple:
    """Three vectors whose products with the chords form the identity."""
    duals = cofactors(chords)
    inverse = 1.0 / dot(duals[0], chords[0])
    return times(duals[0], inverse), times(duals[1], inverse), times(duals[2], inverse)


@kernel
def sphere_through(rows: Matrix, samples: IndexMatrix, constants: Vector, work: Matrix, models: Matrix) -> int:
    """Three points give a circle in the plane z = 0."""
    a = pick_point(rows, 0, samples, 0)
    b, c = minus(pick_point(rows, 0, samples, 1), a), minus(pick_point(rows, 0, samples, 2), a)
    d, last = (splat(0.0), splat(0.0), splat(1.0)), splat(0.0)
    if samples.shape[1] == 4:
        d = minus(pick_point(rows, 0, samples, 3), a)
        last = dot(d, d)
    diameter = apply(transposed(dual_basis((b, c, d))), (dot(b, b), dot(c, c), last))
    radius = 0.5 * sqrt(dot(diameter, diameter))
    return emit(models, 0, samples, radius > 0.0, along(a, diameter, splat(0.5)) + (radius,))
