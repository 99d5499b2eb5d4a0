"""From rows to a candidate: the search, and the polish of what it finds."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from sigmafree.core.interfaces import Geometry, Rows, Scoring
from sigmafree.core.loss import LEAST_SQUARES, Loss, round_loss
from sigmafree.core.problem import MAX_MAGNITUDE
from sigmafree.core.progress import SearchState
from sigmafree.core.rows import squares_of
from sigmafree.core.spec import Frame, ModelSpec, one
from sigmafree.core.stopping import clean_chance, draws_needed
from sigmafree.data.working_set import Data
from sigmafree.engine.driver import SearchResult, new_state, run_search
from sigmafree.engine.least_squares import minimise, workspace
from sigmafree.engine.polish import Start, polish, refined
from sigmafree.engine.search import ALL_NOISE, Budget
from sigmafree.fitting.constraints import into_cone, with_wider_cone
from sigmafree.fitting.optima import doubt, plain_optimum
from sigmafree.fitting.task import Task
from sigmafree.jit.arrays import Vector
from sigmafree.jit.compile import shared_stage, stage
from sigmafree.jit.sorting import select
from sigmafree.samplers.base import SearchView
from sigmafree.samplers.guided import guided_drawing
from sigmafree.samplers.uniform import uniform_drawing
from sigmafree.scores import Msac
from sigmafree.verdict.candidate import Candidate
from sigmafree.verdict.field import Field
from sigmafree.verdict.noise import MAX_GROWTH

NARROWING_STEPS, MEDIAN_ROWS = 8, 512
PROBE_DRAWS, PROBE_CONFIDENCE = 256, 0.999  # Enough for a shape with a third of the rows, or matches with half.
ONLY_GUESSES = Budget(0, 1.0, True, True)


def scoring_for(task: Task, data: Data) -> Scoring:
    frame = data.frame
    scoring = task.options.score.scoring(frame.unit, frame.extent, data.geometry.dim, data.spec.widths)
    return scoring if data.spec.area_factor == 1 else scoring._replace(extent=frame.extent / data.spec.area_factor)


def msac_scoring(data: Data, dim: int, threshold: float) -> Scoring:
    return Msac(threshold).scoring(1.0, data.frame.extent, dim, data.spec.widths)


def budget_of(task: Task) -> int:
    most = task.options.max_iterations
    return task.problem.spec.iterations if most is None else min(most, 2**62)


def is_dear(data: Data) -> bool:
    """Whether each of its samples is a call into Python."""
    return not data.spec.kernels.solver.kernel.options["nogil"]


def _budget(data: Data, iterations: int, confidence: float, preempt: bool, optimise: bool) -> Budget:
    solver, frugal = data.spec.kernels.solver, is_dear(data) and data.spec.tested_for_significance
    if frugal:  # Among few rows, a structure that is too small to sample soon could never beat chance either.
        least = min(2 * solver.sample_size + 1, data.length)
        iterations = int(
            min(iterations, 1 + draws_needed(clean_chance(least, data.length, solver.sample_size), confidence))
        )
    return Budget(iterations, confidence, preempt, optimise, solver.batch, solver.reliability, frugal)


def initial_vectors(task: Task, data: Data) -> list[Vector]:
    if (model := task.options.initial) is None:
        return []
    spec = data.spec
    try:
        with np.errstate(all="ignore"):
            vector = spec.encode(model, data.frame)
    except (AttributeError, TypeError, ValueError) as cause:
        raise ValueError(f"initial must be {one(spec.noun)} like the one being fitted, not {model!r}") from cause
    if vector.shape != (data.geometry.size,) or not np.isfinite(vector).all():
        raise ValueError(f"initial must be a finite {spec.noun} like the one being fitted, not {model!r}")
    return spec.variants(vector)


@stage
def _narrowed(geometry: Geometry, rows: Rows, start: Vector, steps: int, least: float) -> tuple[Vector, float]:
    vector, work, width = start.copy(), workspace(geometry, rows.length), math.inf
    for _ in range(steps):
        squares, count = squares_of(geometry, vector, rows.values), min(rows.length, MEDIAN_ROWS)
        for i in range(count):
            row = i * rows.length // count
            squares[i] = squares[row] * rows.precisions[row] if squares[row] < math.inf else math.inf
        width = 2 * math.sqrt(select(squares[:count], count // 2)) + least
        minimise(geometry, rows, vector, round_loss(width, 5 * width), 2, work)
    return vector, 0.75 * width


def narrowed(data: Data, rows: Rows, vector: Vector, steps: int) -> tuple[Vector, float]:
    """Refits on a loss that follows the median residual down, and about the noise that they end at."""
    return _narrowed.run(data.geometry, rows, vector, steps, data.frame.resolution)


def _least_squares_starts(data: Data) -> list[Vector]:
    """With many features no blind sample is clean. So narrow a least-squares fit down to its core, from all the rows
    and from the half with the most ordinary features."""
    rows, starts = data.rows, []
    leverage = np.square(rows.values[:-1]).sum(0)
    ordinary = rows._replace(weights=1.0 * (leverage <= np.median(leverage[: rows.length])))
    for first in (rows, ordinary):
        vector = refined(data.geometry, first, np.zeros(data.geometry.size), LEAST_SQUARES, 2)
        starts.append(narrowed(data, rows, vector, NARROWING_STEPS)[0])
    return starts


def narrow_draws(spec: ModelSpec, scoring: Scoring, iterations: int) -> int:
    """A loose compromise that turned up first would widen the score until no thin structure could win."""
    return min(4 * PROBE_DRAWS, iterations // 2) if spec.spatially_local and scoring.least_width == scoring.width else 0


def search(
    task: Task, data: Data, iterations: int, guesses: Sequence[Vector] = (), state: SearchState | None = None
) -> SearchResult:
    """With the caller's score and sampler. It goes on from `state`."""
    spec, geometry, full, scoring = data.spec, data.geometry, task.refines, scoring_for(task, data)
    rows = data.rows
    if task.threshold < math.inf and task.problem.noise is not None:  # A threshold is a distance, for every row alike.
        rows = rows._replace(precisions=np.ones(len(rows.weights)))
    guesses = [
        *guesses,
        *initial_vectors(task, data),
        *(_least_squares_starts(data) if spec.linear and full and iterations else ()),
    ]
    if (
        full
        and (wider := with_wider_cone(data))
        and (best := search(task.internal(), wider, iterations // 2).vector) is not None
    ):
        guesses.append(into_cone(data, best))
    budget = _budget(data, iterations, float(task.options.confidence), full, full)
    state = state or new_state(geometry, scoring.width, narrow_draws(spec, scoring, iterations))
    draws = task.options.sampler.draws(data, SearchView(scoring, state, iterations, task.random, task.deadline))
    go_on = partial(
        run_search, geometry, rows, scoring, draws.drawing, random=task.random, deadline=task.deadline, state=state
    )
    found = go_on(budget, guesses=guesses)
    return _while_in_doubt(data, found, budget, state, go_on) if spec.nonlinear and full else found


def _while_in_doubt(
    data: Data, found: SearchResult, budget: Budget, state: SearchState, go_on: Callable[..., SearchResult]
) -> SearchResult:
    """A curve's search goes on, in growing rounds, for as long as its best looks like a wrong optimum."""
    first = True
    while found.stopped_by != "time" and budget.iterations and (share := doubt(data, found)):
        draws = max(min(4 * found.iterations, int(share * budget.iterations)), found.iterations)
        if draws == found.iterations and not first:
            break
        state.progress = state.progress._replace(needed=math.inf)
        guesses = [plain_optimum(data)] if first and found.vector is not None else []
        found = go_on(budget._replace(iterations=draws, confidence=1.0), guesses=guesses)
        if found.stopped_by == "iterations" and draws < budget.iterations:
            found = found._replace(stopped_by="confidence")
        first = False
    return found


def probe(task: Task, data: Data, scoring: Scoring, iterations: int) -> SearchResult:
    """A short search of some rows, on a score of our own, that optimises nothing."""
    budget = _budget(data, min(iterations, budget_of(task)), PROBE_CONFIDENCE, True, False)
    return run_search(data.geometry, data.rows, scoring, guided_drawing(data), budget, task.random, (), task.deadline)


def optimised(task: Task, data: Data, scoring: Scoring, vector: Vector) -> Vector:
    found = run_search(data.geometry, data.rows, scoring, uniform_drawing(), ONLY_GUESSES, task.random, [vector])
    return vector if found.vector is None else found.vector


@shared_stage
def start_at(
    frame: Frame, scale: float, step: float, growth: float, threshold: float, refine: bool, wide: bool
) -> Start:
    least = min(max(frame.resolution, step / math.sqrt(12)), math.sqrt(MAX_MAGNITUDE))
    scale = min(max(scale, step, least), math.sqrt(MAX_MAGNITUDE))
    return Start(scale, least, growth * scale, threshold / frame.unit, refine, wide)


def polished(
    task: Task,
    data: Data,
    vector: Vector,
    scale: float,
    *,
    step: float = 0.0,
    wide: bool = False,
    growth: float = MAX_GROWTH,
    field: Field | None = None,
) -> Candidate:
    """From a rough `scale` of the noise, for rows that are rounded to `step`."""
    return polish(data, vector, start_at(data.frame, scale, step, growth, task.threshold, task.refines, wide), field)


def candidate_of(task: Task, data: Data, found: SearchResult) -> Candidate | None:
    """The search's best, refined as the options say."""
    if (vector := found.vector) is None:
        return None
    loss = Loss(math.inf, min(found.evaluation.cut, task.threshold / data.frame.unit))
    if task.options.refine == "once":
        consensus = data.rows.weights.copy()
        consensus[: data.length] *= data.squares(vector) < loss.cut**2
        vector = refined(data.geometry, data.rows._replace(weights=consensus), vector, LEAST_SQUARES, 20)
    elif task.refines and data.geometry.refit and is_dear(data):
        # It may never have been optimised, and a refit that ignores weights cannot leave a tight core.
        vector = refined(data.geometry, data.rows, vector, Loss(math.inf, ALL_NOISE**2 * loss.cut), 3)
    candidate = polished(task, data, vector, max(found.evaluation.scale, task.sigma / data.frame.unit))
    return candidate._replace(scored=(found.evaluation, found.width), loss=candidate.loss if task.refines else loss)


def reconsidered(task: Task, candidate: Candidate, guesses: Sequence[Vector]) -> Candidate:
    """The candidate, unless one of the guesses scores more once it is optimised."""
    if not (guesses and task.refines):
        return candidate
    data, budget = candidate.data, ONLY_GUESSES
    scoring = scoring_for(task, data)
    state, parts = (
        new_state(data.geometry, scoring.width),
        (data.geometry, data.rows, scoring, uniform_drawing(), budget, task.random),
    )
    if candidate.scored is None:
        run_search(*parts, [candidate.vector], state=state)
    else:
        state.kept[0], state.progress = (
            candidate.vector,
            state.progress._replace(best=candidate.scored[0], width=candidate.scored[1]),
        )
    before = state.progress.best
    found = run_search(*parts, guesses, state=state)
    return candidate if found.evaluation == before else candidate_of(task, data, found) or candidate
