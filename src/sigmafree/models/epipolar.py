"""Sampson's distance and its derivatives, for fundamental and essential matrices.

A metric (a, b, c) takes a gradient g in the rows' coordinates to pixels, as (a gx, b gx + c gy). Each image has one, in
the constants after the slack; with lens distortion each row has its own, in columns 4 to 9.
"""

import math
from typing import Any

from sigmafree.core.spec import SLACK
from sigmafree.jit.algebra import Triple, apply, cross, dot, matrix_at, transposed, triple_at
from sigmafree.jit.arrays import Matrix, Tensor, Vector
from sigmafree.jit.compile import helper, inlined, kernel
from sigmafree.jit.lanes import Lanes, packs, splat, sqrt, stack_lanes, where

FIRST_METRIC, SECOND_METRIC = SLACK + 1, SLACK + 4


@inlined
def metric_at(constants: Vector, start: int, lanes: Any, column: int, j: int) -> Triple:
    """A row's own metric if the table has its columns, and otherwise the common one."""
    if len(lanes) > column:
        return lanes[column, j], lanes[column + 1, j], lanes[column + 2, j]
    a, b, c = triple_at(constants, start)
    return splat(a), splat(b), splat(c)


@inlined
def rays_at(lanes: Any, j: int) -> tuple[Triple, Triple]:
    return (lanes[0, j], lanes[1, j], splat(1.0)), (lanes[2, j], lanes[3, j], splat(1.0))


@inlined
def _pulled(metric: Triple, line: Triple) -> Triple:
    """Half the derivative, by the line, of its squared gradient in pixels."""
    u, v = metric[0] * line[0], metric[1] * line[0] + metric[2] * line[1]
    return metric[0] * u + metric[1] * v, metric[2] * v, u * u + v * v


@inlined
def sampson_terms(M: Triple, constants: Vector, lanes: Any, j: int) -> tuple[Lanes, Lanes, Triple, Triple]:
    """x2' M x1, its squared gradient, and what `_pulled` gives in each image."""
    x1, x2 = rays_at(lanes, j)
    line = apply(M, x1)
    first = _pulled(metric_at(constants, FIRST_METRIC, lanes, 4, j), apply(transposed(M), x2))
    second = _pulled(metric_at(constants, SECOND_METRIC, lanes, 7, j), line)
    return dot(line, x2), first[2] + second[2], first, second


@kernel
def oriented_residuals(model: Vector, constants: Vector, rows: Matrix, start: int, stop: int, squares: Vector) -> None:
    """For F and its epipole. Matches more than `constants[SLACK]` on the wrong side of the epipole are outliers."""
    F, epipole, lanes, out = matrix_at(model, 0), triple_at(model, 9), packs(rows), packs(squares)
    for j in range(start, stop):
        x1, x2 = rays_at(lanes, j)
        error, norm, _, _ = sampson_terms(F, constants, lanes, j)
        out[j] = where(dot(cross(epipole, x2), apply(F, x1)) > -constants[SLACK], error * error / norm, math.inf)


@helper
def sampson_jacobian(
    M: Triple, basis: Matrix, constants: Vector, rows: Matrix, start: int, stop: int, out: Tensor
) -> None:
    """Each line of `basis` is a direction in which M moves."""
    lanes, terms, gradient = packs(rows), packs(out), stack_lanes(9)
    for j in range(stop - start):
        x1, x2 = rays_at(lanes, start + j)
        error, norm, first, second = sampson_terms(M, constants, lanes, start + j)
        inverse = 1.0 / sqrt(norm)
        terms[0, 0, j] = error * inverse
        bend = error * inverse * inverse * inverse
        for a in range(3):
            left = x2[a] * inverse - bend * second[a] if a < 2 else inverse
            for b in range(3):
                gradient[3 * a + b] = left * x1[b] - bend * x2[a] * first[b] if b < 2 else left
        for k in range(len(basis)):
            slope = splat(0.0)
            for entry in range(9):
                slope += gradient[entry] * basis[k, entry]
            terms[1 + k, 0, j] = slope
