"""Cones and tori: from points with normals in closed form, and from points alone by descent.

A solution is a point of the axis and its direction; then a cone's radius there and its angle, or a torus's radii.
"""

import math

import numpy as np

from sigmafree.jit.algebra import (
    Triple,
    along,
    apply,
    copy,
    cross,
    dot,
    fill,
    minus,
    put,
    times,
    transposed,
    triple_at,
    unit,
)
from sigmafree.jit.arrays import IndexMatrix, Indices, Matrix, Vector
from sigmafree.jit.compile import allocating, helper, inlined, kernel, stage
from sigmafree.jit.lanes import Lanes, splat, sqrt, stack_lanes
from sigmafree.solvers.batch import LARGEST_MODEL, emit, pick_point
from sigmafree.solvers.descent import Function, solve_from
from sigmafree.solvers.elimination import null_space
from sigmafree.solvers.shapes import dual_basis


@inlined
def in_profile(origin: Triple, direction: Triple, point: Triple) -> tuple[Lanes, Lanes]:
    """A point's distance from an axis, and its height along it."""
    spoke = minus(point, origin)
    across = cross(spoke, direction)
    return sqrt(dot(across, across)), dot(spoke, direction)


@helper
def tidy_cone(model: Vector) -> None:
    """The same cone with a unit direction along which it opens, and an angle under a right one."""
    angle = math.atan(math.tan(model[7]))
    put(model, 3, times(unit(triple_at(model, 3)), math.copysign(1.0, angle)))
    model[7] = abs(angle)


@kernel
def cone_from_normals(rows: Matrix, samples: IndexMatrix, constants: Vector, work: Matrix, models: Matrix) -> int:
    """Three tangent planes meet at the apex, and unit steps from it to the points end on a circle about the axis."""
    a, b, c = pick_point(rows, 0, samples, 0), pick_point(rows, 0, samples, 1), pick_point(rows, 0, samples, 2)
    normals = pick_point(rows, 3, samples, 0), pick_point(rows, 3, samples, 1), pick_point(rows, 3, samples, 2)
    apex = apply(transposed(dual_basis(normals)), (dot(normals[0], a), dot(normals[1], b), dot(normals[2], c)))
    steps = unit(minus(a, apex)), unit(minus(b, apex)), unit(minus(c, apex))
    direction = unit(apply(transposed(dual_basis(steps)), (splat(1.0), splat(1.0), splat(1.0))))
    radius, height = in_profile(apex, direction, a)
    found = emit(models, 0, samples, height > 0.0, along(apex, direction, height) + direction + (radius, height))
    for k in range(found):
        models[k, 7] = math.atan2(models[k, 6], models[k, 7])
    return found


@helper
def _torus_about(origin: Triple, direction: Triple, rows: Matrix, samples: IndexMatrix) -> tuple[Lanes, Lanes, Lanes]:
    """The tube's centre, where the normals meet in the plane of the profile, and its radius."""
    uu = uv = vv = ub = vb = radius = splat(0.0)
    for i in range(4):
        point, normal = pick_point(rows, 0, samples, i), unit(pick_point(rows, 3, samples, i))
        distance, height = in_profile(origin, direction, point)
        u = dot(normal, direction)
        v = (height * u - dot(normal, minus(point, origin))) / distance
        level = u * distance + v * height
        uu, uv, vv, ub, vb = uu + u * u, uv + u * v, vv + v * v, ub + u * level, vb + v * level
    inverse = 1.0 / (uu * vv - uv * uv)
    major, lift = (vv * ub - uv * vb) * inverse, (uu * vb - uv * ub) * inverse
    for i in range(4):
        distance, height = in_profile(origin, direction, pick_point(rows, 0, samples, i))
        radius += sqrt((distance - major) * (distance - major) + (height - lift) * (height - lift))
    return lift, major, 0.25 * radius


@kernel
def torus_from_normals(rows: Matrix, samples: IndexMatrix, constants: Vector, work: Matrix, models: Matrix) -> int:
    """Every normal meets the axis. That is linear in its Plücker coordinates, and two lines meet four others."""
    system, found = stack_lanes(6, 6), 0
    for i in range(4):
        normal = pick_point(rows, 3, samples, i)
        put(system[i], 0, cross(pick_point(rows, 0, samples, i), normal) + normal)
    null_space(system, 4)
    d, m, e, n = triple_at(system[4], 0), triple_at(system[4], 3), triple_at(system[5], 0), triple_at(system[5], 3)
    a, b, c = dot(e, n), dot(d, n) + dot(e, m), dot(d, m)
    for sign in (1.0, -1.0):
        share = (sign * sqrt(b * b - 4.0 * a * c) - b) / (2.0 * a)
        line = along(d, e, share)
        origin, direction = times(cross(line, along(m, n, share)), 1.0 / dot(line, line)), unit(line)
        lift, major, minor = _torus_about(origin, direction, rows, samples)
        found = emit(models, found, samples, major > 0.0, along(origin, direction, lift) + direction + (major, minor))
    return found


@inlined
def _point(rows: Matrix, row: int) -> Triple:
    return rows[0, row], rows[1, row], rows[2, row]


@helper
def _start(rows: Matrix, sample: Indices, lengthwise: bool, start: Vector) -> None:
    """A rough axis through the sample's middle: along its longest chord, or across its largest triangle."""
    middle = chord = normal = (0.0, 0.0, 0.0)
    for i in sample:
        middle = along(middle, _point(rows, i), 1.0 / len(sample))
        for j in sample:
            gap = minus(_point(rows, i), _point(rows, j))
            chord = gap if dot(gap, gap) > dot(chord, chord) else chord
    for i in sample:
        across = cross(chord, minus(_point(rows, i), middle))
        normal = across if dot(across, across) > dot(normal, normal) else normal
    direction, radius = unit(chord if lengthwise else normal), 0.0
    for i in sample:
        radius += in_profile(middle, direction, _point(rows, i))[0] / len(sample)
    put(start, 0, middle + direction + (radius, 0.3 * radius))


@allocating
def _descended(rows: Matrix, samples: IndexMatrix, constants: Vector, cone: bool, models: Matrix) -> int:
    starts, limits = np.empty((len(samples), 8)), np.empty((3, 8))
    fill(limits[0], -LARGEST_MODEL)
    fill(limits[1], LARGEST_MODEL)
    fill(limits[2], 1.0)
    for b in range(len(samples)):
        _start(rows, samples[b], cone and b % 2 == 0, starts[b])
    found = solve_from(Function(int(constants[0]), 0.0, limits[0], limits[1], limits[2]), starts, rows, 3, samples)
    for b in range(len(found)):
        copy(found[b], models[b])
    return len(found)


@stage
def cone_through(rows: Matrix, samples: IndexMatrix, constants: Vector, work: Matrix, models: Matrix) -> int:
    found = _descended(rows, samples, constants, True, models)
    for b in range(found):
        tidy_cone(models[b])
    return found


@stage
def torus_through(rows: Matrix, samples: IndexMatrix, constants: Vector, work: Matrix, models: Matrix) -> int:
    found = _descended(rows, samples, constants, False, models)
    for b in range(found):
        put(models[b], 3, unit(triple_at(models[b], 3)) + (abs(models[b, 6]), abs(models[b, 7])))
    return found
