"""Keeping motions apart. One epipolar geometry can hold two small objects, but their matches are not neighbours."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sigmafree.core.rows import squares_of
from sigmafree.data.tree import Tree, components, graph_of, mutual, proxies, tree_of
from sigmafree.data.working_set import Data
from sigmafree.fitting.peeling import Structure, owners_of
from sigmafree.fitting.report import covering
from sigmafree.fitting.search import PROBE_DRAWS, candidate_of, search
from sigmafree.fitting.task import Task, gather, weigh
from sigmafree.jit.arrays import IndexMatrix, Indices, Matrix, Vector
from sigmafree.scans.merging import RIPPLE
from sigmafree.verdict.assignment import Outlook, Structures, assign, settled, structures_of

# These were set on the Adelaide pairs.
NEIGHBOURS, ROUNDS = 10, 3
LIKELY, POSSIBLE = 0.3, 0.045  # Priors from which a row takes part: any row, and one that a motion holds.
GAIN, COST = 0.15, 1.5  # Nats that a motion of its own must save: for each of its rows, and for each parameter.
WIDER = 2.5  # A row that moves with its neighbours may lie this much further out than its noise allows.
SHARPEST, BLUNTEST = 1 / 2000, 12.0  # Keypoints' noise: in radii of the data, and in that of the largest motion.
TOGETHER = (
    0.55  # The least share of all inliers' neighbours that share their motion, if motions have places of their own.
)


class Motion(NamedTuple):
    origin: Structure  # What the search found, of which it is the whole or a part.
    vector: Vector
    sigma: float


class Matches(NamedTuple):
    task: Task
    data: Data  # In the tree's order.
    tree: Tree
    graph: IndexMatrix

    def squares(self, motion: Motion) -> Vector:
        geometry = self.data.spec.reporting_geometry(self.data.frame)
        return np.fmin(squares_of(geometry, motion.vector, self.data.rows.values)[: self.data.length], 1e100)

    def fitted(self, like: Motion, rows: Indices) -> Motion | None:
        """To some rows, nearly all of which are taken to follow it."""
        if len(rows) < max(2 * self.data.geometry.sample_size, NEIGHBOURS):
            return None
        part = self.data.subset(rows)
        best = candidate_of(self.task, part, search(self.task, part, PROBE_DRAWS // 4, part.spec.variants(like.vector)))
        if best is None:
            return None
        dim, free = part.geometry.dim, len(rows) - part.geometry.dof / part.geometry.dim
        squares = np.sort(self.squares(like._replace(vector=best.vector))[rows])
        # From the upper quartile, as a few rows can be fitted far more tightly than they were measured.
        sigma = math.sqrt(squares[len(rows) - 1 - int(free / 4)] / (1.35 * dim))
        return Motion(like.origin, best.vector, max(sigma, SHARPEST * part.frame.extent))

    def settled(self, motions: list[Motion], labels: Indices) -> tuple[Structures, Indices, Outlook]:
        geometry = self.data.spec.reporting_geometry(self.data.frame)
        structures = structures_of(
            [geometry] * len(motions), [each.vector for each in motions], [WIDER * each.sigma for each in motions]
        )
        return structures, *settled(
            structures, self.data.rows.values, self.graph, labels, np.full(len(motions), ROUNDS)
        )


def _parts(matches: Matches, motion: Motion, own: Indices, labels: Indices) -> Iterator[tuple[Motion, Indices]]:
    """The motion with its rows; or its groups of neighbours, each with its own, if those fit them clearly better."""
    data, links = matches.data, mutual(matches.graph)
    chosen = np.zeros(data.length, bool)
    chosen[own] = True
    chosen[links[own]] |= labels[links[own]] < 0
    groups, squares, rest = components.run(links, chosen), matches.squares(motion), own
    sizes = np.bincount(groups[own])
    for group in (-sizes).argsort()[1:]:
        if (part := matches.fitted(motion, rows := np.flatnonzero(groups == group))) is None:
            break
        others = rest[groups[rest] != group]
        if (left := matches.fitted(motion, others)) is None:
            break
        gain = sum(
            np.log((squares[r] + each.sigma**2) / (matches.squares(each)[r] + each.sigma**2)).sum()
            for each, r in ((part, rows), (left, others))
        )
        if gain * data.geometry.dim > COST * data.geometry.dof + GAIN * len(rows):
            yield part, rows
            motion, rest, squares = left, others, matches.squares(left)
    yield motion, rest


def _is_redundant(matches: Matches, motions: list[Motion], labels: Indices, index: int) -> bool:
    """Whether its neighbours' motions explain its rows."""
    own, dim = np.flatnonzero(labels == index), matches.data.geometry.dim
    touching = np.bincount(labels[matches.graph[own]].ravel() + 1, minlength=len(motions) + 1)[1:] >= NEIGHBOURS
    others = [motions[k] for k in np.flatnonzero(touching) if k != index]
    squares = np.min([np.full(len(own), math.inf), *(matches.squares(each)[own] / each.sigma**2 for each in others)], 0)
    return len(own) <= matches.data.geometry.sample_size or bool(np.mean(squares < RIPPLE**2 * dim) > 2 / 3)


def _matches(found: list[Structure]) -> tuple[Matches, Indices]:
    task = found[0].task.internal()
    data, labels = weigh(task, gather(task)), np.full(task.problem.length, -1)
    for index, each in enumerate(found):
        labels[each.fit.inliers] = index
    likely = data.masses > np.where(labels[data.source] < 0, LIKELY, POSSIBLE)
    likely[:1] = True
    data = data.subset(np.flatnonzero(likely))
    tree = tree_of(_places(data, data.rows.values), data.length)
    data = data.subset(tree.order)._replace(masses=np.ones(data.length))
    return Matches(task, data, tree, graph_of(tree, NEIGHBOURS)), labels[data.source]


def _places(data: Data, table: Matrix) -> Matrix:
    return table[data.spec.coherent] / data.frame.radius[data.spec.coherent, None]


def _is_sharp(noise: float, size: float) -> bool:
    """From both, over those of the first motion. A small, blunt one only gathers mismatches."""
    return noise < BLUNTEST or size > 0.8


def _improved(matches: Matches, motions: list[Motion], labels: Indices) -> tuple[list[Motion], Indices]:
    labels = matches.settled(motions, labels)[1]
    parts: list[tuple[Motion, Indices]] = []
    for index in np.bincount(labels + 1, minlength=len(motions) + 1)[1:].argsort():
        if _is_redundant(matches, motions, labels, index):
            labels[labels == index] = -1
    for index, motion in enumerate(motions):
        if len(own := np.flatnonzero(labels == index)):
            parts += _parts(matches, matches.fitted(motion, own) or motion, own, labels)
    parts.sort(key=lambda part: -len(part[1]))
    parts, labels = (
        [part for part in parts if _is_sharp(part[0].sigma / parts[0][0].sigma, len(part[1]) / len(parts[0][1]))],
        np.full(len(labels), -1),
    )
    for index, (_, rows) in enumerate(parts):
        labels[rows] = index
    return [motion for motion, _ in parts], labels


def kept_apart(found: list[Structure]) -> list[Structure]:
    """For motions of one kind that own their inliers. They stay as they are unless each has places of its own."""
    usual, size = max(found[0].fit.sigma, SHARPEST * found[0].extent), found[0].fit.n_inliers
    found = [each for each in found if _is_sharp(each.fit.sigma / usual, each.fit.n_inliers / size)]
    matches, labels = _matches(found)
    (task, data, tree, graph), owned = matches, labels >= 0
    together = np.count_nonzero(labels[graph[owned]] == labels[owned, None]) / NEIGHBOURS
    if together <= TOGETHER * data.share * sum(each.fit.n_inliers for each in found):
        return found
    motions = [
        Motion(each, data.spec.encode(each.fit.model, data.frame), each.fit.sigma / data.frame.unit) for each in found
    ]
    for _ in range(ROUNDS):
        motions, labels = _improved(matches, motions, labels)
        if not motions:
            return found
    structures, _, outlook = matches.settled(motions, labels)
    table = task.problem.table(frame=data.frame)
    labels = assign.run(structures, outlook, table, proxies.run(tree, _places(data, table), task.problem.length))[0]
    refits = {}
    for index, (origin, vector, _) in enumerate(motions):
        again = origin.refitted((labels == index) | (labels < 0), data.spec.decode(vector, data.frame))
        if again.exists:
            refits[index] = again
    if not refits:
        return found
    # A match that lies apart from all others, but fits, is an inlier as ever.
    labels = np.where(labels < 0, np.array([*refits, -1])[owners_of([*refits.values()])], labels)
    return [
        each._replace(fit=covering(each.fit, labels == index))
        for index, each in refits.items()
        if (labels == index).any()
    ]
