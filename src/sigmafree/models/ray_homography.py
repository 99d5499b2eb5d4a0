"""A homography between rays on the curved chart, by which a wide lens's planes are found. Its residual is an angle."""

import math
from typing import Any

from sigmafree.jit.algebra import Triple, apply, matrix_at, perpendiculars
from sigmafree.jit.arrays import Matrix, Tensor, Vector
from sigmafree.jit.compile import inlined, kernel
from sigmafree.jit.lanes import packs, where
from sigmafree.models import homography
from sigmafree.models.homography import last_row_directions
from sigmafree.models.sight_lines import sighted
from sigmafree.models.viewing import PLAIN_CONSTANTS
from sigmafree.solvers.rays import CURVED, ray_at


@inlined
def _transfer(model: Vector, lanes: Any, j: int) -> tuple[Triple, Any]:
    first, second = ray_at(lanes[0, j], lanes[1, j], 1.0), ray_at(lanes[2, j], lanes[3, j], 1.0)
    return first, sighted(perpendiculars(second) + (second,), apply(matrix_at(model, 0), first))


@kernel
def squared_residuals(model: Vector, constants: Vector, rows: Matrix, start: int, stop: int, squares: Vector) -> None:
    lanes, out = packs(rows), packs(squares)
    for j in range(start, stop):
        x, y = _transfer(model, lanes, j)[1][0]
        square = x * x + y * y
        out[j] = where(square < math.inf, square, math.inf)


@kernel
def jacobian(model: Vector, constants: Vector, rows: Matrix, start: int, stop: int, out: Tensor) -> None:
    lanes, terms, last = packs(rows), packs(out), last_row_directions(model)
    for j in range(stop - start):
        ray, (residual, gradients) = _transfer(model, lanes, start + j)
        for c in range(2):
            terms[0, c, j] = residual[c]
            for k in range(8):
                entry = k if k < 6 else last[k - 6]
                terms[1 + k, c, j] = gradients[c][entry // 3] * ray[entry % 3]


_CONSTANTS = PLAIN_CONSTANTS.copy()
_CONSTANTS[CURVED] = 1.0
SPEC = homography.SPEC._replace(
    kernels=homography.KERNELS._replace(squared_residuals=squared_residuals, jacobian=jacobian),
    constants=_CONSTANTS,
)
