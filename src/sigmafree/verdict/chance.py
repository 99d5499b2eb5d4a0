"""The final test of significance, against the caller's own rows with their partners swapped."""

import math

import numpy as np

from sigmafree.core.interfaces import Rows
from sigmafree.core.rows import squares_of
from sigmafree.core.spec import NO_VALUES
from sigmafree.data.working_set import Data
from sigmafree.jit.algebra import copy, fill
from sigmafree.jit.arrays import IndexMatrix, Indices, Matrix, RandomState, Vector
from sigmafree.jit.compile import helper, stage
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


def scrambled(data: Data, random: RandomState) -> Matrix | None:
    """Rows that owe nothing to any model, if each row has two sides."""
    second = data.spec.second if data.spec.response is None else data.spec.response
    return None if second is None else _scramble.run(data.rows, second, random)


def significance(
    data: Data,
    vector: Vector,
    unrelated: Matrix | None,
    among: Indices | None = None,
    freedom: int = 0,
    on_surface: bool = False,
) -> Band:
    """Of a model, against `unrelated` rows: on all rows, or `among` some, to which it could bend by `freedom`."""
    geometry, squares, points = data.geometry, data.squares(vector), data.points
    null = NO_VALUES if unrelated is None else squares_of(geometry, vector, unrelated)
    hypotheses = hypotheses_of(geometry)
    if among is not None:
        hypotheses = Hypotheses(freedom / geometry.dim, 1, geometry.dim, freedom)
        squares, points = squares[among], points.take(among, axis=1)
    elif on_surface:
        hypotheses = hypotheses._replace(dim=1)
    return Band(*_significance.run(hypotheses, squares, points, null, data.frame.extent / data.spec.area_factor))


def explains_spread(data: Data, vector: Vector, unrelated: Matrix) -> bool:
    """The F test, for noise too wide to show as a band: are the rows far nearer the model than unrelated ones?"""
    geometry, own = data.geometry, data.squares(vector)
    null = squares_of(geometry, vector, unrelated)
    null, freedom = null[null < math.inf], data.length * geometry.dim - geometry.dof
    if freedom < 1 or not null.any() or not own.sum() < math.inf:
        return False
    ratio = own.sum() / freedom / (null.mean() / geometry.dim)
    return bool(
        ratio < MIN_CONTRAST**-4
        and 0.5 * freedom * math.log(ratio + 1e-300) + geometry.dof * math.log(data.length) < LOG_NFA_CUT
    )


def beats_chance(data: Data, vector: Vector, random: RandomState) -> bool:
    unrelated = scrambled(data, random)
    if significance(data, vector, unrelated).log_nfa <= LOG_NFA_CUT:
        # Points often lie on a surface, and then any curve in that surface is far nearer to them than chance.
        curve = unrelated is None and data.geometry.dim > 1 and len(data.spec.sides) == 1
        return not curve or significance(data, vector, None, on_surface=True).log_nfa <= LOG_NFA_CUT
    return data.spec.response is not None and unrelated is not None and explains_spread(data, vector, unrelated)
