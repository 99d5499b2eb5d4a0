"""Poses that the matches of two scans suggest, and how well the scans themselves bear each out."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sigmafree.alignment.clouds import Surface, thinned, voxel_size, without_strays
from sigmafree.alignment.contact import Contact, closest, contact, moved
from sigmafree.alignment.features import described, matched
from sigmafree.core.rows import at_most
from sigmafree.fitting.options import Options
from sigmafree.fitting.rare import compatible_motion
from sigmafree.fitting.task import Task, gather, weigh
from sigmafree.jit.arrays import Indices, Matrix, Vector
from sigmafree.models.similarity import Rigid
from sigmafree.scans.patches import BULK

# Set on pairs of real and simulated rooms that do and do not overlap. Two different rooms can share a floor and two
# walls, but then the furniture disagrees, and few features match.
MIN_OVERLAP, MIN_MATCHED, MIN_AGREEMENT, FULL_AGREEMENT = 0.1, 0.08, 0.815, 0.97
TIED, CONFLICT = 0.6, 1.5  # A rival's least overlap and most disagreement, in the best pose's.
DETAIL = 0.15  # The thickness, for its width, from which a patch is an edge or a curve.
MIN_FIRMNESS = 0.003  # About what normals that err by three degrees give a bare wall.
SEARCHES = 8, 24  # The fewest, and the most while no pose stands.
TRIED, ROUNDS = 600, 8  # Points and rounds of the refinement that each pose gets.


class Pair(NamedTuple):
    """Both scans in voxels, and the match of each voxel of the first."""

    a: Surface
    b: Surface
    size: float
    partners: Indices
    mutual: Vector


class Pose(NamedTuple):
    vector: Vector
    overlap: float  # The share of the smaller scan that lies on the other.
    agreement: float = 0.0  # The share of the points near the other that lie on it.
    matched: float = 0.0  # The share of those whose features match there.
    firmness: float = 0.0

    @property
    def stands(self) -> bool:
        borne_out = self.agreement > (MIN_AGREEMENT if self.matched > MIN_MATCHED else FULL_AGREEMENT)
        return borne_out and self.overlap > MIN_OVERLAP and self.firmness > MIN_FIRMNESS

    def rivals(self, best: "Pose") -> bool:
        """Whether it lays nearly as much together, and leaves little more in conflict."""
        allowed = min(CONFLICT * (1 - best.agreement) + 0.005, 1 - MIN_AGREEMENT)
        return self.overlap > TIED * best.overlap and 1 - self.agreement < allowed and self.firmness > MIN_FIRMNESS

    @property
    def worth(self) -> tuple[bool, float]:
        """Agreement counts for far more than size: a wrong pose can lay whole walls on each other."""
        return self.stands, self.overlap * (self.agreement + 2 * min(self.matched, 2 * MIN_MATCHED)) ** 8


def pair_of(a: Surface, b: Surface) -> Pair:
    points = without_strays(a), without_strays(b)
    size = voxel_size(*points)
    a, b = (thinned(each, size) for each in points)
    partners, mutual = matched(described(a, size), described(b, size))
    return Pair(a, b, size, partners, mutual.astype(float))


def firmness(points: Matrix, normals: Matrix, others: Matrix) -> float:
    """The share of points that resist the freest motion. Two scans' normals err apart, so their product does not."""
    if points.shape[1] < 12:
        return 0.0
    arms = (points - points.mean(1, keepdims=True)).T
    arms /= math.sqrt(np.square(arms).sum(1).mean()) or 1.0
    one, other = (
        np.c_[np.cross(arms, each.T), each.T] for each in (normals, others * np.sign((normals * others).sum(0)))
    )
    return float(np.linalg.eigvalsh(one.T @ other + other.T @ one)[0]) / (2 * len(arms))


def _agreement(pair: Pair, contacts: tuple[Contact, Contact]) -> float:
    """Floors and walls agree in any two rooms, so edges and curves count a second time."""
    near = np.concatenate([each.places >= 0 for each in contacts])
    on = np.concatenate([each.heights for each in contacts])[near] < pair.size / 2
    detailed = np.concatenate([scan.patches[BULK, : scan.length] for scan in (pair.a, pair.b)])[near] > DETAIL
    return 0.5 * float(on.mean() + on[detailed].mean()) if detailed.any() else float(on.any() and on.mean())


def tried(pair: Pair, vector: Vector) -> Pose:
    a, b, size = pair[:3]
    some = at_most(np.arange(a.length), TRIED * max(a.length // b.length, 1))
    vector = closest(vector, a.points[:, some], a.normals[:, some], b, size, ROUNDS)
    forth, back = contact(vector, a.points, a.normals, b, 3 * size), vector[:9].reshape(3, 3).T
    on = forth.facing & (forth.heights < size / 2)
    count = int(np.count_nonzero(on))
    if count <= np.count_nonzero(forth.places >= 0) / 2:
        return Pose(vector, count / min(a.length, b.length))
    inverse = np.r_[back.ravel(), -back @ vector[9:12], 1.0]
    gaps = np.linalg.norm(moved(vector, a.points) - b.points[:, pair.partners], axis=0)
    return Pose(
        vector,
        count / min(a.length, b.length),
        _agreement(pair, (forth, contact(inverse, b.points, b.normals, a, 3 * size))),
        np.count_nonzero(gaps < 2 * size) / count,
        firmness(a.points[:, on], a.normals[:, on], back @ b.normals[:, forth.places[on]]),
    )


def _suggested(task: Task, pair: Pair) -> Iterator[Vector]:
    """Each from the matches that the earlier ones leave."""
    problem = Rigid.pack(pair.a.points.T, pair.b.points.T[pair.partners])._replace(quality=pair.mutual)
    task = Task(problem, Options(max_iterations=task.options.max_iterations), task.random, task.deadline)
    data = weigh(task, gather(task, frame=problem.identity_frame()))
    while data.length > 12 and (vector := compatible_motion(task, data, pair.size)) is not None:
        yield vector
        data = data.subset(np.flatnonzero(data.squares(vector) > (3 * pair.size) ** 2))


def poses_of(task: Task, pair: Pair) -> list[Pose]:
    """The best first."""
    poses: list[Pose] = []
    for vector in _suggested(task, pair):
        poses.append(tried(pair, vector))
        if len(poses) >= SEARCHES[not any(pose.stands for pose in poses)]:
            break
    return sorted(poses, key=lambda pose: pose.worth, reverse=True)
