"""Round shapes among flat walls. Any large sphere can touch a wall, and a tube in a box touches four."""

import numpy as np

from sigmafree.core.spec import MIN_WIDTH
from sigmafree.data.working_set import Data
from sigmafree.fitting.challengers import PROBE_ROWS, TIGHTER, found_in, inside
from sigmafree.fitting.comparison import Finding, assess
from sigmafree.fitting.doubts import NEARLY_ALL, may_touch_walls
from sigmafree.fitting.search import PROBE_DRAWS, budget_of, candidate_of, polished, search
from sigmafree.fitting.task import Task
from sigmafree.jit.arrays import Indices, Mask
from sigmafree.models.line import Line
from sigmafree.models.plane import Plane
from sigmafree.scores.scale_free import fixed_scoring
from sigmafree.verdict.candidate import Candidate
from sigmafree.verdict.chance import LOG_NFA_CUT, significance_among
from sigmafree.verdict.flats import NO_CURVATURE, is_held_by, on_walls


def _for_walls(data: Data) -> Data:
    dim = data.spec.sides[0].stop
    spec = (Plane if dim == 3 else Line).pack(np.empty((0, dim))).spec
    return data._replace(spec=spec, facts=spec.facts, geometry=spec.geometry(data.frame))


def _next_wall(task: Task, shape: Candidate, data: Data, left: Indices) -> Mask | None:
    """The rows of the clearest flat, unless it is only a patch of the shape: no closer to its rows, and no wider."""
    scoring = fixed_scoring(MIN_WIDTH * data.frame.extent, data.frame.extent, 1)
    if not (found := found_in(task, data.thinned(left, PROBE_ROWS), scoring, 4 * PROBE_DRAWS)):
        return None
    wall, others = polished(task, data, *found), left[~shape.inliers[left]]
    wider = significance_among(data, wall.vector, np.empty((0, 0)), others, data.geometry.dof).log_nfa <= LOG_NFA_CUT
    common = wall.inliers & shape.inliers
    gain = (shape.data.squares(shape.vector) - data.squares(wall.vector))[common].sum()
    # If it reaches beyond the shape, or is thin and nearly all of it, it need only fit their common rows as well.
    spare = shape.size - (shape.data.geometry.dof - data.geometry.dof)  # The shape can bend to so many other rows.
    thin = wall.noise.sigma < TIGHTER * shape.noise.sigma
    large = wider or (thin and np.count_nonzero(common) >= NEARLY_ALL * spare)
    return wall.inliers if gain > (-1 if large else 1) * NO_CURVATURE * wall.noise.sigma**2 else None


def among_walls(task: Task, found: Finding) -> Finding:
    """As it is, unless walls hold its inliers but for as many as chance explains."""
    shape = found.candidate
    if not (found.sound and task.adapts and may_touch_walls(shape)):
        return found
    data, taken = _for_walls(shape.data), np.zeros(shape.data.length, bool)
    for _ in range(2 * data.geometry.dof):  # The faces of a box. A polygon with many more is round.
        if (wall := _next_wall(task, shape, data, np.flatnonzero(~taken))) is None:
            break
        taken |= wall
    few = 2 * np.count_nonzero(taken & shape.inliers) < shape.size
    if few or is_held_by(shape, np.flatnonzero(~taken), shape.data.geometry.dof, task.random):
        return found
    return found._replace(flat=on_walls(shape.data, taken))


def beside_flats(task: Task, leader: Finding) -> Finding:
    """A shape among the rows that lie in no flat."""
    found, task = leader, task.internal()
    for _ in range(3):  # The corner of a room.
        if found.flat is None:
            break
        data = found.candidate.data.subset(np.flatnonzero(~found.flat.rows))
        if data.length <= data.geometry.sample_size:
            break
        if (best := candidate_of(task, data, search(task, data, budget_of(task)))) is None:
            break
        found = assess(task, best)
        if found.sound:  # It may be a slab around the other walls.
            found = among_walls(task, inside(task, found))
    # The last few rows lie on walls too sparse to find, and a shape can touch two of them with each parameter.
    best = found.candidate
    return found if found.sound and best.size * best.data.geometry.dim > 2 * best.data.geometry.dof else leader
