"""Sampson's distance and its derivatives, for fundamental and essential matrices.

A metric (a, b, c) takes a gradient g in the rows' coordinates to pixels, as (a gx, b gx + c gy). Each image has one, in
the constants; with lens distortion each row has its own, in columns 4 to 9.
"""

import math
from typing import Any

from sigmafree.core.spec import SLACK
from sigmafree.jit.algebra import Triple, along, apply, cross, dot, matrix_at, transposed, triple_at
from sigmafree.jit.arrays import Matrix, Tensor, Vector
from sigmafree.jit.compile import helper, inlined, kernel
from sigmafree.jit.lanes import Lanes, packs, splat, sqrt, stack_lanes, where
from sigmafree.solvers.rays import CURVED, FIRST_METRIC, SECOND_METRIC, ray_at


@inlined
def metric_at(constants: Vector, start: int, lanes: Any, column: int, j: int) -> Triple:
    """A row's own metric if the table has its columns, and otherwise the common one."""
    if len(lanes) > column:
        return lanes[column, j], lanes[column + 1, j], lanes[column + 2, j]
    a, b, c = triple_at(constants, start)
    return splat(a), splat(b), splat(c)


@inlined
def rays_at(lanes: Any, j: int, curved: float) -> tuple[Triple, Triple]:
    return ray_at(lanes[0, j], lanes[1, j], curved), ray_at(lanes[2, j], lanes[3, j], curved)


@inlined
def _pulled(metric: Triple, line: Triple, x: Lanes, y: Lanes, curved: float) -> tuple[Triple, Lanes]:
    """A line's squared gradient in pixels at a point on the chart; and before it, half its derivative by the line."""
    gx, gy, shrink, normal = line[0], line[1], splat(1.0), (x * 0.5, y * 0.5, splat(1.0))
    if curved:  # A step in x moves the unit ray by shrink ((1, 0, 0) - shrink x normal).
        shrink = 1.0 / (1.0 + (x * x + y * y) * 0.25)
        lean = dot(line, normal) * shrink
        gx, gy = (gx - x * lean) * shrink, (gy - y * lean) * shrink
    u, v = metric[0] * gx, metric[1] * gx + metric[2] * gy
    pull = (metric[0] * u + metric[1] * v) * shrink, metric[2] * v * shrink, splat(0.0)
    if curved:
        pull = along(pull, normal, -(x * pull[0] + y * pull[1]) * shrink)
    return pull, u * u + v * v


@inlined
def sampson_terms(M: Triple, constants: Vector, lanes: Any, j: int, curved: float) -> Any:
    """x2' M x1, its squared gradient, and the derivative that `_pulled` gives in each image."""
    x1, x2 = rays_at(lanes, j, curved)
    line, back = apply(M, x1), apply(transposed(M), x2)
    first, a = _pulled(metric_at(constants, FIRST_METRIC, lanes, 4, j), back, lanes[0, j], lanes[1, j], curved)
    second, b = _pulled(metric_at(constants, SECOND_METRIC, lanes, 7, j), line, lanes[2, j], lanes[3, j], curved)
    return dot(line, x2), a + b, first, second


@inlined
def _oriented(model: Vector, constants: Vector, lanes: Any, start: int, stop: int, out: Any, curved: float) -> None:
    F, epipole, least = matrix_at(model, 0), triple_at(model, 9), -constants[SLACK]
    for j in range(start, stop):
        x1, x2 = rays_at(lanes, j, curved)
        error, norm, _, _ = sampson_terms(F, constants, lanes, j, curved)
        out[j] = where(dot(cross(epipole, x2), apply(F, x1)) > least, error * error / norm, math.inf)


@kernel
def oriented_residuals(model: Vector, constants: Vector, rows: Matrix, start: int, stop: int, squares: Vector) -> None:
    """For F and its epipole. Matches more than `constants[SLACK]` on the wrong side of the epipole are outliers."""
    if constants[CURVED]:  # With the chart known, each loop is free of branches.
        _oriented(model, constants, packs(rows), start, stop, packs(squares), 1.0)
    else:
        _oriented(model, constants, packs(rows), start, stop, packs(squares), 0.0)


@helper
def sampson_jacobian(
    M: Triple, basis: Matrix, constants: Vector, rows: Matrix, start: int, stop: int, out: Tensor
) -> None:
    """Each line of `basis` is a direction in which M moves."""
    lanes, terms, gradient, curved = packs(rows), packs(out), stack_lanes(9), constants[CURVED]
    for j in range(stop - start):
        x1, x2 = rays_at(lanes, start + j, curved)
        error, norm, first, second = sampson_terms(M, constants, lanes, start + j, curved)
        inverse = 1.0 / sqrt(norm)
        terms[0, 0, j] = error * inverse
        bend = error * inverse * inverse * inverse
        for a in range(3):
            left, right = x2[a] * inverse - bend * second[a], bend * x2[a]
            for b in range(3):
                gradient[3 * a + b] = left * x1[b] - right * first[b]
        for k in range(len(basis)):
            slope = splat(0.0)
            for entry in range(9):
                slope += gradient[entry] * basis[k, entry]
            terms[1 + k, 0, j] = slope
