"""Lines, planes, circles and spheres through the fewest points."""

from sigmafree.jit.algebra import Triple, along, apply, cofactors, cross, dot, minus, times, transposed, unit
from sigmafree.jit.arrays import IndexMatrix, Matrix, Vector
from sigmafree.jit.compile import inlined, kernel
from sigmafree.jit.lanes import splat, sqrt, where
from sigmafree.solvers.batch import emit, pick_point

AGREE = 0.8  # The least cosine between a given normal and the model's: measured normals are rough.


@kernel
def line_through(rows: Matrix, samples: IndexMatrix, constants: Vector, work: Matrix, models: Matrix) -> int:
    a, b = pick_point(rows, 0, samples, 0), pick_point(rows, 0, samples, 1)
    direction = unit(minus(b, a))
    return emit(models, 0, samples, direction[0] < 2.0, along(a, direction, -dot(a, direction)) + direction)


@kernel
def plane_through(rows: Matrix, samples: IndexMatrix, constants: Vector, work: Matrix, models: Matrix) -> int:
    a = pick_point(rows, 0, samples, 0)
    normal = unit(cross(minus(pick_point(rows, 0, samples, 1), a), minus(pick_point(rows, 0, samples, 2), a)))
    valid = dot(normal, normal) > 0.5  # Its length overflows for remote points, and it is then 0.
    return emit(models, 0, samples, valid, normal + (-dot(normal, a),))


@kernel
def plane_from_normals(rows: Matrix, samples: IndexMatrix, constants: Vector, work: Matrix, models: Matrix) -> int:
    """Through both points, and as nearly across their mean normal as that allows."""
    a, at_a = pick_point(rows, 0, samples, 0), unit(pick_point(rows, 3, samples, 0))
    chord, at_b = unit(minus(pick_point(rows, 0, samples, 1), a)), unit(pick_point(rows, 3, samples, 1))
    mean = along(at_a, at_b, where(dot(at_a, at_b) > 0.0, 1.0, -1.0))
    normal = unit(along(mean, chord, -dot(mean, chord)))
    valid = (abs(dot(normal, at_a)) > AGREE) & (abs(dot(normal, at_b)) > AGREE)
    return emit(models, 0, samples, valid, normal + (-dot(normal, a),))


@kernel
def sphere_from_normals(rows: Matrix, samples: IndexMatrix, constants: Vector, work: Matrix, models: Matrix) -> int:
    """The centre is where the two normals come nearest each other."""
    a, at_a = pick_point(rows, 0, samples, 0), unit(pick_point(rows, 3, samples, 0))
    chord, at_b = minus(pick_point(rows, 0, samples, 1), a), unit(pick_point(rows, 3, samples, 1))
    cosine = dot(at_a, at_b)
    from_a = (dot(chord, at_a) - cosine * dot(chord, at_b)) / (1.0 - cosine * cosine)
    from_b = cosine * from_a - dot(chord, at_b)
    spoke = times(along(along(chord, at_a, from_a), at_b, from_b), splat(0.5))
    other = minus(spoke, chord)
    radius = 0.5 * (sqrt(dot(spoke, spoke)) + sqrt(dot(other, other)))
    valid = (abs(from_a) > AGREE * radius) & (abs(from_b) > AGREE * radius)
    return emit(models, 0, samples, valid, along(a, spoke, splat(1.0)) + (radius,))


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
