"""The final test of significance, against the caller's own rows with their partners swapped."""

import math
from typing import TYPE_CHECKING

import numpy as np

from sigmafree.engine.interfaces import Geometry, Rows
from sigmafree.jit.algebra import copy, fill
from sigmafree.jit.arrays import IndexMatrix, Indices, Matrix, RandomState, Vector
from sigmafree.jit.compile import helper, stage
from sigmafree.jit.random import below
from sigmafree.models.problem import NO_VALUES, measure_all
from sigmafree.verdict.significance import most_significant_band

if TYPE_CHECKING:
    from sigmafree.fitting.run import Run

LOG_NFA_CUT = math.log(0.01)
LEAST_SCRAMBLED, MOST_SCRAMBLED = 256, 2048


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
def scramble(rows: Rows, second: Indices, random: RandomState) -> Matrix:
    """Matches between unrelated points: the columns marked in `second` come from another row."""
    n = rows.length
    mixed = np.empty((len(rows.values), min(max(len(rows.weights), LEAST_SCRAMBLED), MOST_SCRAMBLED) if n > 1 else 0))
    for i in range(mixed.shape[1]):
        one, other = below(random, n), below(random, n - 1)
        other += other >= one
        for column in range(len(mixed)):
            mixed[column, i] = rows.values[column, other if second[column] else one]
    return mixed


@stage
def significance(geometry: Geometry, squares: Vector, points: IndexMatrix, scrambled: Vector, extent: float) -> float:
    """The logarithm of the number of false alarms. `points` names each row's point on each side of a match."""
    once, names = np.empty(len(squares)), 0
    copy(squares, once)
    for side in range(len(points)):
        for i in range(len(squares)):
            names = max(names, points[side, i] + 1)
        _count_once(once, points[side], np.empty(names, np.int64))
    return most_significant_band(geometry, once, extent, scrambled, False).log_nfa


def log_false_alarms(
    run: "Run",
    among: Indices | None = None,
    slack: int = 0,
    unrelated: Matrix | None = None,
    vector: Vector | None = None,
) -> float:
    """Of `vector`, or the run's answer: on all rows, or `among` some, any `slack` of which it could fit freely.

    `unrelated` are rows that owe nothing to the model. For matches they default to scrambled ones.
    """
    vector = run.answer if vector is None else vector
    geometry, squares, points, second = run.geometry, run.squares(vector), run.points, run.problem.second
    if unrelated is None and second is not None:
        unrelated = scramble.run(run.rows, second, run.random)
    null = NO_VALUES if unrelated is None else measure_all.run(geometry.measure, vector, geometry.constants, unrelated)
    if among is not None:
        geometry = geometry._replace(sample_size=slack, dof=slack, solutions=1)
        squares, points = squares[among], points.take(among, axis=1)
    return significance.run(geometry, squares, points, null, run.extent / run.problem.folds)


def beats_chance(run: "Run") -> bool:
    return log_false_alarms(run) <= LOG_NFA_CUT
