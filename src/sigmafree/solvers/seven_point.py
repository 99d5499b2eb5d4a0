"""A fundamental matrix from seven or eight matches (Hartley and Zisserman 2004, chapter 11).

A solution is F and its epipole in image 2, signed so that (e2 x x2) . F x1 > 0 on the sample: the oriented
constraint of Chum, Werner and Matas 2004.
"""

from typing import Any

from sigmafree.jit.algebra import (
    Triple,
    along,
    apply,
    cofactors,
    cross,
    dot,
    flat,
    matrix_at,
    null_vector,
    put,
    times,
    transposed,
    triple_at,
)
from sigmafree.jit.arrays import IndexMatrix, Matrix, Vector
from sigmafree.jit.compile import helper, inlined, kernel
from sigmafree.jit.lanes import stack_lanes, where
from sigmafree.solvers.batch import emit
from sigmafree.solvers.elimination import null_space
from sigmafree.solvers.polynomial import real_roots
from sigmafree.solvers.rays import pick_matches


@helper
def epipolar_basis(rows: Matrix, samples: IndexMatrix, constants: Vector, rays: Any, vectors: Any) -> Any:
    """As `pick_matches`, and leave a basis of the matrices that fit the sample in the last rows of `vectors`."""
    log_zooms = pick_matches(rows, samples, constants, rays)
    for i in range(samples.shape[1]):
        x1 = triple_at(rays[i], 0)
        put(vectors[i], 0, times(x1, rays[i, 3]) + times(x1, rays[i, 4]) + times(x1, rays[i, 5]))
    null_space(vectors, samples.shape[1])
    return log_zooms


@inlined
def inner(A: Triple, B: Triple) -> Any:
    return dot(A[0], B[0]) + dot(A[1], B[1]) + dot(A[2], B[2])


@inlined
def nearest_singular(F: Triple) -> Triple:
    """F less its part along its weakest direction."""
    weakest = null_vector(F)
    excess = apply(F, weakest)
    return along(F[0], weakest, -excess[0]), along(F[1], weakest, -excess[1]), along(F[2], weakest, -excess[2])


@helper
def _emit_oriented(models: Matrix, found: int, samples: IndexMatrix, rays: Any, F: Triple) -> int:
    epipole = null_vector(transposed(F))
    ahead = behind = epipole[0] < 2.0
    for i in range(samples.shape[1]):
        side = dot(cross(epipole, triple_at(rays[i], 3)), apply(F, triple_at(rays[i], 0)))
        ahead &= side > 0.0
        behind &= side < 0.0
    return emit(models, found, samples, ahead | behind, flat(F) + times(epipole, where(ahead, 1.0, -1.0)))


@kernel
def seven_point(rows: Matrix, samples: IndexMatrix, constants: Vector, work: Matrix, models: Matrix) -> int:
    rays, vectors, cubic, roots = stack_lanes(8, 6), stack_lanes(9, 9), stack_lanes(4), stack_lanes(3)
    epipolar_basis(rows, samples, constants, rays, vectors)
    A, B = matrix_at(vectors[7], 0), matrix_at(vectors[8], 0)
    of_A, of_B = cofactors(A), cofactors(B)
    cubic[0], cubic[1], cubic[2], cubic[3] = dot(of_A[0], A[0]), inner(of_A, B), inner(of_B, A), dot(of_B[0], B[0])
    found = 0
    for r in range(real_roots(cubic, roots)):
        F = along(A[0], B[0], roots[r]), along(A[1], B[1], roots[r]), along(A[2], B[2], roots[r])
        found = _emit_oriented(models, found, samples, rays, F)
    return found


@kernel
def eight_point(rows: Matrix, samples: IndexMatrix, constants: Vector, work: Matrix, models: Matrix) -> int:
    rays, vectors = stack_lanes(8, 6), stack_lanes(9, 9)
    epipolar_basis(rows, samples, constants, rays, vectors)
    return _emit_oriented(models, 0, samples, rays, nearest_singular(matrix_at(vectors[8], 0)))
