"""A model that has bent towards a second part on one side of its rows: another motion, a kerb, or a shifted baseline.

Its noise is then hardly wider than the true one, but its residuals jump at a boundary. A lens or a trend also moves
neighbours alike. It does so smoothly and everywhere, and then the fit to all the rows is the right one.
"""

import math
from functools import partial
from typing import TypeAlias

import numpy as np

from sigmafree.core.interfaces import Geometry, Rows
from sigmafree.core.loss import round_loss
from sigmafree.core.problem import Problem
from sigmafree.core.rows import at_most, copied, squares_of, typical_error
from sigmafree.core.spec import Facts
from sigmafree.data.working_set import Data
from sigmafree.engine.least_squares import minimise, workspace
from sigmafree.engine.polish import STEPS
from sigmafree.fitting.search import polished
from sigmafree.fitting.task import Task
from sigmafree.jit.algebra import fill, inner
from sigmafree.jit.arrays import Indices, Mask, Vector
from sigmafree.jit.compile import allocating, shared_stage, stage
from sigmafree.jit.sorting import select
from sigmafree.verdict.candidate import CORE_SIGMAS, AnyCandidate, Candidate
from sigmafree.verdict.jumps import CLEAR, TURNS, clearest_jump, sides_of
from sigmafree.verdict.lopsided import standardised_errors
from sigmafree.verdict.noise import SURPRISE, median_square
from sigmafree.verdict.trends import abruptness

ROWS, ROUNDS = 256, 4
MARGIN, NEAR = 1 / 16, 3 / 16  # Of the rows' width: how far the boundary is often off, and at most.
APART = 3.0  # Sigmas, midway to a part that is 6 off. A nearer one cannot be told from the first.
STEP = 3.5  # Sigmas. Where few rows share their errors, less of a step is common.

# The first part's model and noise, and the normal and offset of the boundary.
Split: TypeAlias = tuple[Vector, float, Vector, float]


@allocating
def _unweighted(rows: Rows, chosen: Indices) -> Rows:
    some = copied(rows, chosen)
    fill(some.weights[: len(chosen)], 1.0)
    return some


@allocating
def _beside(values: Vector, sides: Vector, sign: float) -> float:
    """The median over the rows that are nearest to the boundary on one side."""
    distances, count = np.empty(len(sides)), max(3, int(MARGIN * len(sides)))
    for i in range(len(sides)):
        distances[i] = sign * sides[i] if sign * sides[i] >= 0.0 else math.inf
    nearest = values[(distances <= select(distances.copy(), count - 1)).nonzero()[0]]
    return select(nearest, len(nearest) // 2)


@allocating
def _lie_apart(geometry: Geometry, some: Rows, core: Indices, sides: Vector, model: Vector) -> bool:
    """Whether the rows beyond the boundary lie one way from the core, and at once clear of its noise that way. A
    noisier side has no such direction, lopsided noise is wide along it, and a bend leaves by degrees."""
    errors, dim, left = standardised_errors(geometry, some, model), geometry.dim, sides > -NEAR
    for i in core:
        left[i] = sides[i] > 0.0
    beyond = left.nonzero()[0]
    shift, along, squares, variance = np.zeros(dim), np.zeros(some.length), 0.0, 0.0
    for k in range(dim):
        for i in beyond:
            shift[k] += errors[k, i] / len(beyond)
            squares += errors[k, i] ** 2 / len(beyond)
        for i in range(some.length):
            along[i] += shift[k] * errors[k, i]
    for i in core:
        variance += along[i] ** 2 / (len(core) - geometry.dof / dim)
    size = inner(shift, shift)
    if not (3 * size > squares and -(len(beyond) - 1) * dim * math.log1p(-size / squares) > CLEAR / 2):
        return False
    return min(_beside(along, sides, 1.0) - _beside(along, sides, -1.0), size) > STEP * math.sqrt(variance)


@stage
def _split(facts: Facts, geometry: Geometry, rows: Rows, members: Indices, bent: Vector) -> Split:
    some, model = _unweighted(rows, members), bent.copy()
    jump = clearest_jump(facts, geometry, some, model, True)
    whole = bent, 0.0, jump.normal, jump.offset
    if not jump.chi_square > CLEAR:
        return whole
    n, sigma, work, fitted = some.length, math.inf, workspace(geometry, some.length), geometry.dof / geometry.dim
    sides, held = np.empty(n), np.empty(n, np.bool_)
    sides_of(facts, some, jump.normal, jump.offset, sides)
    for i in range(n):
        held[i] = sides[i] < -MARGIN
    core = held.nonzero()[0]
    for turn in range(ROUNDS):  # The boundary is only roughly right, so the rows come to choose their own side.
        if len(core) < 2 * geometry.dof:
            return whole
        minimise(geometry, _unweighted(some, core), model, round_loss(3.0 * sigma, math.inf), STEPS, work)
        squares = squares_of(geometry, model, some.values)
        for i in range(n):
            squares[i] *= some.precisions[i]
        sigma = typical_error(squares, core) * math.sqrt(len(core) / (len(core) - fitted) / median_square(geometry.dim))
        for i in range(n):
            held[i] = squares[i] < ((CORE_SIGMAS if sides[i] < -MARGIN else APART) * sigma) ** 2
            # Far beyond it the model is only extrapolated, and a few rows there would draw it on to the rest.
            held[i] &= sides[i] < MARGIN or turn == ROUNDS - 1
        core = held.nonzero()[0]
    if 2 * len(core) <= n or not _lie_apart(geometry, some, core, sides, model):
        return whole
    by_luck = 2 * math.log(len(core) * (1 + TURNS * (facts.span - 1))) + SURPRISE * geometry.dim**2
    if clearest_jump(facts, geometry, _unweighted(some, core), model, False).chi_square > by_luck:
        return whole
    return model, sigma, jump.normal, jump.offset


@shared_stage
def second_part(best: AnyCandidate) -> Split:
    """Usually there is none, and the noise is 0."""
    data = best.data
    exact = best.noise.sigma < 100 * data.frame.resolution
    if exact or not data.facts.span or best.size <= 2 * data.geometry.dof + 2:
        return best.vector, 0.0, best.vector[:0], 0.0
    return _split(data.facts, data.geometry, data.rows, at_most(best.inliers.nonzero()[0], ROWS).copy(), best.vector)


@np.errstate(all="ignore")
def _rows_of_second(data: Data, split: Split, rows: Rows) -> Mask:
    model, sigma, normal, offset = split
    sides = normal @ rows.values[slice(*data.facts.place)] + offset
    held = squares_of(data.geometry, model, rows.values) * rows.precisions < (APART * sigma) ** 2
    return (sides > MARGIN) | ((sides > -NEAR) & ~held)


def _among_all(data: Data, split: Split, problem: Problem) -> Mask:
    table = problem.table(frame=data.frame)
    precisions = np.ones(table.shape[1])
    if problem.noise is not None:
        precisions[: problem.length] = problem.noise**-2
    return _rows_of_second(data, split, Rows(table, precisions, precisions, problem.length))


def unbent(task: Task, best: Candidate) -> Candidate | None:
    data, split = best.data, second_part(best)
    vector, sigma = split[:2]
    if not sigma:
        return None
    second = _rows_of_second(data, split, data.rows)
    if not abruptness(best, at_most(best.members, ROWS), second) > CLEAR / 2:
        return None
    # So near, the second part's rows would pass for the first one's tails.
    rows = data.rows._replace(weights=np.where(second, 0.0, data.rows.weights))
    first = polished(task, data._replace(rows=rows, foreign=partial(_among_all, data, split)), vector, sigma)
    return first if first.size < best.size and first.noise.sigma < best.noise.sigma else None
