"""The kernels of a circle in 3D. The vector is a cylinder's: the centre, the unit normal, the radius.

A residual has two components: outwards in the circle's plane, and along its normal.
"""

from sigmafree.core.spec import Kernels, Solver
from sigmafree.jit.algebra import along, apply, cross, dot, minus, put, transposed, triple_at, unit
from sigmafree.jit.arrays import IndexMatrix, Matrix, Tensor, Vector
from sigmafree.jit.compile import kernel
from sigmafree.jit.lanes import packs, splat, sqrt
from sigmafree.models.line import about_axis, axes_of, move_axis
from sigmafree.solvers.batch import LARGEST_MODEL, emit, pick_point
from sigmafree.solvers.shapes import dual_basis


@kernel
def through_three(rows: Matrix, samples: IndexMatrix, constants: Vector, work: Matrix, models: Matrix) -> int:
    a = pick_point(rows, 0, samples, 0)
    b, c = minus(pick_point(rows, 0, samples, 1), a), minus(pick_point(rows, 0, samples, 2), a)
    normal = unit(cross(b, c))
    diameter = apply(transposed(dual_basis((b, c, normal))), (dot(b, b), dot(c, c), splat(0.0)))
    radius = 0.5 * sqrt(dot(diameter, diameter))
    return emit(models, 0, samples, radius > 0.0, along(a, diameter, splat(0.5)) + normal + (radius,))


@kernel
def squared_residuals(model: Vector, constants: Vector, rows: Matrix, start: int, stop: int, squares: Vector) -> None:
    axes, lanes, out = axes_of(model), packs(rows), packs(squares)
    for j in range(start, stop):
        u, v, height = about_axis(model, axes, lanes, j)
        outwards = sqrt(u * u + v * v) - model[6]
        out[j] = outwards * outwards + height * height


@kernel
def jacobian(model: Vector, constants: Vector, rows: Matrix, start: int, stop: int, out: Tensor) -> None:
    """The directions are an axis's four, the radius, and a shift along the normal."""
    axes, lanes, terms, zero = axes_of(model), packs(rows), packs(out), splat(0.0)
    for j in range(stop - start):
        local = about_axis(model, axes, lanes, start + j)
        distance = sqrt(local[0] * local[0] + local[1] * local[1] + 1e-300)
        terms[0, 0, j], terms[5, 0, j], terms[6, 0, j] = distance - model[6], zero - 1.0, zero
        terms[0, 1, j], terms[5, 1, j], terms[6, 1, j] = local[2], zero, zero - 1.0
        for c in range(2):
            inward = -local[c] / distance
            terms[1 + 2 * c, 0, j], terms[2 + 2 * c, 0, j] = inward, inward * local[2]
            terms[1 + 2 * c, 1, j], terms[2 + 2 * c, 1, j] = zero, local[c]


@kernel
def retract(model: Vector, constants: Vector, delta: Vector, moved: Vector) -> None:
    move_axis(model, delta, moved)
    put(moved, 0, along(triple_at(moved, 0), triple_at(model, 3), delta[5]))
    moved[6] = min(abs(model[6] + delta[4]), LARGEST_MODEL)


KERNELS = Kernels(Solver(through_three, 3), squared_residuals, jacobian, retract, size=7, dim=2, dof=6)
