"""The search loop: draw, solve, reject early, optimise, score, and stop when more draws are unlikely to help."""

import math
from typing import NamedTuple

import numpy as np

from sigmafree.core.interfaces import (
    Drawing,
    Evaluation,
    Geometry,
    Rows,
    Scoring,
    admits,
    chance,
    draw,
    score_of,
    solve,
)
from sigmafree.core.loss import LOSS_CUT, LOSS_WIDTH, round_loss
from sigmafree.core.progress import PlainProgress, Progress
from sigmafree.core.stopping import clean_chance, draws_needed
from sigmafree.engine.least_squares import minimise
from sigmafree.engine.preemption import adds_inliers, preemptive_score
from sigmafree.engine.subsets import Room, gather_near, room_for, select_near
from sigmafree.engine.width import adapt_width
from sigmafree.jit.algebra import copy, pack_count
from sigmafree.jit.arrays import Matrix, RandomState, Vector
from sigmafree.jit.compile import helper, stage
from sigmafree.jit.lanes import WIDTH, maximum
from sigmafree.verdict.significance import Band, hypotheses_of, most_significant_band

SAMPLE_WORK, OPTIMISATION_WORK = 200, 20_000  # In rows measured.
CONTENDER = 0.9  # A hypothesis is optimised if it earns this share of the best preemptive score so far.
RISE = 1.002
# Local optimisation is short and on few rows: many rough tries find better optima than a few exact ones.
ROUNDS, STEPS, ROWS_PER_FREEDOM = 4, 4, 14
ALL_NOISE = 1.6  # Times the score's cut, which lies near two sigmas. Rows between the two make rough, clean samples.
THIN = 0.03  # Of the extent.
SHORT = 64  # Samples. Optimising a dear model costs about as many as it would save from so short a search.
CLEARLY_SIGNIFICANT = -10.0  # The log NFA under which a model's inliers show how well the sampler is guided.


class Budget(NamedTuple):
    iterations: int
    confidence: float
    preempt: bool  # Without it every hypothesis is scored in full.
    optimise: bool
    batch: int = WIDTH  # These two are the solver's.
    reliability: float = 1.0
    frugal: bool = False  # For a model whose every call is dear.


class Scratch(NamedTuple):
    squares: Vector
    sorting: Matrix
    before: Vector
    room: Room


@helper
def _optimise(
    geometry: Geometry, rows: Rows, scoring: Scoring, width: float, model: Vector, rival: float, scratch: Scratch
) -> Evaluation:
    """Refit `model` while its score rises, on a loss that narrows to its noise. Keeps `scratch.squares` current."""
    squares, room, reach = scratch.squares, scratch.room, scoring.reach * width
    found = score_of(geometry, rows, scoring, width, squares, scratch.sorting)
    steps = 1 if geometry.refit else STEPS  # A refit is exact for its weights.
    for _ in range(ROUNDS):
        last = found
        scale = last.scale if last.value > -math.inf else 0.3 * reach
        loss = round_loss(LOSS_WIDTH * scale, LOSS_CUT * scale)
        copy(model, scratch.before)
        near = Rows(
            room.rows.values, room.rows.weights, room.rows.precisions, gather_near(rows, squares, loss.cut, room)
        )
        minimise(geometry, near, model, loss, steps, room.work)
        preemptive_score(geometry, rows, model, reach, 0.0, squares)
        found = score_of(geometry, rows, scoring, width, squares, scratch.sorting)
        if found.value < last.value:
            copy(scratch.before, model)
            preemptive_score(geometry, rows, model, reach, 0.0, squares)
            return last
        # Gains shrink from one round to the next: stop if three times the last would neither win nor matter.
        if found.value + 3.0 * (found.value - last.value) < maximum(rival, found.value * 1.02):
            break
    return found


@helper
def _band(geometry: Geometry, rows: Rows, scoring: Scoring, squares: Vector) -> Band:
    return most_significant_band(hypotheses_of(geometry), squares[: rows.length], scoring.extent, squares[:0])


@helper
def _adopt(
    geometry: Geometry,
    rows: Rows,
    scoring: Scoring,
    drawing: Drawing,
    budget: Budget,
    width: float,
    adapts: bool,
    found: Evaluation,
    scratch: Scratch,
) -> tuple[float, float, Evaluation]:
    """The draws needed, the width and the score, for a new best model."""
    squares = scratch.squares[: rows.length]
    band = _band(geometry, rows, scoring, squares)
    if adapts:
        width, found = adapt_width(geometry, rows, scoring, scratch.squares, band, found.cut, width, scratch.sorting)
    cut = found.cut
    if budget.frugal:  # A thick model that was never optimised may be only a slab, and its rows no inliers.
        cut *= ALL_NOISE if found.scale < THIN * scoring.extent else 1.0 / ALL_NOISE**2
    if drawing.chance and band.log_nfa < CLEARLY_SIGNIFICANT:
        clean = chance(drawing.chance, drawing.table, drawing.settings, squares, cut, geometry.sample_size)
    else:
        support = select_near(rows.length, squares, cut, rows.length, scratch.room.chosen)
        clean = clean_chance(float(support), float(rows.length), geometry.sample_size)
    # A model that fits no row beyond its sample has no score, but is better than none.
    needed = draws_needed(clean * budget.reliability, budget.confidence)
    return needed, width, Evaluation(maximum(found.value, -1e300), found.cut, found.scale)


@stage
def search(
    geometry: Geometry,
    rows: Rows,
    scoring: Scoring,
    drawing: Drawing,
    budget: Budget,
    progress: Progress,
    random: RandomState,
    guesses: Matrix,
    kept: Matrix,
    most_work: int,
) -> PlainProgress:
    """Try `guesses`, then one slice of samples. `kept` holds the best model, and the best before optimisation."""
    m, padded = geometry.sample_size, pack_count(rows.length) * WIDTH
    samples, models = (
        np.empty((budget.batch, m), np.int64),
        np.empty((budget.batch * geometry.solutions, geometry.size)),
    )
    solver_work = np.empty((m, (m + 1) * WIDTH))
    squares, room = np.empty(padded), room_for(geometry, rows, ROWS_PER_FREEDOM * max(geometry.dof, 5))
    scratch = Scratch(squares, np.empty((2, padded)), np.empty(geometry.size), room)
    iterations, needed, width, record, best, narrow = progress
    leading, lead, weight, work = np.empty(padded), -1.0, 0.0, 0
    if best.value > -math.inf:
        lead = preemptive_score(geometry, rows, kept[0], scoring.reach * width, 0.0, leading)
    for i in range(rows.length):
        weight += rows.weights[i]

    hypotheses, guessing = guesses, True
    while True:
        for h in range(len(hypotheses)):
            model = hypotheses[h]
            if geometry.admits and not admits(geometry.admits, model, geometry.limits):
                continue
            bound = CONTENDER * record if budget.preempt and not guessing else 0.0
            preemptive = preemptive_score(geometry, rows, model, scoring.reach * width, bound / weight, squares)
            work += SAMPLE_WORK + (rows.length if preemptive >= 0.0 else rows.length // 16)
            if preemptive < bound:
                continue
            if preemptive > record and not guessing:
                record = preemptive
                copy(model, kept[1])
            if budget.optimise:
                known = not guessing and preemptive <= lead
                if known and not adds_inliers(
                    rows.weights, squares, leading, scoring.reach * width, geometry.high_leverage
                ):
                    continue
                dear = budget.frugal and not guessing
                if dear and (iterations <= SHORT or not _band(geometry, rows, scoring, squares).log_nfa < 0.0):
                    found = score_of(geometry, rows, scoring, width, squares, scratch.sorting)
                else:
                    found = _optimise(geometry, rows, scoring, width, model, best.value, scratch)
                record *= RISE  # Or on noise, where many are nearly as good as the best, all would be optimised.
                work += OPTIMISATION_WORK + 10 * rows.length
            else:
                found = score_of(geometry, rows, scoring, width, squares, scratch.sorting)
            if found.value > best.value or best.value == -math.inf:
                copy(model, kept[0])
                before, adapts = width, scoring.least_width > 0.0 and not narrow
                needed, width, best = _adopt(geometry, rows, scoring, drawing, budget, width, adapts, found, scratch)
                lead = preemptive_score(geometry, rows, model, scoring.reach * width, 0.0, leading)
                if width != before and record > 0.0:
                    record = preemptive_score(geometry, rows, kept[1], scoring.reach * width, 0.0, squares)
        if narrow and iterations >= min(needed, narrow):  # Its best starts the search proper, as a guess.
            copy(kept[0], models[0])
            hypotheses, guessing, narrow = models[: int(best.value > -math.inf)], True, 0
            needed, best, lead = math.inf, Evaluation(-math.inf, 0.0, 0.0), -1.0
            continue
        if iterations >= needed or iterations >= budget.iterations or work > most_work:
            return iterations, needed, width, record, best[:], narrow
        batch = samples[: min(budget.batch, (narrow if narrow else budget.iterations) - iterations)]
        for first in range(0, len(batch), WIDTH):
            some = batch[first : first + WIDTH]
            draw(drawing.draw, drawing.table, drawing.settings, rows.length, iterations + first, random, some)
        hypotheses = models[: solve(geometry.solve, rows.values, batch, geometry.constants, solver_work, models)]
        iterations, guessing = iterations + len(batch), False
        work += SAMPLE_WORK * m * m // 4 * len(batch)
