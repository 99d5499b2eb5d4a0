"""Copying and measuring rows."""

import math

import numpy as np

from sigmafree.core.interfaces import Geometry, Rows, squared_residuals
from sigmafree.jit.algebra import pack_count
from sigmafree.jit.arrays import Indices, Matrix, Vector
from sigmafree.jit.compile import allocating, helper, inlined, shared_stage, stage
from sigmafree.jit.lanes import WIDTH, packs
from sigmafree.jit.sorting import select


@allocating
def spare_rows(columns: int, length: int) -> Rows:
    padded = pack_count(length) * WIDTH
    return Rows(np.empty((columns, padded)), np.empty(padded), np.empty(padded), length)


@helper
def take_line(source: Vector, chosen: Indices, padding: float, target: Vector) -> None:
    for i in range(len(chosen)):
        target[i] = source[chosen[i]]
    for i in range(len(chosen), pack_count(len(chosen)) * WIDTH):
        target[i] = padding


@helper
def take(rows: Rows, chosen: Indices, spare: Rows) -> None:
    """Copy the chosen rows into `spare`, and pad them."""
    for column in range(len(rows.values)):
        take_line(rows.values[column], chosen, math.nan, spare.values[column])
    take_line(rows.weights, chosen, 0.0, spare.weights)
    take_line(rows.precisions, chosen, 1.0, spare.precisions)


@allocating
def copied(rows: Rows, chosen: Indices) -> Rows:
    some = spare_rows(len(rows.values), len(chosen))
    take(rows, chosen, some)
    return some


@stage
def _subset(rows: Rows, chosen: Indices) -> tuple[Matrix, Vector, Vector]:
    return copied(rows, chosen)[:3]


def subset(rows: Rows, chosen: Indices) -> Rows:
    return Rows(*_subset.run(rows, np.ascontiguousarray(chosen)), len(chosen))


@shared_stage
def at_most(chosen: Indices, most: int) -> Indices:
    """So many of the chosen rows or fewer, spread evenly through them."""
    return chosen[:: max(-(-len(chosen) // most), 1)]


def unweighted(rows: Rows) -> Rows:
    return rows._replace(weights=np.sign(rows.weights))


@inlined
def standardise(precisions: Vector, start: int, stop: int, squares: Vector) -> None:
    """Put some packs of squared residuals in units of a typical row's noise."""
    factors, lanes = packs(precisions), packs(squares)
    for j in range(start, stop):
        lanes[j] *= factors[j]


@stage
def _squares(address: int, model: Vector, constants: Vector, values: Matrix) -> Vector:
    squares = np.empty(values.shape[1])
    squared_residuals(address, model, constants, values, 0, values.shape[1] // WIDTH, squares)
    return squares


@shared_stage
def squares_of(geometry: Geometry, model: Vector, values: Matrix) -> Vector:
    """Each row's squared residual, the padding's included."""
    return _squares(geometry.squared_residuals, model, geometry.constants, values)


@stage
def typical_error(squares: Vector, chosen: Indices) -> float:
    """The root of the median of some squares; 0 if none is chosen."""
    some = np.empty(len(chosen))
    for i in range(len(chosen)):
        some[i] = squares[chosen[i]]
    return math.sqrt(select(some, len(some) // 2)) if len(some) else 0.0
