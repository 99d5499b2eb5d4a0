"""Residuals that jump at a straight boundary among the rows' places: the score test for a change point (Andrews 1993).

A fit that tilts through a step takes up most of it. So each boundary is credited with what a step there would add to
the model's own directions.
"""

import math
from typing import NamedTuple

import numpy as np

from sigmafree.core.interfaces import Geometry, Rows
from sigmafree.core.loss import LEAST_SQUARES
from sigmafree.core.spec import Facts
from sigmafree.jit.algebra import fill, inner, pack_count
from sigmafree.jit.arrays import Matrix, Vector
from sigmafree.jit.compile import allocating, helper
from sigmafree.jit.eigen import diagonalise
from sigmafree.jit.lanes import WIDTH, maximum, minimum, packs
from sigmafree.verdict.covariance import linearised

TURNS, BOUNDARIES = 16, 512  # Directions in a plane of places, and the boundaries that are tried along them all.
CLEAR = 20.0  # Chi-squared. White noise has so clear a jump somewhere in about 1% of images.


class Jump(NamedTuple):
    chi_square: float
    normal: Vector  # Its product with a place, plus the offset, is in widths of the rows, and positive on the side
    offset: float  # with fewer of them.


@allocating
def _fan(normal: Vector, axis: Vector, step: float) -> Matrix:
    """Directions that turn from the normal towards and away from an axis; none, if that is nearly the normal."""
    length = math.sqrt(inner(normal, normal))
    cosine = inner(normal, axis) / length
    directions = np.empty((TURNS if abs(cosine) < 0.75 else 0, len(normal)))
    for turn in range(len(directions)):
        angle = (turn - TURNS // 2) * step
        across = math.sin(angle) / math.sqrt(1 - cosine * cosine)
        for k in range(len(normal)):
            directions[turn, k] = (math.cos(angle) - across * cosine) * normal[k] / length + across * axis[k]
    return directions


@allocating
def _axes_of(facts: Facts, rows: Rows) -> Matrix:
    """Those along which a boundary may lie. Across a shape, a row's place would only be its residual."""
    places = rows.values[facts.place[0] : facts.place[1]]
    moments = np.zeros((len(places), len(places)))
    for a in range(len(places) if facts.span < len(places) else 0):
        for b in range(len(places)):
            first, second = places[a, : rows.length], places[b, : rows.length]
            moments[a, b] = inner(first, second) - first.sum() * second.sum() / rows.length
    return diagonalise(moments)[-facts.span :]


@allocating
def _whitened(geometry: Geometry, rows: Rows, model: Vector) -> tuple[Matrix, float]:
    """A line for each row: for each component, an orthonormal basis of the model's directions and the residual that
    they leave; and then 1. Also the sum of those residuals' squares."""
    terms, n, dim, free = linearised(geometry, rows, model, LEAST_SQUARES)[0], rows.length, geometry.dim, geometry.free
    lines, spread = np.empty((len(free) + 1, dim * n)), 0.0
    table = np.zeros((n, pack_count(dim * len(lines) + 1) * WIDTH))
    for j, line in enumerate(lines):
        for k in range(dim):
            for i in range(n):
                line[k * n + i] = terms[1 + free[j] if j < len(free) else 0, k, i] * math.sqrt(rows.precisions[i])
        size = inner(line, line)
        for other in lines[:j]:
            share = inner(line, other)
            for i in range(len(line)):
                line[i] -= share * other[i]
        spread = inner(line, line)
        factor = 1.0 if j == len(free) else 1.0 / math.sqrt(spread) if spread > 1e-12 * size else 0.0
        for k in range(dim):
            for i in range(n):
                line[k * n + i] *= factor
                table[i, k * len(lines) + j], table[i, dim * len(lines)] = line[k * n + i], 1.0
    return table, spread


@helper
def _gain(sums: Vector, dim: int, dof: int) -> float:
    """What a step on some rows takes from the squares, from the sum of their lines."""
    gain, count = 0.0, sums[dim * (dof + 1)]
    for k in range(dim):
        own = sums[k * (dof + 1) : (k + 1) * (dof + 1)]
        gain += own[dof] ** 2 / maximum(count - inner(own[:dof], own[:dof]), 1e-3)
    return gain


@allocating
def _clearest_along(
    facts: Facts, geometry: Geometry, rows: Rows, table: Matrix, directions: Matrix
) -> tuple[float, Vector, float]:
    """The most that a step gains, and its boundary."""
    n, dim, dof, strips = rows.length, geometry.dim, len(geometry.free), BOUNDARIES // len(directions)
    sums, along = np.empty((strips, table.shape[1])), np.empty(n)
    lines, totals, most, chosen, rate, offset = packs(table), packs(sums), 0.0, 0, 0.0, 0.0
    for turn, direction in enumerate(directions):
        sides_of(facts, rows, direction, 0.0, along)
        low, high = math.inf, -math.inf
        for i in range(n):
            low, high = minimum(along[i], low), maximum(along[i], high)
        if not low + 1e-9 < high < math.inf:
            continue
        fill(sums.reshape(-1), 0.0)
        for i in range(n):
            strip = min(int((along[i] - low) * (strips / (high - low))), strips - 1)
            for j in range(lines.shape[1]):
                totals[strip, j] += lines[i, j]
        for strip in range(1, strips):
            before, is_filled = sums[strip - 1, dim * (dof + 1)], sums[strip, dim * (dof + 1)] > 0.0
            gain = _gain(sums[strip - 1], dim, dof) if is_filled and 2 < before < n - 2 else 0.0
            if gain > most:
                sign = 1.0 if 2 * before > n else -1.0
                most, chosen, rate = gain, turn, sign / (high - low)
                offset = -sign * (low / (high - low) + strip / strips)
            for j in range(lines.shape[1]):
                totals[strip, j] += totals[strip - 1, j]
    normal = np.empty(directions.shape[1])
    for k in range(len(normal)):
        normal[k] = rate * directions[chosen, k]
    return most, normal, offset


@allocating
def clearest_jump(facts: Facts, geometry: Geometry, rows: Rows, model: Vector, sharpen: bool) -> Jump:
    """The boundary turns towards each axis in turn. With `sharpen`, a clear one does so again, in finer steps."""
    (table, spread), axes = _whitened(geometry, rows, model), _axes_of(facts, rows)
    freedom, step = (rows.length - 1) * geometry.dim - len(geometry.free), math.pi / TURNS
    gain, normal, offset = 0.0, axes[0].copy(), 0.0
    if not 1 < facts.span <= 3:  # Among many features, it lies along one.
        gain, normal, offset = _clearest_along(facts, geometry, rows, table, axes)
    for k in range(1, 2 * facts.span if 1 < facts.span <= 3 else 0):
        fine = k >= facts.span
        if fine and not (sharpen and gain > -spread * math.expm1(-CLEAR / freedom)):
            break
        directions = _fan(normal, axes[k % facts.span], 2 * step / TURNS if fine else step)
        if len(directions):
            found = _clearest_along(facts, geometry, rows, table, directions)
            gain, normal, offset = found if found[0] > gain else (gain, normal, offset)
    return Jump(freedom * math.log(spread / maximum(spread - gain, 1e-300)), normal, offset)


@helper
def sides_of(facts: Facts, rows: Rows, normal: Vector, offset: float, sides: Vector) -> None:
    fill(sides, offset)
    for k in range(len(normal)):
        line = rows.values[facts.place[0] + k]
        for i in range(len(sides)):
            sides[i] += normal[k] * line[i]
