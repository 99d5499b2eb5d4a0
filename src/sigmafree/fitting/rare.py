"""A rigid motion that only one or two matches in a hundred follow.

Blind samples miss it. And the score may prefer a tight clump of look-alike features, or a loose fit to everything, so
the best of several short searches are ranked by their significance.
"""

from sigmafree.data.working_set import AnyData, Data
from sigmafree.engine.driver import run_search
from sigmafree.engine.search import Budget
from sigmafree.fitting.comparison import Finding, assess
from sigmafree.fitting.search import budget_of, msac_scoring, polished
from sigmafree.fitting.task import Task
from sigmafree.jit.arrays import Vector
from sigmafree.jit.compile import shared_stage
from sigmafree.samplers.compatible import compatible_drawing
from sigmafree.verdict.chance import scrambled, significance_of
from sigmafree.verdict.significance import Band

TOLERANCE = 0.05  # Of lengths, in radii of the data: about how sharply the features of a surface are placed.
RARE = 0.04  # Of the rows. Blind samples find a motion with more.
ROUNDS = 4  # Of those searches, at most.
TIED = 0.7  # Of the leader's log NFA. On real scans, a motion that leads by less is as often a look-alike as not.
SEARCHES, DRAWS = 12, 1024  # One draw in about 500 is clean if a hundredth of the rows are.


def compatible_motion(task: Task, data: Data, tolerance: float) -> Vector | None:
    """The best of one short search."""
    scoring = msac_scoring(data, data.geometry.dim, 2 * tolerance)
    drawing, budget = (
        compatible_drawing(data, tolerance),
        Budget(min(DRAWS, budget_of(task) // SEARCHES), 1.0, True, True),
    )
    return run_search(data.geometry, data.rows, scoring, drawing, budget, task.random, (), task.deadline).vector


@shared_stage
def is_common(data: AnyData, band: Band) -> bool:
    return band.support > RARE * data.rows.length


def or_rare(task: Task, data: Data, leader: Finding | None) -> Finding | None:
    """The leader, or a more significant motion if the leader has few rows."""
    if not (data.spec.keeps_lengths and task.adapts) or (leader and leader.candidate.data is not data):
        return leader
    unrelated = scrambled(data, task.random)
    own = significance_of(data, leader.candidate.vector, unrelated) if leader else Band(0.0, 0.0, 0.0)
    if is_common(data, own):
        return leader
    bands: list[tuple[Band, Vector]] = []
    for _ in range(ROUNDS):
        motions = (compatible_motion(task, data, TOLERANCE * data.frame.extent) for _ in range(SEARCHES))
        bands += [(significance_of(data, vector, unrelated), vector) for vector in motions if vector is not None]
        nfas = sorted(band.log_nfa for band, _ in bands)
        if not nfas or not nfas[0] < 0 or nfas[len(nfas) // 2] < TIED * nfas[0]:  # None is real, or most found one.
            break
    band, vector = min(bands, key=lambda pair: pair[0], default=(own, None))
    if vector is not None and band.log_nfa <= min(1.2 * own.log_nfa, 0.0):
        leader, own = assess(task, polished(task, data, vector, band.scale, growth=2.0)), band
    if leader is None:
        return None
    near = leader.candidate.squares < (4 * TOLERANCE * data.frame.extent) ** 2
    rivals = (
        vector
        for band, vector in sorted(bands, key=lambda pair: pair[0])
        if band.log_nfa < TIED * min(own.log_nfa, 0.0)
        and 4 * (shared := near[data.squares(vector) < 4 * band.scale**2]).sum() < len(shared)
    )
    return leader._replace(rival=next(rivals, None))
