"""The final test of significance, against the caller's own rows with their partners swapped."""

import math

import numpy as np

from sigmafree.core.interfaces import Rows
from sigmafree.core.rows import squares_of
from sigmafree.data.working_set import AnyData, Data, squares_in
from sigmafree.jit.algebra import copy, fill
from sigmafree.jit.arrays import IndexMatrix, Indices, Matrix, RandomState, Vector
from sigmafree.jit.compile import helper, shared_stage, stage
from sigmafree.jit.random import below
from sigmafree.verdict.significance import MIN_CONTRAST, Band, Hypotheses, hypotheses_of, most_significant_band

LOG_NFA_CUT = math.log(0.01)
MIN_SCRAMBLED, MAX_SCRAMBLED = 256, 2048


@helper
def _count_once(squares: Vector, points: Indices, closest: Indices) -> None:
    """Of the rows that share a point, keep the one that fits best."""
    fill(closest, -1)
    for i in range(len(points)):
        rival = closest[points[i]]
        if rival < 0 or squares[i] < squares[rival] or not squares[rival] < math.inf:
            closest[points[i]] = i
            loser = rival
        else:
            loser = i
        if loser >= 0:
            squares[loser] = math.inf


@stage
def _scramble(rows: Rows, second: Indices, random: RandomState) -> Matrix:
    """Matches between unrelated points: the columns marked in `second` come from another row."""
    n = rows.length
    mixed = np.empty((len(rows.values), min(max(len(rows.weights), MIN_SCRAMBLED), MAX_SCRAMBLED) if n > 1 else 0))
    for i in range(mixed.shape[1]):
        one, other = below(random, n), below(random, n - 1)
        other += other >= one
        for column in range(len(mixed)):
            mixed[column, i] = rows.values[column, other if second[column] else one]
    return mixed


@stage
def _significance(
    hypotheses: Hypotheses, squares: Vector, points: IndexMatrix, scrambled: Vector, extent: float
) -> tuple[float, float, float]:
    """`points` names each row's point on each side of a match."""
    once, names = np.empty(len(squares)), 0
    copy(squares, once)
    for side in range(len(points)):
        for i in range(len(squares)):
            names = max(names, points[side, i] + 1)
        _count_once(once, points[side], np.empty(names, np.int64))
    band = most_significant_band(hypotheses, once, extent, scrambled)
    return band.log_nfa, band.support, band.scale


@shared_stage
def scrambled(data: AnyData, random: RandomState) -> Matrix:
    """Rows that owe nothing to any model, if each row has two sides; otherwise none."""
    return _scramble(data.rows, data.facts.swapped, random) if len(data.facts.swapped) else np.empty((0, 0))


@shared_stage
def _band(data: AnyData, hypotheses: Hypotheses, squares: Vector, points: IndexMatrix, null: Vector) -> Band:
    return Band(*_significance(hypotheses, squares, points, null, data.frame.extent / data.facts.area_factor))


@shared_stage
def _null(data: AnyData, vector: Vector, unrelated: Matrix) -> Vector:
    return squares_of(data.geometry, vector, unrelated) if len(unrelated) else np.empty(0)


@shared_stage
def significance_of(data: AnyData, vector: Vector, unrelated: Matrix) -> Band:
    """Of a model, against `unrelated` rows, of which there may be none."""
    squares = squares_in(data, vector)
    return _band(data, hypotheses_of(data.geometry), squares, data.points, _null(data, vector, unrelated))


def significance_among(data: Data, vector: Vector, unrelated: Matrix, among: Indices, freedom: int) -> Band:
    """On some rows, to which it could bend by `freedom`."""
    hypotheses = Hypotheses(freedom / data.geometry.dim, 1, data.geometry.dim, freedom)
    squares, points = data.squares(vector)[among], data.points.take(among, axis=1)
    return _band(data, hypotheses, squares, points, _null(data, vector, unrelated))


def outlasts_rounding(data: Data, vector: Vector, step: float) -> bool:
    """Whether it is significant with no row nearer than half a `step`. In a crowded lattice, many fit exactly."""
    squares = np.maximum(data.squares(vector), step * step / 4)
    return _band(data, hypotheses_of(data.geometry), squares, data.points, np.empty(0)).log_nfa <= LOG_NFA_CUT


def explains_spread(data: Data, vector: Vector, unrelated: Matrix) -> bool:
    """The F test, for noise too wide to show as a band: are the rows far nearer the model than unrelated ones?"""
    geometry, own = data.geometry, data.squares(vector)
    null = squares_of(geometry, vector, unrelated)
    null, freedom = null[null < math.inf], data.length * geometry.dim - geometry.dof
    if freedom < 1 or not null.sum() > 1e-300 or not own.sum() < math.inf:
        return False
    ratio = own.sum() / freedom / (null.mean() / geometry.dim)
    return bool(
        ratio < MIN_CONTRAST**-4
        and 0.5 * freedom * math.log(ratio + 1e-300) + geometry.dof * math.log(data.length) < LOG_NFA_CUT
    )


@shared_stage
def stands_out(data: AnyData, vector: Vector, unrelated: Matrix) -> bool:
    if not significance_of(data, vector, unrelated).log_nfa <= LOG_NFA_CUT:
        return False
    if len(data.facts.sides) > 1 or data.geometry.dim == 1:
        return True
    # Points often lie on a surface, and then any curve in that surface is far nearer to them than chance.
    free_rows, solutions, _, dof = hypotheses_of(data.geometry)
    within = Hypotheses(free_rows, solutions, 1, dof)
    return _band(data, within, squares_in(data, vector), data.points, np.empty(0)).log_nfa <= LOG_NFA_CUT


def beats_chance(data: Data, vector: Vector, random: RandomState) -> bool:
    unrelated = scrambled(data, random)
    return stands_out(data, vector, unrelated) or (
        data.spec.response is not None and explains_spread(data, vector, unrelated)
    )
