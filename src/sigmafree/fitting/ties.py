"""A pose against its rivals: one that fits the foreground, the reverse step, and any other optimum."""

from sigmafree.engine.by_address import engine
from sigmafree.fitting.constraints import allows
from sigmafree.fitting.focals import settled
from sigmafree.fitting.planes import Depth
from sigmafree.fitting.rivals import are_left_out, faces_backward, ranked_poses, strict_geometry
from sigmafree.fitting.search import PROBE_DRAWS, msac_scoring, polished, probe, reconsidered
from sigmafree.fitting.task import Task
from sigmafree.jit.arrays import Vector
from sigmafree.models.relative_pose import reversed_step
from sigmafree.verdict.candidate import Candidate


def with_foreground(task: Task, candidate: Candidate) -> Candidate:
    """A fit to the rows that alone fix some of the model, if the candidate leaves most of them out."""
    data = candidate.data
    if data.spec.foreground is None or not task.refines:
        return candidate
    if not are_left_out(candidate, near := data.spec.foreground(candidate.vector, data.rows.values, candidate.inliers)):
        return candidate
    scoring = msac_scoring(data, data.geometry.dim, 1.5 * candidate.core_cut)
    best = probe(task, data.subset(near), scoring, PROBE_DRAWS).vector
    return reconsidered(task, candidate, [] if best is None else [best])


def judged_strictly(candidate: Candidate) -> Candidate:
    data, strict = candidate.data, strict_geometry(candidate.data)
    return candidate if strict is data.geometry else candidate._replace(data=data._replace(geometry=strict))


def _facing_forward(task: Task, given: Candidate) -> Candidate:
    if (candidate := judged_strictly(given)) is given or not task.refines:
        return candidate
    data, reverse = candidate.data, reversed_step(candidate.vector)
    backward = faces_backward.run(data.geometry, data.rows.values, candidate.vector, candidate.inliers)
    return polished(task, data, reverse, candidate.noise.scale) if backward and allows(data, reverse) else candidate


def best_of_ties(task: Task, depth: Depth) -> tuple[Candidate, Vector | None]:
    """The best pose for these inliers, and another that fits them about as well, if there is one."""
    if depth.lacking is not None:
        return depth.candidate, None
    candidate, reverse = settled(task, _facing_forward(task, depth.candidate))
    if not candidate.data.facts.angular or reverse is not None:
        return candidate, reverse
    poses, best, second = ranked_poses.run(engine(), candidate.flat, depth.twin, task.random)
    tied = None if second < 0 else poses[second]
    if not (best and task.refines):
        return candidate, poses[best] if second == 0 else tied
    candidate, reverse = settled(task, polished(task, candidate.data, poses[best], candidate.noise.scale))
    return candidate, reverse if tied is None else tied
