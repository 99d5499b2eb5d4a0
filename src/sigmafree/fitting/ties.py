"""Other poses that fit the same rows, such as a mirrored target, a reversed relief or a plane's second pose.

The search stops at one clean sample and optimises only what adds inliers, so it does not see them.
"""

import math

import numpy as np

from sigmafree.core.interfaces import Geometry, Rows, solve, squared_residuals
from sigmafree.core.loss import Loss, round_loss
from sigmafree.core.rows import at_most, copied, squares_of
from sigmafree.engine.by_address import Engine, engine, refine_at
from sigmafree.engine.polish import refined
from sigmafree.fitting.constraints import allows
from sigmafree.fitting.focals import prior_cost, settled, with_slack
from sigmafree.fitting.planes import WITNESSES, Depth
from sigmafree.fitting.search import PROBE_DRAWS, msac_scoring, polished, probe, reconsidered
from sigmafree.fitting.task import Task
from sigmafree.jit.algebra import copy, fill
from sigmafree.jit.arrays import Indices, Matrix, RandomState, Vector
from sigmafree.jit.compile import allocating, helper, stage
from sigmafree.jit.lanes import WIDTH, minimum
from sigmafree.models.relative_pose import FORGIVEN_PARALLAX, reversed_step
from sigmafree.samplers.base import draw_distinct
from sigmafree.verdict.candidate import Candidate
from sigmafree.verdict.evidence import largest_square, lead_over

DIFFERENT = math.radians(15)  # Nearer poses are one answer, with its standard errors.
BATCHES, RIVALS = 3, 4  # Of samples, and of optima to try: enough for the near-ties of generated scenes.
SAME_ROWS = 0.95  # A rival that leaves out more of the inliers explains other rows, and is no tie.
DECISIVE = 1.5  # Standard deviations. On real pairs, about half the poses that lead by less are wrong.
PRIOR_WEIGHT = 1.25  # Standard deviations for one unit of log prior; set by AUC on real pairs.


@helper
def _angle(first: Vector, second: Vector, angular: int) -> float:
    """About the larger of the angles between two rotations, and between any two directions that follow them."""
    turn = swing = 0.0
    for k in range(angular):
        square = (first[k] - second[k]) ** 2
        turn, swing = (turn + 0.5 * square, swing) if k < 9 else (turn, swing + square)
    return math.sqrt(max(turn, swing))


@stage
def _apart(first: Vector, second: Vector, angular: int) -> float:
    return _angle(first, second, angular)


@allocating
def _distant_solutions(
    geometry: Geometry, rows: Rows, model: Vector, angular: int, limit: float, random: RandomState
) -> Matrix:
    """Of the solutions of a few clean samples, the best that differ from `model` and from each other."""
    m, padded = geometry.sample_size, len(rows.weights)
    samples, models = np.empty((WIDTH, m), np.int64), np.empty((WIDTH * geometry.solutions, geometry.size))
    work, squares, kept, costs = (
        np.empty((m, (m + 1) * WIDTH)),
        np.empty(padded),
        np.empty((RIVALS, geometry.size)),
        np.empty(RIVALS),
    )
    fill(costs, 0.5 * rows.length * limit)
    count = 0
    for _ in range(BATCHES):
        for i in range(WIDTH):
            draw_distinct(samples[0, :0], 0, rows.length, random, samples[i])
        for h in range(solve(geometry.solve, rows.values, samples, geometry.constants, work, models)):
            if _angle(models[h], model, angular) < DIFFERENT:
                continue
            squared_residuals(
                geometry.squared_residuals, models[h], geometry.constants, rows.values, 0, padded // WIDTH, squares
            )
            cost, place = 0.0, min(count, RIVALS - 1)
            for i in range(rows.length):
                cost += minimum(squares[i] * rows.precisions[i], limit)
            for k in range(RIVALS):
                place = k if costs[k] > costs[place] else place
            for k in range(count):
                place = k if _angle(models[h], kept[k], angular) < DIFFERENT else place
            if cost < costs[place]:
                copy(models[h], kept[place])
                costs[place], count = cost, max(count, place + 1)
    return kept[:count]


@stage
def _optima_on(
    at: Engine,
    geometry: Geometry,
    rows: Rows,
    members: Indices,
    model: Vector,
    angular: int,
    largest: float,
    random: RandomState,
) -> Matrix:
    # A minimal solution is several times rougher than the optimum that it leads to.
    witnesses, rough, count = copied(rows, at_most(members, WITNESSES).copy()), math.sqrt(16 * largest), 0
    optima = _distant_solutions(geometry, witnesses, model, angular, rough * rough, random)
    for k in range(len(optima)):
        refine_at(at.refine, geometry, witnesses, optima[k], round_loss(rough / 4, 2 * rough), 15)
        squares, held = squares_of(geometry, optima[k], witnesses.values), 0
        for i in range(witnesses.length):
            held += squares[i] * witnesses.precisions[i] < largest
        if _angle(optima[k], model, angular) > DIFFERENT and held >= SAME_ROWS**3 * witnesses.length:
            copy(optima[k], optima[count])
            count += 1
    return optima[:count]


def _distant_optima(task: Task, best: Candidate) -> list[Vector]:
    geometry, angular = best.data.geometry, best.data.spec.angular
    if best.size <= geometry.sample_size:
        return []
    return list(
        _optima_on.run(
            engine(), geometry, best.rows, best.members, best.vector, angular, largest_square(best), task.random
        )
    )


def _is_settled(candidate: Candidate, rival: Vector) -> bool:
    """Whether it is the reverse step, which is weighed along with the focal lengths if those are estimated."""
    spec = candidate.data.spec
    weighed = spec.oriented and bool(spec.kernels.spreads)
    return weighed and _apart.run(reversed_step(rival), candidate.vector, spec.angular) < DIFFERENT


def with_foreground(task: Task, candidate: Candidate) -> Candidate:
    """A fit to the rows that alone fix some of the model, if the candidate leaves most of them out."""
    data = candidate.data
    if data.spec.foreground is None or not task.refines:
        return candidate
    near = data.spec.foreground(candidate.vector, data.rows.values, candidate.inliers)
    if len(near) <= data.geometry.sample_size or candidate.inliers[near].mean() > 0.5:
        return candidate
    scoring = msac_scoring(data, data.geometry.dim, 1.5 * candidate.core_cut)
    best = probe(task, data.subset(near), scoring, PROBE_DRAWS).vector
    return reconsidered(task, candidate, [] if best is None else [best])


def _facing_forward(task: Task, candidate: Candidate) -> Candidate:
    """A short step has less parallax than the search forgives, so its sign and its rivals are judged more strictly."""
    data = candidate.data
    if not (data.spec.slack and data.spec.angular) or data.spec.kernels.spreads:
        return candidate
    data = data._replace(geometry=with_slack(data.geometry, FORGIVEN_PARALLAX * data.frame.extent))

    def in_front(vector: Vector) -> int:
        return int(np.count_nonzero(candidate.inliers & (data.squares(vector) < math.inf)))

    if task.refines and (own := in_front(candidate.vector)) < candidate.size:
        reverse = reversed_step(candidate.vector)
        if in_front(reverse) > own and allows(data, reverse):
            return polished(task, data, reverse, candidate.noise.scale)
    return candidate._replace(data=data)


def best_of_ties(task: Task, depth: Depth) -> tuple[Candidate, Vector | None]:
    """The best pose for these inliers, and another that fits them about as well, if there is one."""
    if depth.lacking is not None:
        return depth.candidate, None
    candidate, reverse = settled(task, _facing_forward(task, depth.candidate))
    data = candidate.data
    if not data.spec.angular or reverse is not None:
        return candidate, reverse
    angular, loss = (
        data.spec.angular,
        Loss(2 * min(candidate.loss.width, candidate.core_cut), math.sqrt(largest_square(candidate))),
    )
    rivals = [(vector, 0.0) for vector in _distant_optima(task, candidate)]
    if depth.twin is not None:
        twin, log_prior = depth.twin
        rivals = [rival for rival in rivals if _apart.run(rival[0], twin, angular) > DIFFERENT]
        rivals.append((twin, PRIOR_WEIGHT * log_prior))
    leads, core = [(0.0, True, candidate.vector)], candidate.core
    for start, prior in rivals:
        vector = refined(data.geometry, data.rows._replace(precisions=candidate.rows.precisions), start, loss, 10)
        apart = all(_apart.run(vector, other, angular) > DIFFERENT for *_, other in leads)
        if apart and allows(data, vector) and not _is_settled(candidate, vector):
            squares = data.squares(vector) * candidate.rows.precisions[: data.length]
            same_rows = np.count_nonzero(squares[core] < loss.cut**2) >= SAME_ROWS * max(len(core), 1)
            own, theirs = prior_cost(data.geometry, np.array((candidate.vector, vector)))
            prior += PRIOR_WEIGHT * (theirs - own) / 2
            leads.append((lead_over(candidate, squares) + prior, bool(same_rows), vector))
    if len(leads) == 1:
        return candidate, None
    (first, fits, best), *others = sorted(leads, key=lambda each: each[0])
    tied = next((vector for lead, alike, vector in others if fits and alike and lead - first < DECISIVE), None)
    if best is candidate.vector or not task.refines:
        return candidate, best if tied is candidate.vector else tied
    candidate, reverse = settled(task, polished(task, data, best, candidate.noise.scale))
    return candidate, reverse if tied is None else tied
