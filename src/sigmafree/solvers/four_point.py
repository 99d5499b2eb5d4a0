"""A homography from four matches, by a change of projective basis (Hartley and Zisserman 2004, chapter 2)."""

from sigmafree.jit.algebra import Triple, apply, cofactors, dot, flat, product, times, transposed
from sigmafree.jit.arrays import IndexMatrix, Matrix, Vector
from sigmafree.jit.compile import inlined, kernel
from sigmafree.jit.lanes import bits
from sigmafree.solvers.batch import emit
from sigmafree.solvers.rays import CURVED, pick_seen


@inlined
def _triangle(rows: Matrix, first: int, samples: IndexMatrix, curved: float) -> Triple:
    a, b = pick_seen(rows, first, samples, 0, curved), pick_seen(rows, first, samples, 1, curved)
    return a, b, pick_seen(rows, first, samples, 2, curved)


@kernel
def four_point(rows: Matrix, samples: IndexMatrix, constants: Vector, work: Matrix, models: Matrix) -> int:
    """H maps the sample to positive depths."""
    curved = constants[CURVED]
    source, target = _triangle(rows, 0, samples, curved), _triangle(rows, 2, samples, curved)
    to_source, to_target = cofactors(source), cofactors(target)
    area1, area2 = dot(to_source[0], source[0]), dot(to_target[0], target[0])
    a = times(apply(to_source, pick_seen(rows, 0, samples, 3, curved)), 1.0 / area1)
    b = times(apply(to_target, pick_seen(rows, 2, samples, 3, curved)), 1.0 / area2)
    # The fourth point keeps its side of each edge unless the horizon cuts the sample, or three points are collinear.
    valid = (a[0] * b[0] > 0.0) & (a[1] * b[1] > 0.0) & (a[2] * b[2] > 0.0)
    if not bits(valid):
        return 0
    scaled = (
        times(to_source[0], b[0] / (a[0] * area1)),
        times(to_source[1], b[1] / (a[1] * area1)),
        times(to_source[2], b[2] / (a[2] * area1)),
    )
    return emit(models, 0, samples, valid, flat(product(transposed(target), scaled)))


@kernel
def three_point_affine(rows: Matrix, samples: IndexMatrix, constants: Vector, work: Matrix, models: Matrix) -> int:
    source = _triangle(rows, 0, samples, 0.0)
    inverse = cofactors(source)
    area = dot(inverse[0], source[0])
    A = product(transposed(_triangle(rows, 2, samples, 0.0)), inverse)
    zero = area * 0.0
    entries = times(A[0], 1.0 / area) + times(A[1], 1.0 / area) + (zero, zero, zero + 1.0)
    return emit(models, 0, samples, abs(area) > 0.0, entries)
