"""A rigid motion that only one or two matches in a hundred follow.

Blind samples miss it. And the score may prefer a tight clump of look-alike features, or a loose fit to everything, so
the best of several short searches are ranked by their significance.
"""

from sigmafree.data.working_set import Data
from sigmafree.engine.driver import run_search
from sigmafree.engine.search import Budget
from sigmafree.fitting.comparison import Finding, assess
from sigmafree.fitting.search import budget_of, polished
from sigmafree.fitting.task import Task
from sigmafree.jit.arrays import Vector
from sigmafree.samplers.compatible import compatible_drawing
from sigmafree.scores import Msac
from sigmafree.verdict.chance import scrambled, significance
from sigmafree.verdict.significance import Band

TOLERANCE = 0.05  # Of lengths, in radii of the data: about how sharply the features of a surface are placed.
RARE = 0.04  # Of the rows. Blind samples find a motion with more.
SEARCHES, DRAWS = 12, 1024  # One draw in about 500 is clean if a hundredth of the rows are.


def compatible_motion(task: Task, data: Data, tolerance: float) -> Vector | None:
    """The best of one short search."""
    scoring = Msac(2 * tolerance).scoring(1.0, data.frame.extent, data.geometry.dim, data.spec.widths)
    drawing, budget = (
        compatible_drawing(data, tolerance),
        Budget(min(DRAWS, budget_of(task) // SEARCHES), 1.0, True, True),
    )
    return run_search(data.geometry, data.rows, scoring, drawing, budget, task.random, (), task.deadline).vector


def or_rare(task: Task, data: Data, leader: Finding | None) -> Finding | None:
    """The leader, or a more significant motion if the leader has few rows."""
    if not (data.spec.keeps_lengths and task.adapts) or (leader and leader.candidate.data is not data):
        return leader
    unrelated = scrambled(data, task.random)
    own = significance(data, leader.candidate.vector, unrelated) if leader else Band(0.0, 0.0, 0.0)
    if own.support > RARE * data.length:
        return leader
    motions = (compatible_motion(task, data, TOLERANCE * data.frame.extent) for _ in range(SEARCHES))
    bands = [(significance(data, vector, unrelated), vector) for vector in motions if vector is not None]
    band, vector = min(bands, key=lambda pair: pair[0], default=(own, None))
    if vector is None or band.log_nfa > min(1.2 * own.log_nfa, 0.0):
        return leader
    return assess(task, polished(task, data, vector, band.scale, growth=2.0))
