"""Other poses that fit the same rows, such as a mirrored target, a reversed relief or a plane's second pose.

The search stops at one clean sample and optimises only what adds inliers, so it does not see them.
"""

import math

import numpy as np

from sigmafree.core.interfaces import Geometry, Rows, admits, solve, squared_residuals
from sigmafree.core.loss import round_loss
from sigmafree.core.rows import at_most, copied, squares_of
from sigmafree.core.spec import with_slack
from sigmafree.data.working_set import AnyData, squares_in
from sigmafree.engine.by_address import Engine, refine_at
from sigmafree.engine.least_squares import prior_cost
from sigmafree.fitting.relief import WITNESSES
from sigmafree.jit.algebra import copy, fill
from sigmafree.jit.arrays import Indices, Mask, Matrix, RandomState, Vector
from sigmafree.jit.compile import allocating, helper, shared_stage, stage
from sigmafree.jit.lanes import WIDTH, minimum
from sigmafree.models.relative_pose import FORGIVEN_PARALLAX, reversed_step
from sigmafree.samplers.base import draw_distinct
from sigmafree.verdict.candidate import AnyCandidate, FlatCandidate, core_cut_of
from sigmafree.verdict.evidence import largest_square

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


@allocating
def _distant_optima(at: Engine, best: FlatCandidate, random: RandomState) -> Matrix:
    geometry, angular, largest = best.data.geometry, best.data.facts.angular, largest_square(best)
    if best.size <= geometry.sample_size:
        return np.empty((0, geometry.size))
    # A minimal solution is several times rougher than the optimum that it leads to.
    witnesses, rough = copied(best.rows, at_most(best.inliers.nonzero()[0], WITNESSES).copy()), math.sqrt(16 * largest)
    optima, count = _distant_solutions(geometry, witnesses, best.vector, angular, rough * rough, random), 0
    for k in range(len(optima)):
        refine_at(at.refine, geometry, witnesses, optima[k], round_loss(rough / 4, 2 * rough), 15)
        squares, held = squares_of(geometry, optima[k], witnesses.values), 0
        for i in range(witnesses.length):
            held += squares[i] * witnesses.precisions[i] < largest
        if _angle(optima[k], best.vector, angular) > DIFFERENT and held >= SAME_ROWS**3 * witnesses.length:
            copy(optima[k], optima[count])
            count += 1
    return optima[:count]


@allocating
def _lead_over(best: FlatCandidate, rival: Vector) -> tuple[float, bool]:
    """How much better it fits than a rival, in standard deviations of what noise alone would give; and whether both
    explain the same rows. With few rows the noise is itself uncertain, so the lead is read as a t."""
    squares, noise, limit = squares_in(best.data, rival), best.noise, largest_square(best)
    gain = size = core = shared = 0.0
    for i in range(len(squares)):
        own, theirs = best.squares[i], squares[i] * best.rows.precisions[i]
        step = (theirs if theirs < limit else limit) - (own if own < limit else limit)
        step *= best.data.rows.weights[i] / noise.sigma**2
        gain, size = gain + step, size + abs(step)
        if own <= core_cut_of(noise) ** 2:
            core, shared = core + 1, shared + (theirs < limit)
    lead, freedom = 0.0, noise.freedom
    if gain and freedom < math.inf:
        lead = gain / (2 * math.sqrt(size)) * math.sqrt(freedom * math.log1p(abs(gain) / freedom) / abs(gain))
    return lead, shared >= SAME_ROWS * max(core, 1.0)


@allocating
def _is_new(best: FlatCandidate, rival: Vector, known: Matrix) -> bool:
    geometry, facts = best.data.geometry, best.data.facts
    for other in known:
        if not _angle(rival, other, facts.angular) > DIFFERENT:
            return False
    if geometry.admits and not admits(geometry.admits, rival, geometry.limits):
        return False
    # With estimated focal lengths, the reverse step is weighed along with those.
    weighed = facts.oriented and len(geometry.spreads) > 0
    return not (weighed and _angle(reversed_step(rival), best.vector, facts.angular) < DIFFERENT)


@stage
def ranked_poses(at: Engine, best: FlatCandidate, twin: Vector, random: RandomState) -> tuple[Matrix, int, int]:
    """Its own pose and then its rivals; which is the best; and which fits the same rows about as well, or -1."""
    geometry, given, starts = best.data.geometry, best.data.rows, _distant_optima(at, best, random)
    rows = Rows(given.values, given.weights, best.rows.precisions, given.length)
    loss = round_loss(2 * min(best.loss.width, core_cut_of(best.noise)), math.sqrt(largest_square(best)))
    poses, leads, alike = np.empty((RIVALS + 2, geometry.size)), np.zeros(RIVALS + 2), np.empty(RIVALS + 2, np.bool_)
    copy(best.vector, poses[0])
    alike[0], count, first, second = True, 1, 0, -1
    for k in range(len(starts) + (len(twin) > 0)):
        rival, is_twin = poses[count], k == len(starts)
        copy(twin[:-1] if is_twin else starts[k], rival)
        if len(twin) and not (is_twin or _angle(rival, twin, best.data.facts.angular) > DIFFERENT):
            continue
        refine_at(at.refine, geometry, rows, rival, loss, 10)
        if _is_new(best, rival, poses[:count]):
            log_prior = (prior_cost(geometry, rival) - prior_cost(geometry, best.vector)) / 2
            leads[count], alike[count] = _lead_over(best, rival)
            leads[count] += PRIOR_WEIGHT * (log_prior + (twin[-1] if is_twin else 0.0))
            first, count = count if leads[count] < leads[first] else first, count + 1
    for k in range(count):
        if k != first and alike[first] and alike[k] and leads[k] - leads[first] < DECISIVE:
            second = k if second < 0 or leads[k] < leads[second] else second
    return poses, first, second


@shared_stage
def are_left_out(best: AnyCandidate, rows: Indices) -> bool:
    """Whether it leaves most of these rows, and they are enough to fit."""
    return len(rows) > best.data.geometry.sample_size and 2 * len(best.inliers[rows].nonzero()[0]) <= len(rows)


@shared_stage
def strict_geometry(data: AnyData) -> Geometry:
    """A short step has less parallax than the search forgives, so its sign and its rivals are judged more strictly."""
    if not (data.facts.slack and data.facts.angular) or len(data.geometry.spreads):
        return data.geometry
    return with_slack(data.geometry, FORGIVEN_PARALLAX * data.frame.extent)


@stage
def faces_backward(geometry: Geometry, values: Matrix, pose: Vector, inliers: Mask) -> bool:
    """Whether the reverse step puts more of the inliers in front of the cameras."""
    own, reverse, gain = squares_of(geometry, pose, values), squares_of(geometry, reversed_step(pose), values), 0
    for i in range(len(inliers)):
        gain += inliers[i] * (int(reverse[i] < math.inf) - int(own[i] < math.inf))
    return gain > 0
