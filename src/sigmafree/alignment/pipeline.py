"""The stages of an alignment: thinning, features, poses, refinement, verdict."""

import math
from typing import Any, NamedTuple

import numpy as np

from sigmafree.alignment.clouds import Surface, in_full
from sigmafree.alignment.contact import SPEC, closest, contact, moved
from sigmafree.alignment.poses import MIN_FIRMNESS, Pair, Pose, firmness, pair_of, poses_of, tried
from sigmafree.core.problem import Problem
from sigmafree.core.rows import at_most
from sigmafree.core.spec import Frame
from sigmafree.data.tree import proxies
from sigmafree.data.working_set import MAX_ROWS, Data, working_set
from sigmafree.fitting.doubts import NEARLY_ALL
from sigmafree.fitting.judgement import Verdict
from sigmafree.fitting.report import refuse, report
from sigmafree.fitting.search import initial_vectors, polished
from sigmafree.fitting.task import Task, gather
from sigmafree.jit.arrays import Array, Vector
from sigmafree.models.plane import Plane
from sigmafree.result import Fit, Status

MIN_POINTS = 200
POINTS, REFINED, ROUNDS = 2 * MAX_ROWS, 8192, 15  # Points of each scan that are kept, and that the refinement moves.
LOOSE = "can slide or turn within itself, as a bare wall, a corridor or a pipe can, so it does not fix the motion."


class Scans(NamedTuple):
    frame: Frame  # Each about its own middle, in one scale.
    a: Surface
    b: Surface


def _scans(a: Data, b: Data) -> Scans:
    unit = min(a.frame.unit, b.frame.unit)
    shift, scale = np.r_[a.frame.shift, b.frame.shift, 0, 0, 0], np.r_[np.full(6, unit), 1, 1, 1]
    frame = Frame(shift, scale, np.zeros(9), np.ones(9), unit, 1.0, max(a.frame.resolution, b.frame.resolution))
    return Scans(frame, *(in_full(each.rows.values[:, : each.length] * (each.frame.unit / unit)) for each in (a, b)))


def _verdict(poses: list[Pose], pair: Pair, frame: Frame) -> Verdict:
    # One scan's own normals understate it: a neighbour on a small thing often faces another way.
    least = MIN_FIRMNESS / (3 if poses and poses[0].stands else 1)
    for name, scan in (("first", pair.a), ("second", pair.b)):
        if firmness(scan.points, scan.normals, scan.normals[:, scan.graph[:, -1]]) < least:
            return Verdict(Status.DEGENERATE, f"The {name} scan {LOOSE}")
    if not (poses and (best := poses[0]).stands):
        if any(
            pose.overlap > NEARLY_ALL and pose.agreement > NEARLY_ALL and pose.firmness < MIN_FIRMNESS for pose in poses
        ):
            return Verdict(Status.DEGENERATE, f"What the scans share {LOOSE}")
        return Verdict(
            Status.NO_MODEL, "No motion brings the scans into agreement: they overlap too little, or not at all."
        )
    for other in poses[1:]:
        if other.rivals(best) and math.dist(other.vector, best.vector) > 8 * pair.size:
            reason = "The scene is symmetric, and two motions fit it equally well: `model` and `alternative`."
            return Verdict(Status.DEGENERATE, reason, alternative=SPEC.decode(other.vector, frame))
    return Verdict()


def _contacts(task: Task, scans: Scans, vector: Vector, size: float) -> Problem:
    """Every row of the first scan, with the patch of the second that it lies over, if any."""
    frame, points, target = scans.frame, task.problem.blocks[0], scans.b
    with np.errstate(all="ignore"):
        framed = np.ascontiguousarray((points - frame.shift[:3]).T / frame.unit)
        order = proxies.run(target.tree, moved(vector, framed), len(points)).argsort()  # Near queries go together.
        places = np.empty(len(points), np.int64)
        for part in np.array_split(order, len(order) // POINTS + 1):
            places[part] = contact(vector, framed[:, part], framed[:, part], target, 2 * size).places
    nearest = np.r_[target.points.T * frame.unit + frame.shift[3:6], np.full((1, 3), math.nan)]
    return task.problem._replace(spec=SPEC, blocks={0: points, 3: nearest[places], 6: target.normals.T[places]})


def align_scans(task: Task, b: Array) -> Fit[Any]:
    """`task` holds the first scan, as both sides of a rigid motion's matches."""
    clouds = [working_set(Plane.pack(points), task.random, most=POINTS) for points in (task.problem.blocks[0], b)]
    if (fewest := min(cloud.length for cloud in clouds)) < MIN_POINTS:
        reason = f"A scan has {fewest} distinct points, and it takes {MIN_POINTS}. For matched points, use fit_rigid."
        return refuse(task, Verdict(Status.NO_MODEL, reason), None)
    scans = _scans(*clouds)
    pair, frame = pair_of(scans.a, scans.b), scans.frame
    poses = [
        tried(pair, vector)
        for vector in initial_vectors(
            task, clouds[0]._replace(spec=SPEC, facts=SPEC.facts, frame=frame, geometry=SPEC.geometry(frame))
        )
    ]
    if not (poses and poses[0].stands):
        poses = sorted(poses + poses_of(task, pair), key=lambda pose: pose.worth, reverse=True)
    if (accept := task.options.accept) is not None:
        poses = [pose for pose in poses if accept(SPEC.decode(pose.vector, frame))]
    verdict = _verdict(poses, pair, frame) if task.options.verdict or not poses else Verdict()
    if not poses or verdict.status is Status.NO_MODEL:
        return refuse(task, verdict, None)
    some = at_most(np.arange(scans.a.length), REFINED)
    points, normals = scans.a.points[:, some], scans.a.normals[:, some]
    vector = closest(poses[0].vector, points, normals, scans.b, pair.size, ROUNDS)
    pairs = contact(vector, points, normals, scans.b, pair.size)
    if np.count_nonzero(pairs.facing) < 12:
        return refuse(task, verdict if verdict.reason else _verdict([], pair, frame), None)
    task = task._replace(problem=_contacts(task, scans, vector, pair.size))
    # The last pairs serve only to measure the noise: unlike those that refined the motion, their normals go unchecked.
    fixed = task._replace(options=task.options._replace(refine="none"))
    scale = math.sqrt(
        np.minimum(pairs.heights[pairs.facing], pair.size / 4).dot(pairs.heights[pairs.facing]) / pairs.facing.sum()
    )
    # Points that both scans hold fit exactly, and must not hide the others' noise.
    return report(
        fixed, polished(fixed, gather(task, REFINED, frame), vector, scale, step=scale, growth=2.0), verdict, None
    )
