"""Plane and parallax: the epipole from a homography and two matches off its plane (Chum, Werner and Matas 2005)."""

from sigmafree.jit.algebra import apply, cross, crossed, dot, flat, matrix_at, unit
from sigmafree.jit.arrays import IndexMatrix, Matrix, Vector
from sigmafree.jit.compile import kernel
from sigmafree.solvers.batch import emit
from sigmafree.solvers.rays import CURVED, pick_seen


@kernel
def epipole_from_parallax(rows: Matrix, samples: IndexMatrix, constants: Vector, work: Matrix, models: Matrix) -> int:
    """F = [e2]x H and e2, for the H that ends `constants`. Its orientation follows from that of H."""
    H, curved = matrix_at(constants, len(constants) - 9), constants[CURVED]
    a1, a2 = apply(H, pick_seen(rows, 0, samples, 0, curved)), pick_seen(rows, 2, samples, 0, curved)
    b1, b2 = apply(H, pick_seen(rows, 0, samples, 1, curved)), pick_seen(rows, 2, samples, 1, curved)
    epipole = unit(cross(cross(a1, a2), cross(b1, b2)))
    valid = (dot(cross(epipole, a1), cross(epipole, a2)) > 0.0) & (dot(cross(epipole, b1), cross(epipole, b2)) > 0.0)
    return emit(models, 0, samples, valid, flat(crossed(epipole, H)) + epipole)
